"""How near each selector comes to the best fixed bandwidth, with and without correlated errors.

A score is the mean squared error of the fit over that of the best single bandwidth for the design.
Usage: bandwidths.py [replications] [main|other|sharp]
"""

import sys
import warnings
from itertools import product

import numpy as np

from kernelts import KerneltsWarning, kernel_regression

warnings.simplefilter("ignore", KerneltsWarning)
SD = 0.5
SELECTORS = {
    "auto": {},
    "block auto": {"block": "auto"},
    "block_cv": {"bandwidth_method": "block_cv"},
    "loo_cv": {"bandwidth_method": "loo_cv"},
}
MEANS = {
    "sin": np.sin,
    "two sines": lambda x: np.sin(x) + 0.8 * np.sin(3 * x),
    "bump": lambda x: x / 3 + 2 * np.exp(-2 * x**2),
    "cubic": lambda x: (x / 2) ** 3,
    "fast": lambda x: 2 * np.sin(5 * x),
    "jump": lambda x: 4.0 * (x > 0),
    "spike": lambda x: 7 * np.exp(-((x / 0.06) ** 2)),
    "doppler": lambda x: np.sqrt(9 - x**2) * np.sin(12.6 * np.pi / (x + 3.3)),
}
# Autoregressive and moving-average coefficients.
ERRORS = {
    "independent": ([], []),
    **{f"AR({rho})": ([rho], []) for rho in (-0.4, 0.3, 0.5, 0.7, 0.8, 0.9)},
    "MA(2)": ([], [0.8, 0.6]),
    "AR(2)": ([1.1, -0.4], []),
    "ARMA(1,1)": ([0.8], [-0.4]),
    "seasonal": ([0.4, *[0] * 10, 0.5, -0.2], []),
}
MAIN = [
    *product(
        [400], ["time"], ["independent", "AR(-0.4)", "AR(0.5)", "AR(0.8)", "AR(0.9)", "MA(2)"]
    ),
    *product([400], ["persistent", "independent"], ["independent", "AR(0.8)"]),
]
OTHER = [
    *product([150, 1500], ["time"], ["independent", "AR(0.3)", "AR(0.7)"]),
    *product([600], ["time"], ["AR(2)", "ARMA(1,1)", "seasonal"]),
    (1000, "persistent", "AR(0.9)"),
]
SHARP = list(product([400, 1500], ["time"], ["independent", "AR(0.5)"]))
DESIGNS = {
    "main": list(product(["sin", "two sines"], MAIN)),
    "other": list(product(["bump", "cubic", "fast"], OTHER)),
    "sharp": list(product(["jump", "spike", "doppler"], SHARP)),
}


def arma(rng, n, ar, ma):
    """With unit variance."""
    length = n + 400
    impulse = np.zeros(400)
    impulse[: len(ma) + 1] = [1, *ma]
    for t in range(1, len(impulse)):
        impulse[t] += sum(a * impulse[t - lag] for lag, a in enumerate(ar[:t], start=1))
    series = np.convolve(rng.standard_normal(length), impulse)[400:length]
    return series / np.linalg.norm(impulse)


def regressor(rng, n, kind):
    if kind == "persistent":
        x = arma(rng, n, [0.95], [])
        return 6 * (x - x.min()) / np.ptp(x) - 3
    return np.linspace(-3, 3, n) if kind == "time" else rng.uniform(-3, 3, n)


def scores(mean, n, kind, errors, replications):
    rng = np.random.default_rng(0)
    fixed = [{"bandwidth": h} for h in np.geomspace(0.003, 3, 53)]
    losses = np.zeros(len(SELECTORS) + len(fixed))
    for _ in range(replications):
        x = regressor(rng, n, kind)
        truth = MEANS[mean](x)
        y = truth + SD * arma(rng, n, *ERRORS[errors])
        for index, options in enumerate([*SELECTORS.values(), *fixed]):
            fit = kernel_regression(x, y, threads=1, **options)
            losses[index] += np.mean((fit["fitted"] - truth) ** 2)
    return losses[: len(SELECTORS)] / losses[len(SELECTORS) :].min()


def main(replications="200", *groups):
    for group in groups or DESIGNS:
        print(f"\n| Mean | n | x | Errors | {' | '.join(SELECTORS)} |")
        print("|---" * (4 + len(SELECTORS)) + "|")
        table = []
        for mean, design in DESIGNS[group]:
            table.append(scores(mean, *design, int(replications)))
            cells = [mean, *map(str, design), *(f"{score:.2f}" for score in table[-1])]
            print(f"| {' | '.join(cells)} |", flush=True)
        totals = {"geometric mean": np.exp(np.log(table).mean(0)), "worst": np.max(table, 0)}
        for name, row in totals.items():
            print(f"| {name} | | | | {' | '.join(f'{score:.3f}' for score in row)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
