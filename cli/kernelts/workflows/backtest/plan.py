"""Which rows are forecast, and which rows each forecast may learn from."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from kernelts.base.errors import DataError, counted
from kernelts.base.options import reject
from kernelts.base.types import Floats, Rows
from kernelts.base.values import Unsuitable, finite
from kernelts.design.calendar import BREAK, infer_calendar
from kernelts.design.comparisons import instant_of
from kernelts.design.design import Design
from kernelts.design.evaluate import Evaluator
from kernelts.design.layout import Layout
from kernelts.design.levels import Regressors
from kernelts.design.sample import complete_rows, usable_rows
from kernelts.design.terms import Term
from kernelts.design.timeline import Timeline
from kernelts.workflows.backtest.options import Schedule

# The ticks in a period. The months of a year and the days of a week each get a whole number.
_TICKS = 5_040


@dataclass(frozen=True)
class Series:
    """One group's rows that have a time: unit after unit, each in time order."""

    x: Regressors
    y: Floats
    layout: Layout
    periods: Rows
    # Their places in the table.
    rows: Rows
    # y in every row, whether or not it meets --where.
    history: Floats


@dataclass(frozen=True)
class Window:
    """A fit to the periods from `first` to `origin`, and the rows that it forecasts."""

    first: int
    origin: int
    targets: Rows
    size: int


def series_of(design: Design, group: int, history: Floats) -> Series:
    timeline, whole = design.timeline.of_group(group), design.layout
    rows = timeline.rows
    layout = whole.part(rows, np.arange(len(rows)), timeline.units, timeline.ranks())
    periods = _periods(timeline, design.recipe.gaps)
    return Series(design.x.part(rows), design.y[rows], layout, periods, rows, history[rows])


def _periods(timeline: Timeline, gaps: str | None) -> Rows:
    """In ticks, on one clock for all units, whose times may fall between one another's."""
    if (clock := timeline.clock) is None or len(timeline.rows) == 0:
        return _TICKS * np.arange(len(timeline.rows))
    (shared, ranks), calendar = clock.shared(), infer_calendar(clock)
    whole, exact = calendar.periods(shared, gaps), shared.spacings(calendar.scale, calendar.week)
    steps = np.where(whole == BREAK, np.minimum(exact / calendar.step, BREAK), whole)
    ticks = np.maximum(np.rint(_TICKS * steps).astype(np.int64), 1)
    return np.concatenate([[0], np.cumsum(ticks)])[ranks]


def windows_of(
    evaluator: Evaluator, group: int, series: Series, schedule: Schedule
) -> list[Window]:
    periods, horizon = series.periods, _TICKS * schedule.horizon
    usable = complete_rows(series.x.values)
    targets = np.flatnonzero(usable)
    targets = targets[np.argsort(periods[targets], kind="stable")]
    trained = np.sort(periods[usable & usable_rows(series.y, series.layout)])
    history = np.unique(trained)
    if schedule.start is not None:
        clock = evaluator.timeline.of_group(group).clock
        assert clock is not None
        targets = targets[clock.values[targets] >= _start(evaluator, schedule.start)]
    elif schedule.min_train is not None:
        known = np.searchsorted(history, periods[targets] - horizon, side="right")
        targets = targets[known >= schedule.min_train]
    if len(targets) == 0:
        fix = "an earlier --start" if schedule.start else "a smaller --min-train or --horizon"
        raise DataError(
            f"nothing is left to forecast: the data have {counted(len(history), 'period')} "
            f"with a complete row. Give {fix}."
        )
    starts = np.unique(periods[targets], return_index=True)[1][:: schedule.refit_every]
    windows = []
    for own in np.split(targets, starts[1:]):
        origin = int(periods[own[0]]) - horizon
        known_periods = int(np.searchsorted(history, origin, side="right"))
        dropped = max(known_periods - (schedule.longest or known_periods), 0)
        first = int(history[dropped]) if dropped else 0
        size = np.diff(np.searchsorted(trained, [first, origin + 1]))[0]
        windows.append(Window(first, origin, own, int(size)))
    return windows


def _start(evaluator: Evaluator, text: str) -> float:
    """On the clock of the time column, in whose manner it may be written."""
    table, clock = evaluator.table, evaluator.timeline.clock
    assert clock is not None
    assert evaluator.time is not None
    index = table.find(evaluator.time)
    example = (
        f"a time like those of the --time column, such as {table.column(index).drop_nulls()[0]}"
    )
    if clock.local is None:
        try:
            return float(finite(text))
        except Unsuitable:
            reject("start", text, example)
    times = evaluator.times(Term(evaluator.time))
    if times is None or (instant := instant_of(text, table, index, times)) is None:
        reject("start", text, example)
    return instant


def last_known(series: Series, targets: Rows, horizon: int) -> Floats:
    """The random walk's forecasts: each unit's latest value at the origin."""
    latest = np.full(len(targets), np.nan)
    units, origins = series.layout.units, series.periods[targets] - _TICKS * horizon
    # By rank in time, so that a unit and a time fit in one number.
    times, ranks = np.unique(series.periods, return_inverse=True)
    seen = np.flatnonzero(~np.isnan(series.history))
    wanted = units[targets] * len(times) + np.searchsorted(times, origins, side="right")
    before = np.searchsorted((units * len(times) + ranks)[seen], wanted) - 1
    found = (before >= 0) & (units[seen[before]] == units[targets])
    latest[found] = series.history[seen[before[found]]]
    return latest
