import shlex
import subprocess
from pathlib import Path

import pytest

from support import KERNELTS, ROOT

pytestmark = pytest.mark.slow


def test_the_example_study_runs_in_parallel_and_only_once():
    settings = (f"OUT={Path.cwd() / 'out'}", f"KERNELTS={shlex.join(KERNELTS)}")
    make = ["make", "-C", ROOT / "examples", *settings]
    done = subprocess.run([*make, "-j2"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(list(Path("out").glob("*.png"))) == 4
    assert "OLS" in Path("out/table.tex").read_text()
    assert Path("out/figure.pdf").read_bytes().startswith(b"%PDF")
    assert subprocess.run([*make, "--question"], capture_output=True).returncode == 0
