"""Puts rows in time order within their units, and finds the row that a lag points to."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import polars as pl

from kernelts.base.types import Floats, Rows
from kernelts.design.calendar import Clock
from kernelts.tables.cells import present_cells
from kernelts.tables.labels import holds_categories, unit_labels
from kernelts.tables.numbers import read_numbers
from kernelts.tables.table import Table
from kernelts.tables.times import read_times


@dataclass(frozen=True)
class Timeline:
    # The table's rows that have a time and a unit: unit after unit, each in time order.
    rows: Rows
    units: Rows
    # Each group's units follow one another.
    groups: Rows
    clock: Clock | None

    @classmethod
    def as_found(cls, count: int) -> Timeline:
        zeros = np.zeros(count, np.int64)
        return cls(np.arange(count), zeros, zeros, None)

    def of_group(self, group: int) -> Timeline:
        start, stop = self.groups.searchsorted([group, group + 1])
        own, clock = slice(start, stop), self.clock
        if clock is not None:
            local = None if clock.local is None else clock.local[own]
            clock = Clock(clock.values[own], local, np.diff(self.units[own]) == 0)
        return Timeline(self.rows[own], self.units[own], self.groups[own], clock)

    def ranks(self) -> Rows | None:
        """For each of `rows`, its rank among the times of all units. None without a clock."""
        if self.clock is None:
            return None
        if self.clock.same_unit.all():
            return np.arange(len(self.rows))
        return np.unique(self.clock.values, return_inverse=True)[1]

    def lag(self, values: Floats, positions: Rows, periods: int) -> Floats:
        earlier = np.searchsorted(positions[:-1], positions - periods)
        found = positions[earlier] == positions - periods
        lagged = np.full(len(values), np.nan)
        lagged[self.rows[found]] = values[self.rows[earlier[found]]]
        return lagged


def build_timeline(
    table: Table, time: str | None, panel: str | None, groups: Rows | None
) -> Timeline:
    if time is None and panel is None and groups is None:
        return Timeline.as_found(table.height)
    keys = {"unit": _unit_codes(table, panel, groups)}
    if time is not None:
        index = table.find(time)
        times = read_times(table, index, is_time=True)
        keys["time"] = times.instants if times else _plain_times(table, index)
        if times:
            keys["local"] = times.on_the_clock
    ordered = pl.DataFrame(keys).with_row_index("row").drop_nulls()
    ordered = ordered.sort([key for key in ("unit", "time") if key in keys], maintain_order=True)
    rows, units = (ordered[key].to_numpy().astype(np.int64) for key in ("row", "unit"))
    own_groups = np.zeros(len(rows), np.int64) if groups is None else groups[rows]
    if time is None:
        return Timeline(rows, units, own_groups, None)
    local = ordered["local"].to_numpy() if "local" in keys else None
    clock = Clock(ordered["time"].to_numpy(), local, np.diff(units) == 0)
    for first in np.flatnonzero((np.diff(clock.values) == 0) & clock.same_unit)[:1]:
        fix = (
            "Remove one row"
            if panel
            else "Name the column of units with --panel, or remove one row"
        )
        where = table.locate(int(rows[first]))
        table.reject_cell(index, int(rows[first + 1]), f"repeats the time of {where}. {fix}.")
    return Timeline(rows, units, own_groups, clock)


def _plain_times(table: Table, index: int) -> pl.Series:
    """Whole numbers stay whole, because nanosecond stamps do not fit in a float."""
    if holds_categories(table, index):
        problem = "is neither a number nor a date in a known spelling. Give --date-format"
        row = present_cells(table, index).is_not_null().arg_true()[0]
        table.reject_cell(index, row, f"{problem}, or write dates like 2020-01-31 or 2020Q1.")
    numbers, column = read_numbers(table, index), table.column(index)
    too_long = (numbers.abs() > 2**53).any()
    whole = column.cast(pl.Int64, strict=False) if too_long else numbers
    return whole if whole.null_count() == numbers.null_count() else numbers


def _unit_codes(table: Table, panel: str | None, groups: Rows | None) -> pl.Series:
    codes = pl.zeros(table.height, pl.Int64, eager=True)
    if panel is not None:
        codes = unit_labels(table, table.find(panel), is_panel=True).rank("dense").cast(pl.Int64)
    if groups is None:
        return codes
    within = pl.Series(groups) * (table.height + 1) + codes
    return within.set(pl.Series(groups < 0), None).rank("dense")
