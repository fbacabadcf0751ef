"""Checks on single arguments, worded for the command line or for Python."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from kernelts import _core
from kernelts.errors import UsageError, quoted
from kernelts.limits import MAX_THREADS


@dataclass(frozen=True)
class Caller:
    """Who gave the arguments, which decides how a message spells them."""

    command_line: bool

    def name(self, argument: str) -> str:
        return f"--{argument.replace('_', '-')}" if self.command_line else argument

    def setting(self, argument: str, value: object) -> str:
        return f"{self.name(argument)} {value}" if self.command_line else f"{argument}={value!r}"

    def reject(self, argument: str, value: object, wanted: str) -> NoReturn:
        raise UsageError(f"{self.name(argument)} must be {wanted}, not {quoted(value)}.")

    def refuse_unused(self, argument: str, mode: str, user: str) -> NoReturn:
        """Refuses an argument that `mode` would ignore and `user` would use."""
        name = self.name(argument)
        raise UsageError(
            f"{name} has no effect with {mode}; it is for {user}. Use that, or drop {name}."
        )

    def choice(self, argument: str, value: object, choices: Sequence[str]) -> str:
        if not isinstance(value, str) or value not in choices:
            self.reject(argument, value, f"one of {', '.join(choices)}")
        return value

    def number(self, argument: str, value: object, wanted: str = "a finite number") -> float:
        try:
            number = float(value)  # type: ignore[arg-type]
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            self.reject(argument, value, wanted)
        return number

    def positive(self, argument: str, value: object) -> float:
        number = self.number(argument, value, "a positive number")
        if number <= 0:
            self.reject(argument, value, "a positive number")
        return number

    def whole(self, argument: str, value: object, low: int, high: int) -> int:
        with suppress(TypeError, ValueError, OverflowError):
            number: int = int(value)  # type: ignore[call-overload]
            if number == value and low <= number <= high:
                return number
        self.reject(argument, value, f"a whole number from {low} to {high:,}")

    def threads(self, value: int | None) -> int:
        if value is not None:
            return self.whole("threads", value, 1, MAX_THREADS)
        # OpenMP allows a list, with a count for each level of nesting.
        limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        cores = _core.available_cores()
        return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


COMMAND_LINE = Caller(command_line=True)
PYTHON = Caller(command_line=False)
