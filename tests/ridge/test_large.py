"""The lattice for many rows, and the tuning of a kernel that is far from low rank."""

import numpy as np
import pytest
from scipy.linalg import cholesky, lapack
from scipy.spatial.distance import cdist

import kernelts
from kernelts import kernel_ridge, krls

pytestmark = pytest.mark.slow


def draw(rows, columns):
    rng = np.random.default_rng(2)
    x = rng.standard_normal((rows, columns))
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    return x, np.sin(x).sum(axis=1) + 0.3 * rng.standard_normal(rows)


def kernel(a, b):
    return np.exp(-cdist(a, b, "sqeuclidean") / a.shape[1])


def test_the_lattice_is_the_dense_fit_inside_and_beyond_the_rows(tmp_path):
    x, y = draw(2600, 1)
    new = np.linspace(-9, 9, 37)
    options = {"x_test": new, "weights": 1.5 + np.sin(np.arange(2600)), "raw": False}
    own, dense = (kernel_ridge(x, y, 0.05, solver=s, **options) for s in ("auto", "dense"))
    assert own["solver"] == "lattice"
    for key in ("fitted", "predicted", "effective_df", "cv_criterion", "extrapolated"):
        np.testing.assert_allclose(own[key], dense[key], atol=1e-8)
    own.save(tmp_path / "model.parquet")
    again = kernelts.load(tmp_path / "model.parquet").predict({"x1": new})
    np.testing.assert_allclose(again["predicted"], dense["predicted"], atol=1e-8)


def test_the_lattice_solves_the_equations_beyond_the_iterative_limit():
    x, y = draw(210_000, 2)
    new = np.array([[0.0, 0.5], [4.0, -4.0], [6.0, 0.0], [30.0, 30.0]])
    fit = kernel_ridge(x, y, x_test=new)
    summed = y.mean() + kernel(np.vstack([x[:10], new]), x) @ fit["dual_coef"]
    np.testing.assert_allclose(np.r_[fit["fitted"][:10], fit["predicted"]], summed, atol=1e-7)
    assert list(fit["extrapolated"][[0, 2, 3]]) == [False, True, True]


@pytest.mark.parametrize(("continuous", "noise"), [(20, 1.0), (5, 0.3)])
def test_a_kernel_far_from_low_rank_is_tuned_and_has_its_effects(continuous, noise):
    rng = np.random.default_rng(6)
    x = rng.standard_normal((3010, 20))
    x[:, continuous:] = x[:, continuous:] > 0.8
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    y = np.sin(x).sum(axis=1) + noise * rng.standard_normal(len(x))
    fit, whole, centred = krls(x, y, solver="iterative"), kernel(x, x), y - y.mean()

    def criterion(penalty):
        factor = cholesky(whole + penalty * np.eye(len(x)), lower=True)
        root = lapack.dtrtri(factor, lower=True)[0]
        return np.mean((root.T @ (root @ centred) / (root * root).sum(axis=0)) ** 2)

    least = min(criterion(multiple * fit["lambda"]) for multiple in (0.7, 1.4))
    dense = krls(x, y, fit["lambda"], solver="dense")
    assert dense["cv_criterion"] < 1.001 * least
    assert fit["cv_criterion"] == pytest.approx(dense["cv_criterion"], rel=0.01)
    assert fit["n_criterion_evaluations"] < 100
    np.testing.assert_allclose(fit["fitted"], dense["fitted"], atol=1e-8)
    for own, other in zip(fit["effects"], dense["effects"], strict=True):
        assert own["debiased"] == pytest.approx(other["debiased"], abs=1e-3 * other["debiased_se"])
        assert own["debiased_se"] == pytest.approx(other["debiased_se"], rel=0.01)


@pytest.mark.parametrize(("name", "alpha"), [("rbf", 1e-4), ("laplacian", 0.02)])
def test_a_factorization_in_either_precision_leads_to_the_exact_fit(name, alpha):
    x, y = draw(1500, 12)
    weights = np.exp(np.sin(np.arange(len(y))))
    fit = kernel_ridge(x, y, alpha, kernel=name, weights=weights, solver="iterative", raw=True)
    whole = np.exp(-cdist(x, x, "sqeuclidean" if name == "rbf" else "cityblock") / 12)
    expected = whole @ np.linalg.solve(whole + alpha * np.diag(weights.mean() / weights), y)
    np.testing.assert_allclose(fit["fitted"], expected, atol=1e-8)


def test_a_y_without_noise_is_tuned_down_to_the_least_penalty():
    x = draw(2600, 4)[0]
    fit = kernel_ridge(x, np.sin(x).sum(axis=1), solver="iterative")
    residuals = fit["alpha"] * fit["dual_coef"]
    summed = np.sin(x).sum(axis=1).mean() + kernel(x, x) @ fit["dual_coef"]
    np.testing.assert_allclose(summed + residuals, np.sin(x).sum(axis=1), atol=1e-6)
    assert fit["alpha"] < 1e-4
