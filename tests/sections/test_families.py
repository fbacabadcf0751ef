"""Binomial and Poisson fits, against Newton's method written out."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import kernelts
from support import check_schema, close, plain_weights

MEANS = {"binomial": expit, "poisson": np.exp}
SLOPES = {"binomial": lambda eta: expit(eta) * expit(-eta), "poisson": np.exp}
MODELS = {
    "smooth": (kernelts.kernel_regression, {"x": "a"}),
    "ridge": (kernelts.kernel_ridge, {"x": "a,b"}),
    "landmarks": (kernelts.kernel_ridge, {"x": "a,b", "landmarks": 20}),
    "krls": (kernelts.krls, {"x": "a,b,d"}),
    "partial-linear": (kernelts.partial_linear, {"x": "a", "linear": "b,d"}),
    "single-index": (kernelts.single_index, {"x": "a,b,d"}),
}
each_family = pytest.mark.parametrize("family", MEANS)


def sample(family, rows=300, seed=0):
    rng = np.random.default_rng(seed)
    a, b = rng.standard_normal((2, rows))
    d = rng.integers(0, 2, rows)
    mean = MEANS[family](np.sin(a) + 0.5 * b - 0.6 * d)
    y = rng.binomial(1, mean) if family == "binomial" else rng.poisson(mean)
    others = {"w": rng.uniform(0.5, 3, rows), "firm": rng.integers(0, 30, rows)}
    return pd.DataFrame({"a": a, "b": b, "d": d, "y": y, **others})


def newton(family, design, y, weights=1.0, penalty=0.0):
    """Minimises the deviance plus a quadratic form in the coefficients."""
    coefficients, penalty = np.zeros(design.shape[1]), penalty + np.zeros((design.shape[1],) * 2)
    for _ in range(40):
        eta = design @ coefficients
        score = design.T @ (weights * (y - MEANS[family](eta))) - penalty @ coefficients
        hessian = design.T * (weights * SLOPES[family](eta)) @ design + penalty
        coefficients += np.linalg.lstsq(hessian, score, rcond=1e-15)[0]
    return coefficients


@each_family
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_stiffest_fit_of_every_model_is_the_generalized_linear_model(family, weights):
    data = sample(family)
    design = np.column_stack([np.ones(len(data)), data[["a", "b", "d"]]])
    slopes = newton(family, design, data.y.to_numpy(), data.w.to_numpy() if weights else 1.0)
    given = {"data": data, "y": "y", "family": family, "weights": weights}
    smooth = kernelts.kernel_regression(x="a,b,d", bandwidth=1e6, derivative=True, **given)
    partly = kernelts.partial_linear(x="a", linear="b,d", bandwidth=1e6, effects=True, **given)
    index = kernelts.single_index(x="a,b,d", bandwidth=1e6, effects=True, **given)
    ridge = kernelts.kernel_ridge(x="a,b,d", kernel="linear", alpha=1e-9, **given)
    for fit in (smooth, partly, index, ridge):
        close(fit["fitted"], MEANS[family](design @ slopes), 1e-6)
        close(fit["residual"], data.y - fit["fitted"])
    close(smooth["d_b"], SLOPES[family](design @ slopes) * slopes[2], 1e-6)
    close([row["estimate"] for row in partly["coefficients"]], slopes[2:], 1e-6)
    close([row["estimate"] for row in index["coefficients"]], slopes[1:] / slopes[1], 1e-6)
    shares, rest = data.w if weights else None, design[:, :3] @ slopes[:3]
    effects = [
        SLOPES[family](design @ slopes) * slopes[2],
        MEANS[family](rest + slopes[3]) - MEANS[family](rest),
    ]
    for rows in (partly["effects"][1:], index["effects"][1:]):
        close([row["estimate"] for row in rows], np.average(effects, 1, shares), 1e-3)


@each_family
def test_a_smooth_is_the_fixed_point_of_local_scoring(family):
    data, eta = sample(family, 150), np.zeros(150)
    x, y = data.a.to_numpy(), data.y.to_numpy()
    for _ in range(25):
        weights = SLOPES[family](eta)
        eta = plain_weights(x, x, 0.8, weights=weights) @ (eta + (y - MEANS[family](eta)) / weights)
    close(kernelts.kernel_regression(x, y, 0.8, family=family)["fitted"], MEANS[family](eta), 1e-6)


@each_family
@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_krls_minimises_the_penalized_deviance_and_has_effects_on_the_mean(family, solver):
    data = sample(family, 120)
    x = data[["a", "b", "d"]].to_numpy()

    def kernel(rows):
        steps = (rows[:, None] - x) / x.std(0, ddof=1)
        return np.column_stack([np.ones(len(rows)), np.exp(-(steps**2).sum(2) / 3)])

    dual = newton(
        family, kernel(x), data.y.to_numpy(), penalty=np.pad(0.7 * kernel(x)[:, 1:], (1, 0))
    )

    def mean(rows):
        return MEANS[family](kernel(rows) @ dual)

    fit = kernelts.krls(data=data, y="y", x="a,b,d", family=family, lambda_=0.7, solver=solver)
    close(fit["fitted"], mean(x), 1e-5)
    step = np.array([1e-4, 0, 0])
    close(fit["d_a"], (mean(x + step) - mean(x - step)) / 2e-4, 1e-5)
    off, on = x * [1, 1, 0], x * [1, 1, 0] + [0, 0, 1]
    close(fit["effects"][2]["estimate"], np.mean(mean(on) - mean(off)), 1e-5)


@each_family
@pytest.mark.parametrize("name", MODELS)
def test_bands_stay_possible_and_a_saved_model_repeats_them(family, name):
    (model, terms), data = MODELS[name], sample(family, 200)
    fit = model(data=data, y="y", family=family, bands=True, weights="w", cluster="firm", **terms)
    assert (fit["family"], fit["se_type"]) == (family, "cluster")
    assert (fit["lower"] >= 0).all()
    assert (fit["lower"] < fit["upper"]).all()
    assert family == "poisson" or (fit["upper"] <= 1).all()
    fit.save("model")
    again = kernelts.load("model").predict(data)
    for column, own in (("predicted", "fitted"), ("lower", "lower"), ("se", "se")):
        close(again[column], fit[own], 1e-4)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("outcome", ["separated", "one event"])
def test_separation_and_rare_events_give_finite_answers(name, outcome):
    (model, terms), data = MODELS[name], sample("binomial", 150)
    data["y"] = data.a > 0.3 if outcome == "separated" else data.index == 7
    fit = model(data=data, y="y", family="binomial", bands=True, **terms)
    assert ((fit["fitted"] > 0) & (fit["fitted"] < 1)).all()
    assert np.isfinite([fit["lower"], fit["upper"]]).all()
    if outcome == "separated":
        assert np.mean((fit["fitted"] > 0.5) == data.y) > 0.97
    else:
        assert 0.3 < fit["fitted"].sum() < 3


def test_a_level_without_events_is_named_as_separation():
    data = sample("binomial").assign(y=lambda own: own.y * own.d)
    fit = kernelts.partial_linear(data=data, y="y", x="a", linear="b,d", family="binomial")
    assert "separation" in [own["code"] for own in fit["warnings"]]
    assert fit["coefficients"][1]["lower"] < 0 < fit["coefficients"][1]["estimate"]


@pytest.mark.parametrize(
    ("command", "family"),
    [
        ("smooth -x a", "binomial"),
        ("single-index -x a,b", "binomial"),
        ("smooth -x a --bandwidth 1", "gaussian"),
        ("smooth -x a --prediction-interval", "gaussian"),
        ("smooth -x a --family gaussian", "gaussian"),
        ("ridge -x a", "gaussian"),
        ("partial-linear -x a --linear b", "gaussian"),
    ],
)
def test_the_default_family_of_two_words(run, command, family):
    data = sample("binomial")
    data.assign(said=np.where(data.y, "Yes", "no")).to_csv("d.csv", index=False)
    outcome = run(*command.split(), "d.csv", "-y", "said", "--sidecar", "s.json")
    assert "'Yes' counts as 1" in outcome.stderr
    assert (
        check_schema(pd.read_json("s.json", typ="series", precise_float=True).to_dict())["family"]
        == family
    )
    close(outcome.numbers("fitted"), run(*command.split(), "d.csv", "-y", "y").numbers("fitted"))


def test_arrays_stay_least_squares_and_a_sidecar_passes_its_family_on():
    data = sample("binomial")
    assert kernelts.kernel_regression(data.a, data.y)["family"] == "gaussian"
    chosen = kernelts.select_bandwidth(data=data, y="y", x="a")
    again = kernelts.kernel_regression(data=data, y="y", x="a", bandwidth_from=chosen)
    assert again["family"] == "binomial"
    close(again["fitted"], kernelts.kernel_regression(data=data, y="y", x="a")["fitted"], 1e-5)


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("smooth -y y --family binomial", 1, "from 0 to 1"),
        ("ridge -y b --family poisson", 1, "0 or more"),
        ("smooth -y y --family poisson --prediction-interval", 2, "least squares"),
        ("krls -y y --family poisson --se classical", 2, "least squares"),
    ],
)
def test_what_a_family_refuses(run, options, code, words):
    sample("poisson").to_csv("d.csv", index=False)
    run(*options.split(), "d.csv", "-x", "a").refused(code, words)


def test_a_common_bandwidth_reports_a_mean_deviance():
    data = sample("binomial", 600)
    fit = kernelts.kernel_regression(data=data, y="y", x="a", by="d", common_bandwidth=True)
    in_sample = -2 * np.log(np.where(data.y, fit["fitted"], 1 - fit["fitted"])).mean()
    assert in_sample < fit["cv_criterion"] < 1.05 * in_sample
