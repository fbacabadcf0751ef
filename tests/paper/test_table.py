import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kernelts
from support import EXAMPLES, ROOT, autoregression, close, write_csv

RNG = np.random.default_rng(5)
A, B, NOISE = RNG.normal(size=(3, 90))
KIND, UNIT, W = np.array(list("pqr") * 30), np.arange(90) // 6, RNG.uniform(1, 3, 90)
Y = np.sin(A) + 0.5 * B + (KIND == "q") + NOISE * (1 + abs(B))
DESIGN = np.column_stack([np.ones(90), A, B, KIND == "q", KIND == "r"])
TERMS = ["a", "b", "kind=q", "kind=r"]
KRLS = ("krls", "in.csv", "-y", "y", "-x", "a,b,kind", "--lambda", 1, "-o", "fit.csv")
ODD = r"[R&D_1] 5% $x^2$ #{a} ~\input|<b>*é≥--"


@pytest.fixture(autouse=True)
def data(in_own_folder):
    write_csv("in.csv", y=Y, a=A, b=B, kind=KIND, unit=UNIT, w=W)


def sidecar(path="s.json", **entries):
    head = {"schema_version": 1, "command": "smooth", "input": {"path": "absent.csv"}}
    Path(path).write_text(json.dumps(head | {"y": "y", "n_used": 1234} | entries))
    return path


def row(term, estimate=1.0, se=0.5, p_value=0.5, **others):
    return {"term": term, "estimate": estimate, "se": se, "p_value": p_value, **others}


def cells(text):
    rows = list(csv.reader(io.StringIO(text if isinstance(text, str) else text.stdout.decode())))
    return {(name, statistic): own for name, statistic, *own in rows}


def figures(table, statistic, terms=TERMS):
    return [float(table[term, statistic][-1]) for term in terms]


def with_ols(run, path="fit.csv.json"):
    outcome = run("table", path, "--with-ols", "--digits", 12, "--format", "csv")
    assert outcome.code == 0, outcome.stderr
    return cells(outcome)


def plain_least_squares(x, y, weights=1.0, groups=None):
    """With Stata's small-sample factors, but for n in place of n - 1 under clusters."""
    weighted, (n, k) = x * np.reshape(weights, (-1, 1)), x.shape
    bread = np.linalg.inv(weighted.T @ x)
    estimates = bread @ weighted.T @ y
    scores, factor = weighted * (y - x @ estimates)[:, None], n / (n - k)
    if groups is not None:
        scores = np.array([scores[groups == own].sum(axis=0) for own in np.unique(groups)])
        factor *= len(scores) / (len(scores) - 1)
    return estimates[1:], np.sqrt(factor * np.diag(bread @ scores.T @ scores @ bread))[1:]


@pytest.mark.parametrize(
    ("options", "weights", "groups"),
    [
        ((), 1.0, None),
        (("--weights", "w", "--cluster", "unit"), W, UNIT),
        (("--panel", "unit"), 1.0, UNIT),
    ],
)
def test_least_squares_has_the_weights_and_errors_of_the_fit(run, options, weights, groups):
    assert run(*KRLS, *options).code == 0
    table, expected = with_ols(run), plain_least_squares(DESIGN, Y, weights, groups)
    close([figures(table, own) for own in ("estimate", "se")], expected)
    effect = json.loads(Path("fit.csv.json").read_text())["effects"][0]
    shown = [float(table["a", own][0]) for own in ("estimate", "se")]
    close(shown, [effect["debiased"], effect["debiased_se"]])


def test_least_squares_has_the_rows_and_terms_of_the_fit(run):
    coded = np.where(np.arange(90) % 7 == 0, 77, B)
    write_csv("in.csv", y=Y, a=A, b=coded, kind=np.arange(90) % 3)
    terms = ("-x", "lag(a)", "--linear", "b,kind*b", "--categorical", "kind", "--bandwidth", 1)
    rows = ("--missing", 77, "--where", "a>-1", "--reference", "kind=1", "--se", "robust")
    assert run("partial-linear", "in.csv", "-y", "y", *terms, *rows, "-o", "fit.csv").code == 0
    used = (coded != 77) & (A > -1)
    x = np.column_stack([np.ones(90), np.roll(A, 1), B, B * (KIND == "p"), B * (KIND == "r")])
    table, terms = with_ols(run), ["lag(a,1)", "b", "kind=0*b", "kind=2*b"]
    shown = [figures(table, own, terms) for own in ("estimate", "se")]
    close(shown, plain_least_squares(x[used], Y[used]))
    assert table["Observations", ""] == [str(used.sum())] * 2


def test_least_squares_allows_for_serial_correlation_if_the_fit_did():
    rng, errors = np.random.default_rng(1), []
    for _ in range(10):
        x, noise = (autoregression(rng, 200, 0.8) for _ in range(2))
        fit = kernelts.krls(x, x + noise, 1.0, se="hac")
        table = cells(kernelts.table([fit], with_ols=True, format="csv"))
        assert table["Standard errors", ""] == ["HAC", "HAC"]
        errors += figures(table, "se", ["x1"])
    # Errors that ignored the correlation would be less than half of this.
    assert np.mean(errors) == pytest.approx(np.sqrt((1 + 0.64) / (1 - 0.64) / 200), rel=0.2)


def test_groups_get_a_column_each(run):
    assert run(*KRLS[:5], "a,b", *KRLS[6:], "--by", "kind").code == 0
    table = with_ols(run)
    assert table["term", "statistic"][2:4] == ["(3) KRLS, kind=q", "(4) OLS, kind=q"]
    expected = plain_least_squares(DESIGN[KIND == "r", :3], Y[KIND == "r"])[0]
    close(figures(table, "estimate", "ab"), expected)


def test_least_squares_needs_the_input_as_it_was(run, monkeypatch):
    assert run(*KRLS).code == 0
    run("table", "fit.csv.json", "-o", "in.csv").refused(2, "overwrite an input")
    Path("below").mkdir()
    with monkeypatch.context() as moved:
        moved.chdir("below")
        assert with_ols(run, "../fit.csv.json")
    Path("in.csv").write_text(Path("in.csv").read_text().replace("1", "2", 1))
    run("table", "fit.csv.json", "--with-ols").refused(1, "'in.csv' has changed")
    Path("in.csv").unlink()
    run("table", "fit.csv.json", "--with-ols").refused(1, "'in.csv' is gone")
    assert run("table", "fit.csv.json").code == 0


def test_a_released_sidecar_works(run):
    Path("examples").symlink_to(ROOT / "examples")
    data = pl.read_csv(EXAMPLES / "grunfeld.csv")
    table = with_ols(run, ROOT / "fixtures" / "sidecar-1.json")
    close(figures(table, "estimate", ["value"]), np.polyfit(data["value"], data["invest"], 1)[0])
    assert table["Bandwidth", ""] == ["1091", ""]


def test_effects_come_before_coefficients_with_a_row_for_each_absorbed_factor(run):
    first = sidecar(
        "a.json",
        effects=[row("d=1", -0.12345, 0.04, 0.02), row("tiny", 4.2e-5, 1.23e-5, 0.001)],
        coefficients=[row("hidden")],
        levels={"d": ["0", "1"]},
        absorbed=[{"name": "state", "levels": 48}],
    )
    second = sidecar("b.json", coefficients=[row("d", -1e-5, 2, 0.09)])
    table = cells(run("table", first, second, "--stars", "--format", "csv"))
    assert table["d", "estimate"] == ["'-0.123**", "0.000*"]
    assert (table["tiny", "estimate"], table["tiny", "se"]) == (
        ["0.000042***", ""],
        ["0.000012", ""],
    )
    assert table["state fixed effects", ""] == ["Yes", "No"]
    assert ("hidden", "estimate") not in table
    assert b"*" not in run("table", first, second).stdout


def test_subgroups_and_other_kinds_of_estimate_have_rows_of_their_own(run):
    rows = [row("a", 1, level="0"), row("a", 2, level="1"), row("a", 3, type="jump")]
    table = cells(run("table", sidecar(effects=rows), "--format", "csv", "--digits", 0))
    assert figures(table, "estimate", ["a, 0", "a, 1", "a (jump)"]) == [1, 2, 3]


def test_a_large_category_is_listed_only_on_request(run):
    path = sidecar(coefficients=[row("a"), *(row(f"state={at}") for at in range(20))])
    table = cells(run("table", path, "--format", "csv"))
    assert [name for name, statistic in table if statistic == "se"] == ["a"]
    assert table["state dummies", ""] == ["Yes"]
    assert ("state=19", "se") in cells(run("table", path, "--keep", "state", "--format", "csv"))


def test_keep_and_labels(run):
    terms = ["lag(a,1)", "lag(a,2)", "b", "kind=q", "kind=r"]
    path = sidecar(coefficients=list(map(row, terms)))
    labels = (
        "--labels",
        "a=Sales, net,kind=Type,kind=r=The rest,y=Out",
        "--labels",
        "First, of all",
    )
    table = cells(run("table", path, "--keep", "KIND,lag(a,1:2)", *labels, "--format", "csv"))
    names = [name for name, statistic in table if statistic == "se"]
    assert names == ["Type=q", "The rest", "lag(Sales, net,1)", "lag(Sales, net,2)"]
    assert table["term", "statistic"] == ["(1) First, of all"]
    assert table["Dependent variable", ""] == ["Out"]
    assert b"Mine" in run("table", path, "--labels", f"{path}=Mine").stdout
    run("table", path, "--keep", "c").refused(2, "--keep", "'c'")
    run("table", path, "--labels", "c=Cost").refused(2, "--labels", "'c'")
    run("table", path, path, "--labels", "A,B,C").refused(2, "3 headings for 2 fits")


def test_names_stay_text_in_each_format(run):
    from markdown_it import MarkdownIt

    path = sidecar(coefficients=[row(ODD), row("=1+1"), row("two\nlines\x1b")])
    assert ("'=1+1", "se") in cells(run("table", path, "--format", "csv"))
    assert r"two\nlines\x1b" in run("table", path).stdout.decode()
    assert run("table", path, "-o", "t.md").code == run("table", path, "-o", "t.tex").code == 0
    tokens = MarkdownIt("commonmark").enable("table").parse(Path("t.md").read_text())
    shown = [[(own.type, own.content) for own in token.children or ()] for token in tokens]
    assert [("text", ODD)] in shown
    latex = Path("t.tex").read_text()
    for escaped in (r"{}[R\&D\_1] 5\% \$x", r"\#\{a\}", r"{\textbackslash}input\textbar{}", "-{}-"):
        assert escaped in latex


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_latex_compiles_without_packages(run):
    assert (
        run("table", sidecar(coefficients=[row(ODD, -1, 1, 0)]), "--stars", "-o", "t.tex").code == 0
    )
    document = r"\documentclass{article}\begin{document}\input{t.tex}\end{document}"
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-draftmode", document],
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "entries", [{"effects": 3}, {"effects": [row("a", "x")]}, {"n_used": None}, {"groups": [1]}]
)
def test_what_is_no_sidecar_of_a_fit_is_refused(run, entries):
    run("table", sidecar(**entries)).refused(1, "not a sidecar")


def test_other_refusals(run):
    run("table", "in.csv").refused(1, "not a sidecar", "fit.csv.json")
    run("table", sidecar(command="predict")).refused(1, "estimates no effects")
    run("table", sidecar(schema_version=2)).refused(1, "newer")
    run("table", sidecar(), "-o", "t.docx").refused(2, ".tex")
    run("table", sidecar(), "-o", "t.tex", "--format", "md").refused(2, "contradicts")


def test_python_takes_results_of_frames_and_arrays(run):
    frame = pl.read_csv("in.csv")
    fits = [
        kernelts.krls(data=frame, y="y", x="a,b,kind", lambda_=1),
        kernelts.partial_linear(frame["a"], frame["y"], frame["b", "kind"], bandwidth=1),
    ]
    text = kernelts.table(fits, with_ols=True, digits=12, labels=["A", "B"], output="t.csv")
    assert text == Path("t.csv").read_text()
    assert cells(text)["term", "statistic"] == ["(1) A", "(2) B", "(3) OLS"]
    close(figures(cells(text), "se"), plain_least_squares(DESIGN, Y)[1])
    with pytest.raises(kernelts.UsageError, match="list of results"):
        kernelts.table([frame])


def test_a_fits_output_is_answered_with_the_name_of_its_sidecar(run):
    sidecar("in.csv.json")
    run("table", "in.csv").refused(1, "Give 'in.csv.json'.")


def test_the_unit_of_a_date_is_noted(run):
    dated = sidecar("dated.json", effects=[row("date")], time_unit="day")
    text = run("table", sidecar(effects=[row("a")]), dated, "--format", "md").stdout.decode()
    assert "Dates are measured in days in (2)." in text


def test_curves_that_leave_empty_cells_are_remarked_on(run):
    fit = ("additive", "in.csv", "-y", "y", "-x", "a", "--controls", "b", "-o", "fit.csv")
    run(*fit)
    assert run("table", "fit.csv.json").stderr == ""
    assert "with --effects" in run("table", "fit.csv.json", "--with-ols").stderr
    run(*fit, "--effects", "effects.csv")
    assert run("table", "fit.csv.json", "--with-ols").stderr == ""
