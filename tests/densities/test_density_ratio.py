import json
from pathlib import Path
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest

import kernelts
from support import EXAMPLES, check_schema, close, write_csv

VOTERS = ("density-ratio", EXAMPLES / "anes96.csv", "-x", "age,educ,income", "--target", "vote=1")


def shifted(rows, shift, axes=1, seed=0):
    target = np.arange(2 * rows) % 2 == 1
    return np.random.default_rng(seed).normal(size=(2 * rows, axes)) + shift * target[
        :, None
    ], target


def normal_scores(x, weights):
    """Linear between nine weighted quantiles."""
    normal, order = NormalDist(), x.argsort()
    scores = np.linspace(1, -1, 9) * normal.inv_cdf(0.5 / len(x))
    places = weights[order].cumsum() - weights[order] / 2 - weights[order[0]] / 2
    shares = [0, *map(normal.cdf, scores[1:-1]), 1]
    return np.interp(x, np.interp(shares, places / places[-1], x[order]), scores)


def plain_features(x, weights, gamma):
    """With every row as a landmark."""

    def standardized(x):
        z = x - np.average(x, axis=0, weights=weights)
        return z / np.sqrt(np.average(z**2, axis=0, weights=weights) * len(x) / (len(x) - 1))

    s = standardized(np.column_stack([normal_scores(own, weights) for own in x.T]))
    kernels = np.exp(-gamma * ((s - s[:, None]) ** 2).sum(axis=2))
    return np.column_stack([np.ones(len(x)), kernels, 10 * standardized(x)])


def plain_ratio(features, of_target, of_others, alpha):
    penalty = alpha * np.diag(np.arange(features.shape[1]) > 0)
    theta = np.eye(features.shape[1])[0]
    for _ in range(30):
        fit = features @ theta
        ratio = np.where(fit < 1, np.exp(fit - 1), fit)
        gap = (of_target - of_others * ratio) @ features - penalty @ theta
        curvature = features.T * (of_others * ratio.clip(max=1)) @ features
        theta += np.linalg.solve(curvature + penalty, gap)
    return ratio


def plain_ulsif(features, of_target, of_others, alpha):
    """From each row's share in the two samples."""
    penalty = alpha * np.diag(np.arange(features.shape[1]) > 0)
    gram = features.T * of_others @ features
    return features @ np.linalg.solve(gram + penalty, of_target @ features)


@pytest.mark.filterwarnings("ignore::kernelts.KerneltsWarning")
@pytest.mark.parametrize(("shift", "alpha"), [(0.0, 3.0), (1.0, 0.1)])
def test_the_ratio_and_its_criterion_match_their_definitions(shift, alpha):
    x, target = shifted(40, shift, 2)
    weights = np.random.default_rng(1).uniform(1, 2, 80)
    fit = kernelts.density_ratio(x, target, weights=weights, gamma=0.5, alpha=alpha, landmarks=80)
    features, ratio = plain_features(x, weights, 0.5), fit["ratio"]
    p, q = (weights * own / (weights @ own) for own in (target, ~target))
    close(ratio, plain_ratio(features, p, q, alpha))
    close(q @ ratio, 1)
    close(fit["weighted_ratio"], weights * ratio)
    close(fit["effective_n"], 1 / ((q * ratio) ** 2).sum())

    def without(row):
        rest = np.arange(80) != row
        penalty = alpha / (1 - q[row])
        return plain_ulsif(features, p * rest / (p @ rest), q * rest / (q @ rest), penalty)[row]

    held_out = np.array([without(row) for row in range(80)]).clip(0)
    held_out = held_out.clip(0, held_out[~target].max()) / (q @ held_out)
    close(fit["cv_criterion"], q @ held_out**2 / 2 - p @ held_out)


def test_the_default_finds_the_true_ratio_whatever_the_order_of_the_rows():
    x, target = shifted(12_000, 0.5)
    fit, true = kernelts.density_ratio(x, target), np.exp(0.5 * x[:, 0] - 0.125)
    assert np.mean((fit["ratio"] - true)[~target] ** 2) < 0.03 * true[~target].var()
    assert not fit["warnings"]
    assert (kernelts.density_ratio(x[::-1], target[::-1])["ratio"][::-1] == fit["ratio"]).all()


@pytest.mark.parametrize("axes", [1, 10])
def test_no_row_is_dropped_where_the_true_ratio_is_positive(axes):
    x, target = shifted(500, 1 / np.sqrt(axes), axes)
    assert kernelts.density_ratio(x, target)["ratio"].min() > 0


@pytest.mark.parametrize("kind", ["outlier", "long tail"])
def test_extreme_values_do_not_flatten_the_ratio(kind):
    x, target = shifted(1500, 0.5)
    true = np.exp(0.5 * x[:, 0] - 0.125)
    x = np.exp(3 * x) if kind == "long tail" else np.vstack([[1e6], x[1:]])
    errors = abs(kernelts.density_ratio(x, target)["ratio"] - true)[~target]
    assert errors.mean() < 0.5 * abs(true - 1)[~target].mean()


def test_identical_samples_have_a_ratio_of_1():
    x, target = shifted(100, 0, 3)
    close(kernelts.density_ratio(x[:100].repeat(2, axis=0), target)["ratio"], np.ones(200))


def test_categories_get_the_ratio_of_their_shares():
    counts = {"a": (300, 100), "b": (200, 200), "c": (100, 300)}
    rows = [
        (g, s)
        for g, own in counts.items()
        for s, n in zip(("old", "it's"), own, strict=True)
        for _ in range(n)
    ]
    frame = pl.DataFrame(rows, ["g", "the sample"], orient="row")
    fit = kernelts.density_ratio(data=frame, x=".", target="the sample=it's")
    ratios = fit.predict(pl.DataFrame({"g": list(counts)}))["ratio"]
    np.testing.assert_allclose(ratios, [1 / 3, 1, 3], rtol=0.1)
    assert fit.table("balance")["term"].to_list() == ["g=a", "g=b", "g=c"]


def test_the_balance_is_that_of_the_written_weights(run):
    out = run(*VOTERS, "--balance", "b.csv", "--sidecar", "s.json", "--save-model", "m.parquet")
    ratio, target = out.numbers("ratio"), out.numbers("vote") == 1
    for row in pl.read_csv("b.csv").iter_rows(named=True):
        x = out.numbers(row["term"])
        unit = np.sqrt((x[target].var() + x[~target].var()) / 2)
        for when, weights in (("before", None), ("after", ratio[~target])):
            gap = x[target].mean() - np.average(x[~target], weights=weights)
            close(row[f"std_diff_{when}"], gap / unit)
        assert abs(row["std_diff_after"]) < 0.03
    sidecar = check_schema(json.loads(Path("s.json").read_text()))
    assert f"effective sample size  {sidecar['effective_n']:.0f} of the 551" in out.stderr
    new = write_csv("new.csv", **{name: out.cells(name) for name in ("age", "educ", "income")})
    close(run("predict", "m.parquet", new, "--sidecar", "p.json").numbers("ratio"), ratio)
    check_schema(json.loads(Path("p.json").read_text()))


def test_a_counterfactual_density_is_two_commands(run):
    x, target = shifted(3000, 0.6, seed=2)
    wage = x[:, 0] + np.random.default_rng(3).normal(size=6000) + 5 * target
    data = write_csv("in.csv", skill=x[:, 0], wage=wage, year=1979 + 9 * target)
    assert (
        run("density-ratio", data, "-x", "skill", "--target", "year=1988", "-o", "w.csv").code == 0
    )
    options = ("-x", "wage", "--where", "year==1979", "--weights", "ratio", "--grid", 30)
    out = run("density", "w.csv", *options)
    # The later skills at the earlier prices.
    true = np.exp(-((out.numbers("wage") - 0.6) ** 2) / 4) / np.sqrt(4 * np.pi)
    assert abs(out.numbers("density") - true).max() < 0.025


@pytest.mark.parametrize("shift", [3, 50])
def test_poor_overlap_is_a_warning(shift):
    x, target = shifted(200, shift, 2)
    with pytest.warns(kernelts.KerneltsWarning, match="overlap poorly"):
        fit = kernelts.density_ratio(x, target)
    close(fit["ratio"][~target].mean(), 1)


@pytest.mark.filterwarnings("ignore::kernelts.KerneltsWarning")
def test_samples_that_barely_overlap_get_a_fit_and_small_like_ones_no_warning():
    for seed in range(8):
        fit = kernelts.density_ratio(*shifted(300, 3, seed=seed))
        assert fit["effective_n"] > 1.5
        assert not kernelts.density_ratio(*shifted(50, 0, 3, seed))["warnings"]


def test_a_level_that_only_the_target_has_is_a_warning(run):
    x, target = shifted(500, 0)
    g = np.where(target & (np.arange(1000) < 160), "new", "old")
    data = write_csv("in.csv", x=x[:, 0], g=g, t=np.arange(1000) % 2)
    assert "overlap poorly" in run("density-ratio", data, "-x", "x,g", "--target", "t>0").stderr


def test_groups_and_the_plot():
    data = EXAMPLES / "anes96.csv"
    fit = kernelts.density_ratio(data=data, x="age,educ", target="income>=15", by="vote")
    means = fit.table().filter(pl.col("income").cast(int) < 15).group_by("vote").mean()
    close(means["ratio"], [1, 1])
    ticks = fit.plot().axes[0].get_yticklabels()
    assert [own.get_text() for own in ticks] == ["age", "educ"]


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("--target vote", 2, "COL=LEVEL"),
        ("--target vote=7", 1, "the levels are"),
        ("--target age>0", 1, "0 are not"),
        ("--target 2*(vote>0)", 1, "true or false"),
        ("--target vote=1 --cluster PID", 2, "no standard errors"),
    ],
)
def test_refusals(run, options, code, words):
    run(*VOTERS[:4], *options.split()).refused(code, words)
