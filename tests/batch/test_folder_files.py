"""No file of a folder is passed over, and none counts twice."""

import io
import os
import pickle
from pathlib import Path

import polars as pl
import pyarrow.dataset as ds
import pytest

import kernelts
from support import EXAMPLES, close

FIRMS = pl.read_csv(EXAMPLES / "grunfeld.csv")
MODEL = ("-y", "invest", "-x", "value,year", "--rff-features", 20, "--alpha", 1)


@pytest.fixture
def parts():
    Path("parts").mkdir()
    FIRMS[:100].write_parquet("parts/a.parquet")
    return Path("parts")


def test_linked_folders_and_files_of_any_name_are_read(run, parts):
    Path("elsewhere").mkdir()
    FIRMS[100:150].write_parquet("elsewhere/000000_0")
    FIRMS[150:].write_parquet("parts/c.snappy")
    (parts / "b").symlink_to("../elsewhere")
    for name in ("_SUCCESS", ".a.parquet.crc", "a.parquet.json"):
        (parts / name).write_text("{}")
    expected = run("ridge", EXAMPLES / "grunfeld.csv", *MODEL).numbers("fitted")
    close(run("ridge", parts, *MODEL).numbers("fitted"), expected, 1e-6)
    run("ridge", parts, *MODEL, "-o", "elsewhere/out.csv").refused(2, "input folder")


def test_a_linked_file_is_never_overwritten(run, parts):
    FIRMS[100:].write_parquet("b.parquet")
    (parts / "b.parquet").symlink_to("../b.parquet")
    run("ridge", parts, *MODEL, "-o", "b.parquet").refused(2, "overwrite an input")


@pytest.mark.parametrize("writer", ["pyarrow", "polars"])
def test_hive_partitions_are_columns(run, writer):
    codes = pl.when(pl.col("firm") != "IBM").then(pl.col("firm").str.slice(0, 1))
    frame = FIRMS.filter(pl.col("year") > 1949).with_columns(
        code=codes.replace_strict({"G": "01", "U": "1"}, default=codes + " & co/1")
    )
    if writer == "polars":
        frame.write_parquet("hive", partition_by=["year", "code"])
    else:
        by = {"partitioning": ["year", "code"], "partitioning_flavor": "hive"}
        ds.write_dataset(frame.to_arrow(), "hive", format="parquet", **by)
    outcome = run("ridge", "hive", *MODEL, "--where", "year>1950", "--format", "parquet")
    assert outcome.code == 0, outcome.stderr
    found = pl.read_parquet(io.BytesIO(outcome.stdout)).sort("firm", "year")
    options = {"y": "invest", "x": "value,year", "rff_features": 20, "alpha": 1}
    whole = kernelts.kernel_ridge(data=frame, where="year>1950", **options).table()
    whole = whole.sort("firm", "year")
    assert found.select(frame.columns).equals(whole.select(frame.columns))
    close(found["fitted"], whole["fitted"], 1e-6)
    fit = pickle.loads(
        pickle.dumps(kernelts.kernel_ridge(data="hive", where="year>1950", **options))
    )
    assert fit.table().sort("firm", "year").equals(found)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda parts: (parts / "b.parquet").symlink_to("gone"), "leads nowhere"),
        (lambda parts: (parts / "b").symlink_to("."), "count twice"),
        (lambda parts: (parts / "latest").symlink_to("a.parquet"), "count twice"),
        (lambda parts: os.mkfifo(parts / "b.parquet"), "no plain file"),
        (lambda parts: (parts / "b.parquet").touch(), "damaged"),
        (lambda parts: FIRMS.write_csv(parts / "b.csv"), "b.csv' is not Parquet"),
        (lambda parts: (parts / "_delta_log").mkdir(), "Delta"),
        (lambda parts: Path("_delta_log").mkdir(), "Delta"),
        (
            lambda parts: Path("metadata").mkdir() or Path("metadata/v1.metadata.json").touch(),
            "Iceberg",
        ),
    ],
)
def test_what_would_lose_or_add_rows_is_refused(run, parts, spoil, words):
    spoil(parts)
    run("ridge", parts, *MODEL).refused(1, words)


def test_a_condition_is_judged_on_all_files(run, parts):
    FIRMS[100:].write_parquet("parts/b.parquet")
    fitted = run("ridge", parts, *MODEL, "--where", "firm=='Goodyear'").cells("fitted")
    assert [bool(cell) for cell in fitted] == (FIRMS["firm"] == "Goodyear").to_list()
    run("ridge", parts, *MODEL, "--where", "firm!='Goodyaer'").refused(1, "no row", "Goodyaer")
    run("ridge", parts, *MODEL, "--where", "year>2000").refused(1, "no row", "--where")
