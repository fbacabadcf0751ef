"""Looks at many columns at once. A call to polars for each would take minutes in a wide table."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from kernelts.base.types import Rows
from kernelts.tables.cells import present
from kernelts.tables.table import Table

_CELLS_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Stack:
    """Some columns' cells, one column after another: trimmed, and null where they are missing."""

    indices: Sequence[int]
    cells: pl.Series
    lengths: Rows

    def count(self, flags: pl.Series) -> Rows:
        """For each column, its cells that are flagged."""
        totals = np.append(0, flags.fill_null(False).to_numpy().cumsum())
        return np.asarray(np.diff(totals[np.append(0, self.lengths.cumsum())]))

    def matching(self, pattern: str) -> Rows:
        return self.count(self.cells.str.contains(pattern))

    @property
    def present(self) -> Rows:
        return self.count(self.cells.is_not_null())


def stacks(
    table: Table, indices: Sequence[int], rows: int, *, without_empty: bool = False
) -> Iterator[Stack]:
    """Of the first `rows` cells of each column."""
    step = max(_CELLS_AT_ONCE // max(min(rows, table.height), 1), 1)
    for start in range(0, len(indices), step):
        own = indices[start : start + step]
        columns = (table.column(index) for index in own)
        heads = [
            (it.drop_nulls() if without_empty and it.has_nulls() else it).slice(0, rows)
            for it in columns
        ]
        texts = [it if it.dtype == pl.String else it.cast(pl.String) for it in heads]
        cells = present(pl.concat(texts, rechunk=True), table.conventions)
        yield Stack(own, cells, np.array([len(it) for it in heads]))
