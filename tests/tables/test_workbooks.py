import datetime as dt
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import kernelts
from support import INPUTS, close, plain_local_linear

X, Y = [1.234, 2.345, 3.125, 4.5, 5.75, 7.001], [3, 1, 4, 1, 5, 9]
TABLE = [["x", "y"], *zip(X, Y, strict=True)]
DOUBLED = [["x", "y"], *((x, 2 * y) for x, y in TABLE[1:])]
XY = ("-y", "y", "-x", "x", "--bandwidth", 2)
FITTED = plain_local_linear(X, Y, 2)


def workbook(name="data.xlsx", change=lambda book: None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(name)
    return name


@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["Wages, by year"], [], *TABLE, [], ["Source: made up"]],
        [[], *([None, *row] for row in TABLE)],
        [TABLE[0], ["in years", "in $"], *TABLE[1:]],
        [*TABLE, [], ["Doubled"], *DOUBLED],
        [TABLE[0], *([str(x), y] for x, y in TABLE[1:])],
    ],
)
def test_a_sheet_as_people_lay_it_out(run, rows):
    close(run("smooth", workbook(Data=rows), *XY).numbers("fitted"), FITTED)


def test_the_old_format(run):
    close(run("smooth", INPUTS / "old-excel.xls", *XY).numbers("fitted"), FITTED)


def test_the_sheet_is_found_or_chosen(run):
    name = workbook(Empty=[], Notes=[["x", "y"], ["tenure", "wage"]], Men=TABLE, Women=DOUBLED)
    outcome = run("smooth", name, *XY)
    close(outcome.numbers("fitted"), FITTED)
    assert "sheet 'Men' of 'data.xlsx'; the columns are also in 'Women'" in outcome.stderr
    for sheet in ("women", 4):
        close(run("smooth", name, *XY, "--sheet", sheet).numbers("fitted"), 2 * FITTED)
    fit = kernelts.kernel_regression(data=name, y="y", x="x", bandwidth=2, sheet="Women")
    close(fit["fitted"], 2 * FITTED)
    new = workbook("new.xlsx", Points=[["x"], [X[0]]])
    outcome = run("smooth", name, *XY, "--sheet", "Women", "--predict", new)
    close(outcome.numbers("predicted"), 2 * FITTED[:1])
    run("smooth", name, *XY, "--sheet", "All").refused(1, "no sheet 'All'", "'Men', 'Women'")
    run("smooth", name, *XY, "--separator", ";").refused(2, "--separator")
    run("smooth", INPUTS / "clean.csv", "-y", "sales", "-x", "rate", "--sheet", 1).refused(
        2, "--sheet"
    )


def test_cells_keep_their_meaning(run):
    days = [dt.datetime(2020, 1, 1) + dt.timedelta(day) for day in (0, 1.5, 2, 4, 5, 8)]
    rows = [["x", "y", "my\ncode", "firm", "flag"]]
    rows += [
        [day, y, "007\nb", None, True] for day, y in zip(days, [*Y[:5], "#DIV/0!"], strict=True)
    ]
    rows[1][3] = "Acme"
    outcome = run(
        "smooth", workbook(Data=rows, change=lambda b: b.active.merge_cells("D2:D3")), *XY
    )
    at = np.array([0, 1.5, 2, 4, 5, 8])
    close(outcome.numbers("fitted"), plain_local_linear(at[:5], Y[:5], 2, at))
    assert list(outcome.rows[1].values())[:5] == [
        "2020-01-02 12:00:00",
        "1",
        "007\nb",
        "Acme",
        "true",
    ]
    rows[4][1] = "about 1"
    run("smooth", workbook(Data=rows), *XY).refused(1, "sheet 'Data', row 5", "about 1")


def test_decimal_commas_in_text_leave_true_numbers_alone(run):
    name = workbook(Data=[TABLE[0], *([x, f"{y},000"] for x, y in TABLE[1:])])
    close(run("smooth", name, *XY, "--decimal-comma").numbers("fitted"), FITTED)


def rezipped(name, change):
    content = io.BytesIO()
    with zipfile.ZipFile(name) as old, zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as new:
        for member in old.namelist():
            new.writestr(
                member, change(old.read(member)) if "sheet1" in member else old.read(member)
            )
    Path(name).write_bytes(content.getvalue())
    return name


def test_damage_and_excess_are_plain_errors(run, monkeypatch):
    content = Path(workbook(Data=TABLE)).read_bytes()
    for damaged in (content[:-100], (INPUTS / "old-excel.xls").read_bytes()[:2000]):
        Path("cut.xlsx").write_bytes(damaged)
        run("smooth", "cut.xlsx", *XY).refused(1, "damaged")
    cut = rezipped("data.xlsx", lambda xml: xml[: xml.index(b'<row r="5"')])
    run("smooth", cut, *XY).refused(1, "damaged")
    stray = workbook(Data=TABLE, change=lambda book: book.active.cell(1_000_000, 16_000, "x"))
    run("smooth", stray, *XY).refused(1, "row 1,000,000", "limit")
    monkeypatch.setattr("kernelts.tables.source.FREELY_EXPANDED_BYTES", 1 << 20)
    padded = rezipped(workbook(Data=TABLE), lambda xml: xml + b" " * 5_000_000)
    run("smooth", padded, *XY).refused(1, "limit")
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.writestr("data.csv", "x,y\n")
    run("smooth", "data.zip", *XY).refused(1, "zip archive", "Unpack")
