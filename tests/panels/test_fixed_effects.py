import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelts
from kernelts import DataError, UsageError, kernel_regression, kernel_ridge, krls
from support import ROOT, check_schema, close, plain_weights

PEER = json.loads((ROOT / "fixtures" / "panel.json").read_text())
PANEL = pd.DataFrame(PEER["data"])
TWO_WAYS = {"data": PANEL, "y": "y", "absorb": "unit,year"}
BESIDE = np.column_stack([PANEL[["a", "b"]], *map(pd.get_dummies, (PANEL.unit, PANEL.year))])
BESIDE = BESIDE.astype(float)
STIFF = {
    "smooth": lambda **own: kernel_regression(x="x", controls="a,b", bandwidth=1e6, **own),
    "smooth in three": lambda **own: kernel_regression(x="x,a,b", bandwidth=1e6, **own),
    "partial": lambda **own: kernelts.partial_linear(x="x", linear="a,b", bandwidth=1e6, **own),
    "ridge": lambda **own: kernel_ridge(x="x,a", controls="b", kernel="linear", alpha=1e-6, **own),
}
MODELS = {
    "smooth": (kernel_regression, {"controls": "a", "derivative": True}),
    "partial": (kernelts.partial_linear, {"linear": "a"}),
    "varying": (kernelts.varying_coef, {"linear": "a", "controls": "b"}),
    "ridge": (kernel_ridge, {"controls": "a"}),
    "landmarks": (kernel_ridge, {"controls": "a", "landmarks": 10}),
    "krls": (krls, {"controls": "a"}),
}


def column(rows, key):
    return np.array([row[key] for row in rows])


def speckman(smoother, weights, beside=BESIDE):
    """The weights on y of the unpenalized part about its mean, and of its coefficients."""
    beside = beside - np.average(beside, axis=0, weights=weights)
    rough = np.sqrt(weights)[:, None] * (np.eye(len(weights)) - smoother)
    coefficients = np.linalg.pinv(rough @ beside, rcond=1e-10) @ rough
    return beside @ coefficients, coefficients


@pytest.mark.parametrize("case", PEER["cases"], ids=lambda case: str(case["options"]))
@pytest.mark.parametrize("model", STIFF)
def test_the_stiffest_fit_is_that_of_pyfixest(model, case):
    effects = STIFF[model](data=PANEL, y="y", effects=True, **case["options"])["effects"]
    assert list(column(effects, "term")) == ["x", "a", "b"]
    close(column(effects, "estimate"), case["estimate"], 1e-6)
    # pyfixest also charges for the levels of a factor that another one makes redundant.
    share = 0.1 if "region" in case["options"]["absorb"] else 0.03
    np.testing.assert_allclose(column(effects, "se"), case["se"], rtol=share)


@pytest.mark.parametrize(
    ("x", "options"),
    [
        ("x", {"bandwidth": 0.7}),
        ("x", {"bandwidth": 1.0, "degree": 2, "weights": "w"}),
        ("x", {"bandwidth": 2.5, "degree": 0, "kernel": "epanechnikov"}),
        ("x,w", {"bandwidth": 1.2}),
    ],
)
def test_a_smooth_is_speckmans_with_a_dummy_for_each_level(x, options):
    weights = PANEL.w.to_numpy() if "weights" in options else np.ones(len(PANEL))
    points = PANEL[x.split(",")].to_numpy()
    smoother = plain_weights(points, points, **options | {"weights": weights})
    shift, coefficients = (own @ PANEL.y for own in speckman(smoother, weights))
    fit = kernel_regression(x=x, controls="a,b", **TWO_WAYS, **options)
    close(column(fit["coefficients"], "estimate"), coefficients[:2], 1e-7)
    close(fit["net_y"], PANEL.y - shift, 1e-7)
    close(fit["fitted"], shift + smoother @ (PANEL.y - shift), 1e-7)
    assert fit["absorbed"] == [{"name": "unit", "levels": 70}, {"name": "year", "levels": 8}]


@pytest.mark.parametrize("options", [{}, {"solver": "iterative"}, {"weights": "w"}])
def test_ridge_penalizes_the_kernel_alone(options):
    x, w = PANEL.x.to_numpy(), (PANEL.w / PANEL.w.mean()) ** ("weights" in options)
    kernel = np.exp(-0.5 * np.subtract.outer(x, x) ** 2)
    inverse = np.linalg.inv(kernel + 0.3 * np.diag(1 / w))
    slopes = np.linalg.pinv(BESIDE.T @ inverse @ BESIDE, 1e-10) @ BESIDE.T @ inverse @ PANEL.y
    fit = kernel_ridge(x="x", controls="a,b", alpha=0.3, gamma=0.5, raw=True, **TWO_WAYS, **options)
    close(fit["fitted"], BESIDE @ slopes + kernel @ inverse @ (PANEL.y - BESIDE @ slopes), 1e-6)
    close(column(fit["coefficients"], "estimate"), slopes[:2], 1e-6)


def test_a_band_has_the_variance_of_the_joint_weights():
    fit = kernel_regression(x="x", controls="a,b", bandwidth=1, cluster="unit", **TWO_WAYS)
    options = {"bands": True, "grid": 7, "cluster": "unit", "uniform": True}
    grid = kernel_regression(x="x", controls="a,b", bandwidth=1, **TWO_WAYS, **options).table()
    rows, x = len(PANEL), PANEL.x.to_numpy()
    # The effects of units take nothing from their clusters' scores.
    factor = 70 / 69 * rows / (rows - fit["effective_df"] - 7)
    for degree, centre, se in ((1, "predicted", "se"), (2, "debiased", "debiased_se")):
        net = np.eye(rows) - speckman(plain_weights(x, x, 1, degree), np.ones(rows))[0]
        weights = plain_weights(x, grid.x.to_numpy(), 1, degree) @ net
        scores = (weights * fit["residual"]) @ pd.get_dummies(PANEL.unit).to_numpy()
        close(grid[centre], weights @ PANEL.y, 1e-6)
        squares = factor * fit["residual"] ** 2
        pooled = (np.maximum(plain_weights(x, x, 1, degree) @ squares, 0) + squares.mean()) / 2
        variances = np.maximum(factor * (scores**2).sum(axis=1), weights**2 @ pooled)
        close(grid[se], np.sqrt(variances), 1e-3)
    assert list(grid.columns[:2]) == ["x", "predicted"]
    assert (grid.uniform_lower < grid.lower).all()


@pytest.mark.parametrize("intervals", [{}, {"bands": True}, {"prediction_interval": True}])
@pytest.mark.parametrize("name", MODELS)
def test_a_saved_model_predicts_the_fit_of_each_row(name, intervals):
    model, options = MODELS[name]
    fit = model(x="x", **TWO_WAYS, **options, **intervals)
    fit.save("model.parquet")
    fitted = fit.table("fitted").rename(columns={"fitted": "predicted"}).iloc[::9]
    for own in (kernelts.load("model.parquet"), pickle.loads(pickle.dumps(fit))):
        new = own.predict(PANEL.iloc[::9]).drop(columns=[*PANEL.columns, "extrapolated"])
        close(new, fitted[new.columns], 1e-5)
    with pytest.raises(DataError, match="'unit' is '70', a level that the fit has not seen"):
        fit.predict(PANEL.assign(unit=70))


def test_neither_the_order_of_rows_nor_the_size_of_the_effects_matters():
    fit = kernel_regression(x="x", bands=True, cluster="unit", **TWO_WAYS)
    moved = PANEL.assign(y=PANEL.y + 1e4 * np.sin(PANEL.unit)).sample(frac=1, random_state=0)
    other = kernel_regression(x="x", bands=True, cluster="unit", **TWO_WAYS | {"data": moved})
    close(other.table().sort_index()[["residual", "se"]], fit.table()[["residual", "se"]], 1e-4)


def test_arrays_and_groups_give_the_same_fit():
    half = PANEL[PANEL.unit < 35]
    arrays = {"controls": half[["a", "b"]].to_numpy(), "absorb": half.unit.to_numpy()}
    fit = kernel_regression(half.x, half.y, 0.8, x_test=[0.0], **arrays)
    data = PANEL.assign(late=PANEL.unit >= 35)
    groups = kernel_regression(
        data=data, y="y", x="x", controls="a,b", absorb="unit", by="late", bandwidth=0.8
    )
    close(groups["fitted"][: len(half)], fit["fitted"])
    close(fit["predicted"], plain_weights(half.x.to_numpy(), [0.0], 0.8) @ fit["net_y"])


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_controls_under_a_link_are_averaged_on_the_scale_of_y(family):
    data = PANEL.assign(y=PANEL.y > 0 if family == "binomial" else (PANEL.b**2 * 2).round())
    given = {"data": data, "y": "y", "family": family}
    whole = kernel_regression(x="x,a", bandwidth=1e6, derivative=True, **given)
    fit = kernel_regression(x="x", controls="a", bandwidth=1e6, derivative=True, grid=3, **given)
    line = kernel_ridge(x="x", controls="a", kernel="linear", alpha=1e-8, **given)
    close(line["fitted"], whole["fitted"], 1e-5)
    close(fit.table("fitted")[["fitted", "d_x"]], whole.table()[["fitted", "d_x"]], 1e-4)
    for row in fit.table().itertuples():
        close(row.predicted, whole.predict(data[["a"]].assign(x=row.x)).predicted.mean(), 1e-3)


def test_a_coefficient_may_vary_with_an_absorbed_year():
    data = PANEL.assign(y=PANEL.y + PANEL.b * (PANEL.year - 2000))
    options = {"x": "year", "linear": "b", "controls": "a", "bandwidth": 1e6}
    fit = kernelts.varying_coef(**TWO_WAYS | {"data": data}, **options)
    design = np.column_stack([PANEL.b * (PANEL.year - 2000), BESIDE])
    growth, _, start = np.linalg.lstsq(design, data.y)[0][:3]
    close(fit["coef_b"], start + growth * (PANEL.year - 2000), 1e-6)
    close(fit["effects"][0]["estimate"], fit["coef_b"].mean(), 1e-6)
    assert "coef_intercept is arbitrary" in fit.summary()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"x": "region"}, "fixed effects of 'unit', 'year' leave no variation in 'region'"),
        ({"x": "x", "controls": "a,region"}, "leave no variation in 'region'"),
        ({"x": "x", "controls": "a,a+region"}, r"'a\+region' is a linear combination of the fixed"),
        ({"x": "x,x+region"}, r"'x\+region' is a linear combination of the fixed"),
        ({"x": "x", "controls": "x^2"}, r"'x\^2' is a function of 'x'"),
        ({"x": "x", "absorb": "x"}, "Give more rows for each level"),
        ({"x": "x", "absorb": "unit*year"}, "would give different pairs the same level"),
        ({"x": "x", "family": "poisson"}, "absorb is for least squares"),
        ({"x": "x", "one_sided": True}, "cannot be combined with absorb"),
    ],
)
def test_a_refusal_gives_the_reason(options, words):
    with pytest.raises((DataError, UsageError), match=words):
        kernel_regression(**TWO_WAYS | options)


def test_a_term_with_little_variance_left_is_fitted_and_its_share_told():
    data = PANEL.assign(c=PANEL.region + PANEL.b / 100, d=2 * PANEL.x + PANEL.b / 1e4)
    rest = data.c - data.groupby("unit").c.transform("mean")
    with pytest.warns(
        kernelts.KerneltsWarning, match="explains all but .*% of the variance of 'c'"
    ):
        fit = kernel_regression(data=data, y="y", x="c", absorb="unit", bandwidth=1e6)
    close(fit["variance_left"]["c"], rest.var() / data.c.var())
    with pytest.warns(kernelts.KerneltsWarning, match="of the variance of 'd'"):
        fit = kernelts.partial_linear(data=data, y="y", x="x", linear="a,d")
    assert -7e3 < fit["coefficients"][1]["estimate"] < -3e3


def test_a_unit_with_a_range_of_its_own_is_no_function_of_x():
    data = PANEL[PANEL.unit.map(PANEL.unit.value_counts()) == 8]
    data = data.assign(x=data.x + 12 * (data.unit == data.unit.max()))
    given = {"data": data, "y": "y", "x": "x", "bandwidth": 3}
    dummies = kernelts.partial_linear(linear="a,unit", categorical="unit", **given)
    absorbed = kernelts.partial_linear(linear="a", absorb="unit", **given)
    close(absorbed["fitted"], dummies["fitted"], 1e-6)


def test_the_command_counts_its_fixed_effects_and_says_when_it_has_none(run):
    PANEL.assign(unit=PANEL.unit.map("firm {}".format)).to_csv("panel.csv", index=False)
    given = ("smooth", "panel.csv", "-y", "y", "-x", "x", "--panel", "unit", "--time", "year")
    assert "the fit is pooled" in run(*given).stderr
    outcome = run(*given, "--absorb", "unit,year", "--controls", "a", "-o", "fit.csv")
    assert "pooled" not in outcome.stderr
    assert "firm 1" not in outcome.stderr
    sidecar = check_schema(json.loads(Path("fit.csv.json").read_text()))
    assert (sidecar["x"], sidecar["controls"], sidecar["absorbed_df"]) == (["x"], ["a"], 76)
    assert list(pd.read_csv("fit.csv").columns[-3:]) == ["w", "fitted", "residual"]


def test_a_factor_may_have_any_number_of_levels():
    unit, (x, noise) = np.arange(6000) // 2, np.random.default_rng(0).normal(size=(2, 6000))
    y = x + 5 * np.sin(unit) + noise
    fit = kernel_regression(x + np.sin(unit), y, 1e6, absorb=unit, effects=True, independent=True)
    slope = np.diff(x)[::2] @ np.diff(y)[::2] / (np.diff(x)[::2] ** 2).sum()
    close(fit["effects"][0]["estimate"], slope)
