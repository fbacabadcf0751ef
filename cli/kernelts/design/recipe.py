"""How the regressors of new rows are made, so that they mean what they did in training."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kernelts.base.errors import DataError, quoted
from kernelts.base.types import Floats, Rows
from kernelts.design.calendar import Calendar
from kernelts.design.discrete import read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.groups import UNSEEN, Groups, label_of, rows_by_group
from kernelts.design.levels import Regressors, Variable
from kernelts.design.roles import MICROSECONDS_PER_UNIT
from kernelts.design.terms import Term
from kernelts.tables.table import Table


@dataclass(frozen=True)
class NewRows:
    regressors: Regressors
    # Those of each group.
    rows: Sequence[Rows | slice]
    locate: Callable[[int], str]

    def x_of(self, group: int, variables: Sequence[Variable]) -> Floats:
        """A group's rows, with its own codes for the levels."""
        rows, count = self.rows[group], len(self.regressors.values)
        return self.regressors.part(rows).coded(
            variables, lambda row: self.locate(int(np.arange(count)[rows][row]))
        )


@dataclass(frozen=True)
class Recipe:
    terms: Sequence[Term]
    # For each term: number, date, categorical or ordered.
    kinds: Sequence[str]
    # Those of each discrete term, in any group.
    labels: Mapping[int, Sequence[str]]
    groups: Groups = field(default_factory=Groups)
    # As in an Evaluator.
    time: str | None = None
    panel: str | None = None
    time_unit: str = "day"
    calendars: Mapping[int, Calendar] = field(default_factory=dict)
    dated: str | None = None
    gaps: str | None = None
    in_order: bool = False

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def named(self) -> list[str]:
        """The names that a table of new rows may need."""
        names = [name for term in self.terms for name in (term.name, term.column)]
        return [*names, *filter(None, (self.time, self.panel)), *self.groups.columns]

    @property
    def microseconds_per_unit(self) -> float:
        return MICROSECONDS_PER_UNIT[self.time_unit]

    def evaluator(self, table: Table) -> Evaluator:
        return Evaluator(
            table,
            self.time,
            self.panel,
            self.microseconds_per_unit,
            self.groups.codes_in(table),
            dict(self.calendars),
            self.dated,
            self.gaps,
            self.in_order,
        )

    def apply(self, evaluator: Evaluator, *, allows_unseen: bool) -> NewRows:
        """Rows of a group that training did not see belong to no group, if they are allowed."""
        table, codes = evaluator.table, evaluator.groups

        def locate(row: int) -> str:
            return f"{table.label}, {table.locate(row)}"

        for row in () if codes is None or allows_unseen else np.flatnonzero(codes == UNSEEN)[:1]:
            key = [table.column(table.find(name))[int(row)] for name in self.groups.columns]
            raise DataError(
                f"{locate(int(row))}: {label_of(self.groups.columns, key)} "
                "is a group that the fit has not seen. Drop the row, or give --keep-going."
            )
        is_ordered = {column: self.kinds[column] == "ordered" for column in self.labels}
        new = read_regressors(evaluator, self.terms, is_ordered, self.labels)
        for column, (term, kind) in enumerate(zip(self.terms, self.kinds, strict=True)):
            differs = column not in self.labels and (kind == "date") != bool(evaluator.times(term))
            if differs and not np.isnan(new.values[:, column]).all():
                raise DataError(
                    f"{table.label}: {quoted(term.column)} must hold {kind}s, as it does in the "
                    "training data."
                )
        return NewRows(new, rows_by_group(codes, len(self.groups.keys)), locate)


def recipe_of(terms: Sequence[Term], x: Regressors, is_date: Callable[[int], bool]) -> Recipe:
    """For a table without groups or times."""

    def kind(column: int) -> str:
        if column in x.labels:
            return "categorical" if x.labels[column].scores is None else "ordered"
        return "date" if is_date(column) else "number"

    labels = {column: own.texts for column, own in x.labels.items()}
    return Recipe(terms, [kind(column) for column in range(len(terms))], labels)
