"""KRLS: its settings, its result, and the call that joins them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict, cast

from kernelts import _core
from kernelts.errors import DataError, UsageError, listed, quoted
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays, Execution, Levels
from kernelts.models.intervals import IntervalSettings
from kernelts.models.ridge import (
    PenalizedResult,
    RidgeSettings,
    fitting,
    is_auto,
    name_predictions,
    number_or_auto,
)
from kernelts.models.solving import Solving, check_method


class Effect(TypedDict):
    term: str
    type: str
    estimate: float
    se: float | None
    q25: float
    q50: float
    q75: float
    debiased: float | None
    debiased_se: float | None
    lower: float | None
    upper: float | None
    p_value: float | None


_Penalty = TypedDict("_Penalty", {"lambda": float})


class KrlsResult(PenalizedResult, _Penalty):
    """The pointwise effects are keys too, as `d_<term>`."""

    effects: list[Effect]
    references: dict[str, str]
    lambda_at_boundary: bool
    lambda_boundary_side: str | None
    sigma2: float
    sigma2_boundary_side: str | None


@dataclass(frozen=True)
class KrlsSettings:
    ridge: RidgeSettings
    sigma2: float | None
    # A level for some categorical terms. The others take their first.
    references: Mapping[str, object]


def _penalty(caller: Caller) -> str:
    return "lambda" if caller.command_line else "lambda_"


def check_settings(
    caller: Caller,
    solving: Solving,
    intervals: IntervalSettings,
    *,
    lambda_: float | str | None,
    lambda_method: str,
    block: int | None,
    sigma2: float | str | None,
    references: Mapping[str, object],
) -> KrlsSettings:
    """None stands for an argument that was not given."""
    penalty = number_or_auto(caller, _penalty(caller), lambda_)
    width = number_or_auto(caller, "sigma2", sigma2)
    if width is not None and not 1e-100 <= width <= 1e100:
        caller.reject("sigma2", sigma2, "between 1e-100 and 1e100")
    is_fixed = penalty is not None and not is_auto(sigma2)
    given = caller.setting(_penalty(caller), lambda_) if is_fixed else None
    method, block = check_method(caller, "lambda_method", lambda_method, block, given=given)
    gamma = None if width is None else 1 / width
    ridge = RidgeSettings(solving, intervals, penalty, method, block, gamma, is_auto(sigma2))
    return KrlsSettings(ridge, width, references)


def find_references(
    caller: Caller, settings: KrlsSettings, names: Sequence[str], discrete: Mapping[int, Levels]
) -> dict[int, int]:
    """The place of each categorical column's reference level."""
    places, option = dict.fromkeys(discrete, 0), caller.name("reference")
    for name, level in settings.references.items():
        if name not in names:
            raise UsageError(f"{option} names {quoted(name)}, which is not among {listed(names)}.")
        column = names.index(name)
        if column not in discrete:
            raise UsageError(
                f"{option} names {quoted(name)}, which is not categorical. "
                f"Name it in {caller.name('categorical')} too."
            )
        if (place := discrete[column].find(level)) is None:
            raise DataError(
                f"{quoted(name)} has no level {quoted(level)} in the rows used. "
                f"Give {option} one of {listed(discrete[column].labels)}."
            )
        places[column] = place
    return places


def terms_of(
    names: Sequence[str], discrete: Mapping[int, Levels], references: Mapping[int, int]
) -> list[str]:
    """The rows of the effects table, in the core's order."""
    terms = []
    for column, name in enumerate(names):
        if column in discrete:
            labels = enumerate(discrete[column].labels)
            terms += [f"{name}={label}" for place, label in labels if place != references[column]]
        else:
            terms.append(name)
    return terms


def fit(arrays: Arrays, settings: KrlsSettings, execution: Execution) -> KrlsResult:
    caller, ridge, names, discrete = execution.caller, settings.ridge, arrays.names, arrays.discrete
    references = find_references(caller, settings, names, discrete)
    with fitting(arrays, ridge, caller, _penalty(caller)):
        result = _core.krls(arrays, ridge, references, execution.threads, execution.progress)

    terms = terms_of(names, discrete, references)
    name_predictions(result, arrays, ridge, caller, _penalty(caller), terms)
    effects = [{"term": term, **row} for term, row in zip(terms, result["effects"], strict=True)]
    for rows in ("training_columns", "new_columns"):
        result[rows] = {f"d_{row['term']}": row.pop(rows) for row in effects} | result[rows]
    gamma, side = result.pop("gamma"), result.pop("alpha_boundary_side")
    opposite = {"lower": "upper", "upper": "lower", None: None}
    result.update(
        {"lambda": result.pop("alpha")},
        effects=effects,
        references={names[i]: discrete[i].labels[place] for i, place in sorted(references.items())},
        lambda_at_boundary=side is not None,
        lambda_boundary_side=side,
        sigma2=1 / gamma if ridge.tunes_gamma else settings.sigma2 or float(len(names)),
        sigma2_boundary_side=opposite[result.pop("gamma_boundary_side")],
        n_rff_features=ridge.solving.rff_features,
        n_landmarks=ridge.solving.landmarks,
    )
    return cast(KrlsResult, result)
