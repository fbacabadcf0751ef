"""Kernel ridge and KRLS from Python."""

from collections.abc import Mapping
from typing import Literal

from kernelts.api.inputs import Data, Selection, read_inputs
from kernelts.models import krls as krls_model
from kernelts.models import ridge
from kernelts.models.arguments import PYTHON
from kernelts.models.intervals import check_intervals
from kernelts.models.solving import check_solving

__all__ = ["kernel_ridge", "krls"]


def kernel_ridge(
    x: Data,
    y: Data,
    alpha: float | Literal["auto"] = 1.0,
    kernel: str = "rbf",
    gamma: float | Literal["auto"] | None = None,
    degree: int = ridge.DEFAULT_DEGREE,
    coef0: float = ridge.DEFAULT_COEF0,
    rff_features: int | None = None,
    seed: int = 0,
    x_test: Data | None = None,
    *,
    raw: bool = True,
    alpha_method: str = "auto",
    block: int | None = None,
    weights: Data | None = None,
    cluster: Data | None = None,
    panel: Data | None = None,
    independent: bool = False,
    categorical: Selection = None,
    bands: bool = False,
    prediction_interval: bool = False,
    posterior_sd: bool = False,
    se: str | None = None,
    level: float | None = None,
    solver: str = "auto",
    landmarks: int | None = None,
    max_memory: str | float | None = None,
    threads: int | None = None,
) -> ridge.RidgeResult:
    """Solves (K + alpha I) a = y, as scikit-learn's KernelRidge does.

    `raw=False` standardizes x and centres y first, and `alpha="auto"` cross-validates the penalty:
    together they are the defaults of `kernelts ridge`, whose options are the other arguments.
    `x_test` adds `predicted` and `extrapolated`, and intervals are then for its rows.
    """
    settings = ridge.check_settings(
        PYTHON,
        check_solving(
            PYTHON,
            solver=solver,
            rff_features=rff_features,
            landmarks=landmarks,
            seed=None if seed == 0 else seed,
            max_memory=max_memory,
        ),
        check_intervals(
            PYTHON, bands=bands, prediction_interval=prediction_interval, se=se, level=level
        ),
        alpha=alpha,
        alpha_method=alpha_method,
        block=block,
        kernel=kernel,
        gamma=gamma,
        degree=None if degree == ridge.DEFAULT_DEGREE else degree,
        coef0=None if coef0 == ridge.DEFAULT_COEF0 else coef0,
        raw=raw,
        posterior_sd=posterior_sd,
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
    )
    return inputs.fit(ridge.fit, settings, threads)


def krls(
    x: Data,
    y: Data,
    lambda_: float | Literal["auto"] = "auto",
    sigma2: float | Literal["auto"] | None = None,
    x_test: Data | None = None,
    *,
    lambda_method: str = "auto",
    block: int | None = None,
    weights: Data | None = None,
    cluster: Data | None = None,
    panel: Data | None = None,
    independent: bool = False,
    categorical: Selection = None,
    reference: Mapping[str | int, object] | None = None,
    bands: bool = False,
    prediction_interval: bool = False,
    se: str | None = None,
    level: float | None = None,
    solver: str = "auto",
    landmarks: int | None = None,
    rff_features: int | None = None,
    seed: int = 0,
    max_memory: str | float | None = None,
    threads: int | None = None,
) -> krls_model.KrlsResult:
    """Marginal effects by kernel regularized least squares, as `kernelts krls` estimates them.

    `result["effects"]` has a row for each regressor or category level, and `result["d_<term>"]`
    its pointwise effects. Unnamed columns are x1, x2 and so on. `reference` maps a column's name
    or index to a level. With `x_test`, the pointwise effects and intervals are for its rows.
    """
    inputs = read_inputs(
        x,
        y,
        x_test,
        weights=weights,
        cluster=cluster,
        panel=panel,
        independent=independent,
        categorical=categorical,
    )
    if not isinstance(reference, Mapping | None):
        PYTHON.reject("reference", reference, "a dict from a column to its level")
    by_index: dict[str | int, str] = dict(enumerate(inputs.sample.names))
    settings = krls_model.check_settings(
        PYTHON,
        check_solving(
            PYTHON,
            solver=solver,
            rff_features=rff_features,
            landmarks=landmarks,
            seed=None if seed == 0 else seed,
            max_memory=max_memory,
        ),
        check_intervals(
            PYTHON,
            bands=bands,
            prediction_interval=prediction_interval,
            se=se,
            level=level,
            has_estimates=True,
        ),
        lambda_=lambda_,
        lambda_method=lambda_method,
        block=block,
        sigma2=sigma2,
        references={by_index.get(key, str(key)): own for key, own in (reference or {}).items()},
    )
    return inputs.fit(krls_model.fit, settings, threads)
