"""The path that every command shares: tables in, a call to the core, tables and sidecar out."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kernelts.commands.common_report import complete_report
from kernelts.commands.inputs import read_inputs
from kernelts.commands.job import Job
from kernelts.commands.result_tables import Columns, check_new_names, own_writer, row_writers
from kernelts.errors import StrictError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.models.engine import Arrays, Execution, Result
from kernelts.output.files import Destination, Writer, write_all
from kernelts.output.progress import progress_bar
from kernelts.output.report import Report, say
from kernelts.output.sidecar import encode_sidecar

Settings = TypeVar("Settings")
SomeResult = TypeVar("SomeResult", bound=Result)


class Fitting:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.inputs = read_inputs(job)
        self.design = self.inputs.design
        self.time_unit = self.inputs.time_unit
        self.discrete = self.design.sample.discrete
        self._further: Sequence[str] = ()

    def fit(
        self,
        model: Callable[[Arrays, Settings, Execution], SomeResult],
        settings: Settings,
        columns: Sequence[str] = (),
    ) -> SomeResult:
        """`columns` names those to write from the result's `training_columns` and `new_columns`."""
        job, new = self.job, self.inputs.new
        check_new_names(job, self.inputs, columns)
        self._further = columns
        arrays = self.design.sample.arrays(
            new.x if new else None, wants_training_columns=job.outputs.training is not None
        )
        with progress_bar("Fitting", quiet=job.run.quiet) as progress:
            return model(arrays, settings, Execution(COMMAND_LINE, job.threads, progress))

    def finish(
        self,
        result: Result,
        report: Report,
        curve: Columns | None = None,
        *,
        own_table: Columns | None = None,
    ) -> None:
        job, outputs = self.job, self.job.outputs
        complete_report(report, job, self.inputs, result)
        if job.run.strict and report.warnings:
            say(report.warning_lines())
            raise StrictError("stopped by --strict after a warning. Nothing was written.")
        writers: list[tuple[Destination, Writer]] = []
        if outputs.sidecar:
            content = encode_sidecar(job.command, report)
            writers.append((outputs.sidecar, lambda stream: stream.write(content)))
        for output, columns in ((outputs.curve, curve), (outputs.own_table, own_table)):
            if output and columns:
                writers.append(own_writer(output, columns))
        writers += row_writers(job, self.inputs, result, self._further)
        # The main output goes last; for select-bandwidth that is the JSON.
        writers.sort(key=lambda writer: writer[0].option == "-o")
        write_all(writers)
        report.summary += [("note", note) for table in self.inputs.tables for note in table.notes]
        say(([] if job.run.quiet else report.summary_lines()) + report.warning_lines())
