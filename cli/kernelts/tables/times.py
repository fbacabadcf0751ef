"""Finds out whether a column holds times, and refuses those that can be read in two ways."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NoReturn

import polars as pl

from kernelts.base.errors import DataError, quoted
from kernelts.tables.cells import is_text, looks_like_number, present_cells
from kernelts.tables.date_formats import letters_of, with_format
from kernelts.tables.packed import (
    PACKED,
    SELF_EVIDENT,
    packed_spelling,
    read_packed,
    six_digit_spelling,
)
from kernelts.tables.spellings import (
    ANY_SPELLING,
    DAY_FIRST,
    FREQUENCIES,
    MONTH_FIRST,
    NAME_AND_NUMBER,
    UNAMBIGUOUS,
    YEAR_FIRST,
    Times,
    check_century,
    fits,
    from_typed,
    with_spellings,
)
from kernelts.tables.table import Table
from kernelts.tables.wide import stacks

_PROBED_ROWS = 200
_FIRST_CELLS = (10, 2_000)


def read_times(table: Table, index: int, *, is_time: bool = False) -> Times | None:
    """The column as times, or None if it does not hold times. Numbers need `is_time`."""
    _check_one_frequency(table, index)
    # New rows are read as the training rows were.
    is_fresh = table.conventions.trained is None
    readings = list(possible_readings(table, index, is_time=is_time, finds_months=is_fresh))
    if not readings:
        return None
    best = min(readings, key=lambda reading: reading.instants.null_count())
    if table.column(index).dtype.is_temporal():
        return best
    cells, given = present_cells(table, index), table.conventions.date_format
    for row in (best.instants.is_null() & cells.is_not_null()).arg_true().head(1):
        if given and best.spelling == given:
            _refuse_unmatched(table, index, row, given)
        refuse_odd_date(table, index, row)
    if (best.spelling == given and given) or _as_trained(table, index, is_time):
        return best
    if given and "Y" in letters_of(given) and is_fresh:
        is_short = with_format(cells, given.replace("%Y", "%y")).instants.is_not_null()
        for row in is_short.arg_true().head(1):
            _refuse_unmatched(table, index, row, given)
    for other in readings:
        if other.instants.null_count() == best.instants.null_count():
            for row in (other.instants != best.instants).arg_true().head(1):
                _refuse(
                    table,
                    index,
                    row,
                    "the day or the month comes first",
                    "'%d/%m/%Y' or '%m/%d/%Y'",
                )
    _check_short_years(table, index, cells, best)
    return best


def refuse_odd_date(table: Table, index: int, row: int) -> NoReturn:
    name, cell = f"`{table.names[index].strip()}`", present_cells(table, index)[row]
    name = name[1:-1] if name[1:-1].isidentifier() else name
    if re.fullmatch(r"\d{4}(?:13|00)", cell):
        problem = "has no month, and may mark a year's total. Leave such rows out with --where "
        problem += f"'mod({name},100)!={int(cell[4:])}' and, for lags, give --time."
    else:
        problem = "is not a date like the others. Correct it, or name it with --missing; "
        problem += "for another spelling of dates, give --date-format."
    table.reject_cell(index, row, problem)


def _check_one_frequency(table: Table, index: int) -> None:
    if not is_text(table.column(index)):
        return
    probe = _probe(table, index)
    if not (_has_words(probe) and fits(probe, "|".join(FREQUENCIES.values())).all()):
        return
    cells = present_cells(table, index)
    rows = {kind: fits(cells, spelling).arg_true() for kind, spelling in FREQUENCIES.items()}
    found = [f"{kind} (from {table.locate(own[0])})" for kind, own in rows.items() if len(own) > 1]
    if len(found) > 1:
        raise DataError(
            f"{table.label}: {', '.join(found[:-1])} and {found[-1]} share the column "
            f"{quoted(table.names[index])}. Delete the rows of all but one frequency."
        )


def _refuse_unmatched(table: Table, index: int, row: int, given: str) -> NoReturn:
    problem, letters = f"does not match --date-format {quoted(given)}.", letters_of(given)
    if "Y" in letters:
        cell = present_cells(table, index).slice(row, 1)
        if with_format(cell, given.replace("%Y", "%y")).instants.count():
            problem += " A year of two digits is %y."
    if "Z" in letters:
        problem += " If %Z does not know its zone, write the zone's name in place of %Z."
    table.reject_cell(index, row, problem)


def _refuse(table: Table, index: int, row: int, question: str, formats: str) -> NoReturn:
    if given := table.conventions.date_format:
        _refuse_unmatched(table, index, row, given)
    problem = f"is ambiguous: no date in the column shows whether {question}"
    table.reject_cell(index, row, f"{problem}. Say which with --date-format, such as {formats}.")


def _check_short_years(table: Table, index: int, cells: pl.Series, best: Times) -> None:
    """Two digits at the end of a date may be a day."""
    first, probe = int(cells.is_not_null().arg_true()[0]), cells.drop_nulls().head(_PROBED_ROWS)
    if fits(probe, YEAR_FIRST).all():
        rival = with_spellings(cells.str.to_lowercase(), (YEAR_FIRST,), table, index).instants
        steps = rival.drop_nulls().diff()
        # Few people write the year first with slashes, so that needs the rows' order on its side.
        in_order = max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.99 * steps.count()
        is_likely = in_order or "-" in probe[0][:3]
        if is_likely and rival.count() == cells.count() and (rival != best.instants).any():
            formats = "'%y-%m-%d' or '%d-%m-%y'".replace("-", probe[0][2])
            _refuse(table, index, first, "the year comes first or last", formats)
    if fits(probe, NAME_AND_NUMBER).all():
        numbers = cells.drop_nulls().str.tail(2).cast(pl.Int64, strict=False)
        distinct = probe.unique(maintain_order=True).str.head(3)
        same_month = (distinct == distinct.shift()).sum()
        if numbers.is_between(1, 31).all() and 2 * same_month >= len(distinct):
            _refuse(
                table, index, first, "its number is a year or a day", "'%b-%y', or add the year"
            )


def possible_readings(
    table: Table, index: int, *, is_time: bool = False, finds_months: bool = True
) -> Iterator[Times]:
    """Each way to read the column as times, with null in the cells that do not fit it."""
    column = table.column(index)
    if column.dtype in (pl.Date, pl.Datetime, pl.Time):
        yield from_typed(column)
        return
    if not (
        is_text(column) or column.dtype.is_integer() or (is_time and column.dtype.is_numeric())
    ):
        return
    if (probe := _probe(table, index)).is_empty():
        return
    if matches_date_format(table, index) and (is_time or not looks_like_number(probe).all()):
        yield _by_date_format(table, index)
        return
    trained = _as_trained(table, index, is_time)
    packed = trained if trained in PACKED else packed_spelling(table, index, probe, is_time=is_time)
    if packed := packed or (six_digit_spelling(table, index, probe) if finds_months else None):
        yield read_packed(table, index, present_cells(table, index), packed)
    elif _are_mostly_dates(probe):
        cells = present_cells(table, index).str.to_lowercase()
        if cells.str.contains(r"^\d{4}-\d\d-\d\d$").all():
            yield from_typed(cells.str.to_date("%Y-%m-%d", strict=False))
            return
        orders = [DAY_FIRST, MONTH_FIRST] if fits(cells, DAY_FIRST).any() else [DAY_FIRST]
        for order in [trained] if trained in orders else orders:
            yield with_spellings(cells, (*UNAMBIGUOUS, order), table, index)


def may_hold_times(table: Table, indices: Sequence[int]) -> set[int]:
    """Those of these columns that deserve a closer look, told from their first cells."""
    found = {index for index in indices if table.column(index).dtype.is_temporal()}
    spellings = "|".join((ANY_SPELLING, *SELF_EVIDENT))
    unsettled = [index for index in indices if index not in found]
    for rows in _FIRST_CELLS:
        parts, unsettled = list(stacks(table, unsettled, rows, without_empty=True)), []
        for stack in parts:
            words = stack.cells.cast(pl.Float64, strict=False).is_null() & stack.cells.is_not_null()
            # Plain numbers are spared the compiling of every spelling.
            is_date = fits(stack.cells, spellings if words.any() else "|".join(SELF_EVIDENT))
            if given := table.conventions.date_format:
                is_date |= words & with_format(stack.cells, given).on_the_clock.is_not_null()
            found.update(compress(stack.indices, stack.count(is_date)))
            unsettled += compress(stack.indices, (stack.present == 0) & (stack.lengths == rows))
    return found | set(unsettled)


def _are_mostly_dates(probe: pl.Series) -> bool:
    return _has_words(probe) and 2 * fits(probe, ANY_SPELLING).sum() > len(probe)


def _has_words(probe: pl.Series) -> bool:
    """Plain numbers are spared the compiling of every spelling."""
    return probe.cast(pl.Float64, strict=False).has_nulls()


def _probe(table: Table, index: int) -> pl.Series:
    probe = present_cells(table, index, _PROBED_ROWS).drop_nulls()
    return (
        present_cells(table, index).drop_nulls().head(_PROBED_ROWS) if probe.is_empty() else probe
    )


def matches_date_format(table: Table, index: int) -> bool:
    given, column = table.conventions.date_format, table.column(index)
    if not given or not (is_text(column) or column.dtype.is_numeric()):
        return False
    probe = _probe(table, index)
    # A stray number, such as the year 2020 under %Y, does not make a column one of dates.
    needed = len(probe) / 2 if looks_like_number(probe).all() else 0
    return with_format(probe, given).on_the_clock.count() > needed


def _by_date_format(table: Table, index: int) -> Times:
    given = table.conventions.date_format or ""
    table.findings.used_date_format = True
    times = with_format(present_cells(table, index), given)
    if "y" in letters_of(given):
        check_century(times.on_the_clock.cast(pl.Datetime("us")).dt.year(), table, index)
    return times


def _as_trained(table: Table, index: int, is_time: bool) -> str | None:
    """How the training file's column of this name was read, if it is written in the same way."""
    trained = table.conventions.trained
    spelling = trained.spelling(table.names[index], is_time) if trained else None
    return spelling if spelling and fits(_probe(table, index), spelling).any() else None


def habitual_spelling(table: Table, name: str, is_time: bool) -> str | None:
    for own in table.matches(name)[:1]:
        times = read_times(table, own, is_time=is_time)
        if times and times.spelling and times.spelling != table.conventions.date_format:
            return times.spelling if fits(_probe(table, own), times.spelling).any() else None
    return None
