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
from kernelts.tables.cells import present_cells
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
    # For each term: number, date, categorical, ordered or absorbed.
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
    factors: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The terms' columns that hold dates, and whether some term measures each in `time_unit`.
    dates: Mapping[str, bool] = field(default_factory=dict)
    # These follow the model's own terms, and come before the absorbed factors.
    n_controls: int = 0

    @property
    def n_absorbed(self) -> int:
        return self.kinds.count("absorbed")

    @property
    def n_own(self) -> int:
        return len(self.terms) - self.n_controls - self.n_absorbed

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def named(self) -> list[str]:
        """The names that a table of new rows may need."""
        names = [name for term in self.terms for name in (term.name, *term.columns)]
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
            self.factors,
            are_new_rows=True,
        )

    def apply(self, evaluator: Evaluator, *, allows_unseen: bool) -> NewRows:
        """Rows of a group that training did not see belong to no group, if they are allowed."""
        table, codes = evaluator.table, evaluator.groups

        def locate(row: int) -> str:
            return f"{table.label}, {table.locate(row)}"

        is_strict = codes is not None and not allows_unseen
        is_unseen = evaluator.of_selected(np.asarray(codes == UNSEEN)) == 1 if is_strict else False
        for row in np.flatnonzero(is_unseen)[:1]:
            key = [table.column(table.find(name))[int(row)] for name in self.groups.columns]
            raise DataError(
                f"{locate(int(row))}: {label_of(self.groups.columns, key)} "
                "is a group that the fit has not seen. Drop the row, or give --keep-going."
            )
        is_ordered = {column: self.kinds[column] == "ordered" for column in self.labels}
        new = read_regressors(evaluator, self.terms, is_ordered, self.labels, self.n_absorbed)
        self._check_kinds(evaluator)
        return NewRows(new, rows_by_group(codes, len(self.groups.keys)), locate)

    def _check_kinds(self, evaluator: Evaluator) -> None:
        table = evaluator.table
        for place, (term, kind) in enumerate(zip(self.terms, self.kinds, strict=True)):
            for name in () if place in self.labels else evaluator.resolved(term).measured:
                is_ready_made = name == term.name and term.column is not None
                was_date = kind == "date" if is_ready_made else self.dates.get(name, False)
                differs = was_date != bool(evaluator.times(Term(name)))
                if differs and present_cells(table, table.find(name)).count():
                    raise DataError(
                        f"{table.label}: {quoted(name)} must hold "
                        f"{'dates' if was_date else 'numbers'}, as it does in the training data."
                    )


def recipe_of(terms: Sequence[Term], x: Regressors, is_date: Callable[[int], bool]) -> Recipe:
    """For a table without groups or times."""

    def kind(column: int) -> str:
        if column in x.labels and x.labels[column].is_absorbed:
            return "absorbed"
        if column in x.labels:
            return "categorical" if x.labels[column].scores is None else "ordered"
        return "date" if is_date(column) else "number"

    labels = {column: own.texts for column, own in x.labels.items()}
    kinds = [kind(column) for column in range(len(terms))]
    return Recipe(terms, kinds, labels, dates=dates_among(terms, kinds))


def dates_among(terms: Sequence[Term], kinds: Sequence[str]) -> dict[str, bool]:
    """As far as the terms' own kinds show."""
    dated = (term for term, kind in zip(terms, kinds, strict=True) if kind == "date")
    return {name: True for term in dated for name in term.columns}
