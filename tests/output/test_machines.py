"""Machines with little address space, or an old processor."""

import platform
import resource
import subprocess
import sys
from functools import partial

import polars as pl
import pytest

from support import EXAMPLES, KERNELTS

pytestmark = pytest.mark.slow
FIT = ("krls", "in.parquet", "-y", "volume", "-x", "year", "-q", "-o", "out.parquet")


def under_ulimit(megabytes):
    pl.read_csv(EXAMPLES / "nile.csv").write_parquet("in.parquet")
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (megabytes * 10**6,) * 2)
    command = [*KERNELTS, *FIT, "--threads", "64"]
    return subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("megabytes", [750, 2000])
def test_parquet_is_fitted_in_little_address_space(megabytes):
    done = under_ulimit(megabytes)
    assert done.returncode == 0, done.stderr
    assert pl.read_parquet("out.parquet")["term"].to_list() == ["year"]


def test_too_little_address_space_gives_one_line():
    done = under_ulimit(300)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "ulimit -v allows 300 MB" in done.stderr


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AVX2 is Intel's and AMD's")
def test_a_processor_without_avx2_is_told_what_to_install():
    script = f"""
import importlib.util, sys
spec = importlib.util.spec_from_file_location("polars._cpu_check", {pl._cpu_check.__file__!r})
check = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(check)
flags = check._read_cpu_flags() | {{"avx2": False}}
check._read_cpu_flags = lambda: flags
sys.modules["_polars_runtime_compat"] = None
from kernelts.main import main
main()
"""
    done = subprocess.run([sys.executable, "-c", script, *FIT], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "polars[rtcompat]" in done.stderr
