import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from support import EXAMPLES, check_schema, close, plain_weights, write_csv

GRUNFELD = EXAMPLES / "grunfeld.csv"


@pytest.fixture
def mixed():
    """Three shuffled groups with their own calendars, levels and gaps."""
    rng = np.random.default_rng(3)
    parts = []
    for name, step, levels in (("b", 1, "uv"), ("a", 2, "uvw"), ("c", 5, "vw")):
        x = rng.normal(size=60) * step
        columns = {"g": name, "t": np.arange(60) * step, "x": x, "w": rng.uniform(1, 2, 60)}
        columns |= {"y": np.sin(x) + rng.normal(size=60), "k": rng.choice(list(levels), 60)}
        parts.append(pl.DataFrame(columns).filter(pl.col("t") != 10 * step))
    frame = pl.concat(parts).sample(fraction=1, shuffle=True, seed=1)
    frame.write_csv("in.csv")
    return frame


def sidecar(path="side.json"):
    return json.loads(Path(path).read_text())


@pytest.mark.parametrize(
    "command",
    [
        ("smooth", "-x", "lag(y,1)", "--bands", "--weights", "w"),
        ("smooth", "-x", "x,k", "--method", "block_cv", "--derivative"),
        ("smooth", "-x", "t", "--one-sided"),
        ("ridge", "-x", "x,k,diff(x)", "--bands", "--prediction-interval"),
    ],
)
def test_each_group_is_fitted_as_if_alone(run, mixed, command):
    arguments = (*command, "-y", "y", "--time", "t", "--sidecar", "side.json")
    together = run(*arguments, "in.csv", "--by", "g")
    assert together.cells("t") == mixed["t"].cast(str).to_list()
    entries = check_schema(sidecar())["groups"]
    assert [entry["group"] for entry in entries] == [{"g": name} for name in "abc"]
    for entry in entries:
        rows = (mixed["g"] == entry["group"]["g"]).to_numpy()
        mixed.filter(rows).write_csv("one.csv")
        alone = run(*arguments, "one.csv")
        for name in list(alone.rows[0])[mixed.width :]:
            close(together.numbers(name)[rows], alone.numbers(name), 1e-9)
        for key in set(entry) - {"group", "error"}:
            own = entry[key]
            assert sidecar()[key] == (pytest.approx(own) if isinstance(own, float) else own), key


def test_effects_and_their_columns_follow_each_groups_levels(run, mixed):
    model = ("-y", "y", "-x", "x,k")
    effects = run("krls", "in.csv", *model, "--by", "g", "--fitted", "rows.csv")
    assert effects.cells("term") == ["x", "k=v", "k=w", "x", "k=v", "x", "k=w"]
    mixed.filter(g="c").write_csv("one.csv")
    close(effects.numbers("estimate")[-2:], run("krls", "one.csv", *model).numbers("estimate"))
    assert (pl.read_csv("rows.csv")["d_k=w"].is_null() == (mixed["g"] == "b")).all()


def test_new_rows_and_grids_go_to_their_own_group(run, mixed):
    arguments = ("smooth", "in.csv", "-y", "y", "-x", "x", "--bandwidth", 1, "--by", "g")
    write_csv("new.csv", x=[0, 0, 0, 0], g=["c", "a", "", "z"])
    run(*arguments, "--predict", "new.csv").refused(1, "line 5", "g='z'", "--keep-going")
    own = [mixed.filter(g=name) for name in "ca"]
    expected = [(plain_weights(it["x"].to_numpy(), [0], 1) @ it["y"].to_numpy())[0] for it in own]
    kept = run(*arguments, "--predict", "new.csv", "--keep-going")
    close(kept.numbers("predicted"), [*expected, np.nan, np.nan])
    grid = run(*arguments, "--grid", 2)
    assert grid.cells("g") == list("aabbcc")
    close(grid.numbers("x")[-2:], [own[0]["x"].min(), own[0]["x"].max()])


def test_a_group_that_cannot_be_fitted_is_named_or_recorded(run):
    write_csv(
        "in.csv", g=[10] * 5 + [9] * 3 + [""], h="a" * 9, x=[1, 2, 3, 4, 5, 1, 1, 1, 2], y=range(9)
    )
    arguments = ("smooth", "in.csv", "-y", "y", "-x", "x", "--bandwidth", 2, "--by", "g,h")
    run(*arguments).refused(1, "g='9', h='a'", "constant", "--keep-going")
    kept = run(*arguments, "--keep-going", "--sidecar", "side.json", "--summary", "groups.parquet")
    close(kept.numbers("fitted"), [0, 1, 2, 3, 4] + [np.nan] * 4)
    whole, summary = check_schema(sidecar()), pl.read_parquet("groups.parquet")
    assert (whole["n_rows"], whole["n_used"], whole["n_missing"]) == (9, 5, 1)
    assert [own["code"] for own in whole["warnings"]] == ["group_failed"]
    assert summary["g"].to_list() == [9, 10]
    assert summary["bandwidth_x"].to_list() == [None, 2]
    assert "constant" in summary["error"][0]
    assert run(*arguments, "--keep-going", "--strict").code == 3


def test_warnings_are_counted(run):
    x = np.tile(np.arange(12), 50)
    write_csv("in.csv", g=np.repeat(np.arange(50), 12), x=x, y=x + 0.1 * (-1) ** x)
    outcome = run("smooth", "in.csv", "-y", "y", "-x", "x", "--by", "g", "--method", "loo_cv", "-q")
    assert outcome.stderr.startswith("warning: in 50 of 50 groups, such as g='0': ")
    assert outcome.stderr.count("\n") == 1


def test_a_common_bandwidth_minimises_the_pooled_criterion(run):
    rng = np.random.default_rng(0)
    g, x = np.repeat([0, 1, 2], [20, 30, 45]), rng.uniform(0, 6, 95)
    y = 10 * g + np.sin(x * (1 + g / 2)) + 0.3 * rng.normal(size=95)
    write_csv("in.csv", g=g, x=x, y=y)

    def pooled(h):
        hats = [plain_weights(x[g == own], x[g == own], h) for own in range(3)]
        each = [(y[g == i] - hat @ y[g == i]) / (1 - np.diag(hat)) for i, hat in enumerate(hats)]
        return np.mean(np.concatenate(each) ** 2)

    options = ("--by", "g", "--common-bandwidth", "--method", "loo_cv")
    found = run("select-bandwidth", "in.csv", "-y", "y", "-x", "x", *options).json
    [h] = found["bandwidth"]
    close(found["cv_criterion"], pooled(h))
    assert pooled(h) <= min(map(pooled, [*np.geomspace(0.2, 5, 15), 0.99 * h, 1.01 * h]))


@pytest.mark.parametrize("pooling", [(), ("--common-bandwidth",)])
def test_bandwidths_carry_over_group_by_group(run, pooling):
    model = (GRUNFELD, "-y", "invest", "-x", "value", "--by", "firm")
    assert run("select-bandwidth", *model, *pooling, "-o", "h.json").code == 0
    again = run("smooth", *model, "--bandwidth-from", "h.json", "--threads", 1)
    assert again.cells("fitted") == run("smooth", *model, *pooling, "--threads", 3).cells("fitted")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--keep-going",), "--by"),
        (("--summary", "s.csv"), "--by"),
        (("--common-bandwidth",), "--by"),
        (("--scheduler", "tcp://127.0.0.1:1"), "--by"),
        (("--by", "firm", "--common-bandwidth", "--bandwidth", 1), "a fixed bandwidth"),
        (("--by", "firm,firm"), "twice"),
    ],
)
def test_options_without_effect_are_refused(run, options, words):
    run("smooth", GRUNFELD, "-y", "invest", "-x", "value", *options).refused(2, words)
