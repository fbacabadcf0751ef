"""The settings of kernel regression, and the combinations that it refuses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from kernelts import _core
from kernelts.errors import UsageError, counted, quoted
from kernelts.limits import MAX_DISCRETE_REGRESSORS
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays, Levels
from kernelts.models.intervals import BAND_COLUMNS, PREDICTION_COLUMNS, IntervalSettings

# In order of degree.
KINDS = ("nadaraya_watson", "local_linear", "local_quadratic", "local_cubic")
KERNELS = ("gaussian", "epanechnikov", "uniform", "triangular", "quartic", "fourth_order")
SEARCHES = ("auto", "loo_cv", "block_cv", "gcv", "aicc")
RULES = ("plugin", "silverman", "scott")
_UNIFORM_COLUMNS = ("uniform_lower", "uniform_upper")
_WIDEST_SEARCH_RANGE = (1e-12, 1e12)


@dataclass(frozen=True)
class SmootherSettings:
    degree: int
    kernel: str
    method: str
    bandwidth: list[float] | None
    block: int | Literal["auto"] | None
    search_range: tuple[float, float] | None
    whiten: bool
    one_sided: bool
    derivative_order: int
    intervals: IntervalSettings
    uniform: bool
    # To whiten by, in place of the data's own.
    correlation: list[list[float]] | None = None

    def columns(self, names: Sequence[str], discrete: Mapping[int, Levels]) -> list[str]:
        """What these settings add to each row, in order."""
        bands = [*BAND_COLUMNS, *_UNIFORM_COLUMNS * self.uniform] if self.intervals.bands else []
        columns = [*bands, *PREDICTION_COLUMNS * self.intervals.prediction_interval]
        for prefix in ("d", "d2")[: self.derivative_order]:
            for name in (name for column, name in enumerate(names) if column not in discrete):
                columns += [f"{prefix}_{name}", *(f"{prefix}_{name}_{band}" for band in bands)]
        return distinct(columns)


def distinct(columns: list[str]) -> list[str]:
    if repeated := [name for name in columns if columns.count(name) > 1]:
        raise UsageError(f"two results would be named {quoted(repeated[0])}. Rename a column.")
    return columns


def check_settings(
    caller: Caller,
    *,
    bandwidth: Sequence[object] | None = None,
    kind: str | None = None,
    degree: int | None = None,
    kernel: str | None = None,
    method: str | None = None,
    block: int | str | None = None,
    search_range: Sequence[object] | None = None,
    whiten: bool = False,
    one_sided: bool = False,
    derivative: bool = False,
    derivative_order: int | None = None,
    intervals: IntervalSettings | None = None,
    uniform: bool = False,
) -> SmootherSettings:
    """None stands for an argument that was not given."""
    if method is None:
        method = "fixed" if bandwidth is not None else "auto" if block is None else "block_cv"
    method = caller.choice("bandwidth_method", method, ("fixed", *SEARCHES, *RULES))
    mode, intervals = _mode(caller, method), intervals or IntervalSettings()
    if method == "fixed" and bandwidth is None:
        name = caller.name("bandwidth")
        raise UsageError(f"{mode} needs {name}. Give one, or choose it with auto or loo_cv.")
    if method != "fixed" and bandwidth is not None:
        caller.refuse_unused("bandwidth", mode, _mode(caller, "fixed"))
    if method not in SEARCHES and search_range is not None:
        caller.refuse_unused("search_range", mode, searches(caller))
    if method != "block_cv" and block is not None:
        caller.refuse_unused("block", mode, _mode(caller, "block_cv"))
    if one_sided and method in ("gcv", "aicc", "plugin"):
        _refuse_method(caller, method, f"is for two-sided fits, not {caller.name('one_sided')}")
    if uniform and not intervals.bands:
        caller.refuse_unused("uniform", "a fit without bands", caller.name("bands"))
    degree = _check_degree(caller, kind, degree)
    if method == "plugin" and degree != 1:
        _refuse_method(caller, method, f"is for local-linear fits, not degree {degree}")
    return SmootherSettings(
        degree=degree,
        kernel=caller.choice("kernel", "gaussian" if kernel is None else kernel, KERNELS),
        method=method,
        bandwidth=None if bandwidth is None else [_check_bandwidth(caller, h) for h in bandwidth],
        block=_check_block(caller, block),
        search_range=_check_search_range(caller, search_range),
        whiten=bool(whiten),
        one_sided=bool(one_sided),
        derivative_order=_check_derivative(caller, bool(derivative), derivative_order, degree),
        intervals=intervals,
        uniform=bool(uniform),
    )


def searches(caller: Caller) -> str:
    return f"{_mode(caller, SEARCHES[0])}, {', '.join(SEARCHES[1:-1])} or {SEARCHES[-1]}"


def _mode(caller: Caller, method: str) -> str:
    return caller.setting("bandwidth_method", method)


def _refuse_method(caller: Caller, method: str, reason: str) -> None:
    raise UsageError(f"{_mode(caller, method)} {reason}. Use auto or loo_cv.")


def _check_degree(caller: Caller, kind: str | None, degree: int | None) -> int:
    of_kind = KINDS.index(caller.choice("kind", "local_linear" if kind is None else kind, KINDS))
    if degree is None:
        return of_kind
    degree = caller.whole("degree", degree, 0, len(KINDS) - 1)
    if kind is not None and degree != of_kind:
        given = f"{caller.setting('kind', kind)} and {caller.setting('degree', degree)}"
        raise UsageError(f"{given} contradict each other. Use one of them.")
    return degree


def _check_derivative(caller: Caller, wanted: bool, order: int | None, degree: int) -> int:
    name = caller.name("derivative" if order is None else "derivative_order")
    order = int(wanted) if order is None else caller.whole("derivative_order", order, 1, 2)
    if order > degree:
        raise UsageError(
            f"{name} needs a local polynomial of degree {order} or more, and this one has degree "
            f"{degree}. Give {caller.setting('degree', order)} or, with less bias, {order + 1}."
        )
    return order


def _check_bandwidth(caller: Caller, given: object) -> float:
    """Zero is for a discrete regressor alone, which only the data can show."""
    value = caller.number("bandwidth", given, "a positive number")
    return value if value == 0 else caller.positive("bandwidth", given)


def _check_block(caller: Caller, block: int | str | None) -> int | Literal["auto"] | None:
    if block is None or block == "auto":
        return None if block is None else "auto"
    if isinstance(block, str) and not block.removeprefix("-").isdecimal():
        caller.reject("block", block, "auto, or a whole number")
    if block in (0, "0"):
        raise UsageError(
            f"{caller.setting('block', 0)} leaves out one row at a time. Use "
            f"{_mode(caller, 'loo_cv')} for that, or give {_mode(caller, 'block_cv')} a block "
            "of 1 or more."
        )
    return caller.whole("block", int(block[:30]) if isinstance(block, str) else block, 1, 10**9)


def _check_search_range(
    caller: Caller, given: Sequence[object] | None
) -> tuple[float, float] | None:
    if given is None:
        return None
    ends = [caller.positive("search_range", end) for end in given]
    lowest, highest = _WIDEST_SEARCH_RANGE
    if len(ends) != 2 or not lowest <= ends[0] < ends[1] <= highest:
        wanted = f"two ascending numbers between {lowest:g} and {highest:g}, such as 0.05,20"
        caller.reject("search_range", ",".join(map(str, given)), wanted)
    return ends[0], ends[1]


def for_data(caller: Caller, settings: SmootherSettings, arrays: Arrays) -> SmootherSettings:
    """The settings with a bandwidth for each regressor, unless the data contradict them."""
    continuous = len(arrays.names) - len(arrays.discrete)
    _check_counts(caller, continuous, len(arrays.discrete))
    _check_arrangement(caller, settings, arrays)
    if settings.method in RULES and arrays.discrete:
        _refuse_method(caller, settings.method, "has no rule for discrete regressors")
    if settings.method == "plugin" and continuous > 1:
        _refuse_method(caller, "plugin", f"is for one regressor, not {continuous}")
    having = counted(continuous, "continuous regressor")
    if settings.whiten and continuous < 2:
        caller.refuse_unused("whiten", having, "two or three")
    if settings.derivative_order and not continuous:
        caller.refuse_unused("derivative", having, "one or more")
    if settings.bandwidth is None:
        return settings
    return replace(settings, bandwidth=_for_each(caller, settings.bandwidth, arrays))


def _check_counts(caller: Caller, continuous: int, discrete: int) -> None:
    ridge, x = ("`kernelts ridge`", "-x") if caller.command_line else ("kernel_ridge", "x")
    for count, limit, kind in (
        (continuous, _core.MAX_SMOOTHED_REGRESSORS, "continuous"),
        (discrete, MAX_DISCRETE_REGRESSORS, "discrete"),
    ):
        if count > limit:
            raise UsageError(
                f"the smoother takes at most {limit} {kind} regressors, and {x} has {count}. "
                f"Use {ridge} for more."
            )


def _check_arrangement(caller: Caller, settings: SmootherSettings, arrays: Arrays) -> None:
    settings.intervals.check_arrangement(caller, arrays)
    if arrays.arrangement not in ("independent", "clustered"):
        return
    denial = caller.name("cluster" if arrays.arrangement == "clustered" else "independent")
    if settings.method == "block_cv":
        _refuse_method(caller, "block_cv", f"needs rows in time order, which {denial} denies")
    if settings.one_sided:
        name = caller.name("one_sided")
        raise UsageError(f"{name} needs rows in time order, which {denial} denies. Drop one.")


def _for_each(caller: Caller, given: list[float], arrays: Arrays) -> list[float]:
    count = len(arrays.names)
    if len(given) not in (1, count):
        raise UsageError(
            f"{caller.name('bandwidth')} has {len(given)} values for "
            f"{counted(count, 'regressor')}. Give one for all, or one for each."
        )
    each = given * (count // len(given))
    for column, value in enumerate(each):
        if column not in arrays.discrete:
            caller.positive("bandwidth", f"{value:g}")
        elif value > 1:
            wanted = f"from 0 to 1 for the discrete regressor {quoted(arrays.names[column])}"
            caller.reject("bandwidth", f"{value:g}", f"{wanted} (give one for each regressor)")
    return each
