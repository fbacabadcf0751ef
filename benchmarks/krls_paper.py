"""Repeats the simulations of Hainmueller and Hazlett (2014), and prints them beside its figures."""

from collections.abc import Callable

import numpy as np

from kernelts import krls

RNG = np.random.default_rng(0)
Surface = Callable[[np.ndarray], np.ndarray]


def least_squares(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), x]), y)[0]


def table_1() -> None:
    keys, runs = ("estimate", "q25", "q50", "q75"), []
    for _ in range(500):
        a = RNG.uniform(0, 2, 250)
        x = np.column_stack([a, a + RNG.standard_normal(250)])
        effects = krls(x, 5 * a**2 + 2 * RNG.standard_normal(250))["effects"]
        runs.append([[effect[key] for key in keys] for effect in effects])
    print("Table 1: the average effect and its quartiles")
    papers = ("9.22, 5.22, 9.38, 14.03", "0.02, -0.08, 0.00, 0.10")
    for term, means, paper in zip(("x1", "x2"), np.mean(runs, axis=0), papers, strict=True):
        print(f"  {term}: {', '.join(f'{mean:.2f}' for mean in means)} (paper: {paper})")


def two_bumps(x: np.ndarray) -> np.ndarray:
    first, second = (((x - centre) ** 2).sum(axis=1) for centre in (0.25, 0.7))
    return np.exp(-10 * first) + 0.5 * np.exp(-14 * second)


def table_3() -> None:
    print("Table 3: the root mean squared error against the true surface")
    for rows, paper in ((50, 0.139), (100, 0.107), (200, 0.088)):
        errors = []
        for _ in range(1000):
            x, new = RNG.uniform(size=(rows, 2)), RNG.uniform(size=(100, 2))
            result = krls(x, two_bumps(x) + 0.25 * RNG.standard_normal(rows), x_test=new)
            errors.append(np.sqrt(np.mean((result["predicted"] - two_bumps(new)) ** 2)))
        print(f"  n = {rows}: {np.mean(errors):.4f} (paper: {paper})")


def leverage_point() -> None:
    print("A slope of 2, with one row moved to (5, -5)")
    for rows in (20, 50, 100, 300):
        slopes = []
        for _ in range(200):
            x = RNG.uniform(size=rows)
            y = 2 * x + 0.3 * RNG.standard_normal(rows)
            x[0], y[0] = 5, -5
            effect = krls(x, y)["effects"][0]
            slopes.append([effect["estimate"], effect["debiased"], least_squares(x, y)[1]])
        own, debiased, linear = np.mean(slopes, axis=0)
        print(f"  n = {rows}: KRLS {own:.2f}, debiased {debiased:.2f}, least squares {linear:.2f}")


def simple_interaction(x: np.ndarray) -> np.ndarray:
    return 0.5 + x[:, 0] + x[:, 1] - 2 * x[:, 0] * x[:, 1]


def many_interactions(x: np.ndarray) -> np.ndarray:
    terms = {(0, 1): 1, (2, 3): -2, (4, 5, 6): 3, (0, 7): -1, (7, 8, 9): 2, (9,): 1}
    return sum(size * x[:, list(factors)].prod(axis=1) for factors, size in terms.items())


def interactions(title: str, surface: Surface, chances: list[float]) -> None:
    print(f"{title}: out-of-sample R-squared")
    for rows in (50, 100, 300):
        scores = []
        for _ in range(100):
            x, new = (1.0 * (RNG.uniform(size=(n, len(chances))) < chances) for n in (rows, 1000))
            y, target = (surface(z) + 0.5 * RNG.standard_normal(len(z)) for z in (x, new))
            line = least_squares(x, y)
            rivals = (krls(x, y, x_test=new)["predicted"], line[0] + new @ line[1:], surface(new))
            scores.append([1 - np.mean((target - own) ** 2) / target.var() for own in rivals])
        own, linear, best = np.mean(scores, axis=0)
        print(f"  n = {rows}: KRLS {own:.2f}, least squares {linear:.2f}, the truth {best:.2f}")


if __name__ == "__main__":
    table_1()
    table_3()
    leverage_point()
    interactions("One interaction", simple_interaction, [0.5, 0.5])
    interactions("Ten binary regressors", many_interactions, [0.25] * 2 + [0.75] * 2 + [0.5] * 6)
