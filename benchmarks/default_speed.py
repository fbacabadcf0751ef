"""Times the default jobs, tuning included, beside what an R or Python user would pick instead.

The smoother's data are those of `smoother_speed`. Clusters have effects of sd 0.15.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import kernelts
from ridge_speed import Row, Run, scikit_learn_features
from smoother_speed import R_CALLS, Data, accuracy, ours, r_peer, search

FRAME = "data = data.frame(x = x, y = y), discrete = TRUE"
WITH_ERRORS = "predict(bam({}), se.fit = TRUE)"
AUTO = {"bandwidth_method": "auto"}


def clustered(x: np.ndarray, y: np.ndarray, size: int) -> np.ndarray:
    labels = np.arange(len(y)) // size
    effects = 0.15 * np.random.default_rng(1).standard_normal(len(y))[labels]
    # The warm-up has fewer rows than one cluster.
    return search(x, y + effects, cluster=labels if labels[-1] else None, bands=True, **AUTO)


def varying_coef(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    y = y - np.sin(x[:, 1:]).sum(axis=1) + np.cos(x[:, 0]) * x[:, 1] + np.tanh(x[:, 0]) * x[:, 2]
    return kernelts.varying_coef(x[:, 0], y, x[:, 1:], bands=True)["bandwidth"]


def single_index(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    direction = np.cos(np.arange(x.shape[1]))
    index = x @ direction / np.linalg.norm(direction)
    return kernelts.single_index(x, y - np.sin(x).sum(axis=1) + index + np.sin(index))["bandwidth"]


def peer_rows() -> Iterator[Row]:
    serial = WITH_ERRORS.format(f"y ~ s(x, k = 20), rho = 0.8, {FRAME}")
    jobs: list[tuple[str, Data, dict[str, Any], str, str]] = [
        (
            "`--bands`, AR(0.8) errors",
            Data(10**6, autocorrelation=0.8),
            AUTO | {"bands": True},
            "mgcv's `bam` told the autocorrelation, with standard errors",
            serial,
        ),
        ("`loo_cv`", Data(10**6), {}, "R's FKSUM", R_CALLS["FKSUM"]),
        (
            "The default",
            Data(10**5, 2),
            AUTO,
            "`bam` with `te(k = 12)`",
            f"bam(y ~ te(x.1, x.2, k = 12), {FRAME})",
        ),
        (
            "The default",
            Data(10**5, 3),
            AUTO,
            "`bam` with `te(k = 7)`",
            f"bam(y ~ te(x.1, x.2, x.3, k = 7), {FRAME})",
        ),
    ]
    for what, data, options, name, call in jobs:
        own, package = ours(data, **options), "FKSUM" if "FKSUM" in name else "mgcv"
        yield Row(f"{what}, {data}", own, name, r_peer(package, call, data), accuracy(data, own))
    data, smooths = (
        Data(10**5, 3),
        "s(x.1, k = 20) + s(x.1, by = x.2, k = 20) + s(x.1, by = x.3, k = 20)",
    )
    response = "y - sin(x[, 2]) - sin(x[, 3]) + cos(x[, 1]) * x[, 2] + tanh(x[, 1]) * x[, 3]"
    call = WITH_ERRORS.format(f"y ~ {smooths}, {FRAME.replace('y = y', f'y = {response}')}")
    work, name = "`varying-coef --bands`, two terms, n = 100,000", "`bam` with `by=`, and errors"
    yield Row(work, ours(data, varying_coef), name, r_peer("mgcv", call, data))


def dependent_rows() -> Iterator[Row]:
    for data in (Data(10**6), Data(10**5, 2), Data(30_000, 3)):
        robust = ours(data, bands=True, **AUTO)
        for what, own in {
            "AR(0.8) errors": ours(replace(data, autocorrelation=0.8), bands=True, **AUTO),
            "50 clusters": ours(data, clustered, size=data.rows // 50),
            "clusters of 10": ours(data, clustered, size=10),
        }.items():
            yield Row(f"`--bands`, {what}, {data}", own, "independent rows", robust, is_own=True)


def ridge(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The penalty, and then the dual coefficients."""
    fit = kernelts.kernel_ridge(x, y)
    return np.concatenate([[fit["alpha"]], fit["dual_coef"]])


def krls(x: np.ndarray, y: np.ndarray, clusters: int = 0) -> np.ndarray:
    labels = np.arange(len(y)) % clusters if clusters else None
    return np.array([kernelts.krls(x, y, cluster=labels)["lambda"]])


def untuned(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from sklearn.kernel_ridge import KernelRidge

    return np.asarray(KernelRidge(0.5, kernel="rbf").fit(x, y).dual_coef_[:1])


def equations(data: Data, run: Run) -> str:
    """What a ridge fit leaves of its equations in some rows, with the kernel summed in NumPy."""
    (x, y), alpha, dual = data.draw(), run.values[0], run.values[1:]
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    fits = [np.exp(-((x - at) ** 2).mean(axis=1)) @ dual for at in x[:20]]
    return f"equations hold to {abs(y.mean() + fits + alpha * dual[:20] - y[:20]).max():.0e}"


def many_regressor_rows() -> Iterator[Row]:
    name, data = "one untuned scikit-learn fit", Data(10**4, 20, "normal")
    own = ours(data, ridge)
    yield Row(f"`ridge`, {data}", own, name, ours(data, untuned), equations(data, own))
    for data in (Data(8000, 10, "normal"), Data(8000, 50, "normal"), Data(20_000, 20, "normal")):
        yield Row(f"`krls`, {data}", ours(data, krls), name, ours(data, untuned))
    data = Data(5000, 5, "normal")
    independent = ours(data, krls)
    for what, own in {
        "AR(0.8) errors": ours(replace(data, autocorrelation=0.8), krls),
        "two clusters": ours(data, krls, clusters=2),
    }.items():
        yield Row(f"`krls`, {what}, {data}", own, "independent rows", independent, is_own=True)
    many, few = (ours(Data(10**4, count, "normal"), single_index) for count in (100, 12))
    work = "`single-index`, 100 coefficients, n = 10,000"
    yield Row(work, many, "12 coefficients", few, is_own=True)


def many_row_rows() -> Iterator[Row]:
    for data in (Data(10**6, 1, "normal"), Data(10**6, 2, "normal")):
        own, peer = ours(data, ridge), ours(data, scikit_learn_features, name="Nystroem")
        name = "scikit-learn's `Nystroem` with 1,000 and `Ridge`"
        yield Row(f"Exact `ridge`, {data}", own, name, peer, equations(data, own))
