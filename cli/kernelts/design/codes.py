"""Looks for missing-value codes in the cells that a fit reads."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from kernelts.base.errors import DataError
from kernelts.base.types import Floats
from kernelts.design.evaluate import Evaluator
from kernelts.design.groups import listed_columns
from kernelts.design.terms import Term
from kernelts.tables.labels import holds_categories
from kernelts.tables.missing_codes import check_missing_codes
from kernelts.tables.numbers import read_numbers
from kernelts.tables.table import Findings, Table


def check_codes(
    evaluator: Evaluator,
    terms: Sequence[Term],
    conditions: Sequence[Term],
    columns: Sequence[str | None],
) -> None:
    """`columns` has what the options for weights, units, clusters and groups were given."""
    table = evaluator.table
    in_terms = {table.find(name) for term in terms for name in term.columns}
    names = [name for term in conditions for name in term.columns]
    others = set(map(table.find, names))
    others.update(at for own in columns if own for at in listed_columns(table, [own], "--cluster"))
    parts = [part for term in (*terms, *conditions) for part in term.parts()]
    # Whoever writes status==99 knows what it means.
    known = [own.name for part in parts if part.kind in ("==", "!=") for own in part.arguments]
    for index in sorted(in_terms | others):
        values = evaluator.numbers_read(index)
        values = _numbers(table, index) if values is None else values
        if values is not None:
            # In a term's column, --where has left only the cells that it reads.
            own = values if index in in_terms else evaluator.of_selected(values)
            check_missing_codes(table, index, own, known)


def _numbers(table: Table, index: int) -> Floats | None:
    with suppress(DataError):
        if not holds_categories(table, index):
            return read_numbers(replace(table, notes=[], findings=Findings()), index).to_numpy()
    return None
