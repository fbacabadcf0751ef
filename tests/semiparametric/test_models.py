import json

import numpy as np
import polars as pl
import pytest

from kernelts import DataError, UsageError, partial_linear, single_index, varying_coef
from support import KERNELS, ROOT, autoregression, close, plain_weights

NP = json.loads((ROOT / "fixtures" / "semiparametric.json").read_text())
Z, A, B, Y = (np.array(NP["data"][name]) for name in "zaby")
LINEAR, H = np.column_stack([A, B]), NP["bandwidth"]
WEIGHTS = np.random.default_rng(0).uniform(0.3, 3, len(Y))


def column(result, key):
    return np.array([row[key] for row in result["coefficients"]])


def plain_varying(z, linear, at, h, degree=1, kernel="gaussian", weights=1):
    """For each point and coefficient, the weight of each y."""
    terms, rows = np.column_stack([np.ones(len(z)), linear]), []
    for point in at:
        root = np.sqrt(KERNELS[kernel]((z - point) / h) * weights)
        design = np.hstack([terms * (z - point)[:, None] ** power for power in range(degree + 1)])
        rows.append(np.linalg.pinv(design * root[:, None])[: terms.shape[1]] * root)
    return np.array(rows)


def held_out_error(index, y, h, degree):
    hat = plain_weights(index, index, h, degree)
    return np.mean(((y - hat @ y) / (1 - np.diag(hat))) ** 2)


@pytest.mark.parametrize(("kind", "degree"), [("lc", 0), ("ll", 1)])
def test_partial_linear_matches_np(kind, degree):
    result = partial_linear(Z, Y, LINEAR, bandwidth=H, degree=degree)
    close(column(result, "estimate"), NP["partial_linear"][kind]["coefficients"])
    close(result["fitted"], NP["partial_linear"][kind]["fitted"])


@pytest.mark.parametrize("se", ["robust", "cluster"])
def test_partial_linear_is_weighted_double_residuals(se):
    z, cluster = np.column_stack([Z, np.cos(7 * Z + B)]), np.arange(80) % 10
    hat = plain_weights(z, z, [0.8, 0.9], weights=WEIGHTS)
    rest = LINEAR - hat @ LINEAR
    influence = np.linalg.solve(rest.T * WEIGHTS @ rest, rest.T * WEIGHTS)
    slopes = influence @ (Y - hat @ Y)
    curve = hat @ (Y - LINEAR @ slopes)
    scores, factor = influence * (Y - LINEAR @ slopes - curve), 80 / (78 - np.trace(hat))
    if se == "cluster":
        scores, factor = scores @ np.eye(10)[cluster], factor * 10 / 9
    options = {"weights": WEIGHTS, "se": se, "cluster": cluster if se == "cluster" else None}
    result = partial_linear(z, Y, LINEAR, bandwidth=[0.8, 0.9], **options)
    close(column(result, "estimate"), slopes)
    close(column(result, "se"), np.sqrt(factor * (scores**2).sum(axis=1)))
    close([result["curve"], result["fitted"]], [curve, curve + LINEAR @ slopes])


@pytest.mark.parametrize("model", [partial_linear, varying_coef, single_index])
def test_predicting_the_training_rows_gives_their_columns(model):
    x, linear = (
        (np.column_stack([Z, LINEAR]), {}) if model is single_index else (Z, {"linear": LINEAR})
    )
    options = {"bands": True, "prediction_interval": True, "level": 0.9, **linear}
    own = model(x, Y, **options)
    tests = {"linear_test": LINEAR[::-1]} if linear else {}
    new = model(x, Y, x_test=x[::-1], **tests, **options)
    close(new["predicted"][::-1], own["fitted"])
    for key in (key for key in own if key.endswith(("upper", "curve", "index", "intercept"))):
        if key != "curve" or model is partial_linear:
            close(new[key][::-1], own[key], 1e-6)


def test_text_becomes_contrasts_against_the_first_level():
    group = np.array(["b", "a", "c"])[np.arange(80) % 3]
    named = partial_linear(Z, Y, pl.DataFrame({"a": A, "group": group}), bandwidth=H)
    dummies = partial_linear(Z, Y, np.column_stack([A, group == "b", group == "c"]), bandwidth=H)
    assert column(named, "term").tolist() == ["a", "group=b", "group=c"]
    close(column(named, "lower"), column(dummies, "lower"))


def test_varying_coefficients_match_np():
    result = varying_coef(Z, Y, LINEAR, bandwidth=H, degree=0)
    ours = [result[f"coef_{name}"] for name in ("intercept", "linear1", "linear2")]
    close(np.transpose(ours), NP["varying"]["coefficients"])
    close(result["fitted"], NP["varying"]["fitted"])


@pytest.mark.parametrize(
    ("kernel", "h", "n"), [("gaussian", 0.3, 80), ("gaussian", 0.2, 1500), ("quartic", 1.5, 80)]
)
def test_varying_coefficients_are_local_least_squares(kernel, h, n):
    rng = np.random.default_rng(n)
    z, linear, weights = (
        rng.normal(size=n),
        rng.normal([50, 0], [3, 1], (n, 2)),
        rng.uniform(0.5, 2, n),
    )
    y, cluster = np.sin(z) * linear[:, 0] + linear[:, 1] + rng.normal(size=n), np.arange(n) % 20
    rows = np.flatnonzero(abs(z) < 1.3)[:15]
    options = {"bandwidth": h, "kernel": kernel, "weights": weights, "cluster": cluster}
    result = varying_coef(z, y, linear, bands=True, **options)
    own, raised = (plain_varying(z, linear, z[rows], h, d, kernel, weights) @ y for d in (1, 2))
    for index, name in enumerate(("intercept", "linear1", "linear2")):
        close(result[f"coef_{name}"][rows], own[:, index])
        close(result[f"coef_{name}_debiased"][rows], raised[:, index])
    close(result["fitted"][rows], own[:, 0] + (own[:, 1:] * linear[rows]).sum(axis=1))


def test_the_varying_criterion_and_df_are_the_plain_ones():
    result = varying_coef(Z, Y, LINEAR, bandwidth_method="loo_cv")
    terms = np.column_stack([np.ones(80), LINEAR])
    hat = np.einsum("ic,icj->ij", terms, plain_varying(Z, LINEAR, Z, result["bandwidth"][0]))
    close(result["effective_df"], np.trace(hat))
    close(result["cv_criterion"], np.mean(((Y - hat @ Y) / (1 - np.diag(hat))) ** 2))


def test_a_coefficient_is_empty_where_its_term_does_not_vary():
    z = np.arange(200.0)
    late = (z > 120) & (z % 2 == 0)
    result = varying_coef(z, z / 50 + 3 * late, late, bandwidth=20, kernel="epanechnikov")
    assert np.isnan(result["coef_linear1"][:100]).all()
    close(result["coef_linear1"][130:], 3)
    close(result["fitted"], z / 50 + 3 * late)


def test_the_single_index_is_at_least_as_good_as_nps():
    x, theirs = np.column_stack([Z, LINEAR]), NP["single_index"]
    close(
        held_out_error(x @ theirs["coefficients"], Y, theirs["bandwidth"], 0), theirs["criterion"]
    )
    result = single_index(x, Y, degree=0, bandwidth=theirs["bandwidth"])
    assert result["converged"]
    assert result["cv_criterion"] <= theirs["criterion"] * (1 + 1e-9)
    np.testing.assert_allclose(column(result, "estimate"), theirs["coefficients"], rtol=2e-3)


def test_the_single_index_minimises_held_out_error():
    x = np.column_stack([Z + 100, 1000 * A, B])
    result = single_index(x, Y, bandwidth_method="loo_cv")
    slopes, h = column(result, "estimate"), result["bandwidth"][0]
    close(result["index"], x @ slopes)
    close(result["fitted"], plain_weights(x @ slopes, x @ slopes, h) @ Y)
    close(result["cv_criterion"], held_out_error(x @ slopes, Y, h, 1))
    for change in ([1, 1.002, 1], [1, 0.998, 1], [1, 1, 1.002], [1, 1, 0.998]):
        assert result["cv_criterion"] < held_out_error(x @ (slopes * change), Y, h, 1)


@pytest.mark.parametrize("link", [np.square, np.cos, np.tanh])
def test_the_index_is_found_whatever_the_link(link):
    rng, truth = np.random.default_rng(1), [1, -2, 0.5, 0, 1]
    x = rng.normal(size=(600, 5)) / 2
    result = single_index(x, link(x @ truth) + 0.1 * rng.normal(size=600))
    assert result["converged"]
    assert (abs(column(result, "estimate") - truth) <= 4 * column(result, "se")).all()
    assert column(result, "se").max() < 0.15


@pytest.mark.parametrize("rho", [0, 0.7])
@pytest.mark.slow
def test_coefficients_are_covered(rho):
    """The bounds allow for 40 replications. The benchmark has the full study."""
    rng, covered = np.random.default_rng(0), []
    for _ in range(40):
        z, a, b, errors = (autoregression(rng, 400, rho) for _ in range(4))
        linear = np.column_stack([a + z**2 / 2, b])
        partial = partial_linear(z, np.sin(2 * z) + linear @ [1, -1] + errors, linear)
        index = single_index(np.column_stack([z, a, b]), np.sinh((z + a - b) / 2) + errors / 3)
        rows = zip(partial["coefficients"] + index["coefficients"][1:], [1, -1, 1, -1], strict=True)
        covered.append([row["lower"] <= truth <= row["upper"] for row, truth in rows])
    assert np.mean(np.reshape(covered, (40, 2, 2)), axis=(0, 2)).min() > 0.85


@pytest.mark.parametrize("model", [partial_linear, varying_coef])
@pytest.mark.parametrize(
    ("other", "words"),
    [
        (3 * Z + 1, "'other' is a function of 'z'"),
        (np.exp(Z / 2), "'other' is a function"),
        (np.sin(3 * Z), "'other' is a function"),
        (abs(Z), "'other' is a function"),
        (A - 2 * B, "'a', 'b', 'other' are collinear"),
        (A + np.cos(Z), "'a', 'other' are collinear"),
    ],
    ids=["line", "curve", "wave", "kink", "collinear", "collinear given z"],
)
def test_terms_that_cannot_be_told_apart_are_named(model, other, words):
    with pytest.raises(DataError, match=words):
        model(pl.Series("z", Z), Y, pl.DataFrame({"a": A, "b": B, "other": other}))


def test_a_dummy_for_a_threshold_in_z_measures_the_jump():
    [jump] = partial_linear(Z, np.sin(Z) + 2 * (Z > 0) + A / 100, 1.0 * (Z > 0))["coefficients"]
    assert abs(jump["estimate"] - 2) < 0.1


def test_an_index_without_noise_converges():
    result = single_index(np.column_stack([Z, A, B]), Z + 2 * A - B)
    assert result["converged"]
    close([row["estimate"] for row in result["coefficients"]], [1, 2, -1])


def test_an_index_needs_a_continuous_regressor_first():
    with pytest.raises(DataError, match=r"continuous.*'x1', 'x2'"):
        single_index(LINEAR > 0, Y)
    with pytest.raises(UsageError, match="'x1' is discrete"):
        single_index(np.column_stack([A > 0, B]), Y, categorical=0)


def test_varying_coefficients_resist_small_samples_repeats_and_far_rows():
    for seed in range(10):
        z, idle, noise = np.random.default_rng(seed).normal(size=(3, 30))
        assert varying_coef(z, np.sin(2 * z) + 0.3 * noise, idle)["effective_df"] < 20
    expected = varying_coef(Z, Y, A)["bandwidth"]
    # The copies make the values of Z, some of which are tied, into clusters.
    twice = varying_coef(*(np.tile(values, 2) for values in (Z, Y, A)))
    close(twice["bandwidth"], varying_coef(Z, Y, A, cluster=Z)["bandwidth"])
    close(varying_coef(np.append(Z, 1e5), np.append(Y, 0), np.append(A, 0))["bandwidth"], expected)


def test_an_empty_window_widens_to_a_row_for_each_coefficient():
    result = varying_coef(Z, Y, LINEAR, bandwidth=0.01, kernel="epanechnikov")
    assert result["n_widened"] == 80
    assert np.isfinite(result["coef_linear2"]).all()
