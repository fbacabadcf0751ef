"""How often the smoother's default 95% bands and prediction intervals cover, at n = 1,000.

Usage: coverage_of_bands.py [replications]
"""

import sys
import warnings
from importlib.util import find_spec

import numpy as np

from bandwidths import MEANS, arma
from kernelts import kernel_regression

ROWS = 1000
# Its first and last points are the edges of the data.
GRID = np.linspace(-3, 3, 25)
# nprobust takes seconds for each sample, so it sees only the first few.
PEER_REPLICATIONS = 20


def heteroskedastic(rng, n):
    x = rng.uniform(-3, 3, n)
    return x, (0.25 + abs(x) / 6) * rng.standard_normal(n), None


def trend(rng, n):
    return np.linspace(-3, 3, n), 0.5 * arma(rng, n, [0.8], []), None


def clustered(rng, n):
    cluster = np.arange(n) % 40
    errors = 0.35 * (rng.standard_normal(40)[cluster] + rng.standard_normal(n))
    return rng.uniform(-3, 3, n), errors, cluster


def clustered_in_x(rng, n):
    """Each cluster spans a third of the range, or less at the edges."""
    _, errors, cluster = clustered(rng, n)
    x = np.linspace(-3, 3, 40)[cluster] + rng.uniform(-1, 1, n)
    return np.where(abs(x) > 3, np.sign(x) * 6 - x, x), errors, cluster


def skewed(rng, n):
    x = rng.uniform(-3, 3, n)
    return x, (0.1 + (x + 3) / 6) * (rng.exponential(size=n) - 1), None


def persistent(rng, n):
    return np.clip(1.3 * arma(rng, n, [0.9], []), -3, 3), 0.5 * arma(rng, n, [0.8], []), None


def peer_covers(x, y, cluster, truth):
    from nprobust import lprobust

    with warnings.catch_warnings(action="ignore"):
        estimate = lprobust(y, x, eval=GRID, cluster=cluster).Estimate
    margin = 1.96 * estimate["se.rb"]
    return np.mean(abs(estimate["tau.bc"] - truth) <= margin), 2 * margin.mean()


def bands(design, mean, replications):
    rng, truth, covered, rows, peer = np.random.default_rng(0), mean(GRID), [], [], []
    for replication in range(replications):
        x, errors, cluster = design(rng, ROWS)
        y = mean(x) + errors
        band = kernel_regression(x, y, x_test=GRID, cluster=cluster, bands=True, uniform=True)
        covered.append((band["lower"] <= truth) & (truth <= band["upper"]))
        uniform = ((band["uniform_lower"] <= truth) & (truth <= band["uniform_upper"])).all()
        widths = [band[f"{kind}upper"] - band[f"{kind}lower"] for kind in ("", "uniform_")]
        rows.append([uniform, *np.mean(widths, axis=1)])
        if (
            replication < PEER_REPLICATIONS
            and replications >= PEER_REPLICATIONS
            and find_spec("nprobust")
        ):
            peer.append(peer_covers(x, y, cluster, truth))
    by_point, (uniform, width, uniform_width) = np.mean(covered, axis=0), np.mean(rows, axis=0)
    theirs = "{:.1%}, {:.2f}".format(*np.mean(peer, axis=0)) if peer else "not run"
    pointwise = f"{by_point.mean():.1%} ({by_point.min():.1%} to {by_point.max():.1%}), {width:.2f}"
    return f"{pointwise} | {uniform:.1%}, {uniform_width:.2f} | {theirs}"


def prediction_intervals(design, replications):
    rng, covered = np.random.default_rng(0), []
    for _ in range(replications):
        (x, errors, cluster), (x_new, new_errors, _) = design(rng, ROWS), design(rng, ROWS)
        y, y_new = np.sin(x) + errors, np.sin(x_new) + new_errors
        result = kernel_regression(x, y, x_test=x_new, cluster=cluster, prediction_interval=True)
        covered.append(np.mean((result["pi_lower"] <= y_new) & (y_new <= result["pi_upper"])))
    return f"{np.mean(covered):.1%}"


def main(replications="500"):
    print("| Errors | Mean | Pointwise (worst to best point), width | Uniform, width | nprobust |")
    print("|---|---|---|---|---|")
    for design in (heteroskedastic, trend, clustered, clustered_in_x):
        for name in ("sin", "two sines"):
            cells = bands(design, MEANS[name], int(replications))
            print(f"| {design.__name__.replace('_', ' ')} | {name} | {cells} |", flush=True)
    print("\n| Errors | Prediction intervals |\n|---|---|")
    for design in (heteroskedastic, skewed, trend, persistent, clustered):
        covered = prediction_intervals(design, int(replications) // 5)
        print(f"| {design.__name__} | {covered} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
