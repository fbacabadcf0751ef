"""Extends a table by the periods that follow each unit's last value of y."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from kernelts.base.errors import DataError
from kernelts.base.types import Rows
from kernelts.design.calendar import BREAK, Calendar, Clock, infer_calendar
from kernelts.design.design import Design
from kernelts.design.evaluate import Evaluator
from kernelts.design.terms import Term
from kernelts.tables.later_times import with_later_numbers, with_later_times
from kernelts.tables.spellings import MICROSECONDS_PER_DAY
from kernelts.tables.table import Conventions, Findings, Table, check_size

# So many of a unit's last dates show on which day of the month they fall.
_RECENT = 12
_LAST_DAY = np.datetime64("9999-12-31", "us").astype(np.int64)


@dataclass(frozen=True)
class Future:
    table: Table
    # For each row, the periods since its unit's origin; 0 unless it is to be forecast.
    horizons: Rows
    # By group, the units that stop so early that all their forecasts would be of the past.
    ended: Mapping[int, int]

    @classmethod
    def of(cls, design: Design, evaluator: Evaluator, longest: int) -> Future:
        timeline, positions, whole = evaluator.timeline, evaluator.positions, evaluator.whole
        horizons, ended = np.zeros(whole.height, np.int64), Counter[int]()
        seen = np.flatnonzero(~np.isnan(design.y[timeline.rows]))
        if len(seen) == 0:
            raise DataError("insufficient data: y is missing in every row. Choose another term.")
        origins = seen[np.append(np.diff(timeline.units[seen]) != 0, True)]
        check_size("the table with its forecasts", whole.height + longest * len(origins), 1)
        sources, added, times = [], [], []
        for group in np.unique(timeline.groups[origins]).tolist():
            own = origins[timeline.groups[origins] == group]
            clock = timeline.of_group(group).clock
            calendar = clock and evaluator.calendars.get(group, infer_calendar(clock))
            latest = timeline.clock and timeline.clock.values[own].max()
            for origin in own.tolist():
                start, stop = timeline.units.searchsorted(timeline.units[origin] + np.arange(2))
                ahead = positions[origin:stop] - positions[origin]
                steps = np.arange(1, longest - min(ahead[-1], BREAK) + 1)
                if timeline.clock and calendar:
                    unit = _part(timeline.clock, start, stop)
                    until = _part(timeline.clock, start, origin + 1)
                    beyond = _later(until, calendar, np.array([longest + 0.5]))[0]
                    if beyond < latest:
                        ended[group] += 1
                        continue
                    times.append(_later(unit, calendar, steps))
                horizons[timeline.rows[origin:stop]] = np.where(ahead <= longest, ahead, 0)
                sources.append(np.full(len(steps), timeline.rows[stop - 1]))
                added.append(ahead[-1] + steps)
        labels = {whole.find(own) for own in (*design.groups.columns, evaluator.panel) if own}
        table = _extended(
            evaluator, labels, np.concatenate(sources), np.concatenate(times or [np.zeros(0)])
        )
        return cls(table, np.concatenate([horizons, *added]), ended)

    def part(self, rows: Rows, indices: Sequence[int]) -> Leading:
        table, columns = self.table, {}
        for index in indices:
            column = table.column(index).gather(rows)
            is_labelled = table.stored and index in table.categories
            columns[table.names[index]] = (
                table.stored[index].labels_of(column) if is_labelled else column
            )
        return Leading(table.label, len(rows), columns, table.separator)


@dataclass(frozen=True)
class Leading:
    """For each forecast, the columns that say whose it is, and for when. It pickles."""

    label: str
    height: int
    columns: Mapping[str, pl.Series]
    separator: str | None

    def table(self, conventions: Conventions) -> Table:
        if self.separator or not self.columns:
            column = list(self.columns.values()).__getitem__
            own = Table(self.label, list(self.columns), self.height, column, conventions)
            return replace(own, separator=self.separator)
        from kernelts.tables.parquet import table_of

        return table_of(pl.DataFrame(dict(self.columns)).to_arrow(), self.label, conventions)


def _part(clock: Clock, start: int, stop: int) -> Clock:
    local = None if clock.local is None else clock.local[start:stop]
    return Clock(clock.values[start:stop], local, clock.same_unit[start : stop - 1])


def _later(clock: Clock, calendar: Calendar, steps: np.ndarray) -> np.ndarray:
    """The times so many periods after a unit's last one. Half a step may be rounded down."""
    last, step = clock.values[-1], calendar.step
    if clock.local is None:
        spacings = np.diff(clock.values)
        # Months written as 1990.083 and 1990.167 are a twelfth apart only on average.
        usual = spacings[np.abs(spacings - step) < 0.2 * step]
        moves = steps * (usual.mean() if len(usual) else step)
        return np.asarray(last + moves.astype(clock.values.dtype))
    counts = (steps * step * (1e6 if calendar.scale == "second" else 1)).round(6).astype(np.int64)
    if calendar.scale == "second":
        return np.asarray(last + counts)
    days = (clock.local[-_RECENT:] // MICROSECONDS_PER_DAY).astype("datetime64[D]")
    if calendar.scale == "month":
        later = _months_later(days, counts)
    elif calendar.scale == "business day":
        later = np.busday_offset(days[-1], counts, "backward", calendar.week)
    else:
        later = days[-1] + counts
    return np.asarray(last + (later - days[-1]).astype(np.int64) * MICROSECONDS_PER_DAY)


def _months_later(days: np.ndarray, counts: Rows) -> np.ndarray:
    """On the same day of the month, be that a date, the last day, or the first or last weekday."""
    months = days.astype("datetime64[M]")

    def first(own: np.ndarray) -> np.ndarray:
        return own.astype("datetime64[D]")

    rules: tuple[Callable[[np.ndarray], np.ndarray], ...] = (
        lambda own: np.minimum(first(own) + (days - first(months)).max(), first(own + 1) - 1),
        lambda own: first(own + 1) - 1,
        lambda own: np.busday_offset(first(own + 1) - 1, 0, "backward"),
        lambda own: np.busday_offset(first(own), 0, "forward"),
    )
    # The end of the month comes first, since June 30 is also the 30th.
    rule = max((rules[1], rules[0], *rules[2:]), key=lambda own: (own(months) == days).sum())
    return np.asarray(rule(months[-1] + counts))


def _extended(
    evaluator: Evaluator, labels: Collection[int], sources: Rows, later: np.ndarray
) -> Table:
    """Each further row has a time, and the labels of the row that it continues."""
    table, time = evaluator.table, evaluator.time
    whole, places = evaluator.whole, pl.Series(sources)
    if len(sources) == 0:
        return whole
    columns = {}
    if time and (times := evaluator.times(Term(time))):
        if times.kind == "time" or later.max() > _LAST_DAY:
            raise DataError(
                f"the times after those of {whole.label} are no dates. Give full dates."
            )
        by_days = all(own.scale != "second" for own in evaluator.calendars.values())
        index = table.find(time)
        columns[index] = with_later_times(table, index, times, sources, later, by_days=by_days)
    elif time:
        columns[table.find(time)] = with_later_numbers(table, table.find(time), later)

    @cache
    def column(index: int) -> pl.Series:
        own = whole.column(index)
        further = own.gather(places) if index in labels else own.clear(len(sources))
        return columns[index] if index in columns else pl.concat([own, further])

    def locate(row: int) -> str:
        return whole.locate(row) if row < whole.height else "a row after the data"

    height = whole.height + len(sources)
    return replace(whole, height=height, column=column, locate=locate, findings=Findings())
