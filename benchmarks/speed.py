"""Times kernelts beside its peers in one run, and prints a Markdown table.

Run `make benchmark` with nothing else running. A peer that is not installed is shown as not run.
"""

import importlib.util
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from kernelts import kernel_regression, kernel_ridge
from kernelts.tables.read import read_table
from kernelts.tables.source import read_bytes
from kernelts.tables.table import Conventions

Work = Callable[[], object]
ENGEL = Path(__file__).resolve().parent.parent / "examples" / "data" / "engel.csv"


def draw(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (rows, columns))
    return x, np.sin(x).sum(axis=1) + 0.3 * rng.standard_normal(rows)


def seconds(work: Work) -> float:
    """The best of at least three runs, and of as many more as fit in three seconds."""
    # BLAS threads spin for a while after their work, and would slow whatever runs next.
    time.sleep(0.5)
    times: list[float] = []
    while len(times) < 3 or sum(times) < 3:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def row(work: str, ours: Work, against: str, theirs: Work | None, target: str) -> None:
    own = seconds(ours)
    if theirs is None:
        other, ratio = "not run", ""
    else:
        peer = seconds(theirs)
        other = f"{peer:.3g} s"
        slower = own > peer or target.startswith("at most")
        ratio = f"{own / peer:.2f} times as long" if slower else f"{peer / own:,.1f} times as fast"
    print(f"| {work} | {own:.3g} s | {against} | {other} | {ratio} | {target} |", flush=True)


def if_installed(package: str, work: Callable[..., object], *data: np.ndarray) -> Work | None:
    return partial(work, *data) if importlib.util.find_spec(package) else None


def statsmodels_search(x: np.ndarray, y: np.ndarray) -> None:
    from statsmodels.nonparametric.kernel_regression import KernelReg

    KernelReg(y, x, "c" * x.shape[1], "ll", "cv_ls", rng=0)


def kernelsmooth_search(x: np.ndarray, y: np.ndarray) -> None:
    from kernelsmooth import LocalLinearRegression

    LocalLinearRegression("lscv", diag_cov=True).fit(x, y)


def scikit_learn_fit(x: np.ndarray, y: np.ndarray) -> None:
    from sklearn.kernel_ridge import KernelRidge

    KernelRidge(kernel="rbf", alpha=0.5).fit(x, y)


def search(rows: int, columns: int, method: str = "loo_cv") -> Work:
    return partial(kernel_regression, *draw(rows, columns), bandwidth_method=method)


def process(*arguments: object) -> Work:
    command = [sys.executable, *map(str, arguments)]
    return partial(subprocess.run, command, check=True, capture_output=True)


def smoother_rows() -> None:
    for columns, peer, work, target in (
        (1, "statsmodels", statsmodels_search, "500"),
        (1, "kernelsmooth", kernelsmooth_search, "50"),
        (2, "kernelsmooth", kernelsmooth_search, "4"),
        (3, "kernelsmooth", kernelsmooth_search, "none"),
    ):
        theirs = if_installed(peer, work, *draw(2000, columns))
        row(f"Leave-one-out, n = 2,000, k = {columns}", search(2000, columns), peer, theirs, target)
    large, smaller = search(10**6, 1), search(10**5, 1)
    row("Leave-one-out, n = 1,000,000, k = 1", large, "n = 100,000", smaller, "at most 13")
    blocks = search(10**6, 1, "block_cv")
    row("Leave-block-out, n = 1,000,000, k = 1", blocks, "leave-one-out", large, "none")


def command_rows(folder: Path) -> None:
    small = process(
        "-m", "kernelts", "smooth", ENGEL, "-y", "foodexp", "-x", "income", "-o", folder / "fit.csv"
    )
    imports = process("-c", "import polars, numpy, typer")
    row(
        "A small job, whole process",
        small,
        "importing polars, numpy, typer",
        imports,
        "at most 1.5",
    )

    path = folder / "big.csv"
    x, y = draw(10**6, 1)
    pl.DataFrame({"id": np.arange(10**6), "x": x[:, 0], "y": y}).write_csv(path)

    def read() -> None:
        read_table(read_bytes(str(path)), "", Conventions(), ["x", "y"])

    plain = partial(pl.read_csv, path, infer_schema=False)
    row("Reading a CSV of 1,000,000 rows", read, "`polars.read_csv`, as text", plain, "at most 1.5")
    process(
        "-m",
        "kernelts",
        "smooth",
        path,
        "-y",
        "y",
        "-x",
        "x",
        "--method",
        "loo_cv",
        "-o",
        folder / "fit.csv",
    )()


def main() -> None:
    print("| Work | kernelts | Against | Its time | Ratio | Target |\n|---|---|---|---|---|---|")
    # First, because a child's peak memory counts that of its parent when it was started.
    with tempfile.TemporaryDirectory() as folder:
        command_rows(Path(folder))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    smoother_rows()
    data = draw(2000, 3)
    theirs = if_installed("sklearn", scikit_learn_fit, *data)
    row(
        "Ridge, given alpha, n = 2,000, k = 3",
        partial(kernel_ridge, *data, 0.5),
        "scikit-learn",
        theirs,
        "1",
    )
    print(f"\nThe command on 1,000,000 rows peaks at {peak / 1e6:.0f} MB (target: under 1,000).")


if __name__ == "__main__":
    main()
