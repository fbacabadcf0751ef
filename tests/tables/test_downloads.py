"""Made-up files in the layouts of real downloads. The fits in expected.json come from NumPy."""

import csv
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from support import DOWNLOADS, close, plain_local_linear

CASES = json.loads((DOWNLOADS / "expected.json").read_text())
NOTES = {
    "code-row.csv": "skipped 1 row of codes",
    "two-code-rows.csv": "skipped 2 rows of codes",
    "three-header-rows.csv": "skipped 2 rows",
    "survey-export.csv": "skipped 2 rows",
    "metadata-rows.csv": "notes below the table, from line 54",
    "second-table.csv": "a second table or footnotes, from line 42",
    "commented-header.txt": "took line 3",
    "percent.csv": "read '8.7%' in column 'share' as 8.7",
    "currency.csv": "read '$8.70' in column 'share' as 8.70",
    "missing-cluster.csv": "12, by 'firm'",
    **dict.fromkeys(("unnamed-column.csv", "stata-missing.csv", "months-as-digits.csv")),
    **dict.fromkeys(("pandas-index.parquet", "byte-order-mark.csv")),
}
REFUSALS = {
    "stacked-frequencies.csv": ["years", "quarters", "months", "share the column 'CDID'"],
    "suffix.csv": ["line 2", "suffix 'K'"],
    "missing-code.csv": ["line 9", "--missing -99.99", "--not-missing -99.99"],
    "month-13.csv": ["line 14", "--where"],
    "months-descending.csv": ["line 3", "--time"],
    "two-digit-years.csv": ["century"],
    "stray-byte.csv": ["line 502"],
    "bad-checksum.parquet": ["a page fails its checksum"],
}


@pytest.fixture
def case(run):
    def run_case(name, *more, path=None):
        command, *options = shlex.split(CASES[name]["command"])
        return run(command, path or DOWNLOADS / name, *options, *more)

    return run_case


def check_fit(outcome, name):
    fitted = outcome.numbers("fitted")[~np.isnan(outcome.numbers("residual"))]
    assert re.search(rf"rows used +{CASES[name]['n_used']}\b", outcome.stderr)
    expected = [*CASES[name]["first_fitted"], CASES[name]["last_fitted"]]
    np.testing.assert_allclose(fitted[[0, 1, 2, -1]], expected, rtol=1e-7)


def advised(outcome, flag):
    """The options that a refusal spells out with this flag."""
    pairs = re.findall(rf"(?<![\w-])({flag}) ('[^']*'|\S*[^\s.,;])", outcome.stderr)
    assert pairs, outcome.stderr
    return [word.strip("'") for pair in pairs for word in pair]


def edited(name, change):
    Path(name).write_bytes(change((DOWNLOADS / name).read_bytes()))
    return name


@pytest.mark.parametrize("name", NOTES)
def test_the_fit_is_right(case, name):
    outcome = case(name)
    check_fit(outcome, name)
    assert NOTES[name] in outcome.stderr if NOTES[name] else "  note" not in outcome.stderr


@pytest.mark.parametrize("name", REFUSALS)
def test_the_refusal_names_the_cause(case, name):
    case(name).refused(1, *REFUSALS[name])


def test_the_advice_on_a_missing_code_works(case):
    refusal = case(name := "missing-code.csv")
    check_fit(case(name, *advised(refusal, "--missing")), name)
    year, level = np.loadtxt(DOWNLOADS / name, delimiter=",", skiprows=1).T
    kept = case(name, *advised(refusal, "--not-missing"))
    close(kept.numbers("fitted"), plain_local_linear(year, level, 5))
    assert "45 of 48" in case(name, "--where", "level>0").stderr


def test_the_advice_on_a_thirteenth_month_works(case, run):
    where = advised(case("month-13.csv"), "--where")
    check_fit(case("month-13.csv", *where, "--bandwidth", 500.9), "months-as-digits.csv")
    job = ("smooth", DOWNLOADS / "month-13.csv", "-y", "Value", "-x", "lag(Value,1)")
    for more in ((), where):
        run(*job, *more).refused(1, "line 14", "--time")
    outcome = run(*job, *where, "--time", "YYYYMM", "--bandwidth", 5)
    values = outcome.numbers("Value")[outcome.numbers("YYYYMM") % 100 != 13]
    fitted = outcome.numbers("fitted")
    close(fitted[~np.isnan(fitted)], plain_local_linear(values[:-1], values[1:], 5))


def test_the_advice_on_descending_months_works(case):
    outcome = case("months-descending.csv", "--time", "YYYYMM")
    values = outcome.numbers("Value")
    close(outcome.numbers("fitted")[:-1], plain_local_linear(values[1:], values[:-1], 5))


def test_the_advice_to_edit_a_file_works(case):
    def in_full(match):
        return b"/%d," % (int(match[1]) + (1900 if int(match[1]) > 20 else 2000))

    name = edited("two-digit-years.csv", lambda text: re.sub(rb"/(\d\d),", in_full, text))
    check_fit(case(name, path=name), name)
    name = edited(
        "stacked-frequencies.csv", lambda text: re.sub(rb'"\d{4}( Q\d)?",.*\n', b"", text)
    )
    assert len(case(name, path=name).rows) == 24
    name = edited("stray-byte.csv", lambda text: text.replace(b"\xe9", "é".encode()))
    assert set(case(name, path=name).cells("city")) == {"Zürich", "Café"}
    assert "32 levels" in case("suffix.csv", "--categorical", "share").stderr


def test_the_rows_under_the_header_can_be_stated(case):
    check_fit(case("two-code-rows.csv", "--skip-after-header", 2), "two-code-rows.csv")
    assert case("code-row.csv", "--skip-after-header", 0).cells("sasdate")[0] == "Transform:"
    refusal = case("survey-export.csv", "--skip-after-header", 1)
    outcome = case("survey-export.csv", *advised(refusal, "--skip-after-header"))
    check_fit(outcome, "survey-export.csv")


def test_a_code_of_stata_is_no_level(case):
    outcome = case("stata-missing-level.csv")
    assert outcome.cells("term") == ["share", "sector=mill", "sector=shop"]
    assert "43 of 48" in outcome.stderr


def test_the_index_of_pandas_is_written_out(case):
    assert case("pandas-index.parquet").cells("year") == list(map(str, range(1970, 2018)))
    case("pandas-index.parquet", "-o", "fit.parquet")
    assert pq.read_table("fit.parquet")["year"].to_pylist() == list(range(1970, 2018))
    assert pd.read_parquet("fit.parquet").index.tolist() == list(range(1970, 2018))


@pytest.mark.parametrize(("name", "extra"), [("time-code.csv", 0), ("fractions.csv", 0.02)])
def test_the_time_of_day_is_kept(case, name, extra):
    outcome, days = case(name), np.arange(40) * (5 * 3600 + extra) / 86400
    close(outcome.numbers("fitted"), plain_local_linear(days, outcome.numbers("y"), 0.3), 1e-9)


def test_a_header_that_starts_like_zlib(case):
    with open(DOWNLOADS / "zlib-lookalike.csv") as stream:
        assert case("zlib-lookalike.csv").cells("y") == [row["y"] for row in csv.DictReader(stream)]


def test_int96_times_do_not_wrap(case):
    outcome = case("int96.parquet", "--bandwidth", 9000)
    times = np.array(outcome.cells("t"), "datetime64[us]").astype("datetime64[D]")
    assert (str(times[0]), outcome.cells("until")[0][:10]) == ("1500-01-01", "9999-12-31")
    expected = plain_local_linear(times.astype(int), outcome.numbers("y"), 9000)
    close(outcome.numbers("fitted"), expected)


def test_a_json_column_passes_into_csv(case):
    assert case("json-column.parquet").cells("c")[0] == '{"a":1}'


def test_distinct_codes_stay_distinct(case, run):
    assert case("codes.csv").cells("term") == ["x", "code=1", "code=1.1", "code=1.10"]
    job = ("smooth", DOWNLOADS / "codes.csv", "-y", "y", "-x", "x", "--bandwidth", 1)
    assert "50 of 200" in run(*job, "--where", "code=='1.10'", "-o", "fit.parquet").stderr
    table = pq.read_table("fit.parquet").slice(0, 4).to_pydict()
    assert table["ver"] == ["1.1", "1.10", "1.2", "1.20"]
    assert table["well"] == ["1E3", "2E5", "3E1", "4E2"]


def test_the_last_row_of_a_header_may_name_the_dates(case):
    check_fit(case("three-header-rows.csv", "--time", "Date"), "three-header-rows.csv")
