"""The additive model's coverage, and its error and time beside those of R's mgcv.

python benchmarks/additive.py [coverage|error|speed] [SAMPLES]
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit, ndtr

import kernelts
import mgcv

CURVES = (
    lambda u: np.sin(2 * np.pi * u),
    lambda u: 4 * (u - 0.5) ** 2,
    lambda u: u,
    lambda u: np.exp(-40 * (u - 0.5) ** 2),
)
# Gu and Wahba's, as in mgcv's own examples.
GU_WAHBA = (
    lambda u: 2 * np.sin(np.pi * u),
    lambda u: np.exp(2 * u),
    lambda u: 0.2 * u**11 * (10 * (1 - u)) ** 6 + 10 * (10 * u) ** 3 * (1 - u) ** 10,
    lambda u: 0 * u,
)
ROWS, CLUSTERS = 500, 50


def correlated(rng, rows, width, correlation):
    shared, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, width))
    return np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own


def persistent(values, rho):
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], values, axis=0)


def design(name, rng):
    """Regressors from 0 to 1, errors, and what the fit is told."""
    z, errors, told = correlated(rng, ROWS, 4, 0.5), rng.normal(size=ROWS), {}
    groups = np.arange(ROWS) * CLUSTERS // ROWS
    if name.startswith("AR"):
        z, errors = persistent(z, 0.7), persistent(errors, 0.7)
    if name.startswith("clustered"):
        # One regressor varies only between the clusters, and the others partly.
        shares = np.array([0.5, 1, 0.5, 0.5])
        z = np.sqrt(1 - shares) * z + np.sqrt(shares) * correlated(rng, CLUSTERS, 4, 0.5)[groups]
        errors = (errors + rng.normal(size=CLUSTERS)[groups]) / np.sqrt(2)
        told = {"cluster": groups}
    u = ndtr(z)
    if name.endswith("trend"):
        u[:, 0] = np.linspace(0, 1, ROWS)
    if name == "heteroskedastic":
        errors *= 0.3 + 1.4 * u[:, 0]
    return u, 0.5 * errors, told


def coverage(samples):
    print("| Errors | Sine | Parabola | Line | Bump | Fit |\n|---|---|---|---|---|---|")
    names = ("independent", "heteroskedastic", "AR(0.7)", "AR(0.7), trend", "clustered", "binary")
    for name in names:
        hits = []
        for seed in range(samples):
            rng = np.random.default_rng(seed)
            u, errors, told = design(name, rng)
            parts = [curve(x) - curve(x).mean() for curve, x in zip(CURVES, u.T, strict=True)]
            mean, y = sum(parts), sum(parts) + errors
            if name == "binary":
                mean, told = expit(mean), {"family": "binomial"}
                y = 1.0 * (rng.random(ROWS) < mean)
            fit = kernelts.additive(u, y, bands=True, **told)
            truths = zip([*(f"f_x{at}_" for at in range(1, 5)), ""], [*parts, mean], strict=True)
            hits.append(
                [np.mean((fit[f"{a}lower"] <= b) & (b <= fit[f"{a}upper"])) for a, b in truths]
            )
        print(f"| {name} |", *(f"{100 * own:.1f}% |" for own in np.mean(hits, axis=0)), flush=True)


def sample(curves, rows, correlation, noise, seed):
    rng = np.random.default_rng(seed)
    u = ndtr(correlated(rng, rows, len(curves), correlation))
    mean = sum(curve(x) for curve, x in zip(curves, u.T, strict=True))
    frame = pd.DataFrame(u).add_prefix("x")
    return frame.assign(y=mean + noise * rng.normal(size=rows), truth=mean, seed=seed)


def fit_of(frame, **options):
    return kernelts.additive(frame.filter(like="x"), frame["y"], **options)


def formula(frame):
    return "y ~ " + " + ".join(f"s({name})" for name in frame.filter(like="x"))


def error(samples):
    print("| Curves | Rows | Correlation | Default | `--degree 2` |\n|---|---|---|---|---|")
    for name, *case in (
        ("Gu and Wahba's", GU_WAHBA, 400, 0.5, 2),
        ("Gu and Wahba's", GU_WAHBA, 2000, 0.8, 2),
        ("As above", CURVES, 300, 0.5, 0.5),
        ("As above", CURVES, 1000, 0.8, 0.5),
        ("As above", CURVES, 5000, 0.5, 0.3),
    ):
        frames = [sample(*case, seed) for seed in range(samples)]
        of_one = f"mean((fitted(gam({formula(frames[0])}, data = q, method = 'REML')) - q$truth)^2)"
        theirs = mgcv.run(pd.concat(frames), f"sapply(split(d, d$seed), function(q) {of_one})")
        ratios = [
            np.mean([(fit_of(own, degree=degree)["fitted"] - own["truth"]) ** 2 for own in frames])
            / np.mean(theirs or np.nan)
            for degree in (1, 2)
        ]
        print(f"| {name} | {case[1]:,} | {case[2]} |", *(f"{own:.2f} |" for own in ratios))


def speed(repeats):
    frame = sample([CURVES[at % 4] for at in range(10)], 100_000, 0.5, 1, 0)
    timed = f"system.time(bam({formula(frame)}, data = d, discrete = TRUE))[['user.self']]"
    theirs = min(mgcv.run(frame, f"replicate({repeats}, {timed})") or [np.nan])
    print(f"bam(discrete = TRUE): {theirs:.2f} s of one core")
    for options in ({}, {"bands": True}):
        times = []
        for _ in range(repeats):
            start = time.process_time()
            fit_of(frame, threads=1, **options)
            times.append(time.process_time() - start)
        print(f"additive{', with bands' * bool(options)}: {min(times):.2f} s")


if __name__ == "__main__":
    PARTS = {"coverage": (coverage, 100), "error": (error, 20), "speed": (speed, 2)}
    for part in sys.argv[1:2] or PARTS:
        run, count = PARTS[part]
        run(int(sys.argv[2]) if len(sys.argv) > 2 else count)
