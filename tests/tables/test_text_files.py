import csv
import gzip
import io
import random
import re
from pathlib import Path

import polars as pl
import pytest

from kernelts.base.errors import DataError
from kernelts.tables.delimited import read_any_rows, read_regular_rows
from kernelts.tables.header import find_header
from kernelts.tables.table import Conventions
from kernelts.tables.zstandard import ZstdFile
from support import EXPECTED, INPUTS, SALES, close, plain_local_linear

CLEAN = (INPUTS / "clean.csv").read_text()
XY = ("-y", "y", "-x", "x", "--bandwidth")


def saved(content, name="data.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def zstd(data):
    buffer = io.BytesIO()
    with ZstdFile(buffer, "wb") as stream:
        stream.write(data)
    return buffer.getvalue()


def with_sales(spell, separator=","):
    buffer = io.StringIO()
    header, *rows = csv.reader(CLEAN.splitlines())
    csv.writer(buffer, delimiter=separator).writerows(
        [header, *([*row[:2], spell(float(row[2]))] for row in rows)]
    )
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "arguments", "key"),
    [
        *(
            (name, SALES, "clean")
            for name in (
                "clean.csv",
                "semicolons.csv",
                "utf16.tsv",
                "title-rows.csv",
                "stray-quote.csv",
            )
        ),
        ("missing.csv", SALES, "missing"),
        ("epoch.csv", (*SALES[:-1], "1e7"), "clean"),
        ("late-decimal.csv", (*XY, "0.5"), "late-decimal"),
        ("ties.csv", (*XY, "0.01"), "ties"),
    ],
)
def test_hard_inputs(run, name, arguments, key):
    close(run("smooth", INPUTS / name, *arguments).numbers("fitted"), EXPECTED[key])


VARIANTS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": "".join(
        '"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()
    ),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n \n", 5),
    "padded title": "Sales and rate,,\n,,\n" + CLEAN,
    "title with a quote": '"Sales of 12 pipes\n' + CLEAN,
    "metadata": "Source,FRED,2020\nUnits,percent\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "comma in a name": CLEAN.replace(",", ";").replace("id", "id, or code, of shop"),
    "upper case": CLEAN.upper(),
    "thousands commas": with_sales("{:,.2f}".format),
    "thousands spaces": with_sales(
        lambda v: f"{v:,.2f}".replace(",", "\u202f").replace(".", ","), ";"
    ),
    "apostrophes": with_sales(lambda v: f"{v:,.2f}".replace(",", "'"), ";"),
    "exponents": with_sales("{:.8E}".format),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "zstd": zstd(CLEAN.encode()),
    "pzstd": b"\x50\x2a\x4d\x18\x04\0\0\0\0\0\0\0" + zstd(CLEAN.encode()),
}


@pytest.mark.parametrize("name", VARIANTS)
def test_a_file_as_people_save_it_gives_the_clean_result(run, name):
    close(run("smooth", saved(VARIANTS[name]), *SALES).numbers("fitted"), EXPECTED["clean"])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["España", "Ã", "€ 5 \u2013 Œuvre"])
def test_accents_survive_however_late_they_come(run, encoding, word):
    text = "x,y,place\n" + "".join(f"{i},{i % 7},north\n" for i in range(9000)) + f"1,2,{word}\n"
    outcome = run("smooth", saved(text.encode(encoding)), *XY, 500)
    assert outcome.cells("place")[-1] == word
    named = {"utf-8": [], "cp1252": ["Windows-1252"], "utf-16": ["UTF-16"]}[encoding]
    assert re.findall(r"read 'data.csv' as (\S+) text", outcome.stderr) == named


def test_other_conventions_are_given_by_option(run):
    text = "x y\n" + CLEAN.replace(",", "~").replace("id", "Łódź").replace("1392.11", "-999.0")
    options = ("--encoding", "latin2", "--separator", "~", "--skip-rows", 1, "--missing", "-999")
    outcome = run("smooth", saved(text.encode("latin2")), *SALES, *options)
    assert outcome.cells("Łódź")[0] == "0000"
    assert "23 of 24" in outcome.stderr


def test_decimal_commas_come_out_as_points(run):
    row = run("smooth", INPUTS / "semicolons.csv", *SALES).rows[1]
    assert list(row.values())[:4] == ["0037", "4.99", "878.92", "España"]


@pytest.mark.parametrize(
    ("mark", "option", "scale"),
    [(",", "--decimal-comma", 1e-3), (",", "--decimal-point", 1), (".", "--decimal-comma", 1)],
)
def test_an_ambiguous_mark_is_refused_until_settled(run, mark, option, scale):
    values = [1234, 2345, 1456, 3567, 2678]
    name = saved(
        "x;y\n" + "".join(f"{i};{v // 1000}{mark}{v % 1000}\n" for i, v in enumerate(values))
    )
    run("smooth", name, *XY, 1).refused(1, "line 2", "ambiguous", "--decimal-comma")
    expected = plain_local_linear(range(5), [scale * v for v in values], 1)
    close(run("smooth", name, *XY, 1, option).numbers("fitted"), expected)


def test_another_column_settles_the_decimal_mark(run):
    outcome = run("smooth", saved("x\ty\n0,5\t1.234\n1,5\t2.345\n2,5\t987\n"), *XY, 1)
    assert outcome.cells("y") == ["1234", "2345", "987"]


def test_missing_rows_stay_and_are_counted(run):
    assert run("select-bandwidth", INPUTS / "missing.csv", *SALES).json["n_used"] == 18
    outcome = run("smooth", saved("x,y\n1,2\nNA,3\n2,nan\n3,4\n4,#N/A\n5,1\n"), *XY, 2)
    assert [bool(cell) for cell in outcome.cells("fitted")] == [True, False, True, True, True, True]
    assert outcome.cells("y") == ["2", "3", "nan", "4", "#N/A", "1"]
    assert "3 left out" in outcome.stderr


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ((INPUTS / "bad-cell.csv").read_text(), ["line 9", "'sales'", "1187.2 p"]),
        (
            "Title\n\n" + CLEAN.replace("\n", "\n\n", 2).replace("878.92", "inf"),
            ["line 7", "infinite"],
        ),
        (CLEAN.replace("878.92", "1e999"), ["line 3", "infinite"]),
        (CLEAN.replace("878.92", '"878,92"'), ["line 3", "decimal mark"]),
        ("", ["empty"]),
        ("\n \n", ["empty"]),
        ("rate,sales\n", ["no rows"]),
        (CLEAN.replace(",878.92", ""), ["line 3", "2 cells"]),
        (CLEAN.replace("878.92", "878,92"), ["line 3", "4 cells"]),
        (CLEAN.replace("0037", '"0037'), ["line 3", "quote"]),
        (CLEAN.replace("0037", '"').replace("0148", '"'), ["line 3", "quote"]),
        (CLEAN.replace("id", "rate"), ["more than one column", "'rate'"]),
        (CLEAN.replace("sales", "salse"), ["'sales'", "nearest", "'salse'"]),
        (CLEAN.partition("\n")[2], ["header"]),
        (gzip.compress(CLEAN.encode())[:-20], ["cut short"]),
        (zstd(CLEAN.encode())[:-20], ["cut short"]),
        (b"PK\x03\x04rest", ["Excel"]),
        ((CLEAN + "、,1,2\n").encode("shift-jis"), ["line 26", "--encoding"]),
        (random.Random(0).randbytes(4000), []),
    ],
    ids=lambda value: str(value)[:30] if isinstance(value, list) else "",
)
def test_a_broken_file_gets_a_plain_error(run, content, words):
    run("smooth", saved(content), *SALES).refused(1, *words)


def test_a_path_is_never_a_pattern(run):
    saved("other,columns\n", "data1.csv")
    close(run("smooth", saved(CLEAN, "data[1].csv"), *SALES).numbers("fitted"), EXPECTED["clean"])
    run("smooth", "data*.csv", *SALES).refused(1, "data*.csv")


def test_names_and_cells_stay_text(run):
    names = ["[red]x[/red]", '$y$ "\x1b[31m\n{0}', "^.*$"]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([names, *([i, i * i, "=1+1\x07"] for i in range(9))])
    outcome = run(
        "smooth",
        saved(buffer.getvalue()),
        "-x",
        names[0],
        "-y",
        names[1],
        "--bandwidth",
        1,
        "--sidecar",
        "s.json",
    )
    assert list(outcome.rows[0])[:3] == names
    assert outcome.cells(names[2]) == ["=1+1\x07"] * 9
    assert '$y$ "\\x1b[31m\\n{0} on [red]x[/red]' in outcome.stderr
    assert pl.read_json("s.json")["y"][0] == names[1]


def test_text_that_is_composed_is_no_formula(run):
    rows = "".join(f"{i % 7},{i * i % 5},{('=1+2', '-1', '@a')[i % 3]}\n" for i in range(30))
    job = (saved("=x,y,+g\n" + rows), "-y", "y", "-x", "=x")
    assert run("krls", *job).cells("term") == ["'=x"]
    outcome = run("smooth", *job, "--by", "+g", "--bandwidth", 2, "--summary", "groups.csv")
    assert outcome.cells("+g")[:3] == ["=1+2", "-1", "@a"]
    assert pl.read_csv("groups.csv")["'+g"].to_list() == ["-1", "'=1+2", "'@a"]
    assert run("smooth", *job, "--by", "+g", "--grid", 2).cells("'+g")[-1] == "'@a"


PIECES = [
    "a",
    "é",
    "007",
    " ",
    ",",
    ";",
    "\t",
    '"',
    "\n",
    "\r\n",
    "'",
    "NA",
    "[b]",
    "\\",
    "\x1b",
    "1.50",
]


@pytest.mark.parametrize("seed", range(30))
def test_any_cells_make_the_round_trip(run, seed):
    rng = random.Random(seed)
    pieces = rng.sample(PIECES, rng.randint(2, 8))

    def cell():
        return "".join(rng.choices(pieces, k=rng.randint(0, 4)))

    rows = [["note", "x", "note", "y"], ["word", "0.5", "word", "1.5"]]
    rows += [[cell(), repr(rng.gauss(0, 1)), cell(), repr(rng.gauss(0, 1e5))] for _ in range(12)]
    buffer = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    csv.writer(buffer, delimiter=rng.choice(",;\t"), quoting=quoting).writerows(rows)
    output = rng.choice(["out.csv", "out.tsv", "out.csv.gz"])
    outcome = run(
        "smooth",
        saved(buffer.getvalue().encode(rng.choice(["utf-8", "utf-16"]))),
        *XY,
        1,
        "-o",
        output,
    )
    assert outcome.code == 0, outcome.stderr
    with (gzip.open if output.endswith("gz") else open)(output, "rt", newline="") as stream:
        written = csv.reader(stream, delimiter="\t" if output.endswith("tsv") else ",")
        assert [row[:4] for row in written] == rows


@pytest.mark.slow
def test_the_fast_reader_agrees_with_the_slow_one_or_declines():
    rng, accepted = random.Random(1), 0
    cells = ["1", "", "ab", '"a,b"', '"q""q"', '""', " "] * 6 + [
        'a"b',
        '"',
        '"a"b',
        '"a\nb"',
        "\n",
        ",",
        "\r",
        '"a"b"c"',
    ]
    for _ in range(1500):
        lines = (",".join(rng.choices(cells, k=rng.choice([3] * 12 + [2, 4]))) for _ in range(3))
        data = (
            "a,b,c\n" + rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])
        ).encode()
        header = find_header(data, "", Conventions(skip_rows=0), [])
        fast = read_regular_rows(data, header)
        if fast is not None:
            accepted += 1
            try:
                slow = read_any_rows(data, header, "", [])
            except DataError as error:
                pytest.fail(f"{data!r}: {error}")
            assert fast.fill_null("").rows() == slow.fill_null("").rows(), data
    assert accepted > 100


@pytest.mark.parametrize("start", ["", "\ufeffA title\n\n"])
@pytest.mark.parametrize("end", ["", "\n\n"])
def test_a_large_file_reads_like_a_small_one(run, start, end):
    header, *rows = CLEAN.splitlines()
    text = f"{start}{header},note\n" + "".join(f"{row},{'n' * 200_000}\n" for row in rows) + end
    close(run("smooth", saved(text), *SALES).numbers("fitted"), EXPECTED["clean"])
