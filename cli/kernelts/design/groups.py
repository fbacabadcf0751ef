"""The groups that --by splits a table into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.names import level_key
from kernelts.base.types import Rows
from kernelts.tables.labels import category_labels
from kernelts.tables.table import Table

Key = tuple[str, ...]
MISSING, UNSEEN = -1, -2


@dataclass(frozen=True)
class Groups:
    """Without --by there are no columns, and a single group with an empty key."""

    columns: Sequence[str] = ()
    keys: Sequence[Key] = ((),)

    def label(self, group: int) -> str:
        return label_of(self.columns, self.keys[group])

    def find(self, key: Key) -> int | None:
        """The group with this key, however its numbers are spelled."""
        return self._places.get(key, self._places.get(_sorted_as(key)))

    @cached_property
    def _places(self) -> dict[object, int]:
        spellings = (own for key in self.keys for own in (key, _sorted_as(key)))
        return {spelling: index // 2 for index, spelling in enumerate(spellings)}

    def codes_in(self, table: Table) -> Rows | None:
        """The group of each row of another table, or MISSING, or UNSEEN."""
        if not self.columns:
            return None
        has_na = ["NA" in labels for labels in zip(*self.keys, strict=True)]
        keys, codes = _distinct(table, self.columns, has_na)
        places = [UNSEEN if place is None else place for place in map(self.find, keys)]
        return np.array([*places, MISSING])[codes]

    def labels(self, groups: list[int] | Rows) -> list[pl.Series]:
        """A column of labels for each of `columns`, with a row for each of `groups`."""
        every = zip(*self.keys, strict=True)
        return [whole_if_possible(pl.Series(labels)).gather(groups) for labels in every]


def label_of(columns: Sequence[str], key: Sequence[object]) -> str:
    return ", ".join(f"{name}={quoted(text)}" for name, text in zip(columns, key, strict=True))


def whole_if_possible(labels: pl.Series) -> pl.Series:
    whole = labels.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(labels) else labels


def listed_columns(table: Table, texts: Sequence[str], option: str) -> list[int]:
    names = [own for text in texts for own in ([text] if table.matches(text) else text.split(","))]
    indices = [table.find(name) for name in names]
    if len(set(indices)) < len(indices):
        raise UsageError(f"{option} names a column twice. Give each column once.")
    return indices


def find_groups(table: Table, by: Sequence[str]) -> tuple[Groups, Rows | None]:
    """The groups in the order of their keys, and the group of each row."""
    if not by:
        return Groups(), None
    columns = [table.names[index] for index in listed_columns(table, by, "--by")]
    keys, codes = _distinct(table, columns, [None] * len(columns))
    if not keys:
        raise DataError(f"no row of {table.label} has a value in every --by column.")
    order = sorted(range(len(keys)), key=lambda group: (_sorted_as(keys[group]), keys[group]))
    groups = Groups([name.strip() for name in columns], [keys[group] for group in order])
    return groups, np.append(np.argsort(order), MISSING)[codes]


def rows_by_group(codes: Rows | None, count: int) -> Sequence[Rows | slice]:
    if codes is None:
        return [slice(None)]
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.searchsorted(codes[order], np.arange(count)))[1:]


def _sorted_as(key: Key) -> tuple[object, ...]:
    return tuple(map(level_key, key))


def _distinct(
    table: Table, columns: Sequence[str], has_na: Sequence[bool | None]
) -> tuple[list[Key], Rows]:
    labels = pl.DataFrame(
        {
            str(place): category_labels(table, table.find(name), na_is_level=has_na[place])
            for place, name in enumerate(columns)
        }
    )
    distinct = labels.drop_nulls().unique(maintain_order=True)
    coded = labels.join(
        distinct.with_row_index("code"), on=labels.columns, how="left", maintain_order="left"
    )
    return distinct.rows(), coded["code"].cast(pl.Int64).fill_null(MISSING).to_numpy()
