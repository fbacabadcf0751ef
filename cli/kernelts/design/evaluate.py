"""Computes the value of each term in each row of a table."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kernelts.base.errors import DataError, quoted
from kernelts.base.types import Floats, Rows
from kernelts.design.calendar import BREAK, Calendar, infer_calendar
from kernelts.design.file_order import check_file_order
from kernelts.design.terms import Term
from kernelts.design.timeline import Timeline, build_timeline
from kernelts.tables.numbers import read_numbers
from kernelts.tables.spellings import Times
from kernelts.tables.table import Table
from kernelts.tables.times import read_times


@dataclass
class Evaluator:
    """Values are floats in the table's row order, with NaN where they are missing."""

    table: Table
    time: str | None
    panel: str | None
    microseconds_per_unit: float
    # The group of each row, if there are groups. Lags stay within them.
    groups: Rows | None = None
    # By group. Inferred at the first lag, unless they are handed on from the training table.
    calendars: dict[int, Calendar] = field(default_factory=dict)
    # A regressor whose numbers --date-format describes.
    dated: str | None = None
    # The options of these names.
    gaps: str | None = None
    in_order: bool = False
    _times: dict[int, Times | None] = field(default_factory=dict)
    _numbers: dict[int, Floats] = field(default_factory=dict)

    @cached_property
    def timeline(self) -> Timeline:
        return build_timeline(self.table, self.time, self.panel, self.groups)

    @cached_property
    def positions(self) -> Rows:
        """A count of periods for each row of the timeline, with a break between units."""
        if self.time is None:
            if not self.in_order:
                check_file_order(self.table, self.timeline)
            return _counted(np.where(np.diff(self.timeline.units) == 0, 1, BREAK), self.timeline)
        parts = [self._periods(group) for group in np.unique(self.timeline.groups).tolist()]
        return _counted(np.concatenate([*parts, np.zeros(0, np.int64)]), self.timeline)

    def _periods(self, group: int) -> Rows:
        """From each of a group's rows to the next row of the timeline."""
        clock = self.timeline.of_group(group).clock
        assert clock is not None
        if group not in self.calendars:
            self.calendars[group] = infer_calendar(clock)
        if (self.calendars[group].scale == "unit") != (clock.local is None):
            raise DataError(
                f"{self.table.label}: --time {quoted(self.time)} must hold dates in both files, "
                "or numbers in both."
            )
        periods = self.calendars[group].periods(clock, self.gaps)
        return np.append(np.where(clock.same_unit, periods, BREAK), BREAK)

    def times(self, term: Term) -> Times | None:
        """The times that a term is made from, or None if it is made from numbers."""
        index = self.table.find(self.resolved(term).column)
        if index not in self._times:
            is_time = any(
                index in self.table.matches(name) for name in (self.time, self.dated) if name
            )
            self._times[index] = read_times(self.table, index, is_time=is_time)
        return self._times[index]

    def values(self, term: Term, *, may_be_categorical: bool = False) -> Floats:
        times, term = self.times(term), self.resolved(term)
        index = self.table.find(term.column)
        if times and any(function == "log" for function, _ in term.steps[:1]):
            raise DataError(f"{quoted(term.name)} takes the log of a date. Use the date itself.")
        if times:
            self._numbers[index] = times.instants.to_numpy() / self.microseconds_per_unit
        elif index not in self._numbers:
            numbers = read_numbers(self.table, index, may_be_categorical=may_be_categorical)
            self._numbers[index] = numbers.to_numpy()
        return self.apply_steps(term, self._numbers[index])

    def apply_steps(self, term: Term, values: Floats) -> Floats:
        for count, (function, periods) in enumerate(term.steps):
            if function == "log":
                values = self._log(values, Term(term.column, term.steps[:count]))
            else:
                lagged = self.timeline.lag(values, self.positions, periods)
                values = lagged if function == "lag" else values - lagged
        return values

    def resolved(self, term: Term) -> Term:
        """A table of new rows may hold a term ready-made, under its name."""
        return Term(term.name) if term.steps and self.table.matches(term.name) else term

    def _log(self, values: Floats, argument: Term) -> Floats:
        for row in np.flatnonzero(values <= 0)[:1]:
            raise DataError(
                f"{self.table.label}, {self.table.locate(int(row))}: {quoted(argument.name)} is "
                f"{values[row]:g}, and log needs a positive value. Correct it, or drop the log."
            )
        return np.log(values)


def _counted(periods: Rows, timeline: Timeline) -> Rows:
    return np.concatenate([[0], np.cumsum(periods)])[: len(timeline.rows)]
