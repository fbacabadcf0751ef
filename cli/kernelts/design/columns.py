"""A table's columns in time: their dates, and their values in other periods."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kernelts.base.errors import DataError, quoted
from kernelts.base.types import Flags, Floats, Rows
from kernelts.design.calendar import BREAK, Calendar, infer_calendar
from kernelts.design.file_order import check_file_order
from kernelts.design.terms import SHIFTS, Term
from kernelts.design.timeline import Timeline, build_timeline
from kernelts.tables.spellings import Times
from kernelts.tables.table import Table
from kernelts.tables.times import read_times


@dataclass
class Columns:
    """Values are floats in the table's row order, with NaN where they are missing."""

    # Under --where, the cells that no selected row reads are empty in it.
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
    # By its name, the levels that the fit has of each category in a product. Any other level
    # is missing in a training row, and an error in a new one.
    factors: Mapping[str, Sequence[str]] = field(default_factory=dict)
    are_new_rows: bool = False
    # Under --where: the rows that it selects, the table as it was read, and the rows that are
    # on the timeline if not all are.
    selected: Flags | None = None
    unmasked: Table | None = None
    ordered_rows: Flags | None = None
    # For new rows: fills in the lag of a term, by so many periods, from the training rows.
    earlier: Callable[[Term, int, Floats], Floats] | None = None
    _times: dict[tuple[int, bool], Times | None] = field(default_factory=dict, init=False)

    @property
    def whole(self) -> Table:
        return self.unmasked or self.table

    @cached_property
    def timeline(self) -> Timeline:
        groups = self.groups
        if self.ordered_rows is not None:
            groups = np.where(self.ordered_rows, 0 if groups is None else groups, -1)
        return build_timeline(self.table, self.time, self.panel, groups)

    @cached_property
    def positions(self) -> Rows:
        """A count of periods for each row of the timeline, with a break between units."""
        if self.time is None:
            if not self.in_order:
                check_file_order(self.whole, self.timeline)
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

    def times(self, term: Term, *, is_time: bool = False) -> Times | None:
        """The times of which a term is the value or a difference. `is_time` reads them even
        from numbers such as 202001."""
        if (inner := self.resolved(term).within(*SHIFTS)).kind != "column":
            return None
        index = self.table.find(inner.text)
        is_time |= any(index in self.table.matches(own) for own in (self.time, self.dated) if own)
        if (index, is_time) not in self._times:
            self._times[index, is_time] = read_times(self.table, index, is_time=is_time)
        return self._times[index, is_time]

    def was_read_as_times(self, column: str) -> bool:
        return any(self._times.get((self.table.find(column), own)) for own in (False, True))

    def of_selected(self, values: Floats) -> Floats:
        return values if self.selected is None else np.where(self.selected, values, np.nan)

    def resolved(self, term: Term) -> Term:
        """A table of new rows may hold a term ready-made, or a part of one, under its name."""
        if not term.arguments:
            return term
        if self.table.matches(term.name):
            return Term(term.name)
        return term.with_arguments([self.resolved(own) for own in term.arguments])

    def shifted(self, term: Term, values: Floats) -> Floats:
        """For a column or a lag or lead of one, from what stands for the column's cells."""
        if term.kind == "column":
            return values
        return self.lagged(self.shifted(term.arguments[0], values), term.lags[0])

    def rows_read(self, term: Term, rows: Flags) -> Flags:
        """Those in which a term reads its arguments, for its values in `rows`."""
        if not term.periods:
            return rows
        marks = rows.astype(np.float64)
        return np.asarray(np.any([self.lagged(marks, -lag) == 1 for lag in term.lags], axis=0))

    def refuse(
        self, found: Iterable[tuple[Flags, Callable[[int], str]]], rows: Flags | None
    ) -> None:
        """At the first fault that is in one of these rows."""
        for is_faulty, message in found:
            for row in np.flatnonzero(is_faulty if rows is None else is_faulty & rows)[:1].tolist():
                raise DataError(f"{self.table.label}, {self.table.locate(row)}: {message(row)}")

    def lagged(self, values: Floats, periods: int) -> Floats:
        return self.timeline.lag(values, self.positions, periods)


def _counted(periods: Rows, timeline: Timeline) -> Rows:
    return np.concatenate([[0], np.cumsum(periods)])[: len(timeline.rows)]
