"""Degrees of freedom, units, seasons and gaps."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelts
from support import EXAMPLES, autoregression, check_schema, close, plain_weights

MACRO = (EXAMPLES / "macrodata.csv", "-y", "log(realgdp)", "-x", "date")


def sidecar(run, *arguments):
    outcome = run(*arguments, "--sidecar", "s.json")
    assert outcome.code == 0, outcome.stderr
    return check_schema(json.loads(Path("s.json").read_text()))


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("df", [2, 5.5, 40])
def test_df_gives_that_trace(df):
    x, y = np.random.default_rng(0).normal(size=(2, 150))
    fit = kernelts.kernel_regression(x, y, df=df)
    close(np.trace(plain_weights(x, x, fit["bandwidth"])), df, 1e-5)
    assert fit["bandwidth_method"] == "df"


@pytest.mark.parametrize("model", [kernelts.partial_linear, kernelts.varying_coef])
def test_df_counts_the_coefficients_too(model):
    x, y, linear = np.random.default_rng(0).normal(size=(3, 150))
    close(model(x, y, linear, df=9)["effective_df"], 9, 1e-5)


def test_df_out_of_reach_names_the_range(run):
    run("smooth", *MACRO, "--df", 1.5).refused(1, "from 2 to 203")
    run("smooth", *MACRO, "--df", 5, "--bandwidth", 3).refused(2, "both")


def test_a_bandwidth_may_have_a_unit(run):
    for given in ("3y", "12Q", "36m", "1095.75d", "26298h"):
        close(sidecar(run, "smooth", *MACRO, "--bandwidth", given)["bandwidth"], [1095.75])
    close(
        sidecar(run, "smooth", *MACRO, "--bandwidth", "2w", "--time-unit", "hour")["bandwidth"],
        [336],
    )
    run("smooth", *MACRO[:-1], "unemp", "--bandwidth", "3y").refused(2, "'unemp'", "no dates")


def test_interpolation_is_a_warning_that_names_the_cause(run):
    assert "is in days" in run("smooth", *MACRO, "--bandwidth", 3).stderr
    outcome = run("smooth", *MACRO, "--method", "loo_cv", "--search-range", "0.02,20")
    assert "all but interpolates" in outcome.stderr
    assert "ower --search-range" not in outcome.stderr


@pytest.mark.parametrize("options", [(), ("--one-sided",)])
def test_a_default_trend_keeps_three_quarters_of_its_freedom(run, options):
    line = sidecar(run, "smooth", *MACRO, *options, "--bandwidth", "1e7y")["effective_df"]
    default = sidecar(run, "smooth", *MACRO, *options)
    assert default["effective_df"] <= line + 203 / 4
    assert not default["warnings"]


def test_a_random_walk_is_named_and_a_stationary_series_is_not():
    rng, time = np.random.default_rng(0), np.arange(300.0)
    walks = [kernelts.kernel_regression(time, rng.normal(size=300).cumsum()) for _ in range(20)]
    assert sum("choose that with df" in fit.summary() for fit in walks) >= 16
    for _ in range(20):
        y = 3 * np.sin(time / 50) + autoregression(rng, 300, 0.5)
        assert not kernelts.kernel_regression(time, y)["random_walk"]


def test_no_interval_has_zero_width(run):
    job = ("smooth", EXAMPLES / "nile.csv", "-y", "volume", "-x", "year", "--one-sided")
    outcome = run(*job, "--bands", "--derivative")
    for prefix in ("", "d_year_"):
        widths = outcome.numbers(f"{prefix}upper") - outcome.numbers(f"{prefix}lower")
        assert np.isnan(widths[:2]).all()
        assert (widths[2:] > 1).all()
    assert "no value in up to 2 rows" in outcome.stderr


def test_the_criterion_is_positive_under_very_uneven_weights():
    rng = np.random.default_rng(0)
    for _ in range(20):
        x, weights = rng.normal(size=70).cumsum(), rng.lognormal(0, 5, 70)
        fit = kernelts.kernel_regression(
            x, x + autoregression(rng, 70, -0.7), weights=weights, degree=0, in_order=True
        )
        assert min(value for _, value in fit["curve"]) > 0


def test_the_summary_does_not_call_robust_errors_serially_correlated(run):
    assert "serially correlated" in run("smooth", *MACRO, "--bands").stderr
    assert "serially correlated" not in run("smooth", *MACRO, "--bands", "--se", "robust").stderr


def hourly():
    rng, when = np.random.default_rng(0), pd.date_range("2021-01-04", periods=24 * 70, freq="h")
    seasonal = np.sin(2 * np.pi * when.hour / 24) + (when.day_of_week >= 5) - 2 / 7
    trend = np.sin(np.linspace(0, 5, len(when)))
    y = trend + seasonal + 0.3 * autoregression(rng, len(when), 0.5)
    return pd.DataFrame({"when": when, "y": y}), trend, np.asarray(seasonal)


def test_hourly_cycles_are_not_trend_and_can_be_estimated():
    frame, trend, seasonal = hourly()
    assert np.std(kernelts.kernel_regression(data=frame, y="y", x="when")["fitted"] - trend) < 0.12
    shuffled = frame.sample(frac=1, random_state=0)
    fit = kernelts.kernel_regression(
        data=shuffled, y="y", x="when", seasonal="day,week", bands=True
    )
    table = fit.table().sort_index()
    assert np.std(table["seasonal"] - seasonal) < 0.12
    assert np.std(table["fitted"] - trend) < 0.06
    assert np.mean((table["lower"] < trend) & (trend < table["upper"])) > 0.85
    close(table["fitted"] + table["seasonal"] + table["residual"], frame["y"])


def test_a_saved_model_predicts_the_seasons(run):
    frame, *_ = hourly()
    frame.to_csv("in.csv", index=False)
    job = ("smooth", "in.csv", "-y", "y", "-x", "when", "--bands", "--prediction-interval")
    fitted = run(*job, "--seasonal", "24,week", "--save-model", "m")
    predicted = run("predict", "m", "in.csv")
    for name in ("seasonal", "lower", "pi_upper"):
        close(predicted.numbers(name), fitted.numbers(name), 1e-6)
    assert (
        np.mean(
            (fitted.numbers("pi_lower") < frame["y"]) & (frame["y"] < fitted.numbers("pi_upper"))
        )
        > 0.93
    )


def test_seasons_are_told_from_a_regressor_that_has_its_own():
    rng, month = np.random.default_rng(0), np.arange(360) % 12
    x, seasonal = np.cos(month / 2) + rng.normal(size=360), np.sin(np.pi * month / 6)
    fit = kernelts.kernel_regression(x, 2 * x + seasonal + 0.2 * rng.normal(size=360), seasonal=12)
    assert np.std(fit["seasonal"] - seasonal) < 0.08


def test_seasons_that_the_rows_cannot_show_are_refused(run):
    run("smooth", *MACRO, "--seasonal", "week").refused(1, "too far apart")
    run("smooth", *MACRO, "--seasonal", 150).refused(1, "two whole cycles")
    run("smooth", *MACRO, "--seasonal", "month").refused(2, "year, week, day")
    run("smooth", *MACRO, "--seasonal", 4, "--one-sided").refused(2, "later rows")
    engel = (EXAMPLES / "engel.csv", "-y", "foodexp", "-x", "income")
    run("smooth", *engel, "--seasonal", "year").refused(2, "needs dates")


def test_a_holiday_is_no_gap_but_a_long_closure_is(run):
    days = pd.bdate_range("2020-01-06", periods=200).delete([*range(9, 200, 10), *range(101, 107)])
    y = np.random.default_rng(0).normal(size=len(days))
    pd.DataFrame({"date": days, "y": y}).to_csv("in.csv", index=False)
    job = ("in.csv", "-y", "y", "-x", "lag(y,1:3)", "--time", "date", "--alpha", 1)
    strict = int((np.busday_count(*np.array([days[:-3], days[3:]], "datetime64[D]")) > 3).sum())
    for command in (("ridge",), ("backtest", "--min-train", 100)):
        lost = {}
        for gaps in ((), ("--gaps", "ignore"), ("--gaps", "strict")):
            result = sidecar(run, *command, *job, *gaps)
            lost[gaps[1:]] = result["n_lost_to_gaps"], "rows_lost_to_gaps" in codes(result)
        assert lost == {(): (3, False), ("ignore",): (0, False), ("strict",): (strict, True)}
    assert f"{strict} left out for a lag that falls in a gap" in run("ridge", *job, *gaps).stderr


def test_a_day_that_one_unit_misses_is_a_gap(run):
    days = pd.bdate_range("2020-01-06", periods=40)
    frame = pd.DataFrame(
        {"date": [*days, *days], "unit": ["a"] * 40 + ["b"] * 40, "y": np.sin(np.arange(80))}
    )
    frame.drop([7, 20, 60]).to_csv("in.csv", index=False)
    job = ("ridge", "in.csv", "-y", "y", "-x", "lag(y,1)", "--time", "date", "--panel", "unit")
    assert sidecar(run, *job)["n_lost_to_gaps"] == 1
