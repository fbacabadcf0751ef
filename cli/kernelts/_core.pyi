from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

__all__ = [
    "LARGEST_VALUE",
    "MAX_SMOOTHED_REGRESSORS",
    "VERSION",
    "CoreError",
    "Model",
    "available_cores",
    "benchmarks",
    "choose_landmarks",
    "common_bandwidth",
    "compare_forecasts",
    "examined_rows",
    "fit",
    "is_series",
    "landmark_candidates",
    "merge_moments",
    "part_moments",
    "part_sums",
    "restore",
    "solve_parts",
    "updated_forecasts",
]

_Floats: TypeAlias = NDArray[np.float64]
_Columns: TypeAlias = dict[str, _Floats]
_Record: TypeAlias = Mapping[str, Any]
# The tuned options, the parameters and the rows.
_Saved: TypeAlias = tuple[_Record, _Record, _Columns]
_Moments: TypeAlias = tuple[int, float, list[list[float]]]
# The core reads the attributes of these, whose classes belong to higher layers.
_Arrays: TypeAlias = object
_Execution: TypeAlias = object
_Frame: TypeAlias = object

VERSION: str
LARGEST_VALUE: float
MAX_SMOOTHED_REGRESSORS: int

class CoreError(Exception):
    """Its arguments are a code, a message and the details, if there are any."""

@final
class Model:
    def at(
        self,
        x: _Floats,
        time_ranks: NDArray[np.int64] | None,
        with_bands: bool,
        execution: _Execution,
    ) -> tuple[_Columns, int]: ...

def available_cores() -> int: ...
def fit(
    name: str,
    options: _Record,
    arrays: _Arrays,
    further_columns: bool,
    saved: bool,
    execution: _Execution,
) -> tuple[dict[str, Any], _Columns, Model, _Saved | None]: ...
def restore(
    name: str,
    options: _Record,
    variables: Sequence[_Record],
    parameters: _Record,
    rows: _Columns,
    execution: _Execution,
) -> Model: ...
def common_bandwidth(
    options: _Record, samples: Sequence[_Arrays], execution: _Execution
) -> dict[str, Any]: ...
def benchmarks(
    arrays: _Arrays,
    lags: _Floats,
    x: _Floats,
    new_lags: _Floats,
    spans: Sequence[Sequence[int]],
    execution: _Execution,
) -> _Columns: ...
def updated_forecasts(
    options: _Record,
    arrays: _Arrays,
    x: _Floats,
    spans: Sequence[Sequence[int]],
    execution: _Execution,
) -> _Columns: ...
def compare_forecasts(
    model: _Floats, benchmark: _Floats, periods: NDArray[np.int64], horizon: int
) -> dict[str, Any]: ...
def part_moments(arrays: _Arrays) -> _Moments: ...
def merge_moments(parts: Sequence[_Moments]) -> _Moments: ...
def landmark_candidates(x: _Floats, count: int, seed: int) -> list[int]: ...
def examined_rows(rows: int) -> list[int]: ...
def is_series(arrays: _Arrays, residuals: Sequence[float]) -> bool: ...
def choose_landmarks(
    frame: _Frame, candidates: _Floats, execution: _Execution
) -> tuple[list[int], _Floats]: ...
def part_sums(
    frame: _Frame, arrays: _Arrays, first: int, stretch: int | None, execution: _Execution
) -> _Floats: ...
def solve_parts(
    frame: _Frame, sums: _Floats, block: int | None, execution: _Execution
) -> tuple[dict[str, Any], _Saved]: ...
