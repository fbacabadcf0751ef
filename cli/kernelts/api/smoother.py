"""Kernel regression from Python."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from kernelts.api.inputs import Data, Selection, read_inputs
from kernelts.models import smoother
from kernelts.models.arguments import PYTHON
from kernelts.models.intervals import check_intervals
from kernelts.models.smoother_settings import check_settings

__all__ = ["kernel_regression"]


def kernel_regression(
    x: Data,
    y: Data,
    bandwidth: ArrayLike | None = None,
    kind: str = "local_linear",
    kernel: str = "gaussian",
    bandwidth_method: str | None = None,
    block: int | Literal["auto"] | None = None,
    x_test: Data | None = None,
    *,
    degree: int | None = None,
    search_range: Sequence[float] | None = None,
    derivative: bool = False,
    derivative_order: int | None = None,
    whiten: bool = False,
    one_sided: bool = False,
    weights: Data | None = None,
    categorical: Selection = None,
    ordered: Selection = None,
    cluster: Data | None = None,
    panel: Data | None = None,
    independent: bool = False,
    bands: bool = False,
    uniform: bool = False,
    prediction_interval: bool = False,
    se: str | None = None,
    level: float | None = None,
    threads: int | None = None,
) -> dict[str, Any]:
    """Estimates E[y | x] in up to three continuous regressors, with rows in time order.

    `bandwidth` is one value for all columns or one for each, in the columns' units. Without it,
    `bandwidth_method` chooses one, by default "auto". `x_test` adds `predicted` and `extrapolated`
    to the result. The other arguments are the options of `kernelts smooth`, and the columns that
    they add are keys of the result: at the rows of `x_test` if it is given, else at those of `x`.
    Columns without names are x1, x2 and so on, so their derivatives are `d_x1`, `d_x2`.
    """
    settings = check_settings(
        PYTHON,
        bandwidth=None if bandwidth is None else np.ravel(bandwidth).tolist(),
        kind=None if kind == "local_linear" else kind,
        degree=degree,
        kernel=kernel,
        method=bandwidth_method,
        block=block,
        search_range=None if search_range is None else np.ravel(search_range).tolist(),
        whiten=whiten,
        one_sided=one_sided,
        derivative=derivative,
        derivative_order=derivative_order,
        intervals=check_intervals(
            PYTHON, bands=bands, prediction_interval=prediction_interval, se=se, level=level
        ),
        uniform=uniform,
    )
    inputs = read_inputs(
        x,
        y,
        x_test,
        weights=weights,
        cluster=cluster,
        panel=panel,
        independent=independent,
        categorical=categorical,
        ordered=ordered,
    )
    return dict(inputs.fit(smoother.fit, settings, threads))
