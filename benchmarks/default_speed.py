"""Times the default jobs, tuning included, beside what an R or Python user would pick instead.

The smoother's data are those of `smoother_speed`. Clusters have effects of sd 0.15.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import kernelts
from ridge_speed import Row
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
            "mgcv's `bam` told ρ, with standard errors",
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
    data, smooths = Data(10**5, 3), "s(x.1, k = 20) + s(x.1, by = x.2, k = 20) + s(x.1, by = x.3, k = 20)"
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


def index_rows() -> Iterator[Row]:
    many, few = (ours(Data(10**4, count, "normal"), single_index) for count in (100, 12))
    yield Row("`single-index`, 100 coefficients, n = 10,000", many, "12 coefficients", few, is_own=True)
