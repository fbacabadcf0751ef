"""Fits an estimator to a design, group by group."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from kernelts.base.errors import DataError
from kernelts.base.execution import Execution
from kernelts.base.options import refuse_unused
from kernelts.base.terminal import progress_bar
from kernelts.base.types import Floats
from kernelts.design.grid import build_grid
from kernelts.design.groups import Groups
from kernelts.design.sample import Sample
from kernelts.estimators.fit import Solution, solve
from kernelts.estimators.protocol import Estimator, Wanted
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.reports import report_of
from kernelts.workflows.request import Request
from kernelts.workflows.study import Fit, Study, column_names
from kernelts.workflows.workers import Workers


@dataclass
class Failures:
    """Ends the run at a group that cannot be fitted or, under --keep-going, records why."""

    groups: Groups
    keep_going: bool
    reasons: dict[int, str] = field(default_factory=dict)

    def add(self, group: int, error: DataError) -> None:
        if not self.groups.columns:
            raise error
        label = self.groups.label(group)
        if not self.keep_going:
            fix = "With --keep-going, such a group is left empty."
            raise DataError(f"the group {label} cannot be fitted: {error.text} {fix}")
        self.reasons[group] = error.text
        if len(self.reasons) == len(self.groups.keys):
            raise DataError(f"no group can be fitted. For {label}: {error.text}")


def check_scheduler_applies(request: Request) -> None:
    if request.running.scheduler is not None and not request.roles.by:
        users = "--by, a backtest, or an approximate ridge fit to a folder"
        refuse_unused("scheduler", "a single fit to one table", users)


@dataclass(frozen=True)
class Plan:
    """Each group's sample and estimator. All that can be refused without a fit has been."""

    request: Request
    inputs: Inputs
    groups: dict[int, tuple[Estimator, Sample]]
    failures: Failures

    @classmethod
    def of(cls, request: Request, inputs: Inputs) -> Plan:
        design, groups, steps = inputs.design, {}, request.targets.grid
        estimator = request.estimator.for_design(design)
        failures = Failures(design.groups, request.running.keep_going)
        for group in range(len(design.groups.keys)):
            try:
                sample = design.sample(group)
                if steps and len(sample.used) == 0:
                    raise DataError(
                        f"insufficient data: {design.label or 'x'} has no complete row."
                    )
                own = estimator.for_group(design, group, sample).for_sample(sample)
                # Two results of one name are refused here, and not after the fit.
                own.columns(sample.variables, at_new_rows=False)
                groups[group] = own, sample
            except DataError as error:
                failures.add(group, error)
        if steps:
            samples = {at: own[1] for at, own in groups.items()}
            table, new = build_grid(design, samples, steps, in_turn=estimator.has_separate_curves)
            inputs = replace(inputs, new=new, new_table=table)
        return cls(request, inputs, groups, failures)

    def columns(self, *, at_new_rows: bool) -> list[str]:
        each = ((own, sample.variables) for own, sample in self.groups.values())
        return column_names(each, at_new_rows=at_new_rows)

    def fit(self, wanted: Wanted, workers: Workers) -> Study:
        running, design, new = self.request.running, self.inputs.design, self.inputs.new
        estimators, samples = zip(*self.groups.values(), strict=True)
        x_new = [
            new.x_of(group, [*sample.variables, *sample.beside]) if new else None
            for group, sample in zip(self.groups, samples, strict=True)
        ]
        threads, fits = running.thread_count, []
        with progress_bar("Fitting", quiet=running.quiet) as progress:
            if pooled := estimators[0].pooled(samples, Execution(threads, progress)):
                estimators = (pooled,) * len(samples)
            jobs = list(zip(estimators, samples, x_new, strict=True))
            tasks = [partial(_attempt, *job, wanted) for job in jobs]
            outcomes = workers.run(tasks, [len(sample.used) for sample in samples], progress)
            for group, (own, sample, _), outcome in zip(self.groups, jobs, outcomes, strict=True):
                if isinstance(outcome, DataError):
                    self.failures.add(group, outcome)
                else:
                    fits.append(Fit(design, group, own, sample, outcome, threads))
        report = report_of(self.request, self.inputs, fits, self.failures.reasons)
        targets = (new.rows, len(new.regressors.values)) if new else None
        return Study(design, fits, list(self.failures.reasons), targets, report)


def _attempt(
    estimator: Estimator, sample: Sample, x_new: Floats | None, wanted: Wanted, execution: Execution
) -> Solution | DataError:
    try:
        return solve(estimator, sample, x_new, wanted, execution)
    except DataError as error:
        return error
