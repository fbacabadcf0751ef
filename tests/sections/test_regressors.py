"""Shared, coarse and skewed regressors, and places without data."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelts
from support import ROOT, check_schema, close, plain_local_linear

CASES = ROOT / "fixtures" / "sections"


def schools(effect=0.7, count=80):
    rng = np.random.default_rng(0)
    school = rng.permutation(np.repeat(np.arange(count), 15))
    x, a = rng.uniform(-2, 2, count)[school], rng.standard_normal(len(school))
    y = np.sin(x) + effect * rng.standard_normal(count)[school] + rng.standard_normal(len(x))
    return pd.DataFrame({"y": y, "x": x, "a": a, "school": school})


def incomes(rows=400):
    rng = np.random.default_rng(1)
    x, a = rng.lognormal(size=rows), rng.standard_normal(rows)
    return pd.DataFrame({"x": x, "a": a, "y": np.log(x) + 0.2 * rng.standard_normal(rows)})


SMOOTHERS = [
    (kernelts.kernel_regression, {}),
    (kernelts.partial_linear, {"linear": "a"}),
    (kernelts.varying_coef, {"linear": "a"}),
]


@pytest.mark.parametrize(("model", "options"), SMOOTHERS)
@pytest.mark.parametrize("is_listed_by_school", [False, True])
def test_groups_that_share_x_are_clusters(model, options, is_listed_by_school):
    data = schools().sort_values("school") if is_listed_by_school else schools()
    given = {"data": data, "y": "y", "x": "x", "bands": True, **options}
    found, told = model(**given), model(**given, cluster="school")
    assert (found["shared_regressor"], found["se_type"]) == ("x", "cluster")
    close(found["fitted"], told["fitted"], 1e-5)


def test_ties_alone_make_no_clusters():
    for data in (schools(effect=0), schools(count=20)):
        assert kernelts.kernel_regression(data=data, y="y", x="x")["shared_regressor"] is None


def test_a_regressor_that_a_panels_periods_share_is_not_chased():
    data = schools().rename(columns={"school": "year"})
    data["firm"] = data.groupby("year").cumcount()
    fit = kernelts.kernel_regression(data=data, y="y", x="x", time="year", panel="firm")
    assert fit["effective_df"] < 10


def test_a_coarse_regressor_gets_a_bandwidth_of_a_step():
    rng = np.random.default_rng(0)
    years = rng.integers(8, 19, 5000)
    wage = 0.1 * years + 0.2 * (years == 12) + 0.3 * rng.standard_normal(5000)
    fit = kernelts.kernel_regression(years, wage, derivative=True)
    assert fit["bandwidth"][0] >= 1
    assert abs(fit["d_x1"] - 0.1).max() < 0.06


def test_a_dummy_is_a_category_under_auto_alone(run):
    data = incomes().assign(union=lambda own: (own.a > 0).astype(int))
    given = {"data": data, "y": "y", "x": "x,union"}
    assert kernelts.kernel_regression(**given)["x_types"] == ["continuous", "categorical"]
    assert len(kernelts.kernel_regression(**given, grid=10)["predicted"]) == 20
    from_arrays = kernelts.kernel_regression(
        data[["x", "union"]].to_numpy(), data.y, x_test=[[1, 1]]
    )
    assert from_arrays["x_types"] == ["continuous", "categorical"]
    for options in ({"derivative": True}, {"bandwidth": 1}):
        assert kernelts.kernel_regression(**given, **options)["x_types"] == ["continuous"] * 2


def test_an_adaptive_fit_is_a_plain_one_in_the_stated_coordinate():
    data, at = incomes(), np.array([0.2, 1, 6])
    options = {"degree": 2, "derivative_order": 2}
    fit = kernelts.kernel_regression(data.x, data.y)
    centre, scale, median = (fit["adaptation"][0][key] for key in ("centre", "scale", "median"))
    moved = np.hypot(scale, median - centre) * np.arcsinh((data.x - centre) / scale)
    close(fit["fitted"], plain_local_linear(moved, data.y, fit["bandwidth"]))
    # The mean is log x.
    bent = kernelts.kernel_regression(data.x, data.y, x_test=at, **options)
    close(bent["d_x"] * at, 1, 0.15)
    close(bent["d2_x"] * at**2, -1, 0.5)


def test_a_sidecar_repeats_an_adaptive_fit_with_its_bands(run):
    data = incomes(100).loc[np.repeat(range(100), 5)]
    data["y"] += 0.1 * np.random.default_rng(0).standard_normal(500)
    data.sample(frac=1, random_state=0).to_csv("d.csv", index=False)
    model = ("smooth", "d.csv", "-y", "y", "-x", "x", "--bands")
    first = run(*model, "--sidecar", "s.json")
    sidecar = check_schema(json.loads(Path("s.json").read_text()))
    assert sidecar["adaptation"]
    assert sidecar["shared_regressor"] == "x"
    again = run(*model, "--bandwidth-from", "s.json")
    for column in ("fitted", "lower"):
        close(again.numbers(column), first.numbers(column))


@pytest.mark.parametrize(("model", "options"), SMOOTHERS)
def test_a_saved_model_repeats_an_adaptive_fit(model, options):
    fit = model(data=incomes(), y="y", x="x", bands=True, prediction_interval=True, **options)
    assert fit["adaptation"]
    fit.save("model")
    again = kernelts.load("model").predict(incomes())
    close(again["predicted"], fit["fitted"])
    for column in again.columns[5:]:
        close(again[column], fit[column], 1e-6)


def test_an_empty_window_has_no_value(run):
    model = ("-y", "y", "-x", "x", "--kernel")
    outcome = run(
        "smooth", CASES / "gap.csv", *model, "epanechnikov", "--bandwidth", 2, "--grid", 28
    )
    x, predicted = outcome.numbers("x"), outcome.numbers("predicted")
    assert np.isnan(predicted[(x > 11.7) & (x < 15)]).all()
    assert "no value for" in outcome.stderr
    outcome = run("smooth", CASES / "missing-y-beyond.csv", *model, "uniform", "--bandwidth", 10)
    assert np.isnan(outcome.numbers("fitted")[outcome.numbers("x") >= 194]).all()
    assert "no value for" in outcome.stderr


@pytest.mark.parametrize(
    ("x", "code", "has_value"),
    [(1.05, None, True), (1.3, "extrapolated", True), (3, "no_nearby_data", False)],
)
def test_a_row_without_y_beyond_the_others(x, code, has_value):
    known = np.linspace(0, 1, 30)
    data = pd.DataFrame({"x": [*known, x], "y": [*np.sin(9 * known), np.nan]})
    fit = kernelts.kernel_regression(data=data, y="y", x="x", bandwidth=0.2)
    assert [own["code"] for own in fit["warnings"]] == [code] * bool(code)
    assert np.isfinite(fit["fitted"][-1]) == has_value


@pytest.mark.parametrize("options", [("--gamma", "auto"), ("--rff-features", 50)])
def test_ridge_flags_a_gap_and_widens_there(run, options):
    model = ("ridge", CASES / "ridge-gap.csv", "-y", "y", "-x", "x", *options)
    outcome = run(*model, "--grid", 5, "--prediction-interval")
    assert outcome.cells("extrapolated") == ["false", "true", "true", "true", "false"]
    widths = outcome.numbers("pi_upper") - outcome.numbers("pi_lower")
    assert widths[2] > (10 if "--gamma" in options else 1.1) * widths[0]


@pytest.mark.parametrize("x", ["a,b,c", "a,c,b", "c,b,a"])
def test_the_index_is_found_in_any_order_of_the_columns(x):
    fit = kernelts.single_index(data=CASES / "index-minima.csv", y="y", x=x, independent=True)
    found = {row["term"]: row["estimate"] for row in fit["coefficients"]}
    close([found["b"] / found["a"], found["c"] / found["a"]], [0.5, -0.7], 0.04)


def test_the_order_of_regressors_changes_no_search():
    given = {"data": CASES / "column-order.csv", "y": "y", "time": "pt", "panel": "u"}
    fits = [kernelts.kernel_regression(**given, x=x, kernel="epanechnikov") for x in ("a,b", "b,a")]
    close(fits[0]["fitted"], fits[1]["fitted"], 1e-6)


def test_no_default_interpolates():
    given = {"y": "y", "x": "a,b", "linear": "d", "independent": True, "degree": 2}
    assert kernelts.varying_coef(data=CASES / "interpolates.parquet", **given)["effective_df"] < 31


def test_one_overwhelming_weight_is_named(run):
    model = ("-y", "y", "-x", "a,b,c,d", "--weights", "w", "--kernel", "linear", "--landmarks", 5)
    run("ridge", CASES / "huge-weight.csv", *model, "--bands").refused(1, "weight of 1e+15")


def test_a_note_on_the_shape_is_true():
    notes = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.uniform(-1, 1, 300)
        y = x + 0.3 * rng.standard_normal(300)
        # A far row has a window of its own at any bandwidth that suits the others.
        for own, values in ((x, y), (np.append(x, 40), np.append(y, -40))):
            fit = kernelts.kernel_regression(own, values)
            if "a straight line" in str(fit.summary()):
                notes += 1
                close(fit["fitted"], np.polyval(np.polyfit(own, values, 1), own), 0.1)
    assert notes
