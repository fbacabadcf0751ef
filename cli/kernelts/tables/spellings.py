"""The usual spellings of dates and times, and their reading as microseconds."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from kernelts.base.errors import DataError, quoted
from kernelts.tables.table import Table

MICROSECONDS_PER_DAY = 86_400_000_000
# Two-digit years are read as lying in the hundred years from this one.
FIRST_SHORT_YEAR = 1940

_MONTHS = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    spelling: str(number)
    for number, name in enumerate(_MONTHS.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_YEAR, _ANY_YEAR = r"(?<year>\d{4})", r"(?<year>\d{4}|\d\d)"
_MONTH, _NAME = r"(?<month>\d\d?)", rf"(?<month>{'|'.join(MONTH_NUMBERS)})\.?"
_DAY, _ORDINAL = r"(?<day>\d\d?)", r"(?<day>\d\d?)(?:st|nd|rd|th|\.)?"
_GAP = r"[-/ ,:._]*"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_CLOCK = (
    r"(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?"
)
_AT_TIME = rf"(?:(?:t|,? +){_CLOCK})?"
UNAMBIGUOUS = (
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
    rf"{_YEAR}{_GAP}[sh](?<semester>[12])",
    rf"{_YEAR}{_GAP}w(?<week>\d\d?)",
    _CLOCK,
)
DAY_FIRST = rf"{_DAY}[-/]{_MONTH}[-/]{_ANY_YEAR}{_AT_TIME}"
MONTH_FIRST = rf"{_MONTH}[-/]{_DAY}[-/]{_ANY_YEAR}{_AT_TIME}"
YEAR_FIRST = rf"(?<year>\d\d)[-/]{_MONTH}[-/]{_DAY}{_AT_TIME}"
NAME_AND_NUMBER = rf"{_NAME}{_GAP}(?<year>\d\d)"
# Of periods, for a column that has several kinds.
FREQUENCIES = {
    "years": _YEAR,
    "halves": "|".join(own for own in UNAMBIGUOUS if "<semester>" in own),
    "quarters": "|".join(own for own in UNAMBIGUOUS if "<quarter>" in own),
    "months": "|".join(
        [
            rf"{_YEAR}{_GAP}{_NAME}",
            *(own for own in UNAMBIGUOUS if "<month>" in own and "<day>" not in own),
        ]
    ),
}
ANY_SPELLING = "|".join((*UNAMBIGUOUS, DAY_FIRST))


@dataclass(frozen=True)
class Times:
    """Microseconds since 1970, with null where a cell is missing."""

    instants: pl.Series
    # As the local clock showed them, which is what makes days and months regular.
    on_the_clock: pl.Series
    kind: Literal["date", "datetime", "time"]
    zone: str | None = None
    # Which of several ways to read the cells this is, so that new rows can be read in the same way.
    spelling: str | None = None


def fits(cells: pl.Series, spelling: str) -> pl.Series:
    unnamed = pl.Series([spelling]).str.replace_all(r"\?<\w+>", "?:").item()
    # Without Unicode classes, the pattern compiles several times as fast.
    return cells.str.contains(f"(?i-u)^(?:{unnamed})$")


def from_typed(column: pl.Series) -> Times:
    if column.dtype == pl.Time:
        since_midnight = column.to_physical() // 1000
        return Times(since_midnight, since_midnight, "time")
    if not isinstance(column.dtype, pl.Datetime):
        midnights = column.to_physical().cast(pl.Int64) * MICROSECONDS_PER_DAY
        return Times(midnights, midnights, "date")
    local = column.dt.replace_time_zone(None).dt.epoch("us")
    return Times(column.dt.epoch("us"), local, "datetime", column.dtype.time_zone)


def check_century(years: pl.Series, table: Table, index: int) -> None:
    """Refuses two-digit years that may well run through the year at which their century changes."""
    years = (years.drop_nulls().cast(pl.Int64) - FIRST_SHORT_YEAR) % 100
    steps, distinct = years.diff().drop_nulls(), years.unique().sort()
    if len(distinct) < 2:
        return
    gap = distinct[0] + 100 - distinct[-1]
    is_in_order = (steps >= 0).all() or (steps <= 0).all()
    is_widest = (distinct.diff() < gap).all()
    # The rows are in order but for one leap, which the other century would make a short step.
    short = (steps + 50) % 100 - 50
    would_be_in_order = short.abs().sum() == abs(int(short.sum())) < 100
    if gap == 1 or (not is_in_order and (would_be_in_order or not is_widest)):
        raise DataError(
            f"{table.label}: the two-digit years in column {quoted(table.names[index])} leave "
            "the century ambiguous. Write the years with four digits."
        )


def with_spellings(cells: pl.Series, spellings: tuple[str, ...], table: Table, index: int) -> Times:
    parts = _split(cells, spellings)
    short_years = parts["year"].filter(parts["year"].str.len_bytes() == 2)
    check_century(short_years.cast(pl.Int64, strict=False), table, index)

    date = _date()
    hour = _whole("hour", 0)
    hour = (
        pl.when(pl.col("half").is_null())
        .then(hour)
        .otherwise(hour % 12 + 12 * (pl.col("half") == "pm"))
    )
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    clock = (hour * 60 + _whole("minute", 0)) * 60_000_000 + (second * 1e6).round().cast(pl.Int64)
    valid = (
        pl.col("matched")
        & (clock <= MICROSECONDS_PER_DAY)
        & (_whole("minute", 0) < 60)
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
        instants,
        on_the_clock,
        kind,
        None if parts["zone"].null_count() == len(cells) else "UTC",
        spellings[-1],
    )


def _whole(name: str, default: int) -> pl.Expr:
    return pl.col(name).cast(pl.Int64, strict=False).fill_null(default)


def _date() -> pl.Expr:
    """The first day of the period that the fields name."""
    year = _whole("year", 1970)
    in_century = (year - FIRST_SHORT_YEAR) % 100 + FIRST_SHORT_YEAR
    year = pl.when(pl.col("year").str.len_bytes() == 2).then(in_century).otherwise(year)
    first_month = _whole("quarter", 1) * 3 + _whole("semester", 1) * 6 - 8
    month = pl.col("month").replace(MONTH_NUMBERS).fill_null(first_month.cast(pl.String))
    day = pl.format("{}-{}-{}", year, month, _whole("day", 1)).str.to_date("%Y-%m-%d", strict=False)
    monday = pl.format("{}-{}-1", year, "week").str.to_date("%G-%V-%u", strict=False)
    return pl.when(pl.col("week").is_null()).then(day).otherwise(monday)


def _split(cells: pl.Series, spellings: tuple[str, ...]) -> pl.DataFrame:
    """The fields of each cell, by the first spelling that fits it."""
    fields = ["year", "semester", "quarter", "month", "week", "day"]
    fields += ["hour", "minute", "second", "half", "zone"]
    parts = [pl.DataFrame(schema={"row": pl.UInt32} | dict.fromkeys(fields, pl.String))]
    rows = cells.to_frame("cell").with_row_index("row")
    unmatched = rows.drop_nulls()
    for spelling in spellings:
        fitting = fits(unmatched["cell"], spelling)
        groups = pl.col("cell").str.extract_groups(f"(?-u)^{spelling}$")
        parts.append(unmatched.filter(fitting).with_columns(groups).unnest("cell"))
        unmatched = unmatched.filter(~fitting)
    matched = pl.concat(parts, how="diagonal").with_columns(matched=True)
    return rows.join(matched, on="row", how="left", maintain_order="left")
