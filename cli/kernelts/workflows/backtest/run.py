"""A backtest from end to end, for each group."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from kernelts.base.errors import DataError, printable
from kernelts.base.report import Report
from kernelts.base.terminal import progress_bar
from kernelts.base.types import Floats
from kernelts.design.design import Dates, Design
from kernelts.design.evaluate import Evaluator
from kernelts.design.sample import complete_rows
from kernelts.design.terms import Term
from kernelts.workflows.backtest.forecast import Forecasts, forecast
from kernelts.workflows.backtest.look_ahead import check_terms
from kernelts.workflows.backtest.options import Schedule
from kernelts.workflows.backtest.plan import Series, Window, series_of, windows_of
from kernelts.workflows.backtest.score import COLUMNS, Race, report_race
from kernelts.workflows.fitting import Failures
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.reports import gap_warnings, of_all_groups
from kernelts.workflows.request import Request
from kernelts.workflows.result_tables import ResultTable, summary_table
from kernelts.workflows.workers import Workers


@dataclass(frozen=True)
class Backtest:
    design: Design
    races: Mapping[int, Race]
    report: Report
    # The input's columns that say whose forecast a row is, and for when.
    kept: Sequence[int]
    # For each input row, its time or else its number; and how to write it if it is a date.
    times: Floats
    dates: Dates | None

    @property
    def table_names(self) -> list[str]:
        return ["forecasts", *["summary"] * bool(self.report.groups)]

    def columns(self) -> dict[str, Floats]:
        races = self.races.values()
        columns = {name: np.concatenate([own.columns[name] for own in races]) for name in COLUMNS}
        rows = np.concatenate([race.rows for race in races])
        return columns if self.design.recipe.time else {"row": self.times[rows], **columns}

    def table(self, name: str) -> ResultTable:
        if name == "summary":
            return summary_table(self.design, self.report)
        rows = np.concatenate([race.rows for race in self.races.values()])
        return replace(ResultTable.beside(self.columns()), rows=rows, kept=self.kept)


def kept_columns(inputs: Inputs) -> list[int]:
    recipe, table = inputs.design.recipe, inputs.tables[0]
    names = (*recipe.groups.columns, recipe.panel, recipe.time)
    return list(dict.fromkeys(table.find(name) for name in names if name is not None))


def run_backtest(
    request: Request, schedule: Schedule, inputs: Inputs, workers: Workers
) -> Backtest:
    design, evaluator = inputs.design, inputs.evaluator
    assert evaluator is not None
    check_terms(design, evaluator.whole, request.roles, schedule)
    history = _history(design, evaluator)
    failures = Failures(design.groups, request.running.keep_going)
    plans: dict[int, tuple[Series, list[Window]]] = {}
    for group in range(len(design.groups.keys)):
        try:
            series = series_of(design, group, history)
            plans[group] = series, windows_of(evaluator, group, series, schedule)
        except DataError as error:
            failures.add(group, error)
    every = [(series, window) for series, windows in plans.values() for window in windows]
    estimator = request.estimator.for_design(design)
    tasks = [partial(forecast, estimator, *own) for own in every]
    races, reports = {}, {}
    with progress_bar("Forecasting", quiet=request.running.quiet) as progress:
        outcomes = workers.run(tasks, [window.size for _, window in every], progress)
        for group, (series, windows) in plans.items():
            labels = [_when(evaluator, int(series.rows[window.targets[0]])) for window in windows]
            own = islice(outcomes, len(windows))
            try:
                made = [_checked(*pair) for pair in zip(own, labels, strict=True)]
            except DataError as error:
                failures.add(group, error)
                list(own)
                continue
            races[group] = Race.of(series, windows, made, schedule.horizon)
            reports[group] = report_race(races[group], made, labels, schedule)
            reports[group].entries = _counts(design, group) | reports[group].entries
            reports[group].warnings += gap_warnings(reports[group].entries)
    report = of_all_groups(request, inputs, reports, failures.reasons, model=schedule.model)
    return Backtest(design, races, report, kept_columns(inputs), *_times(evaluator))


def _history(design: Design, evaluator: Evaluator) -> Floats:
    """The random walk is a lag of y, and lags are built before --where."""
    if design.selected is not None and design.response:
        with suppress(DataError):
            return replace(evaluator, table=evaluator.whole, selected=None).values(design.response)
    return design.y


def _checked(outcome: Forecasts | DataError, label: str) -> Forecasts:
    if isinstance(outcome, DataError):
        fix = "A later start, or a longer --window, gives it more rows."
        raise DataError(f"the window before {label} cannot be fitted: {outcome.text} {fix}")
    return outcome


def _counts(design: Design, group: int) -> dict[str, object]:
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


def _when(evaluator: Evaluator, row: int) -> str:
    time, table = evaluator.time, evaluator.table
    return printable(str(table.column(table.find(time))[row]).strip()) if time else f"row {row + 1}"


def _times(evaluator: Evaluator) -> tuple[Floats, Dates | None]:
    if evaluator.time is None:
        return np.arange(1.0, evaluator.table.height + 1), None
    times = evaluator.times(term := Term(evaluator.time))
    return evaluator.values(term), Dates.of(times) if times else None
