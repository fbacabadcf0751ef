"""Reads a job's inputs: the training table with its design, and the rows to predict."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from kernelts.commands.job import Job
from kernelts.commands.model import Fit
from kernelts.commands.options import MICROSECONDS_PER_UNIT
from kernelts.design.build import Design, Roles, build_design
from kernelts.design.evaluate import Evaluator
from kernelts.design.grid import build_grid
from kernelts.design.groups import find_groups
from kernelts.design.recipe import NewRows
from kernelts.errors import UsageError
from kernelts.models.arguments import COMMAND_LINE
from kernelts.tables.habits import habits_of
from kernelts.tables.read import read_table
from kernelts.tables.source import label_of, read_bytes
from kernelts.tables.table import Conventions, Table


@dataclass(frozen=True)
class Inputs:
    design: Design
    new: NewRows | None
    sha256: str | None
    # Set if a regressor is a date.
    time_unit: str | None

    @property
    def tables(self) -> list[Table]:
        return [self.design.table, self.new.table] if self.new else [self.design.table]


def read_inputs(job: Job, check: Callable[[Design], None] = lambda _: None) -> Inputs:
    model, sample = job.model, job.sample
    data = read_bytes(model.data)
    sha256 = hashlib.sha256(data).hexdigest() if job.outputs.sidecar else None
    table = read_table(data, label_of(model.data), job.conventions, _wanted(job))
    unit = model.time_unit or "day"
    roles = Roles(
        model.y[0],
        model.x,
        sample.weights,
        sample.cluster,
        sample.independent,
        sample.categorical or (),
        job.ordered,
        job.linear,
    )
    groups, codes = find_groups(table, job.groups.by or ())
    evaluator = Evaluator(table, model.time, model.panel, MICROSECONDS_PER_UNIT[unit], codes)
    design = build_design(evaluator, roles, groups)
    check(design)
    if model.time_unit and not design.has_times:
        COMMAND_LINE.refuse_unused("time_unit", "regressors that are numbers", "a date in -x")
    inputs = Inputs(design, _new_rows(job, design), sha256, unit if design.has_times else None)
    check_reading_options_apply(job.conventions, inputs.tables)
    return inputs


def with_grid(job: Job, inputs: Inputs, fits: Sequence[Fit]) -> Inputs:
    if job.tables.grid is None:
        return inputs
    samples = {fit.group: fit.sample for fit in fits}
    return replace(inputs, new=build_grid(inputs.design, samples, job.tables.grid))


def _wanted(job: Job) -> list[str]:
    model, sample = job.model, job.sample
    columns = (model.time, model.panel, sample.weights, sample.cluster)
    return [*model.y, *model.x, *job.linear, *filter(None, columns), *(job.groups.by or ())]


def _new_rows(job: Job, design: Design) -> NewRows | None:
    if (path := job.tables.predict) is None:
        return None
    conventions = replace(job.conventions, trained=habits_of(design.table))
    table = read_table(read_bytes(path), label_of(path), conventions, _wanted(job))
    recipe = design.recipe()
    return recipe.apply(recipe.evaluator(table), allows_unseen=job.groups.keep_going)


def check_reading_options_apply(conventions: Conventions, tables: Sequence[Table]) -> None:
    if not any(table.separator for table in tables):
        for name in ("separator", "encoding", "skip_rows"):
            if getattr(conventions, name) is not None:
                COMMAND_LINE.refuse_unused(name, "Parquet input", "text files")
        if conventions.decimal_comma is not None and not any(t.findings.numbers for t in tables):
            name = "decimal_comma" if conventions.decimal_comma else "decimal_point"
            COMMAND_LINE.refuse_unused(name, "Parquet's number types", "numbers written as text")
    if conventions.date_format and not any(table.findings.used_date_format for table in tables):
        raise UsageError(
            "--date-format matches no column in -x or --time. Correct the format, or drop it."
        )
