import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from support import EXAMPLES, close, plain_weights

FIRMS = (EXAMPLES / "grunfeld.csv", "-y", "invest")
PHILLIPS = (EXAMPLES / "macrodata.csv", "-y", "infl", "-x", "unemp")


def test_further_columns_are_named_and_reach_a_grid(run):
    options = (
        "--degree",
        2,
        "--derivative-order",
        2,
        "--bands",
        "--uniform",
        "--prediction-interval",
    )
    outcome = run(
        "smooth", *PHILLIPS, *options, "--grid", 5, "--fitted", "rows.csv", "--sidecar", "s.json"
    )
    band = ["se", "debiased", "debiased_se", "lower", "upper", "uniform_lower", "uniform_upper"]
    names = [*band, "pi_lower", "pi_upper"]
    for slope in ("d_unemp", "d2_unemp"):
        names += [slope, *(f"{slope}_{name}" for name in band)]
    assert list(outcome.rows[0]) == ["unemp", "predicted", "extrapolated", *names]
    assert pl.read_csv("rows.csv").columns[-len(names) :] == names
    ends = ("uniform_lower", "lower", "debiased", "upper", "uniform_upper")
    assert (np.diff([outcome.numbers(name) for name in ends], axis=0) > 0).all()
    assert json.loads(Path("s.json").read_text())["se_type"] == "hac"


def test_serial_correlation_widens_the_phillips_curves_band(run):
    job = ("smooth", *PHILLIPS, "--bands", "--grid", 9, "--bandwidth", 2)
    assert np.median(run(*job).numbers("se") / run(*job, "--se", "classical").numbers("se")) > 1.7


@pytest.mark.parametrize(
    ("chosen", "reused", "options"),
    [
        ("value,capital,firm", "firm,capital,value", ("--whiten", "--kernel", "quartic")),
        ("value,year", "year,value", ("--ordered", "year", "--degree", 2)),
    ],
)
def test_saved_bandwidths_bring_all_that_gives_them_meaning(run, chosen, reused, options):
    expected = run("smooth", *FIRMS, "-x", chosen, *options, "--sidecar", "h.json").numbers(
        "fitted"
    )
    job = ("smooth", *FIRMS, "-x", reused, "--bandwidth-from", "h.json")
    close(run(*job).numbers("fitted"), expected)
    run(*job, "--kernel", "uniform").refused(2, "--kernel", "h.json")
    run(*job, "--one-sided").refused(2, "--one-sided", "h.json")
    run(*job, "--categorical", "value").refused(2)


def test_a_one_sided_panel_uses_no_units_future(run):
    data = pl.read_csv(FIRMS[0]).with_row_index()
    data.with_columns(pl.when(pl.col("index") != 50).then("invest")).write_csv("data.csv")
    job = ("smooth", "data.csv", "-y", "invest", "-x", "value", "--bandwidth", 900, "--one-sided")
    fitted = run(*job, "--panel", "firm", "--time", "year").numbers("fitted")
    x, y, year, index = data.select("value", "invest", "year", "index").to_numpy().T
    for row in (7, 50, 51, 219):
        past = ((year < year[row]) | (index == row)) & (index != 50)
        close(fitted[row], plain_weights(x[past], x[row], 900) @ y[past])
    run(*job, "--grid", 5).refused(2, "--one-sided", "--predict")


def test_a_slope_over_dates_is_per_time_unit(run):
    job = ("smooth", EXAMPLES / "co2.csv", "-y", "co2", "-x", "date", "--derivative", "--grid", 3)
    yearly = run(*job, "--bandwidth", 4, "--time-unit", "year").numbers("d_date")
    close(yearly, 365.25 * run(*job, "--bandwidth", 4 * 365.25).numbers("d_date"))
    assert 1 < yearly[1] < 2


def test_a_band_that_rests_on_one_cluster_flares_or_is_empty_with_a_warning(run):
    job = ("smooth", *FIRMS, "-x", "value", "--bandwidth", 600, "--bands", "--grid", 12)
    clustered, independent = run(*job, "--cluster", "firm"), run(*job, "--independent")
    widths = [own.numbers("upper") - own.numbers("lower") for own in (clustered, independent)]
    assert (widths[0][6:9] > widths[1][6:9]).all()
    assert not (widths[0][9:] < widths[1][9:]).any()
    assert clustered.cells("lower")[-1] == ""
    assert "no value" in clustered.stderr
