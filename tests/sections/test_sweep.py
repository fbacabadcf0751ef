"""Random options on awkward small data. A fit is refused in words, or it makes sense."""

import os

import numpy as np
import pandas as pd
import pytest

import kernelts
from kernelts.base.errors import DataError, UsageError

REGRESSORS = [
    lambda rng, n: rng.standard_normal(n),
    lambda rng, n: rng.lognormal(0, 2, n),
    lambda rng, n: rng.integers(0, 6, n).astype(float),
    lambda rng, n: np.append(rng.uniform(size=n - 1), 1e3),
    lambda rng, n: rng.uniform(size=n) + 10 * rng.integers(0, 2, n),
    lambda rng, n: rng.exponential(size=n) * rng.integers(0, 2, n),
    lambda rng, n: 1e9 + 1e-2 * rng.standard_normal(n),
]
MODELS = ["kernel_regression"] * 3 + [
    "partial_linear",
    "varying_coef",
    "single_index",
    "kernel_ridge",
    "krls",
]


def draw(seed):
    rng = np.random.default_rng(seed)
    rows, name = rng.choice([15, 40, 120]), rng.choice(MODELS)
    data = pd.DataFrame(
        {own: REGRESSORS[rng.integers(len(REGRESSORS))](rng, rows) for own in "abc"}
    )
    eta = np.sin(4 * data.a.rank(pct=True)) + data.c.rank(pct=True) - 1
    family = (
        "gaussian" if name == "varying_coef" else rng.choice(["gaussian", "binomial", "poisson"])
    )
    data["y"] = {
        "gaussian": 1e3 * (eta + rng.choice([0.05, 1]) * rng.standard_t(3, rows)),
        "binomial": rng.binomial(1, 1 / (1 + np.exp(-rng.choice([1, 6]) * eta))),
        "poisson": rng.poisson(np.exp(eta + rng.choice([-1, 4]))),
    }[family]
    data["w"], data["firm"] = rng.lognormal(size=rows), rng.integers(0, 12, rows)
    options = {"y": "y", "x": ["a", "b"][: 2 if name == "single_index" else rng.integers(1, 3)]}
    options |= {"bands": True, "threads": 1} | (
        {} if name == "varying_coef" else {"family": family}
    )
    options |= {"cluster": "firm"} if rng.random() < 0.2 else {"independent": True}
    options |= {"weights": "w"} if rng.random() < 0.3 else {}
    options |= {"linear": "c"} if name in ("partial_linear", "varying_coef") else {}
    if name not in ("kernel_ridge", "krls") and rng.random() < 0.3:
        options |= {
            "kernel": rng.choice(["epanechnikov", "quartic"]),
            "degree": int(rng.integers(3)),
        }
    return getattr(kernelts, name), data, options


@pytest.mark.parametrize("seed", range(int(os.environ.get("KERNELTS_SWEEP", "60"))))
def test_a_fit_makes_sense(seed):
    model, data, options = draw(seed)
    try:
        fit = model(data=data, **options)
    except (DataError, UsageError) as error:
        # Only the smallest or a degenerate sample may be refused.
        assert len(data) == 15 or any(word in str(error) for word in ("index", "function of"))  # noqa: PT017
        return
    codes, (low, high) = {own["code"] for own in fit["warnings"]}, (data.y.min(), data.y.max())
    assert 0 <= fit["effective_df"] < len(data)
    assert fit["cv_criterion"] >= 0
    assert np.isfinite(fit["fitted"]).all()
    assert (abs(fit["fitted"] - (low + high) / 2) <= 1.5 * (high - low) + 1).all()
    columns = fit.table().select_dtypes("number")
    assert columns.notna().all(axis=None) or "undetermined" in codes
    if "lower" in fit:
        widths = (fit["upper"] - fit["lower"])[np.isfinite(fit["lower"])]
        assert (widths >= 0).all()
        assert codes or len(data) == 15 or 0 < np.median(widths) < 3 * (high - low)

    shuffled, tolerance = data.sample(frac=1, random_state=0), 1e-3 * (high - low)
    again = model(data=shuffled, **options)["fitted"]
    assert abs(again - fit["fitted"][shuffled.index]).max() <= 1e-3 * tolerance
    if len(options["x"]) > 1 and model is not kernelts.single_index:
        swapped = model(data=data, **options | {"x": ["b", "a"]})
        assert abs(swapped["fitted"] - fit["fitted"]).max() <= tolerance
