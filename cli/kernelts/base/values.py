"""Readers of options' values. Each takes text from the shell, or a value from Python."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

Reader: TypeAlias = Callable[[Any], Any]

_SIZE = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+) *(?:([kmgt])(i?b?)|b?)", re.IGNORECASE)


class Unsuitable(Exception):
    """Its text says what the value must be."""


def as_given(value: object) -> object:
    return value


def text(value: object) -> str:
    if not isinstance(value, str | int | float):
        raise Unsuitable("text")
    return str(value)


def texts(value: Any) -> tuple[str, ...]:
    is_many = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(map(text, value if is_many else [value]))


def conditions(value: Any) -> tuple[str, ...]:
    own = [value] if isinstance(value, str) else value
    if not isinstance(own, list | tuple) or not all(isinstance(text, str) for text in own):
        raise Unsuitable("a condition as text, such as 'age>30'")
    return tuple(own)


def choice(choices: Sequence[str]) -> Reader:
    def read(value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise Unsuitable(f"one of {', '.join(choices)}")
        return value

    return read


def number(wanted: str, is_allowed: Callable[[float], bool] = lambda _: True) -> Reader:
    def read(value: Any) -> float:
        with suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(own := float(value)) and is_allowed(own):
                return own
        raise Unsuitable(wanted)

    return read


finite = number("a finite number")
positive = number("a positive number", lambda value: value > 0)


def whole(low: int, high: int = 10**9) -> Reader:
    def read(value: Any) -> int:
        with suppress(TypeError, ValueError, OverflowError):
            own = int(value)
            if (isinstance(value, str) or own == value) and low <= own <= high:
                return own
        raise Unsuitable(f"a whole number from {low} to {high:,}")

    return read


def or_word(word: str, otherwise: Reader) -> Reader:
    def read(value: object) -> object:
        try:
            return word if isinstance(value, str) and value == word else otherwise(value)
        except Unsuitable as error:
            raise Unsuitable(f"{error}, or {word}") from None

    return read


def several(each: Reader) -> Reader:
    """One value or more, which in text have commas between them."""

    def read(value: Any) -> tuple[object, ...]:
        if isinstance(value, str):
            return tuple(map(each, value.split(",")))
        import numpy as np

        return tuple(map(each, np.ravel(np.array(value, dtype=object))))

    return read


def size(value: object) -> float:
    """In bytes. As in Slurm, 8G and 8GiB count in 1024s. 8GB counts in 1000s."""
    if isinstance(value, str) and (match := _SIZE.fullmatch(value.strip().lower())):
        digits, prefix, ending = match.groups()
        value = float(digits) * (1000 if ending == "b" else 1024) ** " kmgt".index(prefix or " ")
    return float(number("a size such as 8G or 500M", lambda own: own >= 1)(value))
