import json
from pathlib import Path

import numpy as np
import pytest

from support import EXAMPLES, autoregression, check_schema, close, write_csv

FORECASTS = ("predicted", "least_squares", "random_walk", "mean")


def series(count=70, seed=0):
    rng = np.random.default_rng(seed)
    return {
        "t": 1950 + np.arange(count),
        "y": autoregression(rng, count, 0.7),
        "z": rng.normal(size=count),
    }


def backtest(run, columns, *options, terms="lag(y,1)"):
    write_csv("in.csv", **columns)
    return run("backtest", "in.csv", "-y", "y", "-x", terms, "--sidecar", "side.json", *options)


@pytest.mark.parametrize("model", ["ridge", "krls", "smooth"])
@pytest.mark.parametrize("horizon", [1, 2, 5])
def test_later_data_cannot_change_an_earlier_forecast(run, model, horizon):
    columns, cut = series(50), 42
    options = ("--time", "t", "--model", model, "--horizon", horizon, "--start", 1990)
    terms = f"lag(y,{horizon}),lag(z,{horizon})"
    before = backtest(run, columns, *options, terms=terms)
    for name in "yz":
        columns[name][cut:] += np.linspace(0.5, 3, 50 - cut)
    after = backtest(run, columns, *options, terms=terms)
    unaffected = cut + horizon - 40
    for name in FORECASTS:
        assert after.cells(name)[:unaffected] == before.cells(name)[:unaffected]
        assert after.cells(name)[unaffected] != before.cells(name)[unaffected]


def test_forecasts_and_scores_match_plain_loops(run):
    columns, options = series(), ("--window", 25, "--horizon", 2, "--refit-every", 3)
    outcome = backtest(run, columns, *options, "--alpha", 0.5, terms="lag(y,2)")
    y, expected = columns["y"], []
    for t in range(28, 70):
        origin = 28 + (t - 28) // 3 * 3 - 2
        seen, x = y[origin - 24 : origin + 1], y[origin - 26 : origin - 1]

        def kernel(a, x=x):
            return np.exp(-((np.subtract.outer(a, x) / x.std(ddof=1)) ** 2))

        dual = np.linalg.solve(kernel(x) + 0.5 * np.eye(25), seen - seen.mean())
        line = np.polyval(np.polyfit(x, seen, 1), y[t - 2])
        expected.append([seen.mean() + kernel(y[t - 2]) @ dual, line, y[t - 2], seen.mean()])
    close(np.transpose([outcome.numbers(name) for name in FORECASTS]), expected)
    close(outcome.numbers("row"), np.arange(29, 71))

    scores, errors = (
        check_schema(json.loads(Path("side.json").read_text())),
        y[28:, None] - expected,
    )
    close(scores["rmse"], np.sqrt(np.mean(errors[:, 0] ** 2)))
    for name, own in zip(FORECASTS[1:], errors.T[1:], strict=True):
        gap, found = errors[:, 0] ** 2 - own**2, scores["benchmarks"][name]
        bartlett = np.maximum(1 - abs(np.subtract.outer(range(42), range(42))) / 5, 0)
        close(
            found["dm_statistic"],
            gap.sum() / np.sqrt((gap - gap.mean()) @ bartlett @ (gap - gap.mean())),
        )
        close(found["mae_ratio"], abs(errors[:, 0]).mean() / abs(own).mean())
    assert scores["hac_lags"] == 4


def test_a_pooled_panel_learns_from_no_unit_beyond_the_origin(run):
    a, b = series(30, 1), series(24, 2)
    columns = {name: np.r_[a[name], b[name] + 6 * (name == "t")] for name in "ty"} | {
        "u": "a" * 30 + "b" * 24
    }
    options = ("--time", "t", "--panel", "u", "--start", 1978, "--alpha", 1)
    outcome = backtest(run, columns, *options)
    assert outcome.cells("u") == list("abab")
    close(outcome.numbers("n_train"), [48, 48, 50, 50])
    close(outcome.numbers("random_walk")[:2], [a["y"][27], b["y"][21]])
    close(outcome.numbers("mean")[0], np.r_[a["y"][1:28], b["y"][1:22]].mean())

    apart = backtest(run, columns, "--time", "t", "--by", "u", *options[4:], "--summary", "s.csv")
    check_schema(json.loads(Path("side.json").read_text()))
    assert apart.cells("predicted")[2:] == backtest(
        run, {**b, "t": b["t"] + 6}, "--time", "t", *options[4:]
    ).cells("predicted")
    assert "rmse_ratio_random_walk" in Path("s.csv").read_text()


def test_a_horizon_counts_years_where_units_report_in_different_months(run):
    times = [f"{1990 + year}-{month}-01" for month in ("03", "09") for year in range(20)]
    columns = series(40) | {"t": times, "u": "a" * 20 + "b" * 20}
    options = ("--time", "t", "--panel", "u", "--start", 2009, "--horizon", 2, "--alpha", 1)
    outcome = backtest(run, columns, *options, terms="lag(y,2)")
    close(outcome.numbers("n_train"), [16 + 15, 16 + 16])
    close(outcome.numbers("random_walk"), columns["y"][[17, 37]])


def test_dates_start_a_backtest_and_a_missing_actual_is_still_forecast(run):
    columns = series(40) | {"t": [f"{1990 + at // 4}Q{at % 4 + 1}" for at in range(40)]}
    columns["y"][-1] = np.nan
    outcome = backtest(
        run, columns, "--time", "t", "--start", "1999Q2", "--known-ahead", "z", terms="t,z"
    )
    assert outcome.cells("t") == ["1999Q2", "1999Q3", "1999Q4"]
    assert np.isfinite(outcome.numbers("predicted")).all()
    assert "2 of them scored" in outcome.stderr


@pytest.mark.parametrize(
    ("terms", "options", "code", "words"),
    [
        ("z", ("--min-train", 30), 2, "--known-ahead"),
        ("diff(z)", ("--min-train", 30), 2, "lag(diff(z),1)"),
        ("lag(z,1:3)", ("--min-train", 30, "--horizon", 2), 2, "lag(z,2)"),
        ("diff(y)", ("--min-train", 30, "--known-ahead", "y"), 2, "after the origin"),
        ("lag(y)", (), 2, "--min-train"),
        ("lag(y)", ("--start", 1990), 2, "--time"),
        ("lag(y)", ("--start", "soon", "--time", "t"), 2, "such as 1950"),
        ("lag(y)", ("--min-train", 30, "--bandwidth", 1), 2, "--model smooth"),
        ("lag(y)", ("--min-train", 69), 1, "nothing is left"),
        ("lag(y)", ("--start", 1950, "--time", "t"), 1, "window before 1951"),
    ],
)
def test_refusals(run, terms, options, code, words):
    backtest(run, series(), *options, terms=terms).refused(code, words)


def test_default_ridge_is_level_with_the_autoregression_on_sunspots(run):
    model = ("-y", "SUNACTIVITY", "-x", "lag(SUNACTIVITY,1:9)", "--time", "YEAR")
    options = ("--min-train", 200, "--refit-every", 34, "--sidecar", "-", "-o", "out.csv")
    scores = run("backtest", EXAMPLES / "sunspots.csv", *model, *options).json
    assert scores["benchmarks"]["least_squares"]["rmse_ratio"] < 1.1
