"""Searches on bins. A fixed bandwidth's criterion is exact, and is tested against plain sums."""

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize

from kernelts import kernel_regression

pytestmark = pytest.mark.slow
SHAPES = {
    "uniform": lambda rng, size: rng.uniform(-3, 3, size),
    "skewed": lambda rng, size: rng.lognormal(0, 0.7, size),
    "tied": lambda rng, size: rng.uniform(-3, 3, size).round(1),
}


def draw(shape, rows, columns):
    rng = np.random.default_rng(0)
    x = SHAPES[shape](rng, (rows, columns))
    return x, np.sin(x).sum(axis=1) + 0.5 * rng.standard_normal(rows), rng.uniform(0.5, 2, rows)


def exact_passes(fit):
    return fit["n_criterion_evaluations"] - fit["n_binned_evaluations"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("rows", "columns"), [(40_000, 1), (8000, 2)])
def test_a_search_on_bins_ends_at_the_exact_minimum(shape, rows, columns):
    x, y, weights = draw(shape, rows, columns)
    fit = kernel_regression(x, y, weights=weights, bandwidth_method="loo_cv")
    # Isolated rows make the criterion jump, and the search then runs on the rows.
    if shape != "skewed":
        assert fit["n_binned_evaluations"] > 20
        assert exact_passes(fit) <= 4 * (columns + 1)

    def at(steps):
        bandwidth = list(fit["bandwidth"] * np.exp(steps))
        return kernel_regression(x, y, bandwidth=bandwidth, weights=weights)

    same = at(np.zeros(columns))
    assert fit["cv_criterion"] == pytest.approx(same["cv_criterion"], rel=1e-10)
    np.testing.assert_allclose(fit["fitted"], same["fitted"], atol=1e-9)
    lowest = minimize(
        lambda steps: 1e3 * at(steps)["cv_criterion"] / fit["cv_criterion"],
        np.zeros(columns),
        method="L-BFGS-B",
        options={"eps": 1e-5, "maxiter": 2},
    )
    assert lowest.fun / 1e3 > 1 - 1e-6


def test_detail_too_fine_for_the_bins_is_still_found():
    x, y, _ = draw("uniform", 40_000, 1)
    wave = np.sin(400 * x[:, 0])
    fit = kernel_regression(x, y + wave)
    assert np.corrcoef(fit["fitted"] - np.sin(x[:, 0]), wave)[0, 1] > 0.9


@pytest.mark.parametrize("clusters", [0, 30, 4000])
def test_the_exact_passes_do_not_grow_with_the_rows(clusters):
    for rows in (40_000, 160_000):
        x, y, _ = draw("uniform", rows, 1)
        fit = kernel_regression(x, y, cluster=np.arange(rows) % clusters if clusters else None)
        assert exact_passes(fit) <= 6


def test_the_curve_says_which_values_are_exact():
    x, y, _ = draw("uniform", 40_000, 1)
    frame = pl.DataFrame({"x": x[:, 0], "y": y})
    fit = kernel_regression(data=frame, x="x", y="y", bandwidth_method="loo_cv")
    curve = fit.table("curve")
    assert curve["exact"].sum() == exact_passes(fit) < len(curve)
    for bandwidth, value, is_exact in curve.gather_every(6).vstack(curve.filter("exact")).rows():
        own = kernel_regression(x, y, bandwidth=bandwidth)["cv_criterion"]
        assert value == pytest.approx(own, rel=1e-10 if is_exact else 1e-3)


def test_large_clusters_are_left_out_as_in_plain_sums():
    x, y, _ = draw("uniform", 4000, 2)
    labels = np.arange(4000) % 4
    fit = kernel_regression(x, y, cluster=labels, search_range=(1, 1.001))
    errors = np.empty(4000)
    for label in range(4):
        own, bandwidth = labels == label, fit["bandwidth"]
        others = kernel_regression(x[~own], y[~own], bandwidth=bandwidth, x_test=x[own])
        errors[own] = y[own] - others["predicted"]
    assert fit["cv_criterion"] == pytest.approx(np.mean(errors**2), rel=1e-9)


def test_three_normal_regressors_are_searched_on_bins():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((12_000, 3))
    fit = kernel_regression(x, np.sin(x).sum(axis=1) + rng.standard_normal(len(x)))
    assert fit["n_binned_evaluations"] > exact_passes(fit)
