"""The Python functions."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from kernelts import _core
from kernelts.errors import DataError
from kernelts.models import ridge, smoother
from kernelts.models.arguments import PYTHON
from kernelts.models.engine import Arrays, Execution, Floats


def kernel_regression(
    x: ArrayLike,
    y: ArrayLike,
    bandwidth: ArrayLike | None = None,
    kind: str = "local_linear",
    kernel: str = "gaussian",
    bandwidth_method: str | None = None,
    block: int | None = None,
    x_test: ArrayLike | None = None,
    *,
    search_range: Sequence[float] | None = None,
    threads: int | None = None,
) -> smoother.SmootherResult:
    """Estimates E[y | x] in one to three regressors, with rows in time order.

    `bandwidth` is one value for all columns or one for each, in the columns' units. Without it,
    `bandwidth_method` chooses one: "block_cv" (the default) or "loo_cv". `x_test` adds
    `predicted` and `extrapolated` to the result. The other arguments are the options of
    `kernelts smooth`.
    """
    settings = smoother.check_settings(
        PYTHON,
        bandwidth=None if bandwidth is None else np.ravel(bandwidth).tolist(),
        kind=kind,
        kernel=kernel,
        method=bandwidth_method,
        block=block,
        search_range=None if search_range is None else np.ravel(search_range).tolist(),
    )
    return smoother.fit(_arrays(x, y, x_test), settings, Execution(PYTHON, PYTHON.threads(threads)))


def kernel_ridge(
    x: ArrayLike,
    y: ArrayLike,
    alpha: float | Literal["auto"] = 1.0,
    kernel: str = "rbf",
    gamma: float | None = None,
    degree: int = ridge.DEFAULT_DEGREE,
    coef0: float = ridge.DEFAULT_COEF0,
    rff_features: int | None = None,
    seed: int = 0,
    x_test: ArrayLike | None = None,
    *,
    raw: bool = True,
    threads: int | None = None,
) -> ridge.RidgeResult:
    """Solves (K + alpha I) a = y, as scikit-learn's KernelRidge does.

    `raw=False` standardizes x and centres y first, and `alpha="auto"` chooses the penalty by
    leave-one-out error: together they are the defaults of `kernelts ridge`. `x_test` adds
    `predicted` and `extrapolated` to the result.
    """
    settings = ridge.check_settings(
        PYTHON,
        alpha=alpha,
        kernel=kernel,
        gamma=gamma,
        degree=None if degree == ridge.DEFAULT_DEGREE else degree,
        coef0=None if coef0 == ridge.DEFAULT_COEF0 else coef0,
        rff_features=rff_features,
        seed=None if seed == 0 else seed,
        raw=raw,
    )
    return ridge.fit(_arrays(x, y, x_test), settings, Execution(PYTHON, PYTHON.threads(threads)))


def _arrays(x: ArrayLike, y: ArrayLike, x_test: ArrayLike | None) -> Arrays:
    regressors, response = _matrix("x", x), _matrix("y", y)
    rows, columns = regressors.shape
    if response.shape != (rows, 1):
        raise DataError(f"y must have one value for each of x's {rows} rows, not {np.shape(y)}.")
    x_new = None if x_test is None else _matrix("x_test", x_test)
    if x_new is not None and x_new.shape[1] != columns:
        raise DataError(f"x_test must have the {columns} columns of x, not {x_new.shape[1]}.")
    return Arrays(regressors, response[:, 0], [f"x[:, {j}]" for j in range(columns)], x_new)


def _matrix(name: str, values: ArrayLike) -> Floats:
    try:
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        array = np.require(values, np.float64, ["A", "E"])
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold real numbers: {error}.") from None
    if np.ma.is_masked(values):
        raise DataError(f"{name} has masked values. Drop or fill those rows.")
    if array.ndim not in (1, 2):
        raise DataError(f"{name} must have one or two dimensions, not {array.ndim}.")
    matrix = array if array.ndim == 2 else array[:, np.newaxis]
    usable = np.abs(matrix) <= _core.LARGEST_VALUE
    if not usable.all():
        row, column = np.argwhere(~usable)[0]
        raise DataError(
            f"{name} holds {matrix[row, column]} in row {row}. Values must be finite and at most "
            f"{_core.LARGEST_VALUE:g} in size, so drop or fill that row."
        )
    return matrix
