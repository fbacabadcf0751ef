"""The partially linear, varying-coefficient and single-index models."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from kernelts import _core
from kernelts.errors import DataError, UsageError, listed, quoted
from kernelts.limits import MAX_LINEAR_TERMS, MAX_VARYING_TERMS
from kernelts.models import smoother
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays, Execution, Levels, explaining
from kernelts.models.intervals import BAND_COLUMNS, PREDICTION_COLUMNS
from kernelts.models.smoother_settings import SmootherSettings, distinct, for_data

Kind: TypeAlias = Literal["partial_linear", "varying_coef", "single_index"]
COEFFICIENT_KEYS = ("estimate", "se", "lower", "upper", "p_value")


@dataclass(frozen=True)
class SemiparametricSettings:
    model: Kind
    smoother: SmootherSettings
    # So many of the last regressors enter linearly. An index has none: it takes them all.
    n_linear: int = 0

    def smoothed(
        self, names: Sequence[str], discrete: Mapping[int, Levels]
    ) -> tuple[Sequence[str], dict[int, Levels]]:
        """The names and levels of what the smoother runs over."""
        if self.model == "single_index":
            return ["index"], {}
        count = len(names) - self.n_linear
        return names[:count], {at: levels for at, levels in discrete.items() if at < count}

    def terms(self, names: Sequence[str], discrete: Mapping[int, Levels]) -> list[str]:
        """Those with a coefficient. A category has one for each level but its first."""
        terms = []
        for column in range(len(names) - (self.n_linear or len(names)), len(names)):
            name, levels = names[column], discrete.get(column)
            is_category = levels is not None and not levels.ordered
            terms += (
                [f"{name}={own}" for own in levels.labels[1:]] if levels and is_category else [name]
            )
        return terms

    def columns(self, names: Sequence[str], discrete: Mapping[int, Levels]) -> list[str]:
        """What the model adds to each row, in order."""
        if self.model != "varying_coef":
            own = "curve" if self.model == "partial_linear" else "index"
            return [own, *self.smoother.columns(*self.smoothed(names, discrete))]
        intervals, columns = self.smoother.intervals, []
        for term in ("intercept", *self.terms(names, discrete)):
            columns += [
                f"coef_{term}",
                *(f"coef_{term}_{b}" for b in BAND_COLUMNS * intervals.bands),
            ]
        return distinct([*columns, *PREDICTION_COLUMNS * intervals.prediction_interval])


def fit(arrays: Arrays, settings: SemiparametricSettings, execution: Execution) -> dict[str, Any]:
    caller, terms = execution.caller, settings.terms(arrays.names, arrays.discrete)
    _check(caller, settings, arrays, terms)
    names, discrete = settings.smoothed(arrays.names, arrays.discrete)
    own = for_data(caller, settings.smoother, replace(arrays, names=names, discrete=discrete))
    settings, columns = (
        replace(settings, smoother=own),
        settings.columns(arrays.names, arrays.discrete),
    )
    with explaining(arrays, lambda code, _: smoother.remedy(code, own, caller)):
        try:
            raw = _core.semiparametric(arrays, settings, execution.threads, execution.progress)
        except _core.CoreError as error:
            _refuse_terms(error, arrays.names, names)
            raise
    rows = zip(terms, raw.pop("coefficients"), strict=False)
    coefficients = [
        {"term": term, **dict(zip(COEFFICIENT_KEYS, row, strict=True))} for term, row in rows
    ]
    result = {**smoother.describe(raw, own, arrays, columns), "coefficients": coefficients}
    if settings.model == "single_index":
        coefficients[0]["p_value"] = None
    else:
        del result["converged"]
    if settings.model == "varying_coef":
        del result["coefficients"]
        result["dependence"] = None
    return result


def _check(
    caller: Caller, settings: SemiparametricSettings, arrays: Arrays, terms: list[str]
) -> None:
    method, names = settings.smoother.method, arrays.names
    varies = settings.model == "varying_coef"
    if varies and method in ("gcv", "aicc", "plugin"):
        given = caller.setting("bandwidth_method", method)
        raise UsageError(f"{given} is not for varying coefficients. Use auto, loo_cv or block_cv.")
    if len(terms) > (limit := MAX_VARYING_TERMS if varies else MAX_LINEAR_TERMS):
        raise DataError(
            f"the model has {len(terms):,} coefficients, with each category's levels, and the "
            f"limit is {limit}. Use fewer terms."
        )
    if settings.model != "single_index":
        return
    if len(bandwidth := settings.smoother.bandwidth or []) > 1:
        caller.reject("bandwidth", ",".join(map(str, bandwidth)), "one value, for the index")
    if len(names) < 2:
        raise UsageError(
            f"an index needs two regressors or more. For {quoted(names[0])} alone, smooth."
        )
    if 0 in arrays.discrete and len(arrays.discrete) < len(names):
        raise UsageError(
            f"the first regressor sets the index's scale, and {quoted(names[0])} is discrete. "
            "Put a continuous one first."
        )


def _refuse_terms(error: _core.CoreError, names: Sequence[str], smoothed: Sequence[str]) -> None:
    code, _, details = error.args
    if code == "explained_term":
        problem = (
            f"{quoted(names[details['column']])} is a function of {listed(smoothed)}, so its "
            "coefficient cannot be told from the curve. Leave it out, or raise a tiny bandwidth"
        )
    elif code == "collinear_terms":
        terms = listed(names[at] for at in details["columns"])
        problem = f"the terms {terms} are collinear. Leave one out"
    elif code == "discrete_index":
        problem = (
            f"an index needs a continuous regressor, and none of {listed(names)} has more than "
            "five numeric values. Add one, and put it first"
        )
    else:
        return
    raise DataError(f"{problem}.") from None
