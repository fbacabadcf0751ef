"""Dates that pass for numbers: `20200131`, `01.2020`, and a year and a period such as `2020.1`."""

import polars as pl

from kernelts.tables.cells import present_cells
from kernelts.tables.spellings import Times, fits, with_spellings
from kernelts.tables.table import Table

_YEAR, _MONTH = r"(?<year>(?:1[6-9]|20)\d\d)", r"(?<month>0[1-9]|1[0-2])"
_DAY = rf"{_YEAR}{_MONTH}(?<day>0[1-9]|[12]\d|3[01])"
_MONTH_DOT_YEAR = rf"(?<month>0?[1-9]|1[0-2])\.{_YEAR}"
_SEMESTER, _QUARTER = rf"{_YEAR}[.:]?0?(?<semester>[12])", rf"{_YEAR}[.:]?0?(?<quarter>[1-4])"
_MONTH_OF_YEAR = rf"{_YEAR}[.:]?{_MONTH}"
_UNPADDED_MONTH = rf"{_YEAR}[.:]?(?<month>[1-9]|1[0-2])"
_WEEK = rf"{_YEAR}[.:]?(?<week>0[1-9]|[1-4]\d|5[0-3])"
_PERIODS = (_SEMESTER, _QUARTER, _MONTH_OF_YEAR, _UNPADDED_MONTH, _WEEK)
PACKED = (_DAY, _MONTH_DOT_YEAR, *_PERIODS)
# If this share of the cells are dates, the others are typing errors.
_MOST = 0.8
_SIX_DIGITS = rf"{_YEAR}\d\d"
_FEWEST_PERIODS = 6
# What may be dates in a column that is not known to be the time.
SELF_EVIDENT = (_DAY, _MONTH_DOT_YEAR, _SIX_DIGITS, r"\d{4}:\d\d?")


def packed_spelling(table: Table, index: int, probe: pl.Series, *, is_time: bool) -> str | None:
    """Most of these are dates only if the column is known to be the time."""

    def mostly(spelling: str) -> bool:
        return fits(probe, spelling).sum() >= _MOST * len(probe)

    if mostly(_DAY):
        return _DAY
    if (is_time or probe.str.starts_with("0").any()) and mostly(_MONTH_DOT_YEAR):
        return _MONTH_DOT_YEAR
    if not (is_time or mostly(r"\d{4}:\d\d?")) or not mostly(rf"{_YEAR}[.:]?\d\d?"):
        return None
    cells = table.column(index).unique().cast(pl.String).str.strip_chars()
    return _period(cells.filter(fits(cells, rf"{_YEAR}[.:]?\d\d?")))


def six_digit_spelling(table: Table, index: int, probe: pl.Series) -> str | None:
    """`201501` is a period anywhere, since other numbers do not keep to so few endings."""
    if fits(probe, _SIX_DIGITS).sum() < _MOST * len(probe):
        return None
    cells = present_cells(table, index).drop_nulls().unique()
    periods = cells.filter(fits(cells, _SIX_DIGITS))
    if len(periods) < max(_FEWEST_PERIODS, _MOST * len(cells)):
        return None
    # A count from 200001 has a single year, and goes on past its twelfth month.
    if periods.str.head(4).n_unique() == 1 and not fits(cells, _MONTH_OF_YEAR).all():
        return None
    spelling = _period(periods)
    return spelling if spelling != _WEEK or len(periods) > 52 else None


def _period(cells: pl.Series) -> str | None:
    """The highest period shows how many make a year."""
    cells = _with_october(cells)
    highest = cells.str.extract(r"^\d{4}[.:]?(\d+)").cast(pl.Int64, strict=False).max()
    several_years = cells.str.head(4).n_unique() > 1
    if several_years and fits(cells, _SEMESTER).all() and highest == 2:
        return _SEMESTER
    # Fewer than a third of monthly dates lie in the first four months.
    if several_years and fits(cells, _QUARTER).sum() >= _MOST * len(cells) and highest != 1:
        return _QUARTER
    if not several_years and not fits(cells, r"\d{6}|\d{4}:\d+").all():
        return None
    if fits(cells, _MONTH_OF_YEAR).sum() >= _MOST * len(cells):
        return _MONTH_OF_YEAR
    if fits(cells, _UNPADDED_MONTH).all() and highest == 12:
        return _UNPADDED_MONTH
    return _WEEK if several_years and fits(cells, _WEEK).all() and highest in (52, 53) else None


def _with_october(cells: pl.Series) -> pl.Series:
    """Saved as a number, 2020.10 loses its zero beside 2020.09."""
    is_padded = cells.str.contains(r"\.0[1-9]$").any()
    return cells.str.replace(r"\.1$", ".10") if is_padded else cells


def read_packed(table: Table, index: int, cells: pl.Series, spelling: str) -> Times:
    if spelling == _MONTH_OF_YEAR:
        cells = cells.str.replace(r"\.1$", ".10")
    return with_spellings(cells, (spelling,), table, index)
