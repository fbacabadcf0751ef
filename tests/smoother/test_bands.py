import json

import numpy as np
import pytest

from kernelts import DataError, kernel_regression
from support import ROOT, autoregression, close, plain_weights

NPROBUST = json.loads((ROOT / "fixtures" / "bands.json").read_text())
GRID = np.linspace(-3, 3, 21)


@pytest.mark.parametrize("case", NPROBUST["cases"], ids=lambda case: str(list(case.values())[:3]))
def test_bands_match_nprobust(case):
    result = kernel_regression(
        NPROBUST["x"],
        NPROBUST["y"],
        x_test=NPROBUST["points"],
        bands=True,
        derivative=case["derivative"],
        cluster=NPROBUST["cluster"] if case["clustered"] else None,
        weights=NPROBUST["weights"] if case["weighted"] else None,
        **case["settings"],
    )
    assert result["se_type"] == ("cluster" if case["clustered"] else "robust")
    close(result["d_x1" if case["derivative"] else "predicted"], case["estimate"])
    for name in ("se", "debiased", "debiased_se"):
        close(result["d_x1_" * case["derivative"] + name], case[name])


@pytest.mark.parametrize(("axes", "kernel"), [(2, "gaussian"), (3, "gaussian"), (2, "triangular")])
def test_standard_errors_in_several_regressors_are_the_plain_sums(axes, kernel):
    rng, n, h = np.random.default_rng(0), 70, 0.9 if kernel == "gaussian" else 2.5
    x, weights = rng.uniform(-2, 2, (n, axes)), rng.uniform(0.5, 2, n)
    y = np.sin(x).sum(axis=1) + rng.normal(size=n)
    hat = plain_weights(x, x, h, 1, kernel, weights)
    residuals = y - hat @ y
    freedom = n - 2 * np.trace(hat) + weights @ hat**2 @ (1 / weights)
    variances = {
        "robust": (residuals / (1 - np.diag(hat))) ** 2,
        "classical": weights @ residuals**2 / freedom / weights,
    }
    for se, variance in variances.items():
        options = {"weights": weights, "bands": True, "derivative": True, "se": se}
        result = kernel_regression(x, y, h, kernel=kernel, **options)
        for prefix, estimand in (("", {}), ("d_x2_", {"axis": 1, "order": 1})):
            own, raised = (plain_weights(x, x, h, d, kernel, weights, **estimand) for d in (1, 2))
            close(result[f"{prefix}se"], np.sqrt(own**2 @ variance))
            close(result[f"{prefix}debiased"], raised @ y)
            close(result[f"{prefix}debiased_se"], np.sqrt(raised**2 @ variance))


@pytest.mark.parametrize(("se", "tolerance"), [("cluster", 1e-8), ("hac", 1e-3), ("robust", 1e-8)])
def test_many_targets_get_what_each_would_alone(se, tolerance):
    rng = np.random.default_rng(0)
    x = np.sort(rng.normal(size=3000))
    y = np.sin(x) + autoregression(rng, 3000, 0.6)
    cluster = rng.integers(0, 25, 3000) if se == "cluster" else None
    options = {"bands": True, "derivative": True, "se": se, "cluster": cluster}
    everywhere = kernel_regression(x, y, 0.3, **options)
    alone = kernel_regression(x, y, 0.3, x_test=x[::250], **options)
    for key in ("se", "debiased_se", "upper", "d_x1_se", "d_x1_lower"):
        close(everywhere[key][::250], alone[key], tolerance)


def sample(design, rng, n=500):
    x = np.linspace(-3, 3, n) if design == "hac" else rng.uniform(-3, 3, n)
    if design == "cluster":
        cluster = np.arange(n) % 40
        return x, 0.4 * (rng.normal(size=40)[cluster] + rng.normal(size=n)), cluster
    return x, (0.3 + abs(x) / 6) * autoregression(rng, n, 0.7 if design == "hac" else 0), None


@pytest.mark.parametrize("design", ["robust", "hac", "cluster"])
@pytest.mark.slow
def test_default_bands_cover(design):
    """The bounds allow for 60 replications. The benchmark has the full study."""
    rng, pointwise, uniform, kinds = np.random.default_rng(0), [], [], []
    for _ in range(60):
        x, errors, cluster = sample(design, rng)
        options = {"cluster": cluster, "bands": True, "uniform": True}
        band = kernel_regression(x, np.sin(x) + errors, x_test=GRID, **options)
        miss = abs(band["debiased"] - np.sin(GRID))
        pointwise.append(miss <= band["upper"] - band["debiased"])
        uniform.append((miss <= band["debiased"] - band["uniform_lower"]).all())
        kinds.append(band["se_type"])
    assert 0.89 < np.mean(pointwise) < 0.99
    assert np.mean(uniform) > 0.8
    assert kinds.count(design) > 55


@pytest.mark.parametrize("rho", [0, 0.7])
def test_prediction_intervals_cover_and_follow_the_noise(rho):
    rng, covered, widths = np.random.default_rng(0), [], []
    for _ in range(12):
        x = rng.uniform(-3, 3, 2500)
        y = np.sin(x) + (0.1 + (x + 3) / 6) * (np.exp(0.7 * autoregression(rng, 2500, rho)) - 1)
        result = kernel_regression(
            x[:500], y[:500], x_test=x[500:], prediction_interval=True, level=0.9
        )
        inside = (result["pi_lower"] <= y[500:]) & (y[500:] <= result["pi_upper"])
        sides = (x[500:] < -1, x[500:] > 1)
        covered.append([inside.mean(), *(inside[side].mean() for side in sides)])
        widths.append([(result["pi_upper"] - result["pi_lower"])[side].mean() for side in sides])
    overall, *by_side = np.mean(covered, axis=0)
    assert abs(overall - 0.9) < 0.02
    assert min(by_side) > 0.85
    assert np.divide(*np.mean(widths, axis=0)) < 0.5


def test_too_few_rows_for_the_level_give_the_minimum():
    x = np.arange(15.0)
    with pytest.raises(DataError, match=r"19.*level"):
        kernel_regression(x, np.sin(x), 2, prediction_interval=True)


def test_a_binary_response_keeps_a_band_where_it_is_all_zeros():
    rng, covered = np.random.default_rng(0), []
    for _ in range(20):
        x = rng.uniform(-3, 3, 300)
        chance = 1 / (1 + np.exp(-2 * x))
        band = kernel_regression(x, rng.random(300) < chance, bands=True)
        covered.append((band["lower"] <= chance) & (chance <= band["upper"]))
    assert np.mean(covered) > 0.92
