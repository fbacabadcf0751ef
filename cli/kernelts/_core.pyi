from collections.abc import Callable
from typing import Any

from kernelts.models.engine import Arrays
from kernelts.models.ridge import RidgeSettings
from kernelts.models.smoother_settings import SmootherSettings

__all__ = [
    "LARGEST_VALUE",
    "MAX_SMOOTHED_REGRESSORS",
    "VERSION",
    "CoreError",
    "available_cores",
    "krls",
    "ridge",
    "smooth",
]

VERSION: str
LARGEST_VALUE: float
MAX_SMOOTHED_REGRESSORS: int

class CoreError(Exception):
    """Its arguments are a code, a message and a dict of details."""

def available_cores() -> int: ...
def smooth(
    arrays: Arrays,
    settings: SmootherSettings,
    threads: int,
    progress: Callable[[float | None], None] | None,
) -> dict[str, Any]: ...
def ridge(
    arrays: Arrays,
    settings: RidgeSettings,
    threads: int,
    progress: Callable[[float | None], None] | None,
) -> dict[str, Any]: ...
def krls(
    arrays: Arrays,
    settings: RidgeSettings,
    references: dict[int, int],
    threads: int,
    progress: Callable[[float | None], None] | None,
) -> dict[str, Any]: ...
