"""Looks through a table for time columns, and for labels that could make it a panel."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from kernelts.base.errors import DataError
from kernelts.base.types import Floats, Rows
from kernelts.design.clues import TimeColumn, is_in_even_steps
from kernelts.design.cycles import DAYS
from kernelts.design.file_order import (
    PARTS,
    is_simple,
    is_time_name,
    ordinals,
    squeezed,
    time_candidates,
)
from kernelts.tables.cells import present_cells
from kernelts.tables.labels import unit_labels
from kernelts.tables.spellings import MICROSECONDS_PER_DAY, Times
from kernelts.tables.table import Findings, Table
from kernelts.tables.times import possible_readings

_PROBED_ROWS = 2_000
_YEARS = (1000, 3000)
# Names for a count of periods.
_COUNTERS = ("t", "wave")
_PER_YEAR = {"semester": 2, "quarter": 4, "qtr": 4, "fqtr": 4, "q": 4, "week": 53}
_PER_DAY = {"hour": 24, "minute": 1440}


def time_columns(table: Table, skipped: Collection[int]) -> list[TimeColumn]:
    """Those in the order of their names, so that the order of the columns has no say."""
    # Guesses about columns that the user has not named are not worth a note.
    table, keys = replace(table, notes=[], findings=Findings()), list(map(squeezed, table.names))
    parts = {key: at for at, key in enumerate(keys) if key in (*PARTS, *_PER_DAY)}
    found, clocks = [], []
    named = [is_time_name(key) or key in _COUNTERS for key in keys]
    for index, is_named in (own for own in time_candidates(table, named) if own[0] not in skipped):
        with suppress(DataError):
            readings = list(possible_readings(table, index, is_time=is_named))
            if readings and readings[0].kind == "time":
                clocks.append(readings[0].instants.to_numpy() / MICROSECONDS_PER_DAY)
            elif readings:
                found.append(_of_dates(table.names[index], readings))
            elif is_named:
                found += _of_numbers(table, index, parts)
    hours = [_part(table, parts[key]) / count for key, count in _PER_DAY.items() if key in parts]
    for within_day in clocks[:1] or [sum(hours)] * bool(hours):
        found += [
            TimeColumn(own.name, own.days + within_day, own.days + within_day)
            for own in found
            if own.days is not None
        ]
    return sorted(found, key=lambda own: (own.days is None, own.name))


def days_of(times: Times) -> Floats:
    return np.asarray(times.on_the_clock.to_numpy() / MICROSECONDS_PER_DAY)


def years_in_days(values: Floats) -> Floats | None:
    """None unless they are years, with or without a fraction."""
    known = values[~np.isnan(values)]
    are_years = len(known) and _YEARS[0] <= known.min() and known.max() <= _YEARS[1]
    return (values - 1970) * DAYS["year"] if are_years else None


def _of_dates(name: str, readings: Sequence[Times]) -> TimeColumn:
    best, *others = sorted(readings, key=lambda own: own.instants.null_count())
    is_sure = all(own.instants.null_count() > best.instants.null_count() for own in others)
    if not is_sure and any((own.instants.rank() != best.instants.rank()).any() for own in others):
        raise DataError("the order of the dates depends on how they are read.")
    # The reading in which no day is always the first of its month is the wrong one.
    best = best if is_sure else max(readings, key=lambda own: np.nanstd(days_of(own)))
    return TimeColumn(name, best.instants.cast(pl.Float64).to_numpy(), days_of(best))


def _of_numbers(table: Table, index: int, parts: dict[str, int]) -> Iterator[TimeColumn]:
    """Years, with whatever divides them, or a count of periods. A duration is neither."""
    name, values = (
        table.names[index],
        present_cells(table, index).cast(pl.Float64, strict=False).to_numpy(),
    )
    if (days := years_in_days(values)) is None:
        if is_in_even_steps(np.unique(values)) or len(np.unique(values)) == 2:
            yield TimeColumn(name, values)
        return
    yield TimeColumn(name, values, days)
    keys = [key for key in PARTS if parts.get(key, index) != index]
    for key in (key for key in keys if key != "day"):
        own = _part(table, parts[key])
        count = max(_PER_YEAR.get(key, 1 if key == "period" else 12), np.nanmax([*own, 1]))
        within = days + (own - 1) / count * DAYS["year"]
        yield TimeColumn(name, within, within)
        if count == 12 and "day" in keys:
            months = np.nan_to_num((values - 1970) * 12 + own - 1).astype("datetime64[M]")
            within = (
                months.astype("datetime64[D]").astype(float)
                + _part(table, parts["day"])
                - 1
                + 0 * within
            )
            yield TimeColumn(name, within, within)


def _part(table: Table, index: int) -> Floats:
    return (
        ordinals(table, index).to_numpy()
        if is_simple(table, index)
        else np.full(table.height, np.nan)
    )


def label_columns(
    table: Table, times: Sequence[TimeColumn], groups: Rows | None, skipped: Collection[int]
) -> dict[str, Floats]:
    """Those of text or whole numbers that tell apart the first rows with one time."""
    group = np.zeros(table.height, np.int64) if groups is None else groups
    keys = [pl.DataFrame({"group": group, "time": own.values}).fill_nan(None) for own in times]
    if not keys or any(
        not own.drop_nulls().is_duplicated().any() and not own["time"].has_nulls() for own in keys
    ):
        return {}
    labels = {}
    for index, name in enumerate(table.names):
        if index in skipped or not is_simple(table, index):
            continue
        with suppress(DataError):
            first = present_cells(table, index, _PROBED_ROWS).alias("label")
            numbers = first.cast(pl.Float64, strict=False)
            probes = (own.head(_PROBED_ROWS).with_columns(first).drop_nulls() for own in keys)
            if (numbers == numbers.floor()).all() and any(
                len(own) and not own.is_duplicated().any() for own in probes
            ):
                labels[name] = unit_labels(table, index).rank("dense").cast(pl.Float64).to_numpy()
    return labels
