"""The calendar cycles that rows in time order go through."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kernelts.base.errors import DataError, UsageError
from kernelts.base.limits import MAX_SEASON_ROWS
from kernelts.base.types import Floats, Rows

DAYS = {"day": 1.0, "week": 7.0, "year": 365.2425}
# In steps. Half years are a little uneven.
_SHORTEST = 1.9


@dataclass(frozen=True)
class Cycle:
    # Each row's time, in the unit of the period and of the usual step between rows.
    clock: Floats
    period: float
    step: float

    @property
    def is_seen(self) -> bool:
        """Whether the rows resolve it, and go through it twice."""
        span = np.ptp(self.clock) + 1.5 * self.step
        return bool(_SHORTEST * self.step <= self.period <= span / 2)


def calendar_cycles(days: Floats | None) -> list[Cycle]:
    return [own for own in _of_calendar(days).values() if own.is_seen]


def _of_calendar(days: Floats | None) -> dict[str, Cycle]:
    if days is None or len(steps := (steps := np.diff(days))[steps > 0]) == 0:
        return {}
    step = float(np.partition(steps, (len(steps) - 1) // 2)[(len(steps) - 1) // 2])
    return {name: Cycle(days, period, step) for name, period in DAYS.items()}


def named_cycles(periods: Sequence[str | int], days: Floats | None, places: Rows) -> list[Cycle]:
    """Those of --seasonal, from the shortest. `places` count each row's steps in time."""
    calendar, cycles = _of_calendar(days), []
    for period in periods:
        if isinstance(period, int):
            cycle = Cycle(places.astype(np.float64), period, 1.0)
        elif period not in calendar:
            raise UsageError(
                f"--seasonal={period} needs dates in time order. Name them with --time, or give "
                f"the cycle's length in rows, up to {MAX_SEASON_ROWS:,}."
            )
        elif (cycle := calendar[period]).period < _SHORTEST * cycle.step:
            raise DataError(
                f"the rows are too far apart for --seasonal={period}. Give a longer cycle."
            )
        if not len(places) or not cycle.is_seen:
            raise DataError(
                f"--seasonal={period} needs rows that span two whole cycles, to tell them from the "
                "trend. Give more rows, or a shorter cycle."
            )
        cycles.append(cycle)
    return sorted(cycles, key=lambda own: own.period / own.step)
