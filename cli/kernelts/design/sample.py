"""Which rows a fit uses, in what order the core gets them, and the way back to the input's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelts._core import LARGEST_VALUE
from kernelts.base.errors import DataError, quoted
from kernelts.base.types import Floats, Rows
from kernelts.design.cycles import Cycle, calendar_cycles
from kernelts.design.layout import Arrangement, Layout
from kernelts.design.levels import Regressors, Variable

# In new rows, the core takes this for the sample's average of a term that enters linearly.
AVERAGE = -LARGEST_VALUE


@dataclass(frozen=True)
class Arrays:
    """What the core takes: complete rows in time order. Units, or clusters, follow one another."""

    x: Floats
    y: Floats
    # The fields of each `Variable`.
    variables: Sequence[Mapping[str, object]]
    unit_sizes: list[int] | None = None
    weights: Floats | None = None
    arrangement: Arrangement = "as_found"
    time_ranks: Rows | None = None
    # Each row's period in a panel, or its second cluster.
    crossed: Rows | None = None
    # Those that are never trend, and those that are to be estimated.
    cycles: Sequence[Cycle] = ()
    seasons: Sequence[Cycle] = ()


def complete_rows(x: Floats) -> NDArray[np.bool_]:
    return np.asarray(~np.isnan(x).any(axis=1))


@dataclass(frozen=True)
class Sample:
    # The model's own.
    variables: Sequence[Variable]
    # In the input's order, with NaN where a value is missing. Without a response, y is zero.
    every_x: Floats
    y: Floats
    layout: Layout
    # The rows of the fit, in the core's order.
    used: Rows
    unit_sizes: list[int]
    # The rows that have every regressor, but cannot be in the fit.
    only_predicted: Rows
    n_zero_weight: int = 0
    # The controls and then the absorbed factors, whose columns follow the model's own.
    beside: Sequence[Variable] = ()
    subgroups: Regressors | None = None

    @property
    def x(self) -> Floats:
        return self.every_x[:, : len(self.variables)]

    @property
    def names(self) -> list[str]:
        return [variable.name for variable in self.variables]

    @cached_property
    def _is_whole(self) -> bool:
        """Whether the core gets every row, in the input's order, so that nothing need be copied."""
        return len(self.used) == len(self.y) and bool((self.used[1:] > self.used[:-1]).all())

    def arrays(self, *, with_times: bool = False) -> Arrays:
        weights, used = self.layout.weights, slice(None) if self._is_whole else self.used
        crossed = self.layout.crossed
        x, variables = (
            self.every_x[used],
            [own.for_core() for own in (*self.variables, *self.beside)],
        )
        if self.subgroups:
            labels, codes = _subgroups_of(self.subgroups, self.used)
            x = np.column_stack([x, codes])
            variables.append({"name": "", "labels": labels, "ordered": True})
        return Arrays(
            x,
            self.y[used],
            variables,
            self.unit_sizes,
            None if weights is None else weights[used],
            self.layout.arrangement,
            self.time_ranks(self.used) if with_times else None,
            None if crossed is None else crossed[used].astype(np.int64),
            calendar_cycles(self.days),
        )

    @property
    def days(self) -> Floats | None:
        """The dates of the rows used, if they are in time order."""
        days, is_ordered = self.layout.days, self.layout.arrangement in ("in_time", "panel")
        return days[self.used] if days is not None and is_ordered else None

    @property
    def places_in_time(self) -> Rows:
        """For the rows used, the number of earlier periods, be they in the fit or not."""
        layout, places = self.layout, np.zeros(len(self.y), np.int64)
        places[layout.order] = np.arange(len(layout.order)) - layout.units.searchsorted(
            layout.units
        )
        if layout.periods is not None:
            places = np.unique(layout.periods, return_inverse=True)[1]
        return places[self.used]

    def time_ranks(self, rows: Rows) -> Rows:
        if self.layout.times is None:
            return rows
        # A row without a time has no past.
        ranks = np.zeros(len(self.y), np.int64)
        ranks[self.layout.order] = self.layout.times
        return ranks[rows]

    def scatter(self, of_used: Floats, of_others: Floats | float) -> Floats:
        """A value for each input row, from those of the rows used and the rows only predicted."""
        if self._is_whole:
            return of_used
        values = np.full(len(self.y), np.nan)
        values[self.used] = of_used
        values[self.only_predicted] = of_others
        return values


def _subgroups_of(column: Regressors, used: Rows) -> tuple[Sequence[str], Floats]:
    """Its levels, and the code of each row. A row without a level is in the fit, with -1."""
    [variable] = column.variables(used[~np.isnan(column.values[used, 0])])
    if not variable.labels:
        raise DataError(
            f"--effects-by {quoted(variable.name)} is missing in every row used. Choose another."
        )
    return variable.labels, np.nan_to_num(column.coded([variable])[used, 0], nan=-1)


def with_averages(x: Floats, width: int) -> Floats:
    """Rows that lack the controls and fixed effects get the sample's average of those."""
    missing = width - x.shape[1]
    return np.hstack([x, np.full((len(x), missing), AVERAGE)]) if missing else x


def _has_all_else(y: Floats, layout: Layout) -> NDArray[np.bool_]:
    columns = (y, layout.weights, layout.clusters, layout.second_clusters)
    return np.asarray(~np.any([np.isnan(own) for own in columns if own is not None], axis=0))


def usable_rows(y: Floats, layout: Layout) -> NDArray[np.bool_]:
    """Those that are in the fit if they have their regressors."""
    usable = np.zeros(len(y), np.bool_)
    usable[layout.order] = _has_all_else(y, layout)[layout.order]
    return usable if layout.weights is None else usable & (layout.weights > 0)


def draw_sample(
    regressors: Regressors, y: Floats, layout: Layout, n_own: int | None = None
) -> Sample:
    """Any regressors after the first `n_own` are controls and absorbed factors."""
    complete = complete_rows(regressors.values)
    kept = (complete & _has_all_else(y, layout))[layout.order]
    n_complete = int(kept.sum())
    if layout.weights is not None:
        kept &= layout.weights[layout.order] > 0
        if n_complete and not kept.any():
            raise DataError("the weights are zero in every complete row. Give some rows weight.")
    used, units = (own if kept.all() else own[kept] for own in (layout.order, layout.units))
    if layout.clusters is None:
        layout, used, units = layout.settled(used, units)
    else:
        # NumPy sorts short integers in linear time.
        codes = layout.clusters[used].astype(
            np.min_scalar_type(int(layout.clusters[used].max(initial=0)))
        )
        used = used[np.argsort(codes, kind="stable")]
        units = layout.clusters[used].astype(np.int64)
    sizes = np.bincount(units)
    unit_sizes = sizes[sizes > 0].tolist()
    second = layout.second_clusters
    is_single = len(unit_sizes) == 1 or (second is not None and len(np.unique(second[used])) == 1)
    if layout.clusters is not None and is_single:
        raise DataError(
            "the rows used form a single cluster, and at least two are needed. "
            "Cluster by another column, or not at all."
        )
    variables = regressors.variables(used)
    x = regressors.coded(variables)
    predictable = complete_rows(x) if regressors.labels else complete
    predictable[used] = False
    others = np.flatnonzero(predictable)
    own = variables[:n_own]
    rows = (used, unit_sizes, others, n_complete - len(used))
    return Sample(own, x, y, layout, *rows, variables[len(own) :])
