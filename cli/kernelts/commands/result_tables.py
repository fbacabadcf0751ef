"""The tables that a fit writes: the input's own columns, followed by those of the result."""

from collections.abc import Mapping, Sequence
from functools import partial

import polars as pl

from kernelts.commands.inputs import Inputs
from kernelts.commands.job import Job, TableOutput
from kernelts.models.engine import Floats, Result
from kernelts.output.files import Destination, Writer
from kernelts.tables.table import Table
from kernelts.tables.write import check_names, write_table

# A table of a command's own, by column.
Columns = Mapping[str, Sequence[object]]


def check_new_names(job: Job, inputs: Inputs, further: Sequence[str]) -> None:
    def check(output: TableOutput, table: Table, *names: str) -> None:
        check_names(table, [job.tables.prefix + name for name in (*names, *further)], output.format)

    if job.outputs.training:
        check(job.outputs.training, inputs.design.table, "fitted", "residual")
    if job.outputs.predictions and inputs.new:
        check(job.outputs.predictions, inputs.new.table, "predicted", "extrapolated")


def row_writers(
    job: Job, inputs: Inputs, result: Result, further: Sequence[str]
) -> list[tuple[Destination, Writer]]:
    def series(columns: Mapping[str, Floats]) -> dict[str, pl.Series]:
        return {
            job.tables.prefix + name: pl.Series(values, nan_to_null=True).cast(
                pl.Boolean if name == "extrapolated" else pl.Float64
            )
            for name, values in columns.items()
        }

    outputs, sample, writers = job.outputs, inputs.design.sample, []
    if outputs.training:
        new = series(sample.training_columns(result, further))
        writers.append(_writer(outputs.training, inputs.design.table, new))
    if outputs.predictions and inputs.new:
        new = series(sample.new_columns(result, inputs.new.x, further))
        writers.append(_writer(outputs.predictions, inputs.new.table, new))
    return writers


def own_writer(output: TableOutput, columns: Columns) -> tuple[Destination, Writer]:
    frame = pl.DataFrame(columns, strict=False).fill_nan(None)
    frame = frame.with_columns(pl.col(pl.Null).cast(pl.Float64))
    return _writer(output, Table("the table", frame.columns, frame.height, frame.to_series), {})


def _writer(
    output: TableOutput, table: Table, new: Mapping[str, pl.Series]
) -> tuple[Destination, Writer]:
    return output.destination, partial(
        write_table, table=table, new=new, table_format=output.format
    )
