"""Kernel ridge from Python."""

from typing import Literal

from kernelts.api.inputs import Data, read_inputs
from kernelts.models import ridge
from kernelts.models.arguments import PYTHON

__all__ = ["kernel_ridge"]


def kernel_ridge(
    x: Data,
    y: Data,
    alpha: float | Literal["auto"] = 1.0,
    kernel: str = "rbf",
    gamma: float | None = None,
    degree: int = ridge.DEFAULT_DEGREE,
    coef0: float = ridge.DEFAULT_COEF0,
    rff_features: int | None = None,
    seed: int = 0,
    x_test: Data | None = None,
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
    return read_inputs(x, y, x_test).fit(ridge.fit, settings, threads)
