"""Files that could be read in more than one way."""

import unicodedata
from pathlib import Path

import numpy as np
import pytest

from support import close, plain_local_linear, write_csv

XY = ("-y", "y", "-x", "x", "--bandwidth", 2)
X, Y = [1, 2, 3, 4, 5, 7], [3, 1, 4, 1, 5, 9]
DOTTED = ["1.234", "2.345", "1.456", "3.567", "2.678", "4.789"]
COMMAS = ["0,5", "1,5", "2,5", "3,25", "4,5", "6,75"]
ADDRESSES = [f"192.168.{n}0.100" for n in (1, 2, 3, 10, 11, 12)]


def saved(separator=",", name="data.csv", above="", **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    cells = ([f'"{c}"' if separator in str(c) else str(c) for c in row] for row in rows)
    Path(name).write_text(above + "".join(separator.join(row) + "\n" for row in cells))
    return name


def response(outcome):
    return outcome.numbers("fitted") + outcome.numbers("residual")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("odd", ["1,5", "1.234,5"])
def test_one_odd_cell_does_not_rescale_its_column(run, separator, odd):
    name = saved(separator, x=X, y=[*DOTTED[:5], odd])
    run("smooth", name, *XY).refused(1, "line 7", odd, "--decimal-point")


@pytest.mark.parametrize("other", [ADDRESSES, ["", "", "1,2", "", "", ""], ["1.200.300"] * 6])
def test_an_unrelated_column_does_not_settle_the_mark(run, other):
    close(response(run("smooth", saved("\t", x=X, y=DOTTED, z=other), *XY)), np.float64(DOTTED))
    run("smooth", saved(";", x=X, y=DOTTED, z=other), *XY).refused(1, "ambiguous")


def test_a_thousands_point_is_always_noted(run):
    outcome = run("smooth", saved(";", x=COMMAS, y=DOTTED), *XY)
    close(response(outcome), 1000 * np.float64(DOTTED))
    assert "'.' in column 'y' of 'data.csv' as a thousands mark" in outcome.stderr
    assert "numbers in 'x', 'y' with decimal points" in outcome.stderr
    run("smooth", saved("\t", x=X, y=DOTTED, z=COMMAS), *XY).refused(1, "ambiguous")


@pytest.mark.parametrize(
    ("separator", "y", "other"),
    [
        *((",", Y, [cell] * 6) for cell in ("192.168.10.100", "12.345.600", "101 200", "1,2")),
        ("\t", [f"{v}.5" for v in Y], COMMAS),
        (";", COMMAS, ["192.168.100.100"] * 6),
        (";", COMMAS, ["1,234,567"] * 6),
    ],
)
def test_a_column_in_a_foreign_style_is_left_alone(run, separator, y, other):
    assert run("smooth", saved(separator, x=X, y=y, z=other), *XY).cells("z") == other


@pytest.mark.parametrize(("cell", "at"), [("1.500", 1500), ("1500,5", 1500.5), ("1500.5", 1500.5)])
def test_new_rows_follow_the_training_file_where_they_are_ambiguous(run, cell, at):
    name = saved(";", x=[f"{v}.000,0" for v in X], y=Y)
    Path("new.csv").write_text(f"x\n{cell}\n")
    outcome = run("smooth", name, *XY[:-1], 2000, "--predict", "new.csv")
    close(outcome.numbers("predicted"), plain_local_linear(np.multiply(X, 1000), Y, 2000, [at]))


@pytest.mark.parametrize(
    ("options", "new"),
    [
        (
            ("--skip-rows", 2, "--date-format", "%m/%d/%Y", "--separator", "~"),
            "x,z\n2020-01-13,a\n",
        ),
        (("--skip-rows", 2, "--separator", "~"), "A\nB\nx~z\n01/13/2020~a\n"),
        (("--separator", "~"), "x\n01/11/2020\n"),
    ],
)
def test_reading_options_are_not_forced_on_new_rows(run, options, new):
    name = saved("~", above="Title\nNote\n", x=[f"01/{10 + v}/2020" for v in X], y=Y)
    Path("new.csv").write_text(new)
    outcome = run("smooth", name, *XY, *options, "--predict", "new.csv")
    close(outcome.numbers("predicted"), plain_local_linear(X, Y, 2, [3 if "13" in new else 1]))


@pytest.mark.parametrize("token", ["-999,0", "-999", "-999.0"])
def test_a_missing_code_is_matched_by_value(run, token):
    name = saved(";", x=X, y=["-999,00", *COMMAS[1:]])
    assert "5 of 6" in run("smooth", name, *XY, "--missing", token).stderr


@pytest.mark.parametrize(
    "above",
    ["Source:,BEA,\nPeriod,1990,2020\n", "Variable,y\n", "Variable,y\nBase,2015\n", "y,x\n"],
)
@pytest.mark.parametrize("terms", ["x", "lag(y,1),lag(y,2)"])
def test_the_header_is_found_below_lines_that_resemble_it(run, above, terms):
    name = saved(
        above=above, x=range(8), y=[2, 1, *Y], **({"z": "a" * 8} if "BEA" in above else {})
    )
    outcome = run("smooth", name, "-y", "y", "-x", terms, "--bandwidth", 9)
    assert outcome.cells("x") == list("01234567")


def test_errors_about_the_header_name_the_cause(run):
    above = '"Data Source","WDI",\n\n"Last Updated Date","2024-06-28",\n\n'
    name = saved(above=above, **{"Country": "abcdef", "Code": "ABCDEF", "2018": X, "2019": Y})
    run("smooth", name, "-y", "2091", "-x", "2081").refused(1, "no column '2091'", "'2019'")
    run("smooth", name, "-y", "2091", "-x", "2018").refused(1, "no column '2091'", "'2019'")
    run("smooth", saved(x=[100, *X], y=["in $", *Y]), *XY).refused(1, "--skip-after-header 1")
    Path(name).write_text("x,y\n1,2,5\n2,3,5\n3,1,5\n4,2,5\n")
    run("smooth", name, *XY).refused(1, "line 2", "3 cells", "--skip-rows")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"x" "a b" "y"', '"{n}" {x} "c d" {y}'),
        ('"x" "y"', '"name {n}" {x} {y}'),
        ("x y", "{n} {x} {y}"),
        ("  x   y", "  {x}   {y} "),
        ('"x"\t"y"', '"{n}"\t{x}\t{y}'),
        ('"x","y"', '"{n}",{x}.0,{y}'),
    ],
)
def test_tables_as_r_writes_them(run, header, row):
    rows = (row.format(n=n + 1, x=X[n], y=Y[n]) for n in range(6))
    Path("data.txt").write_text("\n".join([header, *rows, ""]))
    close(run("smooth", "data.txt", *XY).numbers("fitted"), plain_local_linear(X, Y, 2))


def test_names_match_in_any_unicode_form(run):
    write_csv("data.csv", x=X, **{unicodedata.normalize("NFD", "año"): Y})
    close(response(run("smooth", "data.csv", "-y", "año", *XY[2:])), Y)


def test_a_repeated_option_is_refused(run):
    name = saved(x=X, y=Y)
    run("smooth", name, *XY, "--bandwidth", 3).refused(2, "--bandwidth is given more than once")
    run("smooth", name, *XY, "--decimal-comma", "--decimal-point").refused(2, "contradict")
    run("smooth", name, *XY, "-o", "a.csv", "--output", "b.csv").refused(2, "-o is", "'a.csv'")


def test_the_summary_counts_only_real_predictions(run):
    write_csv("new.csv", x=[2, 1e9])
    assert "1 of 2 rows" in run("smooth", saved(x=X, y=Y), *XY, "--predict", "new.csv").stderr


def test_an_empty_column_is_named(run):
    run("smooth", saved(x=["NA"] * 6, y=Y), *XY).refused(1, "'x' is missing in every row")


@pytest.mark.parametrize(
    "footer",
    [
        "Source: World Bank\n",
        '"Note: rates, in percent",,\r\nRevised in May\r\n',
        ",,\n,,\nData from database: World Development Indicators,,\nLast Updated: 12/16/2024,,",
    ],
)
def test_notes_below_the_table_are_skipped_and_reported(run, footer):
    name = saved(place="abcdef", x=X, y=Y)
    Path(name).write_text(Path(name).read_text() + footer)
    outcome = run("smooth", name, *XY)
    close(outcome.numbers("fitted"), plain_local_linear(X, Y, 2))
    assert "notes below the table" in outcome.stderr


def test_a_last_row_with_only_its_label_is_no_note(run):
    name = saved(place="abcdef", x=X, y=Y)
    whole = Path(name).read_text()
    Path(name).write_text(whole + "\nUnited States,,\n")
    assert run("smooth", name, *XY).cells("place")[-1] == "United States"
    Path(name).write_text(whole + "United Sta")
    run("smooth", name, *XY).refused(1, "line 8")
