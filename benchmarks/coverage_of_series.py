"""How the defaults fare on simulated series and panels: trends, a lagged y, and common shocks.

Usage: coverage_of_series.py [replications] [trends|lags|drift|panels|shuffles]...
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy.signal import fftconvolve, lfilter

import kernelts
from bandwidths import MEANS

warnings.simplefilter("ignore", kernelts.KerneltsWarning)
# Its first and last points are the edges of the data.
GRID = np.linspace(-3, 3, 13)
BURN_IN = 4000


def ar(rng, n, root):
    """With unit variance."""
    shocks = rng.standard_normal(n + BURN_IN)
    return lfilter([np.sqrt(1 - root**2)], [1, -root], shocks)[BURN_IN:]


def long_memory(rng, n, d):
    lags = np.arange(1, BURN_IN)
    impulse = np.r_[1, np.cumprod((lags - 1 + d) / lags)]
    series = fftconvolve(rng.standard_normal(n + BURN_IN), impulse / np.linalg.norm(impulse))
    return series[BURN_IN : BURN_IN + n]


ERRORS = {
    "independent": (400, lambda rng, n: rng.standard_normal(n)),
    "AR(0.5)": (100, lambda rng, n: ar(rng, n, 0.5)),
    "AR(0.8)": (200, lambda rng, n: ar(rng, n, 0.8)),
    "AR(0.95)": (200, lambda rng, n: ar(rng, n, 0.95)),
    "AR(0.99)": (2500, lambda rng, n: ar(rng, n, 0.99)),
    "AR(0.95) plus noise": (600, lambda rng, n: 0.7 * (ar(rng, n, 0.95) + rng.standard_normal(n))),
    "long memory, d = 0.3": (600, lambda rng, n: long_memory(rng, n, 0.3)),
}
TRENDS = {"line": lambda x: x / 3, "sin": MEANS["sin"], "two sines": MEANS["two sines"]}


def each_seed(work, replications):
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(work, range(replications), chunksize=10)))


def trend(errors, mean, seed):
    """At each point, the debiased fit's error and the band's half-width."""
    rows, draw = ERRORS[errors]
    x = np.linspace(-3, 3, rows)
    y = TRENDS[mean](x) + 0.5 * draw(np.random.default_rng(seed), rows)
    fit = kernelts.kernel_regression(x, y, x_test=GRID, bands=True, threads=1)
    return abs(fit["debiased"] - TRENDS[mean](GRID)), (fit["upper"] - fit["lower"]) / 2


def trends(replications):
    """Coverage, and the mean width over the fixed one that would just cover 95%."""
    print(f"| Errors | n | {' | '.join(TRENDS)} |\n|---|---|{'---|' * len(TRENDS)}")
    for errors, (rows, _) in ERRORS.items():
        cells = []
        for mean in TRENDS:
            error, half = each_seed(partial(trend, errors, mean), replications).transpose(1, 0, 2)
            needed = np.quantile(error, 0.95, axis=0).mean()
            cells.append(f"{np.mean(error <= half):.0%}, {half.mean() / needed:.1f}x")
        print(f"| {errors} | {rows:,} | {' | '.join(cells)} |", flush=True)


def with_lag(seed, level=0.0, root=0.9, rows=200):
    rng, y = np.random.default_rng(seed), np.zeros(rows + 1)
    level, root = np.broadcast_to(level, rows), np.broadcast_to(root, rows)
    y[0] = level[0] / (1 - root[0]) + rng.standard_normal() / np.sqrt(1 - root[0] ** 2)
    for t in range(rows):
        y[t + 1] = level[t] + root[t] * y[t] + rng.standard_normal()
    return np.arange(rows, dtype=float), y[1:], y[:-1]


def lag(seed):
    """Each model's estimate of the lag's coefficient, and whether its interval covers 0.9."""
    t, y, before = with_lag(seed)
    both, one = np.column_stack([t, before]), {"threads": 1}
    design = np.column_stack([np.ones(len(y)), both])
    (*_, slope), (squares,), *_ = np.linalg.lstsq(design, y)
    margin = 1.97 * np.sqrt(squares / (len(y) - 3) * np.linalg.inv(design.T @ design)[2, 2])
    partly = kernelts.partial_linear(t, y, before, **one)["coefficients"][0]
    varying = kernelts.varying_coef(t, y, before, bands=True, **one)
    smooth = kernelts.kernel_regression(both, y, derivative=True, bands=True, **one)
    krls = kernelts.krls(both, y, **one)["effects"][1]
    found = [
        (slope, slope - margin, slope + margin),
        (partly["estimate"], partly["lower"], partly["upper"]),
        [varying[f"coef_linear1{end}"] for end in ("", "_lower", "_upper")],
        [smooth[f"d_x2{end}"] for end in ("", "_lower", "_upper")],
        (krls["debiased"], krls["lower"], krls["upper"]),
    ]
    return [(np.mean(own), np.mean((low <= 0.9) & (high >= 0.9))) for own, low, high in found]


def lags(replications):
    print("| Model | Mean estimate of 0.9 | Coverage |\n|---|---|---|")
    names = ("least squares with a trend", "partial-linear", "varying-coef", "smooth", "krls")
    for name, (mean, covered) in zip(names, each_seed(lag, replications).mean(0), strict=True):
        print(f"| {name} | {mean:.3f} | {covered:.0%} |")


def drifting(seed):
    """The correlation of each estimated curve with the true one, and the lag's coefficient."""
    wave = np.sin(np.linspace(0, 2 * np.pi, 200))
    t, y, before = with_lag(seed, level=wave, root=0.5)
    partly = kernelts.partial_linear(t, y, before, threads=1)
    root = 0.5 + 0.4 * np.sin(np.linspace(0, 2 * np.pi, 400))
    t, y, before = with_lag(seed, root=root, rows=400)
    varying = kernelts.varying_coef(t, y, before, threads=1)
    return [
        np.corrcoef(partly["curve"], wave)[0, 1],
        partly["coefficients"][0]["estimate"],
        np.corrcoef(varying["coef_linear1"], root)[0, 1],
    ]


def drift(replications):
    intercept, root, coefficient = each_seed(drifting, replications).mean(0)
    print(
        f"A drifting intercept: correlation {intercept:.2f} with the truth, and {root:.2f} for 0.5"
    )
    print(f"A drifting coefficient: correlation {coefficient:.2f} with the truth")


# Units, periods, and the root of the common shocks, if there are any.
PANELS = [(20, 30, 0.0), (20, 30, 0.7), (20, 30, None), (5, 30, 0.0), (50, 12, 0.0), (50, 5, None)]


def panel(units, periods, root, seed, *, with_krls=True):
    """x and the errors each have a unit's effect, a common shock and an AR(0.5) part."""
    rng = np.random.default_rng(seed)

    def draw():
        common = 0.0 if root is None else ar(rng, periods, root)
        own = ar(rng, units * periods, 0.5).reshape(units, periods)
        return (own + 0.5 * rng.standard_normal((units, 1)) + common).ravel()

    def wave(year):
        return np.sin(4 * year / periods)

    def covers(found, truth):
        return np.mean((found["lower"] <= truth) & (truth <= found["upper"]))

    firm, year = np.divmod(np.arange(units * periods), periods)
    x, z, errors = draw(), draw(), draw()
    given = {"panel": firm, "time": year, "threads": 1}
    slopes = [
        kernelts.partial_linear(own, x + curve(own) + errors, x, **given)["coefficients"][0]
        for own, curve in ((z, np.sin), (year, wave))
    ]
    slopes += [kernelts.krls(x, x + errors, **given)["effects"][0]] if with_krls else []
    curves = [(x, np.sin, np.linspace(-1, 1, 3)), (year, wave, np.linspace(0, periods - 1, 5))]
    return [covers(own, 1) for own in slopes] + [
        covers(
            kernelts.kernel_regression(own, mean(own) + errors, x_test=at, bands=True, **given),
            mean(at),
        )
        for own, mean, at in curves
    ]


def panels(replications):
    models = "partial-linear | The same in time | krls | smooth | A trend"
    print(f"| Units | Periods | Common shocks | {models} |\n{'|---' * 8}|")
    for units, periods, root in PANELS:
        covered = each_seed(partial(panel, units, periods, root), replications).mean(0)
        shocks = "none" if root is None else f"AR({root})" if root else "independent"
        print(
            f"| {units} | {periods} | {shocks} | {' | '.join(f'{own:.0%}' for own in covered)} |",
            flush=True,
        )


def is_series(rows, root, is_sorted, seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=rows)
    x = np.sort(x) if is_sorted else x
    y = np.log(x) + x**0.5 * ar(rng, rows, root) * rng.standard_t(4, rows) ** (root == 0)
    return kernelts.kernel_regression(x, y, 1.0, threads=1)["arrangement"] == "series"


def shuffles(replications):
    """How often a file without dates is taken for a series."""
    print("| n | Errors | In random order of x | Sorted by x |\n|---|---|---|---|")
    for rows, root in [(30, 0), (100, 0), (1000, 0), (100, 0.5), (300, 0.3), (300, 0.8)]:
        count = replications * (1 if root else 50)
        shares = [each_seed(partial(is_series, rows, root, own), count).mean() for own in (0, 1)]
        print(
            f"| {rows} | {f'AR({root})' if root else 'independent'} "
            f"| {shares[0]:.2%} | {shares[1]:.2%} |"
        )


if __name__ == "__main__":
    count, *names = sys.argv[1:] or ["400"]
    for study in (trends, lags, drift, panels, shuffles):
        if study.__name__ in names or not names:
            study(int(count))
