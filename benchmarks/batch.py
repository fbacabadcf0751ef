"""Times many small groups beside a statsmodels loop, and measures the memory of `predict`."""

import os
import subprocess
import sys
import tempfile
import time
import warnings

import numpy as np
import polars as pl

GROUPS, ROWS, SAMPLED = 10_000, 100, 12
# A child's peak memory starts at its parent's, so a small process stands between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, "-m", "kernelts", *sys.argv[1:], "--quiet"], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_maxrss / 1e3, used.ru_utime + used.ru_stime)
"""


def command(arguments: str) -> list[float]:
    """The seconds, peak megabytes and processor seconds of a whole process."""
    printed = subprocess.check_output([sys.executable, "-c", MEASURE, *arguments.split()])
    return [float(figure) for figure in printed.split()]


def draw(rows: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, rows)
    y = np.sin(x) + 0.3 * rng.standard_normal(rows)
    return pl.DataFrame({"g": np.arange(rows) // ROWS, "x": x, "y": y})


def statsmodels_loop(data: pl.DataFrame) -> float:
    """Scaled up from the first few groups."""
    from statsmodels.nonparametric.kernel_regression import KernelReg

    start = time.perf_counter()
    for group in data.head(SAMPLED * ROWS).iter_slices(ROWS):
        with warnings.catch_warnings(action="ignore"):
            KernelReg(group["y"].to_numpy(), group["x"].to_numpy(), "c", "ll", "cv_ls").fit()
    return (time.perf_counter() - start) * GROUPS / SAMPLED


def groups() -> None:
    data = draw(GROUPS * ROWS)
    data.write_parquet("groups.parquet")
    own, peak, busy = command(
        "smooth groups.parquet -y y -x x --by g --method loo_cv -o fit.parquet"
    )
    peer = statsmodels_loop(data)
    print(
        f"{GROUPS:,} groups of {ROWS} rows: {own:.1f} s ({busy:.1f} s of processor) and "
        f"{peak:.0f} MB; statsmodels {peer:,.0f} s, {peer / own:.0f} times as long (target: 200)"
    )


def predictions() -> None:
    draw(2_000).write_csv("train.csv")
    command("smooth train.csv -y y -x x --bands --save-model model -o fit.csv")
    for rows in (500_000, 5_000_000):
        draw(rows).write_csv("new.csv")
        seconds, peak, _ = command("predict model new.csv -o /dev/null")
        print(f"predict with bands, {rows:,} rows of CSV: {seconds:.1f} s and {peak:.0f} MB")


def plot() -> None:
    draw(1_000_000).write_parquet("long.parquet")
    fit = "smooth long.parquet -y y -x x --bandwidth 0.1 --grid 100 -o curve.csv"
    added = command(f"{fit} --plot curve.pdf")[0] - command(fit)[0]
    size = os.path.getsize("curve.pdf") / 1e3
    print(f"a plot of 1,000,000 points: {added:.1f} s more, and {size:.0f} kB of PDF")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for measure in (groups, predictions, plot):
            if measure.__name__ in sys.argv[1:] or len(sys.argv) == 1:
                measure()
