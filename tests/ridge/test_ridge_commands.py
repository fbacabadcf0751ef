"""The commands ridge and krls."""

import json
import os
import subprocess
from importlib.resources import files
from pathlib import Path

import jsonschema
import numpy as np
import polars as pl
import pytest

from support import EXAMPLES, INPUTS, KERNELTS, ROOT, close, write_csv

CLEAN = INPUTS / "clean.csv"
RATE, AMOUNT = pl.read_csv(CLEAN).select("rate", "sales").to_numpy().T
PHILLIPS = (EXAMPLES / "macrodata.csv", "-y", "infl")
FIRMS = (EXAMPLES / "grunfeld.csv", "-y", "invest", "-x", "value,firm")
VOTERS = ROOT / "fixtures" / "anes96-300.csv"
R = json.loads((ROOT / "fixtures" / "krls-anes96.json").read_text())
AS_IN_R = (
    "krls",
    VOTERS,
    "-y",
    R["y"],
    "-x",
    ",".join(R["x"]),
    "--lambda",
    1.5,
    "--se",
    "classical",
)
COLUMNS = "term,type,estimate,se,q25,q50,q75,debiased,debiased_se,lower,upper,p_value"


def test_default_ridge_is_the_standardized_fit_at_the_least_leave_one_out_error(run):
    outcome = run("ridge", CLEAN, "-y", "sales", "-x", "rate", "--sidecar", "fit.json")
    sidecar = json.loads(Path("fit.json").read_text())
    z = (RATE - RATE.mean()) / RATE.std(ddof=1)
    kernel, y = np.exp(-((z[:, None] - z) ** 2)), AMOUNT - AMOUNT.mean()

    def hat(alpha):
        return kernel @ np.linalg.inv(kernel + alpha * np.eye(24))

    def error(alpha):
        return np.mean(((y - hat(alpha) @ y) / (1 - np.diag(hat(alpha)))) ** 2)

    alpha = sidecar["alpha"]
    close(outcome.numbers("fitted"), AMOUNT.mean() + hat(alpha) @ y)
    close([sidecar["effective_df"], sidecar["cv_criterion"]], [np.trace(hat(alpha)), error(alpha)])
    assert error(alpha) <= min(map(error, np.logspace(-5, 3, 200)))


@pytest.mark.parametrize("solver", ["dense", "iterative"])
def test_effects_match_r_without_its_root_of_two(run, solver):
    outcome = run(*AS_IN_R, "--solver", solver, "--fitted", "rows.csv", "--sidecar", "fit.json")
    assert ",".join(outcome.rows[0]) == f"{COLUMNS},debiased_q25,debiased_q50,debiased_q75"
    assert outcome.cells("term") == R["x"]
    assert outcome.cells("type") == ["derivative"] * 4 + ["difference"]
    for key in ("estimate", "q25", "q50", "q75"):
        close(outcome.numbers(key), R[key])
    close(outcome.numbers("se") * [1, 1, 1, 1, np.sqrt(2)], R["se"])
    rows, sidecar = pl.read_csv("rows.csv"), json.loads(Path("fit.json").read_text())
    close(rows["fitted"], R["fitted"])
    close([rows[f"d_{term}"].mean() for term in R["x"]], R["estimate"])
    close([sidecar["r_squared"], sidecar["sigma2"]], [R["r_squared"], R["sigma2"]])
    assert [effect["p_value"] for effect in sidecar["effects"]] == list(outcome.numbers("p_value"))
    assert "selfLR" in outcome.stderr.split("p_value")[1]


def test_predictions_match_r(run):
    pl.read_csv(VOTERS).head(5).with_columns(pl.col("age") + 3.5).write_csv("new.csv")
    outcome = run(*AS_IN_R, "--predict", "new.csv", "--bands")
    close(outcome.numbers("predicted"), R["predicted"])
    close(outcome.numbers("se"), R["predicted_se"])


@pytest.mark.parametrize(
    "arguments",
    [
        "ridge --gamma auto --bands --prediction-interval --posterior-sd --weights capital",
        "ridge --landmarks 30 --seed 4 --cluster year --max-memory 1G",
        "krls --sigma2 auto --panel firm --time year --reference firm=IBM",
        "krls --rff-features 50 --lambda-method gcv --grid 3 --bands --level 0.9",
        "krls --solver iterative --lambda 0.1 --independent",
    ],
)
def test_the_sidecar_follows_its_schema_and_reruns_give_the_same_bytes(run, arguments):
    command, *options = arguments.split()
    written = []
    for _ in range(2):
        assert run(command, *FIRMS, *options, "-o", "fit.csv").code == 0
        written.append([Path(name).read_bytes() for name in ("fit.csv", "fit.csv.json")])
    assert written[0] == written[1]
    schema = json.loads((files("kernelts") / "sidecar.schema.json").read_text())
    jsonschema.validate(json.loads(written[0][1]), schema | {"unevaluatedProperties": False})


def test_a_row_without_y_gets_its_effects_and_intervals(run):
    write_csv("data.csv", x=[*RATE, RATE[3]], y=[*AMOUNT, ""])
    options = ("--fitted", "rows.csv", "--bands", "--prediction-interval")
    assert run("krls", "data.csv", "-y", "y", "-x", "x", *options).code == 0
    rows = pl.read_csv("rows.csv").drop("y", "residual")
    close(rows.row(-1), rows.row(3))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("ridge --kernel linear --gamma 1", ["--gamma", "--kernel rbf"]),
        ("ridge --kernel laplacian --rff-features 5", ["--rff-features", "--kernel rbf"]),
        ("ridge --seed 0", ["--seed", "--rff-features"]),
        ("ridge --degree 3", ["--degree", "polynomial"]),
        ("ridge --coef0 2", ["--coef0", "polynomial"]),
        ("ridge --se robust", ["--se", "--bands"]),
        ("ridge --bands --se cluster", ["--cluster"]),
        ("ridge --landmarks 5 --rff-features 5", ["--landmarks", "not both"]),
        ("ridge --landmarks 5 --solver dense", ["--solver", "--landmarks"]),
        ("ridge --solver iterative --alpha 0", ["--alpha"]),
        ("ridge --max-memory 8X", ["--max-memory", "'8X'"]),
        ("krls --lambda 0", ["--lambda", "positive"]),
        ("krls --lambda 1 --lambda-method gcv", ["--lambda-method", "--lambda 1"]),
        ("krls --lambda-method gcv --block 3", ["--block", "block_cv"]),
        ("krls --lambda-method block_cv --independent", ["block_cv", "--independent"]),
        ("krls --se hac --independent", ["--se hac", "--independent"]),
        ("krls --bands", ["--bands", "--fitted"]),
        ("krls --reference unemp", ["COL=LEVEL"]),
        ("krls --reference unemp=5", ["--categorical"]),
        ("krls --reference cpi=5", ["'cpi'"]),
    ],
)
def test_wrong_options_exit_2(run, arguments, words):
    command, *options = arguments.split()
    run(command, *PHILLIPS, "-x", "unemp", *options).refused(2, *words)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("krls -y flat -x x", ["constant"]),
        ("ridge -y flat -x x", ["constant"]),
        ("krls -y y -x flat", ["'flat' is constant"]),
        ("krls -y y -x x --cluster flat", ["cluster"]),
        ("krls -y y -x kind --reference kind=c", ["'c'", "'a', 'b'"]),
        ("krls -y y -x kind --predict new.csv", ["'c'"]),
        ("ridge -y y -x x --prediction-interval", ["at least 19 rows", "--level"]),
        ("ridge -y y -x x --max-memory 1K", ["--max-memory allows 1.0 kB", "--landmarks"]),
    ],
)
def test_data_that_cannot_be_fitted_exit_1(run, arguments, words):
    write_csv("data.csv", y=[1, 3, 2, 5], x=[1, 2, 3, 4], flat=[7] * 4, kind="abab")
    write_csv("new.csv", kind="ac")
    command, *options = arguments.split()
    run(command, "data.csv", *options).refused(1, *words)


def test_too_many_rows_for_an_exact_fit_are_refused_with_the_ways_out(run):
    columns = np.random.default_rng(0).standard_normal((4, 200_001))
    pl.DataFrame(dict(zip("abcy", columns, strict=True))).write_parquet("big.parquet")
    outcome = run("ridge", "big.parquet", "-y", "y", "-x", "a,b,c")
    outcome.refused(1, "200000", "--landmarks", "--rff-features")


@pytest.mark.parametrize("option", ["--help", "--version"])
def test_a_closed_pipe_ends_the_help_silently(option):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*KERNELTS, option], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")
