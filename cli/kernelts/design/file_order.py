"""Without --time, a lag is the row above. This refuses files whose dates say otherwise."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from kernelts.base.errors import DataError
from kernelts.base.names import name_key
from kernelts.base.types import Floats
from kernelts.design.timeline import Timeline
from kernelts.tables.cells import present_cells
from kernelts.tables.packed import PACKED
from kernelts.tables.spellings import MICROSECONDS_PER_DAY, MONTH_NUMBERS
from kernelts.tables.table import Table
from kernelts.tables.times import may_hold_times, possible_readings, refuse_odd_date

_TIME_NAME = re.compile(
    r"(?:obs|observation|ref|time|fiscal|calendar|cal|data|f)?"
    r"(?:year|yr|date|time|period|jahr|datum|ann[eé]e|a[nñ]o|anno|fecha)"
)
# Columns that divide a year, from the longest.
PARTS = ("period", "semester", "quarter", "qtr", "fqtr", "q", "month", "mon", "mo", "week", "day")
_PARTS_OF_DAY = ("hour", "minute")
_YEAR = 365.25 * MICROSECONDS_PER_DAY


@dataclass(frozen=True)
class _Dates:
    column: int
    # Along the timeline: the times, and the sign of each step within a unit, or else NaN.
    values: Floats
    steps: Floats
    is_named: bool
    is_time_of_day: bool = False


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(squeezed(name)))


def squeezed(name: str) -> str:
    return re.sub(r"[\s_.]", "", name_key(name))


def check_file_order(table: Table, timeline: Timeline, what: str = "lags") -> None:
    found = list(_candidates(table, timeline))
    clocks = [dates.steps for dates in found if dates.is_time_of_day]
    found = [dates for dates in found if not dates.is_time_of_day] or found
    found = [replace(dates, steps=_refined(dates.steps, clocks)) for dates in found]
    rising = [dates for dates in found if not (dates.steps <= 0).any()]
    if any(dates.is_named for dates in rising):
        return
    for dates in found:
        if not any(_outweighs(other, dates) for other in rising):
            step = int(np.flatnonzero(dates.steps <= 0)[0])
            verb = "repeats" if dates.steps[step] == 0 else "is earlier than"
            table.reject_cell(
                dates.column,
                int(timeline.rows[step + 1]),
                f"{verb} the date above it, so {what} by row order would be wrong. Name the "
                "time column with --time and, if there are several units, their column with "
                "--panel.",
            )


def _outweighs(rising: _Dates, dates: _Dates) -> bool:
    """A rising column may be a mere stamp of the download, beside the data's own dates."""
    if rising.column == dates.column:
        return True
    if (dates.steps < 0).any():
        return not dates.is_named and bool((dates.steps > 0).any())
    is_constant = not (dates.steps > 0).any()
    return (
        is_constant
        or not dates.is_named
        or not (abs(rising.values - dates.values) > 2 * _YEAR).any()
    )


def _refined(steps: Floats, finer: list[Floats]) -> Floats:
    for own in finer:
        steps = np.where(steps == 0, own, steps)
    return steps


def _candidates(table: Table, timeline: Timeline) -> Iterator[_Dates]:
    keys = [squeezed(name) for name in table.names]

    def along(values: pl.Series) -> tuple[Floats, Floats]:
        ordered = values.gather(timeline.rows)
        steps = np.sign(ordered.diff().cast(pl.Float64).to_numpy()[1:])
        return ordered.to_numpy(), np.where(np.diff(timeline.units) == 0, steps, np.nan)

    def parts(names: tuple[str, ...]) -> list[Floats]:
        indices = [keys.index(name) for name in names if name in keys]
        return [along(ordinals(table, index))[1] for index in indices if is_simple(table, index)]

    for index, is_named in time_candidates(table, [is_time_name(key) for key in keys]):
        key = keys[index]
        readings = []
        with suppress(DataError):
            readings = list(possible_readings(table, index, is_time=is_named))
        most = max((times.instants.count() for times in readings), default=0)
        for times in (times for times in readings if times.instants.count() == most > 0):
            if times.spelling in PACKED:
                # A year's total among its months would be the lag of the next January.
                is_odd = times.instants.is_null() & present_cells(table, index).is_not_null()
                for row in is_odd.arg_true().head(1) if is_named or index == 0 else ():
                    refuse_odd_date(table, index, row)
            values, steps = along(times.instants)
            is_clock = times.kind == "time"
            yield _Dates(index, values, _refined(steps, parts(_PARTS_OF_DAY)), is_named, is_clock)
        if is_named and not readings:
            years = present_cells(table, index).cast(pl.Float64, strict=False)
            # Beside a year, `period` divides it.
            if years.count() and not (key == "period" and "year" in keys):
                values, steps = along(years)
                steps = _refined(steps, parts(PARTS + _PARTS_OF_DAY))
                yield _Dates(index, (values - 1970) * _YEAR, steps, is_named)


def time_candidates(table: Table, named: Sequence[bool]) -> list[tuple[int, bool]]:
    """The columns whose name or first cells suggest times, with whether it is the name."""
    simple = [at for at, own in enumerate(named) if is_simple(table, at, floats=own)]
    dated = may_hold_times(table, [at for at in simple if not named[at]])
    return [(at, named[at]) for at in simple if named[at] or at in dated]


def ordinals(table: Table, index: int) -> pl.Series:
    """The number in `3`, `Q3`, `M03` or `March`, and null for anything else."""
    cells = present_cells(table, index).str.to_lowercase().replace(MONTH_NUMBERS)
    return cells.str.extract(r"^[a-z ]*(\d+)(?:\.0)?[a-z ]*$").cast(pl.Float64, strict=False)


def is_simple(table: Table, index: int, *, floats: bool = True) -> bool:
    """Told from a Parquet column's type, so that the columns of other types are never converted."""
    if table.arrow is None:
        return True
    kinds = "date|time|u?int|dictionary|extension<pandas.period|(?:large_)?string"
    kinds += "|double|float|decimal" if floats else ""
    return bool(re.match(kinds, str(table.arrow.field(index).type)))
