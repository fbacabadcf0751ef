"""A backtest from end to end, for each group."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kernelts.base.types import Columns
from kernelts.design.build import build_design
from kernelts.workflows.backtest.horizons import Horizons
from kernelts.workflows.backtest.look_ahead import check_terms
from kernelts.workflows.backtest.options import Contest, Schedule
from kernelts.workflows.backtest.plan import Series, runs_of, targets_of, windows_of
from kernelts.workflows.backtest.race import (
    Heat,
    Outcome,
    Runs,
    kept_columns,
    race_of,
    run_heats,
    times_of,
)
from kernelts.workflows.backtest.score import BENCHMARKS, add_scores
from kernelts.workflows.fitting import Failures
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.reports import of_all_groups
from kernelts.workflows.result_tables import ResultTable, summary_table
from kernelts.workflows.workers import Workers


@dataclass(frozen=True)
class Backtest(Outcome):
    kept: Sequence[int]

    def columns(self) -> Columns:
        return self.named_columns(backtest_columns(self.contest))

    def table(self, name: str) -> ResultTable:
        if name == "summary":
            return summary_table(self.design, self.report)
        return replace(ResultTable.beside(self.columns()), rows=self.rows, kept=self.kept)


def backtest_columns(contest: Contest[Schedule]) -> list[str]:
    """Later additions follow the released columns, which keep their places."""
    return [
        *["row"] * (contest.request.roles.time is None),
        *["horizon"] * (len(contest.options.horizon) > 1),
        "actual",
        *contest.model_columns("predicted"),
        *BENCHMARKS[:-1],
        *("extrapolated", "n_train", BENCHMARKS[-1]),
        *contest.interval_columns,
    ]


def run_backtest(contest: Contest[Schedule], inputs: Inputs, workers: Workers) -> Backtest:
    design, evaluator, schedule = inputs.design, inputs.evaluator, contest.options
    assert evaluator is not None
    known = check_terms(design, evaluator.whole, contest.request.roles, schedule)
    horizons = {
        model: Horizons(
            *(design, evaluator)
            if own.roles == contest.request.roles
            else build_design(evaluator.whole, own.roles),
            known,
            schedule.horizon[0],
        )
        for model, own in contest.requests.items()
    }

    def plan(group: int, series: Series) -> Runs:
        targets = targets_of(evaluator, group, series, schedule)
        windows = windows_of(series, targets, schedule.longest, schedule.refit_every)
        return runs_of(series, windows, schedule.retune_every)

    def left_out(group: int, heat: Heat) -> int:
        """The rows from the start on that lack a regressor."""
        due = targets_of(evaluator, group, heat.series, schedule, are_complete=False)
        rows = heat.series.rows[np.setdiff1d(due, heat.targets)]
        return len(rows) - design.count_excluded(rows)

    failures, races = Failures(design.groups, contest.request.running.keep_going), {}
    for group, heats in run_heats(contest, horizons, plan, failures, workers, with_benchmarks=True):
        races[group] = race_of(contest, group, heats, horizons[heats[0].model], "Backtest")
        incomplete = sum(left_out(group, heat) for heat in heats[:: len(horizons)])
        add_scores(races[group], contest, incomplete)
    reports = {group: race.report for group, race in races.items()}
    models = {"model": schedule.model[0], "models": list(schedule.model)}
    report = of_all_groups(contest.request, inputs, reports, failures.reasons, **models)
    return Backtest(design, races, report, contest, *times_of(evaluator), kept_columns(inputs))
