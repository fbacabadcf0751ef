"""The end of every command: its files, all or none, and then its summary."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from kernelts.base import interrupts
from kernelts.base.errors import StrictError
from kernelts.base.report import Report
from kernelts.base.spelling import in_shell
from kernelts.base.terminal import say
from kernelts.base.types import Columns
from kernelts.cli.outputs import Outputs
from kernelts.render.files import Output, write_all
from kernelts.render.plots import plot_format
from kernelts.render.sidecar import encode_sidecar
from kernelts.render.summary import summary_lines, warning_lines
from kernelts.tables.batches import part_of
from kernelts.tables.table import Table
from kernelts.tables.write import check_names, write_table
from kernelts.workflows.backtest.ahead import Forecast
from kernelts.workflows.backtest.run import Backtest
from kernelts.workflows.inputs import Inputs
from kernelts.workflows.result_tables import ResultTable
from kernelts.workflows.study import Study


def check_new_names(outputs: Outputs, name: str, table: Table, columns: Iterable[str]) -> None:
    """For the output `name`, if there is one, in which the columns would follow the table's."""
    if output := outputs.tables.get(name):
        names = [outputs.files.prefix + column for column in columns]
        check_names(table.label, table.names, names, output.format.name == "parquet")


def check_strict(outputs: Outputs, report: Report) -> None:
    if outputs.files.strict and report.warnings:
        say(warning_lines(report, in_shell))
        raise StrictError("stopped by --strict after a warning. Nothing was written.")


def tables_and_plot(
    outcome: Study | Backtest | Forecast, inputs: Inputs, outputs: Outputs
) -> list[Output]:
    check_strict(outputs, outcome.report)
    written = []
    for name, output in outputs.tables.items():
        table, new = _parts(outcome.table(name), inputs, outputs.files.prefix)
        write = partial(write_table, table=table, new=new, table_format=output.format)
        written.append(Output(output.destination, write))
    if outputs.plot:
        from kernelts.render.plots.choice import plot_of

        content = plot_of(outcome, outputs.drawing).encoded(plot_format(outputs.plot.path))
        written.append(Output(outputs.plot, lambda stream: stream.write(content)))
    return written


def _parts(result: ResultTable, inputs: Inputs, prefix: str) -> tuple[Table, dict[str, pl.Series]]:
    new = result.named(prefix)
    table = {"data": inputs.table, "new": inputs.new_table, None: None}[result.follows]
    if table is None:
        columns = list(new.values())
        return Table("the table", list(new), len(columns[0]), columns.__getitem__), {}
    if result.rows is not None and result.kept is not None:
        table = part_of(table, result.rows, result.kept)
    return table if table.names else replace(table, arrow=None), new


def named_batches(
    batches: Iterable[tuple[Table, Columns]], prefix: str
) -> Iterator[tuple[Table, Mapping[str, pl.Series]]]:
    return ((table, ResultTable.beside(columns).named(prefix)) for table, columns in batches)


def finish(
    command: str,
    report: Report,
    written: Sequence[Output],
    outputs: Outputs,
    tables: Sequence[Table],
    *,
    quiet: bool,
) -> None:
    if outputs.sidecar:
        content = encode_sidecar(command, report)
        written = [Output(outputs.sidecar, lambda stream: stream.write(content)), *written]
    # The main output goes last; for select-bandwidth that is the JSON.
    write_all(sorted(written, key=lambda own: own.to.option == "-o"), interrupts.postpone)
    report.add_notes(note for table in tables for note in table.notes)
    tell(report, quiet=quiet)


def tell(report: Report, *, quiet: bool) -> None:
    say(([] if quiet else summary_lines(report, in_shell)) + warning_lines(report, in_shell))
