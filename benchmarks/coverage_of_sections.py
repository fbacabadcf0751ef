"""How the defaults fare on simulated cross-sections: shared and skewed x, links, and an index.

Usage: coverage_of_sections.py [replications] [curves|families|probits|minima|costs]...
"""

import sys
import time
import warnings
from functools import cache, partial

import numpy as np
from scipy.special import expit, ndtr, ndtri

import kernelts
import pairs
from coverage_of_series import each_seed

warnings.simplefilter("ignore", kernelts.KerneltsWarning)
# The 1st to the 99th percentile of a standard normal.
NORMAL = ndtri(np.linspace(0.01, 0.99, 15))
ONE = {"threads": 1}


def covers(found, truth, prefix=""):
    return (found[f"{prefix}lower"] <= truth) & (truth <= found[f"{prefix}upper"])


def shared(seed):
    rng = np.random.default_rng(seed)
    school = rng.permutation(np.repeat(np.arange(150), 20))
    x = rng.standard_normal(150)[school]
    y = np.sin(x) + 0.5 * rng.standard_normal(150)[school] + rng.standard_normal(len(x))
    fit = kernelts.kernel_regression(x, y, x_test=NORMAL, bands=True, **ONE)
    return covers(fit, np.sin(NORMAL))


def skewed(seed, mean=np.log):
    rng, at = np.random.default_rng(seed), np.exp(NORMAL)
    x = rng.lognormal(size=500)
    y = mean(x) + 0.5 * rng.standard_normal(500)
    return covers(kernelts.kernel_regression(x, y, x_test=at, bands=True, **ONE), mean(at))


def far_moderators(seed):
    rng, at = np.random.default_rng(seed), np.exp(NORMAL[1:-1])
    z, a = np.r_[rng.lognormal(size=195), rng.uniform(30, 100, 5)], rng.standard_normal(200)
    y = np.sin(np.minimum(z, 5)) * a + 0.5 * rng.standard_normal(200)
    fit = kernelts.varying_coef(z, y, a, x_test=at, linear_test=0 * at, bands=True, **ONE)
    return covers(fit, np.sin(np.minimum(at, 5)), "coef_linear1_")


def curves(replications):
    designs = {
        "150 groups that share x, with effects of their own": shared,
        "Lognormal x, mean log x": skewed,
        "Lognormal x, mean √x": partial(skewed, mean=np.sqrt),
        "`varying-coef` in a lognormal moderator with five far rows": far_moderators,
    }
    print("| Design | Coverage | At the worst point |\n|---|---|---|")
    for name, design in designs.items():
        covered = each_seed(design, replications).mean(0)
        print(f"| {name} | {covered.mean():.0%} | {covered.min():.0%} |", flush=True)


# The family, the rows, the level of the linear predictor, and the spread of cluster effects.
FAMILIES = {
    "Binary": ("binomial", 500, 0.0, 0.0),
    "Binary, 3% events": ("binomial", 1000, -4.0, 0.0),
    "Counts": ("poisson", 500, 0.5, 0.0),
    "Counts, mostly zero": ("poisson", 500, -2.5, 0.0),
    "Counts, overdispersed in 50 clusters": ("poisson", 500, 0.5, 0.5),
}


def linked(name, seed):
    (family, rows, level, spread), rng = FAMILIES[name], np.random.default_rng(seed)
    mean = expit if family == "binomial" else np.exp
    slope = (lambda eta: expit(eta) * expit(-eta)) if family == "binomial" else np.exp
    z, a, cluster = rng.uniform(-2, 2, rows), rng.standard_normal(rows), np.arange(rows) % 50
    effects = np.exp(spread * rng.standard_normal(50) - spread**2 / 2)[cluster]
    given = {"family": family, **ONE} | ({"cluster": cluster} if spread else {})

    def draw(eta):
        return (
            rng.binomial(1, mean(eta)) if family == "binomial" else rng.poisson(mean(eta) * effects)
        )

    at, eta = np.linspace(-2, 2, 9), level + np.sin(1.5 * z)
    curve, y, both = {"x_test": at, "bands": True, **given}, draw(eta), draw(eta + 0.5 * a)
    smooth, truth = (
        kernelts.kernel_regression(z, y, derivative=True, **curve),
        level + np.sin(1.5 * at),
    )
    x = np.column_stack([z, a])
    index = kernelts.single_index(x, draw(level + 1.5 * np.tanh(z + 0.5 * a)), **given)
    return [
        covers(smooth, mean(truth)).mean(),
        covers(smooth, slope(truth) * 1.5 * np.cos(1.5 * at), "d_x1_").mean(),
        covers(kernelts.kernel_ridge(z, y, **curve), mean(truth)).mean(),
        covers(kernelts.krls(x, both, **given)["effects"][1], 0.5 * slope(eta + 0.5 * a).mean()),
        covers(kernelts.partial_linear(z, both, a, **given)["coefficients"][0], 0.5),
        covers(index["coefficients"][1], 0.5),
    ]


def families(replications):
    print(
        f"| y | smooth | Its slope | ridge | krls | partial-linear | single-index |\n{'|---' * 7}|"
    )
    for name in FAMILIES:
        covered = each_seed(partial(linked, name), replications).mean(0)
        print(f"| {name} | {' | '.join(f'{own:.0%}' for own in covered)} |", flush=True)


@cache
def mortgages():
    """HMDA's regressors, and the coefficients of a probit of denial on them, with the constant."""
    table = pairs.table("AER", "HMDA").replace({"no": 0, "yes": 1})
    x = table[["pirat", "lvrat", "chist", "phist", "insurance", "afam"]].to_numpy(float)
    design, y, slopes = (
        np.column_stack([x, np.ones(len(x))]),
        table["deny"].to_numpy(float),
        np.zeros(7),
    )
    for _ in range(25):
        eta = np.clip(design @ slopes, -6, 6)
        density, spread = (
            np.exp(-(eta**2) / 2) / np.sqrt(2 * np.pi),
            np.sqrt(ndtr(eta) * ndtr(-eta)),
        )
        slopes += np.linalg.lstsq(design * (density / spread)[:, None], (y - ndtr(eta)) / spread)[0]
    return x, slopes


def probit(family, seed):
    x, slopes = mortgages()
    y = np.random.default_rng(seed).binomial(1, ndtr(x @ slopes[:-1] + slopes[-1]))
    found = kernelts.single_index(x, y, family=family, **ONE)["coefficients"][1:]
    return [covers(own, truth) for own, truth in zip(found, slopes[1:-1] / slopes[0], strict=True)]


def probits(replications):
    for family in ("binomial", "gaussian"):
        covered = each_seed(partial(probit, family), replications).mean(0)
        print(
            f"A probit on HMDA's regressors, {family}: {', '.join(f'{own:.0%}' for own in covered)}"
        )


def minimum(seed):
    """Whether the index is near the truth, and whether another order of the columns agrees."""
    rng = np.random.default_rng(seed)
    x, slopes = rng.standard_normal((150, 3)), np.array([1, 0.5, -0.7])
    y = np.sin(2 * x @ slopes) + 0.3 * rng.standard_normal(150)
    found = []
    for order in ([0, 1, 2], [2, 0, 1]):
        fit = kernelts.single_index(x[:, order], y, **ONE)
        own = np.array([row["estimate"] for row in fit["coefficients"]])[np.argsort(order)]
        found.append(own / own[0])
    return abs(found[0] - slopes).max() < 0.2, abs(found[0] - found[1]).max() < 1e-3


def minima(replications):
    near, same = each_seed(minimum, replications).mean(0)
    print(f"A wavy link: {near:.1%} near the truth, {same:.1%} the same in another order")


def costs(_):
    """The time of a default fit under each link, over that of least squares on the same y."""
    fits = {
        "smooth": lambda x, y, **own: kernelts.kernel_regression(x[:, 0], y, **own),
        "smooth in two": lambda x, y, **own: kernelts.kernel_regression(x[:, :2], y, **own),
        "partial-linear": lambda x, y, **own: kernelts.partial_linear(x[:, 0], y, x[:, 1:], **own),
        "single-index": kernelts.single_index,
        "ridge": kernelts.kernel_ridge,
        "krls": kernelts.krls,
    }

    def seconds(fit, *arguments, **options):
        start = time.process_time()
        fit(*arguments, **options, **ONE)
        return time.process_time() - start

    print("| Model | n | binomial | poisson |\n|---|---|---|---|")
    for (name, fit), rows in ((own, rows) for own in fits.items() for rows in (800, 2000, 6000)):
        rng = np.random.default_rng(0)
        x = rng.standard_normal((rows, 4))
        eta = np.sin(x[:, 0]) + 0.5 * x[:, 1] - 1
        ys = {"binomial": rng.binomial(1, expit(eta)), "poisson": rng.poisson(np.exp(eta))}
        ratios = [seconds(fit, x, y, family=own) / seconds(fit, x, y) for own, y in ys.items()]
        print(f"| {name} | {rows:,} | {ratios[0]:.1f} | {ratios[1]:.1f} |", flush=True)


if __name__ == "__main__":
    count, *names = sys.argv[1:] or ["300"]
    for study in (curves, families, probits, minima, costs):
        if study.__name__ in names or not names:
            study(int(count))
