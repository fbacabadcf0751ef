import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

from support import EXAMPLES, close, plain_local_linear, write_csv

pytestmark = pytest.mark.slow
MACRO = (EXAMPLES / "macrodata.csv", "-y", "infl")


@pytest.fixture
def drawn(monkeypatch):
    """The figures that get saved."""
    figures, save = [], Figure.savefig

    def keep(figure, *arguments, **options):
        figures.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep)
    return figures


def texts(path):
    return [own.text for own in ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (
            ("smooth", "-x", "date", "--bands", "--derivative"),
            ["1980", "slope per day", "95% confidence band"],
        ),
        (
            ("smooth", "-x", "unemp,tbilrate", "--kernel", "epanechnikov", "--bandwidth", 1),
            ["tbilrate"],
        ),
        (("smooth", "-x", "unemp,quarter", "--categorical", "quarter"), [" quarter = 4"]),
        (("smooth", "-x", "date", "--one-sided"), ["1980"]),
        (("ridge", "-x", "unemp,pop", "--grid", 3, "--bands"), ["others at typical values"]),
        (("krls", "-x", "unemp"), ["pointwise effect of unemp", "95% confidence band"]),
        (("select-bandwidth", "-x", "unemp"), ["ends of the search", "residual autocorrelation"]),
        (("smooth", "-x", "unemp", "--by", "quarter"), ["quarter = 1", "quarter = 4"]),
        (
            ("backtest", "-x", "lag(infl)", "--min-train", 195, "--alpha", 1),
            ["random walk", "actual"],
        ),
    ],
)
def test_a_plot_says_what_it_shows_and_changes_nothing_else(run, arguments, words):
    sidecar = () if arguments[0] == "select-bandwidth" else ("--sidecar", "/dev/stderr")
    plain, plotted = (run(*arguments, *MACRO, *sidecar, *own) for own in ((), ("--plot", "p.svg")))
    assert plain.code == 0
    assert plotted == plain
    assert set(words) <= set(texts("p.svg"))


def test_the_curve_is_the_fit_and_breaks_at_a_gap(run, drawn):
    x = np.r_[np.linspace(0, 3, 30), np.linspace(9, 12, 30)]
    write_csv("in.csv", x=x, y=np.sin(x))
    assert (
        run("smooth", "in.csv", "-y", "y", "-x", "x", "--bandwidth", 0.4, "--plot", "p.png").code
        == 0
    )
    at, curve = drawn[0].axes[0].lines[0].get_data()
    assert np.isnan(curve[(at > 5) & (at < 7)]).all()
    close(curve[at < 3], plain_local_linear(x, np.sin(x), 0.4, at[at < 3]))


def test_a_contour_is_blank_where_there_are_no_data(run, drawn):
    x, z = np.random.default_rng(0).uniform(size=(2, 1500))
    kept = (x < 0.5) | (z < 0.5)
    write_csv("in.csv", x=x[kept], z=z[kept], y=(x + z)[kept])
    assert (
        run("smooth", "in.csv", "-y", "y", "-x", "x,z", "--bandwidth", 1, "--plot", "p.png").code
        == 0
    )
    corners = np.concatenate(
        [path.vertices for path in drawn[0].axes[0].collections[0].get_paths()]
    )
    assert 0.5 < corners.min(axis=1).max() < 0.6


@pytest.mark.parametrize(
    ("name", "magic"), [("p.png", b"\x89PNG"), ("p.svg", b"<?xml"), ("P.PDF", b"%PDF")]
)
def test_reruns_give_the_same_bytes(run, monkeypatch, name, magic):
    contents = []
    for second in ("0", "999999999"):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", second)
        assert run("smooth", *MACRO, "-x", "unemp", "--bandwidth", 1, "--plot", name).code == 0
        contents.append(Path(name).read_bytes())
    assert contents[0] == contents[1]
    assert contents[0].startswith(magic)


def test_labels_are_literal(run):
    x, y = r"$\frac{a$ <b> & 価格", "_cost in $ per $"
    write_csv("in.csv", **{x: range(9), y: [1, 3, 2, 5, 4, 6, 9, 7, 8]})
    outcome = run("smooth", "in.csv", "-y", y, "-x", x, "--bandwidth", 2, "--plot", "p.svg", "-q")
    assert (outcome.code, outcome.stderr) == (0, "")
    assert {x, y} <= set(texts("p.svg"))


def test_many_points_and_many_groups_make_a_small_file(run, monkeypatch):
    monkeypatch.setattr("kernelts.render.plots.figure.MOST_PANELS", 4)
    x, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    pl.DataFrame({"x": x, "y": x + noise, "g": np.arange(len(x)) // 500}).write_parquet(
        "in.parquet"
    )
    arguments = ("smooth", "in.parquet", "-y", "y", "-x", "x", "--bandwidth", 1, "--grid", 2)
    assert run(*arguments, "--plot", "p.svg").code == 0
    assert Path("p.svg").stat().st_size < 100_000
    assert run(*arguments, "--by", "g", "--plot", "p.svg").code == 0
    assert re.search(r"the first 4 of 200 groups", " ".join(texts("p.svg")))


def test_a_plot_that_cannot_be_written_stops_the_run_at_once(run):
    run("smooth", *MACRO, "-x", "unemp", "--plot", "p.jpg").refused(2, ".png, .svg or .pdf")
    run("smooth", *MACRO, "-x", "unemp", "--plot", "absent/p.png").refused(1, "--plot")
