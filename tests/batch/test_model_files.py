"""What a model file holds, who may read it, and that files of every format open."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest

import kernelts
from support import EXAMPLES, ROOT, close, plain_local_linear

MODELS = ROOT / "fixtures" / "models"
FIRMS = EXAMPLES / "grunfeld.csv"
# Each file's command, and the predictions that the version which wrote it gave at the fit.
WRITTEN = json.loads((MODELS / "written.json").read_text())


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.fixture(autouse=True)
def usual_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


@pytest.mark.parametrize(
    ("model", "rows", "columns"),
    [
        ("ridge -x value,capital --rff-features 20", 0, []),
        ("ridge -x value,capital --kernel linear", 0, []),
        ("krls -x value,capital --rff-features 20", 0, []),
        ("ridge -x value,capital --landmarks 7", 7, ["x1", "x2", "dual_coef"]),
        ("ridge -x value --weights capital", 220, ["x1", "dual_coef"]),
        ("ridge -x value --bands", 220, ["y", "x1", "unit", "crossed"]),
        ("smooth -x value --cluster firm", 220, ["y", "x1"]),
        ("partial-linear -x year --linear value,capital", 220, ["y", "x1"]),
        ("single-index -x value,capital", 220, ["y", "x1"]),
    ],
)
def test_a_model_holds_only_what_its_predictions_need(run, model, rows, columns):
    outcome = run(*model.split(), FIRMS, "-y", "invest", "--save-model", "m")
    table = pq.read_table("m")
    assert (table.num_rows, table.column_names) == (rows, ["group", *columns])
    assert (f"from {rows} training rows" if rows else "no training rows") in outcome.stderr
    assert len(pq.read_metadata("m").metadata[b"kernelts"]) < 3000


@pytest.mark.parametrize(("data", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o666, 0o644)])
def test_a_model_is_no_more_readable_than_its_data(run, data, expected):
    Path("in.csv").write_bytes(FIRMS.read_bytes())
    os.chmod("in.csv", data)
    Path("old").touch(0o644)
    for name in ("new", "old"):
        assert (
            run("smooth", "in.csv", "-y", "invest", "-x", "value", "--save-model", name).code == 0
        )
    kernelts.kernel_regression(data="in.csv", y="invest", x="value").save("python")
    kernelts.load("python").save("copy")
    assert {mode_of(name) for name in ("new", "old", "python", "copy")} == {expected}


def test_data_in_a_private_folder_or_in_memory_are_private():
    Path("vault").mkdir(0o700)
    Path("vault/in.csv").write_bytes(FIRMS.read_bytes())
    for data in ("vault/in.csv", pl.read_csv(FIRMS)):
        fit = kernelts.kernel_regression(data=data, y="invest", x="value")
        fit.save("m")
        assert mode_of("m") == 0o600
        assert "220 training rows" in fit.summary()
        os.remove("m")


@pytest.mark.parametrize("name", ["smooth", "ridge", "krls", "grouped"])
def test_format_1_agrees_with_plain_algebra(run, name):
    data = pl.read_csv(FIRMS)
    predicted = run("predict", MODELS / f"{name}-1.parquet", FIRMS).numbers("predicted")
    rows = (data["firm"] == "IBM").to_numpy() if name == "grouped" else slice(None)
    x, y = data["value"].to_numpy()[rows], data["invest"].to_numpy()[rows]
    kernel = np.exp(-((np.subtract.outer(x, x) / x.std(ddof=1)) ** 2))
    ridge = y.mean() + kernel @ np.linalg.solve(kernel + np.eye(len(x)), y - y.mean())
    close(predicted[rows], ridge if name in ("ridge", "krls") else plain_local_linear(x, y, 500))


@pytest.mark.parametrize("name", WRITTEN)
def test_a_stored_model_predicts_what_it_did_when_it_was_written(run, name):
    """The files are never written again. They hold rows and not standard errors, so intervals
    for serial correlation come from today's model of the errors, which format 1 did not have."""
    is_reestimated = name in ("bands-1.parquet", "ridge-bands-1.parquet")
    kernelts.load(MODELS / name).save("again")
    for path in (MODELS / name, "again"):
        table = pl.read_csv(run("predict", path, MODELS / "new-rows.csv").stdout)
        expected = WRITTEN[name]["columns"]
        assert table.columns[5:] == list(expected)
        for column, values in expected.items():
            found, written = table[column].cast(pl.Float64).to_numpy(), np.array(values, np.float64)
            ending = column.rpartition("_")[2]
            if is_reestimated and ending == "se":
                np.testing.assert_allclose(np.log2(found), np.log2(written), atol=1)
            elif is_reestimated and ending in ("lower", "upper"):
                assert list(np.isnan(found)) == list(np.isnan(written))
            else:
                close(found, written, 1e-7)


def test_a_sidecar_of_schema_1_gives_its_bandwidths(run):
    sidecar, data = ROOT / "fixtures" / "sidecar-1.json", pl.read_csv(FIRMS)
    fitted = run("smooth", FIRMS, "-y", "invest", "-x", "value", "--bandwidth-from", sidecar)
    bandwidth = json.loads(sidecar.read_text())["bandwidth"]
    expected = plain_local_linear(data["value"], data["invest"].to_numpy(), bandwidth)
    close(fitted.numbers("fitted"), expected)
