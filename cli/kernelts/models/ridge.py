"""Kernel ridge: its settings, its result, and the call that joins them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from kernelts import _core
from kernelts.errors import UsageError
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays, Execution, Floats, Result, explaining
from kernelts.models.intervals import IntervalSettings, interval_fix
from kernelts.models.solving import Solving, check_blocks_apply, check_method, explaining_limits

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

KERNELS = ("rbf", "laplacian", "polynomial", "linear")
DEFAULT_DEGREE = 3
DEFAULT_COEF0 = 1.0


class PenalizedResult(TypedDict):
    """What ridge and KRLS both give. Further columns, such as `se`, are keys too."""

    dual_coef: NotRequired[Floats]
    coef: NotRequired[Floats]
    fitted: Floats
    residual: Floats
    predicted: NotRequired[Floats]
    extrapolated: NotRequired[NDArray[np.bool_]]
    solver: str
    n_rff_features: int | None
    n_landmarks: int | None
    n_landmarks_used: int | None
    memory_forecast: int
    block: int | None
    cv_method: str
    cv_criterion: float
    cv_criterion_exact: bool
    n_criterion_evaluations: int
    effective_df: float
    effective_df_exact: bool
    se_type: str | None
    bands_exact: bool
    r_squared: float | None
    residual_autocorrelation: float | None


class RidgeResult(PenalizedResult):
    kernel: str
    gamma: float | None
    gamma_boundary_side: str | None
    alpha: float
    alpha_at_boundary: bool
    alpha_boundary_side: str | None
    standardized: bool


@dataclass(frozen=True)
class RidgeSettings:
    solving: Solving
    intervals: IntervalSettings
    alpha: float | None
    method: str
    block: int | None
    gamma: float | None
    tunes_gamma: bool
    kernel: str = "rbf"
    degree: int = DEFAULT_DEGREE
    coef0: float = DEFAULT_COEF0
    raw: bool = False
    posterior_sd: bool = False
    # In a saved model: whether tuning found serial correlation, which a fixed fit may not show.
    found_serial: bool = False

    @property
    def columns(self) -> list[str]:
        """What these settings add to each row, in order."""
        return self.intervals.columns + (["posterior_sd"] if self.posterior_sd else [])


def is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def number_or_auto(
    caller: Caller, argument: str, value: object, *, may_be_zero: bool = False
) -> float | None:
    """None for auto, or for an argument that was not given."""
    if value is None or is_auto(value):
        return None
    wanted = f"auto, or a {'number that is not negative' if may_be_zero else 'positive number'}"
    number = caller.number(argument, value, wanted)
    if number < 0 or (number == 0 and not may_be_zero):
        caller.reject(argument, value, wanted)
    return number


def check_settings(
    caller: Caller,
    solving: Solving,
    intervals: IntervalSettings,
    *,
    alpha: float | str,
    alpha_method: str,
    block: int | None,
    kernel: str,
    gamma: float | str | None,
    degree: int | None,
    coef0: float | None,
    raw: bool,
    posterior_sd: bool,
) -> RidgeSettings:
    """None stands for an argument that was not given."""
    kernel = caller.choice("kernel", kernel, KERNELS)
    for argument, value, users in (
        ("gamma", gamma, ("rbf", "laplacian", "polynomial")),
        ("degree", degree, ("polynomial",)),
        ("coef0", coef0, ("polynomial",)),
        ("rff_features", solving.rff_features, ("rbf",)),
    ):
        if value is not None and kernel not in users:
            user = " or ".join([caller.setting("kernel", users[0]), *users[1:]])
            caller.refuse_unused(argument, caller.setting("kernel", kernel), user)
    penalty = number_or_auto(caller, "alpha", alpha, may_be_zero=True)
    given = None if penalty is None or is_auto(gamma) else caller.setting("alpha", alpha)
    method, block = check_method(caller, "alpha_method", alpha_method, block, given=given)
    settings = RidgeSettings(
        solving=solving,
        intervals=intervals,
        alpha=penalty,
        method=method,
        block=block,
        gamma=number_or_auto(caller, "gamma", gamma),
        tunes_gamma=is_auto(gamma),
        kernel=kernel,
        degree=DEFAULT_DEGREE if degree is None else caller.whole("degree", degree, 1, 1000),
        coef0=DEFAULT_COEF0 if coef0 is None else caller.number("coef0", coef0),
        raw=bool(raw),
        posterior_sd=bool(posterior_sd),
    )
    _check_solver_applies(caller, settings)
    return settings


def _check_solver_applies(caller: Caller, settings: RidgeSettings) -> None:
    iterative = caller.setting("solver", "iterative")
    iterates = settings.solving.solver == "iterative"
    if iterates and settings.alpha == 0:
        raise UsageError(f"{iterative} needs a positive {caller.name('alpha')}, not 0.")
    if settings.coef0 < 0 and (iterates or settings.solving.landmarks):
        user = iterative if iterates else caller.name("landmarks")
        raise UsageError(f"{user} needs a {caller.name('coef0')} of 0 or more.")


def fit(arrays: Arrays, settings: RidgeSettings, execution: Execution) -> RidgeResult:
    with fitting(arrays, settings, execution.caller, "alpha"):
        result = _core.ridge(arrays, settings, execution.threads, execution.progress)
    name_predictions(result, arrays, settings, execution.caller, "alpha")
    result.update(
        kernel=settings.kernel,
        alpha_at_boundary=result["alpha_boundary_side"] is not None,
        n_rff_features=settings.solving.rff_features,
        n_landmarks=settings.solving.landmarks,
        standardized=not settings.raw,
    )
    return cast(RidgeResult, result)


def name_predictions(
    result: dict[str, Any],
    arrays: Arrays,
    settings: RidgeSettings,
    caller: Caller,
    penalty: str,
    terms: Sequence[str] = (),
) -> None:
    """Makes the core's predictor, if there is one, word its errors and name its effects."""
    if (kept := result.get("predictor")) is None:
        return

    def predictor(x: Floats, with_bands: bool) -> Result:
        with fitting(arrays, settings, caller, penalty):
            new = kept(x, with_bands)
        effects = {f"d_{term}": own for term, own in zip(terms, new.pop("effects"), strict=True)}
        return {**new, "new_columns": effects | new["new_columns"]}

    result["predictor"] = predictor


@contextmanager
def fitting(
    arrays: Arrays, settings: RidgeSettings, caller: Caller, penalty: str
) -> Iterator[None]:
    """Surrounds a call into the core. `penalty` is the argument that sets alpha."""
    settings.intervals.check_arrangement(caller, arrays)
    check_blocks_apply(caller, settings.method, arrays)

    def fix(code: str, _details: dict[str, Any]) -> str:
        return _fix(code, settings, caller, caller.name(penalty)) or interval_fix(code, caller)

    with explaining(arrays, fix), explaining_limits(caller, settings.solving, settings.kernel):
        yield


def _fix(code: str, settings: RidgeSettings, caller: Caller, alpha: str) -> str:
    standardize = "drop --raw" if caller.command_line else "pass raw=False"
    or_standardize = f", or {standardize}" if settings.raw else ""
    match code:
        case "insufficient_data" if settings.method == "block_cv":
            return f"Give more complete rows, or a smaller {caller.name('block')}."
        case "insufficient_data":
            return "Give more complete rows."
        case "constant_response":
            return "It has no effects to estimate."
        case "kernel_overflow":
            return f"Rescale the regressors, lower {caller.name('degree')}{or_standardize}."
        case "not_positive_definite" if settings.coef0 < 0:
            return f"Use a {caller.name('coef0')} of 0 or more, or a larger {alpha}."
        case "not_positive_definite":
            return f"Rows repeat or the kernel has low rank, so give a larger {alpha}" + (
                "." if settings.alpha == 0 else f"{or_standardize}."
            )
        case "not_converged":
            return f"Give a larger {alpha}, or {caller.setting('solver', 'dense')}."
        case "inaccurate_decomposition":
            return f"Give {alpha} a number, which needs no eigendecomposition."
    return ""
