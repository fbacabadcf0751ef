"""How the rows depend on one another is decided once, and the same way for every model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelts
from support import autoregression, check_schema, close, write_csv

RNG = np.random.default_rng(0)
X, Z = RNG.uniform(-3, 3, (2, 240))
MEAN = np.sin(X) + Z
SERIES = pd.DataFrame({"x": X, "z": Z, "y": MEAN + 0.5 * autoregression(RNG, 240, 0.8)})
CROSS_SECTION = SERIES.assign(y=MEAN + 0.5 * RNG.normal(size=240))
MONTHS = pd.date_range("2001-01-01", periods=240, freq="MS")
MODELS = {
    "smooth": (kernelts.kernel_regression, {"x": "x,z", "uniform": True}),
    "ridge": (kernelts.kernel_ridge, {"x": "x,z", "landmarks": 30}),
    "krls": (kernelts.krls, {"x": "x,z", "prediction_interval": True}),
    "partial-linear": (kernelts.partial_linear, {"x": "x", "linear": "z"}),
    "varying-coef": (kernelts.varying_coef, {"x": "x", "linear": "z"}),
    "single-index": (kernelts.single_index, {"x": "z,x"}),
}
FIRMS = np.repeat([f"firm {own}" for own in range(12)], 20)
# The further columns of a table, and what they make of it.
TABLES = {
    "dates": ({"when": MONTHS.strftime("%d %b %Y")}, "series"),
    "years": ({"Year": np.arange(1700, 1940)}, "series"),
    "decimal years": ({"time": (2001 + np.arange(240) / 12).round(3)}, "series"),
    "months": ({"year": MONTHS.year, "month": MONTHS.month_name()}, "series"),
    "quarters": ({"year": 1950 + np.arange(240) // 4, "qtr": np.arange(240) % 4 + 1}, "series"),
    "hours": ({"date": np.repeat(MONTHS[:10], 24), "hour": np.arange(240) % 24}, "series"),
    "panel": ({"firm": FIRMS, "year": np.arange(240) % 20 + 1990}, "panel"),
    "numbered panel": ({"id": np.arange(240) // 20, "t": np.arange(240) % 20}, "panel"),
}


def fit(model, frame, **options):
    function, own = MODELS[model]
    return function(data=frame, y="y", bands=True, **own, **options)


def assert_order_has_no_say(model, frame):
    first, second = (fit(model, frame.sample(frac=1, random_state=seed)) for seed in (1, 2))
    pd.testing.assert_frame_equal(
        first.table("fitted").sort_index(), second.table("fitted").sort_index(), check_exact=True
    )
    return first


@pytest.mark.parametrize("table", TABLES)
def test_time_columns_decide_whatever_the_order(table):
    columns, arrangement = TABLES[table]
    result = assert_order_has_no_say("partial-linear", SERIES.assign(**columns))
    assert (result["arrangement"], result["arrangement_source"]) == (arrangement, "columns")
    assert result["se_type"] == ("hac" if arrangement == "series" else "panel")


@pytest.mark.parametrize("model", MODELS)
def test_every_model_decides_alike(model):
    assert assert_order_has_no_say(model, CROSS_SECTION)["arrangement"] == "cross_section"
    dated = assert_order_has_no_say(model, SERIES.assign(date=MONTHS))
    close(
        dated.table("fitted").sort_index()["fitted"],
        fit(model, SERIES.assign(date=MONTHS), time="date")["fitted"],
    )
    undated = fit(model, SERIES)
    assert (undated["arrangement"], undated["se_type"]) == ("series", "hac")
    assert "a series in file order" in undated.summary()
    assert fit(model, SERIES, independent=True)["arrangement"] == "cross_section"
    assert fit(model, CROSS_SECTION, in_order=True)["arrangement"] == "series"
    assert fit(model, CROSS_SECTION.sort_values("y"))["arrangement"] == "cross_section"


@pytest.mark.parametrize(
    "columns",
    [
        {"time": RNG.exponential(size=240)},
        {"year": RNG.integers(2000, 2004, 240), "id": np.arange(240)},
        {"year": np.arange(240) % 4 + 2000, "region": RNG.integers(0, 9, 240)},
    ],
    ids=["a duration", "pooled cross-sections", "labels that do not tell rows apart"],
)
def test_other_columns_make_no_series_or_panel(columns):
    assert fit("smooth", CROSS_SECTION.assign(**columns))["arrangement"] == "cross_section"


def test_each_group_is_judged_by_itself(run):
    frame = SERIES.assign(g=FIRMS, year=np.arange(240) % 20 + 1990)
    frame.loc[frame["g"] == "firm 0", "year"] = 1990
    frame.sample(frac=1, random_state=0).to_csv("in.csv", index=False)
    outcome = run("select-bandwidth", "in.csv", "-y", "y", "-x", "x", "--by", "g")
    found = [group["arrangement"] for group in check_schema(outcome.json)["groups"]]
    assert found == ["cross_section", *["series"] * 11]
    assert "cross-section in 1, series in 11" in outcome.stderr


def test_a_regressor_in_even_steps_makes_a_series():
    frame = SERIES.assign(x=np.linspace(-3, 3, 240).round(4))
    assert assert_order_has_no_say("partial-linear", frame)["arrangement"] == "series"


def test_sorting_by_x_cannot_erase_a_curve_in_silence(run):
    rng = np.random.default_rng(0)
    for waves in (20, 100, 300):
        x = np.sort(rng.uniform(0, 1, 400))
        write_csv("sorted.csv", x=x, y=np.sin(waves * x) + 0.3 * rng.normal(size=400))
        sidecar = run("select-bandwidth", "sorted.csv", "-y", "y", "-x", "x").json
        assert sidecar["r_squared"] > 0.7 or "doubtful_order" in str(sidecar["warnings"])


def test_an_order_that_may_mislead_is_a_warning(run):
    walk = np.random.default_rng(0).normal(size=240).cumsum()
    write_csv("sorted.csv", income=np.arange(240), y=walk)
    pd.DataFrame({"day": MONTHS, "y": walk}).sample(frac=1, random_state=0).to_csv("mixed.csv")
    for job, words in (
        (("sorted.csv", "-x", "income"), "sorted by 'income'"),
        (("mixed.csv", "-x", "day", "--block", 3), "out of order"),
    ):
        command = ("select-bandwidth", *job, "-y", "y")
        assert words in str(run(*command).json["warnings"])
        assert "doubtful_order" not in str(run(*command, "--time", job[2]).json["warnings"])


def test_in_order_overrules_the_dates_and_is_saved(run):
    SERIES.assign(date=MONTHS[::-1]).to_csv("in.csv", index=False)
    job = ("smooth", "in.csv", "-y", "y", "-x", "lag(y,1)", "--sidecar", "s.json")
    run(*job).refused(1, "earlier than")
    fitted = run(*job, "--in-order", "--save-model", "m").numbers("fitted")
    assert json.loads(Path("s.json").read_text())["arrangement_source"] == "options"
    close(run("predict", "m", "in.csv").numbers("predicted"), fitted)
    run(*job, "--in-order", "--independent").refused(2, "contradict")
