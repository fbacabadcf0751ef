"""Dates in the spelling that --date-format gives."""

import re
from dataclasses import replace

import polars as pl

from kernelts.base.errors import DataError, quoted
from kernelts.tables.spellings import FIRST_SHORT_YEAR, Times, from_typed

_CODE = re.compile(r"%[-_0]?(?:[.:#]*\d?[a-zA-Z]|[%+])")
_SHORTHANDS = {
    "%c": "%a %b %e %H:%M:%S %Y",
    "%D": "%m/%d/%y",
    "%F": "%Y-%m-%d",
    "%R": "%H:%M",
    "%r": "%I:%M:%S %p",
    "%T": "%H:%M:%S",
    "%v": "%e-%b-%Y",
    "%X": "%H:%M:%S",
    "%x": "%m/%d/%y",
}
# Hours ahead of UTC: the zones of RFC 822, and Europe's.
ZONES = {
    **dict.fromkeys(("Z", "UT", "UTC", "GMT", "WET"), 0),
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
}
_ZONE = rf"(?:^|[^A-Z])({'|'.join(ZONES)})(?:$|\s)"


def spelled_out(date_format: str) -> str:
    return _CODE.sub(lambda code: _SHORTHANDS.get(code[0], code[0]), date_format)


def letters_of(date_format: str) -> set[str]:
    """The last character of each code, so that `%-H` counts as `%H`."""
    return {code[-1] for code in _CODE.findall(spelled_out(date_format))}


def with_format(cells: pl.Series, date_format: str) -> Times:
    """With null where a cell does not fit."""
    letters = letters_of(date_format)
    try:
        parsed = _parsed(cells, spelled_out(date_format), letters)
    except pl.exceptions.PolarsError as error:
        reason = str(error).splitlines()[0]
        raise DataError(f"--date-format {quoted(date_format)} cannot be used: {reason}") from None
    if "y" in letters:
        too_late = (parsed.dt.year() >= FIRST_SHORT_YEAR + 100).fill_null(False)
        parsed = parsed.dt.offset_by("-100y").zip_with(too_late, parsed)
    if letters & {"Y", "G"} and (parsed.dt.year() < 1000).any():
        # polars takes a year of any length.
        year = parsed.dt.iso_year() if "G" in letters else parsed.dt.year()
        in_full = pl.lit(cells).str.contains(
            pl.lit(year.cast(pl.String).str.zfill(4)), literal=True
        )
        parsed = pl.select(pl.when(in_full).then(parsed)).to_series()
    times = replace(from_typed(parsed), spelling=date_format)
    if "Z" not in letters or "z" in letters:
        return times
    hours = cells.str.extract(_ZONE).replace_strict(ZONES, default=None, return_dtype=pl.Int64)
    return replace(times, instants=times.instants - hours * 3_600_000_000, zone="UTC")


def _parsed(cells: pl.Series, codes: str, letters: set[str]) -> pl.Series:
    has_clock, has_year = letters & set("HIkls+"), letters & set("YyGgs+")
    dtype = pl.Date if not has_clock else pl.Datetime if has_year else pl.Time
    if letters & set("HIkl") and "M" not in letters:
        # polars takes no hour without its minute.
        cells, codes = cells + "|00", codes + "|%M"
    # To polars, %f counts nanoseconds, and only these are the digits of a fraction.
    codes = codes.replace(".%f", "%.f")
    forms = dict.fromkeys(codes.replace("%f", f"%{digits}f") for digits in (3, 6, 9))
    readings = (cells.str.strptime(dtype, form, strict=False) for form in forms)
    if len(forms) > 1 and dtype == pl.Datetime:
        readings = (own.dt.cast_time_unit("us") for own in readings)
    return pl.select(pl.coalesce(*readings)).to_series()
