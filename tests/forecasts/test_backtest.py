import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import kernelts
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
        ("lag(y)", ("--min-train", 30, "--horizon", "3:1"), 2, "such as 1:12"),
        ("lag(y)", ("--min-train", 30, "--model", "krls", "--no-linear-part"), 2, "--model ridge"),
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


def test_later_data_change_no_forecast_interval_or_tuning_at_any_horizon():
    columns, cut = series(90), 75
    options = {"time": "t", "horizon": "1:3", "min_train": 66, "prediction_interval": True}

    def run(**more):
        return kernelts.backtest("lag(y,1:2),lag(z)", "y", data=columns, **options, **more)

    for more in ({}, {"window": 45}, {"model": "krls,smooth", "refit_every": 4}):
        before = run(**more)
        columns = columns | {own: columns[own] + (np.arange(90) >= cut) for own in "yz"}
        after = run(**more)
        is_early = before.table()["t"].to_numpy() - before["horizon"] < 1950 + cut
        for name in before.table().columns[3:]:
            assert np.array_equal(before[name][is_early], after[name][is_early]), name
        assert (before["autoregression"] != after["autoregression"])[~is_early].all()


def test_a_range_of_horizons_is_each_horizon_with_its_terms_moved_back():
    columns = series(60) | {"c": list("ab" * 15 + "abb" * 10)}
    shared = {"data": columns, "y": "y", "time": "t", "start": 2000, "known_ahead": "z"}
    shared |= {"where": "t!=1970"}
    both = kernelts.backtest("lag(y,1),z,z*lag(diff(y),1),lag(c,1),t", horizon="1,3", **shared)
    alone = kernelts.backtest("lag(y,3),z,z*lag(diff(y),3),lag(c,3),t", horizon=3, **shared)
    for name in (*FORECASTS, "autoregression", "n_train"):
        close(both[name][both["horizon"] == 3], alone[name], 0)


def test_the_autoregression_has_the_order_that_bic_chooses():
    y = lfilter([1], [1, -0.5, 0, 0.4], np.random.default_rng(0).normal(size=160))
    found, orders = kernelts.backtest("lag(y,2)", "y", data={"y": y}, min_train=140, horizon=2), []

    def fit(order, first, t):
        rows = np.array([[1, *y[s - 2 :: -1][:order]] for s in [*range(first, t - 1), t]])
        slopes, squares, *_ = np.linalg.lstsq(rows[:-1], y[first : t - 1])
        count = len(rows) - 1
        return count * np.log(squares[0]) + order * np.log(count), rows[-1] @ slopes

    for t, forecast in zip(found["row"].astype(int) - 1, found["autoregression"], strict=True):
        orders.append(min(range(13), key=lambda order, t=t: fit(order, 13, t)[0]))
        close(forecast, fit(orders[-1], max(orders[-1] + 1, 2), t)[1])
    assert min(orders) > 1


@pytest.mark.parametrize("terms", [45, 90])
def test_least_squares_on_many_terms_is_the_shortest_solution(terms):
    x = np.random.default_rng(0).normal(size=(72, terms))
    y, names = x[:, 0] + x[::-1, 1], [f"x{at}" for at in range(terms)]
    data = dict(zip(names, x.T, strict=True)) | {"y": y}
    found = kernelts.backtest(names, "y", data=data, known_ahead=names, min_train=71)
    z = (x - x[:71].mean(axis=0)) / x[:71].std(axis=0)
    close(found["least_squares"], y[:71].mean() + z[71] @ np.linalg.pinv(z[:71], 1e-9) @ y[:71])


def test_several_models_are_each_as_alone_and_all_pairs_are_tested(run):
    columns, options = series(), ("--time", "t", "--min-train", 50, "--prediction-interval")
    columns["y"][60] = np.nan
    alone = backtest(run, columns, *options, "--model", "smooth", "--bandwidth", 1)
    both = backtest(run, columns, *options, "--model", "ridge,smooth", "--bandwidth", 1)
    assert both.cells("predicted_smooth") == alone.cells("predicted")
    record = check_schema(json.loads(Path("side.json").read_text()))
    assert (record["n_forecasts"], record["n_scored"], record["n_skipped"]) == (18, 17, 1)
    assert len({(own["first"], own["second"]) for own in record["comparisons"]}) == 15
    actual, lower, upper = map(both.numbers, ("actual", "pi_lower_smooth", "pi_upper_smooth"))
    close(record["scores"][1]["coverage"], ((lower <= actual) & (actual <= upper)).sum() / 17)
    # On a line, the default is least squares, and no test can tell the two apart.
    assert record["benchmarks"]["least_squares"]["dm_p_value"] is None

    lines = run("table", "side.json", "--format", "csv").rows
    for place, own in enumerate(record["scores"]):
        close(float(list(lines[1].values())[2 + place]), own["rmse"], 1e-3)
    p_value = next(
        own["dm_p_value"]
        for own in record["comparisons"]
        if (own["first"], own["second"]) == ("smooth", "autoregression")
    )
    assert (lines[3]["statistic"], lines[3]["(2) Local"]) == ("p_value", f"{p_value:.3f}")
    run("table", "side.json", "--with-ols").refused(2, "backtest")


def test_a_tuning_is_held_until_a_tenth_of_the_window_is_new():
    def retuned(**options):
        found = kernelts.backtest("lag(y)", "y", data=series(), min_train=50, **options)
        windows = found["windows"]
        held = [(a, b) for a, b in pairwise(windows) if not b["retuned"]]
        assert all(a["lambda"] == b["lambda"] for a, b in held)
        return [own["n_train"] for own in windows if own["retuned"]]

    assert retuned(model="krls") == [50, 55, 61, 68]
    assert retuned(model="krls", refit_every=2, retune_every=4) == [50, 58, 66]


def test_the_default_beats_the_autoregression_on_sunspots_and_keeps_up_on_a_price_level():
    def ratio(name, y, **options):
        found = kernelts.backtest(f"lag({y},1:4)", y, data=EXAMPLES / name, **options)
        return found["benchmarks"]["least_squares"]["rmse_ratio"]

    assert ratio("sunspots.csv", "SUNACTIVITY", min_train=150) < 0.9
    assert ratio("macrodata.csv", "cpi", min_train=100) < 1.03
