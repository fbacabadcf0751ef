"""How rows depend on one another. The options decide first, and then the columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from kernelts.base.errors import UsageError
from kernelts.base.types import Floats, Rows
from kernelts.design.clues import Clues
from kernelts.design.roles import Roles
from kernelts.design.timeline import Timeline

Arrangement: TypeAlias = Literal["as_found", "in_time", "panel", "independent", "clustered"]
# What decided it. The core judges the order of rows that are left as found.
Source: TypeAlias = Literal["options", "columns", "file_order"]


@dataclass(frozen=True)
class Layout:
    """What is known about the rows, apart from the model's values."""

    # The rows that may be used: unit after unit, each in time order. Then the unit of each.
    order: Rows
    units: Rows
    arrangement: Arrangement = "as_found"
    source: Source = "options"
    # The rank in time of each row in `order`, across units. None if the input's order is that.
    times: Rows | None = None
    # In the input's order, with NaN where they are missing. Periods sort as their times do.
    weights: Floats | None = None
    clusters: Floats | None = None
    second_clusters: Floats | None = None
    periods: Floats | None = None
    days: Floats | None = None
    # The columns that have the times and the units.
    time_name: str | None = None
    unit_name: str | None = None
    # If no option has named the times.
    clues: Clues | None = None
    # Whether rows are in time order as they stand, unless their columns give another order.
    is_series_anyway: bool = False

    @property
    def crossed(self) -> Floats | None:
        if self.arrangement != "panel" or self.periods is None:
            return self.second_clusters
        return np.unique(self.periods, return_inverse=True)[1].astype(np.float64)

    def part(self, rows: Rows, order: Rows, units: Rows, times: Rows | None) -> Layout:
        """That of a table of these rows alone."""
        by_row: Any = {
            name: own[rows]
            for name in ("weights", "clusters", "second_clusters", "periods", "days")
            if (own := getattr(self, name)) is not None
        }
        clues = self.clues and self.clues.part(rows)
        return replace(
            self, order=order, units=units - units[:1], times=times, clues=clues, **by_row
        )

    def settled(self, used: Rows, units: Rows) -> tuple[Layout, Rows, Rows]:
        """With what the columns say of these rows, and those in the order that follows."""
        layout, arrangement, has_units = self, self.arrangement, self.unit_name is not None
        if self.clues and (found := self.clues.ordering(used, units if has_units else None)):
            used, units, time = found.rows, found.units, found.time
            names: Any = {"time_name": time.name, "unit_name": found.unit_name or self.unit_name}
            layout = replace(self, periods=time.values, days=time.days, **names)
            if arrangement == "as_found":
                layout, arrangement = replace(layout, source="columns"), "in_time"
        if arrangement == "as_found" and not self.is_series_anyway:
            return replace(layout, source="file_order"), used, units
        if arrangement != "independent":
            arrangement = "panel" if len(units) and units[0] != units[-1] else "in_time"
        return replace(layout, arrangement=arrangement), used, units


def layout_of(
    roles: Roles,
    timeline: Timeline,
    height: int,
    weights: Floats | None,
    clusters: Sequence[Floats],
) -> Layout:
    """As far as the options say. `roles` has `needs` set if a term looks back."""
    if len(clusters) > 2:
        raise UsageError(f"--cluster takes one column or two, not {len(clusters)}.")
    is_ordered = roles.time or roles.panel or roles.in_order or roles.needs == "file_order"
    arrangement: Arrangement = "in_time" if is_ordered else "as_found"
    if clusters or roles.independent:
        arrangement = "independent" if roles.independent else "clustered"
    periods = None
    if (ranks := timeline.ranks()) is not None:
        periods = np.full(height, np.nan)
        periods[timeline.rows] = ranks
    return Layout(
        timeline.rows,
        timeline.units,
        arrangement,
        times=ranks,
        weights=weights,
        clusters=next(iter(clusters), None),
        second_clusters=next(iter(clusters[1:]), None),
        periods=periods,
        time_name=roles.time,
        unit_name=roles.panel,
        is_series_anyway=roles.needs is not None,
    )
