"""Times the smoother's searches beside their peers, and as the rows grow.

Each job runs in a process of its own, and the time is that of the call alone: a whole search and a
local-linear fit. The mean is a sum of sines, and the noise has sd 0.3. R's FKSUM and KernSmooth are
looked for through `Rscript` on the path. A peer that is not installed is shown as not run.
"""

import importlib.util
import multiprocessing
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import kernelts
from ridge_speed import Row, Run

Job = Callable[..., np.ndarray]
CHECKED_ROWS = 20
R_CALLS = {
    "FKSUM": 'FKSUM::fk_regression(x, y, h = "cv")',
    "KernSmooth": "KernSmooth::locpoly(x, y, degree = 1, bandwidth = KernSmooth::dpill(x, y))",
}
R_JOB = """
given <- commandArgs(TRUE); n <- as.integer(given[2]); data <- readBin(given[1], "double", 4 * n)
x <- drop(matrix(head(data, -n), n, byrow = TRUE)); y <- tail(data, n)
suppressMessages(library(given[3], character.only = TRUE)); options(np.messages = FALSE)
times <- c()
while (sum(times) < 2) {{
  start <- Sys.time(); fit <- {call}
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}}
cat(min(times))
"""


@dataclass(frozen=True)
class Data:
    rows: int
    columns: int = 1
    shape: str = "uniform"
    autocorrelation: float = 0.0

    def __str__(self) -> str:
        return f"{self.columns} regressor{'s' * (self.columns > 1)}, n = {self.rows:,}"

    def draw(self) -> tuple[np.ndarray, np.ndarray]:
        rng, size = np.random.default_rng(0), (self.rows, self.columns)
        x = {
            "uniform": lambda: rng.uniform(-3, 3, size),
            "normal": lambda: rng.standard_normal(size),
            "skewed": lambda: rng.lognormal(0, 1, size),
            "tied": lambda: rng.uniform(-3, 3, size).round(1),
            "time": lambda: np.linspace(-3, 3, self.rows)[:, None],
        }[self.shape]()
        impulse = self.autocorrelation ** np.arange(100)
        noise = np.convolve(rng.standard_normal(self.rows), impulse / np.linalg.norm(impulse))
        return x, np.sin(x).sum(axis=1) + 0.3 * noise[: self.rows]


def peak_bytes(who: int = resource.RUSAGE_SELF) -> float:
    return resource.getrusage(who).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _measure(job: Job, data: Data, options: dict[str, Any]) -> Run:
    job(*replace(data, rows=200).draw(), **options)
    arrays, times = data.draw(), list[float]()
    while sum(times) < 1.5:
        start = time.perf_counter()
        values = job(*arrays, **options)
        times.append(time.perf_counter() - start)
    return Run(min(times), peak_bytes(), values)


def in_own_process(work: Callable[..., Run], *arguments: object) -> Run:
    # A server's child starts small, whatever this process has grown to.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(work, *arguments).result()


def search(x: np.ndarray, y: np.ndarray, weighted: bool = False, **options: Any) -> np.ndarray:
    """The bandwidths, and then the first fitted values."""
    weights = 1.5 + np.sin(np.arange(len(y))) if weighted else None
    options = {"bandwidth_method": "loo_cv", "weights": weights} | options
    result = kernelts.kernel_regression(x, y, **options)
    return np.concatenate([result["bandwidth"], result["fitted"][:CHECKED_ROWS]])


def ours(data: Data, job: Job = search, **options: Any) -> Run:
    return in_own_process(_measure, job, data, options)


def statsmodels(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from statsmodels.nonparametric.kernel_regression import KernelReg

    return np.asarray(KernelReg(y, x, "c" * x.shape[1], "ll", "cv_ls", rng=0).bw)


def kernelsmooth(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from kernelsmooth import LocalLinearRegression

    LocalLinearRegression("lscv", diag_cov=True).fit(x, y)
    return np.zeros(0)


def fastlpr(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from fastlpr import cv_fastlpr, get_hlist

    candidates = get_hlist([5, 5], np.array([[0.05, 0.5], [0.05, 0.5]]))
    cv_fastlpr(x, y, candidates, {"order": 1})
    return np.zeros(0)


def python_peer(job: Job, data: Data) -> Run | None:
    found = importlib.util.find_spec(job.__name__)
    return in_own_process(_measure, job, data, {}) if found else None


def r_peer(package: str, call: str, data: Data, patience: float | None = None) -> Run | None:
    """A job that outlasts `patience` is stopped, and that is its time."""
    finds = ["Rscript", "-e", f"library({package})"]
    if not shutil.which("Rscript") or subprocess.run(finds, capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, values = Path(folder, "job.R"), Path(folder, "values")
        script.write_text(R_JOB.format(call=call))
        np.concatenate([column.ravel() for column in data.draw()]).tofile(values)
        command = ["Rscript", str(script), str(values), str(data.rows), package]
        try:
            seconds = float(subprocess.check_output(command, text=True, timeout=patience))
        except subprocess.TimeoutExpired as stopped:
            seconds = stopped.timeout
        return Run(seconds, None, np.zeros(0))


def accuracy(data: Data, run: Run) -> str:
    """Of some local-linear Gaussian fits, against weighted least squares over every row."""
    (x, y), (bandwidth, fitted) = data.draw(), np.split(run.values, [data.columns])
    gaps = []
    for at, value in zip(x, fitted, strict=False):
        u = (x - at) / bandwidth
        root = np.exp(-0.25 * (u * u).sum(axis=1))
        design = np.column_stack([root, u * root[:, None]])
        gaps.append(abs(np.linalg.lstsq(design, y * root)[0][0] - value))
    return f"fits within {max(gaps):.0e}"


def peer_rows() -> Iterator[Row]:
    peers: dict[Data, list[tuple[Job | str, str]]] = {
        Data(2000): [
            (statsmodels, "statsmodels"),
            (kernelsmooth, "kernelsmooth"),
            ("FKSUM", "R's FKSUM"),
        ],
        Data(10**6): [
            ("KernSmooth", "R's dpill and locpoly, binned"),
        ],
        Data(2000, 2): [(kernelsmooth, "kernelsmooth")],
        Data(2000, 3): [(kernelsmooth, "kernelsmooth")],
        Data(10**5, 2): [(fastlpr, "fastlpr, approximate, 25 candidates")],
    }
    for data, rivals in peers.items():
        own = ours(data)
        checked = accuracy(data, own)
        for peer, name in rivals:
            theirs = (
                r_peer(peer, R_CALLS[peer], data)
                if isinstance(peer, str)
                else python_peer(peer, data)
            )
            yield Row(f"Leave-one-out, {data}", own, name, theirs, checked)


def _growth(what: str, data: Data, **options: Any) -> Row:
    smaller = replace(data, rows=data.rows // 10)
    own = ours(data, **options)
    checked = accuracy(data, own) if set(options) <= {"bandwidth_method"} else ""
    against = f"n = {smaller.rows:,}"
    return Row(f"{what}, {data}", own, against, ours(smaller, **options), checked, is_own=True)


def growth_rows(columns: int) -> Iterator[Row]:
    data = Data(10**6 if columns == 1 else 10**5, columns)
    for shape in ("uniform", "normal", "skewed", "tied"):
        yield _growth(f"{shape.capitalize()} x", replace(data, shape=shape))
    for method in ("block_cv", "auto"):
        yield _growth(f"`{method}`", data, bandwidth_method=method)
    if columns == 1:
        yield _growth("Epanechnikov", data, kernel="epanechnikov")
        yield _growth("Degree 3, weights, slope", data, degree=3, weighted=True, derivative=True)
        yield _growth("`--one-sided`", data, one_sided=True)


def auto_rows() -> Iterator[Row]:
    for rows in (400, 2000, 10**6):
        for shape, autocorrelation in (("uniform", 0.0), ("uniform", 0.8), ("time", 0.8)):
            data = Data(rows, 1, shape, autocorrelation)
            work = f"`auto`, x {shape}, errors AR({autocorrelation:g}), n = {rows:,}"
            own = ours(data, bandwidth_method="auto")
            yield Row(work, own, "leave-one-out", ours(data), accuracy(data, own), is_own=True)


def band_rows() -> Iterator[Row]:
    data, fixed = Data(10**6), {"bandwidth": 0.07, "bandwidth_method": "fixed"}
    own = ours(data, bands=True, **fixed)
    yield Row(f"`--bands`, {data}", own, "the fit alone", ours(data, **fixed), is_own=True)
