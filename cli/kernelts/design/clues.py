"""What a table's columns say of how its rows depend on one another, whatever their order."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kernelts.base.types import Floats, Rows

# Steps are even if this share of them is within this share of their median. That allows for
# rounding, and for some missing rows.
_MOST, _CLOSE = 0.9, 0.05


@dataclass(frozen=True)
class TimeColumn:
    name: str
    # For each row, with NaN where it is missing. They sort as the times do.
    values: Floats
    # The local time in days, if the column has a calendar.
    days: Floats | None = None

    def part(self, rows: Rows | slice) -> TimeColumn:
        return TimeColumn(
            self.name, self.values[rows], None if self.days is None else self.days[rows]
        )

    def orders(self, values: Floats) -> bool:
        """Whether these values of the same rows only rise with time, or only fall."""
        known = ~np.isnan(values + self.values)
        steps = np.diff(values[known][np.argsort(self.values[known])])
        return bool((steps >= 0).all() or (steps <= 0).all())


@dataclass(frozen=True)
class Ordering:
    """Rows unit after unit, each in time order."""

    rows: Rows
    units: Rows
    time: TimeColumn
    unit_name: str | None = None


@dataclass(frozen=True)
class Clues:
    times: Sequence[TimeColumn] = ()
    # Regressors, which make a series if they are in even steps.
    regressors: Sequence[TimeColumn] = ()
    # Columns that may name the units of a panel, as codes.
    labels: Mapping[str, Floats] = field(default_factory=dict)
    # Whether the rows must stay in the order that they have.
    keeps_order: bool = False

    def part(self, rows: Rows) -> Clues:
        return replace(
            self,
            times=[own.part(rows) for own in self.times],
            regressors=[own.part(rows) for own in self.regressors],
            labels={name: own[rows] for name, own in self.labels.items()},
        )

    def ordering(self, rows: Rows, units: Rows | None) -> Ordering | None:
        """Of these rows, within their `units` if the user has named any."""
        for found in self._orderings(rows, units):
            if not self.keeps_order or np.array_equal(found.rows, rows):
                return found
        return None

    def _orderings(self, rows: Rows, units: Rows | None) -> Iterator[Ordering]:
        given = np.zeros(len(rows), np.int64) if units is None else units
        yield from filter(None, (_identified(rows, given, time) for time in self.times))
        if units is not None:
            return
        even = (own for own in self.regressors if is_in_even_steps(own.values))
        yield from filter(None, (_identified(rows, given, own) for own in even))
        for time in self.times:
            panels = []
            for name, labels in self.labels.items():
                distinct, codes = np.unique(labels[rows], return_inverse=True)
                repeats = 2 * len(distinct) <= len(rows) and not np.isnan(distinct).any()
                if repeats and (found := _identified(rows, codes, time)):
                    panels.append((len(distinct), name, found))
            # A column with more labels may tell the rows apart by chance.
            for _, name, found in sorted(panels, key=lambda own: own[:2]):
                yield replace(found, unit_name=name)


def _identified(rows: Rows, units: Rows, time: TimeColumn) -> Ordering | None:
    """None unless every row has a time of its own within its unit."""
    values = time.values[rows]
    if np.isnan(values).any():
        return None
    if not _ascends(values, units):
        order = np.lexsort((values, units))
        rows, units, values = rows[order], units[order], values[order]
    return Ordering(rows, units, time) if _ascends(values, units) else None


def _ascends(values: Floats, units: Rows) -> bool:
    is_later = (values[1:] > values[:-1]) & (units[1:] == units[:-1])
    return bool((is_later | (units[1:] > units[:-1])).all())


def is_in_even_steps(values: Floats) -> bool:
    steps = np.diff(np.sort(values))
    if len(steps := steps[~np.isnan(steps)]) < 2:
        return False
    usual = np.partition(steps, len(steps) // 2)[len(steps) // 2]
    return bool(
        usual > 0 and np.count_nonzero(abs(steps - usual) <= _CLOSE * usual) >= _MOST * len(steps)
    )
