"""Each solver against the dense one, or against plain NumPy."""

import subprocess
import sys

import numpy as np
import pytest

from kernelts import DataError, kernel_ridge, krls
from plain_ridge import Plain, draw
from support import close

pytestmark = pytest.mark.slow
X, Y = draw(1200, 4)
WEIGHTS = np.random.default_rng(1).uniform(0.2, 2, 1200)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "polynomial", "linear"])
@pytest.mark.parametrize("solver", ["iterative", "auto"])
@pytest.mark.parametrize("alpha", [0.01, 3])
def test_exact_solvers_agree(kernel, solver, alpha):
    options = {"kernel": kernel, "weights": WEIGHTS, "x_test": X[:50] + 0.2, "raw": False}
    dense = kernel_ridge(X, Y, alpha, solver="dense", **options)
    other = kernel_ridge(X, Y, alpha, solver=solver, **options)
    has_primal = kernel in ("polynomial", "linear")
    assert other["solver"] == solver.replace("auto", "primal" if has_primal else "dense")
    assert other["effective_df_exact"] == (solver == "auto")
    for key in ("fitted", "predicted"):
        close(other[key], dense[key])
    close(other["dual_coef"], dense["dual_coef"], 1e-7)
    for key in ("effective_df", "cv_criterion"):
        assert other[key] == pytest.approx(dense[key], rel=0.01 if solver == "iterative" else 1e-8)


@pytest.mark.parametrize(("kernel", "columns"), [("laplacian", 3), ("rbf", 12)])
def test_probes_repair_the_estimates_from_a_poor_factor(kernel, columns):
    x, y = draw(700, columns)
    options = {"alpha": 0.2, "kernel": kernel, "threads": 2}
    dense = kernel_ridge(x, y, **options)
    iterative = kernel_ridge(x, y, solver="iterative", max_memory="10M", **options)
    close(iterative["fitted"], dense["fitted"])
    for key in ("effective_df", "cv_criterion"):
        assert iterative[key] == pytest.approx(dense[key], rel=0.01)


def test_iterative_effects_agree():
    dense, iterative = (krls(X, Y, 0.2, solver=s, se="classical") for s in ("dense", "iterative"))
    for own, other in zip(dense["effects"], iterative["effects"], strict=True):
        for key in ("estimate", "se", "q25", "debiased"):
            close(other[key], own[key])
        assert other["debiased_se"] == pytest.approx(own["debiased_se"], rel=0.01)


def test_a_penalty_tuned_on_a_factor_is_the_exact_minimum():
    values, vectors = np.linalg.eigh(Plain(X, Y, 1).kernel)

    def criterion(alpha):
        inverse = vectors / (values + alpha)
        return np.mean(
            (inverse @ (vectors.T @ (Y - Y.mean())) / (inverse * vectors).sum(axis=1)) ** 2
        )

    dense, iterative = (
        kernel_ridge(X, Y, "auto", raw=False, solver=s) for s in ("dense", "iterative")
    )
    close(dense["cv_criterion"], criterion(dense["alpha"]), 1e-10)
    assert all(
        dense["cv_criterion"] < criterion(dense["alpha"] * m) for m in (0.1, 0.998, 1.002, 10)
    )
    assert criterion(iterative["alpha"]) < 1.001 * dense["cv_criterion"]


def test_a_poor_factor_does_not_mislead_the_iterative_search():
    x, y = draw(500, 6)
    dense = kernel_ridge(x, y, "auto", raw=False)
    iterative = kernel_ridge(
        x, y, "auto", raw=False, solver="iterative", max_memory="8M", threads=2
    )
    at_that = kernel_ridge(x, y, iterative["alpha"], raw=False)
    assert at_that["cv_criterion"] < 1.005 * dense["cv_criterion"]


def test_a_solve_that_cannot_converge_is_an_error():
    with pytest.raises(DataError, match=r"did not converge.*larger alpha"):
        kernel_ridge(X[:300, :2], Y[:300], 1e-12, solver="iterative")


@pytest.mark.parametrize(
    "options", [{}, {"solver": "iterative"}, {"landmarks": 150}, {"rff_features": 150}], ids=str
)
def test_thread_counts_agree(options):
    for alpha in (0.5, "auto"):
        one, four = (kernel_ridge(X, Y, alpha, threads=count, **options) for count in (1, 4))
        close(one["fitted"], four["fitted"], 1e-10)


def test_landmarks_give_the_nystrom_fit_on_the_rows_they_name():
    result, kernel = kernel_ridge(X, Y, 0.3, raw=False, landmarks=40), Plain(X, Y, 1).kernel
    rows = np.flatnonzero(result["dual_coef"])
    across = kernel[:, rows]
    dual = np.linalg.solve(across.T @ across + 0.3 * across[rows], across.T @ (Y - Y.mean()))
    assert len(rows) == 40
    close(result["fitted"], Y.mean() + across @ dual)
    assert (kernel_ridge(X, Y, 0.3, raw=False, landmarks=40, seed=1)["dual_coef"][rows] == 0).any()


def test_a_long_landmark_fit_solves_its_normal_equations():
    x, y = draw(51_000, 5)
    result = kernel_ridge(x, y, 0.5, landmarks=1000)
    rows = np.flatnonzero(result["dual_coef"])
    across = np.exp(-0.2 * ((x[:, None] - x[rows[::50]]) ** 2).sum(axis=2))
    close(across.T @ result["residual"], 0.5 * across.T @ result["dual_coef"], 1e-5)
    assert (len(rows), result["cv_criterion_exact"]) == (1000, False)


def test_bands_from_the_factor_are_close_and_say_so():
    x, y = draw(3100, 3)
    options = {"x_test": x[:200] + 0.1, "bands": True, "posterior_sd": True}
    dense, iterative = (kernel_ridge(x, y, solver=s, **options) for s in ("dense", "iterative"))
    assert (dense["bands_exact"], iterative["bands_exact"]) == (True, False)
    for key in ("se", "debiased_se", "posterior_sd"):
        np.testing.assert_allclose(iterative[key], dense[key], rtol=0.02)
    assert (abs(iterative["debiased"] - dense["debiased"]) < 0.1 * dense["debiased_se"]).all()


@pytest.mark.parametrize("cluster", [None, np.arange(30_000) % 8], ids=["rows", "clusters"])
def test_a_fit_that_cannot_hold_its_rows_tunes_from_sums(cluster):
    x, y = draw(30_000, 3)
    options = {"alpha": "auto", "rff_features": 100, "cluster": cluster, "threads": 2}
    held, streamed = (kernel_ridge(x, y, max_memory=size, **options) for size in (None, "16M"))
    assert (held["cv_criterion_exact"], streamed["cv_criterion_exact"]) == (True, False)
    # Up to ten clusters each have a fold of their own.
    tolerance = 0.01 if cluster is None else 1e-8
    assert streamed["cv_criterion"] == pytest.approx(held["cv_criterion"], rel=tolerance)


def test_little_memory_turns_auto_iterative_and_dense_away():
    x, y = draw(2400, 3)
    assert kernel_ridge(x, y, max_memory="30M", threads=2)["solver"] == "iterative"
    with pytest.raises(DataError, match=r"max_memory allows 30\.0 MB.*solver='auto'"):
        kernel_ridge(x, y, max_memory="30MB", solver="dense")


PEAK = """
import re, numpy as np, kernelts
def kilobytes(key):
    return int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
x = np.random.default_rng(0).standard_normal(({rows}, 5))
y = np.sin(x).sum(axis=1) + 0.3 * np.cos(1e6 * x[:, 0])
kernelts.krls(x[:300], y[:300], threads=2)
before = kilobytes("VmRSS")
forecast = kernelts.{call}, threads=2)["memory_forecast"]
print(1024 * (kilobytes("VmHWM") - before) / forecast)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("rows", "call"),
    [
        (3000, "kernel_ridge(x, y, solver='dense'"),
        (6000, "kernel_ridge(x, y, solver='iterative'"),
        (100_000, "krls(x, y, landmarks=100"),
    ],
)
def test_the_memory_forecast_bounds_the_measured_peak(rows, call):
    share = float(
        subprocess.check_output([sys.executable, "-c", PEAK.format(rows=rows, call=call)])
    )
    assert 0.4 < share < 1.1
