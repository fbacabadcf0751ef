import _thread
import multiprocessing
import subprocess
import sys
import threading

import numpy as np
import polars as pl
import pytest

from kernelts import DataError, UsageError, kernel_regression
from support import ROOT, close, plain_local_linear

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, (60, 2))
Y = np.sin(X[:, 0]) + X[:, 1] + 0.2 * RNG.standard_normal(60)


@pytest.mark.parametrize(
    ("function", "arguments", "words"),
    [
        (
            kernel_regression,
            {"bandwidth": 1, "bandwidth_method": "loo_cv"},
            "bandwidth.*'fixed'.*drop",
        ),
        (kernel_regression, {"bandwidth_method": "fixed"}, "needs bandwidth.*loo_cv"),
        (kernel_regression, {"bandwidth": 1, "block": 3}, "block.*'block_cv'.*drop"),
        (kernel_regression, {"bandwidth_method": "loo_cv", "block": 3}, "block.*'block_cv'"),
        (kernel_regression, {"bandwidth_method": "block_cv", "block": 0}, "block=0.*loo_cv"),
        (kernel_regression, {"block": 2.5}, "block must be a whole"),
        (kernel_regression, {"bandwidth": [1, 2, 3]}, "3 values for 2 regressors"),
        (kernel_regression, {"bandwidth": -1}, "positive"),
        (kernel_regression, {"bandwidth": np.nan}, "positive"),
        (kernel_regression, {"kernel": "tricube"}, "gaussian"),
        (kernel_regression, {"kind": "cubic"}, "local_linear"),
        (kernel_regression, {"search_range": (2, 1)}, "ascending"),
    ],
)
def test_refusals_name_the_argument_and_the_fix(function, arguments, words):
    with pytest.raises(UsageError, match=words):
        function(X, Y, **arguments)


def test_more_than_three_regressors_point_to_ridge():
    with pytest.raises(UsageError, match="kernel_ridge"):
        kernel_regression(np.hstack([X, X**2]), Y, bandwidth=1)


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (X[:3], Y[:3], "insufficient data: 3 observations, at least 4 required"),
        (X[:0], Y[:0], "insufficient data: 0 observations"),
        (X, Y[:-1], "one value for each"),
        (X, np.where(np.arange(60) == 7, np.nan, Y), "y holds nan in row 7"),
        (X * [1, 0], Y, "constant"),
        (X.astype(complex), Y, "real numbers"),
        (X, np.ma.masked_less(Y, 0), "masked"),
        (["a", "1"] * 30, Y, "real numbers"),
    ],
)
def test_unusable_arrays_are_refused(x, y, words):
    with pytest.raises(DataError, match=words):
        kernel_regression(x, y, bandwidth=1)


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        pl.DataFrame,
        lambda x: np.repeat(x, 2, axis=0)[::2],
        lambda x: x.astype(">f8"),
    ],
)
def test_any_array_layout_gives_the_same_fit(convert):
    fitted = kernel_regression(convert(X), pl.Series(Y), bandwidth=0.8)["fitted"]
    close(fitted, plain_local_linear(X, Y, 0.8))


def test_an_interrupt_stops_a_long_search():
    x = RNG.standard_normal((200_000, 3))
    threading.Timer(0.3, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        kernel_regression(x, x[:, 0], bandwidth_method="loo_cv")


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_can_fit():
    expected = kernel_regression(X, Y, 0.8)["fitted"]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        close(pool.apply_async(kernel_regression, (X, Y, 0.8)).get(60)["fitted"], expected, 0)


@pytest.mark.slow
def test_the_stub_matches_the_extension():
    check = [
        sys.executable,
        "-m",
        "mypy.stubtest",
        "--mypy-config-file",
        "pyproject.toml",
        "kernelts._core",
    ]
    outcome = subprocess.run(check, cwd=ROOT, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout
