"""An estimator on one sample: its results, and the model that predicts further rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kernelts import _core
from kernelts.base.errors import counted
from kernelts.base.execution import Execution
from kernelts.base.report import Caution
from kernelts.base.types import Columns, Floats, Record
from kernelts.design.levels import Variable
from kernelts.design.sample import Sample, complete_rows, with_averages
from kernelts.estimators.protocol import Estimator, Wanted

_LATER_THAN_ALL = np.iinfo(np.int32).max
# The values of the core's column `reach`.
_BEYOND, _FAR = 2, 3
_UNSUPPORTED = {
    _BEYOND: (
        "extrapolated",
        "fitted is an extrapolation in {} that the fit left out, where x is well outside the range "
        "of the rows used. Give such rows to --predict, which flags them.",
    ),
    _FAR: (
        "no_nearby_data",
        "no fitted value for {} that the fit left out, where x is far from the rows used. "
        "--predict gives such values, and flags them as extrapolated.",
    ),
}


@dataclass
class Model:
    """A fitted model. It pickles as what a model file holds, and restores itself when asked."""

    # With its tuned options.
    estimator: Estimator
    variables: Sequence[Variable]
    parameters: Record
    rows: Columns
    live: _core.Model | None = field(default=None, compare=False)
    # Whether `live` is the fit itself, which may know more than a restored model does.
    is_original: bool = False
    # As in its sample.
    beside: Sequence[Variable] = ()

    @property
    def every_variable(self) -> list[Variable]:
        return [*self.variables, *self.beside]

    @property
    def n_rows(self) -> int:
        """The training rows of which it holds some values."""
        return max(map(len, self.rows.values()), default=0)

    def at(self, x: Floats, execution: Execution, *, with_bands: bool = False) -> Columns:
        """Its columns at these rows, which are empty where a regressor is missing."""
        estimator, complete, every = self.estimator, complete_rows(x), self.every_variable
        x = with_averages(x, len(every))
        if not complete.any():
            return _empty(estimator, self.variables, len(x))
        with estimator.explaining([variable.name for variable in every]):
            if self.live is None:
                options, variables = estimator.settings(), [own.for_core() for own in every]
                state = (self.parameters, self.rows)
                self.live = _core.restore(
                    estimator.core_name, options, variables, *state, execution
                )
            answer, _ = self.live.at(x[complete], None, with_bands, execution)
        return _spread(_public(answer), complete)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"live": None, "is_original": False}


@dataclass(frozen=True)
class Solution:
    record: Record
    # For each row of the sample's input, and for each new row.
    columns: Columns
    new: Columns | None
    doubts: list[Caution]
    # It can be saved or pickled only if that was wanted.
    model: Model | None


def solve(
    estimator: Estimator, sample: Sample, x_new: Floats | None, wanted: Wanted, execution: Execution
) -> Solution:
    unused, answer = sample.only_predicted, dict[str, Floats]()
    targets, names = sample.every_x[unused], [*sample.names, *(own.name for own in sample.beside)]
    if x_new is not None:
        x_new = with_averages(x_new, len(names))
        targets = np.concatenate([targets, x_new[complete := complete_rows(x_new)]])
    with estimator.explaining(names):
        record, own, live, saved = estimator.run_core(sample, wanted, execution)
        if len(targets):
            later = np.full(len(targets) - len(unused), _LATER_THAN_ALL)
            ranks = np.append(sample.time_ranks(unused), later) if estimator.is_one_sided else None
            answer, widened = live.at(targets, ranks, False, execution)
            if widened:
                record["n_widened"] += widened
    at_unused, of_unused = _vouched_for({name: own[: len(unused)] for name, own in answer.items()})
    at_new, new = _public({name: values[len(unused) :] for name, values in answer.items()}), None
    doubts = estimator.doubts([own, answer], sample.variables)
    doubts += estimator.doubts_of_fit(record, sample) + of_unused
    if x_new is not None:
        new = _spread(at_new, complete)
        new = new or _empty(estimator, sample.variables, len(x_new))
    others = estimator.for_unused_rows(at_unused, sample.y[unused]) if len(unused) else {}
    # One by one, so that a long table's columns are never all held twice.
    columns = {name: sample.scatter(own.pop(name), others.get(name, np.nan)) for name in list(own)}
    model = None
    if saved or wanted.live:
        tuned, parameters, rows = saved or ({}, {}, {})
        kept = live if wanted.live else None
        state = (parameters, rows, kept, wanted.live, sample.beside)
        model = Model(estimator.with_settings(tuned), sample.variables, *state)
    return Solution(record, columns, new, doubts, model)


def _public(answer: Columns) -> Columns:
    return {name: values for name, values in answer.items() if name != "reach"}


def _vouched_for(answer: Columns) -> tuple[Columns, list[Caution]]:
    """The answer at rows that were left out of the fit, where no column flags an extrapolation."""
    if "reach" not in answer:
        return answer, []
    reach = np.where(np.isnan(next(iter(answer.values()))), 0, answer["reach"])
    doubts = [
        Caution(code, message.format(counted(count, "row")))
        for own, (code, message) in _UNSUPPORTED.items()
        if (count := int((reach == own).sum()))
    ]
    return {name: np.where(reach == _FAR, np.nan, own) for name, own in answer.items()}, doubts


def _empty(estimator: Estimator, variables: Sequence[Variable], rows: int) -> Columns:
    return {name: np.full(rows, np.nan) for name in estimator.columns(variables, at_new_rows=True)}


def _spread(answer: Columns, complete: Any) -> Columns:
    if complete.all():
        return answer
    columns = {name: np.full(len(complete), np.nan) for name in answer}
    for name, values in answer.items():
        columns[name][complete] = values
    return columns
