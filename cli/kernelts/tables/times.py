"""Dates, times, months and quarters in their usual spellings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import polars as pl

from kernelts.errors import DataError, quoted
from kernelts.tables.numbers import is_text, present_cells
from kernelts.tables.table import Table

MICROSECONDS_PER_DAY = 86_400_000_000
# Two-digit years are read as lying in the hundred years from this one.
_FIRST_SHORT_YEAR = 1940
_PROBED_ROWS = 200

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: str(number)
    for number, name in enumerate(_MONTHS.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_YEAR, _ANY_YEAR = r"(?<year>\d{4})", r"(?<year>\d{4}|\d\d)"
_MONTH, _NAME = r"(?<month>\d\d?)", rf"(?<month>{'|'.join(_MONTH_NUMBERS)})\.?"
_DAY, _ORDINAL = r"(?<day>\d\d?)", r"(?<day>\d\d?)(?:st|nd|rd|th|\.)?"
_GAP = r"[-/ ,:._]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
_AT_TIME = rf"(?:(?:t|,? +){_CLOCK})?"
_UNAMBIGUOUS = (
    rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_AT_TIME}",
    rf"{_DAY}\. ?{_MONTH}\. ?{_ANY_YEAR}{_AT_TIME}",
    rf"{_WEEKDAY}{_ORDINAL}{_GAP}{_NAME}{_GAP}{_ANY_YEAR}{_AT_TIME}",
    rf"{_WEEKDAY}{_NAME}{_GAP}{_ORDINAL}[-/ ,]+{_ANY_YEAR}{_AT_TIME}",
    rf"{_YEAR}{_GAP}{_NAME}(?:{_GAP}{_DAY}{_AT_TIME})?",
    rf"{_NAME}{_GAP}{_ANY_YEAR}",
    rf"{_YEAR}(?:[-/]|{_GAP}m){_MONTH}",
    rf"{_MONTH}[-/]{_YEAR}",
    rf"{_YEAR}{_GAP}q(?<quarter>[1-4])",
    rf"q(?<quarter>[1-4]){_GAP}{_ANY_YEAR}",
    rf"(?<quarter>[1-4])q{_GAP}{_ANY_YEAR}",
    _CLOCK,
)
_DAY_FIRST = rf"{_DAY}[-/]{_MONTH}[-/]{_ANY_YEAR}{_AT_TIME}"
_MONTH_FIRST = rf"{_MONTH}[-/]{_DAY}[-/]{_ANY_YEAR}{_AT_TIME}"
_ANY_SPELLING = "|".join((*_UNAMBIGUOUS, _DAY_FIRST))
_PACKED = r"(?<year>(?:1[6-9]|20)\d\d)(?<month>0[1-9]|1[0-2])"
_PACKED_DAY, _PACKED_MONTH = rf"{_PACKED}(?<day>[0-3]\d)", rf"{_PACKED}(?<day>[0-3]\d)?"


@dataclass(frozen=True)
class Times:
    """Microseconds since 1970, with null where a cell is missing."""

    instants: pl.Series
    # As the local clock showed them, which is what makes days and months regular.
    on_the_clock: pl.Series
    kind: Literal["date", "datetime", "time"]
    zone: str | None = None


def read_times(table: Table, index: int, *, known_to_be_time: bool = False) -> Times | None:
    """The column as times, or None if it does not hold times."""
    readings = list(possible_readings(table, index, known_to_be_time=known_to_be_time))
    if not readings:
        return None
    best = min(readings, key=lambda reading: reading.instants.null_count())
    if table.column(index).dtype.is_temporal():
        return best
    unread = best.instants.is_null() & present_cells(table, index).is_not_null()
    for row in unread.arg_true().head(1):
        if table.conventions.date_format:
            problem = f"does not match --date-format {quoted(table.conventions.date_format)}."
        else:
            problem = "is not a date like the others. Correct it, or give --date-format."
        table.reject_cell(index, row, problem)
    for other in readings:
        if other.instants.null_count() == best.instants.null_count():
            for row in (other.instants != best.instants).arg_true().head(1):
                table.reject_cell(
                    index,
                    row,
                    "is ambiguous: no date in the column shows whether the day or the month comes "
                    "first. Say which with --date-format, such as '%d/%m/%Y' or '%m/%d/%Y'.",
                )
    return best


def possible_readings(
    table: Table, index: int, *, known_to_be_time: bool = False
) -> Iterator[Times]:
    """Each way to read the column as times, with null in the cells that do not fit it."""
    column = table.column(index)
    if column.dtype in (pl.Date, pl.Datetime, pl.Time):
        yield _from_typed(column)
        return
    if not (is_text(column) or column.dtype.is_integer()):
        return
    probe = present_cells(table, index, _PROBED_ROWS).drop_nulls()
    if probe.is_empty():
        probe = present_cells(table, index).drop_nulls().head(_PROBED_ROWS)
    if probe.is_empty():
        return
    if (given := table.conventions.date_format) and _with_format(probe, given).is_not_null().any():
        yield _from_typed(_with_format(present_cells(table, index), given))
        return
    packed = _PACKED_MONTH if known_to_be_time else _PACKED_DAY
    if probe.str.contains(f"^{packed}$").all():
        cells = present_cells(table, index)
        reading = _with_spellings(cells, (packed,), table, index)
        # Digits alone are dates only if every one of them is.
        if reading.instants.null_count() == cells.null_count():
            yield reading
    elif 2 * _fits(probe, _ANY_SPELLING).sum() > len(probe):
        cells = present_cells(table, index).str.to_lowercase()
        if given:
            yield _from_typed(_with_format(cells, given))
        elif cells.str.contains(r"^\d{4}-\d\d-\d\d$").all():
            yield _from_typed(_with_format(cells, "%Y-%m-%d"))
        else:
            orders = (_DAY_FIRST, _MONTH_FIRST) if _fits(cells, _DAY_FIRST).any() else (_DAY_FIRST,)
            for order in orders:
                yield _with_spellings(cells, (*_UNAMBIGUOUS, order), table, index)


def _fits(cells: pl.Series, spelling: str) -> pl.Series:
    unnamed = pl.Series([spelling]).str.replace_all(r"\?<\w+>", "?:").item()
    return cells.str.contains(f"(?i)^(?:{unnamed})$")


def _from_typed(column: pl.Series) -> Times:
    if column.dtype == pl.Time:
        since_midnight = column.to_physical() // 1000
        return Times(since_midnight, since_midnight, "time")
    if not isinstance(column.dtype, pl.Datetime):
        midnights = column.to_physical().cast(pl.Int64) * MICROSECONDS_PER_DAY
        return Times(midnights, midnights, "date")
    local = column.dt.replace_time_zone(None).dt.epoch("us")
    return Times(column.dt.epoch("us"), local, "datetime", column.dtype.time_zone)


def _with_format(cells: pl.Series, date_format: str) -> pl.Series:
    has_clock = any(code in date_format for code in ("%H", "%I", "%T", "%R", "%s", "%+"))
    has_year = any(code in date_format for code in ("%Y", "%y", "%F", "%D", "%G", "%s", "%+"))
    dtype = pl.Date if not has_clock else pl.Datetime if has_year else pl.Time
    try:
        parsed = cells.str.strptime(dtype, date_format, strict=False)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"--date-format {quoted(date_format)} cannot be used: {reason}") from None
    if "%y" in date_format or "%D" in date_format:
        too_late = (parsed.dt.year() >= _FIRST_SHORT_YEAR + 100).fill_null(False)
        parsed = parsed.dt.offset_by("-100y").zip_with(too_late, parsed)
    return parsed


def _with_spellings(
    cells: pl.Series, spellings: tuple[str, ...], table: Table, index: int
) -> Times:
    parts = _split(cells, spellings)
    short_years = set(parts["year"].filter(parts["year"].str.len_bytes() == 2).unique())
    if {f"{_FIRST_SHORT_YEAR - 1}"[2:], f"{_FIRST_SHORT_YEAR}"[2:]} <= short_years:
        raise DataError(
            f"{table.label}: the two-digit years in column {quoted(table.names[index])} leave "
            "the century ambiguous. Write the years with four digits."
        )

    def whole(name: str, default: int) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(default)

    year = whole("year", 1970)
    in_century = (year - _FIRST_SHORT_YEAR) % 100 + _FIRST_SHORT_YEAR
    year = pl.when(pl.col("year").str.len_bytes() == 2).then(in_century).otherwise(year)
    month = (
        pl.col("month")
        .replace(_MONTH_NUMBERS)
        .fill_null((whole("quarter", 1) * 3 - 2).cast(pl.String))
    )
    date = pl.format("{}-{}-{}", year, month, whole("day", 1)).str.to_date("%Y-%m-%d", strict=False)
    hour = whole("hour", 0)
    hour = (
        pl.when(pl.col("half").is_null())
        .then(hour)
        .otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    )
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    clock = (hour * 60 + whole("minute", 0)) * 60_000_000 + (second * 1e6).round().cast(pl.Int64)
    valid = (
        pl.col("matched")
        & (clock <= MICROSECONDS_PER_DAY)
        & (whole("minute", 0) < 60)
        & (second < 61)
    )
    local = pl.when(valid).then(date.to_physical().cast(pl.Int64) * MICROSECONDS_PER_DAY + clock)
    zone = (
        pl.col("zone")
        .str.replace(":", "")
        .str.pad_end(5, "0")
        .cast(pl.Int64, strict=False)
        .fill_null(0)
    )
    offset = zone.sign() * (zone.abs() // 100 * 60 + zone.abs() % 100) * 60_000_000
    instants, on_the_clock = parts.select(instants=local - offset, on_the_clock=local)

    if parts["year"].null_count() == len(cells):
        return Times(instants, on_the_clock, "time")
    kind: Literal["date", "datetime"] = (
        "date" if parts["hour"].null_count() == len(cells) else "datetime"
    )
    return Times(
        instants, on_the_clock, kind, None if parts["zone"].null_count() == len(cells) else "UTC"
    )


def _split(cells: pl.Series, spellings: tuple[str, ...]) -> pl.DataFrame:
    """The fields of each cell, by the first spelling that fits it."""
    fields = ("year", "month", "day", "quarter", "hour", "minute", "second", "half", "zone")
    parts = [pl.DataFrame(schema={"row": pl.UInt32} | dict.fromkeys(fields, pl.String))]
    rows = cells.to_frame("cell").with_row_index("row")
    unmatched = rows.drop_nulls()
    for spelling in spellings:
        fits = _fits(unmatched["cell"], spelling)
        groups = pl.col("cell").str.extract_groups(f"^{spelling}$")
        parts.append(unmatched.filter(fits).with_columns(groups).unnest("cell"))
        unmatched = unmatched.filter(~fits)
    matched = pl.concat(parts, how="diagonal").with_columns(matched=True)
    return rows.join(matched, on="row", how="left", maintain_order="left")
