import gzip
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

from kernelts.tables import batches, parquet_batches
from support import (
    autoregression,
    check_schema,
    close,
    plain_local_linear,
    write_csv,
)


def draw(count, seed):
    rng = np.random.default_rng(seed)
    x, z = np.sort(rng.uniform(0, 6, count)), rng.normal(size=count)
    return pl.DataFrame(
        {
            "day": pl.Series(np.arange(count) // 2 * 7 + 15_000).cast(pl.Date),
            "u": np.resize(["a", "b"], count),
            "k": rng.choice(["p", "q", "r"], count),
            "x": x,
            "z": z,
            "w": rng.uniform(1, 2, count),
            "y": np.sin(x) + 0.2 * z + 0.3 * autoregression(rng, count, 0.8),
        }
    )


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BYTES_PER_BATCH", 1500)
    monkeypatch.setattr(batches, "MAX_CELL_LENGTH", 200)
    monkeypatch.setattr(parquet_batches, "CELLS_PER_BATCH", 150)


def assert_same_table(actual, expected):
    assert actual.code == 0, actual.stderr
    actual, expected = (
        pl.read_csv(own.stdout, infer_schema_length=None) for own in (actual, expected)
    )
    assert actual.schema == expected.schema
    for own in expected:
        if own.dtype == pl.Float64:
            close(actual[own.name], own)
        else:
            assert actual[own.name].equals(own)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(
    "model",
    [
        "smooth -x x --bands --uniform --prediction-interval --derivative --weights w",
        "smooth -x x,z --whiten --bands --cluster k",
        "smooth -x day,k --time-unit year --by u --bands",
        "smooth -x day --one-sided --time day --panel u --prediction-interval",
        "ridge -x x,k,lag(z,1:2),diff(z) --time day --panel u --weights w",
        "ridge -x x --bands --prediction-interval --posterior-sd --gamma auto",
        "ridge -x x,lag(z,3) --by u --landmarks 20 --seed 4",
        "ridge -x x,z --rff-features 30 --raw",
        "ridge -x x,z --kernel polynomial --solver iterative --alpha 2",
        "krls -x x,k --reference k=q",
        "krls -x x,z --by u --bands --level 0.9",
        "ridge -x x,k --kernel linear --by u",
        "partial-linear -x x --linear z,k --bands --prediction-interval --weights w",
        "partial-linear -x day --linear z --by u",
        "varying-coef -x x --linear z --bands --cluster k",
        "single-index -x x,z,k --bands --by u",
    ],
)
def test_a_saved_model_predicts_as_the_fit_did(run, model):
    draw(160, 0).write_csv("train.csv")
    new = draw(90, 1).drop("y").with_columns(pl.col("x").replace(draw(90, 1)["x"][7], None))
    new.write_csv("new.csv")
    new.write_parquet("new.parquet")
    at_fit = run(
        *model.split(), "train.csv", "-y", "y", "--predict", "new.csv", "--save-model", "m"
    )
    assert at_fit.code == 0, at_fit.stderr
    assert_same_table(run("predict", "m", "new.csv", "--sidecar", "side.json"), at_fit)
    assert_same_table(run("predict", "m", "new.parquet"), at_fit)
    assert check_schema(json.loads(Path("side.json").read_text()))["n_rows"] == 90


@pytest.fixture
def saved(run):
    draw(60, 0).write_csv("train.csv")
    options = ("-y", "y", "-x", "x", "--bandwidth", 1, "--save-model", "m")
    assert run("smooth", "train.csv", *options).code == 0
    return "m"


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("encode", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_batches_keep_cells_types_and_line_numbers(run, saved, encode):
    notes = ['"two\nlines, ""é"""', "5"] * 200
    rows = [f"{at / 100},{note},{at},{at}" for at, note in enumerate(notes)]
    text = "\n".join(["A title", "x,note,late_text,late_decimal", *rows, "1,,a,0.5\n"])
    Path("new").write_bytes(encode(text))
    table = pl.read_parquet(io.BytesIO(run("predict", saved, "new", "--format", "parquet").stdout))
    assert table.dtypes[:4] == [pl.Float64, pl.String, pl.String, pl.Float64]
    assert table["note"].to_list() == ['two\nlines, "é"', "5"] * 200 + [None]
    close(
        table["predicted"],
        plain_local_linear(draw(60, 0)["x"], draw(60, 0)["y"].to_numpy(), 1, table["x"].to_numpy()),
    )
    Path("new").write_bytes(encode(f"{text}oops,,,\n"))
    run("predict", saved, "new", "-o", "out.csv").refused(1, "line 604", "oops")
    assert not Path("out.csv").exists()


@pytest.mark.usefixtures("small_batches")
def test_lags_are_never_silently_lost_between_batches(run):
    draw(60, 0).write_csv("train.csv")
    draw(90, 1).reverse().write_csv("new.csv")
    options = ("-y", "y", "-x", "lag(z)", "--time", "day", "--by", "u", "--save-model", "m")
    assert run("ridge", "train.csv", *options).code == 0
    run("predict", "m", "new.csv", "-o", "out.csv").refused(1, "Sort it by time")


def test_the_training_files_habits_settle_ambiguous_new_rows(run):
    days = [f"{day}/01/2020" for day in range(10, 25)]
    rows = [f"{day};{at},5;{at * at % 7},25" for at, day in enumerate(days)]
    Path("train.csv").write_text("\n".join(["day;x;y", *rows]))
    Path("new.csv").write_text("day;x\n02/01/2020;1,250\n")
    at_fit = run(
        "ridge", "train.csv", "-y", "y", "-x", "day,x", "--predict", "new.csv", "--save-model", "m"
    )
    assert at_fit.cells("x") == ["1.250"]
    assert_same_table(run("predict", "m", "new.csv"), at_fit)


def test_strict_holds_back_a_stream(run, saved):
    write_csv("new.csv", x=[1, 1e6])
    assert "underflows" in run("predict", saved, "new.csv").stderr
    outcome = run("predict", saved, "new.csv", "--strict")
    assert (outcome.code, outcome.stdout) == (3, b"")


def test_damaged_foreign_and_newer_files_are_refused(run, saved):
    run("predict", "train.csv", saved).refused(1, "not a kernelts model")
    draw(9, 0).write_parquet("table.parquet")
    run("predict", "table.parquet", "train.csv").refused(1, "not a kernelts model")
    content, expected = Path(saved).read_bytes(), run("predict", saved, "train.csv").stdout
    Path("other").write_bytes(content.replace(b'"format": 2', b'"format": 3'))
    run("predict", "other", "train.csv").refused(1, "newer", "format 3")
    Path("other").write_bytes(content[:-50])
    run("predict", "other", "train.csv").refused(1, "damaged")
    for place in range(8, len(content), 97):
        Path("other").write_bytes(
            content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :]
        )
        if (outcome := run("predict", "other", "train.csv")).stdout != expected:
            outcome.refused(1, "'other'")


def test_the_file_is_an_ordinary_table_of_the_training_rows(saved):
    close(sorted(pq.read_table(saved)["x1"].to_pylist()), sorted(draw(60, 0)["x"]), 0)
