"""How ridge and KRLS are tuned and solved: the settings that they share, and their failures."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kernelts import _core
from kernelts.errors import DataError, UsageError
from kernelts.models.arguments import Caller
from kernelts.models.engine import Arrays

SOLVERS = ("auto", "dense", "iterative")
METHODS = ("auto", "loo_cv", "gcv", "block_cv")
_SIZE = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+) *(?:([kmgt])(i?b?)|b?)", re.IGNORECASE)


@dataclass(frozen=True)
class Solving:
    solver: str
    rff_features: int | None
    landmarks: int | None
    seed: int
    # In bytes.
    max_memory: float | None

    @property
    def approximation(self) -> str | None:
        """The argument that asked for an approximate fit."""
        return "rff_features" if self.rff_features else "landmarks" if self.landmarks else None


def check_solving(
    caller: Caller,
    *,
    solver: str,
    rff_features: int | None,
    landmarks: int | None,
    seed: int | None,
    max_memory: str | float | None,
) -> Solving:
    """None stands for an argument that was not given."""

    def count(argument: str, value: int | None) -> int | None:
        return None if value is None else caller.whole(argument, value, 1, 10**9)

    solving = Solving(
        solver=caller.choice("solver", solver, SOLVERS),
        rff_features=count("rff_features", rff_features),
        landmarks=count("landmarks", landmarks),
        seed=0 if seed is None else caller.whole("seed", seed, 0, 2**64 - 1),
        max_memory=None if max_memory is None else _bytes(caller, max_memory),
    )
    either = f"{caller.name('rff_features')} or {caller.name('landmarks')}"
    if solving.rff_features and solving.landmarks:
        raise UsageError(f"a fit has one approximation. Give {either}, not both.")
    if solving.approximation and solver != "auto":
        caller.refuse_unused("solver", caller.name(solving.approximation), "an exact fit")
    if seed is not None and not solving.approximation:
        caller.refuse_unused("seed", "the exact fit", either)
    return solving


def _bytes(caller: Caller, size: str | float) -> float:
    """As in Slurm, 8G and 8GiB count in 1024s. 8GB counts in 1000s."""
    wanted = "a size such as 8G or 500M"
    if not isinstance(size, str):
        number = caller.number("max_memory", size, wanted)
    elif match := _SIZE.fullmatch(size.strip().lower()):
        digits, prefix, ending = match.groups()
        base = 1000 if ending == "b" else 1024
        number = float(digits) * base ** " kmgt".index(prefix or " ")
    else:
        number = 0
    if number < 1:
        caller.reject("max_memory", size, wanted)
    return number


def check_method(
    caller: Caller, argument: str, method: str, block: int | None, *, given: str | None
) -> tuple[str, int | None]:
    """The criterion and its block. `given` is the setting that leaves nothing to tune, if any."""
    method = caller.choice(argument, method, METHODS)
    for name, is_set in ((argument, method != "auto"), ("block", block is not None)):
        if given and is_set:
            caller.refuse_unused(name, given, "a penalty that is left to auto")
    if block is None:
        return method, None
    if method not in ("auto", "block_cv"):
        mode, user = (caller.setting(argument, value) for value in (method, "block_cv"))
        caller.refuse_unused("block", mode, user)
    return "block_cv", caller.whole("block", block, 1, 10**9)


def check_blocks_apply(caller: Caller, method: str, arrays: Arrays) -> None:
    if method == "block_cv" and arrays.arrangement in ("independent", "clustered"):
        other = caller.name("cluster" if arrays.arrangement == "clustered" else "independent")
        raise UsageError(f"block_cv needs rows in time order, which {other} denies. Drop one.")


@contextmanager
def explaining_limits(caller: Caller, solving: Solving, kernel: str) -> Iterator[None]:
    """Words the core's refusals of a job that is too large, with the ways to make it smaller."""
    try:
        yield
    except _core.CoreError as error:
        code, message, details = error.args
        ways = _ways_to_shrink(caller, solving, kernel, is_for_memory=code == "out_of_memory")
        if code == "out_of_memory":
            needed, available = details["needed"], details["available"]
            is_own = available == solving.max_memory
            limit = f"{caller.name('max_memory')} allows" if is_own else "the machine has"
            message = f"this job needs about {_size(needed)} of memory, and {limit} "
            message += _size(available) + ("" if is_own else " available")
            if is_own:
                ways.insert(0, f"a larger {caller.name('max_memory')}")
        elif code not in ("too_many_rows_for_exact", "too_many_targets"):
            raise
        elif code == "too_many_targets":
            ways.insert(0, "fewer points")
        raise DataError(f"{message}. Use {', or '.join(ways)}.") from None


def _ways_to_shrink(
    caller: Caller, solving: Solving, kernel: str, *, is_for_memory: bool
) -> list[str]:
    if solving.approximation:
        return [f"a smaller {caller.name(solving.approximation)}"]
    with_rbf = "" if kernel == "rbf" else f" with {caller.setting('kernel', 'rbf')}"
    ways = [caller.setting("landmarks", 1000), caller.setting("rff_features", 1000) + with_rbf]
    helps = (is_for_memory and solving.solver == "dense") or (
        solving.solver != "auto" and kernel in ("linear", "polynomial")
    )
    return [caller.setting("solver", "auto"), *ways] if helps else ways


def _size(count: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:,.1f} {unit}"
    return f"{count:.0f} bytes"
