"""A backtest from end to end, for each group."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from kernelts.backtest.forecast import Forecasts, forecast
from kernelts.backtest.plan import Schedule, Series, Window, check_terms, series_of, windows_of
from kernelts.backtest.score import COLUMNS, Race, report_race
from kernelts.commands.common_report import about_the_data
from kernelts.commands.fitting import Failures, check_strict, finish
from kernelts.commands.group_report import combined_report
from kernelts.commands.inputs import read_inputs
from kernelts.commands.job import Job, TableOutput
from kernelts.commands.model import Model
from kernelts.commands.result_tables import summary_writer, writer
from kernelts.design.build import Design
from kernelts.design.sample import complete_rows
from kernelts.design.terms import in_brief
from kernelts.errors import DataError, printable
from kernelts.output.files import Destination, Writer
from kernelts.output.progress import progress_bar
from kernelts.output.report import Report
from kernelts.tables.batches import part_of
from kernelts.tables.write import check_names
from kernelts.tasks import Workers, open_workers


def run(job: Job, name: str, model: Model, schedule: Schedule) -> None:
    assert job.outputs.own_table is not None
    with open_workers(job.scheduler, job.threads) as workers:
        inputs = read_inputs(job)
        design = inputs.design
        check_terms(design, schedule)
        names = [job.tables.prefix + own for own in (*COLUMNS, *["row"] * (job.model.time is None))]
        if kept := _kept(design):
            check_names(part_of(design.table, [], kept), names, job.outputs.own_table.format)
        failures = Failures(design.groups, job.groups.keep_going)
        races, reports = _race(job, design, model, schedule, workers, failures)

    is_grouped = bool(design.groups.columns)
    report = combined_report(design, reports, failures.reasons) if is_grouped else reports[0]
    report.title += f" of {design.response.name} on {in_brief(design.regressors)}"
    report.sidecar = about_the_data(job, inputs) | {"model": name} | report.sidecar
    check_strict(job.run.strict, report)
    writers = [_table(job.outputs.own_table, design, list(races.values()), job.tables.prefix)]
    if job.outputs.summary:
        writers.append(summary_writer(job.outputs.summary, design, report))
    if job.outputs.plot:
        from kernelts.plots.forecasts import draw_races

        plot = job.outputs.plot
        writers.append((plot.destination, draw_races(design, races, report.title, plot.format)))
    finish(job, report, writers, inputs.tables)


def _race(
    job: Job, design: Design, model: Model, schedule: Schedule, workers: Workers, failures: Failures
) -> tuple[Mapping[int, Race], Mapping[int, Report]]:
    plans: dict[int, tuple[Series, list[Window]]] = {}
    for group in range(len(design.groups.keys)):
        try:
            series = series_of(design, group)
            plans[group] = series, windows_of(design, group, series, schedule)
        except DataError as error:
            failures.add(group, error)
    every = [(series, window) for series, windows in plans.values() for window in windows]
    tasks = [partial(forecast, model, *own) for own in every]
    races, reports = {}, {}
    with progress_bar("Forecasting", quiet=job.run.quiet) as progress:
        outcomes = workers.run(tasks, [window.size for _, window in every], progress)
        for group, (series, windows) in plans.items():
            labels = [_when(design, int(series.rows[window.targets[0]])) for window in windows]
            own = islice(outcomes, len(windows))
            try:
                made = [
                    _checked(outcome, label) for label, outcome in zip(labels, own, strict=True)
                ]
            except DataError as error:
                failures.add(group, error)
                list(own)
                continue
            races[group] = Race.of(series, windows, made, schedule.horizon)
            reports[group] = report_race(races[group], made, labels, schedule)
            reports[group].sidecar = _counts(design, group) | reports[group].sidecar
    return races, reports


def _checked(outcome: Forecasts | DataError, label: str) -> Forecasts:
    if isinstance(outcome, DataError):
        fix = "A later start, or a longer --window, gives it more rows."
        raise DataError(f"the window before {label} cannot be fitted: {outcome} {fix}")
    return outcome


def _counts(design: Design, group: int) -> dict[str, object]:
    rows = design.rows[group]
    is_complete = complete_rows(design.x.values[rows]) & ~np.isnan(design.y[rows])
    used = int(is_complete.sum())
    return {"n_rows": len(is_complete), "n_used": used, "n_missing": len(is_complete) - used}


def _when(design: Design, row: int) -> str:
    time, table = design.evaluator.time, design.table
    return printable(str(table.column(table.find(time))[row]).strip()) if time else f"row {row + 1}"


def _kept(design: Design) -> list[int]:
    """The input's columns that say whose forecast a row is, and for when."""
    names = (*design.groups.columns, design.evaluator.panel, design.evaluator.time)
    return list(dict.fromkeys(design.table.find(name) for name in names if name is not None))


def _table(
    output: TableOutput, design: Design, races: Sequence[Race], prefix: str
) -> tuple[Destination, Writer]:
    rows = np.concatenate([race.rows for race in races])
    kinds: dict[str, Any] = {"extrapolated": pl.Boolean, "n_train": pl.Int64}
    new = {} if design.evaluator.time else {f"{prefix}row": pl.Series(rows + 1)}
    for name in COLUMNS:
        values = np.concatenate([race.columns[name] for race in races]).astype(np.float64)
        new[prefix + name] = pl.Series(values, nan_to_null=True).cast(kinds.get(name, pl.Float64))
    own = part_of(design.table, rows, _kept(design))
    return writer(output, own if own.names else replace(own, arrow=None), new)
