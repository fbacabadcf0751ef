"""A function for each command."""

import inspect
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from kernelts.api.calls import backtest_call, fit_call, forecast_call, load
from kernelts.api.keywords import function
from kernelts.api.models import table
from kernelts.api.result import Result
from kernelts.base.options import reject
from kernelts.base.report import Caution
from kernelts.estimators import ESTIMATORS
from kernelts.estimators.protocol import Estimator
from kernelts.workflows.backtest.options import Forecasting, Schedule, forecast_options
from kernelts.workflows.request import options_of

__all__ = [
    "Result",
    "additive",
    "backtest",
    "density",
    "density_ratio",
    "forecast",
    "kernel_regression",
    "kernel_ridge",
    "krls",
    "load",
    "partial_linear",
    "rd",
    "select_bandwidth",
    "single_index",
    "table",
    "varying_coef",
]

_ABOUT_DATA = (
    "With `data`, this is the command `{}`, and x, y and the other roles are terms or names of "
    "columns. Without it they are arrays, series or frames, whose rows must be complete and in "
    "time order. It returns a `kernelts.Result`."
)
_OWN_KEYWORDS = {
    "data": "A pandas or polars frame, an Arrow table, or the path of a file.",
    "x_test": "Rows to predict: regressors like x or, with data, a frame or a path.",
    "linear_test": "Without data, the linear terms in the rows of x_test.",
}
_DIAGONAL_KERNEL = Caution(
    "diagonal_kernel",
    "the kernel matrix is almost diagonal, so predictions at new rows will be near 0. The "
    "regressors are on too large a scale for --gamma: pass raw=False, or a smaller --gamma.",
)


def function_for(
    kind: type[Estimator],
    *positional: str,
    run: Callable[[type[Estimator], dict[str, Any]], Result] = fit_call,
    about: str = "",
    unset: Collection[str] = (),
) -> Callable[..., Result]:
    """`positional` has the arguments that may follow x and y without their names."""
    options = options_of(kind)
    takes = {"data": True, "x_test": "predict" in options, "linear_test": "linear" in options}
    own = {name: text for name, text in _OWN_KEYWORDS.items() if takes[name]}
    paragraphs = (inspect.getdoc(kind), _ABOUT_DATA.format(kind.command), about)
    first = [name for name in ("x", "y", "linear") if name in options]
    doc, names = "\n\n".join(filter(None, paragraphs)), [*first, *positional]
    return function(kind.function, doc, partial(run, kind), options, own, names, unset)


def _ridge_call(kind: type[Estimator], given: dict[str, Any]) -> Result:
    if given.keys() & {"data", "linear_part"} or not given.keys() & {"alpha", "gamma", "raw"}:
        return fit_call(kind, given)
    return fit_call(kind, {"alpha": 1.0, "raw": True} | given, {"is_diagonal": _DIAGONAL_KERNEL})


def _rd_call(kind: type[Estimator], given: dict[str, Any]) -> Result:
    if given.get("checks", True) not in (True, False):
        reject("checks", given["checks"], "True, which gives the result the table 'checks'")
    return fit_call(kind, given)


def _ratio_call(kind: type[Estimator], given: dict[str, Any]) -> Result:
    if "data" in given or "target" not in given:
        return fit_call(kind, given)
    if isinstance(given["target"], str):
        reject("target", given["target"], "true or false for each row, unless you pass data")
    return fit_call(kind, given | {"y": given["target"]})


kernel_regression = function_for(
    ESTIMATORS["smooth"], "bandwidth", "kind", "kernel", "bandwidth_method", "block", "x_test"
)
select_bandwidth = function_for(ESTIMATORS["select-bandwidth"])
kernel_ridge = function_for(
    ESTIMATORS["ridge"],
    *("alpha", "kernel", "gamma", "degree", "coef0", "rff_features", "seed", "x_test"),
    run=_ridge_call,
    about="Without `data`, giving any of alpha, gamma and raw brings the defaults of "
    "scikit-learn's KernelRidge for the others: alpha=1 and raw=True.",
    unset=("alpha", "raw"),
)
krls = function_for(ESTIMATORS["krls"], "lambda_", "sigma2", "x_test")
additive = function_for(ESTIMATORS["additive"])
partial_linear = function_for(ESTIMATORS["partial-linear"])
varying_coef = function_for(ESTIMATORS["varying-coef"])
single_index = function_for(ESTIMATORS["single-index"])
rd = function_for(ESTIMATORS["rd"], "cutoff", run=_rd_call)
density = function_for(ESTIMATORS["density"], "bandwidth")
density_ratio = function_for(ESTIMATORS["density-ratio"], "target", run=_ratio_call)
backtest = function(
    "backtest",
    f"{inspect.getdoc(Schedule)}\n\n{_ABOUT_DATA.format('backtest')}",
    backtest_call,
    forecast_options(Schedule),
    {"data": _OWN_KEYWORDS["data"]},
    ("x", "y"),
    unset=("linear_part",),
)
forecast = function(
    "forecast",
    f"{inspect.getdoc(Forecasting)}\n\nThis is the command `forecast`, and it needs `data`. "
    "It returns a `kernelts.Result`, whose `table()` has the dates and the forecasts.",
    forecast_call,
    forecast_options(Forecasting),
    {"data": _OWN_KEYWORDS["data"]},
    ("x", "y"),
    unset=("linear_part",),
)
