import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import norm

import kernelts
from kernelts import kernel_regression
from support import EXAMPLES, KERNELS, ROOT, autoregression, check_schema, close, write_csv

ENGEL = ("smooth", EXAMPLES / "engel.csv", "-y", "foodexp", "-x", "income")
LEVELS = (0.1, 0.5, 0.9)
THREE = ("--quantile", "0.1,0.5,0.9")
NAMES = ["q_0.1", "q_0.5", "q_0.9"]


def curves(fit, suffix=""):
    return np.array([fit[name + suffix] for name in NAMES])


def plain(x, y, at, bandwidth, level, weights=1, kernel="gaussian", degree=1):
    """The definition, as the dual of its linear programme."""
    x, values = np.reshape(x, (len(y), -1)), []
    for point in np.reshape(at, (-1, x.shape[1])):
        u = (x - point) / bandwidth
        w = KERNELS[kernel](u).prod(axis=1) * weights
        terms = np.column_stack([np.ones(len(y)), *(u**power for power in range(1, degree + 1))])
        bounds = np.column_stack([(level - 1) * w, level * w])
        found = linprog(-y, A_eq=sparse.csr_array(terms.T), b_eq=0 * terms[0], bounds=bounds)
        values.append(-found.eqlin.marginals[0])
    return np.array(values)


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, n)
    return x, np.sin(1.5 * x) + (0.6 + 0.15 * x) * rng.normal(size=n), rng


def truth(x):
    return np.sin(1.5 * x) + (0.6 + 0.15 * x) * norm.ppf(LEVELS)[:, None]


def standard_errors(x, n, bandwidth, width=1):
    """Those of theory, inside regressors that are uniform from -2 to 2."""
    levels = np.array(LEVELS)[:, None]
    sparsity = (0.6 + 0.15 * x) / norm.pdf(norm.ppf(levels))
    return sparsity * np.sqrt(levels * (1 - levels) / n / (np.pi**0.5 * bandwidth / 2) ** width)


def test_it_matches_lprq():
    peer = json.loads((ROOT / "fixtures" / "quantiles.json").read_text())
    for case in peer["cases"]:
        options = {key: case[key] for key in ("quantile", "bandwidth")}
        fit = kernel_regression(peer["x"], peer["y"], grid=20, **options)
        close(fit[f"q_{case['quantile']}"], case["values"])


@pytest.mark.parametrize(
    ("n", "width", "options"),
    [
        (60, 1, {}),
        (1500, 1, {}),
        (900, 2, {}),
        (500, 1, {"kernel": "epanechnikov"}),
        (500, 1, {"degree": 0}),
        (900, 1, {"degree": 2}),
    ],
)
def test_it_is_the_minimiser_at_rows_and_between_them(n, width, options):
    x, y, rng = sample(n)
    x, weights = np.column_stack([x, rng.normal(size=n)])[:, :width], rng.exponential(size=n)
    new, given = rng.uniform(-2, 2, (4, width)), {"weights": weights, **options}
    fit = kernel_regression(x, y, 0.5, quantile=0.8, **given)
    close(fit["q_0.8"][:4], plain(x, y, x[:4], 0.5, 0.8, **given), 1e-6)
    close(fit.predict(new)["q_0.8"], plain(x, y, new, 0.5, 0.8, **given), 1e-6)


@pytest.mark.parametrize("n", [200, 2000])
def test_ties_in_both_variables_and_zeros(n):
    x, y, _ = sample(n)
    x, y, new = x.round(1), np.maximum(2 * y, 0).round(), np.linspace(-1.93, 1.97, 6)
    fit = kernel_regression(x, y, 0.3, x_test=new, quantile=LEVELS)
    close(curves(fit), np.sort([plain(x, y, new, 0.3, own) for own in LEVELS], axis=0), 1e-6)
    assert fit["q_0.1"][1] == 0


def test_default_curves_keep_above_a_heap_of_zeros_and_the_sidecar_repeats_them(run):
    x, y, _ = sample(400)
    given = ("smooth", write_csv("d.csv", x=x, y=np.maximum(y, 0)), "-y", "y", "-x", "x", *THREE)
    assert run(*given, "--bands", "-o", "first.csv").code == 0
    first = pd.read_csv("first.csv")
    assert (first.filter(like="q_") >= 0).all(axis=None)
    assert (first["q_0.5"][abs(x + 1) < 0.3] == 0).all()
    again = run(*given, "--bands", "--bandwidth-from", "first.csv.json")
    for name in first.columns:
        close(again.numbers(name), first[name])


def test_crossing_curves_are_sorted():
    x, y, _ = sample(100)
    levels = [own / 20 for own in range(1, 20)]
    alone = [kernel_regression(x, y, 0.3, quantile=own)[f"q_{own}"] for own in levels]
    crossed = (np.diff(alone, axis=0) < -1e-12).any(axis=0).sum()
    fit = kernel_regression(x, y, 0.3, quantile=levels[::-1])
    assert fit["n_rearranged"] == crossed > 0
    close([fit[f"q_{own}"] for own in levels], np.sort(alone, axis=0))
    far = fit.predict(np.linspace(-4, 4, 50)).select(f"q_{own}" for own in levels).to_numpy()
    assert (np.diff(far) >= 0).all()


def test_a_category_borrows_from_the_other_levels():
    x, y, rng = sample(200)
    group = rng.integers(2, size=200)
    data = pd.DataFrame({"x": x, "y": y + group, "g": np.array(["a", "b"])[group]})
    fit = kernel_regression(data=data, y="y", x="x,g", bandwidth=[0.4, 0.2], quantile=0.3)
    for row in range(4):
        weights = np.where(group == group[row], 1, 0.2)
        close(fit["q_0.3"][row], plain(x, y + group, x[row], 0.4, 0.3, weights)[0], 1e-6)


@pytest.mark.parametrize(("width", "bandwidth"), [(1, 0.15), (2, 0.4)])
def test_the_rows_of_a_large_sample_are_interpolated_to_within_their_noise(width, bandwidth):
    x, y, rng = sample(6000)
    x = np.column_stack([x, rng.uniform(-2, 2, 6000)])[:, :width]
    fit = kernel_regression(x, y, bandwidth, quantile=LEVELS)
    inside = np.flatnonzero((abs(x) < 2 - 2 * bandwidth).all(axis=1))[:60]
    errors = abs(curves(fit)[:, inside] - curves(fit.predict(x[inside])))
    errors /= standard_errors(x[inside, 0], 6000, bandwidth, width)
    assert 0 < np.median(errors) < 0.1
    assert errors.max() < 1
    assert (np.diff(curves(fit), axis=0) >= 0).all()


def test_default_curves_stay_apart_where_rows_are_sparse():
    data = pd.read_csv(EXAMPLES / "engel.csv")
    fit = kernel_regression(data=data, y="foodexp", x="income", quantile=LEVELS, grid=30)
    assert (fit["q_0.9"] > 1.2 * fit["q_0.1"]).all()
    assert (fit["q_0.9"] < fit.table()["income"].to_numpy()).all()


def test_bands_reach_a_heap_that_is_the_quantile():
    points, held = np.linspace(-1.8, 0, 7), []
    for seed in range(10):
        x, y, _ = sample(400, seed)
        fit = kernel_regression(x, np.maximum(y, 0), x_test=points, quantile=LEVELS, bands=True)
        held.extend(curves(fit, "_lower")[truth(points) <= 0] == 0)
    assert np.mean(held) > 0.95


def test_the_default_tells_levels_apart():
    _, y, rng = sample(600)
    level = rng.integers(6, size=600)
    data = pd.DataFrame({"y": y + level / 2, "g": np.array(list("abcdef"))[level]})
    fit = kernel_regression(data=data, y="y", x="g", quantile=LEVELS)
    each = [data.groupby("g").y.transform("quantile", own) for own in LEVELS]
    assert np.mean(abs(curves(fit) - each)) < 0.15


@pytest.mark.parametrize("level", [0.05, 0.1, 0.9])
def test_the_tail_of_a_volatile_series_is_not_chased(level):
    t, rng = np.arange(2000.0), np.random.default_rng(0)
    y = (1.5 + np.sin(t / 150)) * rng.standard_t(4, 2000)
    assert 4 < kernel_regression(t, y, quantile=level)["effective_df"] < 30


def test_the_default_follows_bends_that_the_mean_lacks():
    x, _, rng = sample(1500)
    spread = 1.2 + np.sin(2.5 * x)
    fit = kernel_regression(x, x + spread * rng.normal(size=1500), quantile=LEVELS)
    assert np.mean(abs(curves(fit) - x - spread * norm.ppf(LEVELS)[:, None])) < 0.17


def test_wild_values_the_order_of_rows_and_the_units_change_nothing():
    x, y, rng = sample(300)
    fit, order = kernel_regression(x, y, quantile=LEVELS), rng.permutation(300)
    moved = kernel_regression(x[order], 1000 * y[order] + 5, quantile=LEVELS)
    close(curves(moved), 1000 * curves(fit)[:, order] + 5, 1e-3)
    y[np.argmax(y - fit["q_0.9"])] = 1e12
    wild = kernel_regression(x, y, quantile=LEVELS)
    assert np.mean(abs(curves(wild) - curves(fit))) < 0.03


@pytest.mark.parametrize("errors", ["robust", "hac", "cluster"])
def test_bands_cover(errors):
    held, points, labels = [], np.linspace(-1.7, 1.7, 7), np.arange(300) // 6
    for seed in range(25):
        rng, x = np.random.default_rng(seed), np.linspace(-2, 2, 300)
        noise, options = rng.normal(size=300), {"independent": True}
        if errors == "hac":
            noise, options = autoregression(rng, 300, 0.7), {}
        if errors == "cluster":
            noise, options = 0.45 * noise + 0.893 * rng.normal(size=50)[labels], {"cluster": labels}
        y = np.sin(1.5 * x) + (0.6 + 0.15 * x) * noise
        fit = kernel_regression(x, y, x_test=points, quantile=LEVELS, bands=True, **options)
        assert fit["se_type"] == errors
        held.append(
            (curves(fit, "_lower") <= truth(points)) & (truth(points) <= curves(fit, "_upper"))
        )
    assert 0.88 < np.mean(held) < 0.995


def test_standard_errors_are_those_of_theory():
    x, y, _ = sample(20_000)
    points = np.linspace(-1, 1, 5)
    fit = kernel_regression(x, y, 0.1, x_test=points, quantile=LEVELS, bands=True)
    expected = standard_errors(points, 20_000, 0.1)
    assert np.mean(curves(fit, "_se") / expected) == pytest.approx(1, abs=0.1)


def test_the_command_its_sidecar_its_plot_and_its_model(run):
    outputs = ("-o", "fit.csv", "--plot", "fit.svg", "--save-model", "model.parquet")
    done = run(*ENGEL, *THREE, "--bands", *outputs)
    assert done.code == 0
    assert "quantile regression of foodexp" in done.stderr
    table = pd.read_csv("fit.csv")
    assert list(table.columns[:6]) == ["income", "foodexp", *NAMES, "q_0.1_se"]
    sidecar = check_schema(json.loads(Path("fit.csv.json").read_text()))
    for row, name in zip(sidecar["quantiles"], NAMES, strict=True):
        errors = table.foodexp - table[name]
        close(row["check_loss"], np.mean(errors * (row["quantile"] - (errors < 0))))
        assert row["share_below"] == pytest.approx(row["quantile"], abs=0.03)
    assert "quantile 0.9" in Path("fit.svg").read_text()
    predicted = run("predict", "model.parquet", EXAMPLES / "engel.csv")
    assert "predicted" not in predicted.rows[0]
    for name in table.columns:
        close(predicted.numbers(name), table[name])
    assert run("predict", "model.parquet", EXAMPLES / "engel.csv", "-o", "new.csv").code == 0
    check_schema(json.loads(Path("new.csv.json").read_text()))
    run("table", "fit.csv.json").refused(1, "--quantile")


def test_groups_rows_left_out_and_python(run):
    data = pd.read_csv(EXAMPLES / "anes96.csv")
    given = {"y": "income", "x": "age", "quantile": [0.25, 0.75]}
    fit = pickle.loads(pickle.dumps(kernel_regression(data=data, by="vote", **given)))
    alone = kernel_regression(data=data, where="vote==1", **given)
    assert "fitted" not in alone
    close(fit["q_0.25"][data.vote == 1], alone["q_0.25"][data.vote == 1])
    close(fit.predict(data)["q_0.75"], fit["q_0.75"])
    assert "check_loss_0.25" in fit.table("summary")
    assert len(fit.plot().axes) == 2
    data.loc[0, "income"] = np.nan
    fit = kernel_regression(data=data, **given | {"x": "age,educ"})
    close(fit["q_0.25"][0], fit.predict(data[:1])["q_0.25"])
    assert len(fit.plot().axes) == 2


def test_too_few_rows_beyond_a_curve_are_a_warning():
    with pytest.warns(kernelts.KerneltsWarning, match="q_0.999.: with 100 rows"):
        kernel_regression(*sample(100)[:2], quantile=[0.5, 0.999])


@pytest.mark.parametrize(
    "given",
    [
        "--controls=log(income)",
        "--effects=e.csv",
        "--test",
        "--prediction-interval",
        "--uniform",
        "--derivative",
        "--one-sided",
        "--seasonal=4",
        "--whiten",
        "--curve=c.csv",
        "--family=gaussian",
        "--se=classical",
        "--kernel=fourth_order",
        "--bandwidth-method=gcv",
    ],
)
def test_options_of_a_mean_are_refused(run, given):
    run(*ENGEL, *THREE, given).refused(2, given.split("=")[0], "--quantile")


@pytest.mark.parametrize("levels", ["0", "1", "50", "0.5,0.5", "half", ""])
def test_impossible_quantiles_are_refused(run, levels):
    run(*ENGEL, "--quantile", levels).refused(2, "--quantile must be")


def test_other_refusals(run):
    run(*ENGEL, *THREE, "--level=0.9").refused(2, "--level", "--bands")
    run(*ENGEL, *THREE, "--plot=p.png", "--bins=5").refused(2, "--bins")
    run(*ENGEL, "-x", "log(income),sqrt(income)", *THREE).refused(2, "at most 2")
