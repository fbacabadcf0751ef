import json
from pathlib import Path

import numpy as np
import pytest

import kernelts
from support import EXAMPLES, autoregression, check_schema, close, write_csv

INCOME = ("density", EXAMPLES / "engel.csv", "-x", "income")


def normal(u):
    return np.exp(-0.5 * u**2) / np.sqrt(2 * np.pi)


def kernels(x, at, h):
    """A row for each point, and the offsets in bandwidths."""
    x, at = np.reshape(x, (len(x), -1)), np.reshape(at, (len(at), -1))
    u = (x - at[:, None]) / h
    return (normal(u) / h).prod(axis=2), u


def plain(x, at, h, weights=None):
    return np.average(kernels(x, at, h)[0], axis=1, weights=weights)


def plain_sheather_jones(x):
    n, gaps = len(x), x - x[:, None]
    scale = min(x.std(ddof=1), np.subtract(*np.quantile(x, [0.75, 0.25])) / 1.349)

    def roughness(order, g):
        hermite = np.polynomial.hermite_e.hermeval(gaps / g, [0] * order + [1])
        return abs((hermite * normal(gaps / g)).sum()) / (n * (n - 1) * g ** (order + 1))

    ratio = roughness(4, 1.24 * scale * n ** (-1 / 7)) / roughness(6, 1.23 * scale * n ** (-1 / 9))
    h = scale
    for _ in range(40):
        h = (2 * np.sqrt(np.pi) * n * roughness(4, 1.357 * ratio ** (1 / 7) * h ** (5 / 7))) ** -0.2
    return h


def modes(x, **options):
    values = kernelts.density(x, x_test=np.linspace(-2, 2, 400), **options)["density"]
    return int(((values[1:-1] > values[2:]) & (values[1:-1] > values[:-2])).sum())


@pytest.mark.parametrize(("axes", "rows"), [(1, 50), (1, 20_000), (2, 20_000), (3, 3_000)])
def test_it_is_the_plain_weighted_sum(axes, rows):
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=rows), rng.random(rows), rng.gamma(2, 9, rows)])[:, :axes]
    h, weights, at = np.array([0.3, 0.2, 5])[:axes], rng.gamma(2, size=rows), x[:40] + 0.1
    fit = kernelts.density(x, h, weights=weights)
    np.testing.assert_allclose(fit["density"][:40], plain(x, x[:40], h, weights), rtol=1e-9)
    np.testing.assert_allclose(fit.predict(at)["density"], plain(x, at, h, weights), rtol=1e-9)


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_the_bands_are_those_of_a_mean_of_fourth_order_kernels(axes):
    rng = np.random.default_rng(1)
    x, weights = rng.gamma([2, 9, 4][:axes], size=(300, axes)), rng.gamma(3, size=300)
    h, shares = np.array([0.5, 1.2, 0.8])[:axes], weights / weights.sum()
    fit = kernelts.density(x, h, weights=weights, bands=True, independent=True)
    kernel, u = kernels(x, x, h)
    debiased = kernel * (1 + (axes - (u**2).sum(axis=2)) / 2)
    for terms, (name, se) in ((kernel, ("density", "se")), (debiased, ("debiased", "debiased_se"))):
        close(fit[name], (terms @ shares).clip(0))
        close(fit[se], np.sqrt((terms - (terms @ shares)[:, None]) ** 2 @ shares**2))
    assert ((fit["lower"] <= fit["debiased"]) & (fit["debiased"] < fit["upper"])).all()


def test_the_default_is_sheather_and_joness_rule(run):
    income = np.loadtxt(EXAMPLES / "engel.csv", delimiter=",", skiprows=1)[:, 0]
    mixture = np.random.default_rng(2).normal(np.arange(200) % 2 * 5)
    for x in (income, mixture):
        assert kernelts.density(x)["bandwidth"] == pytest.approx(plain_sheather_jones(x), rel=1e-4)
    # As R 4's bw.SJ has it.
    assert kernelts.density(income)["bandwidth"] == pytest.approx(96.0247, rel=0.02)


def test_cross_validation_minimises_the_plain_criterion():
    def criterion(x, h):
        held_out = (kernels(x, x, h)[0].sum() - len(x) * plain(x[:1], x[:1], h)[0]) / (len(x) - 1)
        return plain(x, x, h * np.sqrt(2)).mean() - 2 * held_out / len(x)

    for axes in (1, 2):
        x = np.random.default_rng(3).gamma([3, 9][:axes], size=(200, axes))
        fit = kernelts.density(x, method="loo_cv")
        close(fit["cv_criterion"], criterion(x, fit["bandwidth"]))
        for change in (*np.eye(axes), *-np.eye(axes)):
            assert criterion(x, fit["bandwidth"] * 1.02**change) > fit["cv_criterion"]


def test_the_rules_of_thumb():
    x = np.random.default_rng(4).standard_t(3, 500)
    spreads = {"scott": x.std(), "silverman": np.subtract(*np.quantile(x, [0.75, 0.25])) / 1.34}
    for method, spread in spreads.items():
        close(kernelts.density(x, method=method)["bandwidth"], 1.06 * spread * 500**-0.2)


def test_the_plug_in_follows_the_correlation_of_two_variables():
    rho, n = 0.9, 3000
    x = np.random.default_rng(5).multivariate_normal([0, 0], [[1, rho], [rho, 1]], n) * [1, 10]
    best = (1 - rho**2) ** (5 / 12) * (1 + rho**2 / 2) ** (-1 / 6) * n ** (-1 / 6)
    assert kernelts.density(x)["bandwidth"] == pytest.approx([best, 10 * best], rel=0.25)


@pytest.mark.filterwarnings("ignore::kernelts.KerneltsWarning")
@pytest.mark.parametrize("method", ["plugin", "loo_cv"])
@pytest.mark.parametrize(("share", "step"), [(1, 0.5), (1, 0.1), (0.3, 0.5), (0.1, 0.25)])
def test_rounding_does_not_collapse_the_bandwidth(method, share, step):
    rng = np.random.default_rng(6)
    x = rng.normal(size=10_000)
    heaped = np.where(rng.random(len(x)) < share, np.round(x / step) * step, x)
    ratio = kernelts.density(heaped, method=method)["bandwidth"] / kernelts.density(x)["bandwidth"]
    assert 0.7 < ratio[0] < 1.7
    assert modes(heaped, method=method) == 1


def test_zeros_and_copies_do_not_collapse_it_either():
    x = np.random.default_rng(7).normal(size=300)
    [alone] = kernelts.density(x)["bandwidth"]
    for heaped in (np.append(x, np.zeros(1000)), np.tile(x, 20)):
        fit = kernelts.density(heaped)
        assert fit["bandwidth"][0] == pytest.approx(alone, rel=0.1)
        assert "heaps" in str(fit.summary())


def test_a_support_reflects_the_rows_in_its_ends():
    x, at = np.random.default_rng(8).beta(1, 2, 200), np.linspace(0, 1, 501)
    for h in (0.05, 0.9):
        images = np.concatenate([sign * x + 2 * turn for sign in (1, -1) for turn in range(-6, 7)])
        fit = kernelts.density(x, h, support=(0, 1), x_test=np.append(at, [-0.01, 1.01]))
        close(fit["density"], np.append(26 * plain(images, at, h), [0, 0]))
        close(np.trapezoid(fit["density"][:-2], at), 1)
    both, points = np.column_stack([x, x[::-1] * 3]), np.column_stack([at, at])
    fit = kernelts.density(both, 0.2, support=[(None, None), (0, np.inf)], x_test=points)
    close(fit["density"], plain(both, points, 0.2) + plain(both * [1, -1], points, 0.2))


def test_the_debiased_density_is_exact_for_a_quadratic_up_to_the_ends():
    x, at = (np.arange(4000) + 0.5) / 4000, np.array([0, 0.03, 0.5, 1])
    fit = kernelts.density(x, 0.2, weights=1 + 3 * x**2, support="0,1", bands=True, x_test=at)
    close(fit["debiased"], (1 + 3 * at**2) / 2, 1e-5)


def test_bands_cover_in_series_and_clusters():
    at, labels, found = np.linspace(-2, 2, 5), np.arange(300) % 30, []
    for rng in map(np.random.default_rng, range(40)):
        series = autoregression(rng, 300, 0.85)
        clustered = (rng.normal(size=30)[labels] + rng.normal(size=300)) / np.sqrt(2)
        cases = [(series, {}), (clustered, {"cluster": labels}), (series, {"independent": True})]
        fits = [kernelts.density(x, bands=True, x_test=at, **own) for x, own in cases]
        found.append([(own["lower"] <= normal(at)) & (normal(at) <= own["upper"]) for own in fits])
    assert [own["se_type"] for own in fits] == ["hac", "cluster", "robust"]
    series, clustered, ignored = np.mean(found, axis=(0, 2))
    assert min(series, clustered) >= 0.9 > ignored


def test_sorting_a_cross_section_changes_nothing():
    x = np.random.default_rng(9).gamma(2, size=400)
    fit, ordered = (kernelts.density(own, bands=True) for own in (x, np.sort(x)))
    assert fit["arrangement"] == ordered["arrangement"] == "cross_section"
    for name in ("density", "upper"):
        assert (fit[name][np.argsort(x)] == ordered[name]).all()


def test_a_saved_model_gives_the_fits_own_columns(run):
    data = EXAMPLES / "grunfeld.csv"
    options = ("-x", "log(invest),capital", "--weights", "value", "--by", "firm", "--bands")
    support = ("--support", "-inf,inf", "--support", "0,")
    fit = run("density", data, *options, *support, "--save-model", "m.parquet", "--sidecar", "s")
    again = run("predict", "m.parquet", data, "--sidecar", "p")
    for name in ("density", "se", "lower", "upper"):
        np.testing.assert_allclose(again.numbers(name), fit.numbers(name), rtol=1e-7, atol=1e-15)
    check_schema(json.loads(Path("p").read_text()))
    groups = check_schema(json.loads(Path("s").read_text()))["groups"]
    assert groups[0]["support"] == [[None, None], [0, None]]


def test_a_grid_and_a_sidecar(run):
    out = run(*INCOME, "--grid", 5, "--bands", "--method", "loo_cv", "--sidecar", "s.json")
    assert list(out.rows[0])[:3] == ["income", "density", "se"]
    sidecar = check_schema(json.loads(Path("s.json").read_text()))
    x = run(*INCOME).numbers("income")
    close(out.numbers("density") * 1e3, plain(x, out.numbers("income"), sidecar["bandwidth"]) * 1e3)


@pytest.mark.parametrize(("x", "panels"), [("age", 1), ("age,income", 1), ("age,income,popul", 3)])
def test_the_plot_overlays_the_groups(x, panels):
    figure = kernelts.density(data=EXAMPLES / "anes96.csv", x=x, by="vote").plot()
    assert len(figure.axes) == panels
    assert {"0", "1"} <= {own.get_text().strip() for own in figure.legends[0].get_texts()}


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("-x a,b,c,a*b", 2, "at most 3"),
        ("-x g", 1, "--by"),
        ("-x c", 1, "constant"),
        ("-x a --support 2,9", 1, "has the value 1,"),
        ("-x a --support 9,0", 2, "ascending"),
        ("-x a --support 0,9,0,9", 2, "2 ranges"),
        ("-x a --support 0,9 --bandwidth 10", 1, "--bandwidth"),
        ("-x a --bandwidth 1 --method scott", 2, "no effect"),
        ("-x a --bandwidth 1e-300", 1, "--bandwidth"),
        ("-x a --level 0.9", 2, "--bands"),
        ("-x a --bands --se cluster", 2, "--cluster"),
    ],
)
def test_refusals(run, options, code, words):
    data = write_csv("in.csv", a=[1, 2, 4, 8], b=[3, 1, 2, 5], c=[1] * 4, g="xxyy")
    run("density", data, *options.split()).refused(code, words)
