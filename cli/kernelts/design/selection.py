"""The rows that --where selects. A fault in a cell that none of them reads does no harm."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.types import Flags, Rows
from kernelts.design.arithmetic import truth_fault
from kernelts.design.comparisons import check_levels_exist
from kernelts.design.evaluate import Evaluator
from kernelts.design.groups import MISSING, Groups
from kernelts.design.parse import ColumnNames, parse_terms
from kernelts.design.terms import Term
from kernelts.design.timeline import build_timeline
from kernelts.tables.table import Table
from kernelts.tables.times import read_times


def parse_conditions(table: Table, texts: Sequence[str]) -> list[Term]:
    """All that a row must meet, in the order in which they were typed."""
    conditions, names = list[Term](), ColumnNames(table.names if texts else ())
    for text in texts:
        condition, *others = parse_terms([text], names)
        if others:
            raise UsageError(
                f"--where takes one condition, and {quoted(text)} is several. "
                "Join them with 'and' or 'or'."
            )
        conditions += _conjuncts(condition)
    return conditions


def _conjuncts(term: Term) -> list[Term]:
    return (
        [it for own in term.arguments for it in _conjuncts(own)] if term.kind == "and" else [term]
    )


def select(evaluator: Evaluator, conditions: Sequence[Term], *, is_training: bool) -> Flags | None:
    """None without conditions. Each is tried only on the rows that have met those before it."""
    table, selected = evaluator.table, None
    for count, condition in enumerate(conditions, 1):
        own = evaluator if selected is None else narrowed(evaluator, selected, [condition])
        values = own.values(condition)
        own.refuse([truth_fault(condition, values)], None)
        selected = values == 1
        if is_training:
            check_levels_exist(own, table, [condition])
        if is_training and not selected.any():
            text = " and ".join(own.name for own in conditions[:count])
            raise DataError(f"no row of {table.label} meets --where {quoted(text)}. Widen it.")
    return selected


def narrowed(
    evaluator: Evaluator, selected: Flags, terms: Sequence[Term], others: Collection[int] = ()
) -> Evaluator:
    """One for the terms' values in the selected rows. Lags may reach any row that has a time.
    `others` are further columns that the selected rows read."""
    table, terms = evaluator.whole, [evaluator.resolved(term) for term in terms]
    shifts = any(term.uses_other_rows for term in terms)
    order = {table.find(name) for name in (evaluator.time, evaluator.panel) if name}
    own = replace(evaluator, selected=selected, unmasked=table)
    own.ordered_rows = None if shifts else selected
    if evaluator.time and not _has_readable_times(table, evaluator.time):
        own.table = _masked(table, {table.find(evaluator.time): selected})
    wanted = dict.fromkeys(others, selected)
    for name, rows in (pair for term in terms for pair in _rows_read(own, term, selected)):
        index = table.find(name)
        wanted[index] = rows | wanted.get(index, False)
    kept = {at: rows for at, rows in wanted.items() if at not in order and not _is_dates(table, at)}
    return replace(own, table=_masked(own.table, kept))


def widened(evaluator: Evaluator) -> Evaluator:
    """One on the same timeline that may read any cell, as lags other than the model's own do."""
    whole = evaluator.whole
    time = whole.find(evaluator.time) if evaluator.time else None

    def column(index: int) -> pl.Series:
        return (evaluator.table if index == time else whole).column(index)

    return replace(evaluator, table=replace(whole, column=column))


def _rows_read(evaluator: Evaluator, term: Term, rows: Flags) -> Iterator[tuple[str, Flags]]:
    if term.kind == "column":
        yield term.text, rows
    rows = evaluator.rows_read(term, rows)
    for own in term.arguments:
        yield from _rows_read(evaluator, own, rows)


def _has_readable_times(table: Table, time: str) -> bool:
    with suppress(DataError):
        build_timeline(table, time, None, np.arange(table.height))
        return True
    return False


def _is_dates(table: Table, index: int) -> bool:
    """Such a column stays whole, since any of its cells may show how all are to be read."""
    with suppress(DataError):
        return read_times(table, index) is not None
    return False


def _masked(table: Table, kept: Mapping[int, Flags]) -> Table:
    """With the other cells of some columns empty."""

    @cache
    def column(index: int) -> pl.Series:
        if index not in kept or kept[index].all():
            return table.column(index)
        places = pl.int_range(table.height, eager=True).set(pl.Series(~kept[index]), None)
        return table.column(index).gather(places)

    return replace(table, column=column)


def rows_of(table: Table, rows: Rows) -> Table:
    return replace(
        table,
        height=len(rows),
        column=cache(lambda index: table.column(index).gather(rows)),
        locate=lambda row: table.locate(int(rows[row])),
    )


def with_rows_among(
    groups: Groups, codes: Rows | None, selected: Flags
) -> tuple[Groups, Rows | None]:
    """Without the groups that have no selected row."""
    if codes is None:
        return groups, None
    kept = np.unique(codes[selected & (codes >= 0)])
    if len(kept) == 0:
        raise DataError("no row that meets --where has a value in every --by column.")
    places = np.full(len(groups.keys) + 1, MISSING)
    places[kept] = np.arange(len(kept))
    return Groups(groups.columns, [groups.keys[group] for group in kept]), places[codes]
