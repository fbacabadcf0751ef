"""The columns of a table of models, in their order."""

from collections.abc import Sequence
from dataclasses import dataclass

from kernelts.workflows.comparison.earlier import Column, Earlier
from kernelts.workflows.comparison.least_squares import least_squares


@dataclass(frozen=True)
class Placed:
    column: Column
    # The place among the fits of the one that it belongs to. None for least squares.
    owner: int | None


def compare(fits: Sequence[Earlier], *, with_ols: bool) -> list[Placed]:
    """Fits that share their least squares have it once, after the last of them."""
    own = [(at, column) for at, fit in enumerate(fits) for column in fit.columns()]
    linear = [column for fit in fits for column in least_squares(fit)] if with_ols else []
    keys, placed = [_identity(column) for column in linear], []
    last = {key: place for place, key in enumerate(keys)}
    for place, (at, column) in enumerate(own):
        placed.append(Placed(column, at))
        if linear and last[keys[place]] == place:
            placed.append(Placed(linear[place], None))
    return placed


def _identity(column: Column) -> object:
    """The same whatever the order of the terms, which moves the last digits."""
    figures = {
        (own.term, f"{own.value or 0:.8g}", f"{own.se or 0:.6g}") for own in column.estimates
    }
    return column.response, column.errors, *column.group.items(), frozenset(figures)
