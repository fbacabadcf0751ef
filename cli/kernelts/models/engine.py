"""What every call into the core takes, and the wording of its common failures."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from kernelts import _core
from kernelts.errors import DataError, quoted
from kernelts.models.arguments import Caller

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Floats: TypeAlias = "NDArray[np.float64]"


@dataclass(frozen=True)
class Levels:
    """A discrete regressor's values. Its column holds their codes or, if ordered, their ranks
    or their own numbers."""

    labels: list[str]
    ordered: bool = False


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
    arrangement: Literal["as_found", "in_time", "independent", "clustered"] = "as_found"
    # By column.
    discrete: dict[int, Levels] = field(default_factory=dict)
    # Whether anyone will read the further columns, such as standard errors, of the training rows.
    wants_training_columns: bool = True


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
