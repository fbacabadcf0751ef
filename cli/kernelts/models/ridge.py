"""Kernel ridge: its settings, its result, and the call that joins them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from kernelts import _core
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays, Execution, Floats, explaining

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

KERNELS = ("rbf", "laplacian", "polynomial", "linear")
DEFAULT_DEGREE = 3
DEFAULT_COEF0 = 1.0


class RidgeResult(TypedDict):
    dual_coef: NotRequired[Floats]
    coef: NotRequired[Floats]
    fitted: Floats
    residual: Floats
    predicted: NotRequired[Floats]
    extrapolated: NotRequired[NDArray[np.bool_]]
    kernel: str
    gamma: float | None
    alpha: float
    alpha_at_boundary: bool
    alpha_boundary_side: str | None
    n_rff_features: int | None
    standardized: bool
    solver: str
    cv_criterion: float
    effective_df: float
    n_criterion_evaluations: int
    r_squared: float | None
    residual_autocorrelation: float | None


@dataclass(frozen=True)
class RidgeSettings:
    kernel: str
    alpha: float | None
    gamma: float | None
    degree: int
    coef0: float
    rff_features: int | None
    seed: int
    raw: bool


def check_settings(
    caller: Caller,
    *,
    alpha: float | str,
    kernel: str,
    gamma: float | None,
    degree: int | None,
    coef0: float | None,
    rff_features: int | None,
    seed: int | None,
    raw: bool,
) -> RidgeSettings:
    """None stands for an argument that was not given."""
    kernel = caller.choice("kernel", kernel, KERNELS)
    for argument, value, users in (
        ("gamma", gamma, ("rbf", "laplacian", "polynomial")),
        ("degree", degree, ("polynomial",)),
        ("coef0", coef0, ("polynomial",)),
        ("rff_features", rff_features, ("rbf",)),
    ):
        if value is not None and kernel not in users:
            user = " or ".join([caller.setting("kernel", users[0]), *users[1:]])
            caller.refuse_unused(argument, caller.setting("kernel", kernel), user)
    if rff_features is not None:
        rff_features = caller.whole("rff_features", rff_features, 1, 10**9)
    elif seed is not None:
        user = caller.name("rff_features")
        caller.refuse_unused("seed", "the exact fit, which draws nothing", user)
    return RidgeSettings(
        kernel=kernel,
        alpha=_check_alpha(caller, alpha),
        gamma=None if gamma is None else caller.positive("gamma", gamma),
        degree=DEFAULT_DEGREE if degree is None else caller.whole("degree", degree, 1, 1000),
        coef0=DEFAULT_COEF0 if coef0 is None else caller.number("coef0", coef0),
        rff_features=rff_features,
        seed=0 if seed is None else caller.whole("seed", seed, 0, 2**64 - 1),
        raw=bool(raw),
    )


def _check_alpha(caller: Caller, alpha: float | str) -> float | None:
    if isinstance(alpha, str) and alpha == "auto":
        return None
    wanted = "auto, or a number that is not negative"
    number = caller.number("alpha", alpha, wanted)
    if number < 0:
        caller.reject("alpha", alpha, wanted)
    return number


def fit(arrays: Arrays, settings: RidgeSettings, execution: Execution) -> RidgeResult:
    def fix(code: str, _details: dict[str, Any]) -> str:
        return _fix(code, settings, execution.caller)

    with explaining(arrays, fix):
        result = _core.ridge(arrays, settings, execution.threads, execution.progress)
    result.update(
        kernel=settings.kernel,
        alpha_at_boundary=result["alpha_boundary_side"] is not None,
        n_rff_features=settings.rff_features,
        standardized=not settings.raw,
        solver="dense" if settings.rff_features is None else "rff",
    )
    return cast(RidgeResult, result)


def _fix(code: str, settings: RidgeSettings, caller: Caller) -> str:
    alpha, features = caller.name("alpha"), caller.name("rff_features")
    standardize = "drop --raw" if caller.command_line else "pass raw=False"
    or_standardize = f", or {standardize}" if settings.raw else ""
    match code:
        case "insufficient_data":
            return "Give more complete rows."
        case "out_of_memory" if settings.rff_features is not None:
            return f"Use a smaller {features}."
        case "out_of_memory":
            with_rbf = (
                "" if settings.kernel == "rbf" else f" with {caller.setting('kernel', 'rbf')}"
            )
            return f"Approximate the fit by {caller.setting('rff_features', 1000)}{with_rbf}."
        case "kernel_overflow":
            return f"Rescale the regressors, lower {caller.name('degree')}{or_standardize}."
        case "not_positive_definite" if settings.coef0 < 0:
            return f"Use a {caller.name('coef0')} of 0 or more, or a larger {alpha}."
        case "not_positive_definite":
            return f"Rows repeat or the kernel has low rank, so give a larger {alpha}" + (
                "." if settings.alpha == 0 else f"{or_standardize}."
            )
        case "inaccurate_decomposition":
            return f"Give {alpha} a number, which needs no eigendecomposition."
    return ""
