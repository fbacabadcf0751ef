"""Kernel regression from Python."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from kernelts.api.inputs import Data, read_inputs
from kernelts.models import smoother
from kernelts.models.arguments import PYTHON

__all__ = ["kernel_regression"]


def kernel_regression(
    x: Data,
    y: Data,
    bandwidth: ArrayLike | None = None,
    kind: str = "local_linear",
    kernel: str = "gaussian",
    bandwidth_method: str | None = None,
    block: int | None = None,
    x_test: Data | None = None,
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
    return read_inputs(x, y, x_test).fit(smoother.fit, settings, threads)
