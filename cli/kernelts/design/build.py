"""The design: a model's terms, evaluated over the training table and over new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from kernelts.design.evaluate import Evaluator
from kernelts.design.terms import Term, parse_terms
from kernelts.design.timeline import Rows
from kernelts.errors import DataError, UsageError, quoted
from kernelts.models.engine import Arrays, Floats
from kernelts.tables.table import Table, check_size


def complete_rows(x: Floats) -> NDArray[np.bool_]:
    return np.asarray(~np.isnan(x).any(axis=1))


@dataclass(frozen=True)
class Design:
    evaluator: Evaluator
    response: Term
    regressors: Sequence[Term]
    # In the table's row order, with NaN where a value is missing.
    x: Floats
    y: Floats

    @property
    def table(self) -> Table:
        return self.evaluator.table

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.regressors]

    @property
    def has_times(self) -> bool:
        return any(self.evaluator.times(term) for term in self.regressors)

    @cached_property
    def _is_used(self) -> NDArray[np.bool_]:
        complete = complete_rows(self.x) & ~np.isnan(self.y)
        return complete[self.evaluator.timeline.rows]

    @cached_property
    def used(self) -> Rows:
        """The rows of the fit, in time order."""
        return self.evaluator.timeline.rows[self._is_used]

    @cached_property
    def only_predicted(self) -> Rows:
        """The rows that have every regressor, but cannot be in the fit."""
        wanted = complete_rows(self.x)
        wanted[self.used] = False
        return np.flatnonzero(wanted)

    def arrays(self, x_new: Floats) -> Arrays:
        units = self.evaluator.timeline.units[self._is_used]
        unit_sizes = np.bincount(units)
        return Arrays(
            self.x[self.used],
            self.y[self.used],
            self.names,
            x_new if len(x_new) else None,
            unit_sizes[unit_sizes > 0].tolist(),
        )

    def evaluate_on(self, table: Table) -> Floats:
        """The regressors in another table, with lags by the training table's calendar."""
        evaluator = replace(self.evaluator, table=table, _times={}, _numbers={})
        x = _matrix(evaluator, self.regressors)
        for column, term in enumerate(self.regressors):
            as_trained = self.evaluator.times(term) is not None
            if (
                as_trained != (evaluator.times(term) is not None)
                and not np.isnan(x[:, column]).all()
            ):
                raise DataError(
                    f"{table.label}: {quoted(term.column)} must hold "
                    f"{'dates' if as_trained else 'numbers'}, as it does in {self.table.label}."
                )
        return x


def build_design(evaluator: Evaluator, y: str, x: Sequence[str]) -> Design:
    def is_column(name: str) -> bool:
        return bool(evaluator.table.matches(name))

    responses, regressors = parse_terms([y], is_column), parse_terms(x, is_column)
    if len(responses) != 1:
        raise UsageError(f"-y takes one term, and {quoted(y)} is {len(responses)}.")
    if evaluator.times(responses[0]) and not responses[0].looks_back:
        raise DataError(f"-y {quoted(y)} holds dates, and the response must be a number.")
    seen = set()
    for term in regressors:
        identity = (evaluator.table.find(term.column), term.steps)
        if identity in seen:
            raise UsageError(f"-x names {quoted(term.name)} twice. Give each regressor once.")
        seen.add(identity)
    response = evaluator.values(responses[0])
    return Design(evaluator, responses[0], regressors, _matrix(evaluator, regressors), response)


def _matrix(evaluator: Evaluator, terms: Sequence[Term]) -> Floats:
    check_size("the table of regressors", evaluator.table.height, len(terms))
    matrix = np.empty((evaluator.table.height, len(terms)), order="F")
    for column, term in enumerate(terms):
        matrix[:, column] = evaluator.values(term)
    return matrix
