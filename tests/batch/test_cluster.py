"""A real scheduler and two worker processes, on loopback; and the fit to a folder."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from distributed import Client

from kernelts.workflows.workers import dask as cluster
from support import EXAMPLES, KERNELTS, autoregression, check_schema, close

pytestmark = pytest.mark.slow
GRUNFELD = (EXAMPLES / "grunfeld.csv", "-y", "invest", "-x", "lag(invest)", "--time", "year")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The scheduler's file, a client, and the workers by name."""
    folder = tmp_path_factory.mktemp("dask")
    file, processes = folder / "scheduler.json", {}

    def start(name, program, *options):
        shared = ("--scheduler-file", file, "--host", "127.0.0.1", "--no-dashboard")
        local = ("--dashboard-address", "127.0.0.1:0")
        command = [sys.executable, "-m", f"distributed.cli.{program}", *shared, *local, *options]
        processes[name] = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)

    try:
        start("scheduler", "dask_scheduler", "--port", "0")
        for name in "ab":
            start(name, "dask_worker", "--name", name, "--nthreads", "1", "--no-nanny")
        with Client(scheduler_file=str(file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield file, client, processes
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def write_folder(rho=0.0):
    rng = np.random.default_rng(5)
    x, z, w = np.sort(rng.uniform(0, 6, 900)), rng.normal(50, 9, 900), rng.integers(0, 4, 900)
    y = np.sin(x) + z / 20 + 0.3 * autoregression(rng, 900, rho)
    frame = pl.DataFrame({"x": x, "z": z, "w": w, "y": y}).with_columns(
        pl.col("y").replace(y[3], None)
    )
    frame.write_parquet("whole.parquet")
    Path("parts").mkdir()
    for number, rows in {
        2: frame[:200],
        9: frame[200:200],
        10: frame[200:650],
        11: frame[650:],
    }.items():
        rows.write_parquet(f"parts/part-{number}.parquet")
    Path("parts/_SUCCESS").touch()


@pytest.mark.parametrize(
    "options",
    [
        ("--landmarks", 25, "--alpha", 0.3, "--weights", "w"),
        ("--rff-features", 40, "--alpha-method", "gcv", "--seed", 3),
        (
            "--landmarks",
            12,
            "--alpha",
            2,
            "--raw",
            "--kernel",
            "laplacian",
            "--predict",
            "whole.parquet",
        ),
    ],
)
def test_a_folder_gives_the_fit_of_its_files_joined(run, options):
    write_folder()
    parts, whole = (
        run("ridge", data, "-y", "y", "-x", "x,z", *options, "--sidecar", f"{data}.json")
        for data in ("parts", "whole.parquet")
    )
    name = "predicted" if "--predict" in options else "fitted"
    close(parts.numbers(name), whole.numbers(name), 1e-6)
    found, expected = (
        json.loads(Path(f"{own}.json").read_text()) for own in ("parts", "whole.parquet")
    )
    for key in (
        "n_rows",
        "n_used",
        "n_missing",
        "effective_df",
        "r_squared",
        "residual_autocorrelation",
    ):
        close(check_schema(found)[key], expected[key], 1e-5)


@pytest.mark.parametrize(("rho", "method"), [(0, "gcv"), (0.8, "block_cv")])
def test_a_folder_is_tuned_with_regard_to_serial_correlation(run, rho, method):
    write_folder(rho)
    outcome = run("ridge", "parts", "-y", "y", "-x", "x,z", "--landmarks", 30, "-o", "out.parquet")
    assert outcome.code == 0, outcome.stderr
    assert json.loads(Path("out.parquet.json").read_text())["alpha_method"] == method


def test_what_a_folder_cannot_do_is_refused(run):
    write_folder()
    arguments = ("ridge", "parts", "-y", "y", "--landmarks", 9)
    run(*arguments, "-x", "x", "--bands").refused(2, "--bands")
    run(*arguments, "-x", "lag(x)").refused(2, "lag(x,1)")
    run(*arguments, "-x", "x", "-o", "parts/out.parquet").refused(2, "input folder")
    pl.DataFrame({"x": [1.0], "y": [2.0]}).write_parquet("parts/part-12.parquet")
    run(*arguments, "-x", "x").refused(1, "part-12", "differs")


@pytest.mark.parametrize(
    "arguments",
    [
        ("smooth", *GRUNFELD, "--by", "firm", "--bands"),
        ("krls", *GRUNFELD, "--by", "firm"),
        ("backtest", *GRUNFELD, "--by", "firm", "--min-train", 16),
        ("ridge", "parts", "-y", "y", "-x", "x,z", "--landmarks", 20),
    ],
)
def test_results_equal_the_local_ones(run, dask, arguments):
    write_folder(0.8)
    arguments = (*arguments, "--threads", 1, "--sidecar", "/dev/stderr")
    local = run(*arguments)
    assert local.code == 0
    assert run(*arguments, "--scheduler", dask[0]) == local


def test_a_worker_with_another_version_is_refused(run, dask, monkeypatch):
    monkeypatch.setattr(cluster, "VERSION", "99.0")
    outcome = run("smooth", *GRUNFELD, "--by", "firm", "--scheduler", dask[1].scheduler.address)
    outcome.refused(1, "a worker has kernelts", "99.0")


@pytest.mark.parametrize(("name", "words"), [("python", "Python 3.99"), ("distributed", "Dask 3")])
def test_another_python_or_dask_is_refused_before_any_task(run, dask, monkeypatch, name, words):
    def get_versions(client, **options):
        found = real(client, **options)
        next(iter(found["workers"].values()))["packages"][name] = "3.99.0"
        return found

    real = Client.get_versions
    monkeypatch.setattr(Client, "get_versions", get_versions)
    monkeypatch.delattr(Client, "submit")
    outcome = run("smooth", *GRUNFELD, "--by", "firm", "--scheduler", dask[0])
    outcome.refused(1, f"a worker has {words}")


def test_the_job_outlives_a_worker(run, dask):
    file, client, processes = dask
    x, noise = np.random.default_rng(0).normal(size=(2, 30_000))
    pl.DataFrame({"g": np.arange(len(x)) // 200, "x": x, "y": x**2 + noise}).write_parquet(
        "in.parquet"
    )
    arguments = ("smooth", "in.parquet", "-y", "y", "-x", "x", "--by", "g", "--grid", "3")
    with subprocess.Popen(
        [*KERNELTS, *arguments, "--scheduler", file], stdout=subprocess.PIPE
    ) as job:
        while job.poll() is None and not all(client.processing().values()):
            time.sleep(0.01)
        assert job.poll() is None
        processes["a"].kill()
        written = job.communicate(timeout=120)[0]
    assert (job.returncode, written) == (0, run(*arguments).stdout)


def test_an_unreachable_scheduler_is_an_error(run, monkeypatch):
    monkeypatch.setattr(cluster, "_SECONDS_TO_CONNECT", 0.2)
    arguments = ("smooth", *GRUNFELD, "--by", "firm", "--scheduler")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        run(*arguments, f"tcp://127.0.0.1:{deaf.getsockname()[1]}").refused(1, "cannot reach")
    run(*arguments, "absent.json").refused(2, "neither an address")


def test_dask_is_needed_only_with_the_option():
    Path("distributed.py").write_text("raise ImportError")
    Path("dask.py").write_text("raise ImportError")
    paths = os.pathsep.join([os.getcwd(), os.environ.get("PYTHONPATH", "")])
    command, hidden = (
        [*KERNELTS, "smooth", *GRUNFELD, "--by", "firm"],
        os.environ | {"PYTHONPATH": paths},
    )
    assert subprocess.run(command, env=hidden, capture_output=True).returncode == 0
    done = subprocess.run([*command, "--scheduler", "127.0.0.1:1"], env=hidden, capture_output=True)
    assert (done.returncode, b"dask[distributed]" in done.stderr) == (1, True)
