import numpy as np
import pandas as pd
import pytest

import kernelts
from support import close, plain_local_linear, write_csv

N = 40
RNG = np.random.default_rng(2)
X, Y = RNG.uniform(1, 9, (2, N)).round(2)
XY = ("-y", "y", "-x", "x", "--bandwidth", 2)


def spanning(low, high, *extra):
    return [*extra, *np.linspace(low, high, N - len(extra)).round(1)]


@pytest.mark.parametrize(
    ("y", "codes"),
    [
        (spanning(18, 90, 999), ["999"]),
        (spanning(0, 17, 98, 99), ["98", "99"]),
        (spanning(-30, 40, -99.99, -999), ["-99.99", "-999"]),
        (spanning(0, 90_000, -9999), ["-9999"]),
        (spanning(199, 500, 999), []),
        (spanning(950, 960, 999), []),
        (spanning(-90, 500, -99), []),
        (spanning(1, 20, 1000), []),
    ],
)
def test_a_code_counts_only_far_from_the_other_values(run, y, codes):
    outcome = run("smooth", write_csv("data.csv", x=X, y=y), *XY)
    options = [word for code in codes for word in ("--missing", code)]
    if codes:
        outcome.refused(1, " ".join(options))
        outcome = run("smooth", "data.csv", *XY, *options)
    count = len(codes)
    close(outcome.numbers("fitted"), plain_local_linear(X[count:], y[count:], 2, X))


@pytest.mark.parametrize(
    "role",
    [
        ("--cluster", "g"),
        ("--weights", "g"),
        ("--by", "g"),
        ("--panel", "g"),
        ("-x", "g", "--categorical", "g"),
        ("-x", "log(g)"),
        ("--where", "g<9"),
    ],
)
def test_a_code_has_no_role(run, role):
    write_csv("data.csv", x=X, y=Y, g=[-999, *np.arange(N - 1) % 4 + 1])
    run("smooth", "data.csv", *XY[:4], *role).refused(1, "line 2", "--missing -999")
    assert "39 of 40" in run("smooth", "data.csv", *XY[:4], *role, "--missing", -999).stderr


def test_a_code_counts_wherever_a_lag_reaches_it(run):
    write_csv("data.csv", t=range(N), x=[-999, *X[1:]], y=Y)
    job = ("smooth", "data.csv", "-y", "y", "-x", "lag(x,1)", "--bandwidth", 2, "--where")
    run(*job, "t>0").refused(1, "line 2", "-999")
    close(run(*job, "t>1").numbers("fitted")[2:], plain_local_linear(X[1:-1], Y[2:], 2))


def test_a_labelled_value_among_plain_ones_is_a_likely_code(run):
    frame = pd.DataFrame({"x": X, "y": [-1, *range(N - 1)], "z": np.float32([-99.99, *Y[1:]])})
    frame.to_stata("data.dta", value_labels={"y": {-1: "refused", 38: "38 or more"}})
    run("smooth", "data.dta", *XY).refused(1, "row 1", "'refused'", "--missing -1;")
    assert "39 of 40" in run("smooth", "data.dta", *XY, "--missing", -1).stderr
    run("smooth", "data.dta", "-y", "z", *XY[2:]).refused(1, "--missing -99.99;")
    for option, count in (("--missing", 39), ("--not-missing", 40)):
        outcome = run("select-bandwidth", "data.dta", "-y", "z", *XY[2:], f"{option}=-99.99")
        assert outcome.json["n_used"] == count


def test_not_missing_keeps_a_word_and_is_saved_with_the_model(run):
    data = {"x": X, "y": Y, "g": ["NA", "-", "Europe", ".a"] * 10}
    job = {"data": data, "y": "y", "x": "x,g", "bandwidth": [2, 0.1]}
    fit = kernelts.kernel_regression(**job, not_missing=["NA", "-"])
    assert fit["levels"] == {"g": ["-", "Europe", "NA"]}
    fit.save("model.parquet")
    outcome = run("predict", "model.parquet", write_csv("new.csv", **data))
    close(outcome.numbers("predicted"), fit["fitted"])
    run("smooth", "new.csv", *XY, "--missing", "-", "--not-missing", "-").refused(2, "both name")


def test_a_spelling_of_missing_is_no_cluster_among_names():
    data = {"x": X, "y": Y, "g": ["NA", ".", "Acme", "Bolt", "Cork"] * 8}
    fit = kernelts.kernel_regression(data=data, y="y", x="x", cluster="g", bandwidth=2)
    assert (fit["n_used"], fit["n_clusters"]) == (24, 3)


def test_a_code_in_a_later_file_of_a_folder(run, tmp_path):
    (tmp_path / "parts").mkdir()
    pd.DataFrame({"x": X, "y": Y}).to_parquet("parts/a.parquet")
    pd.DataFrame({"x": X, "y": [-999, *Y[1:]]}).to_parquet("parts/b.parquet")
    job = ("ridge", "parts", *XY[:4], "--landmarks", 5, "--alpha", 1)
    run(*job).refused(1, "b.parquet", "row 1", "--missing -999")
    assert "79 of 80" in run(*job, "--missing", -999).stderr
