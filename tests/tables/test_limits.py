"""Input past a limit is refused within a cap on memory and on processor time."""

import gzip
import resource
import subprocess
from pathlib import Path

import pytest

from support import KERNELTS, Outcome

pytestmark = pytest.mark.slow
SMALL = b"x,y,z\n" + b"".join(b"%d,%d,%d\n" % (i, i * i % 7, i % 5) for i in range(30))


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (15, 15))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (lambda: b"x,y," + b"c," * 2_000_000 + b"\n1,2\n", "-x x"),
        (lambda: SMALL + b"1,2," + b"a" * 20_000_000 + b"\n", "-x x"),
        (lambda: b"a" * 20_000_000, "-x x"),
        (lambda: gzip.compress(b"1,2\n" * 2_000_000) * 2000, "-x x"),
        (lambda: SMALL, "-x " + "log(" * 5000 + "x" + ")" * 5000),
        (lambda: SMALL, "-x lag(x,1:999999999999)"),
        (lambda: SMALL, "-x lag(lag(lag(x,1:999),1:999),1:999)"),
        (lambda: SMALL, "-x x,z --grid 1000000"),
    ],
    ids=["columns", "cell", "name", "bomb", "nesting", "lag", "terms", "grid"],
)
def test_past_a_limit(content, options):
    Path("data").write_bytes(content())
    command = [*KERNELTS, "smooth", "data", "-y", "y", "--threads", "2", *options.split()]
    done = subprocess.run(command, capture_output=True, preexec_fn=cap)
    Outcome(done.returncode, done.stdout, done.stderr.decode()).refused(1, "limit")
