"""Compares a column with quoted text or with another column, as dates, labels or numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from kernelts.base.errors import DataError, UsageError, listed, quoted
from kernelts.base.types import Flags, Floats
from kernelts.design.columns import Columns
from kernelts.design.levels import Matcher
from kernelts.design.terms import COMPARISONS, Term
from kernelts.tables.cells import is_text, looks_like_number, present_cells
from kernelts.tables.habits import habits_of
from kernelts.tables.labels import category_labels, holds_categories
from kernelts.tables.numbers import read_numbers
from kernelts.tables.spellings import Times
from kernelts.tables.table import Table
from kernelts.tables.times import read_times

_EQUALITIES = ("==", "!=")


def compared(columns: Columns, term: Term) -> list[Floats] | None:
    """Numbers that compare as the two sides do, or None if the sides are numbers themselves."""
    left, right = term.arguments
    if "text" not in (left.kind, right.kind):
        return _of_two_columns(columns, term) if left.column and right.column else None
    side, text = (left, right) if right.kind == "text" else (right, left)
    if side.column is None:
        raise UsageError(
            f"{quoted(term.name)} compares text with what is no column. "
            "Write a number without quotes, and a column's name in backticks."
        )
    sides = _with_text(columns, term, side, text.text)
    return sides if side is left else sides[::-1]


def _with_text(columns: Columns, term: Term, side: Term, text: str) -> list[Floats]:
    table, index = columns.table, _index(columns.table, side)
    if times := _times_if_meant(columns, term, side):
        if (instant := instant_of(text, table, index, times)) is None:
            raise UsageError(
                f"{quoted(text)} in {quoted(term.name)} is not a date. Write it like those of the "
                f"column, such as {quoted(table.column(index).drop_nulls()[0])}."
            )
        return [_instants(columns, side, times), np.full(table.height, instant)]
    if term.kind not in _EQUALITIES and table.column(index).count():
        raise DataError(
            f"{quoted(term.name)} needs dates in {quoted(side.name)}. Compare labels by == or !=, "
            "write a number without quotes, or give --date-format."
        )
    places = _places(_labels(table, index, [text]), [text])
    return [columns.shifted(side, places), np.zeros(table.height)]


def _times_if_meant(columns: Columns, term: Term, side: Term) -> Times | None:
    if term.kind not in _EQUALITIES:
        return columns.times(side, is_time=True)
    # A cell that is no date, such as that of a total, can be picked out by its text.
    with suppress(DataError):
        return columns.times(side)
    return None


def _of_two_columns(columns: Columns, term: Term) -> list[Floats] | None:
    table, sides = columns.table, term.arguments
    indices = [_index(table, sides[0])]
    try:
        indices.append(_index(table, sides[1]))
    except DataError as error:
        with_quotes = term.with_arguments([sides[0], Term(sides[1].name, "text")])
        raise DataError(f'{error.text} Text needs quotes, as in "{with_quotes.name}".') from None
    first, second = (columns.times(side) for side in sides)
    if first and second:
        return [_instants(columns, sides[0], first), _instants(columns, sides[1], second)]
    if term.kind not in _EQUALITIES or not all(holds_categories(table, at) for at in indices):
        return None
    labels = [category_labels(table, index) for index in indices]
    levels = pl.concat(labels).drop_nulls().unique().to_list()
    return [
        columns.shifted(own, _places(it, levels)) for own, it in zip(sides, labels, strict=True)
    ]


def as_numbers(columns: Columns, side: Term, term: Term) -> Floats:
    """A column that is set against a number: 202001 is then that number, and no date."""
    table, index = columns.table, _index(columns.table, side)
    column = table.column(index)
    if column.dtype.is_temporal() or (is_text(column) and not _has_numbers(table, index)):
        if columns.times(side):
            raise DataError(
                f"{quoted(term.name)} sets the dates in {quoted(side.name)} against a number. "
                f"Write a date in quotes, such as '2020-01-31', or use year({side.name})."
            )
        if holds_categories(table, index):
            raise DataError(
                f"{quoted(term.name)} sets the labels in {quoted(side.name)} against a number. "
                f"Compare it by == or != with one of {_levels(table, index)}, in quotes."
            )
    return columns.shifted(side, read_numbers(table, index).to_numpy())


def _has_numbers(table: Table, index: int) -> bool:
    first = present_cells(table, index).drop_nulls().head(1)
    # A date such as 31.01.2020 looks like a number with its thousands marked.
    return bool((looks_like_number(first) & ~first.str.contains(r"\.\d\d?\.")).any())


def level_indicator(
    columns: Columns, term: Term, codes: Floats | None, needed: Flags | None
) -> Floats:
    """`codes` has the values of a category that is no column."""
    table, (factor,) = columns.table, term.arguments
    trained = columns.factors.get(factor.name)
    levels = [term.text, *(own for own in trained or () if own != term.text)]
    if codes is not None:
        labels = pl.Series(codes, nan_to_null=True).cast(pl.String)
    else:
        labels = _labels(table, _index(table, factor), levels if trained else ())
    places = _places(labels, levels)

    def unseen(row: int) -> str:
        return (
            f"{quoted(factor.name)} is {quoted(labels[row].removesuffix('.0'))}, a level that the "
            f"fit has not seen. Correct or drop the row; the levels are {listed(trained or ())}."
        )

    is_unseen = (places == len(levels)) & bool(trained)
    columns.refuse([(is_unseen, unseen)] * columns.are_new_rows, needed)
    indicator = np.where(np.isnan(places) | is_unseen, np.nan, places == 0)
    return indicator if factor.column is None else columns.shifted(factor, indicator)


def comparisons_with_text(terms: Iterable[Term]) -> Iterator[Term]:
    parts = (part for term in terms for part in term.parts() if part.kind in COMPARISONS)
    return (part for part in parts if any(own.kind == "text" for own in part.arguments))


def absent_levels(columns: Columns, table: Table, terms: Iterable[Term]) -> dict[Term, DataError]:
    """The comparisons with a label that no row has, which is taken for a slip of the pen."""
    absent = {}
    for term in comparisons_with_text(terms):
        side, text = sorted(term.arguments, key=lambda own: own.kind == "text")
        if not side.column or term.kind not in _EQUALITIES or _times_if_meant(columns, term, side):
            continue
        index = _index(table, side)
        if not (_places(_labels(table, index, [text.text]), [text.text]) == 0).any():
            absent[term] = DataError(
                f"no row of {table.label} has {quoted(text.text)} in {quoted(side.column)}. "
                f"Correct the comparison; the levels are {_levels(table, index)}."
            )
    return absent


def check_levels_exist(columns: Columns, table: Table, terms: Sequence[Term]) -> None:
    for error in absent_levels(columns, table, terms).values():
        raise error


def as_date_text(text: str) -> str:
    """A year stands for its first day."""
    return f"{text}-01-01" if len(text) == 4 and text.isdecimal() else text


def instant_of(text: str, table: Table, index: int, own: Times) -> float | None:
    """On the clock of a column of dates, in whose manner it may be written."""
    text = as_date_text(text)
    conventions = replace(table.conventions, trained=habits_of(table))
    cell = Table("the options", [table.names[index]], 1, lambda _: pl.Series([text]), conventions)
    times = read_times(cell, 0, is_time=True)
    if times is None or (times.kind == "time") != (own.kind == "time"):
        return None
    instant = times.instants[0]
    if own.zone and not times.zone:
        # A time without a zone is read on the column's own clock.
        nearest = (own.on_the_clock - instant).abs().arg_min() or 0
        instant += own.instants[nearest] - own.on_the_clock[nearest]
    return float(instant)


def _index(table: Table, side: Term) -> int:
    assert side.column is not None
    return table.find(side.column)


def _instants(columns: Columns, side: Term, times: Times) -> Floats:
    return columns.shifted(side, times.instants.cast(pl.Float64).to_numpy())


def _labels(table: Table, index: int, known: Sequence[str]) -> pl.Series:
    return category_labels(table, index, na_is_level=True if "NA" in known else None)


def _levels(table: Table, index: int) -> str:
    return listed(category_labels(table, index).drop_nulls().unique().sort())


def _places(labels: pl.Series, levels: Sequence[str]) -> Floats:
    """Each label's place among the levels, however it is spelled; or else their number."""
    distinct = labels.drop_nulls().unique().to_list()
    known: dict[str | None, int] = {own: place for place, own in enumerate(levels)}
    matcher = Matcher(levels, distinct)
    places = [float(known.get(matcher.find(own), len(levels))) for own in distinct]
    return labels.replace_strict(distinct, places, default=None, return_dtype=pl.Float64).to_numpy()
