"""The operators and functions that work row by row. NaN is a missing value."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from kernelts import _core
from kernelts.base.errors import quoted
from kernelts.base.types import Flags, Floats
from kernelts.design.terms import COMPARISONS, LOGIC, Term

_OPERATIONS: dict[str, Callable[..., Floats]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"==": np.equal, "!=": np.not_equal, "<=": np.less_equal, ">=": np.greater_equal},
    **{"<": np.less, ">": np.greater, "negative": np.negative, "not": np.logical_not},
    **{"log": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs, "asinh": np.arcsinh},
    **{"floor": np.floor, "mod": np.mod, "and": np.minimum, "or": np.maximum},
}
# The value of one side that settles a condition, even if the other side is missing.
SETTLED_BY = {"and": 0.0, "or": 1.0}


def operate(kind: str, arguments: Sequence[Floats]) -> Floats:
    with np.errstate(all="ignore"):
        # Adding zero makes floats of truth values, and 0 of -0.
        values = _OPERATIONS[kind](*arguments) + 0.0
    for own in arguments:
        values[np.isnan(own)] = np.nan
    for own in arguments if kind in SETTLED_BY else ():
        values[own == SETTLED_BY[kind]] = SETTLED_BY[kind]
    return values


def faults(
    term: Term, arguments: Sequence[Floats], values: Floats
) -> Iterator[tuple[Flags, Callable[[int], str]]]:
    """The rows in which the term has no value though its arguments do, and what to say of one."""
    kind, last = term.kind, arguments[-1]

    def saying(place: int, problem: str, allowed: str) -> Callable[[int], str]:
        argument = term.arguments[place]
        condition = Term("", allowed, (argument, Term("0", "number"))).name
        fix = f", or leave such rows out with --where {quoted(condition)}" * bool(argument.columns)
        return lambda row: (
            f"{quoted(argument.name)} is {arguments[place][row]:g}, {problem}. Correct it{fix}."
        )

    if kind == "log":
        yield last <= 0, saying(0, "and log needs a positive value", ">")
    elif kind == "sqrt":
        yield last < 0, saying(0, "and a negative value has no sqrt", ">=")
    elif kind in ("/", "mod"):
        problem = f"so {quoted(term.name)} divides by zero"
        yield (last == 0) & ~np.isnan(arguments[0]), saying(1, problem, "!=")
    elif kind == "^":
        base, problem = arguments[0], f"so {quoted(term.name)}"
        yield (base == 0) & (last < 0), saying(0, f"{problem} divides by zero", "!=")
        yield (base < 0) & (last > np.floor(last)), saying(0, f"{problem} has no value", ">=")
    elif kind in LOGIC:
        yield from map(truth_fault, term.arguments, arguments)
    if kind not in (*COMPARISONS, *LOGIC):
        limit = f"{quoted(term.name)} is beyond the limit of {_core.LARGEST_VALUE:g}"
        yield np.abs(values) > _core.LARGEST_VALUE, lambda _: f"{limit}. Scale its columns down."


def truth_fault(term: Term, values: Floats) -> tuple[Flags, Callable[[int], str]]:
    return (
        (values != 0) & (values != 1) & ~np.isnan(values),
        lambda row: (
            f"{quoted(term.name)} is {values[row]:g}, and a condition must be 0 or 1. "
            "Compare it with something."
        ),
    )
