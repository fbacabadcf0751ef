"""Forecasts of the periods after the data: the last window of a backtest, at each horizon."""

from dataclasses import dataclass, replace

import numpy as np

from kernelts.base.errors import DataError, counted, quoted
from kernelts.base.report import Caution
from kernelts.base.types import Columns, Rows
from kernelts.design.build import build_design
from kernelts.design.future import Future, Leading
from kernelts.design.sample import complete_rows
from kernelts.workflows.backtest.horizons import Horizons
from kernelts.workflows.backtest.look_ahead import check_terms
from kernelts.workflows.backtest.options import Contest, Forecasting
from kernelts.workflows.backtest.plan import Series, windows_of
from kernelts.workflows.backtest.race import (
    Heat,
    Outcome,
    Race,
    Runs,
    counts_of,
    kept_columns,
    race_of,
    run_heats,
    times_of,
)
from kernelts.workflows.fitting import Failures
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.reports import of_all_groups
from kernelts.workflows.result_tables import ResultTable, summary_table
from kernelts.workflows.workers import Workers

_REMEDY = "Fill it in. A value that is known ahead goes in a further row whose y is empty."


@dataclass(frozen=True)
class Forecast(Outcome):
    leading: Leading

    def among(self, inputs: Inputs) -> Inputs:
        """With the rows that its columns follow."""
        return replace(inputs, new_table=self.leading.table(inputs.tables[0].conventions))

    def columns(self) -> Columns:
        return self.named_columns(forecast_columns(self.contest))

    def table(self, name: str) -> ResultTable:
        if name == "summary":
            return summary_table(self.design, self.report)
        return ResultTable.beside(self.columns(), is_new=True)


def forecast_columns(contest: Contest[Forecasting]) -> list[str]:
    first = ["row"] * (contest.request.roles.time is None)
    own = ["horizon", *contest.model_columns("predicted"), "extrapolated"]
    return [*first, *own, *contest.interval_columns]


def run_forecast(contest: Contest[Forecasting], inputs: Inputs, workers: Workers) -> Forecast:
    options, roles = contest.options, contest.request.roles
    assert inputs.evaluator is not None
    known = check_terms(inputs.design, inputs.evaluator.whole, roles, options)
    future = Future.of(inputs.design, inputs.evaluator, options.horizon[-1])
    horizons = {}
    for model, own in contest.requests.items():
        design, evaluator = build_design(future.table, own.roles, also=future.horizons > 0)
        design = replace(design, y=np.where(future.horizons > 0, np.nan, design.y))
        horizons[model] = Horizons(design, evaluator, known, options.horizon[0])
    first = horizons[options.model[0]]

    def plan(_: int, series: Series) -> Runs:
        targets = np.flatnonzero(future.horizons[series.rows] == series.horizon)
        if len(targets) == 0:
            raise DataError(
                f"there is no period to forecast at horizon {series.horizon}. y needs a value, "
                "and any rows after its last one must leave no period out."
            )
        if (
            series.horizon == options.horizon[0]
            and not complete_rows(series.x.values[targets]).any()
        ):
            raise DataError(
                f"no forecast can be made, since {_lacking(series, targets)}. {_REMEDY}"
            )
        return [[window] for window in windows_of(series, targets, options.longest, 1)]

    failures, races = Failures(first.design.groups, contest.request.running.keep_going), {}
    for group, heats in run_heats(
        contest, horizons, plan, failures, workers, with_benchmarks=False
    ):
        race = races[group] = race_of(contest, group, heats, first, "Forecasts")
        race.report.entries |= counts_of(inputs.design, group)
        _add_gaps(race, contest, heats, future.ended.get(group, 0))
    reports = {group: race.report for group, race in races.items()}
    models = {"model": options.model[0], "models": list(options.model)}
    report = of_all_groups(contest.request, inputs, reports, failures.reasons, **models)
    # By unit, so that each one's path reads down the table.
    races = {group: _by_unit(race) for group, race in races.items()}
    rows = np.concatenate([race.rows for race in races.values()])
    design = replace(first.design, variable_labels=inputs.design.variable_labels)
    leading = future.part(rows, kept_columns(inputs))
    return Forecast(design, races, report, contest, *times_of(first.evaluator), leading)


def _by_unit(race: Race) -> Race:
    order = np.argsort(race.units, kind="stable")
    columns = {name: own[order] for name, own in race.columns.items()}
    return Race(race.rows[order], race.periods[order], race.units[order], columns, race.report)


def _lacking(series: Series, targets: Rows) -> str:
    column = int(np.isnan(series.x.values[targets]).any(axis=0).argmax())
    return f"{quoted(series.x.names[column])} has no value at horizon {series.horizon}"


def _add_gaps(race: Race, contest: Contest[Forecasting], heats: list[Heat], ended: int) -> None:
    predicted = [race.columns[name] for name in contest.model_columns("predicted")]
    empty = race.report.entries["n_skipped"] = int(np.isnan(predicted).any(axis=0).sum())
    causes = (
        f"{_lacking(own.series, own.targets)}. {_REMEDY}"
        for own in heats
        if not complete_rows(own.series.x.values[own.targets]).all()
    )
    if empty:
        cause = next(causes, "they have a new level, or are far from all the data.")
        message = f"no forecast for {counted(empty, 'row')}: {cause}"
        race.report.warnings.append(Caution("no_forecast", message))
    if ended:
        message = f"no forecast for {counted(ended, 'unit')} whose y ends long before the others'."
        race.report.warnings.append(Caution("units_ended", message))
