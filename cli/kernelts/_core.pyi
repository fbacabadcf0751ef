from collections.abc import Callable, Sequence
from typing import Any

from kernelts.folder.parts import Frame, Landmarks, Moments
from kernelts.models.engine import Arrays, Floats, Rows
from kernelts.models.ridge import RidgeSettings
from kernelts.models.semiparametric import SemiparametricSettings
from kernelts.models.smoother_settings import SmootherSettings

__all__ = [
    "LARGEST_VALUE",
    "MAX_SMOOTHED_REGRESSORS",
    "VERSION",
    "CoreError",
    "apply_coefficients",
    "available_cores",
    "choose_landmarks",
    "common_bandwidth",
    "compare_forecasts",
    "krls",
    "landmark_candidates",
    "least_squares",
    "merge_moments",
    "part_moments",
    "part_sums",
    "predict_part",
    "ridge",
    "semiparametric",
    "smooth",
    "solve_parts",
]

VERSION: str
LARGEST_VALUE: float
MAX_SMOOTHED_REGRESSORS: int

class CoreError(Exception):
    """Its arguments are a code, a message and a dict of details."""

def available_cores() -> int: ...
def semiparametric(
    arrays: Arrays,
    settings: SemiparametricSettings,
    threads: int,
    progress: Callable[[float | None], None] | None,
) -> dict[str, Any]: ...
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
def common_bandwidth(
    samples: Sequence[Arrays],
    settings: SmootherSettings,
    threads: int,
    progress: Callable[[float | None], None] | None,
) -> dict[str, Any]: ...
def apply_coefficients(
    arrays: Arrays,
    settings: RidgeSettings,
    coefficients: Floats,
    references: dict[int, int] | None,
    threads: int,
) -> dict[str, Any]: ...
def least_squares(arrays: Arrays) -> tuple[Floats, float]: ...
def compare_forecasts(
    model: Floats, benchmark: Floats, periods: Rows, horizon: int
) -> dict[str, Any]: ...
def part_moments(arrays: Arrays) -> Moments: ...
def merge_moments(parts: Sequence[Moments]) -> Moments: ...
def landmark_candidates(rows: int, count: int, seed: int) -> list[int]: ...
def choose_landmarks(frame: Frame, candidates: Arrays, threads: int) -> Landmarks: ...
def part_sums(
    frame: Frame, arrays: Arrays, first: int, stretch: int | None, threads: int
) -> Floats: ...
def solve_parts(frame: Frame, sums: Floats, threads: int) -> dict[str, Any]: ...
def predict_part(
    frame: Frame, coefficients: list[float], x: Floats, threads: int
) -> dict[str, Any]: ...
