import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kernelts
from support import autoregression, check_schema, close, plain_weights

RNG = np.random.default_rng(1)
DATA = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["x", "a", "e"])
DATA = DATA.assign(d=RNG.integers(0, 2, 300), g=RNG.choice(["p", "q", "r"], 300))
DATA["y"] = DATA.eval("sin(x) + a * (1 + x) + d * x + e / 2")
DATA["w"], DATA["firm"] = RNG.uniform(0.5, 2, 300), np.arange(300) // 5
GIVEN = {"data": DATA, "y": "y", "effects": True}
COLUMNS = ["term", "type", "estimate", "se", "lower", "upper", "p_value"]


def by_term(fit, key="estimate"):
    return {row["term"]: row[key] for row in fit["effects"]}


def p_values(fit):
    return {(row["term"], row["null"]): row["p_value"] for row in fit["tests"]}


def test_an_average_slope_is_that_of_the_twiced_fit_with_the_variance_of_its_weights():
    x, y, step = DATA.x.to_numpy(), DATA.y.to_numpy(), 0.02 * 0.6
    smoother = plain_weights(x, x, 0.6)
    slopes = (plain_weights(x, x + step, 0.6) - plain_weights(x, x - step, 0.6)) / (2 * step)
    weights = slopes.mean(axis=0) @ (2 * np.eye(300) - smoother)
    [row] = kernelts.kernel_regression(x="x", bandwidth=0.6, **GIVEN)["effects"]
    noise = ((weights * (y - smoother @ y)) ** 2).sum() / (1 - smoother.trace() / 300)
    close(row["estimate"], weights @ y)
    close(row["se"], np.sqrt(noise + (slopes @ y).var() / 300))
    assert list(row) == COLUMNS


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (kernelts.kernel_regression, {"x": "x,a,d"}),
        (kernelts.kernel_regression, {"x": "x,a", "controls": "d", "kernel": "epanechnikov"}),
        (kernelts.varying_coef, {"x": "x", "linear": "a,d"}),
        (kernelts.kernel_ridge, {"x": "x,a,d"}),
        (kernelts.kernel_ridge, {"x": "x,a,d", "rff_features": 80, "absorb": "firm"}),
    ],
)
def test_every_model_finds_the_average_effects(model, options):
    truth = [(np.cos(DATA.x) + DATA.a + DATA.d).mean(), 1 + DATA.x.mean(), DATA.x.mean()]
    table = model(**options, **GIVEN).table("effects")
    assert list(table.columns) == COLUMNS
    assert (abs(table.estimate - truth) < 3 * table.se).all()
    assert table.se.max() < 0.25


def test_the_effects_of_an_index_are_in_the_ratio_of_its_coefficients():
    data = DATA.assign(y=2 * np.tanh((DATA.x - DATA.a / 2) / 2) + DATA.e / 5)
    fit = kernelts.single_index(x="x,a", **GIVEN | {"data": data})
    slope = np.mean(np.cosh((DATA.x - DATA.a / 2) / 2) ** -2)
    assert abs(by_term(fit)["x"] - slope) < 3 * by_term(fit, "se")["x"] < 0.1
    close(by_term(fit)["a"] / by_term(fit)["x"], fit["coefficients"][1]["estimate"], 0.01)


@pytest.mark.parametrize(
    ("model", "options", "key"),
    [
        (kernelts.varying_coef, {"x": "x", "linear": "a,d"}, "estimate"),
        (kernelts.kernel_ridge, {"x": "x,a,d"}, "estimate"),
        (kernelts.krls, {"x": "x,a,d"}, "debiased"),
        (kernelts.krls, {"x": "x,d", "controls": "a", "absorb": "firm"}, "debiased"),
    ],
)
def test_subgroups_average_to_the_whole(model, options, key):
    whole = model(weights="w", **options, **GIVEN)
    parts = model(weights="w", effects_by="g", **options, **GIVEN).table("effects")
    shares = parts.level.map(DATA.groupby("g").w.sum() / DATA.w.sum())
    close(
        (parts[key] * shares).groupby(parts.term, sort=False).sum(),
        whole.table("effects")[key],
        1e-5,
    )
    assert list(parts.columns[:3]) == ["term", "level", "type"]


def test_a_row_without_a_subgroup_stays_in_the_fit():
    data = DATA.assign(g=DATA.g.where(DATA.g != "q"))
    some, every = (
        kernelts.krls(data=own, y="y", x="x,d", effects_by="g").table() for own in (data, DATA)
    )
    close(some.debiased, every.debiased[every.level != "q"])


@pytest.mark.parametrize(
    "options", [{}, {"landmarks": 120}, {"absorb": "firm"}, {"family": "binomial"}]
)
def test_the_pointwise_effects_of_krls_make_up_its_debiased_ones(options):
    data = DATA.assign(y=DATA.y > 0) if "family" in options else DATA
    fit = kernelts.krls(data=data, y="y", x="x,a,d", bands=True, **options)
    for row in fit["effects"]:
        own = {key: fit[f"d_{row['term']}_{key}"] for key in ("debiased", "se", "lower", "upper")}
        close(own["debiased"].mean(), row["debiased"], 1e-5)
        quartiles = [row[f"debiased_q{share}"] for share in (25, 50, 75)]
        close(np.quantile(own["debiased"], [0.25, 0.5, 0.75]), quartiles, 1e-5)
        assert own["se"].mean() > row["se"]
    covered = (fit["d_a_lower"] < 1 + DATA.x) & (fit["d_a_upper"] > 1 + DATA.x)
    assert "family" in options or covered.mean() > 0.85


def test_the_tests_tell_curves_from_lines_and_terms_from_noise():
    data = DATA.assign(y=DATA.eval("sin(2 * x) + a * (1 + x) + d + e / 2"))
    given = {"data": data, "y": "y", "test": True}
    varying = p_values(kernelts.varying_coef(x="x", linear="a,d,w", **given))
    found = [("x", "linear"), ("x", "zero"), ("a", "constant"), ("a", "zero"), ("d", "zero")]
    assert [own for own in varying if varying[own] < 1e-3] == found
    assert len(varying) == 8
    smooth = p_values(kernelts.kernel_regression(x="x,a,g", controls="d", **given))
    assert [own for own in smooth if smooth[own] > 1e-3] == [("a", "linear"), ("g", "zero")]


def test_a_test_keeps_its_size_under_serial_correlation():
    rng, time = np.random.default_rng(0), np.arange(300.0)
    fits = (
        kernelts.kernel_regression(time, time / 50 + autoregression(rng, 300, 0.7), 20, test=True)
        for _ in range(80)
    )
    assert 0.3 < np.median([fit["tests"][0]["p_value"] for fit in fits]) < 0.7


def test_the_commands_write_effects_and_tests(run):
    DATA.to_csv("data.csv", index=False)
    given = ("data.csv", "-y", "y", "-x", "x")
    outcome = run("smooth", *given, "--effects", "e.csv", "--test", "--se", "robust", "-o", "f.csv")
    sidecar = check_schema(json.loads(Path("f.csv.json").read_text()))
    close(pd.read_csv("e.csv").estimate, sidecar["effects"][0]["estimate"])
    assert [row["null"] for row in sidecar["tests"]] == ["linear", "zero"]
    assert "average effect" in outcome.stderr
    assert "average effect" in run("varying-coef", *given, "--linear", "a").stderr
    outcome = run("krls", *given, "--effects", "e.csv", "--effects-by", "g", "--sidecar", "s.json")
    assert outcome.stdout == Path("e.csv").read_bytes()
    assert outcome.cells("level") == ["p", "q", "r"]
    check_schema(json.loads(Path("s.json").read_text()))
    run("smooth", *given, "--one-sided", "--effects", "e.csv").refused(2, "--one-sided")
