"""The dates of Stata and SPSS, which are counts that a display format gives a meaning."""

import re

import polars as pl

from kernelts.tables.arrow_types import from_periods

# From each program's origin to 1970.
_STATA_DAYS, _SPSS_DAYS = 3_653, 141_428
_SECONDS_PER_DAY = 86_400
# Of the years 1 and 9999, since 1970.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_DAYS_PER_COUNT = {"d": 1, "w": 365.25 / 52, "m": 365.25 / 12, "q": 365.25 / 4, "h": 365.25 / 2}


def from_stata(counts: pl.Series, display: str) -> pl.Series | None:
    """None if the format is not one of dates. Years and business calendars stay numbers."""
    if not (match := re.match(r"%-?(?:t([cCdwmqh])|(d))(.*)", display)):
        return None
    unit = (match[1] or match[2]).lower()
    days = (
        counts.cast(pl.Float64) * _DAYS_PER_COUNT.get(unit, 1e-3 / _SECONDS_PER_DAY) - _STATA_DAYS
    )
    if not _are_dates(days):
        return None
    whole = counts.cast(pl.Float64).floor().cast(pl.Int64)
    match unit:
        case "c":
            if days.is_between(-_STATA_DAYS, 1 - _STATA_DAYS, closed="left").all():
                return (whole * 1_000_000).cast(pl.Time)
            return (whole - _STATA_DAYS * _SECONDS_PER_DAY * 1000).cast(pl.Datetime("ms"))
        case "d":
            return (whole - _STATA_DAYS).cast(pl.Date)
        case "w":
            return _weeks(whole)
        case "h":
            return (whole // 2 + 1960).cast(pl.String) + "H" + (whole % 2 + 1).cast(pl.String)
    return from_periods(whole - (120 if unit == "m" else 40), unit)


def _weeks(counts: pl.Series) -> pl.Series:
    """Stata's 52nd week ends the year. In a leap year it has nine days, and stands for its second,
    so that no step is long enough to be a gap."""
    new_year = pl.select(pl.date(pl.lit(counts // 52 + 1960), 1, 1)).to_series()
    late = ((counts % 52 == 51) & new_year.dt.is_leap_year()).cast(pl.Int64)
    return (new_year.to_physical() + counts % 52 * 7 + late).cast(pl.Date)


def from_spss(seconds: pl.Series, display: str) -> pl.Series | None:
    name, seconds = display.rstrip("0123456789."), seconds.cast(pl.Float64)
    if name == "TIME" and seconds.is_between(0, _SECONDS_PER_DAY, closed="left").all():
        return ((seconds * 1e6).round().cast(pl.Int64) * 1000).cast(pl.Time)
    seconds -= _SPSS_DAYS * _SECONDS_PER_DAY
    if not _are_dates(days := seconds / _SECONDS_PER_DAY):
        return None
    if name in ("DATETIME", "YMDHMS"):
        return (seconds * 1e3).round().cast(pl.Int64).cast(pl.Datetime("ms"))
    if name in ("DATE", "ADATE", "EDATE", "JDATE", "SDATE", "MOYR", "QYR", "WKYR"):
        return days.floor().cast(pl.Int32).cast(pl.Date)
    return None


def _are_dates(days: pl.Series) -> bool:
    return days.is_between(_FIRST_DAY, _LAST_DAY).all()
