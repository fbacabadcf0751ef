"""The files that a command writes: their options, and what can be refused before any is read."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from kernelts.base import interrupts, libraries
from kernelts.base.errors import UsageError
from kernelts.base.options import Option, Options, option
from kernelts.base.spelling import flag
from kernelts.base.values import choice
from kernelts.estimators.protocol import AGAIN
from kernelts.render.files import Destination, check_destinations
from kernelts.render.plots import plot_format
from kernelts.render.plots.options import Drawing
from kernelts.tables.formats import FORMATS, Format, format_of

DATA_HELP = "A CSV, TSV, Parquet, Stata, SPSS or Excel file, or - for standard input."


@dataclass(frozen=True, kw_only=True)
class Files(Options):
    output: str = option(
        "Output",
        "FILE",
        "Where the result goes, in the format of its extension. Default: standard output.",
        default="-",
        flags=("-o", "--output"),
    )
    format: str | None = option(
        "Output",
        "FORMAT",
        "csv (default), tsv, parquet or dta, where no extension says.",
        choice(FORMATS),
    )
    sidecar: str | None = option(
        "Output", "PATH", "Where the JSON record goes. Default: FILE.json beside -o FILE."
    )
    prefix: str = option(
        "Output", "TEXT", "Put this before the name of each new column.", default=""
    )
    fitted: str | None = option(
        "Output", "FILE", "Also write the training rows here, when -o gets another table."
    )
    save_model: str | None = option("Output", "FILE", "Save the model for `kernelts predict`.")
    plot: str | None = option("Output", "FILE", "Draw the result as PNG, SVG or PDF.")
    summary: str | None = option("Groups", "FILE", "Write a row for each group.")
    strict: bool = option("Running", None, "On a warning, write nothing and exit with 3.")

    @classmethod
    def offering(cls, *names: str) -> dict[str, Option]:
        return {name: own for name, own in cls.declared().items() if name in names}


@dataclass(frozen=True)
class TableOutput:
    destination: Destination
    format: Format

    @classmethod
    def to(cls, path: str, option: str, given_format: str | None = None) -> TableOutput:
        destination = Destination(path, option)
        chosen = format_of(path, option, given_format, is_stream=destination.is_stream)
        if not chosen.is_text and path == "-" and os.isatty(1):
            raise UsageError(f"{chosen.name} is not for a terminal. Give -o FILE, or use a pipe.")
        return cls(destination, chosen)


@dataclass(frozen=True)
class Outputs:
    files: Files
    # By the name of the table.
    tables: Mapping[str, TableOutput]
    sidecar: Destination | None
    plot: Destination | None
    model: Destination | None
    drawing: Drawing

    @classmethod
    def of(cls, given: Mapping[str, Any], main: str | None, others: Sequence[str] = ()) -> Outputs:
        """-o gets the table `main`, or else the sidecar. The `others` have their own options."""
        files, tables = Files.of(given), dict[str, TableOutput]()
        if not given.get("by"):
            files.refuse_if_given("summary", "a single fit", "--by")
        if main == "fitted":
            files.refuse_if_given(
                "fitted", "a plain fit, whose table -o writes", "--predict or --grid"
            )
        sidecar = None if files.sidecar is None else Destination(files.sidecar, "--sidecar")
        if main is None:
            sidecar = Destination(files.output, "-o")
        else:
            tables[main] = TableOutput.to(files.output, "-o", files.format)
            if sidecar is None and not tables[main].destination.is_stream:
                sidecar = Destination(f"{files.output}.json", "--sidecar")
        for name in ("fitted", *others, "summary"):
            if name in given:
                tables[name + AGAIN * (name in tables)] = TableOutput.to(given[name], flag(name))
        drawing = Drawing.of(given)
        if files.plot is not None:
            plot_format(files.plot)
        for name in sorted(drawing.given if files.plot is None else ()):
            drawing.refuse_if_given(name, "a run without a plot", "--plot")
        plot, model = (
            None if given.get(name) is None else Destination(given[name], flag(name))
            for name in ("plot", "save_model")
        )
        return cls(files, tables, sidecar, plot, model, drawing)

    @property
    def destinations(self) -> list[Destination]:
        others = filter(None, (self.plot, self.model, self.sidecar))
        return [*(own.destination for own in self.tables.values()), *others]

    def prepare(self, inputs: Sequence[str | None], threads: int) -> None:
        prepare(self.destinations, inputs, threads)


def prepare(
    destinations: Sequence[Destination], inputs: Sequence[str | None], threads: int
) -> None:
    """Checks the paths, and only then loads the libraries."""
    paths = [path for path in inputs if path is not None]
    if paths.count("-") > 1:
        raise UsageError("standard input can be read only once. Name a file for the other input.")
    check_destinations(destinations, paths)
    libraries.load_for_command(threads)
    interrupts.install()
