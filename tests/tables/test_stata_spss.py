"""pandas, which has its own code for Stata's format, writes the inputs and reads the outputs."""

import datetime as dt
import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import kernelts
from kernelts.tables import stata_spss
from support import check_schema, close, plain_local_linear, write_csv

N = 24
RNG = np.random.default_rng(0)
X, Y = RNG.uniform(1, 9, N).round(2), RNG.normal(5, 1, N).round(2)
CODES = np.tile([3, 1, 2], N // 3)
REGIONS = {1: "west", 2: "east", 3: "north"}
LABELS = {"y": "Hourly wage, in $", "x": "Years of tenure", "region": "Region"}
XY = ("-y", "y", "-x", "x", "--bandwidth", 2)
LINEAR = ("-y", "y", "-x", "x", "--linear", "region", "--bandwidth", 2, "--independent")


def stata(labels=REGIONS, version=118, dates=None, **columns):
    frame = pd.DataFrame({"x": X, "y": Y, "region": CODES} | columns)
    about = {"variable_labels": LABELS, "value_labels": {"region": labels}}
    frame.to_stata("data.dta", write_index=False, version=version, convert_dates=dates, **about)
    return "data.dta"


def with_extended_missing(rows):
    """Stata's manual gives .a as the double after the one for a plain dot."""
    content = Path(stata(y=np.where(np.isin(range(N), rows), 1234.5, Y))).read_bytes()
    Path("data.dta").write_bytes(
        content.replace(struct.pack("<d", 1234.5), struct.pack("<Q", 0x7FE0010000000000))
    )
    return "data.dta"


@pytest.mark.parametrize("version", [114, 117, 118, 119])
def test_each_version_of_stata_gives_the_fit(run, version, monkeypatch):
    monkeypatch.setattr(stata_spss, "_CELLS_AT_ONCE", 20)
    outcome = run("smooth", stata(version=version), *XY)
    close(outcome.numbers("fitted"), plain_local_linear(X, Y, 2))
    assert outcome.cells("region")[:3] == ["north", "west", "east"]


def test_labelled_values_are_levels_in_the_order_of_their_codes(run):
    job = {"y": "y", "x": "x", "linear": "region", "bandwidth": 2, "independent": True}
    table = kernelts.partial_linear(data=stata(), **job).table("coefficients")
    plain = {"x": X, "y": Y, "region": CODES}
    expected = kernelts.partial_linear(data=plain, categorical="region", **job)
    close(table["estimate"], expected.table("coefficients")["estimate"])
    outcome = run("partial-linear", stata(), *LINEAR, "-o", "fit.csv")
    assert table["term"].to_list() == ["region=east", "region=north"]
    assert table["term_label"].to_list() == ["Region=east", "Region=north"]
    assert "Region=east" in outcome.stderr
    assert check_schema(json.loads(Path("fit.csv.json").read_text()))["variable_labels"] == LABELS


def levels(name, **options):
    return kernelts.kernel_regression(data=name, y="y", x="region", **options)["levels"].get(
        "region"
    )


def test_labels_never_merge_codes_and_can_be_named_as_missing():
    assert levels(stata({1: "other", 2: "NA", 3: "other"})) == ["other (1)", "NA", "other (3)"]
    assert levels(stata(), missing="east") == levels(stata(), missing="2") == ["west", "north"]
    assert levels(stata(), ordered="region") == ["west", "east", "north"]
    assert levels(stata({3: "3 or more"})) is None


def test_a_labelled_response_is_its_codes(run):
    outcome = run("smooth", stata(), "-y", "region", *XY[2:])
    close(outcome.numbers("fitted"), plain_local_linear(X, CODES, 2))


def test_a_condition_takes_a_label_or_its_code(run):
    west = CODES == 1
    for condition in ("region=='west'", "region==1"):
        outcome = run("smooth", stata(), *XY, "--where", condition)
        close(outcome.numbers("fitted")[west], plain_local_linear(X[west], Y[west], 2))


def test_the_encoding_of_an_old_file_is_named_and_can_be_given(run):
    name = stata(version=114, city=["Zürich".encode().decode("latin1")] * N)
    assert "as Windows-1252 text" in run("smooth", name, *XY).stderr
    assert run("smooth", name, *XY, "--encoding", "utf-8").cells("city")[0] == "Zürich"


def test_variable_labels_name_the_axes():
    axes = kernelts.kernel_regression(data=stata(), y="log(y)", x="x", bandwidth=2).plot().axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Years of tenure", "log(Hourly wage, in $)")


def test_extended_missing_values_are_missing_and_survive(run):
    assert "22 of 24" in run("smooth", with_extended_missing([0, 5]), *XY, "-o", "fit.dta").stderr
    read = pd.read_stata("fit.dta", convert_missing=True)
    kept = np.delete(range(N), [0, 5])
    close(read["fitted"].astype(float), plain_local_linear(X[kept], Y[kept], 2, X))
    assert [str(read[name][5]) for name in ("y", "residual", "region")] == [".a", ".", "east"]
    with pd.read_stata("fit.dta", iterator=True) as reader:
        assert reader.variable_labels() == LABELS | {"fitted": "", "residual": ""}
    first = Path("fit.dta").read_bytes()
    assert b"01 Jan 1960 00:00" in first


@pytest.mark.parametrize(
    ("unit", "frequency", "first"),
    [
        ("tc", "h", "1959-12-01T00:00:00.000"),
        ("td", "D", "1959-12-01"),
        ("tm", "MS", "1959-12"),
        ("tq", "QS", "1960Q1"),
        ("th", "2QS", "1960H1"),
        ("ty", "YS", "1960"),
    ],
)
def test_the_dates_of_stata(run, unit, frequency, first):
    times = pd.date_range("1959-12-01", periods=N + 1, freq=frequency).delete(6)
    job = ("smooth", stata(t=times, dates={"t": unit}), "-y", "y", "-x", "lag(y,1)", "--time", "t")
    outcome = run(*job, "--bandwidth", 2)
    assert outcome.cells("t")[0] == first
    assert np.flatnonzero(np.isnan(outcome.numbers("fitted"))).tolist() == [0, 6]
    assert run(*job, "--bandwidth", 2, "-o", "fit.dta").code == 0
    assert pd.read_stata("fit.dta")["t"].tolist() == times.tolist()


def test_the_long_last_week_of_a_year_is_no_gap(run):
    frame = pl.DataFrame({"t": range(40, 40 + N), "y": Y})
    pyreadstat.write_dta(frame, "data.dta", variable_format={"t": "%tw"})
    outcome = run("smooth", "data.dta", "-y", "y", "-x", "lag(y,1)", "--time", "t")
    assert "23 of 24" in outcome.stderr
    assert outcome.cells("t")[12] == "1961-01-01"


@pytest.mark.parametrize("options", [{}, {"row_compress": True}, {"compress": True}])
def test_spss(run, options, monkeypatch):
    monkeypatch.setattr(stata_spss, "_CELLS_AT_ONCE", 32)
    days = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(N)]
    frame = pl.DataFrame({"x": days, "y": [-9.0, *Y[1:]], "region": CODES * 1.0, "note": ["é"] * N})
    about = {"variable_value_labels": {"region": REGIONS}, "missing_ranges": {"y": [-9]}}
    pyreadstat.write_sav(frame, "data.sav", column_labels=LABELS, **about, **options)
    outcome = run("smooth", "data.sav", *XY)
    close(outcome.numbers("fitted"), plain_local_linear(range(1, N), Y[1:], 2, range(N)))
    assert list(outcome.rows[0].values())[:4] == ["2020-01-01", "", "north", "é"]
    assert run("smooth", "data.sav", *XY, "-o", "fit.dta").code == 0
    first = pd.read_stata("fit.dta").iloc[0]
    assert (first["x"], first["region"], first["note"]) == (pd.Timestamp(days[0]), "north", "é")


def test_a_saved_model_reads_and_writes_stata(run):
    job = ("-y", "y", "-x", "x,region", "--bandwidth", "2,0.3")
    fitted = run("smooth", stata(), *job, "--save-model", "model.parquet").numbers("fitted")
    Path("new.gz").write_bytes(gzip.compress(Path("data.dta").read_bytes()))
    assert run("predict", "model.parquet", "new.gz", "-o", "new.dta").code == 0
    close(pd.read_stata("new.dta")["predicted"], fitted)
    write_csv("new.csv", x=X[:1], region=["north"])
    close(run("predict", "model.parquet", "new.csv").numbers("predicted"), fitted[:1])


def test_any_table_can_be_written_for_stata(run):
    long = "é" * 3000
    columns = {"x": X, "y": Y, "GDP (real)": [1] * N, "GDP_real": ["007"] * N, "2020": [long] * N}
    columns |= {"in": [2**40] * N, "id": [2**60 + 1] * N, "n" * 40: [""] * N}
    outcome = run("smooth", write_csv("data.csv", **columns), *XY, "-o", "fit.dta")
    assert "names that Stata allows" in outcome.stderr
    with pd.read_stata("fit.dta", iterator=True) as reader:
        first, labels = reader.read().iloc[0].to_dict(), reader.variable_labels()
    expected = {"GDP_real_2": 1, "GDP_real": "007", "v_2020": long, "v_in": 2**40, "n" * 32: ""}
    assert first.items() >= (expected | {"id": str(2**60 + 1)}).items()
    assert labels["GDP_real_2"] == "GDP (real)"
    others = {"list": [[1]] * N, "flag": [True, None] * 12, "none": pa.nulls(N)}
    others["when"] = pa.array([0] * N, pa.timestamp("s", "Asia/Tokyo"))
    pq.write_table(pa.table({"x": X, "y": Y, **others}), "data.parquet")
    assert run("smooth", "data.parquet", *XY, "-o", "fit.dta").code == 0
    first = pd.read_stata("fit.dta").iloc[0]
    assert (first["list"], first["flag"], first["when"]) == ("[1]", 1, "1970-01-01T09:00:00+09:00")
    assert run("krls", stata(), "-y", "y", "-x", "x,region", "-o", "effects.dta").code == 0
    assert pd.read_stata("effects.dta")["term"].tolist() == ["x", "region=east", "region=north"]


@pytest.mark.parametrize("kept", [0.02, 0.5, 0.9, 0.995])
def test_a_truncated_file_is_refused(run, kept):
    pyreadstat.write_sav(pl.DataFrame({"x": X, "y": Y}), "data.sav", row_compress=True)
    for name in ("data.sav", stata()):
        content = Path(name).read_bytes()
        Path(name).write_bytes(content[: int(kept * len(content))])
        run("smooth", name, *XY).refused(1, "damaged or truncated")


def test_damage_that_crashes_the_library_is_a_plain_error(run):
    labels = {"x": {1: "one"}}
    pyreadstat.write_sav(pl.DataFrame({"x": X, "y": Y}), "data.sav", variable_value_labels=labels)
    content, users = Path("data.sav").read_bytes(), struct.pack("<2i", 4, 1)
    # The labels now belong to a variable that is not there.
    wrong = content.replace(users + struct.pack("<i", 1), users + struct.pack("<i", 999))
    Path("data.sav").write_bytes(wrong)
    run("smooth", "data.sav", *XY).refused(1, "damaged")


def test_the_limit_on_cells_holds_before_any_is_read(run):
    content = Path(stata()).read_bytes()
    stated = content.replace(b"<N>" + struct.pack("<Q", N), b"<N>" + struct.pack("<Q", 10**9))
    Path("data.dta").write_bytes(stated)
    run("smooth", "data.dta", *XY).refused(1, "limit")
