"""Which rows a fit uses, in what order the core gets them, and the way back to the input's order.

The commands and the Python functions share all of this.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelts.design.levels import Coding, Regressors, coded, codings_of, first_unseen
from kernelts.errors import DataError
from kernelts.models.engine import Arrangement, Arrays, Floats, Levels, Result, Rows


@dataclass(frozen=True)
class Layout:
    """What is known about the rows, apart from the model's values."""

    # The rows that may be used: unit after unit, each in time order. Then the unit of each.
    order: Rows
    units: Rows
    arrangement: Arrangement = "as_found"
    # In the input's order, with NaN where they are missing.
    weights: Floats | None = None
    clusters: Floats | None = None
    # The rank in time of each row in `order`, across units. None if the input's order is that.
    times: Rows | None = None


def complete_rows(x: Floats) -> NDArray[np.bool_]:
    return np.asarray(~np.isnan(x).any(axis=1))


@dataclass(frozen=True)
class Sample:
    names: Sequence[str]
    # In the input's order, with NaN where a value is missing.
    x: Floats
    y: Floats
    layout: Layout
    # The rows of the fit, in the core's order.
    used: Rows
    unit_sizes: list[int]
    # The rows that have every regressor, but cannot be in the fit.
    only_predicted: Rows
    n_zero_weight: int = 0
    codings: Mapping[int, Coding] = field(default_factory=dict)

    @property
    def discrete(self) -> dict[int, Levels]:
        return {column: coding.levels for column, coding in self.codings.items()}

    @property
    def n_clusters(self) -> int | None:
        return None if self.layout.clusters is None else len(self.unit_sizes)

    def code(self, new: Regressors, locate: Callable[[int], str]) -> Floats:
        """New rows, with the fit's codes for their levels."""
        x = coded(new, self.codings)
        if len(self.used) and (unseen := first_unseen(new, x, self.codings)):
            raise DataError(f"{locate(unseen[0])}: {unseen[1]}")
        return x

    def arrays(self, x_new: Floats | None, *, wants_training_columns: bool = True) -> Arrays:
        """The core predicts the rows in `only_predicted`, then the complete rows of `x_new`."""
        targets = self.x[self.only_predicted]
        if x_new is not None:
            targets = np.concatenate([targets, x_new[complete_rows(x_new)]])
        weights = self.layout.weights
        return Arrays(
            self.x[self.used],
            self.y[self.used],
            self.names,
            targets if len(targets) else None,
            self.unit_sizes,
            None if weights is None else weights[self.used],
            self.layout.arrangement,
            self.discrete,
            wants_training_columns,
            self._time_ranks(len(targets)),
        )

    def _time_ranks(self, targets: int) -> Rows:
        ranks = np.arange(len(self.y))
        if self.layout.times is not None:
            # A row without a time has no past.
            ranks[:] = 0
            ranks[self.layout.order] = self.layout.times
        later = np.full(targets - len(self.only_predicted), np.iinfo(np.int32).max)
        return np.concatenate([ranks[self.used], ranks[self.only_predicted], later])

    def scatter(self, of_used: Floats, of_others: Floats | float) -> Floats:
        """A value for each input row, from those of the rows used and the rows only predicted."""
        values = np.full(len(self.y), np.nan)
        values[self.used] = of_used
        values[self.only_predicted] = of_others
        return values

    def training_columns(self, result: Result, further: Sequence[str]) -> dict[str, Floats]:
        """`fitted`, `residual` and the further columns, for every input row."""
        count = len(self.only_predicted)
        fitted = self.scatter(result["fitted"], result["predicted"][:count] if count else np.nan)
        columns = {"fitted": fitted, "residual": self.y - fitted}
        for name in further:
            others = result["new_columns"][name][:count] if count else np.nan
            columns[name] = self.scatter(result["training_columns"][name], others)
        return columns

    def new_columns(
        self, result: Result, x_new: Floats, further: Sequence[str]
    ) -> dict[str, Floats]:
        """`predicted`, `extrapolated` (as 0 or 1) and the further columns, for each new row."""
        rows, start = np.flatnonzero(complete_rows(x_new)), len(self.only_predicted)
        sources: dict[str, Any] = {"predicted": result, "extrapolated": result}
        sources |= dict.fromkeys(further, result.get("new_columns"))
        columns = {name: np.full(len(x_new), np.nan) for name in sources}
        for name, source in sources.items() if len(rows) else ():
            columns[name][rows] = source[name][start : start + len(rows)]
        return columns


def draw_sample(regressors: Regressors, y: Floats, layout: Layout) -> Sample:
    usable = complete_rows(regressors.values) & ~np.isnan(y)
    for column in (layout.weights, layout.clusters):
        if column is not None:
            usable &= ~np.isnan(column)
    kept = usable[layout.order]
    n_complete = int(kept.sum())
    if layout.weights is not None:
        kept &= layout.weights[layout.order] > 0
        if n_complete and not kept.any():
            raise DataError("the weights are zero in every complete row. Give some rows weight.")
    used, units = layout.order[kept], layout.units[kept]
    if layout.clusters is not None:
        used = used[np.argsort(layout.clusters[used], kind="stable")]
        units = layout.clusters[used].astype(np.int64)
    sizes = np.bincount(units)
    unit_sizes = sizes[sizes > 0].tolist()
    if layout.clusters is not None and len(unit_sizes) == 1:
        raise DataError(
            "the rows used form a single cluster, and at least two are needed. "
            "Cluster by another column, or not at all."
        )
    codings = codings_of(regressors, used)
    x = coded(regressors, codings)
    predictable = complete_rows(x)
    predictable[used] = False
    return Sample(
        regressors.names,
        x,
        y,
        layout,
        used,
        unit_sizes,
        np.flatnonzero(predictable),
        n_complete - len(used),
        codings,
    )
