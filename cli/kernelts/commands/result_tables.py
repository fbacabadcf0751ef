"""The tables that a fit writes: the input's own columns, followed by those of the result."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from kernelts.commands.group_report import summary_table
from kernelts.commands.inputs import Inputs
from kernelts.commands.job import Job, TableOutput
from kernelts.commands.model import Columns, Fit
from kernelts.design.build import Design
from kernelts.design.groups import Groups
from kernelts.models.engine import Floats, Rows
from kernelts.output.files import Destination, Writer
from kernelts.output.report import Report
from kernelts.tables.table import Table
from kernelts.tables.write import check_names, write_table

TRAINING, PREDICTED = ("fitted", "residual"), ("predicted", "extrapolated")


def check_new_names(job: Job, inputs: Inputs, fits: Sequence[Fit]) -> None:
    def check(output: TableOutput, table: Table, first: Sequence[str]) -> None:
        check_names(table, [job.tables.prefix + own for own in _names(first, fits)], output.format)

    if job.outputs.training:
        check(job.outputs.training, inputs.design.table, TRAINING)
    if job.outputs.predictions and inputs.new:
        check(job.outputs.predictions, inputs.new.table, PREDICTED)


def _names(first: Sequence[str], fits: Sequence[Fit]) -> list[str]:
    """Groups differ in their further columns if they differ in their levels."""
    return [*first, *dict.fromkeys(name for fit in fits for name in fit.further)]


def table_writers(
    job: Job, inputs: Inputs, fits: Sequence[Fit], failures: Mapping[int, str], report: Report
) -> list[tuple[Destination, Writer]]:
    outputs, design, new, writers = job.outputs, inputs.design, inputs.new, []
    if outputs.training:
        parts = (
            (design.rows[fit.group], fit.sample.training_columns(fit.result, fit.further))
            for fit in fits
        )
        columns = gathered(parts, _names(TRAINING, fits), design.table.height, job.tables.prefix)
        writers.append(writer(outputs.training, design.table, columns))
    if outputs.predictions and new:
        parts = (
            (new.rows[fit.group], fit.sample.new_columns(fit.result, fit.x_new, fit.further))
            for fit in fits
            if fit.x_new is not None
        )
        columns = gathered(parts, _names(PREDICTED, fits), new.table.height, job.tables.prefix)
        writers.append(writer(outputs.predictions, new.table, columns))
    if outputs.curve:
        curves = {fit.group: fit.model.curve(fit.result, fit.sample) for fit in fits}
        writers.append(_stacked(outputs.curve, design.groups, curves))
    if outputs.own_table:
        tables = {fit.group: fit.model.own_table(fit.result) for fit in fits}
        empty = {name: [None] for name in tables[fits[0].group]}
        tables |= dict.fromkeys(failures, empty)
        writers.append(_stacked(outputs.own_table, design.groups, tables))
    if outputs.summary:
        writers.append(summary_writer(outputs.summary, design, report))
    return writers


def summary_writer(
    output: TableOutput, design: Design, report: Report
) -> tuple[Destination, Writer]:
    entries: Any = report.sidecar["groups"]
    summary = summary_table(entries, design.names)
    return _labelled(output, design.groups, range(len(entries)), summary)


def gathered(
    parts: Iterable[tuple[Rows | slice, Mapping[str, Floats]]],
    names: Sequence[str],
    height: int,
    prefix: str,
) -> dict[str, pl.Series]:
    """Whole columns, from each group's rows and its values in them."""
    columns = {name: np.full(height, np.nan) for name in names}
    for rows, own in parts:
        for name, values in own.items():
            columns[name][rows] = values
    return {
        prefix + name: pl.Series(values, nan_to_null=True).cast(
            pl.Boolean if name == "extrapolated" else pl.Float64
        )
        for name, values in columns.items()
    }


def _stacked(
    output: TableOutput, groups: Groups, tables: Mapping[int, Columns]
) -> tuple[Destination, Writer]:
    order = sorted(tables)
    names = list(tables[order[0]])
    columns = {name: [cell for group in order for cell in tables[group][name]] for name in names}
    owners = [group for group in order for _ in tables[group][names[0]]]
    return _labelled(output, groups, owners, columns)


def _labelled(
    output: TableOutput, groups: Groups, owners: Sequence[int], columns: Columns
) -> tuple[Destination, Writer]:
    names = [f"group_{name}" if name in columns else name for name in groups.columns]
    labels = dict(zip(names, groups.labels(list(owners)), strict=True))
    frame = pl.DataFrame({**labels, **columns}, strict=False).fill_nan(None)
    frame = frame.with_columns(pl.col(pl.Null).cast(pl.Float64))
    return writer(output, Table("the table", frame.columns, frame.height, frame.to_series), {})


def writer(
    output: TableOutput, table: Table, new: Mapping[str, pl.Series]
) -> tuple[Destination, Writer]:
    return output.destination, partial(
        write_table, table=table, new=new, table_format=output.format
    )
