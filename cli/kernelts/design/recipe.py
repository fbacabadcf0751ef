"""How the regressors of new rows are made, so that they mean what they did in training."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kernelts.design.calendar import Calendar
from kernelts.design.discrete import read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.groups import UNSEEN, Groups, label_of, rows_by_group
from kernelts.design.levels import Regressors
from kernelts.design.sample import Sample
from kernelts.design.terms import Term
from kernelts.errors import DataError, quoted
from kernelts.models.engine import Floats, Levels, Rows
from kernelts.tables.table import Table


@dataclass(frozen=True)
class NewRows:
    table: Table
    # With each group's own codes for its levels, once `x_of` has been applied.
    regressors: Regressors
    # Those of each group.
    rows: Sequence[Rows | slice]

    def x_of(self, group: int, sample: Sample) -> Floats:
        rows = self.rows[group]

        def locate(row: int) -> str:
            place = int(np.arange(self.table.height)[rows][row])
            return f"{self.table.label}, {self.table.locate(place)}"

        own = Regressors(sample.names, self.regressors.values[rows], self.regressors.labels)
        return sample.code(own, locate) if own.labels else own.values


@dataclass(frozen=True)
class Recipe:
    terms: Sequence[Term]
    # Whether each continuous term is made from dates, and the levels of each discrete one.
    is_date: Mapping[int, bool]
    levels: Mapping[int, Levels]
    groups: Groups
    # As in an Evaluator.
    time: str | None
    panel: str | None
    microseconds_per_unit: float
    calendars: Mapping[int, Calendar]
    dated: str | None

    def evaluator(self, table: Table) -> Evaluator:
        return Evaluator(
            table,
            self.time,
            self.panel,
            self.microseconds_per_unit,
            self.groups.codes_in(table),
            dict(self.calendars),
            self.dated,
        )

    def apply(self, evaluator: Evaluator, *, allows_unseen: bool) -> NewRows:
        """Rows of a group that training did not see belong to no group, if they are allowed."""
        table, codes = evaluator.table, evaluator.groups
        for row in () if codes is None or allows_unseen else np.flatnonzero(codes == UNSEEN)[:1]:
            key = [table.column(table.find(name))[int(row)] for name in self.groups.columns]
            raise DataError(
                f"{table.label}, {table.locate(int(row))}: {label_of(self.groups.columns, key)} "
                "is a group that the fit has not seen. Drop the row, or give --keep-going."
            )
        is_ordered = {column: levels.ordered for column, levels in self.levels.items()}
        new = read_regressors(evaluator, self.terms, is_ordered, self.levels)
        for column, is_date in self.is_date.items():
            term = self.terms[column]
            differs = is_date != (evaluator.times(term) is not None)
            if differs and not np.isnan(new.values[:, column]).all():
                raise DataError(
                    f"{table.label}: {quoted(term.column)} must hold "
                    f"{'dates' if is_date else 'numbers'}, as it does in the training data."
                )
        return NewRows(table, new, rows_by_group(codes, len(self.groups.keys)))
