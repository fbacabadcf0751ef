import datetime as dt
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support import close, plain_local_linear, write_csv

WHOLE = [0, 1, 2, 4, 5, 8]
Y = np.array([1.0, 3.0, 2.0, 5.0, 4.0, 9.0])
DAYS = [dt.datetime(2020, 1, 1) + dt.timedelta(days=day) for day in WHOLE]
XY = ("-y", "y", "-x", "x", "--bandwidth", "2")
PASSENGERS = {
    "text": pa.array(list("abcdef")),
    "list": pa.array([[i] for i in WHOLE]),
    "struct": pa.array([{"a": i} for i in WHOLE]),
    "map": pa.array([[("k", i)] for i in WHOLE], pa.map_(pa.string(), pa.int32())),
    "bytes": pa.array([b"\xff"] * 6),
    "level": pa.array(list("aabbcc")).dictionary_encode(),
    "clock": pa.array(WHOLE, pa.time32("ms")),
    "span": pa.array(WHOLE, pa.duration("ms")),
    "nothing": pa.nulls(6),
}


def parquet(**columns):
    pq.write_table(pa.table(columns), "data.parquet")
    return "data.parquet"


@pytest.mark.parametrize(
    "x",
    [
        pa.array(WHOLE, pa.uint8()),
        pa.array(WHOLE, pa.float32()),
        pa.array(map(Decimal, WHOLE), pa.decimal128(9, 2)),
        pa.array(map(str, WHOLE)),
        pa.array(map(str, WHOLE)).dictionary_encode(),
        pa.array([day.date() for day in DAYS]),
        pa.array(DAYS, pa.timestamp("ns", "Asia/Tokyo")),
    ],
    ids=lambda x: str(x.type),
)
def test_each_type_works_as_a_regressor(run, x):
    close(run("smooth", parquet(x=x, y=Y), *XY).numbers("fitted"), plain_local_linear(WHOLE, Y, 2))


def test_booleans_are_numbers_and_nulls_and_nan_are_missing(run):
    name = parquet(x=[*WHOLE, float("nan"), 3], y=[*(Y > 3).tolist(), True, None])
    expected = plain_local_linear(WHOLE, Y > 3, 2, [*WHOLE, 3])
    close(run("smooth", name, *XY).numbers("fitted"), np.insert(expected, 6, np.nan))


def test_other_columns_pass_through_with_their_types(run):
    name = parquet(x=WHOLE, y=Y, **PASSENGERS)
    assert run("smooth", name, *XY, "-o", "fit.parquet").code == 0
    assert (
        pq.read_table("fit.parquet")
        .drop_columns(["fitted", "residual"])
        .equals(pq.read_table(name))
    )
    row = run("smooth", name, *XY).rows[1]
    assert (row["list"], row["struct"], row["bytes"], row["level"]) == (
        "[1]",
        '{"a": 1}',
        "ff",
        "a",
    )
    run("smooth", name, "-y", "y", "-x", "list").refused(1, "'list'")


def test_text_becomes_numbers_only_if_nothing_is_lost(run):
    columns = {
        "whole": (["1", "NA"], pa.int64()),
        "real": (["2.50", "0.10000000000000001"], pa.float64()),
        "grouped": (["1,234.5", ""], pa.float64()),
        "code": (["007", "12"], pa.large_string()),
        "long": (["12345678901234567890123", "1"], pa.large_string()),
        "digits": (["0.12345678901234567890123", "1"], pa.large_string()),
        "mixed": (["1", "one"], pa.large_string()),
    }
    write_csv("data.csv", x=WHOLE, y=Y, **{name: cells * 3 for name, (cells, _) in columns.items()})
    assert run("smooth", "data.csv", *XY, "-o", "fit.parquet").code == 0
    table = pq.read_table("fit.parquet")
    assert [table[name].type for name in columns] == [dtype for _, dtype in columns.values()]
    assert [table[name][0].as_py() for name in ("real", "grouped", "code")] == [2.5, 1234.5, "007"]


def test_a_truncated_file_is_refused(run):
    Path("cut.parquet").write_bytes(Path(parquet(x=WHOLE, y=Y)).read_bytes()[:-30])
    run("smooth", "cut.parquet", *XY).refused(1, "truncated")


def test_an_infinite_cell_names_its_row(run):
    run("smooth", parquet(x=WHOLE, y=np.where(Y == 5, np.inf, Y)), *XY).refused(
        1, "row 4", "'y'", "inf"
    )


def test_text_options_are_refused_for_parquet(run):
    run("smooth", parquet(x=WHOLE, y=Y), *XY, "--separator", ";").refused(2, "--separator")


def test_uuids_and_json_within_lists_pass_into_csv(run):
    name = uuid.UUID(int=7)
    inner = pa.array(["{}"] * 6, pa.json_())
    others = {
        "id": pa.array([name.bytes] * 6, pa.uuid()),
        "all": pa.ListArray.from_arrays(range(7), inner),
    }
    row = run("smooth", parquet(x=WHOLE, y=Y, **others), *XY).rows[0]
    assert (row["id"], row["all"]) == (str(name), '["{}"]')


def test_int96_times_keep_their_nanoseconds_if_they_can(run):
    table = pa.table({"x": WHOLE, "y": Y, "t": pa.array(WHOLE, pa.timestamp("ns"))})
    pq.write_table(table, "data.parquet", use_deprecated_int96_timestamps=True)
    assert run("smooth", "data.parquet", *XY, "-o", "fit.parquet").code == 0
    assert pq.read_table("fit.parquet")["t"].equals(table["t"])


def test_our_own_output_has_checksums(run):
    job = ("smooth", parquet(x=WHOLE, y=Y), *XY, "-o")
    assert run(*job, "fit.parquet").code == run(*job, "fit.csv.zst").code == 0
    column = pq.read_metadata("fit.parquet").row_group(0).column(1)
    content = bytearray(Path("fit.parquet").read_bytes())
    content[column.data_page_offset - 1] ^= 1
    Path("fit.parquet").write_bytes(content)
    run("smooth", "fit.parquet", *XY, "--prefix", "new_").refused(1, "checksum")
    # RFC 8878: this bit of the frame's descriptor announces a checksum.
    assert Path("fit.csv.zst").read_bytes()[4] & 0b100
