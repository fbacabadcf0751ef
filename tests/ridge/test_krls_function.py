"""kernelts.krls against plain NumPy, its own predictions, and simulations."""

import numpy as np
import polars as pl
import pytest

from kernelts import KerneltsWarning, kernel_ridge, krls
from plain_ridge import Plain, draw
from support import ROOT, close

X, Y = draw(80, 3)
X[:, 2] = np.where(X[:, 2] > 0.5, 7, 2)
REGIONS = np.array(["north", "south", "west", "east"])[np.arange(80) % 4]
FRAME = pl.DataFrame({"a": X[:, 0], "region": REGIONS, "flag": X[:, 2]})
Y += REGIONS == "west"


def column(result, key):
    return np.array([effect[key] for effect in result["effects"]])


@pytest.mark.parametrize("se", ["classical", "robust", "cluster"])
def test_weighted_effects_are_the_plain_formulas(se):
    weights, groups = np.linspace(0.2, 3, 80), np.arange(80) % 9
    plain, step = Plain(X, Y, 0.3, weights), 1e-5 * np.eye(3)
    high, low = (np.column_stack([X[:, :2], np.full(80, value)]) for value in (7, 2))
    changes = [(plain.basis(X + step[j]) - plain.basis(X - step[j])) / 2e-5 for j in (0, 1)]
    changes.append(plain.basis(high) - plain.basis(low))
    averages = np.average(changes, axis=1, weights=weights)
    expected = plain.inference(averages, np.diag([0, 1, 1, 5])[1:], se, groups)

    result = krls(X, Y, 0.3, weights=weights, se=se, cluster=groups if se == "cluster" else None)
    close([result[f"d_x{j}"] for j in (1, 2, 3)], changes @ plain.dual)
    close(column(result, "estimate"), averages @ plain.dual)
    for key, values in expected.items():
        close(column(result, key), values)


@pytest.mark.parametrize(
    "options", [{}, {"landmarks": 25}, {"rff_features": 60}, {"rff_features": 200}], ids=str
)
def test_pointwise_effects_are_changes_in_the_predictions(options):
    result = krls(FRAME, Y, 0.3, reference={"region": "south"}, **options)

    def predicted(**changes):
        return krls(FRAME, Y, 0.3, x_test=FRAME.with_columns(**changes), **options)["predicted"]

    terms = ["a", "region=east", "region=north", "region=west", "flag"]
    assert (list(column(result, "term")), result["sigma2"]) == (terms, 3)
    close(
        result["d_a"],
        (predicted(a=pl.col("a") + 1e-5) - predicted(a=pl.col("a") - 1e-5)) / 2e-5,
        1e-7,
    )
    close(result["d_flag"], predicted(flag=7) - predicted(flag=2))
    south = predicted(region=pl.lit("south"))
    for level in ("east", "north", "west"):
        close(result[f"d_region={level}"], predicted(region=pl.lit(level)) - south)


@pytest.mark.parametrize("options", [{}, {"landmarks": 25}, {"rff_features": 60}], ids=str)
def test_debiased_effects_are_exact_for_a_linear_function_at_any_penalty(options):
    y = 4 + 2 * X[:, 0] - 3 * (REGIONS == "west") + 0.2 * X[:, 2]
    close(column(krls(FRAME, y, 50, **options), "debiased"), [2, 0, 0, -3, 1])


def test_neither_column_order_nor_the_reference_changes_the_fit():
    first = krls(FRAME, Y)
    other = krls(FRAME.select("region", "flag", "a"), Y, reference={0: "west"})
    close(other["fitted"], first["fitted"], 1e-7)
    close(other["d_region=east"], -first["d_region=west"], 1e-7)
    close(column(other, "debiased_se")[[0, 3, 4]], column(first, "debiased_se")[[3, 4, 0]], 1e-7)


@pytest.mark.parametrize("method", ["loo_cv", "gcv", "block_cv", "cluster_cv"])
def test_the_penalty_is_at_the_minimum_of_refitting(method):
    rows = np.arange(80)
    left_out = {
        "loo_cv": lambda row: rows == row,
        "block_cv": lambda row: abs(rows - row) <= 5,
        "cluster_cv": lambda row: rows % 7 == row % 7,
    }

    def criterion(penalty):
        plain = Plain(X, Y, penalty)
        if method == "gcv":
            return np.mean((penalty * plain.dual) ** 2) / (1 - plain.df / 80) ** 2
        return np.mean(plain.held_out(left_out[method]) ** 2)

    options = {"cluster": rows % 7} if method == "cluster_cv" else {"lambda_method": method}
    result = krls(X, Y, **options)
    assert (result["cv_method"], result["lambda_at_boundary"]) == (method, False)
    close(result["cv_criterion"], criterion(result["lambda"]))
    assert all(
        result["cv_criterion"] < criterion(result["lambda"] * m) for m in (0.1, 0.999, 1.001, 10)
    )


def test_far_predictions_return_to_the_mean():
    close(krls(X, Y, x_test=X[:2] + 100)["predicted"], Y.mean())


def test_a_cross_section_sorted_by_y_is_not_taken_for_a_series():
    order = np.argsort(Y)
    result, unsorted = krls(X[order], Y[order]), krls(X, Y)
    assert (result["cv_method"], result["se_type"]) == ("loo_cv", "robust")
    close(column(result, "lower"), column(unsorted, "lower"), 1e-6)


@pytest.mark.parametrize(
    "x",
    [
        np.tile(X[:10], (4, 1)),
        draw(40, 4)[0] > 0,
        draw(40, 90)[0],
        np.column_stack([X[:40], -X[:40, 0]]),
        X[:3, :2],
    ],
    ids=["repeated", "binary", "wide", "collinear", "three rows"],
)
def test_awkward_designs_give_finite_effects(x):
    result = krls(x, Y[: len(x)])
    close(
        result["fitted"],
        Y[: len(x)] - result["lambda"] * Plain(x * 1.0, Y[: len(x)], result["lambda"]).dual,
        1e-6,
    )
    assert (column(result, "lower") < column(result, "upper")).all()


def autoregression(rng, rows):
    return np.convolve(rng.standard_normal(rows + 40), 0.7 ** np.arange(41), "valid") * 0.51**0.5


@pytest.mark.parametrize("kind", ["robust", "hac", "cluster"])
@pytest.mark.slow
def test_intervals_cover(kind):
    """A short run of benchmarks/krls_coverage.py. The bounds allow for its 3 standard errors."""
    rng, groups, covered, types = np.random.default_rng(0), np.arange(160) // 4, [], []
    noise = {
        "robust": lambda: rng.standard_normal(160),
        "hac": lambda: autoregression(rng, 160),
        "cluster": lambda: (rng.standard_normal(40)[groups] + rng.standard_normal(160)) / 2**0.5,
    }[kind]
    for _ in range(100):
        a, b = noise(), noise()
        y = a + np.sin(b) + noise() * (0.5 + 0.5 * abs(a))
        result = krls(np.column_stack([a, b]), y, cluster=groups if kind == "cluster" else None)
        truth = [1, np.cos(b).mean()]
        covered += list((column(result, "lower") < truth) & (truth < column(result, "upper")))
        types.append(result["se_type"])
    assert 0.9 <= np.mean(covered) <= 0.995
    assert types.count(kind) >= 95


@pytest.mark.parametrize(("model", "width"), [(kernel_ridge, "gamma"), (krls, "sigma2")])
def test_a_nearly_straight_curve_is_said_to_want_the_widest_kernel(model, width):
    engel = ROOT / "examples" / "data" / "engel.csv"
    with pytest.warns(KerneltsWarning, match=f"{width} is at .* the widest kernel"):
        model(data=engel, x="income", y="foodexp", **{width: "auto"})
