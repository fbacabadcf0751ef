"""Lengthens a time column by further times, written as its own cells are."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

import polars as pl

from kernelts.base.errors import DataError
from kernelts.base.types import Rows
from kernelts.tables.cells import present_cells
from kernelts.tables.numbers import read_numbers
from kernelts.tables.spellings import Times
from kernelts.tables.table import Table
from kernelts.tables.times import read_times

# The latest cells, from which the spelling is learnt.
_EXAMPLES = 60
_TOKEN = re.compile(r"\d+|[^\W\d_]+|.", re.DOTALL)
# What a run of digits or letters in a date may stand for.
_FIELDS = (
    *("{0:%Y}", "{0:%m}", "{0:%d}", "{0:%H}", "{0:%M}", "{0:%S}", "{0:%y}", "{0:%I}", "{0:%p}"),
    *("{0.month}", "{0.day}", "{0.hour}", "{quarter}", "{half}", "{0:%G}", "{0:%V}", "{0:%j}"),
    *("{0:%b}", "{0:%B}", "{0:%a}", "{0:%A}", "{0:%Y%m}", "{0:%Y%m%d}", "{0:%Y}{quarter}"),
    *("{0:%y%m}", "{0:%y%m%d}", "{0:%Y%m%d%H}", "{0:%Y%m%d%H%M}", "{0:%Y%m%d%H%M%S}"),
)
_Writer = Callable[[datetime], str]


def with_later_numbers(table: Table, index: int, later: Any) -> pl.Series:
    column, numbers = table.column(index), pl.Series(later)
    if numbers.dtype.is_float():
        is_whole = (numbers % 1 == 0).all()
        numbers = numbers.cast(pl.Int64) if is_whole else numbers.round_sig_figs(12)
    if column.dtype == pl.String and numbers.dtype.is_float():
        # The column may have decimal commas.
        column = read_numbers(table, index).cast(pl.String)
    is_wider = column.dtype.is_integer()
    column = column.cast(pl.Int64) if is_wider else column
    return pl.concat([column, numbers.cast(column.dtype)])


def with_later_times(
    table: Table, index: int, times: Times, sources: Rows, later: Any, *, by_days: bool
) -> pl.Series:
    """Each of the `later` instants keeps the offset from UTC of its row among the `sources`. If
    they were counted `by_days`, they keep their time of day where a named zone changes it."""
    column, instants = table.column(index), pl.Series(later)
    offsets = times.on_the_clock - times.instants
    local = (instants + offsets.gather(sources)).cast(pl.Datetime("us"))
    if column.dtype.is_temporal():
        if times.zone and by_days:
            local = local.dt.replace_time_zone(
                times.zone, ambiguous="earliest", non_existent="null"
            )
        elif times.zone:
            local = instants.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(times.zone)
        return pl.concat([column, local.cast(column.dtype)])
    known = times.on_the_clock.cast(pl.Datetime("us"))
    examples = pl.DataFrame({"time": known, "cell": present_cells(table, index).cast(pl.String)})
    if writers := _writers(examples.drop_nulls().unique("time").sort("time").tail(_EXAMPLES)):
        written = {own: "".join(write(own) for write in writers) for own in local.unique()}
        cells = pl.Series([written[own] for own in local]).cast(column.dtype, strict=False)
        longer = pl.concat([column, cells])
        if _reads_as(table, index, longer, pl.concat([times.instants, instants])):
            return longer
    text = pl.concat([known, local]).dt.strftime("%F" if times.kind == "date" else "%F %T%.f")
    if times.zone is None:
        return text
    minutes = pl.concat([offsets, offsets.gather(sources)]) // 60_000_000
    zones = {
        own: f"{'-+'[own >= 0]}{abs(own) // 60:02}:{abs(own) % 60:02}"
        for own in set(minutes) - {None}
    }
    return text + minutes.replace_strict(zones, default=None, return_dtype=pl.String)


def _writers(examples: pl.DataFrame) -> list[_Writer] | None:
    """For each part of the cells, a field that gives it in all of them."""
    times, tokens = examples["time"].to_list(), [_TOKEN.findall(own) for own in examples["cell"]]
    if len(set(map(len, tokens))) != 1:
        return None
    found = [next(_fitting(times, own), None) for own in zip(*tokens, strict=True)]
    return None if None in found else list(filter(None, found))


def _fitting(times: Sequence[datetime], tokens: Sequence[str]) -> Iterator[_Writer]:
    for field in _FIELDS:
        for case in (str, str.upper, str.lower):

            def write(time: datetime, field: str = field, case: Any = case) -> str:
                parts = {"quarter": (time.month + 2) // 3, "half": (time.month + 5) // 6}
                return str(case(field.format(time, **parts)))

            if all(write(time) == token for time, token in zip(times, tokens, strict=True)):
                yield write
    if len(set(tokens)) == 1:
        yield lambda _: tokens[0]


def _reads_as(table: Table, index: int, cells: pl.Series, instants: pl.Series) -> bool:
    own = replace(table, height=len(cells), column=lambda _: cells, locate=str, notes=[])
    with suppress(DataError):
        times = read_times(own, index, is_time=True)
        return times is not None and times.instants.equals(instants)
    return False
