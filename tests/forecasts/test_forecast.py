import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelts
from support import EXAMPLES, autoregression, check_schema, close, write_csv

MACRO = pd.read_csv(EXAMPLES / "macrodata.csv")
FIRMS = pd.read_csv(EXAMPLES / "grunfeld.csv")
INFLATION = {"y": "infl", "x": "lag(infl,1:2),lag(diff(unemp),1)", "time": "date"}
INVESTMENT = {"y": "invest", "x": "lag(invest,1),lag(value,1)", "time": "year"}


@pytest.mark.parametrize(
    ("frame", "last", "options"),
    [
        (MACRO, "2008Q4", INFLATION | {"prediction_interval": True}),
        (MACRO, "2008Q4", INFLATION | {"model": "krls,smooth", "window": 60}),
        (MACRO, "2008Q4", INFLATION | {"where": "unemp>4.5"}),
        (FIRMS, 1951, INVESTMENT | {"panel": "firm"}),
        (FIRMS, 1951, INVESTMENT | {"by": "firm"}),
    ],
)
def test_a_forecast_is_what_the_backtest_said_on_that_day(frame, last, options):
    time, options = options["time"], options | {"horizon": "1:3"}
    ahead = kernelts.forecast(data=frame[frame[time] <= last], **options).table()
    said = kernelts.backtest(data=frame, start=ahead[time][0], retune_every=1, **options).table()
    keys = [name for name in ("firm", time, "horizon") if name in ahead]
    same = ahead[keys].merge(said, on=keys)
    if "pi_upper" in ahead:
        assert (np.diff(ahead["pi_upper"] - ahead["pi_lower"]) > -1e-12).all()
    assert len(same) == len(ahead) == 3 * (11 if "firm" in keys else 1)
    for name in ahead.columns[len(keys) :]:
        close(ahead[name].astype(float), same[name].astype(float), 1e-12)


def dates(frequency, spelling="%Y-%m-%d", start="2019-01-01"):
    return list(pd.date_range(start, periods=43, freq=frequency).strftime(spelling))


@pytest.mark.parametrize(
    "times",
    [
        list(map(str, range(1950, 1993))),
        [f"{1950 + at / 4}" for at in range(43)],
        [f"Q{at % 4 + 1} {1950 + at // 4}" for at in range(43)],
        dates("MS", "%Y%m"),
        dates("MS", "%b %Y"),
        dates("MS", "%YM%m"),
        dates("ME"),
        dates("QE"),
        dates("BME"),
        dates("B", "%d/%m/%Y"),
        dates("W", "%B %-d, %Y"),
        dates("h", "%Y-%m-%dT%H:%M+02:00"),
    ],
    ids=lambda times: times[-1],
)
def test_the_next_dates_follow_the_calendar_and_the_spelling(run, times):
    write_csv("in.csv", t=times[:40], y=autoregression(np.random.default_rng(0), 40, 0.5))
    found = run("forecast", "in.csv", "-y", "y", "-x", "lag(y)", "--time", "t", "--horizon", "1:3")
    assert found.cells("t") == times[40:]
    assert np.isfinite(found.numbers("predicted")).all()


def test_typed_dates_stay_typed_through_a_change_of_the_clocks():
    days = pd.date_range("2021-02-17", periods=43, tz="Europe/Berlin", name="t")
    frame = pd.DataFrame({"y": autoregression(np.random.default_rng(0), 39, 0.5)}, days[:39])
    found = kernelts.forecast("lag(y)", "y", data=frame, time="t", horizon=range(1, 5))
    assert list(pickle.loads(pickle.dumps(found)).table()["t"]) == list(days[39:])


def test_values_known_ahead_come_from_trailing_rows(run):
    rng = np.random.default_rng(0)
    z = rng.normal(size=42)
    y = np.r_[(2 * z + 0.01 * rng.normal(size=42))[:40], np.nan, np.nan]
    job = ("forecast", "in.csv", "-y", "y", "-x", "lag(y),z", "--known-ahead", "z", "--horizon")
    write_csv("in.csv", y=y, z=z)
    found = run(*job, "1:3", "--sidecar", "s.json", "--plot", "fan.svg", "--prediction-interval")
    assert found.cells("row") == ["41", "42", "43"]
    close(found.numbers("predicted"), [*2 * z[40:], np.nan], 0.02)
    record = check_schema(json.loads(Path("s.json").read_text()))
    assert ([own["code"] for own in record["warnings"]], record["n_skipped"]) == (
        ["no_forecast"],
        1,
    )
    assert "95% interval" in Path("fan.svg").read_text()
    write_csv("in.csv", y=y[:40], z=z[:40])
    run(*job, 1).refused(1, "'z' has no value", "whose y is empty")


def test_a_unit_is_forecast_from_its_own_last_year_unless_it_ended_long_ago():
    ends = FIRMS["firm"].map({"IBM": 1953, "Goodyear": 1945}).fillna(1954)
    with pytest.warns(kernelts.KerneltsWarning, match="1 unit"):
        found = kernelts.forecast(
            data=FIRMS[FIRMS["year"] <= ends], panel="firm", horizon="1:2", **INVESTMENT
        )
    years = found.table().groupby("firm")["year"].agg(list)
    assert (years["IBM"], years["Chrysler"], len(years)) == ([1954, 1955], [1955, 1956], 10)


def test_intervals_widen_lean_with_the_errors_and_cover():
    rng = np.random.default_rng(0)
    y = np.zeros(1_500)
    for t in range(1, len(y)):
        y[t] = 0.7 * y[t - 1] + rng.exponential()
    options = {"horizon": "1,4", "prediction_interval": True, "level": 0.9, "window": 300}
    found = kernelts.backtest("lag(y)", "y", data={"y": y}, retune_every=100, **options)
    assert all(abs(own["coverage"] - 0.9) < 0.04 for own in found["scores"] if own["coverage"])
    above, below = found["pi_upper"] - found["predicted"], found["predicted"] - found["pi_lower"]
    near, far = ((above + below)[found["horizon"] == own].mean() for own in (1, 4))
    assert far > 1.2 * near
    assert above.mean() > 1.4 * below.mean()


def test_ridge_with_a_linear_part_predicts_the_next_quarter_as_forecast_does(run):
    job = (EXAMPLES / "macrodata.csv", "-y", "infl", "-x", INFLATION["x"], "--time", "date")
    write_csv("new.csv", date=["2009-10-01", "2010-01-01"])
    found = run("ridge", *job, "--linear-part", "--predict", "new.csv")
    close(found.numbers("predicted"), [*run("forecast", *job).numbers("predicted"), np.nan])
    assert "warning: no prediction for 1 row" in found.stderr


@pytest.mark.parametrize("role", ["--panel", "--by"])
def test_rows_that_continue_the_data_take_their_lags_from_it(run, role):
    frame = FIRMS.assign(kind=np.where(FIRMS["year"] % 3, "a", "b"))
    frame[frame["year"] < 1952].to_csv("old.csv", index=False)
    frame[frame["year"] >= 1952][::-1].to_csv("new.csv", index=False)
    frame.to_csv("all.csv", index=False)
    job = (
        "ridge",
        "old.csv",
        "-y",
        "invest",
        "-x",
        "lag(diff(invest),1:2),lag(kind,2),diff(value),lag(kind)=='a',lag(kind)*value",
    )
    job += ("--time", "year", role, "firm", "--alpha", 1, "--predict")
    new, whole = (pd.read_csv(io.BytesIO(run(*job, own).stdout)) for own in ("new.csv", "all.csv"))
    assert new["predicted"].notna().all()
    close(new["predicted"], new[["firm", "year"]].merge(whole)["predicted"], 1e-12)
