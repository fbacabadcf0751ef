import numpy as np
import pytest

import kernelts
from support import EXAMPLES, check_schema, close

SUNSPOTS = (EXAMPLES / "sunspots.csv", "-y", "SUNACTIVITY", "-x", "lag(SUNACTIVITY,1:3)")


def sample(rows=90):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 2))
    y = 3 * x[:, 0] + 2 * np.cos(2 * x[:, 1]) + 0.3 * rng.normal(size=rows)
    return x, y, rng.uniform(0.5, 2, rows)


def plain(x, y, weights, new, alpha, gamma):
    """From the saddle-point equations, on regressors that are scaled already."""

    def kernel(a):
        return np.exp(-gamma * ((a[:, None] - x) ** 2).sum(axis=2))

    line = np.c_[np.ones(len(x)), x]
    system = np.block([[kernel(x) + np.diag(alpha / weights), line], [line.T, np.zeros((3, 3))]])
    return np.c_[kernel(new), np.ones(len(new)), new] @ np.linalg.solve(system, np.r_[y, 0, 0, 0])


def scaled(x, rows, weights):
    centre, count = np.average(x[rows], 0, weights[rows]), len(x[rows])
    variance = np.average((x[rows] - centre) ** 2, 0, weights[rows]) * count / (count - 1)
    return (x - centre) / np.sqrt(variance), weights / weights[rows].mean()


@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_the_fit_solves_its_equations_and_leaves_out_each_row_exactly(solver):
    x, y, weights = sample()
    x[-1] = 9
    z, weights = scaled(x, slice(80), weights)
    options = {"linear_part": True, "alpha": 0.4, "gamma": 0.7, "solver": solver}
    fit = kernelts.kernel_ridge(x[:80], y[:80], weights=weights[:80], x_test=x[80:], **options)
    close(np.r_[fit["fitted"], fit["predicted"]], plain(z[:80], y[:80], weights[:80], z, 0.4, 0.7))
    others = [np.delete(np.arange(80), row) for row in range(80)]
    alone = [plain(z[own], y[own], weights[own], z, 0.4, 0.7)[at] for at, own in enumerate(others)]
    close(fit["cv_criterion"], np.average((y[:80] - alone) ** 2, weights=weights[:80]), 1e-6)


@pytest.mark.parametrize("window", ["expanding", 40])
def test_updated_windows_are_exact_at_the_held_scaling_and_tuning(window):
    x, y, weights = sample(120)
    data = {"a": x[:, 0], "b": x[:, 1], "y": y, "w": weights}
    options = {"known_ahead": "a,b", "weights": "w", "window": window, "retune_every": 60}
    found = kernelts.backtest("a,b", "y", data=data, min_train=40, **options)
    assert sum(not own["is_straight"] for own in found["windows"]) >= 20
    for t, own in enumerate(found["windows"], 40):
        rows = slice(t - own["n_train"], t)
        if own["retuned"]:
            z, held = scaled(x, rows, weights)
        expected = plain(z[rows], y[rows], held[rows], z[t : t + 1], own["alpha"], own["gamma"])
        close(found["predicted"][t - 40], expected[0])
        is_outside = ((x[t] < x[rows].min(axis=0)) | (x[t] > x[rows].max(axis=0))).any()
        assert found["extrapolated"][t - 40] == is_outside


def test_without_curvature_it_is_least_squares_and_many_terms_are_penalized():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 3)) @ rng.normal(size=(3, 60)) + rng.normal(size=(400, 60))
    y = x[:, :2].sum(axis=1) + 3 * rng.normal(size=400)

    def both(terms):
        fit = kernelts.kernel_ridge(x[:80, :terms], y[:80], x_test=x[80:, :terms], linear_part=True)
        line = np.c_[np.ones(400), x[:, :terms]]
        return fit["predicted"], line[80:] @ np.linalg.lstsq(line[:80], y[:80])[0]

    close(*both(2))
    own, theirs = (np.std(y[80:] - forecasts) for forecasts in both(60))
    assert own < 0.7 * theirs


def test_a_saved_model_gives_the_same_predictions_and_intervals(run):
    options = ("--linear-part", "--prediction-interval", "--save-model", "m", "--plot", "p.svg")
    fit = run("ridge", *SUNSPOTS, *options, "--sidecar", "-", "-o", "fit.csv")
    assert not check_schema(fit.json)["is_straight"]
    direct, saved = (
        run("ridge", *SUNSPOTS, *options[:2], "--predict", SUNSPOTS[0]),
        run("predict", "m", SUNSPOTS[0]),
    )
    for name in ("predicted", "pi_lower", "pi_upper"):
        close(saved.numbers(name), direct.numbers(name))


@pytest.mark.parametrize("other", ["--bands", "--raw", "--family=poisson", "--controls=YEAR"])
def test_what_it_cannot_do_is_refused(run, other):
    run("ridge", *SUNSPOTS, "--linear-part", other).refused(2, "--linear-part cannot")
