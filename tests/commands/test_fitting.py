import hashlib
import json
from importlib.resources import files
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest

from support import (
    EXAMPLES,
    EXPECTED,
    INPUTS,
    SALES,
    card_example,
    close,
    plain_local_linear,
    write_csv,
)

CLEAN = INPUTS / "clean.csv"
RATE, AMOUNT = pl.read_csv(CLEAN).select("rate", "sales").to_numpy().T
PHILLIPS = (EXAMPLES / "macrodata.csv", "-y", "infl")


@pytest.mark.parametrize(
    "arguments",
    [
        ("smooth", "-x", "unemp,date", "--time", "date"),
        ("smooth", "-x", "unemp", "--bandwidth", "1"),
        ("ridge", "-x", "lag(infl,1:2)", "--time", "date"),
        ("ridge", "-x", "unemp", "--rff-features", "30", "--raw"),
    ],
)
def test_the_sidecar_follows_its_schema_and_reruns_give_the_same_bytes(run, arguments):
    written = []
    for _ in range(2):
        assert run(arguments[0], *PHILLIPS, *arguments[1:], "-o", "fit.parquet").code == 0
        written.append([Path(name).read_bytes() for name in ("fit.parquet", "fit.parquet.json")])
    assert written[0] == written[1]
    sidecar = json.loads(written[0][1])
    schema = json.loads((files("kernelts") / "sidecar.schema.json").read_text())
    jsonschema.validate(sidecar, schema | {"unevaluatedProperties": False})
    assert sidecar["input"]["sha256"] == hashlib.sha256(PHILLIPS[0].read_bytes()).hexdigest()
    fit = pl.read_parquet("fit.parquet").drop_nulls()
    y, residual = fit["infl"].to_numpy(), fit["residual"].to_numpy()
    close(sidecar["r_squared"], 1 - (residual**2).sum() / ((y - y.mean()) ** 2).sum())
    centred = residual - residual.mean()
    close(sidecar["residual_autocorrelation"], centred[1:] @ centred[:-1] / (centred @ centred))


def test_input_columns_come_back_unchanged_and_then_the_fit(run):
    outcome = run("smooth", CLEAN, *SALES)
    lines = outcome.stdout.decode().splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines] == CLEAN.read_text().splitlines()
    assert list(outcome.rows[0])[-2:] == ["fitted", "residual"]
    assert (outcome.numbers("residual") == AMOUNT - outcome.numbers("fitted")).all()
    assert "effective df" in outcome.stderr
    assert run("smooth", CLEAN, *SALES, "--quiet").stderr == ""


def test_predictions_flag_extrapolation_and_keep_every_row(run):
    write_csv("new.csv", label="abcd", rate=[5, 12, "", 1e6])
    outcome = run("smooth", CLEAN, *SALES, "--predict", "new.csv", "--fitted", "train.csv")
    close(
        outcome.numbers("predicted"),
        [*plain_local_linear(RATE, AMOUNT, 1, [5, 12]), np.nan, np.nan],
    )
    assert outcome.cells("extrapolated") == ["false", "true", "", "true"]
    assert "no value for 1 row" in outcome.stderr
    close(pl.read_csv("train.csv")["fitted"], EXPECTED["clean"])


def test_a_grid_spans_each_regressor(run):
    outcome = run(
        "smooth", *PHILLIPS, "-x", "unemp", "-x", "tbilrate", "--bandwidth", "2,3", "--grid", 3
    )
    data = pl.read_csv(PHILLIPS[0])
    axes = [np.linspace(data[name].min(), data[name].max(), 3) for name in ("unemp", "tbilrate")]
    points = [(a, b) for a in axes[0] for b in axes[1]]
    close(np.column_stack([outcome.numbers("unemp"), outcome.numbers("tbilrate")]), points)
    x = data.select("unemp", "tbilrate").to_numpy()
    close(
        outcome.numbers("predicted"), plain_local_linear(x, data["infl"].to_numpy(), [2, 3], points)
    )
    assert set(outcome.cells("extrapolated")) == {"false"}


def test_a_selected_bandwidth_is_reused_by_name_with_its_kind(run):
    select = (
        "select-bandwidth",
        *PHILLIPS,
        "-x",
        "unemp,date",
        "--time-unit",
        "year",
        "--method",
        "loo_cv",
    )
    assert (
        run(*select, "--kind", "nadaraya_watson", "-o", "h.json", "--curve", "curve.csv").code == 0
    )
    saved, curve = json.loads(Path("h.json").read_text()), pl.read_csv("curve.csv")
    assert curve.height == saved["n_criterion_evaluations"]
    assert curve.sort("cv_criterion").row(0) == (*saved["bandwidth"], saved["cv_criterion"], True)

    reuse = ("select-bandwidth", *PHILLIPS, "--bandwidth-from", "h.json")
    reused = run(*reuse, "-x", "date,unemp").json
    assert reused["bandwidth"] == saved["bandwidth"][::-1]
    assert (reused["kind"], reused["time_unit"]) == ("nadaraya_watson", "year")
    close(reused["effective_df"], saved["effective_df"])
    run(*reuse, "-x", "unemp,m1").refused(2)
    run(*reuse, "-x", "date").refused(2, "'unemp'")
    run(*reuse, "-x", "date,unemp", "--kind", "local_linear").refused(2, "--kind")
    run(*reuse, "-x", "date,unemp", "--time-unit", "day").refused(2, "--time-unit")


@pytest.mark.parametrize("content", ["", "[1]", '{"schema_version": 1}', '{"schema_version": 99}'])
def test_a_foreign_bandwidth_file_is_refused(run, content):
    Path("h.json").write_text(content)
    run("smooth", CLEAN, *SALES[:4], "--bandwidth-from", "h.json").refused(1, "h.json")


def test_strict_turns_a_warning_into_exit_3_with_nothing_written(run):
    x, y, _ = card_example()
    job = (
        "smooth",
        write_csv("data.csv", x=x, y=y),
        "-y",
        "y",
        "-x",
        "x",
        "--method",
        "loo_cv",
        "-o",
        "fit.csv",
        "-q",
    )
    assert run(*job, "--strict").code == 3
    assert [path.name for path in Path().iterdir()] == ["data.csv"]
    assert "lower boundary" in run(*job).stderr
    assert json.loads(Path("fit.csv.json").read_text())["boundary_sides"] == ["lower"]


@pytest.mark.parametrize("method", ["loo_cv", "block_cv"])
def test_a_perfect_line_is_reproduced(run, method):
    outcome = run("smooth", INPUTS / "line.csv", "-y", "y", "-x", "x", "--method", method)
    close(outcome.numbers("fitted"), outcome.numbers("y"), 1e-12)


def test_one_output_feeds_the_next_under_a_prefix(run):
    run("smooth", CLEAN, *SALES, "-o", "first.csv")
    run("ridge", "first.csv", "-y", "residual", "-x", "rate").refused(1, "'fitted'", "--prefix")
    second = run("ridge", "first.csv", "-y", "residual", "-x", "rate", "--prefix", "r_")
    assert list(second.rows[0])[-4:] == ["fitted", "residual", "r_fitted", "r_residual"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("smooth --bandwidth 1 --method loo_cv", ["--bandwidth", "fixed", "drop"]),
        ("smooth --bandwidth 1 --block 2", ["--block", "block_cv"]),
        ("smooth --bandwidth 1 --search-range 1,2", ["--search-range"]),
        ("smooth --bandwidth 1 --curve c.csv", ["--curve"]),
        ("smooth --bandwidth abc", ["'abc'"]),
        ("smooth --method block_cv --block 0", ["loo_cv"]),
        ("smooth -x m1,cpi,pop", ["kernelts ridge"]),
        ("smooth -x unemp", ["twice"]),
        ("smooth -y cpi", ["-y"]),
        ("smooth --fitted f.csv", ["--predict"]),
        ("smooth --grid 5 --predict p.csv", ["--grid"]),
        ("smooth --grid 1", ["--grid"]),
        ("smooth --time-unit year", ["--time-unit"]),
        ("smooth --date-format %Y", ["--date-format"]),
        ("smooth -o fit.xlsx", [".xlsx"]),
        ("smooth -o fit.csv --format parquet", ["--format"]),
        ("smooth --encoding nonsense", ["--encoding"]),
        ("smooth --no-such-option", ["--no-such-option"]),
    ],
)
def test_wrong_options_exit_2(run, arguments, words):
    command, *options = arguments.split()
    run(command, *PHILLIPS, "-x", "unemp", *options).refused(2, *words)


def test_data_that_cannot_be_fitted_exit_1(run):
    write_csv("data.csv", y=[1, 3, 2, 5], x=[1, 2, 3, 4], flat=[7] * 4)
    for command in (("smooth", "--bandwidth", 1), ("ridge",)):
        run(*command, "data.csv", "-y", "y", "-x", "flat").refused(1, "'flat' is constant")
    too_few = "insufficient data: 4 observations, at least 7 required"
    run("smooth", "data.csv", "-y", "y", "-x", "x", "--method", "block_cv").refused(1, too_few)
    run("ridge", "data.csv", "-y", "y", "-x", "x", "--kernel", "linear", "--alpha", 0).refused(
        1, "--alpha"
    )
