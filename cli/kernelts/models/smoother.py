"""Kernel regression: the call into the core, and its result."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, NotRequired, TypedDict, cast

from kernelts import _core
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays, Execution, Floats, Result, explaining
from kernelts.models.intervals import interval_fix
from kernelts.models.smoother_settings import KINDS, SmootherSettings, for_data

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Dependence(TypedDict):
    """What the selector found, or was told, about the errors."""

    kind: Literal["autoregression", "none", "clusters", "not_examined"]
    order: int | None
    coefficients: list[float] | None
    autocorrelation: float | None
    long_run_variance_ratio: float | None


class SmootherResult(TypedDict):
    """Derivatives, bands and prediction intervals are further keys, named like their columns."""

    fitted: Floats
    residual: Floats
    predicted: NotRequired[Floats]
    extrapolated: NotRequired[NDArray[np.bool_]]
    bandwidth: Floats
    bandwidth_method: str
    bandwidth_at_boundary: bool
    boundary_sides: list[str | None]
    search_range: tuple[float, float] | None
    block: int | None
    dependence: Dependence | None
    chased_noise: bool
    kind: str
    degree: int
    kernel: str
    whitening: list[list[float]] | None
    one_sided: bool
    se_type: str | None
    cv_criterion: float
    effective_df: float
    n_criterion_evaluations: int
    n_set_aside: int
    n_widened: int
    curve: list[tuple[list[float], float]]
    r_squared: float | None
    residual_autocorrelation: float | None


def fit(arrays: Arrays, settings: SmootherSettings, execution: Execution) -> SmootherResult:
    caller = execution.caller
    settings = for_data(caller, settings, arrays)
    names = settings.columns(arrays.names, arrays.discrete)
    explained = partial(explaining, arrays, lambda code, _: remedy(code, settings, caller))
    with explained():
        result = _core.smooth(arrays, settings, execution.threads, execution.progress)
    if kept := result.get("predictor"):

        def predictor(x: Floats, with_bands: bool) -> Result:
            with explained():
                new = kept(x, with_bands)
            return {**new, "new_columns": dict(zip(names, new["new_columns"], strict=True))}

        result["predictor"] = predictor
    return describe(result, settings, arrays, names)


def select_common(
    samples: Sequence[Arrays], settings: SmootherSettings, execution: Execution
) -> dict[str, Any]:
    """The keys of a result that tell of the bandwidth, for one that all the samples share."""
    caller = execution.caller
    settings = for_data(caller, settings, samples[0])
    with explaining(samples[0], lambda code, _: remedy(code, settings, caller)):
        found = _core.common_bandwidth(samples, settings, execution.threads, execution.progress)
    del found["process"], found["n_set_aside"]
    return found | {
        "bandwidth_method": settings.method,
        "bandwidth_at_boundary": any(found["boundary_sides"]),
        "n_criterion_evaluations": len(found["curve"]),
    }


def describe(
    result: dict[str, Any], settings: SmootherSettings, arrays: Arrays, names: list[str]
) -> SmootherResult:
    """Names the core's columns, and adds what the settings say."""
    for key in ("training_columns", "new_columns"):
        if result[key] is not None:
            result[key] = dict(zip(names, result[key], strict=True))
    result.update(
        bandwidth_method=settings.method,
        bandwidth_at_boundary=any(result["boundary_sides"]),
        dependence=_dependence(result.pop("process"), settings, arrays),
        kind=KINDS[settings.degree],
        degree=settings.degree,
        kernel=settings.kernel,
        one_sided=settings.one_sided,
        n_criterion_evaluations=len(result["curve"]),
    )
    return cast(SmootherResult, result)


def _dependence(
    process: tuple[list[float], list[float], float] | None,
    settings: SmootherSettings,
    arrays: Arrays,
) -> Dependence | None:
    if "auto" not in (settings.method, settings.block):
        return None
    if process is None:
        return Dependence(
            kind="clusters" if arrays.arrangement == "clustered" else "not_examined",
            order=None,
            coefficients=None,
            autocorrelation=None,
            long_run_variance_ratio=None,
        )
    coefficients, autocorrelations, ratio = process
    return Dependence(
        kind="autoregression" if coefficients else "none",
        order=len(coefficients),
        coefficients=coefficients,
        autocorrelation=autocorrelations[1] if coefficients else 0.0,
        long_run_variance_ratio=ratio,
    )


def remedy(code: str, settings: SmootherSettings, caller: Caller) -> str:
    if code == "insufficient_data" and settings.method == "block_cv":
        loo = caller.setting("bandwidth_method", "loo_cv")
        return f"Give more complete rows, a smaller {caller.name('block')}, or {loo}."
    if code == "insufficient_data":
        return "Give more complete rows."
    if code == "invalid_argument" and settings.method == "plugin":
        return f"Use {caller.setting('bandwidth_method', 'auto')}."
    if code == "invalid_argument" and settings.whiten:
        return f"Leave one of them out, or drop {caller.name('whiten')}."
    return interval_fix(code, caller)
