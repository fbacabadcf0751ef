"""Which rows are forecast, and which rows each forecast may learn from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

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
# By default a tuning lasts until this share of its window is new.
_RETUNED_AFTER = 0.1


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
    # The horizon that x is for; and, in a backtest, each row's latest values of y at its origin.
    horizon: int
    past: Floats | None

    def origins(self, targets: Rows) -> Rows:
        return self.periods[targets] - _TICKS * self.horizon

    @cached_property
    def trained(self) -> Rows:
        """The rows that can be learnt from, by their time."""
        rows = np.flatnonzero(complete_rows(self.x.values) & usable_rows(self.y, self.layout))
        return rows[np.argsort(self.periods[rows], kind="stable")]


@dataclass(frozen=True)
class Window:
    """A fit to the periods from `first` to `origin`, and the rows that it forecasts."""

    first: int
    origin: int
    targets: Rows
    # Its rows among those that are `trained`.
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start


def series_of(
    design: Design, group: int, horizon: int, x: Regressors, history: Floats, past: Floats | None
) -> Series:
    timeline, whole = design.timeline.of_group(group), design.layout
    rows = timeline.rows
    layout = whole.part(rows, np.arange(len(rows)), timeline.units, timeline.ranks())
    periods = _periods(timeline, design.recipe.gaps)
    of_y = history[rows], horizon, None if past is None else past[rows]
    return Series(x.part(rows), design.y[rows], layout, periods, rows, *of_y)


def _periods(timeline: Timeline, gaps: str | None) -> Rows:
    """In ticks, on one clock for all units, whose times may fall between one another's."""
    if (clock := timeline.clock) is None or len(timeline.rows) == 0:
        return _TICKS * np.arange(len(timeline.rows))
    (shared, ranks), calendar = clock.shared(), infer_calendar(clock)
    whole, exact = calendar.periods(shared, gaps), shared.spacings(calendar.scale, calendar.week)
    steps = np.where(whole == BREAK, np.minimum(exact / calendar.step, BREAK), whole)
    ticks = np.maximum(np.rint(_TICKS * steps).astype(np.int64), 1)
    return np.concatenate([[0], np.cumsum(ticks)])[ranks]


def targets_of(
    evaluator: Evaluator,
    group: int,
    series: Series,
    schedule: Schedule,
    *,
    are_complete: bool = True,
) -> Rows:
    """The rows that a backtest forecasts."""
    targets = np.flatnonzero(complete_rows(series.x.values) | (not are_complete))
    history = np.unique(series.periods[series.trained])
    if schedule.start is not None:
        clock = evaluator.timeline.of_group(group).clock
        assert clock is not None
        targets = targets[clock.values[targets] >= _start(evaluator, schedule.start)]
    elif schedule.min_train is not None:
        origins = series.origins(targets)
        targets = targets[np.searchsorted(history, origins, side="right") >= schedule.min_train]
    if len(targets) == 0:
        fix = "an earlier --start" if schedule.start else "a smaller --min-train or --horizon"
        raise DataError(
            f"nothing is left to forecast: the data have {counted(len(history), 'period')} "
            f"with a complete row. Give {fix}."
        )
    return targets


def windows_of(
    series: Series, targets: Rows, longest: int | None, refit_every: int
) -> list[Window]:
    periods, trained = series.periods, series.periods[series.trained]
    targets, history = targets[np.argsort(periods[targets], kind="stable")], np.unique(trained)
    starts = np.unique(periods[targets], return_index=True)[1][::refit_every]
    windows = []
    for own in np.split(targets, starts[1:]):
        origin = int(series.origins(own)[0])
        known_periods = int(np.searchsorted(history, origin, side="right"))
        dropped = max(known_periods - (longest or known_periods), 0)
        first = int(history[dropped]) if dropped else 0
        start, stop = np.searchsorted(trained, [first, max(origin + 1, first)]).tolist()
        windows.append(Window(first, origin, own, start, stop))
    return windows


def runs_of(series: Series, windows: Sequence[Window], every: int | None) -> list[list[Window]]:
    """Those that share a tuning. It also ends when a category gains or loses a level."""
    discrete = [series.x.values[series.trained, column] for column in series.x.labels]
    runs, tuned_levels = list[list[Window]](), None
    for window in windows:
        levels = [np.unique(own[window.start : window.stop]).tolist() for own in discrete]
        tuned = runs[-1][0] if runs else window
        is_due = (
            len(runs[-1]) >= every
            if every and runs
            else window.stop - tuned.stop >= _RETUNED_AFTER * tuned.size - 1e-9
        )
        if is_due or levels != tuned_levels:
            runs.append([])
        runs[-1].append(window)
        tuned_levels = levels
    return runs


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


def last_known(series: Series, targets: Rows) -> Floats:
    """The random walk's forecasts: each unit's latest value at the origin."""
    latest = np.full(len(targets), np.nan)
    units, origins = series.layout.units, series.origins(targets)
    # By rank in time, so that a unit and a time fit in one number.
    times, ranks = np.unique(series.periods, return_inverse=True)
    seen = np.flatnonzero(~np.isnan(series.history))
    wanted = units[targets] * len(times) + np.searchsorted(times, origins, side="right")
    before = np.searchsorted((units * len(times) + ranks)[seen], wanted) - 1
    found = (before >= 0) & (units[seen[before]] == units[targets])
    latest[found] = series.history[seen[before[found]]]
    return latest
