"""Against statsmodels and scikit-learn, through fixtures/kernel.json."""

import json

import numpy as np
import pytest

from kernelts import kernel_regression, kernel_ridge
from support import ROOT, card_example, close

FIXTURE = json.loads((ROOT / "fixtures" / "kernel.json").read_text())


def smoother_cases(key):
    return [(design, case) for design in FIXTURE["smoother"] for case in design[key]]


@pytest.mark.parametrize(("design", "case"), smoother_cases("fixed"))
def test_fixed_bandwidths_match_statsmodels(design, case):
    result = kernel_regression(
        design["x"], design["y"], case["bandwidth"], case["kind"], x_test=design["x_test"]
    )
    close(result["fitted"], case["fitted"])
    close(result["predicted"], case["predicted"])
    close(result["cv_criterion"], case["cv_criterion"], 1e-10)
    close(result["effective_df"], case["effective_df"], 1e-10)


@pytest.mark.parametrize(("design", "case"), smoother_cases("fixed")[:6])
def test_the_block_criterion_matches_its_formula(design, case):
    x = np.array(design["x"])
    multiple = case["bandwidth"][0] / (1.06 * x.std() * len(x) ** -0.2)
    result = kernel_regression(
        x,
        design["y"],
        kind=case["kind"],
        bandwidth_method="block_cv",
        block=FIXTURE["block"],
        search_range=(multiple, 2 * multiple),
    )
    bandwidth, criterion = result["curve"][0]
    close(bandwidth, case["bandwidth"], 1e-12)
    close(criterion, case["block_criterion"], 1e-10)


@pytest.mark.parametrize(("design", "case"), smoother_cases("optima"))
def test_the_search_is_never_worse_than_statsmodels(design, case):
    x, y, kind = design["x"], design["y"], case["kind"]
    at_theirs = kernel_regression(x, y, case["bandwidth"], kind)["cv_criterion"]
    close(at_theirs, case["cv_criterion"], 1e-10)
    ours = kernel_regression(x, y, kind=kind, bandwidth_method="loo_cv")
    assert ours["cv_criterion"] <= case["cv_criterion"] * (1 + 1e-11)


def test_the_published_example():
    x, y, rng = card_example()
    fixed = kernel_regression(x, y, bandwidth=0.4)
    assert (round(fixed["effective_df"], 1), round(fixed["cv_criterion"], 4)) == (7.4, 0.3195)
    for method, figures in (
        ("loo_cv", (0.029, 82.8, True, None)),
        ("block_cv", (0.096, 26.4, False, 7)),
    ):
        result = kernel_regression(x, y, bandwidth_method=method)
        rounded = round(result["bandwidth"][0], 3), round(result["effective_df"], 1)
        assert (*rounded, result["bandwidth_at_boundary"], result["block"]) == figures

    x = rng.standard_normal((400, 3))
    y = np.sin(x[:, 0]) + 0.5 * x[:, 1] ** 2 - x[:, 2] + 0.3 * rng.standard_normal(400)
    x_test = rng.standard_normal((50, 3))
    exact = kernel_ridge(x, y, alpha=0.5, x_test=x_test)
    random = kernel_ridge(x, y, alpha=0.5, x_test=x_test, rff_features=1000, seed=1)
    assert (round(exact["gamma"], 3), random["n_rff_features"]) == (0.333, 1000)
    assert (len(random["coef"]), "dual_coef" in random, "coef" in exact) == (1000, False, False)
    assert np.sqrt(np.mean((random["predicted"] - exact["predicted"]) ** 2)) < 0.1
