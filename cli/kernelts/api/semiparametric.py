"""The semiparametric models from Python."""

from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from kernelts.api.inputs import Data, Selection, read_inputs
from kernelts.models import semiparametric
from kernelts.models.arguments import PYTHON
from kernelts.models.intervals import check_intervals
from kernelts.models.semiparametric import Kind, SemiparametricSettings
from kernelts.models.smoother_settings import check_settings

__all__ = ["partial_linear", "single_index", "varying_coef"]


class Options(TypedDict, total=False):
    """As for `kernel_regression`. `categorical` and `ordered` count the columns of `linear` after
    those of `x`."""

    bandwidth: ArrayLike | None
    kind: str
    degree: int | None
    kernel: str
    bandwidth_method: str | None
    block: int | Literal["auto"] | None
    search_range: Sequence[float] | None
    x_test: Data | None
    weights: Data | None
    categorical: Selection
    ordered: Selection
    cluster: Data | None
    panel: Data | None
    independent: bool
    bands: bool
    prediction_interval: bool
    se: str | None
    level: float | None
    threads: int | None


def partial_linear(
    x: Data, y: Data, linear: Data, *, linear_test: Data | None = None, **options: Unpack[Options]
) -> dict[str, Any]:
    """Fits y = linear @ b + g(x). The result has `coefficients`, and g as `curve`.

    `x_test` and `linear_test` together give rows to predict.
    """
    return _fit("partial_linear", x, y, linear, linear_test, **options)


def varying_coef(
    x: Data, y: Data, linear: Data, *, linear_test: Data | None = None, **options: Unpack[Options]
) -> dict[str, Any]:
    """Fits y = a(x) + linear @ b(x). The result has `coef_intercept` and `coef_<name>`.

    Columns of `linear` without names are linear1, linear2 and so on.
    """
    return _fit("varying_coef", x, y, linear, linear_test, **options)


def single_index(x: Data, y: Data, **options: Unpack[Options]) -> dict[str, Any]:
    """Fits y = g(x @ b) with b[0] = 1. The result has `coefficients`, `index` and `converged`."""
    return _fit("single_index", x, y, None, None, **options)


def _fit(
    model: Kind, x: Data, y: Data, linear: Data, linear_test: Data, **given: Any
) -> dict[str, Any]:
    for name in given.keys() - Options.__annotations__.keys():
        raise TypeError(f"{model}() got an unexpected keyword argument {name!r}")
    option = given.get

    def numbers(name: str) -> list[object] | None:
        return None if option(name) is None else np.ravel(given[name]).tolist()

    intervals = check_intervals(
        PYTHON,
        bands=option("bands", False),
        prediction_interval=option("prediction_interval", False),
        se=option("se"),
        level=option("level"),
        has_estimates=model != "varying_coef",
    )
    smoother = check_settings(
        PYTHON,
        bandwidth=numbers("bandwidth"),
        method=option("bandwidth_method"),
        search_range=numbers("search_range"),
        intervals=intervals,
        **{name: given[name] for name in ("kind", "degree", "kernel", "block") if name in given},
    )
    about_rows = ("x_test", "weights", "cluster", "panel", "independent", "categorical", "ordered")
    rows = {name: given[name] for name in about_rows if name in given}
    inputs = read_inputs(x, y, linear=linear, linear_test=linear_test, **rows)
    if model != "single_index" and not inputs.n_linear:
        PYTHON.reject("linear", linear, "at least one column")
    settings = SemiparametricSettings(model, smoother, inputs.n_linear)
    return inputs.fit(semiparametric.fit, settings, option("threads"))
