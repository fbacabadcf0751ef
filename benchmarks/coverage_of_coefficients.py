"""How often the semiparametric models' default 95% intervals cover, at n = 1,000.

Usage: coverage_of_coefficients.py [replications]
"""

import sys

import numpy as np

from bandwidths import arma
from kernelts import partial_linear, single_index, varying_coef

ROWS = 1000


def covers(result, truth):
    rows = result["coefficients"][-len(truth) :]
    return [row["lower"] <= value <= row["upper"] for row, value in zip(rows, truth, strict=True)]


def partially_linear(z, a, b, errors):
    linear = np.column_stack([a + np.cos(2 * z), b > 0])
    y = np.sin(2 * z) + z**2 / 2 + linear @ [1, -0.5] + errors * (1 + abs(a)) / 2
    return covers(partial_linear(z, y, linear), [1, -0.5])


def partially_linear_in_time(_, a, b, errors):
    return partially_linear(np.linspace(-2, 2, ROWS), a, b, errors)


def varying(z, a, _, errors, points=None):
    points = np.linspace(-1.5, 1.5, 13) if points is None else points
    y = np.cos(z) + (1 + np.sin(1.5 * z)) * a + errors / 2
    result = varying_coef(z, y, a, x_test=points, linear_test=points, bands=True)
    truths = {"intercept": np.cos(points), "linear1": 1 + np.sin(1.5 * points)}
    return [
        np.mean((result[f"coef_{name}_lower"] <= truth) & (truth <= result[f"coef_{name}_upper"]))
        for name, truth in truths.items()
    ]


def varying_in_time(_, a, b, errors):
    return varying(np.linspace(-2, 2, ROWS), a, b, errors, np.linspace(-2, 2, 13))


def monotone_index(z, a, b, errors, link=lambda v: 2 * np.tanh(v / 2)):
    x = np.column_stack([z, a, b > 0])
    return covers(single_index(x, link(x @ [1, 0.7, -1]) + errors / 2), [0.7, -1])


def humped_index(z, a, b, errors):
    return monotone_index(z, a, b, errors, lambda v: 3 * np.exp(-(v**2) / 2))


def main(replications="500"):
    print("| Model | Independent | AR(0.7) errors and regressors |\n|---|---|---|")
    designs = (partially_linear, partially_linear_in_time, varying, varying_in_time)
    for design in (*designs, monotone_index, humped_index):
        cells = [design.__name__.replace("_", " ")]
        for ar in ([], [0.7]):
            rng = np.random.default_rng(0)
            draws = ([arma(rng, ROWS, ar, []) for _ in range(4)] for _ in range(int(replications)))
            shares = np.mean([design(*draw) for draw in draws], axis=0)
            cells.append(", ".join(f"{share:.1%}" for share in shares))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
