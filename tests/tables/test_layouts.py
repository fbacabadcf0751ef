"""What stands around a table, and what stands around its numbers."""

import time
from pathlib import Path

import numpy as np
import pytest

from kernelts.tables import batches
from support import close, plain_local_linear, write_csv

N = 30
X, Y = np.random.default_rng(1).uniform(1, 9, (2, N)).round(2)
FITTED = plain_local_linear(X, Y, 2)
XY = ("-y", "y", "-x", "x", "--bandwidth", 2)
KEYS = {
    "years": range(1980, 1980 + N),
    "quarters": [f"{1980 + n // 4}:Q{n % 4 + 1}" for n in range(N)],
    "names": [f"Place {chr(65 + n)}" for n in range(N)],
    "ids": range(N),
}


def saved(key="years", above="key,x,y\n", below="", x=X):
    rows = "".join(f"{own},{a},{b}\n" for own, a, b in zip(KEYS[key], x, Y, strict=True))
    Path("data.csv").write_text(above + rows + below)
    return "data.csv"


@pytest.mark.parametrize(
    ("key", "remarks"),
    [
        ("years", "tcode,5,1\n"),
        ("years", ",5,1\n"),
        ("years", ",-,-\n"),
        ("years", "Scale,0.001,1\n\nUnit,%,\n"),
        ("years", "".join(f"Remark {chr(65 + n)},text,\n" for n in range(26)) * 2),
        ("quarters", "Decimals,2,2\nSource\n"),
        ("names", "Transform:,5,1\n"),
        ("names", ',"in years,\nat work",(USD)\n'),
        ("ids", "code,5,1\n"),
    ],
)
def test_rows_under_the_header_are_no_data(run, key, remarks):
    outcome = run("smooth", saved(key, "key,x,y\n" + remarks), *XY)
    close(outcome.numbers("fitted"), FITTED)
    assert "under the header" in outcome.stderr


@pytest.mark.parametrize(
    ("key", "row"),
    [("years", ",2.5,1.5"), ("years", "1979,,"), ("names", "Chad,,"), ("ids", "pilot,2.5,1.5")],
)
def test_an_odd_first_or_last_row_is_still_data(run, key, row):
    assert len(run("smooth", saved(key, f"key,x,y\n{row}\n", f"{row}\n"), *XY).rows) == N + 2


@pytest.mark.parametrize(
    ("key", "below"),
    [
        ("years", "Average,5.1,4.9\nTotal,153,147\n\nSource: made up\n"),
        ("names", "Total,153,147\n"),
        ("years", "Copyright 2020\n"),
        ("years", "Table 2\nkey,x,y\n1980,1,2\n"),
        ("years", "\nFootnotes:\n1,Seasonally adjusted.\n2,Chained dollars.\n"),
        ("names", "\nkey,x,y\nChad,1,2\n"),
        ("years", "\n\nTable 2\nIn percent\n\nregion,a,b,c\nnorth,1,2,3\n"),
    ],
)
def test_what_is_below_the_table_is_no_data(run, key, below):
    outcome = run("smooth", saved(key, below=below), *XY)
    close(outcome.numbers("fitted"), FITTED)
    assert "skipped" in outcome.stderr


@pytest.mark.parametrize(
    "above", ["# x and y by year\n#key,x,y\n", "% key, x, y\n% -,m,kg\n", "#,x,y\n"]
)
def test_a_commented_header(run, above):
    close(run("smooth", saved(above=above), *XY).numbers("fitted"), FITTED)


def test_a_long_file_of_new_rows_has_the_same_layout(run, monkeypatch):
    name = saved(above="key,x,y\ntcode,5,1\n", below="\nAnnual\nkey,x,y\n" + "1,2,3\n" * 500)
    assert run("smooth", name, *XY, "--save-model", "model.parquet").code == 0
    monkeypatch.setattr(batches, "BYTES_PER_BATCH", 300)
    monkeypatch.setattr(batches, "MAX_CELL_LENGTH", 50)
    close(run("predict", "model.parquet", name).numbers("predicted"), FITTED)
    write_csv("new.csv", x=X)
    outcome = run("smooth", name, *XY, "--skip-after-header", 1, "--predict", "new.csv")
    close(outcome.numbers("predicted"), FITTED)


@pytest.mark.parametrize(
    "spell",
    [
        "{:.2f} %".format,
        lambda value: f'"{value:.2f} €"'.replace(".", ","),
        lambda value: f"-US${-value:.2f}" if value < 0 else f"US${value:.2f}",
        lambda value: f"(£{-value:.2f})" if value < 0 else f"£{value:.2f}",
    ],
)
def test_percent_and_currency_signs(run, spell):
    close(run("smooth", saved(x=map(spell, X - 5)), *XY).numbers("fitted"), FITTED)


def test_mixed_units_are_refused(run):
    run("smooth", saved(x=[*map("${}".format, X[1:]), "€5"]), *XY).refused(1, "line 31", "'$'")
    run("smooth", saved(x=[*map("{}%".format, X[1:]), "0.05"]), *XY).refused(1, "line 31", "'%'")


@pytest.mark.parametrize(
    ("cells", "affix"),
    [
        (["1.5 kg", "2 kg", "3 kg"], "suffix 'kg'"),
        (["900K", "2M", "1B"], "suffix 'K'"),
        (["USD 10", "USD 25", "USD 40"], "prefix 'USD'"),
        (["1st", "2nd", "3rd"], None),
        (["18-24", "25-64", "65+"], None),
        (["Q1", "Q2", "Q3"], None),
    ],
)
def test_amounts_are_no_categories(run, cells, affix):
    outcome = run("smooth", saved(x=cells * 10), *XY[:4])
    if affix:
        outcome.refused(1, affix, "--categorical")
        outcome = run("smooth", "data.csv", *XY[:4], "--categorical", "x")
    assert "3 levels" in outcome.stderr


def test_unseen_characters_make_no_new_level(run):
    cells = ["New York", "New\N{NO-BREAK SPACE}York", "Ohio", "Ohio\0", "Utah"] * 6
    assert "3 levels" in run("smooth", saved(x=cells), *XY[:4]).stderr


def test_the_empty_rows_that_a_spreadsheet_saves_take_no_time(run):
    start = time.process_time()
    close(run("smooth", saved(below=",,\n" * 100_000), *XY).numbers("fitted"), FITTED)
    assert time.process_time() - start < 10


def test_a_row_of_codes_is_found_wherever_the_dates_are(run):
    write_csv("data.csv", x=[5, *X], y=[2, *Y], year=["tcode", *KEYS["years"]])
    close(run("smooth", "data.csv", *XY).numbers("fitted"), FITTED)
