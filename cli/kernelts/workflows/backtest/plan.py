"""Which rows are forecast, and which rows each forecast may learn from."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kernelts.base.errors import DataError, UsageError, counted, quoted
from kernelts.base.options import reject
from kernelts.base.types import Floats, Rows
from kernelts.base.values import Unsuitable, finite
from kernelts.design.calendar import BREAK, infer_calendar
from kernelts.design.design import Design
from kernelts.design.discrete import named_terms
from kernelts.design.evaluate import Evaluator
from kernelts.design.file_order import check_file_order
from kernelts.design.layout import Layout
from kernelts.design.levels import Regressors
from kernelts.design.sample import complete_rows
from kernelts.design.timeline import Timeline
from kernelts.tables.habits import habits_of
from kernelts.tables.table import Table
from kernelts.tables.times import read_times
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


@dataclass(frozen=True)
class Window:
    """A fit to the periods from `first` to `origin`, and the rows that it forecasts."""

    first: int
    origin: int
    targets: Rows
    size: int


def check_terms(design: Design, table: Table, schedule: Schedule) -> None:
    """Refuses a regressor that would not be known at the forecast's origin."""
    time, horizon = design.recipe.time, schedule.horizon
    fixed = [table.find(name) for name in (time, design.recipe.panel) if name is not None]
    known = named_terms(table, design.terms, schedule.known_ahead, "--known-ahead")
    for place, term in enumerate(design.terms):
        column = table.find(term.column)
        lag = sum(periods for function, periods in term.steps if function == "lag")
        is_response = design.response and column == table.find(design.response.column)
        is_known = place in known or column in fixed
        if lag < horizon and (is_response or not is_known):
            later = replace(term, steps=tuple(own for own in term.steps if own[0] != "lag"))
            other = "" if is_response else ", or name it with --known-ahead if it is set in advance"
            raise UsageError(
                f"{quoted(term.name)} is dated after the origin of a forecast "
                f"{counted(horizon, 'period')} ahead. Use {later.then('lag', horizon).name} or a "
                f"longer lag{other}."
            )
    if time is None and not design.recipe.in_order:
        check_file_order(table, design.timeline, "forecasts")


def series_of(design: Design, group: int) -> Series:
    timeline, whole = design.timeline.of_group(group), design.layout
    rows = timeline.rows
    layout = whole.part(rows, np.arange(len(rows)), timeline.units, timeline.ranks())
    periods = _periods(timeline, design.recipe.gaps)
    return Series(design.x.part(rows), design.y[rows], layout, periods, rows)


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
    trained = np.sort(periods[usable & _can_train(series)])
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


def _can_train(series: Series) -> NDArray[np.bool_]:
    can, layout = ~np.isnan(series.y), series.layout
    if layout.weights is not None:
        can &= layout.weights > 0
    for clusters in (layout.clusters, layout.second_clusters):
        can &= True if clusters is None else ~np.isnan(clusters)
    return can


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
    text = f"{text}-01-01" if len(text) == 4 and text.isdecimal() else text
    conventions = replace(table.conventions, trained=habits_of(table))
    cell = Table("--start", [table.names[index]], 1, lambda _: pl.Series([text]), conventions)
    times = read_times(cell, 0, is_time=True)
    if times is None:
        reject("start", text, example)
    own, instant = read_times(table, index, is_time=True), times.instants[0]
    if own and own.zone and not times.zone:
        # A time without a zone is read on the column's own clock.
        instant += (clock.values - clock.local)[np.abs(clock.local - instant).argmin()]
    return float(instant)


def last_known(series: Series, targets: Rows, horizon: int) -> Floats:
    """The random walk's forecasts: each unit's latest value at the origin."""
    latest = np.full(len(targets), np.nan)
    units, origins = series.layout.units, series.periods[targets] - _TICKS * horizon
    # By rank in time, so that a unit and a time fit in one number.
    times, ranks = np.unique(series.periods, return_inverse=True)
    seen = np.flatnonzero(~np.isnan(series.y))
    wanted = units[targets] * len(times) + np.searchsorted(times, origins, side="right")
    before = np.searchsorted((units * len(times) + ranks)[seen], wanted) - 1
    found = (before >= 0) & (units[seen[before]] == units[targets])
    latest[found] = series.y[seen[before[found]]]
    return latest
