import re
import shlex
import shutil
import subprocess
import sys

import pytest

from kernelts.base import limits
from kernelts.cli.catalogue import COMMANDS, GROUPS
from support import ROOT
from transcripts import agrees, blocks, console_faults, python_faults

pytestmark = pytest.mark.slow
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def pages_with(language):
    pages = [page for page in PAGES if blocks(page.read_text(), language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def _examples(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")


@pages_with("console")
def test_the_commands_print_what_is_shown(page):
    faults = console_faults(page.read_text())
    assert not faults, "\n".join(faults)


@pages_with("pycon")
def test_the_python_prints_what_is_shown(page):
    faults = python_faults(page.read_text())
    assert not faults, "\n".join(faults)


def test_every_example_shows_its_output():
    for page in PAGES:
        assert not blocks(page.read_text(), "(?:sh|python)"), page.name


@pytest.mark.parametrize(
    ("shown", "is_same"),
    [
        ("rows 3\ndf  2.35\nend", True),
        ("...\ndf 2.3\n...", True),
        ("rows 4\n...", False),
        ("rows 3\ndf 2.37\nend", False),
        ("rows 3\ndf 2.34", False),
        ("...\nend\n...\nrows 3\n...", False),
    ],
)
def test_a_wrong_output_is_noticed(shown, is_same):
    assert agrees(shown, "rows 3\ndf 2.34\nend\n") == is_same


def test_the_reference_is_current():
    generated = subprocess.check_output(
        [sys.executable, ROOT / "docs" / "generate_reference.py"], text=True
    )
    assert generated == (ROOT / "docs" / "reference.md").read_text(), "run `make docs`"


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", own).replace(" ", "-") for own in headings]
                assert anchor in anchors, f"{page.name}: {name}#{anchor}"


def test_every_limit_is_stated():
    text = (ROOT / "docs" / "input.md").read_text()
    for name, value in vars(limits).items():
        if name.isupper():
            assert any(
                form in text
                for form in (f"{value:,}", f"{value >> 20} MiB", f"{value >> 30 or None} GiB")
            ), name


def test_each_command_ends_its_help_with_an_example_that_runs(run):
    shutil.copytree(ROOT / "examples" / "data", ".", dirs_exist_ok=True)
    overview = run("--help").stdout.decode()
    assert all(group in overview for group in GROUPS)
    for name in COMMANDS:
        program, *arguments = shlex.split(
            run(name, "--help").stdout.decode().strip().split("\n")[-1]
        )
        assert [program, arguments[0]] == ["kernelts", name]
        done = run(*arguments)
        assert done.code == 0, done.stderr
