"""Result tables, apart from any file or library that they may go to."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from kernelts.base.report import Report
from kernelts.base.spelling import in_shell
from kernelts.base.types import Columns, Floats, Rows
from kernelts.design.design import Design
from kernelts.design.groups import Groups
from kernelts.estimators.protocol import TidyTable
from kernelts.workflows.group_report import group_columns

_TYPES = {
    "extrapolated": pl.Boolean(),
    "n_train": pl.Int64(),
    "row": pl.Int64(),
    "horizon": pl.Int64(),
}


@dataclass(frozen=True)
class ResultTable:
    columns: Mapping[str, pl.Series]
    # The input whose own columns come first, if any does.
    follows: Literal["data", "new"] | None = None
    # If it follows only some of that input's rows and columns.
    rows: Rows | None = None
    kept: Sequence[int] | None = None

    @classmethod
    def beside(cls, columns: Columns, *, is_new: bool = False) -> ResultTable:
        series = {
            name: pl.Series(values, nan_to_null=True).cast(_TYPES.get(name, pl.Float64))
            for name, values in columns.items()
        }
        return cls(series, "new" if is_new else "data")

    def named(self, prefix: str) -> dict[str, pl.Series]:
        own = prefix if self.follows else ""
        return {own + name: column for name, column in self.columns.items()}


def gathered(
    parts: Sequence[tuple[Rows | slice, Mapping[str, Floats]]], names: Sequence[str], height: int
) -> Columns:
    """Whole columns, from each group's rows and its values in them."""
    if len(parts) == 1 and isinstance(rows := parts[0][0], slice) and rows == slice(None):
        return {name: parts[0][1][name] for name in names}
    columns = {name: np.full(height, np.nan) for name in names}
    for rows, own in parts:
        for name in columns.keys() & own.keys():
            columns[name][rows] = own[name]
    return columns


def stacked(groups: Groups, tables: Mapping[int, TidyTable]) -> ResultTable:
    order = sorted(tables)
    names = list(tables[order[0]])
    columns = {name: [cell for group in order for cell in tables[group][name]] for name in names}
    return _labelled(groups, [group for group in order for _ in tables[group][names[0]]], columns)


def summary_table(design: Design, report: Report) -> ResultTable:
    columns = group_columns([own.record(in_shell) for own in report.groups], design.recipe.names)
    return _labelled(design.groups, range(len(report.groups)), columns)


def _labelled(groups: Groups, owners: Sequence[int], columns: TidyTable) -> ResultTable:
    names = [f"group_{name}" if name in columns else name for name in groups.columns]
    labels = dict(zip(names, groups.labels(list(owners)), strict=True))
    frame = pl.DataFrame({**labels, **columns}, strict=False).fill_nan(None)
    return ResultTable(frame.with_columns(pl.col(pl.Null).cast(pl.Float64)).to_dict())
