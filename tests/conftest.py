import os
import signal

import pytest

from kernelts import main
from kernelts.base import interrupts
from kernelts.cli import app
from support import Outcome


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capfdbinary, monkeypatch):
    """Runs the command in this process, which is far quicker than starting one."""
    handlers = {n: signal.getsignal(n) for n in interrupts.HANDLED}
    monkeypatch.setattr(os, "environ", os.environ.copy())

    def run_command(*arguments):
        try:
            code = main.run([str(argument) for argument in arguments])
        finally:
            for number, handler in handlers.items():
                signal.signal(number, handler)
        stdout, stderr = capfdbinary.readouterr()
        return Outcome(code, stdout, stderr.decode())

    return run_command


@pytest.fixture
def add_estimator(monkeypatch):
    """Gives an estimator its command, for one test."""
    monkeypatch.setattr(app.app, "registered_commands", [*app.app.registered_commands])
    return app.add_estimator
