"""Times the semiparametric models, with bandwidth selection, beside R's np and as the rows grow."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import kernelts
from ridge_speed import Row
from smoother_speed import Data, ours, r_peer

PATIENCE = 60
LINEAR = "xdat = data.frame(x[, 2:3]), ydat = y, zdat = data.frame(x[, 1])"


def partial_linear(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return kernelts.partial_linear(x[:, 0], y, x[:, 1:])["bandwidth"]


def varying_coef(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return kernelts.varying_coef(x[:, 0], y, x[:, 1:])["bandwidth"]


def single_index(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return kernelts.single_index(x, y)["bandwidth"]


MODELS = [
    (partial_linear, f'npplregbw({LINEAR}, regtype = "ll")', 10**6),
    (varying_coef, f"npscoefbw({LINEAR})", 10**6),
    (single_index, "npindexbw(xdat = data.frame(x), ydat = y)", 10**5),
]


def rows() -> Iterator[Row]:
    data = Data(2000, 3)
    for job, call, many in MODELS:
        name = f"`{job.__name__.replace('_', '-')}`"
        peer = r_peer("np", call, data, PATIENCE)
        note = "np was stopped, so the ratio is higher" * bool(peer and peer.seconds == PATIENCE)
        yield Row(f"{name}, n = 2,000", ours(data, job), "R's np", peer, note)
        large, small = (ours(replace(data, rows=rows), job) for rows in (many, many // 10))
        yield Row(f"{name}, n = {many:,}", large, f"n = {many // 10:,}", small, is_own=True)
