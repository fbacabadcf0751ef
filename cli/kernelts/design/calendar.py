"""What one period means in a time column, so that a lag can tell a step from a gap."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kernelts.base.limits import MAX_LAG
from kernelts.tables.spellings import MICROSECONDS_PER_DAY

Scale = Literal["unit", "month", "business day", "day", "second"]
# Farther than any lag reaches.
BREAK = MAX_LAG + 1
# A spacing this close to a whole number of steps counts as that number.
_TOLERANCE = 0.2
_COMMON_SHARE = 0.1
# Monday to Friday, Sunday to Thursday, and Monday to Saturday.
_WORKING_WEEKS = ("1111100", "1111001", "1111110")
# In working days.
_LONGEST_CLOSURE = 5
# A day off has at most this share of a working day's rows.
_STRAY_SHARE = 0.25


@dataclass(frozen=True)
class Clock:
    """Times in order within each unit: microseconds, or plain numbers if `local` is None."""

    values: NDArray[np.int64] | NDArray[np.float64]
    local: NDArray[np.int64] | None
    same_unit: NDArray[np.bool_]

    def shared(self) -> tuple[Clock, NDArray[np.intp]]:
        """The times of all units as one series, and each row's place in it."""
        _, first, ranks = np.unique(self.values, return_index=True, return_inverse=True)
        local = None if self.local is None else self.local[first]
        return Clock(self.values[first], local, np.ones(max(len(first) - 1, 0), np.bool_)), ranks

    def spacings(self, scale: Scale, week: str = _WORKING_WEEKS[0]) -> NDArray[np.float64]:
        """The distance from each row to the next."""
        if self.local is None or scale in ("unit", "second"):
            return np.diff(self.values) / (1e6 if scale == "second" else 1.0)
        days = self.local.astype("datetime64[us]").astype("datetime64[D]")
        if scale == "business day":
            # Counted between the two, so that a session on a day off is a step like any other.
            between = np.busday_count(days[:-1] + 1, days[1:], week)
            return np.where(days[1:] > days[:-1], between + 1.0, 0.0)
        periods = days.astype("datetime64[M]") if scale == "month" else days
        return np.diff(periods.astype(np.int64)).astype(np.float64)


@dataclass(frozen=True)
class Calendar:
    scale: Scale
    step: float
    week: str = _WORKING_WEEKS[0]

    def __str__(self) -> str:
        return f"{self.step:g} {self.scale}{'' if self.step == 1 else 's'}"

    def periods(self, clock: Clock, gaps: str | None) -> NDArray[np.int64]:
        """The number of periods from each row to the next, or BREAK if it is not a whole one."""
        steps = clock.spacings(self.scale, self.week) / self.step
        if gaps == "ignore":
            return np.ones(len(steps), np.int64)
        if gaps is None and self.scale == "business day" and self.step == 1:
            # A day on which another unit has a row is no holiday.
            shared, ranks = clock.shared()
            days = shared.spacings(self.scale, self.week)
            days[(days > 1) & (days <= 1 + _LONGEST_CLOSURE)] = 1
            steps = np.diff(np.concatenate([[0], np.cumsum(days)])[ranks])
        whole = np.rint(steps)
        regular = (np.abs(steps - whole) <= _TOLERANCE) & (whole >= 1)
        return np.where(regular, np.minimum(whole, BREAK), BREAK).astype(np.int64)


def infer_calendar(clock: Clock) -> Calendar:
    scale, week = _scale(clock), _WORKING_WEEKS[0]
    if scale == "day" and (working := _working_week(clock)):
        scale, week = "business day", working
    spacings = np.sort(clock.spacings(scale, week)[clock.same_unit])
    if len(spacings) == 0:
        return Calendar(scale, 1.0)
    # The step is the shortest common spacing, so that neither gaps nor a stray time set it.
    ends = np.searchsorted(spacings, spacings * (1 + 2 * _TOLERANCE), side="right")
    alike = ends - np.arange(len(spacings))
    first = int(np.argmax(alike >= min(_COMMON_SHARE * len(spacings), alike.max())))
    usual, long = np.quantile(spacings[first : ends[first]], [0.5, 0.9], method="lower")
    # Half months last 14 days, or up to 17.
    is_uneven = scale == "day" and long > usual * (1 + _TOLERANCE)
    return Calendar(scale, float((usual + long) // 2 if is_uneven else usual), week)


def _scale(clock: Clock) -> Scale:
    if clock.local is None:
        return "unit"
    days = clock.spacings("day")[clock.same_unit]
    elapsed = np.diff(clock.values)[clock.same_unit]
    if len(days) == 0 or days.min() == 0 or elapsed.min() < MICROSECONDS_PER_DAY / 2:
        return "second"
    four_weekly = (days % 28 == 0).all() and len(days) > 1
    if days.min() >= 25 and clock.spacings("month")[clock.same_unit].min() > 0 and not four_weekly:
        return "month"
    return "day"


def _working_week(clock: Clock) -> str | None:
    if clock.local is None or clock.spacings("day")[clock.same_unit].min() > 1:
        return None
    days = clock.local // MICROSECONDS_PER_DAY
    rows = np.bincount((days + 3) % 7, minlength=7)
    # In a short series, a gap could pass for one of the rarer weekends.
    for week in _WORKING_WEEKS if np.ptp(days) >= 28 else _WORKING_WEEKS[:1]:
        works = np.array(list(week)) == "1"
        if rows[~works].mean() <= _STRAY_SHARE * rows[works].mean():
            return week
    return None
