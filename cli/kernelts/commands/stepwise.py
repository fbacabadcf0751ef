"""A single fit, for a command that takes the steps itself and supplies no `Model`."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from kernelts.commands.common_report import report_of
from kernelts.commands.fitting import check_strict, finish
from kernelts.commands.inputs import read_inputs, with_grid
from kernelts.commands.job import Job
from kernelts.commands.model import Columns, Fit, Model
from kernelts.commands.result_tables import check_new_names, table_writers
from kernelts.design.sample import Sample
from kernelts.errors import DataError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Arrays, Execution, Result
from kernelts.output.progress import progress_bar
from kernelts.output.report import Report

SomeResult = TypeVar("SomeResult", bound=Result)


class _Finished(Model):
    def __init__(self) -> None:
        self.given_report = Report("", {}, [])
        self.given_table: Columns = {}

    def fit(self, arrays: Arrays, execution: Execution) -> Result:
        raise NotImplementedError

    def report(self, result: Any, sample: Sample) -> Report:
        return self.given_report

    def own_table(self, result: Any) -> Columns:
        return self.given_table


class Stepwise:
    def __init__(self, job: Job) -> None:
        self.job, self.inputs, self._model = job, read_inputs(job), _Finished()
        self.design, execution = self.inputs.design, Execution(COMMAND_LINE, job.threads)
        self._fit = Fit(self.design, 0, self.design.sample(0), self._model, (), execution)
        self.discrete = self._fit.sample.discrete

    def fit(
        self,
        model: Callable[[Arrays, Any, Execution], SomeResult],
        settings: object,
        columns: Sequence[str],
    ) -> SomeResult:
        job, fit = self.job, self._fit
        if job.tables.grid is not None and len(fit.sample.used) == 0:
            raise DataError(f"insufficient data: {self.design.table.label} has no complete row.")
        self.inputs, fit.further = with_grid(job, self.inputs, [fit]), columns
        fit.x_new = self.inputs.new.x_of(0, fit.sample) if self.inputs.new else None
        check_new_names(job, self.inputs, [fit])
        arrays = fit.sample.arrays(fit.x_new, wants_training_columns=bool(job.outputs.training))
        with progress_bar("Fitting", quiet=job.run.quiet) as progress:
            return model(arrays, settings, Execution(COMMAND_LINE, job.threads, progress))

    def finish(self, result: Result, report: Report, *, own_table: Columns | None = None) -> None:
        job, inputs, fits = self.job, self.inputs, [self._fit]
        self._fit.result = result
        self._model.given_report, self._model.given_table = report, own_table or {}
        report = report_of(job, inputs, fits, {})
        check_strict(job.run.strict, report)
        finish(job, report, table_writers(job, inputs, fits, {}, report), inputs.tables)
