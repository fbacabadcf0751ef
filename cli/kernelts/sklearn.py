"""Estimators for scikit-learn's pipelines and searches, with the defaults of the commands."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.metrics import pairwise_distances_argmin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("kernelts.sklearn needs scikit-learn 1.6 or later. Install it.") from error

from kernelts.api.calls import fit_call
from kernelts.api.keywords import documented, is_default
from kernelts.base.errors import DataError, counted
from kernelts.base.types import Floats
from kernelts.estimators.protocol import Estimator
from kernelts.estimators.ridge import Ridge
from kernelts.estimators.smooth import Smooth
from kernelts.tables.frames import common_index
from kernelts.workflows.request import options_of

__all__ = ["KernelRegression", "KernelRidge"]

_ABOUT = (
    "\n\nRows are taken to be in time order, unless `independent` is set. A column that is "
    "constant in the training rows is left out. After `fit`, `result_` is the `kernelts.Result`."
)


class _Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    _kind: ClassVar[type[Estimator]]

    def __init_subclass__(cls, kind: type[Estimator] | None = None, **others: Any) -> None:
        """Its parameters are those options of `kind` that bear on a prediction."""
        if kind is not None:
            names = [name for name, own in kind.declared().items() if own.predicts]
            options = [options_of(kind)[name] for name in (*names, "independent", "threads")]
            cls._kind = kind
            cls.__init__ = _constructor({own.name: own.default for own in options})  # type: ignore[method-assign]
            helps = {own.name: own.help for own in options}
            cls.__doc__ = documented(f"{inspect.getdoc(cls)}{_ABOUT}", helps)
        super().__init_subclass__(**others)

    def fit(self, X: Any, y: Any, weights: Any = None) -> Self:
        """`weights` are relative, as for the commands. They are not counts of repeated rows."""
        common_index({"X": X, "y": y, "weights": weights})
        x, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2)
        self.varies_ = np.ptp(x, axis=0) > 0
        if not self.varies_.any():
            raise DataError(f"X is constant in all its {counted(len(x), 'sample')}.")
        options = options_of(self._kind)
        given = {
            name: own
            for name, own in self.get_params().items()
            if name in options and not is_default(own, options[name].default)
        }
        if np.size(given.get("bandwidth", ())) == len(self.varies_) > 1:
            given["bandwidth"] = np.ravel(given["bandwidth"])[self.varies_]
        x = x[:, self.varies_]
        if hasattr(self, "feature_names_in_"):
            x = pl.DataFrame(x, list(self.feature_names_in_[self.varies_]), orient="row")
        given |= {"x": x, "y": y} | ({} if weights is None else {"weights": weights})
        self.result_ = fit_call(self._kind, given)
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)[:, self.varies_]
        table = self.result_.predict(x, threads=self.threads)
        return self._completed(x, table["predicted"].to_numpy(writable=True))

    def _completed(self, x: Floats, predicted: Floats) -> Floats:
        return predicted


def _constructor(defaults: dict[str, Any]) -> Callable[..., None]:
    by_keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [
        inspect.Parameter(name, by_keyword, default=own) for name, own in defaults.items()
    ]
    itself = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    signature = inspect.Signature([itself, *parameters])

    def __init__(self: object, **given: Any) -> None:
        signature.bind(self, **given)
        vars(self).update(defaults | given)

    __init__.__signature__ = signature  # type: ignore[attr-defined]
    return __init__


class KernelRidge(_Regressor, kind=Ridge):
    """Kernel ridge regression, which standardizes X, centres y and tunes its penalty."""


class KernelRegression(_Regressor, kind=Smooth):
    """Local-linear regression in up to three regressors, which chooses its bandwidths.

    A row so far from the data that every kernel weight underflows gets the fitted value of the
    nearest training row, with a warning.
    """

    def _completed(self, x: Floats, predicted: Floats) -> Floats:
        if (is_empty := np.isnan(predicted)).any():
            # A dummy's parameter may be zero.
            widths = np.where(self.result_["bandwidth"] > 0, self.result_["bandwidth"], 1)
            rows = self.result_.table()[:, : x.shape[1]].to_numpy() / widths
            nearest = pairwise_distances_argmin(x[is_empty] / widths, rows)
            predicted[is_empty] = self.result_["fitted"][nearest]
        return predicted
