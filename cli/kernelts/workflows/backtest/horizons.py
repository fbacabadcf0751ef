"""What is known at the origin of each horizon: the terms moved back, and the past of y."""

from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kernelts.base.errors import DataError
from kernelts.base.types import Floats
from kernelts.design.design import Design
from kernelts.design.discrete import read_regressors
from kernelts.design.evaluate import Evaluator
from kernelts.design.levels import Regressors
from kernelts.design.named import identity
from kernelts.design.selection import widened
from kernelts.design.terms import Term

# The longest autoregression among which BIC chooses.
_MOST_LAGS = 12


@dataclass
class Horizons:
    design: Design
    evaluator: Evaluator
    # The identities of the terms that are known in advance.
    known: Collection[Hashable]
    # The horizon for which the terms were written.
    first: int

    @cached_property
    def _unmasked(self) -> Evaluator:
        own = self.evaluator
        return own if own.selected is None else widened(own)

    @cached_property
    def history(self) -> Floats:
        """y in every row, since lags are built before --where."""
        if self.design.selected is not None and self.design.response:
            with suppress(DataError):
                return replace(self._unmasked, selected=None).values(self.design.response)
        return self.design.y

    def regressors(self, horizon: int) -> Regressors:
        x = self.design.x
        terms = [self._moved(term, horizon - self.first) for term in self.design.terms]
        places = [at for at, term in enumerate(terms) if term != self.design.terms[at]]
        if not places:
            return x
        labels = {at: x.labels[place] for at, place in enumerate(places) if place in x.labels}
        is_ordered = {at: own.scores is not None for at, own in labels.items()}
        moved = read_regressors(self._unmasked, [terms[at] for at in places], is_ordered)
        values = x.values.copy(order="F")
        values[:, places] = moved.values
        changed = {
            places[at]: replace(labels[at], texts=own.texts, scores=own.scores, ranks=own.ranks)
            for at, own in moved.labels.items()
        }
        return Regressors([term.name for term in terms], values, {**x.labels, **changed})

    def past(self, horizon: int) -> Floats:
        """For each row, the latest values of y at its origin."""
        lags = range(horizon, horizon + _MOST_LAGS)
        return np.column_stack([self.evaluator.lagged(self.history, lag) for lag in lags])

    def _moved(self, term: Term, periods: int) -> Term:
        if not periods or self._is_known(term):
            return term
        if term.kind != "level" and any(map(self._holds_known, term.arguments)):
            return term.with_arguments([self._moved(own, periods) for own in term.arguments])
        if term.kind == "lag":
            return term.arguments[0].inside("lag", term.periods + periods)
        return term.inside("lag", periods)

    def _is_known(self, term: Term) -> bool:
        if identity(self.evaluator.whole, term) in self.known:
            return True
        return term.kind != "column" and all(map(self._is_known, term.arguments))

    def _holds_known(self, term: Term) -> bool:
        return any(own.columns and self._is_known(own) for own in term.parts())
