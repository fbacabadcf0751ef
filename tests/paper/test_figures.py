from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kernelts
from support import EXAMPLES, close

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(3)
X, Z, NOISE = RNG.normal(size=(3, 120))
Y = X + X * Z + 2 * Z + NOISE / 4
FRAME = pl.DataFrame({"x": X, "z": Z, "y": Y, "cents": 100 * Z, "w": RNG.uniform(1, 2, 120)})
DATA = {"data": FRAME, "y": "y", "independent": True}


def line(axes, label):
    return next(own.get_data() for own in axes.lines if own.get_label() == label)


def bins(axes):
    return line(axes, "means of quantile bins")


def plain_bins(x, y, count):
    return [own[np.argsort(x)].reshape(count, -1).mean(axis=1) for own in (x, y)]


def test_labels_and_limits_reach_the_panels_with_that_axis():
    fit = kernelts.kernel_regression(x="x", bandwidth=1, derivative=True, **DATA)
    figure = fit.plot(
        title="$T$", xlabel="A", ylabel="B", xlim=(-1, 1), ylim="-20,", no_points=True
    )
    curve, slope = figure.axes
    assert figure.get_suptitle() == "$T$"
    assert [(own.get_xlabel(), own.get_xlim()) for own in figure.axes] == [("A", (-1, 1))] * 2
    assert (curve.get_ylabel(), curve.get_ylim()[0], slope.get_ylabel()) == ("B", -20, "slope")
    assert not curve.collections
    assert slope.get_ylim()[0] > -20


def test_limits_may_be_dates():
    fit = kernelts.kernel_regression(data=EXAMPLES / "macrodata.csv", y="infl", x="date", df=5)
    assert fit.plot(xlim="1970,1971-02").axes[0].get_xlim() == (0, 396)


def test_bins_are_means_net_of_the_other_terms():
    fit = kernelts.partial_linear(x="x", linear="z", bandwidth=1, **DATA)
    [axes] = fit.plot(bins=6, plot_terms="x").axes
    net = Y - fit["coefficients"][0]["estimate"] * (Z - Z.mean())
    close(bins(axes), plain_bins(X, net, 6), 1e-3)


def test_points_and_bins_use_y_net_of_fixed_effects():
    fit = kernelts.kernel_regression(x="x", bandwidth=1, **DATA)
    fit._outcome.fits[0].solution.columns["net_y"] = Y - 2 * Z
    [axes] = fit.plot(bins=4).axes
    close(bins(axes), plain_bins(X, Y - 2 * Z, 4))
    close(np.sort(axes.collections[0].get_offsets()[:, 1]), np.sort(Y - 2 * Z))


def test_ties_share_a_bin_and_a_dot():
    x, y, w = [0.0] * 8 + [1, 2, 2, 3], [1.0] * 7 + [2, 3, 4, 6, 5], [1] * 10 + [3, 1]
    [axes] = kernelts.kernel_regression(x, y, 1, weights=w).plot(bins=4).axes
    close(bins(axes), [[0, 1, 2, 3], [9 / 8, 3, 5.5, 5]])
    sizes = axes.collections[0].get_sizes()
    close(sizes / sizes.min(), [7, 1, 1, 1, 1, 1])


def test_a_flaring_band_does_not_set_the_axis():
    x = np.r_[X[:40], 6, 9, 12]
    fit = kernelts.kernel_regression(x, NOISE[:43], 1.0, bands=True, independent=True)
    [axes] = fit.plot().axes
    band = np.concatenate([path.vertices[:, 1] for path in axes.collections[-1].get_paths()])
    assert np.ptp(axes.get_ylim()) < 1.3 * np.ptp(NOISE[:43]) < np.ptp(band)


def test_effects_are_comparable_and_shown_against_another_regressor():
    fit = kernelts.krls(x="x,cents,w", lambda_=0.1, **DATA)
    averages, *_, pattern = fit.plot(plot_terms="cents,x").axes
    slopes = [row["debiased"] for row in fit["effects"]]
    close(line(averages, "debiased effect")[0], [slopes[1] * 100 * Z.std(), slopes[0] * X.std()])
    assert (pattern.get_ylabel(), pattern.get_xlabel()) == ("pointwise effect of x", "cents")
    [chosen] = fit.plot(plot_terms="x", plot_against="w", bins=3).axes
    close(bins(chosen), plain_bins(FRAME["w"].to_numpy(), fit["d_x"], 3))


def test_groups_are_titled_and_ticks_keep_apart():
    frame = FRAME.with_columns(x=-123_456.78 + pl.col("x") / 10, g=np.arange(120) % 3)
    figure = kernelts.kernel_regression(data=frame, y="y", x="x", by="g", bandwidth=1).plot()
    figure.draw_without_rendering()
    assert [axes.get_title() for axes in figure.axes] == ["g = 0", "g = 1", "g = 2"]
    for axes in figure.axes:
        low, high = axes.get_xlim()
        labels = [own for own in axes.get_xticklabels() if low <= own.get_position()[0] <= high]
        boxes = [own.get_window_extent() for own in labels]
        assert len(boxes) > 1
        assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_an_option_without_a_use_is_refused(run):
    FRAME.write_csv("in.csv")
    fit = ("in.csv", "-y", "y", "-x", "x", "--bandwidth", 1, "-o", "out.csv")
    plot = ("smooth", *fit, "--plot", "p.png")
    run("smooth", *fit, "--title", "T").refused(2, "--title", "--plot")
    run(*plot, "--plot-terms", "z").refused(2, "'z'", "'x'")
    run(*plot, "--plot-against", "x").refused(2, "--plot-against", "--derivative")
    run(*plot, "--xlim", "2,1").refused(2, "--xlim", "ascending")
    run(*plot, "--ylim", "1990-01,").refused(2, "--ylim")
    run("varying-coef", *plot[1:], "--linear", "z", "--bins", 5).refused(2, "--bins", "this plot")
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


@pytest.mark.parametrize(
    ("command", "options", "named"),
    [
        ("smooth", "-x x --plot-against x", "--derivative"),
        ("krls", "-x x,z --plot-against w", "'w'"),
        ("krls", "-x x,z --plot-terms w", "'w'"),
        ("smooth", "-x x --one-sided --plot-terms x", "--plot-terms"),
        ("varying-coef", "-x x --linear z --bins 5", "--bins"),
        ("varying-coef", "-x x --linear z --one-sided --no-points", "--no-points"),
        ("partial-linear", "-x x,w --linear z --no-points", "--no-points"),
    ],
)
def test_the_refusal_does_not_wait_for_the_fit(run, monkeypatch, command, options, named):
    monkeypatch.delattr("kernelts.workflows.fitting.Plan.fit")
    FRAME.write_csv("in.csv")
    run(command, "in.csv", "-y", "y", *options.split(), "--plot", "p.png").refused(2, named)
