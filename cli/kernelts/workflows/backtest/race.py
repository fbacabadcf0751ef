"""Runs every model at every horizon, for each group. Backtests and forecasts both use it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np

from kernelts.base.errors import DataError, counted, printable
from kernelts.base.report import Report
from kernelts.base.terminal import progress_bar
from kernelts.base.types import Columns, Floats, Rows
from kernelts.design.design import Dates, Design
from kernelts.design.evaluate import Evaluator
from kernelts.design.sample import complete_rows
from kernelts.design.terms import Term
from kernelts.workflows.backtest.horizons import Horizons
from kernelts.workflows.backtest.options import Contest
from kernelts.workflows.backtest.plan import Series, Window, last_known, series_of
from kernelts.workflows.backtest.work import Failure, Forecasts, forecast
from kernelts.workflows.fitting import Failures
from kernelts.workflows.group_report import count_warnings
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.reports import gap_warnings
from kernelts.workflows.workers import Workers

# Each run of windows shares a tuning.
Runs: TypeAlias = Sequence[Sequence[Window]]


@dataclass(frozen=True)
class Heat:
    """One model's windows at one horizon."""

    model: str
    series: Series
    runs: Runs
    made: Sequence[Forecasts] = ()

    @property
    def windows(self) -> list[Window]:
        return [window for run in self.runs for window in run]

    @property
    def targets(self) -> Rows:
        return np.concatenate([window.targets for window in self.windows])


@dataclass(frozen=True)
class Race:
    """A group's forecasts, by their time and then by horizon."""

    # Places in the table.
    rows: Rows
    periods: Rows
    units: Rows
    columns: Columns
    report: Report


@dataclass(frozen=True)
class Outcome:
    design: Design
    races: Mapping[int, Race]
    report: Report
    contest: Contest[Any]
    # For each input row, its time or else its number; and how to write it if it is a date.
    times: Floats
    dates: Dates | None

    @property
    def table_names(self) -> list[str]:
        return ["forecasts", *["summary"] * bool(self.report.groups)]

    @property
    def rows(self) -> Rows:
        return np.concatenate([race.rows for race in self.races.values()])

    def named_columns(self, names: Sequence[str]) -> Columns:
        races = self.races.values()
        return {
            name: np.concatenate([own.columns[name] for own in races])
            if name != "row"
            else self.times[self.rows]
            for name in names
        }


def run_heats(
    contest: Contest[Any],
    horizons: Mapping[str, Horizons],
    plan: Callable[[int, Series], Runs],
    failures: Failures,
    workers: Workers,
    *,
    with_benchmarks: bool,
) -> Iterator[tuple[int, list[Heat]]]:
    """Each group that could be forecast, with its heats by horizon and then by model."""
    leader, first = next(iter(horizons.items()))
    groups = {group: list[Heat]() for group in range(len(first.design.groups.keys))}
    for horizon in contest.options.horizon:
        past = first.past(horizon) if with_benchmarks else None
        for model, own in horizons.items():
            x = own.regressors(horizon)
            for group in list(groups):
                try:
                    series = series_of(own.design, group, horizon, x, own.history, past)
                    groups[group].append(Heat(model, series, plan(group, series)))
                except DataError as error:
                    failures.add(group, error)
                    del groups[group]
    estimators = {
        model: own.estimator.for_design(horizons[model].design)
        for model, own in contest.requests.items()
    }
    every = [(heat, run) for heats in groups.values() for heat in heats for run in heat.runs]
    tasks = [
        partial(
            forecast, estimators[it.model], it.series, run, with_benchmarks and it.model == leader
        )
        for it, run in every
    ]
    with progress_bar("Forecasting", quiet=contest.request.running.quiet) as progress:
        outcomes = workers.run(tasks, [run[-1].size for _, run in every], progress)
        for group, heats in groups.items():
            own_outcomes = islice(outcomes, sum(len(heat.runs) for heat in heats))
            try:
                done = [_finished(heat, own_outcomes, first.evaluator) for heat in heats]
            except DataError as error:
                failures.add(group, error)
                list(own_outcomes)
                continue
            yield group, done


def _finished(heat: Heat, outcomes: Iterator[Forecasts | Failure], evaluator: Evaluator) -> Heat:
    made = []
    for outcome in islice(outcomes, len(heat.runs)):
        if isinstance(outcome, Failure):
            when = _when(evaluator, heat.series, outcome.window)
            is_backtest = heat.series.past is not None
            fix = " A later --start, or a larger --min-train or --window, gives it more rows."
            fix *= is_backtest
            raise DataError(f"the window before {when} cannot be fitted: {outcome.reason}{fix}")
        made.append(outcome)
    return replace(heat, made=made)


def race_of(
    contest: Contest[Any], group: int, heats: Sequence[Heat], horizons: Horizons, title: str
) -> Race:
    count = len(contest.requests)
    parts = [_side_by_side(contest, heats[at : at + count]) for at in range(0, len(heats), count)]
    columns = {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}
    series, targets = heats[0].series, np.concatenate([heat.targets for heat in heats[::count]])
    if contest.level:
        _widen_with_horizon(contest, heats[::count], columns)
    order = np.lexsort((columns["horizon"], series.periods[targets]))
    places = (own[targets[order]] for own in (series.rows, series.periods, series.layout.units))
    report = _report(contest, group, heats, horizons)
    report.title = f"{title}: {report.title}"
    rows, periods, units = places
    return Race(rows, periods, units, {name: own[order] for name, own in columns.items()}, report)


def _widen_with_horizon(contest: Contest[Any], heats: Sequence[Heat], columns: Columns) -> None:
    """Each horizon's interval is estimated apart, and so may by chance be the narrower."""
    origins = [
        (own.series.layout.units[own.targets], own.series.origins(own.targets)) for own in heats
    ]
    paths = np.unique(np.hstack(origins), axis=1, return_inverse=True)[1].ravel()
    for model in contest.requests:
        centre, lower, upper = (
            columns[contest.column(name, model)] for name in ("predicted", "pi_lower", "pi_upper")
        )
        widest = np.zeros(len(paths))
        for horizon in contest.options.horizon:
            rows = np.flatnonzero((columns["horizon"] == horizon) & (upper > lower))
            widths = upper[rows] - lower[rows]
            widest[paths[rows]] = np.maximum(widest[paths[rows]], widths)
            for end in (lower, upper):
                end[rows] += (end[rows] - centre[rows]) * (widest[paths[rows]] / widths - 1)


def _side_by_side(contest: Contest[Any], heats: Sequence[Heat]) -> Columns:
    series, targets, windows = heats[0].series, heats[0].targets, heats[0].windows
    sizes = np.repeat([own.size for own in windows], [len(own.targets) for own in windows])
    columns: Columns = {
        "horizon": np.full(len(targets), float(series.horizon)),
        "actual": series.y[targets],
        "random_walk": last_known(series, targets),
        "n_train": sizes.astype(np.float64),
        **_joined([own.benchmarks for own in heats[0].made]),
    }
    flags = []
    for heat in heats:
        made = _joined([own.columns for own in heat.made])
        flags.append(made.pop("extrapolated"))
        columns |= {contest.column(name, heat.model): own for name, own in made.items()}
    return columns | {"extrapolated": np.fmax.reduce(flags)}


def _joined(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([own[name] for own in parts]) for name in parts[0]}


def _report(contest: Contest[Any], group: int, heats: Sequence[Heat], horizons: Horizons) -> Report:
    options, windows, warnings = contest.options, [], []
    for heat in heats:
        for run, made in zip(heat.runs, heat.made, strict=True):
            labels = [_when(horizons.evaluator, heat.series, window) for window in run]
            windows += [
                {"model": heat.model, "horizon": heat.series.horizon, "first_forecast": label}
                | {"n_train": window.size, "retuned": window is run[0], **made.tuned}
                for label, window in zip(labels, run, strict=True)
            ]
            each = zip(labels, made.reports, strict=False)
            warnings += [(f"for {label}", own.warnings) for label, own in each]
    entries = {
        **counts_of(horizons.design, group),
        "horizon": options.horizon[0],
        "horizons": list(options.horizon),
        "window": options.window,
        "known_ahead": list(options.known_ahead),
        "level": contest.level,
        "n_fits": len(windows),
        "n_tunings": sum(len(heat.runs) for heat in heats),
        "n_forecasts": sum(len(own.targets) for own in heats[:: len(contest.requests)]),
        **heats[0].made[-1].reports[-1].entries,
        "windows": windows,
    }
    cautions = count_warnings(warnings, counted(len(windows), "window")) + gap_warnings(entries)
    title = heats[0].made[0].reports[0].title if len(options.model) == 1 else "Models"
    return Report(title, entries, cautions, {"first_forecast": windows[0]["first_forecast"]})


def counts_of(design: Design, group: int) -> dict[str, object]:
    rows = design.rows[group]
    is_complete = complete_rows(design.x.values[rows]) & ~np.isnan(design.y[rows])
    used = int(is_complete.sum())
    excluded = design.count_excluded(rows)
    return {
        "n_rows": len(is_complete),
        "n_used": used,
        "n_missing": len(is_complete) - used - excluded,
        "n_excluded": excluded,
        "n_lost_to_gaps": design.count_lost_to_gaps(group),
    }


def _when(evaluator: Evaluator, series: Series, window: Window) -> str:
    time, table, row = evaluator.time, evaluator.table, int(series.rows[window.targets[0]])
    return printable(str(table.column(table.find(time))[row]).strip()) if time else f"row {row + 1}"


def times_of(evaluator: Evaluator) -> tuple[Floats, Dates | None]:
    if evaluator.time is None:
        return np.arange(1.0, evaluator.table.height + 1), None
    times = evaluator.times(term := Term(evaluator.time))
    return evaluator.values(term), Dates.of(times) if times else None


def kept_columns(inputs: Inputs) -> list[int]:
    """The input's columns that say whose forecast a row is, and for when."""
    recipe, table = inputs.design.recipe, inputs.tables[0]
    names = (*recipe.groups.columns, recipe.panel, recipe.time)
    return list(dict.fromkeys(table.find(name) for name in names if name is not None))
