"""Kernel regression: its settings, its result, and the call that joins them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast

from kernelts import _core
from kernelts.errors import UsageError, counted
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays, Execution, Floats, explaining

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

KINDS = ("nadaraya_watson", "local_linear")  # In order of degree.
KERNELS = ("gaussian",)
METHODS = ("fixed", "loo_cv", "block_cv")
DEFAULT_SEARCH_RANGE = (0.05, 20.0)
_WIDEST_SEARCH_RANGE = (1e-12, 1e12)


class SmootherResult(TypedDict):
    fitted: Floats
    residual: Floats
    predicted: NotRequired[Floats]
    extrapolated: NotRequired[NDArray[np.bool_]]
    bandwidth: Floats
    bandwidth_method: str
    bandwidth_at_boundary: bool
    boundary_sides: list[str | None]
    block: int | None
    kind: str
    degree: int
    kernel: str
    cv_criterion: float
    effective_df: float
    n_criterion_evaluations: int
    curve: list[tuple[list[float], float]]
    r_squared: float | None
    residual_autocorrelation: float | None


@dataclass(frozen=True)
class SmootherSettings:
    kind: str
    kernel: str
    method: str
    bandwidth: list[float] | None
    block: int | None
    search_range: tuple[float, float]


def check_settings(
    caller: Caller,
    *,
    bandwidth: Sequence[object] | None,
    kind: str,
    kernel: str,
    method: str | None,
    block: int | None,
    search_range: Sequence[object] | None,
) -> SmootherSettings:
    def mode(method: str) -> str:
        return caller.setting("bandwidth_method", method)

    if method is None:
        method = "block_cv" if bandwidth is None else "fixed"
    method = caller.choice("bandwidth_method", method, METHODS)
    searches = f"{mode('loo_cv')} or block_cv"
    if method == "fixed" and bandwidth is None:
        name = caller.name("bandwidth")
        raise UsageError(f"{mode(method)} needs {name}. Give one, or choose it with {searches}.")
    if method != "fixed" and bandwidth is not None:
        caller.refuse_unused("bandwidth", mode(method), mode("fixed"))
    if method == "fixed" and search_range is not None:
        caller.refuse_unused("search_range", mode(method), searches)
    if block is not None:
        if method != "block_cv":
            caller.refuse_unused("block", mode(method), mode("block_cv"))
        if block == 0:
            raise UsageError(
                f"{caller.setting('block', 0)} leaves out one row at a time. "
                f"Use {mode('loo_cv')} for that, or give {mode(method)} a block of 1 or more."
            )
        block = caller.whole("block", block, 1, 10**9)
    return SmootherSettings(
        kind=caller.choice("kind", kind, KINDS),
        kernel=caller.choice("kernel", kernel, KERNELS),
        method=method,
        bandwidth=None
        if bandwidth is None
        else [caller.positive("bandwidth", h) for h in bandwidth],
        block=block,
        search_range=_check_search_range(caller, search_range),
    )


def _check_search_range(caller: Caller, given: Sequence[object] | None) -> tuple[float, float]:
    if given is None:
        return DEFAULT_SEARCH_RANGE
    ends = [caller.positive("search_range", end) for end in given]
    lowest, highest = _WIDEST_SEARCH_RANGE
    if len(ends) != 2 or not lowest <= ends[0] < ends[1] <= highest:
        wanted = f"two ascending numbers between {lowest:g} and {highest:g}, such as 0.05,20"
        caller.reject("search_range", ",".join(map(str, given)), wanted)
    return ends[0], ends[1]


def _for_regressors(settings: SmootherSettings, count: int, caller: Caller) -> SmootherSettings:
    if count > _core.MAX_SMOOTHED_REGRESSORS:
        ridge = "`kernelts ridge`" if caller.command_line else "kernel_ridge"
        raise UsageError(
            f"the smoother takes at most {_core.MAX_SMOOTHED_REGRESSORS} regressors, and "
            f"{'-x' if caller.command_line else 'x'} has {count}. Use {ridge} for more."
        )
    given = settings.bandwidth
    if given is None or len(given) == count:
        return settings
    if len(given) != 1:
        raise UsageError(
            f"{caller.name('bandwidth')} has {len(given)} values for "
            f"{counted(count, 'regressor')}. Give one for all, or one for each."
        )
    return replace(settings, bandwidth=given * count)


def fit(arrays: Arrays, settings: SmootherSettings, execution: Execution) -> SmootherResult:
    caller = execution.caller
    settings = _for_regressors(settings, len(arrays.names), caller)

    def fix(code: str, _details: dict[str, Any]) -> str:
        if code != "insufficient_data":
            return ""
        if settings.method != "block_cv":
            return "Give more complete rows."
        loo = caller.setting("bandwidth_method", "loo_cv")
        return f"Give more complete rows, a smaller {caller.name('block')}, or {loo}."

    with explaining(arrays, fix):
        result = _core.smooth(arrays, settings, execution.threads, execution.progress)
    result.update(
        bandwidth_method=settings.method,
        bandwidth_at_boundary=any(result["boundary_sides"]),
        kind=settings.kind,
        degree=KINDS.index(settings.kind),
        kernel=settings.kernel,
        n_criterion_evaluations=len(result["curve"]),
    )
    return cast(SmootherResult, result)
