import json
import math
from itertools import product

import numpy as np
import pytest

from kernelts import DataError, UsageError, kernel_regression
from support import KERNELS, ROOT, close, plain_weights

FROM_R = json.loads((ROOT / "fixtures" / "family.json").read_text())


def draw(axes, n=90, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, (n, axes)) + 0.5 * rng.uniform(-2, 2, (n, 1))
    return x, np.sin(x).sum(axis=1) + 0.2 * rng.normal(size=n), rng


@pytest.mark.parametrize(("kernel", "degree", "axes"), list(product(KERNELS, range(4), (1, 2, 3))))
def test_fits_and_derivatives_are_weighted_least_squares(kernel, degree, axes):
    x, y, rng = draw(axes, n=60 * axes)
    weights, at = rng.uniform(0.2, 3, len(y)), rng.uniform(-1, 1, (4, axes))
    h = np.array([2.2, 2.5, 2.8][:axes]) / (2.5 if kernel == "gaussian" else 1)
    options = {"kernel": kernel, "degree": degree, "derivative_order": min(degree, 2) or None}
    result = kernel_regression(x, y, h, x_test=at, weights=weights, **options)

    def expected(**estimand):
        return plain_weights(x, at, h, degree, kernel, weights, **estimand) @ y

    close(result["predicted"], expected())
    for axis, (order, prefix) in product(range(axes), [(1, "d"), (2, "d2")][:degree]):
        close(result[f"{prefix}_x{axis + 1}"], expected(axis=axis, order=order))


@pytest.mark.parametrize("kernel", ["gaussian", "quartic"])
def test_whitening_is_a_full_bandwidth_matrix(kernel):
    x, y, _ = draw(3)
    x *= [1, 100, 0.01]
    h = np.array([2, 250, 0.03])
    values, vectors = np.linalg.eigh(np.corrcoef(x.T))
    to_white = vectors / np.sqrt(values) @ vectors.T / h
    z = x @ to_white.T
    result = kernel_regression(x, y, h, kernel=kernel, whiten=True, derivative=True)
    close(result["fitted"], plain_weights(z, z, 1, 1, kernel) @ y)
    slopes = [plain_weights(z, z, 1, 1, kernel, axis=axis, order=1) @ y for axis in range(3)]
    close([result[f"d_x{axis}"] for axis in (1, 2, 3)], to_white.T @ slopes)
    chosen = kernel_regression(x, y, whiten=True, bandwidth_method="loo_cv")
    close(np.diff(chosen["bandwidth"] / x.std(axis=0)), 0)
    close(chosen["fitted"], kernel_regression(x, y, chosen["bandwidth"], whiten=True)["fitted"])


def test_whole_weights_are_repeated_rows_and_their_scale_is_nothing():
    x, y, rng = draw(2)
    weights = rng.integers(0, 4, len(y))
    repeated = kernel_regression(x.repeat(weights, 0), y.repeat(weights), 0.6, x_test=x)
    close(kernel_regression(x, y, 0.6, weights=weights)["fitted"], repeated["predicted"])
    small, large = (kernel_regression(x, y, weights=weights * k, bands=True) for k in (1e-9, 4e6))
    for key in ("bandwidth", "cv_criterion", "se", "upper"):
        close(small[key], large[key], 1e-6)


def test_a_one_sided_fit_knows_no_later_row_and_selects_by_forecasts():
    (x, y, _), rows = draw(1), range(20, 90)
    result = kernel_regression(x, y, one_sided=True)
    h = result["bandwidth"]

    def from_first(count, row):
        return (plain_weights(x[:count], x[row], h) @ y[:count])[0]

    close(result["fitted"][20:], [from_first(row + 1, row) for row in rows])
    errors = [y[row] - from_first(row, row) for row in rows]
    close(result["cv_criterion"], np.mean(np.square(errors)))


def test_a_sparse_compact_window_takes_the_nearest_rows():
    x, y = [0, 0.1, 0.2, 5, 9, 9.1], [1, 2, 1, 4, 8, 6]
    result = kernel_regression(
        x, y, 0.5, kernel="epanechnikov", x_test=[8.55, 7.5], derivative=True
    )
    assert result["n_widened"] == 2
    close([result["fitted"][3], result["predicted"][0], result["d_x1"][0]], [4, 17, -20])
    assert np.isnan(result["predicted"][1])
    assert result["extrapolated"].all()


@pytest.mark.parametrize("case", FROM_R["discrete"], ids=lambda case: f"degree {case['degree']}")
def test_discrete_regressors_match_np(case):
    data = FROM_R["data"]
    x = np.column_stack([data["x"], data["group"], data["grade"]])
    options = {"degree": case["degree"], "categorical": 1, "ordered": 2}
    close(kernel_regression(x, data["y"], case["bandwidth"], **options)["fitted"], case["fitted"])
    chosen = kernel_regression(x, data["y"], bandwidth_method="loo_cv", **options)
    assert chosen["cv_criterion"] <= case["least_criterion"] * (1 + 1e-7)


def test_discrete_regressors_alone_go_from_cell_means_to_the_mean():
    groups, y = np.arange(30) % 3, np.arange(30.0) ** 2
    means = np.array([y[groups == group].mean() for group in groups])
    close(kernel_regression(groups, y, 0, categorical=0)["fitted"], means)
    close(kernel_regression(groups, y, 1, categorical=0)["fitted"], np.full(30, y.mean()))


def test_cross_validation_smooths_away_an_irrelevant_category():
    x, y, rng = draw(3, n=300)
    matters, idle = rng.integers(0, 3, (2, 300))
    regressors = np.column_stack([x, matters, idle])
    chosen = kernel_regression(regressors, y + 2 * matters, categorical=[3, 4])["bandwidth"]
    assert chosen[3] < 0.05 < 0.3 < chosen[4]


@pytest.mark.parametrize("method", ["gcv", "aicc"])
def test_penalized_criteria_follow_their_formulas(method):
    x, y, _ = draw(1)

    def criterion(h):
        hat = plain_weights(x, x, h)
        error, share = np.mean((y - hat @ y) ** 2), np.trace(hat) / 90
        if method == "gcv":
            return error / (1 - share) ** 2
        return math.log(error) + (1 + share) / (1 - share - 2 / 90)

    result = kernel_regression(x, y, bandwidth_method=method)
    close(result["cv_criterion"], criterion(result["bandwidth"]), 1e-10)
    assert result["cv_criterion"] <= min(map(criterion, np.geomspace(0.1, 3, 15)))


def test_rules_convert_by_the_canonical_bandwidth():
    rng = np.random.default_rng(1)
    x = np.column_stack([rng.standard_t(2, 200), rng.uniform(size=200)])
    robust = np.minimum(
        x.std(axis=0), np.diff(np.percentile(x, [25, 75], axis=0), axis=0)[0] / 1.34
    )
    canonical = dict(zip(KERNELS, [0.7764, 1.7188, 1.3510, 1.8882, 2.0362, 2.0362], strict=True))
    for kernel, (method, spread) in product(KERNELS, [("scott", x.std(0)), ("silverman", robust)]):
        chosen = kernel_regression(x, x[:, 1], kernel=kernel, bandwidth_method=method)["bandwidth"]
        close(chosen / spread, 1.06 * 200 ** (-1 / 6) * canonical[kernel] / 0.7764, 1e-4)


@pytest.mark.parametrize("case", FROM_R["plugin"], ids=lambda case: f"n {len(case['x'])}")
def test_the_plugin_rule_is_near_dpill(case):
    chosen = kernel_regression(case["x"], case["y"], bandwidth_method="plugin")["bandwidth"][0]
    assert abs(chosen / case["bandwidth"] - 1) < 0.05


@pytest.mark.parametrize("x", [np.arange(100.0), np.arange(100) % 3], ids=["line", "three values"])
def test_the_plugin_rule_says_when_it_is_undefined(x):
    with pytest.raises(DataError, match=r"plug-in rule is undefined.*auto"):
        kernel_regression(x, 2 * x, bandwidth_method="plugin")


def test_the_toy_problem():
    rng, chosen, edges = np.random.default_rng(0), [], []
    for _ in range(60):
        x = rng.uniform(size=200)
        y = np.sin(2 * np.pi * x) + x / 2 + 0.2 * rng.normal(size=200)
        methods = ("loo_cv", "gcv", "plugin", "silverman")
        chosen.append(
            [kernel_regression(x, y, bandwidth_method=m)["bandwidth"][0] for m in methods]
        )
        edges.append(
            [kernel_regression(x, y, 0.05, degree=d, x_test=[0])["predicted"] for d in (0, 1)]
        )
    np.testing.assert_allclose(np.median(chosen, axis=0), [0.037, 0.037, 0.037, 0.107], rtol=0.15)
    constant, linear = np.mean(edges, axis=0).ravel()
    assert abs(constant - 0.27) < 0.05
    assert abs(linear) < 0.05


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"bandwidth_method": "plugin"}, "plugin.*one regressor"),
        ({"bandwidth_method": "plugin", "degree": 2}, "plugin.*degree 2"),
        ({"bandwidth_method": "scott", "ordered": 0}, "scott.*discrete"),
        ({"bandwidth_method": "scott", "search_range": (1, 2)}, "search_range.*scott"),
        ({"bandwidth_method": "gcv", "one_sided": True}, "gcv.*one_sided"),
        ({"bandwidth_method": "block_cv", "independent": True}, "block_cv.*independent"),
        ({"one_sided": True, "cluster": np.arange(90) % 5}, "one_sided.*cluster"),
        ({"kind": "nadaraya_watson", "degree": 2}, "contradict"),
        ({"degree": 4}, "degree.*0 to 3"),
        ({"degree": 0, "derivative": True}, "derivative.*degree"),
        ({"derivative_order": 2}, "derivative_order.*degree=2"),
        ({"whiten": True, "ordered": 0}, "whiten.*1 continuous"),
        ({"bandwidth": 2, "categorical": 1}, "0 to 1.*x2"),
        ({"bandwidth": [0, 0], "categorical": 1}, "positive"),
        ({"uniform": True}, "uniform.*bands"),
    ],
)
def test_what_does_not_apply_is_refused_by_name(options, words):
    x, y, _ = draw(2)
    with pytest.raises(UsageError, match=words):
        kernel_regression(x.round(), y, **options)
