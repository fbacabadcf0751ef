"""`kernelts rd` beside the packages rdrobust and rddensity.

Usage: discontinuity.py [replications] [senate] [serial] [weak] [speed]
"""

import sys
import time
import warnings

import numpy as np
from rddensity import rddensity
from rdrobust import rdrobust, rdrobust_RDsenate

import kernelts
from bandwidths import arma

KEYS = ("estimate", "debiased", "se", "debiased_se", "lower", "upper", "h_left", "b_left")


def figures(peer):
    return [*peer.Estimate.iloc[0], *peer.ci.iloc[2], *peer.bws.iloc[:, 0]]


def senate(_):
    data, controls = rdrobust_RDsenate(), ["presdemvoteshlag1", "demvoteshlag1"]
    cases = {
        "defaults": ({}, {}),
        "--method cerrd": ({"method": "cerrd"}, {"bwselect": "cerrd"}),
        "--method msetwo": ({"method": "msetwo"}, {"bwselect": "msetwo"}),
        "--kink": ({"kink": True}, {"deriv": 1}),
        "--controls": ({"controls": controls}, {"covs": data[controls]}),
        "--cluster": ({"cluster": "state"}, {"cluster": data.state.factorize()[0]}),
        "--weights": ({"weights": "population"}, {"weights": data.population}),
    }
    print("| Options | Bandwidth | Estimate | Interval | Largest relative difference |")
    print("|---|---|---|---|---|")
    for name, (own, theirs) in cases.items():
        fit = kernelts.rd(data=data, y="vote", x="margin", cutoff=0, **own)
        peer = figures(rdrobust(data.vote, data.margin, **theirs))
        gap = max(abs(fit[key] / value - 1) for key, value in zip(KEYS, peer, strict=True))
        cells = "{h_left:.3f} | {estimate:.3f} | {lower:.3f} to {upper:.3f}".format(**fit)
        print(f"| {name} | {cells} | {gap:.0e} |")
    [own, *_] = kernelts.rd(data=data, y="vote", x="margin", cutoff=0, checks=True)["checks"]
    peer = rddensity(data.margin, bino_flag=False).test["p_jk"]
    print(f"\nThe density test's p-value is {own['p_value']:.8f}, and rddensity's {peer:.8f}.")


def serial(replications):
    print("| Rows | Errors | kernelts | rdrobust | Squared error, over rdrobust's |")
    print("|---|---|---|---|---|")
    for rows, rho in ((500, 0.7), (500, 0.0), (500, 0.3), (500, 0.9), (100, 0.7)):
        t, found = np.arange(rows) - rows // 2, []
        mean = np.sin(6 * t / rows) + (2 * t / rows) ** 2 + (t >= 0)
        for seed in range(replications):
            y = mean + arma(np.random.default_rng(seed), rows, [rho], [])
            fit, peer = kernelts.rd(t, y, 0), dict(zip(KEYS, figures(rdrobust(y, t)), strict=True))
            found.append(
                [
                    [own["lower"] <= 1 <= own["upper"], (own["estimate"] - 1) ** 2]
                    for own in (fit, peer)
                ]
            )
        (own, error), (theirs, their_error) = np.mean(found, axis=0)
        errors = f"AR({rho})" if rho else "independent"
        print(f"| {rows} | {errors} | {own:.0%} | {theirs:.0%} | {error / their_error:.2f} |")


def weak(replications):
    print("| Jump of the treatment | Warned | kernelts | rdrobust |\n|---|---|---|---|")
    for jump in (0.05, 0.2, 0.5, 1, 2):
        found = []
        for seed in range(replications):
            rng = np.random.default_rng(seed)
            x, (first, second) = rng.uniform(-1, 1, 1000), rng.normal(size=(2, 1000))
            treatment = jump * (x >= 0) + first
            y = x + treatment + 0.95 * first + np.sqrt(1 - 0.95**2) * second
            fit = kernelts.rd(x, y, 0, fuzzy=treatment)
            low, high = rdrobust(y, x, fuzzy=treatment).ci.iloc[2]
            found.append(
                [bool(fit["warnings"]), fit["lower"] <= 1 <= fit["upper"], low <= 1 <= high]
            )
        print(f"| {jump} | " + " | ".join(f"{own:.0%}" for own in np.mean(found, axis=0)) + " |")


def speed(_):
    rng, rows = np.random.default_rng(0), 1_000_000
    x, controls, school = (
        rng.uniform(-1, 1, rows),
        rng.normal(size=(rows, 2)),
        rng.integers(0, 1000, rows),
    )
    treatment = 1.0 * (rng.random(rows) < 0.2 + 0.6 * (x >= 0))
    y = np.sin(3 * x) + treatment + controls[:, 0] + rng.normal(size=rows)
    cases = {
        "Sharp": ({}, {}),
        "Fuzzy, two controls": (
            {"fuzzy": treatment, "controls": controls},
            {"fuzzy": treatment, "covs": controls},
        ),
        "1,000 clusters": ({"cluster": school}, {"cluster": school}),
    }
    print("| A million rows | kernelts | rdrobust | Ratio | Difference |\n|---|---|---|---|---|")
    # Neither package's imports should count.
    kernelts.rd(x[:1000], y[:1000], 0), rdrobust(y[:1000], x[:1000])
    for name, (own, theirs) in cases.items():
        start = time.perf_counter()
        fit = kernelts.rd(x, y, 0, **own)
        middle = time.perf_counter()
        peer = figures(rdrobust(y, x, **theirs))
        first, second = middle - start, time.perf_counter() - middle
        gap = max(abs(fit[key] / value - 1) for key, value in zip(KEYS, peer, strict=True))
        print(f"| {name} | {first:.2f} s | {second:.1f} s | {second / first:.0f} | {gap:.0e} |")


def main(replications="500", *parts):
    warnings.simplefilter("ignore")
    for part in (senate, serial, weak, speed):
        if not parts or part.__name__ in parts:
            part(int(replications))
            print(flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
