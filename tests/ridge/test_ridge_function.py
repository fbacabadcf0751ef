"""kernel_ridge against scikit-learn and plain NumPy."""

import json

import numpy as np
import pytest

from kernelts import DataError, UsageError, kernel_ridge
from plain_ridge import Plain, draw
from support import ROOT, autoregression, card_example, close

RIDGE = json.loads((ROOT / "fixtures" / "kernel.json").read_text())["ridge"]
EXTRAS = json.loads((ROOT / "fixtures" / "ridge.json").read_text())
X, Y = draw(60, 2)


@pytest.mark.parametrize("case", RIDGE["raw"], ids=lambda case: str(case["arguments"]))
def test_ridge_matches_scikit_learn(case):
    result = kernel_ridge(RIDGE["x"], RIDGE["y"], x_test=RIDGE["x_test"], **case["arguments"])
    for key in ("dual_coef", "fitted", "predicted"):
        close(result[key], case[key])


def test_standardized_ridge_matches_scikit_learn_on_scaled_data():
    case = RIDGE["standardized"]
    result = kernel_ridge(RIDGE["x"], RIDGE["y"], case["alpha"], x_test=RIDGE["x_test"], raw=False)
    close(result["predicted"], case["predicted"])


def test_weights_are_relative_and_match_scikit_learn():
    weights = 7 * np.array(EXTRAS["weights"])
    result = kernel_ridge(EXTRAS["x"], EXTRAS["y"], 0.4, weights=weights, x_test=EXTRAS["x_test"])
    close(result["predicted"], EXTRAS["weighted"]["predicted"])
    close(result["dual_coef"], EXTRAS["weighted"]["dual_coef"])


@pytest.mark.parametrize("case", ["raw", "standardized"])
@pytest.mark.parametrize("options", [{}, {"solver": "iterative"}, {"landmarks": 40}], ids=str)
def test_the_posterior_matches_the_gaussian_process(case, options):
    result = kernel_ridge(
        EXTRAS["x"],
        EXTRAS["y"],
        0.4,
        x_test=EXTRAS["x_test"],
        raw=case == "raw",
        posterior_sd=True,
        **options,
    )
    close(result["predicted"], EXTRAS[case]["mean"])
    close(result["posterior_sd"], EXTRAS[case]["sd"])


def test_a_text_regressor_is_its_dummies_and_counts_once():
    labels = np.array(list("abc") * 20)
    dummies = labels[:, None] == ["a", "b", "c"]
    mixed = np.column_stack([X.astype(object), labels])
    expected = kernel_ridge(np.column_stack([X, dummies]), Y, gamma=1 / 3)
    close(kernel_ridge(mixed, Y, raw=True)["fitted"], expected["fitted"])


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_a_trend_with_correlated_errors_is_not_interpolated(kernel):
    x, y, _ = card_example()
    options = {"alpha": "auto", "raw": False, "kernel": kernel, "gamma": "auto"}
    auto = kernel_ridge(x, y, **options)
    naive = kernel_ridge(x, y, independent=True, **options)
    assert (auto["cv_method"], naive["cv_method"]) == ("block_cv", "loo_cv")
    assert auto["effective_df"] < 30 < 60 < naive["effective_df"]
    assert np.std(auto["fitted"] - np.sin(x)) < 0.75 * np.std(naive["fitted"] - np.sin(x))


def test_a_tuned_width_finds_what_the_default_cannot():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 1, 300)
    y = np.sin(60 * x) + 0.2 * rng.standard_normal(300)
    tuned = kernel_ridge(x, y, "auto", gamma="auto", raw=False)
    assert np.std(tuned["fitted"] - np.sin(60 * x)) < 0.1
    for gamma in (1, 0.7 * tuned["gamma"], 1.4 * tuned["gamma"]):
        other = kernel_ridge(x, y, "auto", gamma=gamma, raw=False)
        assert tuned["cv_criterion"] < other["cv_criterion"]


@pytest.mark.parametrize("se", ["classical", "robust", "cluster"])
@pytest.mark.parametrize("options", [{}, {"solver": "iterative"}, {"landmarks": 60}], ids=str)
def test_bands_are_the_plain_formulas(se, options):
    weights, groups = np.linspace(0.5, 1.5, 60), np.arange(60) // 6
    points, plain = X[:9] + 0.3, Plain(X, Y, 0.2, weights=weights)
    cluster = groups if se == "cluster" else None
    result = kernel_ridge(
        X,
        Y,
        0.2,
        x_test=points,
        raw=False,
        weights=weights,
        cluster=cluster,
        bands=True,
        se=se,
        **options,
    )
    lines = np.column_stack([np.ones(9), points])
    expected = plain.inference(plain.basis(points), lines, se, groups, at_points=True)
    close(result["debiased"], expected["debiased"], 1e-7)
    for key in ("se", "debiased_se"):
        np.testing.assert_allclose(result[key], expected[key], rtol=1e-6)
    # Student's t with 9 or 59 degrees of freedom.
    critical = 2.262157163 if se == "cluster" else 2.000995378
    margin = critical * np.sqrt(result["debiased_se"] ** 2 + plain.bias_variance(points))
    close(
        [result["lower"], result["upper"]],
        [result["debiased"] - margin, result["debiased"] + margin],
    )


def test_hac_bands_are_the_same_from_features_as_from_rows():
    x, y, _ = card_example()
    exact, landmarks = (
        kernel_ridge(x, y, 0.5, raw=False, bands=True, landmarks=count) for count in (None, 300)
    )
    assert exact["se_type"] == "hac"
    for key in ("se", "debiased", "lower"):
        close(landmarks[key], exact[key], 1e-6)
    robust = kernel_ridge(x, y, 0.5, raw=False, bands=True, independent=True)
    assert exact["se"].mean() > 2 * robust["se"].mean()


def test_prediction_intervals_cover_and_follow_the_noise():
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 2, (12_000, 1))
    y = np.sin(3 * x[:, 0]) + (0.1 + 0.5 * x[:, 0]) * (rng.exponential(size=12_000) - 1)
    result = kernel_ridge(
        x[:4000], y[:4000], "auto", x_test=x[4000:], raw=False, prediction_interval=True, level=0.9
    )
    covered = (result["pi_lower"] <= y[4000:]) & (y[4000:] <= result["pi_upper"])
    is_calm = x[4000:, 0] < 1
    assert abs(covered.mean() - 0.9) < 0.02
    assert abs(covered[is_calm].mean() - covered[~is_calm].mean()) < 0.04


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"kernel": "linear", "gamma": 1}, "gamma.*'linear'.*'rbf'.*drop"),
        ({"kernel": "laplacian", "rff_features": 9}, "rff_features.*'rbf'"),
        ({"seed": 1}, "seed.*rff_features"),
        ({"degree": 2}, "degree.*'polynomial'"),
        ({"coef0": 0}, "coef0.*'polynomial'"),
        ({"alpha": -1}, "alpha must be"),
        ({"rff_features": 0}, "rff_features must be"),
        ({"threads": 0}, "threads must be"),
        ({"level": 0.9}, "level.*bands, effects or prediction_interval"),
        ({"bands": True, "level": 95}, "level must be"),
        ({"alpha": 1, "alpha_method": "gcv"}, "alpha_method has no effect"),
        ({"max_memory": "lots"}, "max_memory must be"),
    ],
)
def test_refusals_name_the_argument_and_the_fix(arguments, words):
    with pytest.raises(UsageError, match=words):
        kernel_ridge(X, Y, **arguments)


def test_zero_penalty_on_repeated_rows_names_alpha():
    with pytest.raises(DataError, match="larger alpha"):
        kernel_ridge(np.vstack([X, X[:1]]), np.append(Y, 0), alpha=0)


def test_standardized_ridge_ignores_units():
    plain = kernel_ridge(X, Y, "auto", raw=False)
    moved = kernel_ridge(X * [1e6, 1e-3] + [1.7e9, 0], 1e9 + 1e3 * Y, "auto", raw=False)
    close((moved["fitted"] - 1e9) / 1e3, plain["fitted"], 1e-6)


def test_a_rough_kernel_does_not_interpolate_a_trend_with_correlated_errors():
    rng, time = np.random.default_rng(0), np.linspace(-3, 3, 200)
    for _ in range(10):
        y = np.sin(time) + 0.5 * autoregression(rng, 200, 0.8)
        assert kernel_ridge(time, y, "auto", "laplacian", raw=False)["effective_df"] < 40


def test_prediction_intervals_widen_beyond_the_data():
    rng = np.random.default_rng(0)
    x, beyond = rng.uniform(-3, 3, 300), np.array([2.0, 4, 6, 30])
    y = np.tanh(2 * x) + 0.15 * rng.normal(size=300)
    result = kernel_ridge(x, y, "auto", raw=False, x_test=beyond, prediction_interval=True)
    assert (result["pi_lower"] < 1).all()
    assert (result["pi_upper"] > 1).all()
    assert result["pi_upper"][0] - result["pi_lower"][0] < 0.8
