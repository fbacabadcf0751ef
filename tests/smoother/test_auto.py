import numpy as np
import polars as pl
import pytest

from kernelts import kernel_regression
from support import EXAMPLES, autoregression, card_example, close, plain_weights, write_csv

TIME = np.linspace(-3, 3, 400)


def bandwidth(x, y, **options):
    return kernel_regression(x, y, **options)["bandwidth"][0]


def cross_section(seed, n=300):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-3, 3, n)
    return x, np.sin(x) + 0.3 * rng.normal(size=n)


def test_the_cards_example_gets_a_smooth_curve_and_its_dependence():
    x, y, _ = card_example()
    result = kernel_regression(x, y)
    assert 3 < result["effective_df"] < 12
    assert result["dependence"]["kind"] == "autoregression"
    assert abs(result["dependence"]["autocorrelation"] - 0.8) < 0.12
    assert kernel_regression(x, y, block="auto")["block"] > 7


@pytest.mark.parametrize("rho", [-0.4, 0.5, 0.8])
def test_correlated_errors_cost_little_beside_the_best_fixed_bandwidth(rho):
    rng, truth = np.random.default_rng(0), np.sin(TIME) + 0.8 * np.sin(3 * TIME)
    samples = [truth + 0.5 * autoregression(rng, 400, rho) for _ in range(25)]

    def loss(h):
        return np.mean([(kernel_regression(TIME, y, h)["fitted"] - truth) ** 2 for y in samples])

    assert loss(None) < 1.4 * min(map(loss, np.geomspace(0.07, 0.4, 7)))


def test_a_second_regressor_keeps_its_own_detail():
    rng = np.random.default_rng(0)
    other = rng.uniform(-3, 3, 400)
    y = np.sin(TIME) + 2 * np.sin(2 * other) + 0.5 * autoregression(rng, 400, 0.8)
    x = np.column_stack([TIME, other])
    chosen = kernel_regression(x, y)["bandwidth"]
    assert chosen[0] > kernel_regression(x, y, bandwidth_method="loo_cv")["bandwidth"][0]
    assert chosen[1] < 0.4


def test_monthly_carbon_dioxide_gives_the_trend(run):
    data = pl.read_csv(EXAMPLES / "co2.csv", try_parse_dates=True).drop_nulls()
    months = data.group_by_dynamic("date", every="1mo").agg(pl.col("co2").mean())
    months.write_csv("monthly.csv")
    fitted = run("smooth", "monthly.csv", "-y", "co2", "-x", "date").numbers("fitted")
    assert (np.diff(fitted) > 0).all()
    assert np.std(months["co2"].to_numpy() - fitted) < 2.3


@pytest.mark.parametrize("seed", range(5))
def test_sorting_a_cross_section_changes_little(seed):
    x, y = cross_section(seed)
    for x_seen, y_seen in ((x, y), (x.round(), y), (x, y.round(1))):
        shuffled = bandwidth(x_seen, y_seen)
        for keys in ([x_seen], [y_seen], [-y_seen], [y_seen, x_seen]):
            order = np.lexsort(keys)
            assert 0.7 < bandwidth(x_seen[order], y_seen[order]) / shuffled < 1.4


@pytest.mark.parametrize(
    "mean",
    [
        lambda x: 2.0 * (x > 0.5),
        lambda x: 3 * np.exp(-(((x - 0.5) / 0.01) ** 2)),
        lambda x: 2 * np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
    ],
    ids=["jump", "spike", "doppler"],
)
def test_a_sharp_feature_of_the_mean_is_not_taken_for_persistent_errors(mean):
    rng = np.random.default_rng(0)
    for _ in range(5):
        x = np.sort(rng.uniform(0, 1, 500))
        y, order = mean(x) + 0.2 * rng.normal(size=500), rng.permutation(500)
        assert 0.7 < bandwidth(x, y) / bandwidth(x[order], y[order]) < 1.4
    y = mean(x) + 0.2 * autoregression(rng, 500, 0.5)
    assert np.std(kernel_regression(x, y)["fitted"] - mean(x)) < 0.5 * np.std(mean(x))


def test_repeated_rows_and_a_far_out_x_have_no_say():
    x, y = cross_section(0)
    expected = bandwidth(x, y)
    for repeat in (lambda v: np.tile(v, 2), lambda v: v.repeat(3), lambda v: np.append(v, v[:99])):
        close(bandwidth(repeat(x), repeat(y)), expected)
    result = kernel_regression(np.append(x, 1e5), np.append(y, 0))
    close(result["bandwidth"], expected)
    assert result["n_set_aside"] == 1


def test_rows_that_repeat_by_chance_all_count():
    x, y = cross_section(0)
    assert kernel_regression(x.round(), y > 0)["n_set_aside"] == 0


def test_the_range_widens_for_fine_detail_unless_it_is_given():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, 5000)
    y = np.sin(600 * x) + 0.1 * rng.normal(size=5000)
    for order in (np.arange(5000), np.argsort(x)):
        result = kernel_regression(x[order], y[order])
        assert not result["bandwidth_at_boundary"]
        assert np.std(result["fitted"] - np.sin(600 * x[order])) < 0.06
    assert kernel_regression(x, y, search_range=(0.05, 20))["bandwidth"][0] > 0.0027


def test_clusters_are_left_out_whole():
    x, y = cross_section(1, n=80)
    cluster = np.arange(80) % 7
    result = kernel_regression(x, y, cluster=cluster)
    errors = []
    for own in (cluster == label for label in range(7)):
        errors += list(y[own] - plain_weights(x[~own], x[own], result["bandwidth"]) @ y[~own])
    close(result["cv_criterion"], np.mean(np.square(errors)))
    assert result["dependence"]["kind"] == "clusters"


def test_a_straight_line_is_an_ordinary_outcome(run):
    write_csv("line.csv", x=TIME, y=2 * TIME + 1)
    outcome = run("select-bandwidth", "line.csv", "-y", "y", "-x", "x", "--strict")
    assert outcome.json["boundary_sides"] == ["upper"]
    assert "straight line" in outcome.stderr


@pytest.mark.parametrize("method", ["loo_cv", "gcv"])
def test_plain_cross_validation_warns_when_it_chases_noise(run, method):
    rng = np.random.default_rng(0)
    for rho in (0, 0.5, 0.9):
        write_csv("data.csv", x=TIME, y=np.sin(3 * TIME) + 0.5 * autoregression(rng, 400, rho))
        sidecar = run("select-bandwidth", "data.csv", "-y", "y", "-x", "x", "--method", method).json
        assert ("correlated_errors" in [warning["code"] for warning in sidecar["warnings"]]) == (
            rho > 0
        )


def test_a_small_noisy_sample_is_never_interpolated_from_below_the_range():
    for seed in range(25):
        x, y = cross_section(seed, n=20)
        assert kernel_regression(x, y)["search_range"][0] > 0.049
