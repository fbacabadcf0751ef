import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from kernelts.base import limits
from support import ROOT

pytestmark = pytest.mark.slow
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name
)
def test_the_commands_run(page):
    Path("examples").symlink_to(ROOT / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", "\n".join(blocks(page, "sh"))]
    done = subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name
)
def test_the_python_runs(page):
    Path("examples").symlink_to(ROOT / "examples")
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(blocks(page, "python"))], capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_the_reference_is_current():
    generated = subprocess.check_output(
        [sys.executable, ROOT / "docs" / "generate_reference.py"], text=True
    )
    assert generated == (ROOT / "docs" / "reference.md").read_text(), "run `make docs`"


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_limit_is_stated():
    text = (ROOT / "docs" / "input.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper():
            assert any(
                form in text
                for form in (f"{value:,}", f"{value >> 20} MiB", f"{value >> 30 or None} GiB")
            ), name
