"""Simulates the coverage of KRLS's and ridge's 95% intervals, and prints Markdown tables.

Usage: krls_coverage.py [REPLICATIONS]. Every fit uses the defaults.
"""

import sys
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kernelts import kernel_ridge, krls

Generator = np.random.Generator
ROWS = 300


@dataclass
class Draw:
    x: np.ndarray
    mean: np.ndarray
    noise: np.ndarray
    # The true sample-average effect of the first regressor.
    effect: float
    cluster: np.ndarray | None = None


def autoregression(rng: Generator, rho: float, rows: int = ROWS) -> np.ndarray:
    """Stationary, with variance 1."""
    shocks = rng.standard_normal(rows + 100)
    return np.convolve(shocks, rho ** np.arange(101), "valid") * np.sqrt(1 - rho**2)


def rest(x: np.ndarray) -> np.ndarray:
    return np.sin(x[:, 1]) + 0.5 * x[:, 2] ** 2


def table_1(rng: Generator) -> Draw:
    a = rng.uniform(0, 2, 250)
    x = np.column_stack([a, a + rng.standard_normal(250)])
    return Draw(x, 5 * a**2, 2 * rng.standard_normal(250), 10 * a.mean())


def linear(rng: Generator, columns: int = 5, slope: float = 1, sd: float = 1) -> Draw:
    x = rng.standard_normal((ROWS, columns))
    return Draw(x, slope * (x[:, 0] + rest(x)), sd * rng.standard_normal(ROWS), slope)


def curved(rng: Generator) -> Draw:
    x = rng.standard_normal((ROWS, 5))
    mean = np.sin(1.5 * x[:, 0]) + rest(x)
    return Draw(x, mean, rng.standard_normal(ROWS), np.mean(1.5 * np.cos(1.5 * x[:, 0])))


def cubic(rng: Generator) -> Draw:
    x = rng.uniform(-1, 1, (ROWS, 2))
    mean = 2 * x[:, 0] ** 3 + x[:, 1]
    return Draw(x, mean, 0.5 * rng.standard_normal(ROWS), np.mean(6 * x[:, 0] ** 2))


def skewed(rng: Generator) -> Draw:
    x = np.exp(0.6 * rng.standard_normal((ROWS, 2)))
    mean = 2 * np.log(x[:, 0]) + x[:, 1]
    return Draw(x, mean, 0.5 * (rng.exponential(size=ROWS) - 1), np.mean(2 / x[:, 0]))


def binary(rng: Generator) -> Draw:
    x = rng.standard_normal((ROWS, 5))
    x[:, 0] = x[:, 0] + 0.5 * x[:, 1] > 0.5
    effect = 1 + 0.5 * x[:, 3]
    return Draw(x, effect * x[:, 0] + rest(x), rng.standard_normal(ROWS), effect.mean())


def heteroskedastic(rng: Generator) -> Draw:
    x = rng.standard_normal((ROWS, 3))
    return Draw(x, x[:, 0] + rest(x), (0.3 + abs(x[:, 0])) * rng.standard_normal(ROWS), 1)


def serial(rng: Generator) -> Draw:
    x = np.column_stack([autoregression(rng, 0.7) for _ in range(3)])
    return Draw(x, x[:, 0] + rest(x), autoregression(rng, 0.7), 1)


def trend(rng: Generator) -> Draw:
    x = np.linspace(-3, 3, ROWS)
    return Draw(x[:, None], np.sin(x), 0.67 * autoregression(rng, 0.8), np.cos(x).mean())


def clustered(rng: Generator, own_share: float = 0.5) -> Draw:
    cluster = np.repeat(np.arange(40), 8)

    def column(share: float = 0.5) -> np.ndarray:
        shared, own = rng.standard_normal(40)[cluster], rng.standard_normal(320)
        return np.sqrt(1 - share) * shared + np.sqrt(share) * own

    x = np.column_stack([column(own_share), column(), column()])
    return Draw(x, x[:, 0] + rest(x), column(), 1, cluster)


DESIGNS: dict[str, Callable[[Generator], Draw]] = {
    "The paper's Table 1": table_1,
    "Linear, 5 regressors": linear,
    "Linear, little noise": lambda rng: linear(rng, sd=0.3),
    "Linear, weak": lambda rng: linear(rng, slope=0.1),
    "Linear, 20 regressors": lambda rng: linear(rng, columns=20),
    "Sine, 5 regressors": curved,
    "Cubic, uniform x": cubic,
    "Logarithm, skewed x and noise": skewed,
    "Binary, with an interaction": binary,
    "Heteroskedastic": heteroskedastic,
    "AR(0.7) errors and regressors": serial,
    "Trend, AR(0.8) errors": trend,
    "40 clusters": clustered,
    "40 clusters, x constant in each": lambda rng: clustered(rng, own_share=0),
}


def effect_row(name: str, replications: int) -> str:
    rng, rows, kinds = np.random.default_rng(0), [], Counter[str]()
    for _ in range(replications):
        draw = DESIGNS[name](rng)
        result = krls(draw.x, draw.mean + draw.noise, cluster=draw.cluster, bands=True, threads=1)
        own = result["effects"][0]
        kinds[result["se_type"]] += 1
        rows.append(
            [
                abs(own["estimate"] - draw.effect) < 1.96 * own["se"],
                own["lower"] < draw.effect < own["upper"],
                np.mean((result["lower"] < draw.mean) & (draw.mean < result["upper"])),
                own["debiased_se"],
                own["debiased"] - draw.effect,
            ]
        )
    naive, covered, band, se, _ = np.mean(rows, axis=0)
    kind, count = kinds.most_common(1)[0]
    cells = [name, f"{kind} ({count / replications:.0%})", f"{naive:.0%}", f"{covered:.1%}"]
    return f"| {' | '.join(cells)} | {se / np.std(rows, axis=0)[-1]:.2f} | {band:.1%} |"


def prediction_row(name: str, replications: int) -> str:
    """New rows are a fresh draw of the same design."""
    rng, shares = np.random.default_rng(1), []
    for _ in range(replications):
        old, new = DESIGNS[name](rng), DESIGNS[name](rng)
        options = {"cluster": old.cluster, "prediction_interval": True, "threads": 1}
        result = kernel_ridge(
            old.x, old.mean + old.noise, "auto", x_test=new.x, raw=False, **options
        )
        y = new.mean + new.noise
        shares.append(np.mean((result["pi_lower"] < y) & (y < result["pi_upper"])))
    return f" {np.mean(shares):.1%} |"


def main(replications: int) -> None:
    print(
        "| Design | `se_type` | `estimate` ± 1.96 `se` | `lower` to `upper` "
        "| `debiased_se` / spread | Bands | Prediction intervals |\n|---|---|---|---|---|---|---|"
    )
    for name in DESIGNS:
        print(effect_row(name, replications) + prediction_row(name, replications // 10), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
