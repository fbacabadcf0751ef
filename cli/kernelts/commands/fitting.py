"""The path that every fitting command shares: a table in, a fit for each group, and files out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from kernelts.commands.common_report import report_of
from kernelts.commands.inputs import Inputs, read_inputs, with_grid
from kernelts.commands.job import Job
from kernelts.commands.model import Fit, Model
from kernelts.commands.result_tables import check_new_names, table_writers
from kernelts.design.groups import Groups
from kernelts.design.sample import Sample
from kernelts.errors import DataError, StrictError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Execution, Floats, Result
from kernelts.output.files import Destination, Writer, write_all
from kernelts.output.progress import progress_bar
from kernelts.output.report import Report, say
from kernelts.output.sidecar import encode_sidecar
from kernelts.tables.table import Table
from kernelts.tasks import Workers, open_workers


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
            raise DataError(f"the group {label} cannot be fitted: {error} {fix}")
        self.reasons[group] = str(error)
        if len(self.reasons) == len(self.groups.keys):
            raise DataError(f"no group can be fitted. For {label}: {error}")


def run(job: Job, model: Model) -> None:
    with open_workers(job.scheduler, job.threads) as workers:
        inputs = read_inputs(job, model.check)
        failures = Failures(inputs.design.groups, job.groups.keep_going)
        inputs, fits = _prepare(job, inputs, model, failures)
        fits = _fit(job, fits, workers, failures)
    report, outputs = report_of(job, inputs, fits, failures.reasons), job.outputs
    check_strict(job.run.strict, report)
    writers = table_writers(job, inputs, fits, failures.reasons, report)
    if outputs.plot:
        from kernelts.plots.figure import draw_fits

        writers.append((outputs.plot.destination, draw_fits(fits, report, outputs.plot.format)))
    if outputs.model:
        from kernelts.saved.write import write_model

        writers.append((outputs.model, partial(write_model, job=job, fits=fits, report=report)))
    finish(job, report, writers, inputs.tables)


def check_strict(is_strict: bool, report: Report) -> None:
    if is_strict and report.warnings:
        say(report.warning_lines())
        raise StrictError("stopped by --strict after a warning. Nothing was written.")


def finish(
    job: Job, report: Report, writers: list[tuple[Destination, Writer]], tables: Sequence[Table]
) -> None:
    if job.outputs.sidecar:
        content = encode_sidecar(job.command, report)
        writers = [(job.outputs.sidecar, lambda stream: stream.write(content)), *writers]
    # The main output goes last; for select-bandwidth that is the JSON.
    write_all(sorted(writers, key=lambda writer: writer[0].option == "-o"))
    report.summary += [("note", note) for table in tables for note in table.notes]
    say(([] if job.run.quiet else report.summary_lines()) + report.warning_lines())


def _prepare(
    job: Job, inputs: Inputs, model: Model, failures: Failures
) -> tuple[Inputs, list[Fit]]:
    design, fits = inputs.design, []
    execution = Execution(COMMAND_LINE, job.threads)
    for group in range(len(design.groups.keys)):
        try:
            sample = design.sample(group)
            if job.tables.grid is not None and len(sample.used) == 0:
                raise DataError(f"insufficient data: {design.table.label} has no complete row.")
            own = model.for_group(design, group, sample)
            fits.append(Fit(design, group, sample, own, own.columns(sample), execution))
        except DataError as error:
            failures.add(group, error)
    inputs = with_grid(job, inputs, fits)
    if inputs.new:
        for fit in fits:
            fit.x_new = inputs.new.x_of(fit.group, fit.sample)
    check_new_names(job, inputs, fits)
    return inputs, fits


def _fit(job: Job, fits: list[Fit], workers: Workers, failures: Failures) -> list[Fit]:
    plots = job.outputs.plot is not None
    # Of many groups only a few are drawn, and those are fitted again.
    wanted = (
        job.outputs.training is not None or (plots and fits[0].model.plots_rows),
        plots and not job.groups.by,
    )
    with progress_bar("Fitting", quiet=job.run.quiet) as progress:
        execution = replace(fits[0].execution, progress=progress)
        pooled = fits[0].model.pooled([fit.sample for fit in fits], execution)
        for fit in fits:
            fit.model = pooled or fit.model
        tasks = [partial(_attempt, fit.model, fit.sample, fit.x_new, *wanted) for fit in fits]
        sizes = [len(fit.sample.used) for fit in fits]
        for fit, outcome in zip(fits, workers.run(tasks, sizes, progress), strict=True):
            if isinstance(outcome, DataError):
                failures.add(fit.group, outcome)
            else:
                fit.result = outcome
    return [fit for fit in fits if fit.result]


def _attempt(
    model: Model,
    sample: Sample,
    x_new: Floats | None,
    wants_training_columns: bool,
    wants_predictor: bool,
    execution: Execution,
) -> Result | DataError:
    arrays = sample.arrays(x_new, wants_training_columns=wants_training_columns)
    try:
        return model.fit(replace(arrays, wants_predictor=wants_predictor), execution)
    except DataError as error:
        return error
