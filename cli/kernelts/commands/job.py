"""The start of every command: what can be refused before any data is read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from kernelts import interrupts
from kernelts.commands.options import (
    ModelOptions,
    ReadingOptions,
    RunOptions,
    SampleOptions,
    TableOptions,
)
from kernelts.errors import UsageError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.output.files import Destination, check_destinations
from kernelts.tables.formats import Format, format_of
from kernelts.tables.table import Conventions

if TYPE_CHECKING:
    from kernelts.commands.fitting import Fitting


@dataclass(frozen=True)
class TableOutput:
    destination: Destination
    format: Format

    @classmethod
    def to(cls, path: str, option: str, given_format: str | None = None) -> TableOutput:
        destination = Destination(path, option)
        chosen = format_of(path, option, given_format, is_stream=destination.is_stream)
        if chosen.name == "parquet" and path == "-" and os.isatty(1):
            raise UsageError("Parquet is not for a terminal. Give -o FILE, or use a pipe.")
        return cls(destination, chosen)


@dataclass(frozen=True)
class Outputs:
    sidecar: Destination | None = None
    training: TableOutput | None = None
    predictions: TableOutput | None = None
    curve: TableOutput | None = None
    own_table: TableOutput | None = None

    @classmethod
    def of_fit(
        cls, tables: TableOptions, curve: TableOutput | None = None, *, own_table: bool = False
    ) -> Outputs:
        """With `own_table`, -o gets a table of the command's own, unless there are predictions."""
        rows_are_main = not (tables.predicts or own_table)
        if rows_are_main and tables.fitted is not None:
            mode = "a plain fit, whose table -o writes"
            COMMAND_LINE.refuse_unused("fitted", mode, "--predict or --grid")
        if own_table and tables.prefix and not tables.predicts and tables.fitted is None:
            COMMAND_LINE.refuse_unused("prefix", "this table", "--fitted, --predict or --grid")
        main = TableOutput.to(tables.output, "-o", tables.format)
        sidecar = tables.sidecar
        if sidecar is None and not main.destination.is_stream:
            sidecar = f"{tables.output}.json"
        fitted = None if tables.fitted is None else TableOutput.to(tables.fitted, "--fitted")
        return cls(
            sidecar=None if sidecar is None else Destination(sidecar, "--sidecar"),
            training=main if rows_are_main else fitted,
            predictions=main if tables.predicts else None,
            curve=curve,
            own_table=main if own_table and not tables.predicts else None,
        )

    def destinations(self) -> list[Destination]:
        every = (self.own_table, self.predictions, self.training, self.curve)
        tables = [table.destination for table in every if table]
        return [*tables, self.sidecar] if self.sidecar else tables


@dataclass(frozen=True)
class Job:
    command: str
    model: ModelOptions
    conventions: Conventions
    tables: TableOptions
    outputs: Outputs
    run: RunOptions
    threads: int
    sample: SampleOptions
    ordered: Sequence[str]


def start(
    command: str,
    model: ModelOptions,
    reading: ReadingOptions,
    tables: TableOptions,
    outputs: Outputs,
    run: RunOptions,
    other_inputs: Sequence[str | None] = (),
    *,
    sample: SampleOptions | None = None,
    ordered: Sequence[str] | None = None,
) -> Fitting:
    """Checks the paths, and only then loads the libraries and the data."""
    job = Job(
        command,
        model,
        reading.conventions(),
        tables,
        outputs,
        run,
        COMMAND_LINE.threads(run.threads),
        sample or SampleOptions(),
        ordered or (),
    )
    inputs = [path for path in (model.data, tables.predict, *other_inputs) if path is not None]
    if inputs.count("-") > 1:
        raise UsageError("standard input can be read only once. Name a file for the other input.")
    check_destinations(outputs.destinations(), inputs)

    # NumPy does no linear algebra here, and its idle threads would spin beside ours.
    os.environ.update(
        OPENBLAS_NUM_THREADS="1",
        OMP_NUM_THREADS=str(job.threads),
        POLARS_MAX_THREADS=str(job.threads),
    )
    from kernelts.commands.fitting import Fitting

    interrupts.install()
    return Fitting(job)
