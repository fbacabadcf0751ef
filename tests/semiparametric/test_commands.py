import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from kernelts import partial_linear
from support import EXAMPLES, check_schema, close, write_csv

FIRMS = (EXAMPLES / "grunfeld.csv", "-y", "invest")
JOBS = {
    "partial-linear": ("-x", "year", "--linear", "value,capital"),
    "varying-coef": ("-x", "year", "--linear", "value"),
    "single-index": ("-x", "value,capital"),
}


@pytest.mark.parametrize("command", JOBS)
def test_each_command_plots_and_follows_the_schema(run, command):
    outcome = run(
        command,
        *FIRMS,
        *JOBS[command],
        "--bands",
        "--cluster",
        "firm",
        "--plot",
        "p.svg",
        "--sidecar",
        "s.json",
    )
    sidecar = json.loads(Path("s.json").read_text())
    check_schema(sidecar)
    assert sidecar["se_type"] == "cluster"
    close(outcome.numbers("fitted") + outcome.numbers("residual"), outcome.numbers("invest"))
    assert "confidence band" in Path("p.svg").read_text()


@pytest.mark.parametrize("command", JOBS)
def test_a_group_gets_the_fit_that_it_would_alone(run, command):
    pl.read_csv(FIRMS[0]).filter(firm="IBM").write_csv("ibm.csv")
    alone = run(command, "ibm.csv", *FIRMS[1:], *JOBS[command]).numbers("fitted")
    grouped = run(
        command,
        *FIRMS,
        *JOBS[command],
        "--by",
        "firm",
        "--summary",
        "firms.csv",
        "--sidecar",
        "s.json",
    )
    close(grouped.numbers("fitted")[np.array(grouped.cells("firm")) == "IBM"], alone)
    check_schema(json.loads(Path("s.json").read_text()))


def test_the_coefficient_table_and_a_grid_at_typical_terms(run):
    job = ("partial-linear", *FIRMS, "-x", "year", "--linear", "log(value),firm", "--bandwidth", 3)
    outcome, data = run(*job, "--grid", 4, "--sidecar", "s.json"), pl.read_csv(FIRMS[0])
    linear = data.select(pl.col("value").log(), "firm")
    panel = {"panel": data["firm"], "time": data["year"]}
    expected = partial_linear(data["year"], data["invest"], linear, bandwidth=3, **panel)[
        "coefficients"
    ]
    sidecar = json.loads(Path("s.json").read_text())
    close([row["se"] for row in sidecar["coefficients"]], [row["se"] for row in expected])
    assert (sidecar["x"], sidecar["linear"]) == (["year"], ["log(value)", "firm"])
    assert "firm=IBM" in outcome.stderr
    assert outcome.cells("firm") == [""] * 4
    shares = [(data["firm"] == row["term"].partition("=")[2]).mean() for row in expected[1:]]
    slopes = np.array([row["estimate"] for row in expected])
    linear_part = slopes @ [linear["value"].mean(), *shares]
    close(outcome.numbers("predicted") - outcome.numbers("curve"), linear_part)


def test_terms_at_fault_are_named(run):
    run("partial-linear", *FIRMS, "-x", "year", "--linear", "value,year").refused(
        1, "'year' is a function"
    )
    run("varying-coef", *FIRMS, "-x", "year", "--linear", "value", "--method", "gcv").refused(
        2, "gcv"
    )
    run("single-index", *FIRMS, "-x", "firm,value").refused(2, "'firm' is discrete")
    run("single-index", *FIRMS, "-x", "value").refused(2, "two regressors")


def test_the_logarithm_of_the_smoothed_regressor_is_no_linear_term(run):
    z, y = np.random.default_rng(0).lognormal(0, 2, (2, 200))
    data = write_csv("data.csv", z=z, y=y)
    outcome = run("partial-linear", data, "-y", "y", "-x", "z", "--linear", "log(z)")
    outcome.refused(1, "'log(z)' is a function of 'z'")
