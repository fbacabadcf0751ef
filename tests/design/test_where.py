import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kernelts
from kernelts.tables import batches
from support import EXAMPLES, check_schema, close, plain_local_linear, write_csv

FIRMS = pl.read_csv(EXAMPLES / "grunfeld.csv")
MODEL = ("-y", "invest", "-x", "value")


def sidecar(path="s.json"):
    return check_schema(json.loads(Path(path).read_text()))


@pytest.mark.parametrize(
    "command",
    [
        ("smooth", *MODEL, "--bands"),
        ("ridge", *MODEL, "--weights", "capital"),
        ("smooth", *MODEL, "--by", "firm"),
        ("partial-linear", *MODEL, "--linear", "capital", "--cluster", "year"),
        ("varying-coef", *MODEL, "--linear", "capital", "--bandwidth", 900),
    ],
    ids=lambda own: own[0],
)
def test_the_fit_is_that_of_a_file_of_those_rows(run, command):
    kept = ((FIRMS["year"] >= 1940) & (FIRMS["firm"] != "IBM")).to_numpy()
    FIRMS.filter(kept).write_csv("kept.csv")
    where = ("--where", "year>=1940 and not firm=='IBM'", "--sidecar", "s.json")
    found = run(command[0], EXAMPLES / "grunfeld.csv", *command[1:], *where)
    alone = run(command[0], "kept.csv", *command[1:], "--sidecar", "alone.json")
    for name in alone.rows[0].keys() - set(FIRMS.columns):
        close(found.numbers(name)[kept], alone.numbers(name))
        assert set(np.array(found.cells(name))[~kept]) == {""}
    counts = [sidecar()[key] for key in ("n_rows", "n_used", "n_excluded", "n_missing")]
    assert counts == [220, 150, 70, 0]
    assert sidecar()["arrangement"] == sidecar("alone.json")["arrangement"]
    assert "70 do not meet year>=1940" in found.stderr


@pytest.mark.parametrize(
    ("where", "options", "arrangement"),
    [
        ("firm=='IBM'", {}, "series"),
        ("firm=='IBM'", {"time": "year"}, "series"),
        ("year==1950", {}, "cross_section"),
        ("year>1940", {}, "panel"),
    ],
)
def test_the_arrangement_is_that_of_the_selected_rows(where, options, arrangement):
    shuffled = FIRMS.sample(fraction=1, shuffle=True, seed=0)
    fit = kernelts.kernel_regression(data=shuffled, y="invest", x="value", where=where, **options)
    assert fit["arrangement"] == arrangement


def test_lags_are_built_first(run):
    lagged = FIRMS.with_columns(before=pl.col("value").shift().over("firm"))
    kept = lagged.filter(pl.col("year") % 2 == 0, pl.col("before") > 500)
    model = ("-y", "invest", "-x", "lag(value)", "--time", "year", "--bandwidth", 900)
    where = ("--where", "mod(year,2)==0", "--where", "lag(value)>500")
    fitted = run("smooth", EXAMPLES / "grunfeld.csv", *model, *where, "--panel", "firm")
    expected = plain_local_linear(kept["before"], kept["invest"].to_numpy(), 900)
    close([float(cell) for cell in fitted.cells("fitted") if cell], expected)
    one = ("--where", "firm=='IBM'")
    run("smooth", EXAMPLES / "grunfeld.csv", *model, *one).refused(1, "--panel")


def test_rows_that_are_left_out_may_hold_anything(run):
    x, y = [1, 2, 0, 4, "see note", 6, 7, -8], [2, 1, 4, 3, 5, 7, 6, 9]
    t = [f"2020-0{month}" for month in range(1, 9)]
    write_csv("in.csv", t=[*t[:4], "Total", *t[5:]], x=x, y=y, w=[1, 1, -1, 1, "?", 1, 1, 1])
    model = ("smooth", "in.csv", "-y", "y/x", "-x", "log(x)", "--time", "t", "--weights", "w")
    where = ("--where", "t!='Total' and x!=0 and 1/x>0", "--bandwidth", 1)
    outcome, kept = run(*model, *where, "--save-model", "m"), [0, 1, 3, 5, 6]
    own = np.array([x[at] for at in kept])
    close(
        outcome.numbers("fitted")[kept], plain_local_linear(np.log(own), np.take(y, kept) / own, 1)
    )
    assert outcome.cells("x") == list(map(str, x))


def test_a_bad_cell_that_a_lag_reaches_is_refused(run):
    write_csv("in.csv", x=[1, 0, 2, 3, 5, 4], y=[2, 1, 4, 3, 5, 7])
    model = ("smooth", "in.csv", "-y", "y", "-x", "lag(log(x))", "--bandwidth", 1)
    run(*model, "--where", "x>0").refused(1, "line 3", "log")
    assert run(*model, "--where", "lag(x)>0").cells("fitted").count("") == 2


def test_a_missing_value_meets_no_condition_unless_the_other_side_settles_it():
    frame = pl.DataFrame({"a": [None, None, 1, 1, 1, 1], "x": [1, 2, 3, 4, 5, 7], "y": range(6)})
    for where, count in {
        "not a>1": 4,
        "a!=2": 4,
        "a==1 or x==1": 5,
        "not (a>1 and x>1)": 5,
    }.items():
        fit = kernelts.kernel_regression(data=frame, y="y", x="x", bandwidth=9, where=where)
        assert fit["n_used"] == count == np.isfinite(fit["fitted"]).sum()


@pytest.mark.parametrize(
    ("where", "count"),
    [
        ("date>='2000-01-01'", 39),
        ("'1990Q1'<=date<'2000'", 40),
        ("year(date)<1970 and quarter(date)!=1", 33),
    ],
)
def test_dates_are_compared_as_dates(run, where, count):
    model = ("-y", "infl", "-x", "unemp", "--bandwidth", 1, "--where", where)
    assert (
        sum(map(bool, run("smooth", EXAMPLES / "macrodata.csv", *model).cells("fitted"))) == count
    )


@pytest.mark.parametrize(
    ("data", "where", "code", "words"),
    [
        ("grunfeld", "year>2000", 1, "no row"),
        ("grunfeld", "firm!='ibm'", 1, "'IBM'"),
        ("grunfeld", "firm==IBM", 1, "firm=='IBM'"),
        ("grunfeld", "firm>3", 1, "labels"),
        ("grunfeld", "year", 1, "0 or 1"),
        ("grunfeld", "year>1940,year<1950", 2, "'and'"),
        ("macrodata", "date>2000", 1, "year(date)"),
        ("macrodata", "date>2000-01-01", 1, "in quotes"),
        ("macrodata", "date>'soon'", 2, "not a date"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(run, data, where, code, words):
    model = MODEL if data == "grunfeld" else ("-y", "infl", "-x", "unemp")
    run("smooth", EXAMPLES / f"{data}.csv", *model, "--where", where).refused(code, words)


def test_a_mask_is_no_condition():
    with pytest.raises(kernelts.UsageError, match="condition as text"):
        kernelts.kernel_regression(data=FIRMS, y="invest", x="value", where=FIRMS["year"] > 1940)


def test_a_saved_model_predicts_any_row_unless_predict_has_a_condition(run, monkeypatch):
    data = EXAMPLES / "grunfeld.csv"
    fit = run(
        "smooth", data, *MODEL, "--bandwidth", 900, "--where", "year<1950", "--save-model", "m"
    )
    early = FIRMS.filter(pl.col("year") < 1950)
    expected = plain_local_linear(early["value"], early["invest"].to_numpy(), 900, FIRMS["value"])
    assert fit.code == 0
    close(run("predict", "m", data).numbers("predicted"), expected)
    monkeypatch.setattr(batches, "BYTES_PER_BATCH", 900)
    monkeypatch.setattr(batches, "MAX_CELL_LENGTH", 100)
    later = run("predict", "m", data, "--where", "firm=='IBM'", "--sidecar", "s.json")
    expected[FIRMS["firm"] != "IBM"] = np.nan
    close(later.numbers("predicted"), expected)
    assert (sidecar()["n_excluded"], sidecar()["fitted_where"]) == (200, "year<1950")
    close(kernelts.load("m").predict(FIRMS, where="firm=='IBM'")["predicted"], expected)


def test_a_backtest_learns_and_forecasts_in_the_selected_rows_alone():
    frame = pl.read_csv(EXAMPLES / "sunspots.csv").with_columns(z=pl.col("SUNACTIVITY").shift())
    shared = {"y": "SUNACTIVITY", "time": "YEAR", "start": 1990, "alpha": 1}
    found = kernelts.backtest(data=frame, x="lag(SUNACTIVITY)", where="mod(YEAR,2)==0", **shared)
    even = frame.filter(pl.col("YEAR") % 2 == 0)
    alone = kernelts.backtest(data=even, x="z", known_ahead="z", **shared)
    close(found["predicted"], alone["predicted"])
    close(found["random_walk"], even.filter(pl.col("YEAR") >= 1990)["z"])


def test_a_folder_takes_a_condition(run):
    Path("parts").mkdir()
    for number, part in enumerate(FIRMS.iter_slices(60)):
        part.write_parquet(f"parts/{number}.parquet")
    model = ("-y", "invest/capital", "-x", "log(value-100)", "--rff-features", 20, "--alpha", 1)
    model += ("--where", "value>100 and firm!='General Motors' and year>1936")
    whole = run("ridge", EXAMPLES / "grunfeld.csv", *model)
    parts = run("ridge", "parts", *model, "--sidecar", "s.json")
    close(parts.numbers("fitted"), whole.numbers("fitted"), 1e-6)
    assert sidecar()["n_excluded"] == whole.cells("fitted").count("") > 50
