"""The start of every command: what can be refused before any data is read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from kernelts import interrupts
from kernelts.commands.model import Model
from kernelts.commands.options import (
    FitOptions,
    GroupOptions,
    ModelOptions,
    RunOptions,
    SampleOptions,
    SavingOptions,
    TableOptions,
)
from kernelts.errors import UsageError, quoted
from kernelts.models.arguments import COMMAND_LINE
from kernelts.output.files import Destination, check_destinations
from kernelts.tables.formats import Format, format_of
from kernelts.tables.table import Conventions

_PLOT_FORMATS = ("png", "svg", "pdf")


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
class PlotOutput:
    destination: Destination
    format: str

    @classmethod
    def to(cls, path: str) -> PlotOutput:
        extension = PurePath(path.lower()).suffix[1:]
        if extension not in _PLOT_FORMATS:
            raise UsageError(f"--plot {quoted(path)} must end in .png, .svg or .pdf.")
        return cls(Destination(path, "--plot"), extension)


@dataclass(frozen=True)
class Outputs:
    sidecar: Destination | None = None
    training: TableOutput | None = None
    predictions: TableOutput | None = None
    curve: TableOutput | None = None
    own_table: TableOutput | None = None
    summary: TableOutput | None = None
    plot: PlotOutput | None = None
    model: Destination | None = None

    @classmethod
    def of_fit(
        cls,
        tables: TableOptions,
        curve: TableOutput | None = None,
        *,
        own_table: bool = False,
        saving: SavingOptions | None = None,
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
        model = saving.save_model if saving else None
        return cls(
            sidecar=None if sidecar is None else Destination(sidecar, "--sidecar"),
            training=main if rows_are_main else fitted,
            predictions=main if tables.predicts else None,
            curve=curve,
            own_table=main if own_table and not tables.predicts else None,
            model=None if model is None else Destination(model, "--save-model"),
        )

    def destinations(self) -> list[Destination]:
        every = (
            self.own_table,
            self.predictions,
            self.training,
            self.curve,
            self.summary,
            self.plot,
        )
        return [
            *(own.destination for own in every if own),
            *filter(None, (self.model, self.sidecar)),
        ]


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
    linear: Sequence[str]
    groups: GroupOptions
    scheduler: str | None


def run_fit(
    command: str,
    model: Model,
    shared: FitOptions,
    tables: TableOptions,
    outputs: Outputs,
    other_inputs: Sequence[str | None] = (),
    *,
    ordered: Sequence[str] | None = None,
    linear: Sequence[str] = (),
) -> None:
    """The whole of a fitting command, once it has checked its own options."""
    if shared.cluster.scheduler is not None and not shared.groups.by:
        users = "--by, a backtest, or an approximate ridge fit to a folder"
        COMMAND_LINE.refuse_unused("scheduler", "a single fit to one table", users)
    job = start(command, shared, tables, outputs, other_inputs, ordered=ordered, linear=linear)
    from kernelts.commands.fitting import run

    run(job, model)


def start(
    command: str,
    shared: FitOptions,
    tables: TableOptions,
    outputs: Outputs,
    other_inputs: Sequence[str | None] = (),
    *,
    ordered: Sequence[str] | None = None,
    linear: Sequence[str] = (),
) -> Job:
    plot, summary = shared.plot.plot, shared.groups.summary
    outputs = replace(
        outputs,
        plot=None if plot is None else PlotOutput.to(plot),
        summary=None if summary is None else TableOutput.to(summary, "--summary"),
    )
    job = Job(
        command,
        shared.model,
        shared.reading.conventions(),
        tables,
        outputs,
        shared.run,
        COMMAND_LINE.threads(shared.run.threads),
        shared.sample,
        ordered or (),
        linear,
        shared.groups,
        shared.cluster.scheduler,
    )
    prepare(outputs, [shared.model.data, tables.predict, *other_inputs], job.threads)
    return job


def prepare(outputs: Outputs, inputs: Sequence[str | None], threads: int) -> None:
    """Checks the paths, and only then loads the libraries."""
    paths = [path for path in inputs if path is not None]
    if paths.count("-") > 1:
        raise UsageError("standard input can be read only once. Name a file for the other input.")
    check_destinations(outputs.destinations(), paths)

    # NumPy does no linear algebra here, and its idle threads would spin beside ours.
    os.environ.update(
        OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS=str(threads), POLARS_MAX_THREADS=str(threads)
    )
    import polars  # noqa: F401

    interrupts.install()
