"""What every call into the core takes, and the wording of its common failures."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from kernelts import _core
from kernelts.errors import DataError, quoted
from kernelts.models.arguments import Caller

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"
Rows: TypeAlias = "NDArray[np.int64]"
Arrangement: TypeAlias = Literal["as_found", "in_time", "independent", "clustered"]
# Every model's result has `fitted`, the diagnostics of the common report and, for new rows,
# `predicted` and `extrapolated`. Further columns are in `training_columns` and `new_columns`.
Result: TypeAlias = Mapping[str, Any]
# Takes complete rows, and whether bands are wanted even if the settings have none.
# Gives `predicted`, `extrapolated` and `new_columns`.
Predictor: TypeAlias = Callable[[Floats, bool], Result]

_NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,3})?")


def arrangement_of(*, clustered: bool, independent: bool, timed: bool = False) -> Arrangement:
    if clustered:
        return "clustered"
    return "independent" if independent else "in_time" if timed else "as_found"


def level_key(label: str) -> tuple[int, Decimal | str]:
    """Equal for two spellings of one level. Numbers sort by value, and before words."""
    text = unicodedata.normalize("NFC", label.strip())
    return (0, Decimal(text)) if _NUMBER.fullmatch(text) else (1, text)


@dataclass(frozen=True)
class Levels:
    """A discrete regressor's values. Its column holds their codes or, if ordered, their ranks
    or their own numbers."""

    labels: list[str]
    ordered: bool = False

    def find(self, label: object) -> int | None:
        """The place of a level among `labels`, however it is spelled."""
        keys, key = [level_key(own) for own in self.labels], level_key(str(label))
        return keys.index(key) if key in keys else None


@dataclass(frozen=True)
class Arrays:
    """Complete rows in time order. Units, or clusters, follow one another."""

    x: Floats
    y: Floats
    names: Sequence[str]
    x_new: Floats | None = None
    unit_sizes: list[int] | None = None
    # Positive: a row of weight zero is among the new rows.
    weights: Floats | None = None
    arrangement: Arrangement = "as_found"
    # By column.
    discrete: dict[int, Levels] = field(default_factory=dict)
    # Whether anyone will read the further columns, such as standard errors, of the training rows.
    wants_training_columns: bool = True
    # Of the rows, then of the new rows. Without them, new rows come after all the others.
    time_ranks: Rows | None = None
    # Whether the result should have a `predictor`, if the model can keep its fit for more rows.
    wants_predictor: bool = False


@dataclass(frozen=True)
class Execution:
    caller: Caller
    threads: int
    progress: Callable[[float | None], None] | None = None


@contextmanager
def explaining(arrays: Arrays, fix: Callable[[str, dict[str, Any]], str]) -> Iterator[None]:
    """Turns the core's errors into DataErrors, ended by what the model's `fix` says for a code."""
    try:
        yield
    except _core.CoreError as error:
        code, message, details = error.args
        if code == "constant_regressor":
            name = quoted(arrays.names[details["column"]])
            message = f"regressor {name} is constant in the rows used. Leave it out of the model"
        elif code == "out_of_memory":
            needed, available = (f"{details[key] / 1e9:,.1f} GB" for key in ("needed", "available"))
            message = f"this job needs about {needed} of memory, and {available} is available"
        raise DataError(f"{message}. {fix(code, details)}".rstrip()) from None
