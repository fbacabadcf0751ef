"""Real processes, pipes and signals."""

import contextlib
import os
import pty
import resource
import shlex
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import polars as pl
import pytest

from support import EXPECTED, INPUTS, KERNELTS, SALES, Outcome, close

pytestmark = pytest.mark.slow
CLEAN = INPUTS / "clean.csv"
OLD = {"fit.csv": "old table", "fit.csv.json": "old sidecar"}
LONG_JOBS = {"smooth": 60_000, "ridge": 100_000}


def shell(script, **options):
    names = {"k": KERNELTS, "sales": SALES, "clean": [str(CLEAN)]}
    script = script.format(**{name: shlex.join(words) for name, words in names.items()})
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", script], capture_output=True, timeout=120, **options
    )
    return Outcome(done.returncode, done.stdout, done.stderr.decode())


def big_table(rows):
    values = np.random.default_rng(0).standard_normal((rows, 4))
    pl.DataFrame(values, ["y", "a", "b", "c"]).write_csv("big.csv")


@pytest.fixture
def old_outputs():
    Path("out").mkdir()
    for name, text in OLD.items():
        Path("out", name).write_text(text)
    return lambda: {path.name: path.read_text() for path in Path("out").iterdir()}


@pytest.mark.parametrize(
    "script",
    [
        "cat {clean} | {k} smooth - {sales}",
        "{k} smooth <(gzip -c {clean}) {sales} -o /dev/stdout",
        "{k} smooth {clean} {sales} --prefix a_ --format parquet | {k} smooth - {sales}",
        "mkfifo in out; cat {clean} > in & {k} smooth in {sales} -o out & cat out; wait $!",
        "{k} select-bandwidth {clean} {sales} | "
        "{k} smooth {clean} -y sales -x rate --bandwidth-from -",
        "{k} smooth {clean} {sales} 2>&-",
    ],
)
def test_pipes_in_and_out(script):
    close(shell(script).numbers("fitted"), EXPECTED["clean"])
    assert not list(Path().glob("*.json"))


def test_a_closed_pipe_ends_silently_with_141():
    big_table(20_000)
    outcome = shell("{k} smooth big.csv -y y -x a --bandwidth 1 --sidecar s.json | head -1")
    assert (outcome.code, outcome.stderr) == (141, "")
    assert os.listdir() == ["big.csv"]


def start_on_a_terminal(command):
    """Returns once the progress bar shows, so polars is loaded and the core is at work."""

    big_table(LONG_JOBS[command])
    reader, terminal = pty.openpty()
    arguments = [
        command,
        "big.csv",
        "-y",
        "y",
        "-x",
        "a,b,c",
        "-o",
        "out/fit.csv",
        "--threads",
        "2",
    ]
    process = subprocess.Popen(
        [*KERNELTS, *arguments], stderr=terminal, env=os.environ | {"TERM": "xterm"}
    )
    os.close(terminal)
    shown = b""
    while b"Fitting" not in shown:
        shown += os.read(reader, 1024)
    return process, reader


@pytest.mark.parametrize("command", LONG_JOBS)
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_computation_and_keeps_old_outputs(old_outputs, command, number):
    process, reader = start_on_a_terminal(command)
    process.send_signal(number)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(reader, 1024):
            shown += chunk
    os.close(reader)
    assert process.wait() == -number
    assert b"\x1b[?25h" in shown, "the cursor is shown again"
    assert old_outputs() == OLD


@pytest.mark.parametrize("name", ["SIGTERM", "SIGQUIT", "SIGXCPU", "SIGUSR1"])
def test_a_signal_while_writing_leaves_no_temporary_file(old_outputs, name):
    os.mkfifo("unread")
    process = subprocess.Popen(
        [
            *KERNELTS,
            "smooth",
            CLEAN,
            *SALES,
            "-o",
            "out/fit.csv",
            "--grid",
            "3",
            "--fitted",
            "unread",
        ],
        preexec_fn=partial(signal.signal, signal.Signals[name], signal.SIG_DFL),
    )
    while len(os.listdir("out")) < 4:
        assert process.poll() is None
        time.sleep(0.01)
    process.send_signal(signal.Signals[name])
    assert process.wait() == -signal.Signals[name]
    assert old_outputs() == OLD


def test_a_kill_between_renames_leaves_the_table_older_than_the_sidecar(old_outputs):
    script = (
        "import os; from kernelts.main import main; rename = os.replace\n"
        "os.replace = lambda *paths: (rename(*paths), os.kill(os.getpid(), 9))\n"
        "main()"
    )
    killed = subprocess.run(
        [sys.executable, "-c", script, "smooth", CLEAN, *SALES, "-o", "out/fit.csv"]
    )
    assert killed.returncode == -9
    assert Path("out/fit.csv").read_text() == "old table"
    assert os.path.getmtime("out/fit.csv") < os.path.getmtime("out/fit.csv.json")


def test_a_full_disk_is_a_clear_error(old_outputs):
    big_table(5_000)
    job = "{k} smooth big.csv -y y -x a --bandwidth 1 -o "

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    for name in ("fit.csv", "fit.parquet"):
        shell(f"{job} out/{name}", preexec_fn=small_files).refused(1, f"cannot write 'out/{name}'")
    assert old_outputs() == OLD
    if os.path.exists("/dev/full"):
        shell(job + "/dev/full").refused(1, "No space left")


def test_destinations_are_checked_before_the_data_are_read(run):
    run("smooth", "absent.csv", *SALES, "-o", "nowhere/fit.csv").refused(
        1, "nowhere/fit.csv", "folder"
    )
    run("smooth", "absent.csv", *SALES, "-o", ".").refused(1, "folder")
    run("smooth", "absent.csv", *SALES, "-o", "a.csv", "--sidecar", "./a.csv").refused(
        2, "--sidecar"
    )
    run("smooth", "absent.csv", *SALES, "--sidecar", "-").refused(2, "--sidecar")


def test_an_input_is_never_overwritten(run):
    Path("data.csv").write_text(CLEAN.read_text())
    os.symlink("data.csv", "soft.csv")
    os.link("data.csv", "hard.csv")
    for name in ("data.csv", "soft.csv", "hard.csv"):
        run("smooth", "data.csv", *SALES, "-o", name).refused(2, "overwrite an input")
    run("smooth", CLEAN, *SALES, "--predict", "data.csv", "-o", "data.csv").refused(2, "input")
    shell("{k} smooth - {sales} -o data.csv < data.csv").refused(2, "input")


def test_replacing_a_file_keeps_its_link_and_permissions(run):
    Path("real.csv").touch(0o600)
    os.symlink("real.csv", "fit.csv")
    assert run("smooth", CLEAN, *SALES, "-o", "fit.csv").code == 0
    assert Path("fit.csv").is_symlink()
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600
    close(pl.read_csv("real.csv")["fitted"], EXPECTED["clean"])


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second group")
@pytest.mark.parametrize(("is_allowed", "group", "mode"), [(True, 4321, 0o664), (False, 0, 0o644)])
def test_a_replaced_file_keeps_its_group_or_gives_no_other_its_rights(
    run, monkeypatch, is_allowed, group, mode
):
    Path("fit.csv").touch()
    os.chmod("fit.csv", 0o664)
    os.chown("fit.csv", -1, 4321)
    if not is_allowed:
        monkeypatch.setattr(os, "fchown", Mock(side_effect=PermissionError))
    assert run("smooth", CLEAN, *SALES, "-o", "fit.csv").code == 0
    assert (os.stat("fit.csv").st_gid, os.stat("fit.csv").st_mode & 0o777) == (group, mode)


def test_a_signal_during_the_renames_ends_the_run_after_them(old_outputs):
    script = (
        "import os, signal; from kernelts.main import main; rename = os.replace\n"
        "os.replace = lambda *paths: (signal.raise_signal(signal.SIGINT), rename(*paths))\n"
        "main()"
    )
    command = [sys.executable, "-c", script, "smooth", CLEAN, *SALES, "-o", "out/fit.csv"]
    assert subprocess.run(command).returncode == -signal.SIGINT
    assert all(own != OLD[name] for name, own in old_outputs().items())


def test_dev_null_gets_no_sidecar(run):
    assert run("smooth", CLEAN, *SALES, "-o", "/dev/null").code == 0
    assert not os.path.exists("/dev/null.json")


@pytest.mark.parametrize("arguments", [["--help"], ["smooth", "--help"], ["--version"]])
def test_help_loads_neither_polars_nor_numpy(arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *KERNELTS[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"polars", "numpy"}
