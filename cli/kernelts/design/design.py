"""The design: a model's terms evaluated over the training rows. It holds plain data alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from kernelts.base.errors import DataError, quoted
from kernelts.base.names import with_labels
from kernelts.base.types import Floats, Rows
from kernelts.design.groups import Groups, rows_by_group
from kernelts.design.layout import Layout
from kernelts.design.levels import Regressors
from kernelts.design.recipe import Recipe
from kernelts.design.sample import Sample, draw_sample
from kernelts.design.terms import Term
from kernelts.design.timeline import Timeline
from kernelts.tables.spellings import MICROSECONDS_PER_DAY, Times


@dataclass(frozen=True)
class Dates:
    """How to write the values of a regressor that holds dates."""

    kind: Literal["date", "datetime", "time"]
    zone: str | None
    # The microseconds to which they are rounded.
    tick: int

    @classmethod
    def of(cls, times: Times) -> Dates:
        if times.kind == "date":
            return cls(times.kind, times.zone, MICROSECONDS_PER_DAY)
        return cls(times.kind, times.zone, 1_000_000 if (times.instants % 10**6 == 0).all() else 1)

    def rounded(self, instants: Floats) -> Rows:
        return np.rint(instants / self.tick).astype(np.int64) * self.tick

    def labels(self, instants: Rows) -> pl.Series:
        labels = pl.Series(instants).cast(pl.Datetime("us", self.zone))
        if self.kind == "datetime":
            return labels
        return labels.cast(pl.Date if self.kind == "date" else pl.Time)


@dataclass(frozen=True)
class Design:
    # How messages call the table. None for arrays.
    label: str | None
    response: Term | None
    recipe: Recipe
    # For every row of the input.
    x: Regressors
    y: Floats
    layout: Layout
    timeline: Timeline
    # The group of each row, if there are groups.
    group_codes: Rows | None
    # Equal for regressors that are smooth functions of one and the same column.
    sources: Sequence[int]
    # For the regressors whose values are dates, and not a difference of them.
    dates: Mapping[int, Dates]
    # So many of the last regressors came from --linear.
    n_linear: int = 0
    # The rows that would be complete if lags counted rows and not periods.
    lost_to_gaps: NDArray[np.bool_] | None = None
    # The rows that meet --where. The others have no values.
    selected: NDArray[np.bool_] | None = None
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    # The column of --effects-by.
    subgroups: Regressors | None = None

    def shown(self, term: str) -> str:
        """A term's name for readers: with the input's variable labels, if it has any."""
        return with_labels(term, self.variable_labels)

    def count_excluded(self, rows: Rows | slice) -> int:
        return 0 if self.selected is None else int((~self.selected[rows]).sum())

    def count_lost_to_gaps(self, group: int) -> int:
        return 0 if self.lost_to_gaps is None else int(self.lost_to_gaps[self.rows[group]].sum())

    @property
    def terms(self) -> Sequence[Term]:
        """The model's own, without controls and absorbed factors."""
        return self.recipe.terms[: self.recipe.n_own]

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def groups(self) -> Groups:
        return self.recipe.groups

    @property
    def time_unit(self) -> str | None:
        """Set if a regressor is made from dates."""
        return self.recipe.time_unit if any(self.recipe.dates.values()) else None

    @cached_property
    def rows(self) -> Sequence[Rows | slice]:
        """Those of each group."""
        return rows_by_group(self.group_codes, len(self.groups.keys))

    def sample(self, group: int) -> Sample:
        """The sample that a table of this group's rows alone would give."""
        rows, layout = self.rows[group], self.layout
        if not isinstance(rows, slice):
            own = self.timeline.of_group(group)
            layout = layout.part(rows, np.searchsorted(rows, own.rows), own.units, own.ranks())
        x, y = self.x.part(rows), self.y[rows]
        sample = draw_sample(x, y, layout, self.recipe.n_own)
        terms = zip([self.response, *self.recipe.terms], [y, *x.values.T], strict=True)
        for term, values in terms if self.label and not len(sample.used) else ():
            if term and np.isnan(values).all():
                raise DataError(
                    f"insufficient data: {quoted(term.name)} is missing in every row of "
                    f"{'the group' if self.groups.columns else self.label}"
                    f"{'' if self.selected is None else ' that --where selects'}. "
                    "Fill it in, or choose another term."
                )
        return replace(sample, subgroups=self.subgroups and self.subgroups.part(rows))
