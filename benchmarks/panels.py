"""Fixed effects, average effects and tests: coverage, size, power and time.

Usage: panels.py bands|effects|tests [replications] [part of a row's name]
       panels.py speed, which needs pyfixest
"""

import resource
import sys
import time
import warnings
from functools import partial

import numpy as np
import polars as pl

from bandwidths import arma
from kernelts import (
    kernel_regression,
    kernel_ridge,
    krls,
    partial_linear,
    single_index,
    varying_coef,
)

UNITS, PERIODS = 50, 10
ROWS = UNITS * PERIODS


def panel(rng, between=1.0, units=UNITS, periods=PERIODS):
    """The effects of units are correlated with x and with a, and errors are AR(0.5) in each."""
    unit, period = np.divmod(np.arange(units * periods), periods)
    effect, shock = rng.normal(size=units)[unit], rng.normal(size=periods)[period]
    x, a, errors = rng.normal(size=(3, units, periods))
    for own in range(1, periods):
        errors[:, own] = 0.5 * errors[:, own - 1] + 0.75**0.5 * errors[:, own]
    x = (between * effect + x.ravel()) / np.hypot(between, 1)
    a = a.ravel() + effect / 2 + np.cos(x)
    columns = {"unit": unit, "year": 2000 + period, "x": x, "a": a}
    return columns, 2 * effect + shock, errors.ravel() / 2


def covers(fit, prefix, truth):
    return np.mean((fit[f"{prefix}lower"] <= truth) & (truth <= fit[f"{prefix}upper"]))


def band(model, rng, between=1.0, **options):
    """On a grid, at the rows, and for the coefficient or the average slope."""
    columns, effects, errors = panel(rng, between)
    x, a, is_varying = columns["x"], columns["a"], model is varying_coef
    slope = (lambda at: 1 + np.sin(at)) if is_varying else np.ones_like
    mean = np.sin(1.5 * x) + slope(x) * a + effects
    data = pl.DataFrame(columns | {"y": mean + errors})
    given = {"data": data, "y": "y", "x": "x", "absorb": "unit,year", "bands": True} | options
    given["threads"] = 1
    grid = model(grid=21, effects=True, **given)
    at = grid.table()["x"].to_numpy()
    rows = {row["term"]: row for row in grid["effects"]}
    averages = [covers(rows["x"], "", (1.5 * np.cos(1.5 * x) + is_varying * np.cos(x) * a).mean())]
    averages.append(covers(rows["a"], "", slope(x).mean()))
    if is_varying:
        return covers(grid, "coef_a_", slope(at)), np.nan, *averages
    curve = np.sin(1.5 * at) + (a + effects).mean()
    return covers(grid, "", curve), covers(model(**given), "", mean), *averages


def section(rng, errors):
    """Three regressors and the errors, with the options that say how rows depend on one another."""
    if errors == "AR(0.7)":
        return [arma(rng, ROWS, [0.7], []) for _ in range(4)], {"in_order": True}
    x, a, b, noise = values = rng.normal(size=(4, ROWS))
    if errors == "heteroskedastic":
        return [x, a, b, noise * (0.4 + 0.6 * abs(x))], {}
    shared = rng.normal(size=(4, UNITS)).repeat(PERIODS, axis=1)
    return (values + shared) / 2**0.5, {"cluster": "unit"}


def fitted(model, values, y, options):
    x, a, b = values
    columns = {"x": x, "a": a, "b": b, "d": 1.0 * (b > 0), "t": np.linspace(-2, 2, ROWS), "y": y}
    data = pl.DataFrame(columns | {"unit": np.arange(ROWS) // PERIODS})
    return model(data=data, y="y", threads=1, **options)


def average(model, mean, rng, errors, **options):
    """Against the population's averages, from a million draws."""
    (*values, noise), about_rows = section(rng, errors)
    y = mean(*values)
    y = rng.random(ROWS) < y if options.get("family") == "binomial" else y + noise / 2
    fit = fitted(model, values, y, options | about_rows | {"effects": True})
    return [covers(row, "", truth_of(mean, row["term"][0])) for row in fit["effects"]]


TRUTHS = {}


def truth_of(mean, term):
    if (mean, term) not in TRUTHS:
        x, a, b = np.random.default_rng(0).normal(size=(3, 10**6))
        moved = {"x": (1e-4, 0), "a": (0, 1e-4)}.get(term)
        change = mean(x, a, 1) - mean(x, a, -1)
        if moved:
            change = (mean(x + moved[0], a + moved[1], b) - mean(x, a, b)) / 1e-4
        TRUTHS[mean, term] = change.mean()
    return TRUTHS[mean, term]


def curve(x, *_):
    return np.sin(2 * x) + np.exp(x / 2)


def partly(x, a, b):
    return curve(x) + a + (b > 0) / 2


def crossed(x, a, b):
    return curve(x) + a * (1 + np.sin(x)) + (b > 0) * (1 + x) / 2


def index(x, a, b):
    return 2 * np.tanh((x + a / 2 - (b > 0)) / 2)


def chance(x, a, b):
    return 1 / (1 + np.exp(-np.sin(x) - a / 2 - (b > 0) + 0.5))


def rejects(model, term, null, mean, rng, errors, **options):
    """Under the null, and with a departure of a third of the errors' standard deviation."""
    (*values, noise), about_rows = section(rng, errors)
    along = np.linspace(-2, 2, ROWS) if options["x"] == "t" else values[0]
    outcomes = []
    for size in (0, 1 / 3):
        y = mean(along, values[1], size) + noise
        tests = fitted(model, values, y, options | about_rows | {"test": True, "bandwidth": 1})[
            "tests"
        ]
        outcomes += [
            row["p_value"] < 0.05 for row in tests if (row["term"], row["null"]) == (term, null)
        ]
    return outcomes


def bent(x, a, size):
    return x + a + size * 2**0.5 * np.cos(2 * x)


def drifting(x, a, size):
    return np.sin(x) + a * (1 + size * 2**0.5 * np.sin(x))


def idle(x, a, size):
    return np.sin(2 * x) + size * (a + a**2) / 3**0.5


BANDS = {
    "smooth": partial(band, kernel_regression, controls="a"),
    "smooth, clustered": partial(band, kernel_regression, controls="a", cluster="unit"),
    "smooth, 6% of x within": partial(band, kernel_regression, controls="a", between=4),
    "partial-linear": partial(band, partial_linear, linear="a"),
    "varying-coef": partial(band, varying_coef, linear="a"),
    "ridge": partial(band, kernel_ridge, controls="a"),
    "krls, 6% of x within": partial(band, krls, controls="a", between=4),
}
EFFECTS = {
    "smooth: x": partial(average, kernel_regression, curve, x="x"),
    "smooth: x, a, d": partial(average, kernel_regression, crossed, x="x,a,d"),
    "smooth, controls": partial(average, kernel_regression, partly, x="x", controls="a,d"),
    "smooth, binomial": partial(
        average, kernel_regression, chance, x="x", controls="a,d", family="binomial"
    ),
    "partial-linear": partial(average, partial_linear, partly, x="x", linear="a,d"),
    "varying-coef": partial(average, varying_coef, crossed, x="x", linear="a,d"),
    "single-index": partial(average, single_index, index, x="x,a,d"),
    "ridge": partial(average, kernel_ridge, crossed, x="x,a,d"),
}
TESTS = {
    "linear": partial(rejects, partial_linear, "x", "linear", bent, x="x", linear="a"),
    "linear, in time": partial(rejects, partial_linear, "t", "linear", bent, x="t", linear="a"),
    "constant": partial(rejects, varying_coef, "a", "constant", drifting, x="x", linear="a"),
    "constant, in time": partial(
        rejects, varying_coef, "a", "constant", drifting, x="t", linear="a"
    ),
    "zero": partial(rejects, kernel_regression, "a", "zero", idle, x="x,a"),
    "zero, absorbed": partial(
        rejects, kernel_regression, "a", "zero", idle, x="x,a", absorb="unit"
    ),
}


def shares(design, replications, **options):
    draws = [design(np.random.default_rng(seed), **options) for seed in range(replications)]
    return ", ".join(f"{own:.1%}" for own in np.mean(draws, axis=0) if own == own)


def speed():
    columns, effects, errors = panel(np.random.default_rng(0), units=100_000, periods=20)
    y = np.sin(1.5 * columns["x"]) + columns["a"] + effects + errors
    data = pl.DataFrame(columns | {"y": y}).sample(10**6, seed=0).sort("unit", "year")
    given = {"data": data, "y": "y", "x": "x", "absorb": "unit,year", "cluster": "unit"}
    jobs = {
        "smooth": partial(kernel_regression, **given),
        "partial-linear": partial(partial_linear, linear="a", **given),
    }
    times = {name: timed(job) for name, job in jobs.items()}
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")
    import pyfixest

    linear = partial(pyfixest.feols, "y ~ x + a | unit + year", data.to_pandas(), {"CRV1": "unit"})
    peer = min(timed(linear) for _ in range(2))
    for name, own in times.items():
        print(f"| {name} | {own:.1f} s | {peer:.2f} s | {own / peer:.1f} |")


def timed(job):
    start = time.process_time()
    job()
    return time.process_time() - start


def main(study, replications="300", part=""):
    warnings.simplefilter("ignore")
    if study == "speed":
        return speed()
    kinds = [{"errors": own} for own in ("heteroskedastic", "AR(0.7)", "clustered")]
    for name, design in {"bands": BANDS, "effects": EFFECTS, "tests": TESTS}[study].items():
        if part in name:
            cells = (
                shares(design, int(replications), **own)
                for own in ([{}] if study == "bands" else kinds)
            )
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
