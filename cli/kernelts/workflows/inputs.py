"""Reads a request's inputs: the training table with its design, and the rows to predict."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from kernelts.base.errors import UsageError
from kernelts.base.options import refuse_unused
from kernelts.base.types import Record
from kernelts.design.build import build_design
from kernelts.design.continuation import new_rows_of
from kernelts.design.design import Design
from kernelts.design.evaluate import Evaluator
from kernelts.design.file_order import check_file_order
from kernelts.design.recipe import NewRows
from kernelts.tables.frames import Frame
from kernelts.tables.habits import for_new_rows
from kernelts.tables.read import read_table
from kernelts.tables.source import label_of, read_bytes
from kernelts.tables.table import FORMAT_OPTIONS, Conventions, Table
from kernelts.workflows.request import Request

Source: TypeAlias = str | os.PathLike[str] | Frame


@dataclass(frozen=True)
class Inputs:
    design: Design
    # The sidecar's `input`.
    origin: Record
    # Arrays have no table to evaluate.
    evaluator: Evaluator | None = None
    new: NewRows | None = None
    new_table: Table | None = None

    @property
    def table(self) -> Table | None:
        return self.evaluator.whole if self.evaluator else None

    @property
    def cells_used(self) -> Table | None:
        """The table, without the cells that --where makes needless."""
        return self.evaluator.table if self.evaluator else None

    @property
    def tables(self) -> list[Table]:
        return list(filter(None, (self.table, self.new_table)))


def read_source(
    source: Source | Table,
    name: str,
    conventions: Conventions,
    wanted: Sequence[str],
    *,
    is_hashed: bool,
) -> tuple[Table, Record]:
    """`name` is what messages call a frame."""
    if isinstance(source, Frame | Table):
        table = source.table(name, conventions) if isinstance(source, Frame) else source
        return table, {"path": None, "sha256": None}
    data = read_bytes(path := os.fspath(source))
    origin = {"path": path, "sha256": hashlib.sha256(data).hexdigest() if is_hashed else None}
    return read_table(data, label_of(path), conventions, wanted), origin


def read_inputs(request: Request, source: Source | Table, *, is_hashed: bool) -> Inputs:
    roles, conventions = request.roles, request.reading.conventions
    table, origin = read_source(source, "data", conventions, roles.named, is_hashed=is_hashed)
    design, evaluator = build_design(table, roles)
    if request.estimator.is_one_sided and roles.time is None and not roles.in_order:
        check_file_order(table, design.timeline, "one-sided fits")
    names = [name for own in (design.response, *design.recipe.terms) if own for name in own.columns]
    design = replace(design, variable_labels=table.variable_labels([*names, roles.time or ""]))
    inputs = Inputs(design, origin, evaluator)
    if (rows := request.targets.predict) is not None:
        trained = for_new_rows(evaluator.table)
        table, _ = read_source(rows, "the new rows", trained, roles.named, is_hashed=False)
        new = new_rows_of(design, evaluator, table, allows_unseen=request.running.keep_going)
        inputs = replace(inputs, new=new, new_table=table)
    check_reading_options_apply(conventions, inputs.tables)
    return inputs


def check_reading_options_apply(conventions: Conventions, tables: Sequence[Table]) -> None:
    for name, users in FORMAT_OPTIONS.items():
        if getattr(conventions, name) is not None and not any(name in t.takes for t in tables):
            refuse_unused(name, "this kind of input", users)
    has_text = any(table.separator or table.findings.numbers for table in tables)
    if conventions.decimal_comma is not None and not has_text:
        name = "decimal_comma" if conventions.decimal_comma else "decimal_point"
        refuse_unused(name, "columns of a number type", "numbers written as text")
    if conventions.date_format and not any(table.findings.used_date_format for table in tables):
        raise UsageError(
            "--date-format matches no column in -x or --time. Correct the format, or drop it."
        )
