"""Times ridge and KRLS beside their peers, with accuracy and peak memory.

Each job runs in a process of its own, and the time is that of the
call alone. The data are five standard normal regressors, a sum of sines, and noise of sd 0.3. R's
KRLS is looked for through `Rscript` on the path. A peer that is not installed is shown as not run.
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
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import kernelts

ALPHA, FEATURES, NEW_ROWS = 0.5, 1000, 2000
Job = Callable[..., np.ndarray]
R_JOB = """
given <- commandArgs(TRUE); data <- as.matrix(read.csv(given[1], header = FALSE))
time <- system.time(fit <- KRLS::krls(data[, 1:5], data[, 6], sigma = 5, approx = "none",
                                      print.level = 0))
cat(time[["elapsed"]], format(c(fit$lambda, fit$avgderivatives), digits = 17))
"""


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: float | None
    values: np.ndarray


@dataclass(frozen=True)
class Row:
    work: str
    ours: Run
    against: str
    theirs: Run | None
    accuracy: str = ""
    # Whether it is set against another job of kernelts, and so given as a multiple of that.
    is_own: bool = False

    def cells(self) -> list[str]:
        ratio = ""
        if self.theirs:
            share = self.ours.seconds / self.theirs.seconds
            ratio = (
                f"{float(format(share, '.2g')):g} times as long"
                if self.is_own
                else f"{float(format(1 / share, '.2g')):,g} times as fast"
            )
        return [
            self.work,
            _cost(self.ours),
            self.against,
            _cost(self.theirs),
            ratio,
            self.accuracy,
        ]


def _cost(run: Run | None) -> str:
    if run is None:
        return "not run"
    return f"{run.seconds:.3g} s" + (f", {run.peak_bytes / 1e9:.2f} GB" if run.peak_bytes else "")


def draw(rows: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, 5))
    return x, np.sin(x).sum(axis=1) + 0.3 * rng.standard_normal(rows)


NEW = draw(NEW_ROWS, seed=1)[0]


def _measure(job: Job, rows: int, repeats: int, options: dict[str, Any]) -> Run:
    job(*draw(2 * FEATURES if rows > 2 * FEATURES else 100), **options)
    data, times = draw(rows), []
    for _ in range(repeats):
        start = time.perf_counter()
        values = job(*data, **options)
        times.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Run(min(times), peak * (1 if sys.platform == "darwin" else 1024), values)


def measure(job: Job, rows: int, repeats: int = 1, **options: Any) -> Run:
    # A server's child starts small, whatever this process has grown to.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_measure, job, rows, repeats, options).result()


def ridge(x: np.ndarray, y: np.ndarray, alpha: Any = ALPHA, **options: Any) -> np.ndarray:
    return kernelts.kernel_ridge(x, y, alpha, x_test=NEW, **options)["predicted"]


def ridge_defect(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The fitted values, less the predictions at the same rows, which a solution makes zero."""
    result = kernelts.kernel_ridge(x, y, ALPHA, x_test=x[:NEW_ROWS])
    return result["fitted"][:NEW_ROWS] - result["predicted"]


def krls(x: np.ndarray, y: np.ndarray, **options: Any) -> np.ndarray:
    return np.array([effect["estimate"] for effect in kernelts.krls(x, y, **options)["effects"]])


def scikit_learn_exact(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    from sklearn.kernel_ridge import KernelRidge

    return KernelRidge(ALPHA, kernel="rbf").fit(x, y).predict(NEW)


def scikit_learn_features(x: np.ndarray, y: np.ndarray, name: str) -> np.ndarray:
    from sklearn import kernel_approximation
    from sklearn.linear_model import Ridge

    kind, count = getattr(kernel_approximation, name), min(FEATURES, len(y))
    mapping = kind(gamma=1 / x.shape[1], n_components=count, random_state=0)
    mapping.fit(x)
    # In pieces and without a copy, which halves its memory.
    features = np.empty((len(y), count))
    for start in range(0, len(y), 20_000):
        features[start : start + 20_000] = mapping.transform(x[start : start + 20_000])
    model = Ridge(ALPHA, fit_intercept=False, copy_X=False).fit(features, y)
    return model.predict(mapping.transform(NEW[:, : x.shape[1]]))


def scikit_learn(job: Job, rows: int, repeats: int = 1, **options: Any) -> Run | None:
    return measure(job, rows, repeats, **options) if importlib.util.find_spec("sklearn") else None


def r_krls(rows: int) -> Run | None:
    """Its values are the penalty, and then the average effects."""
    finds = ["Rscript", "-e", "library(KRLS)"]
    if not shutil.which("Rscript") or subprocess.run(finds, capture_output=True).returncode:
        return None
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "job.R"), Path(folder, "data.csv")
        script.write_text(R_JOB)
        np.savetxt(table, np.column_stack(draw(rows)), delimiter=",")
        printed = subprocess.check_output(["Rscript", script, table], text=True)
    seconds, *values = map(float, printed.splitlines()[-1].split())
    return Run(seconds, None, np.array(values))


def _gap(ours: np.ndarray, theirs: np.ndarray, what: str) -> str:
    return f"{what} within {abs(ours - theirs).max():.0e}"


def _error(run: Run) -> str:
    return f"{np.sqrt(np.mean((run.values - np.sin(NEW).sum(axis=1)) ** 2)):.4f}"


def exact_rows() -> Iterator[Row]:
    peer, name = scikit_learn(scikit_learn_exact, 10_000, 2), "scikit-learn, n = 10,000"
    given = measure(ridge, 10_000, 3)
    accuracy = _gap(given.values, peer.values, "predictions") if peer else ""
    yield Row("Exact ridge, given alpha, n = 10,000", given, name, peer, accuracy)
    tuned = measure(ridge, 10_000, 3, alpha="auto")
    accuracy = f"test error {_error(tuned)}, against {_error(given)}"
    yield Row("Exact ridge, tuned alpha, n = 10,000", tuned, name, peer, accuracy)
    large = measure(ridge_defect, 100_000)
    accuracy = _gap(large.values, np.zeros(1), "equations hold")
    yield Row("Exact ridge, n = 100,000", large, name, peer, accuracy)


def krls_rows() -> Iterator[Row]:
    peer = scikit_learn(scikit_learn_exact, 2000, 7)
    name = "one scikit-learn fit and predict"
    yield Row("KRLS, search and effects, n = 2,000", measure(krls, 2000, 7), name, peer)
    ours, peer, accuracy = measure(krls, 5000, 3), r_krls(5000), ""
    if peer:
        at_its_penalty = krls(*draw(5000), lambda_=peer.values[0])
        accuracy = _gap(at_its_penalty, peer.values[1:], "at its penalty, effects")
    yield Row("KRLS, search and effects, n = 5,000", ours, "R's KRLS, exact", peer, accuracy)


def approximate_rows() -> Iterator[Row]:
    for option, name in (("landmarks", "Nystroem"), ("rff_features", "RBFSampler")):
        ours = measure(ridge, 10**6, **{option: FEATURES})
        peer = scikit_learn(scikit_learn_features, 10**6, name=name)
        accuracy = f"test error {_error(ours)}" + (f", against {_error(peer)}" if peer else "")
        work = f"`--{option.replace('_', '-')} {FEATURES}`, n = 1,000,000"
        yield Row(work, ours, f"scikit-learn's {name} and Ridge", peer, accuracy)


def rows() -> Iterator[Row]:
    yield from exact_rows()
    yield from krls_rows()
    yield from approximate_rows()
