"""Single values of a regressor, which may be dates, as users write them and as a fit has them."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from kernelts.base.errors import DataError
from kernelts.design.comparisons import as_date_text
from kernelts.design.design import Dates
from kernelts.design.roles import MICROSECONDS_PER_UNIT
from kernelts.tables.table import Table
from kernelts.tables.times import read_times


@dataclass(frozen=True)
class Ruler:
    dates: Dates | None
    microseconds_per_unit: float

    @property
    def day(self) -> float:
        return MICROSECONDS_PER_UNIT["day"] / self.microseconds_per_unit

    def read(self, given: Any) -> float | None:
        """None if it is no such value. A time without a zone is on the regressor's own clock."""
        with suppress(TypeError, ValueError, OverflowError, DataError, pl.exceptions.ComputeError):
            if self.dates is None:
                return value if math.isfinite(value := float(given)) else None
            cell = pl.Series([as_date_text(str(given).strip())])
            times = read_times(Table("the options", [""], 1, lambda _: cell), 0, is_time=True)
            if times is None or (times.kind == "time") != (self.dates.kind == "time"):
                return None
            clock = times.instants.cast(pl.Datetime("us"))
            if self.dates.zone and not times.zone:
                clock = clock.dt.replace_time_zone(self.dates.zone, ambiguous="earliest")
            return float(clock.dt.epoch("us")[0] / self.microseconds_per_unit)
        return None

    def written(self, value: float) -> float | str:
        if self.dates is None:
            return float(value)
        instants = np.array([value * self.microseconds_per_unit])
        is_on_tick = abs(math.remainder(instants[0], self.dates.tick)) < 1e3
        dates = self.dates if is_on_tick else Dates("datetime", self.dates.zone, 1_000_000)
        return str(dates.labels(dates.rounded(instants))[0]).removesuffix(" 00:00:00")
