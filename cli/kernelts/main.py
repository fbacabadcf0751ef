"""The program's entry, and the one place where errors become messages and exit codes."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import typer

from kernelts.base import interrupts
from kernelts.base.errors import KerneltsError, printable
from kernelts.base.spelling import in_shell
from kernelts.cli.app import app
from kernelts.cli.guesses import explain


def _sentence(text: str) -> str:
    return text if text.endswith((".", "?", "?)")) else f"{text}."


def _fail(message: str, code: int) -> int:
    with suppress(OSError):
        print(f"error: {printable(message)}", file=sys.stderr)
    return code


def run(arguments: list[str]) -> int:
    """Runs a command, and returns its exit code."""
    try:
        return int(app(arguments, prog_name="kernelts", standalone_mode=False) or 0)
    except interrupts.ClosedPipe:
        return 128 + signal.SIGPIPE
    except SystemExit as stop:
        # Typer and rich both answer a closed pipe, such as one for --help, by exiting with 1.
        if isinstance(stop.__context__, BrokenPipeError):
            return 128 + signal.SIGPIPE
        raise
    except KerneltsError as error:
        return _fail(in_shell(error.text), error.exit_code)
    except typer.TyperException as error:
        plain = f"{_sentence(error.format_message())} See --help."
        return _fail(explain(error, arguments, app) or plain, error.exit_code)
    except MemoryError:
        return _fail("out of memory. Use fewer rows or columns, or a machine with more memory.", 1)
    except OSError as error:
        return _fail(str(error), 1)


def main() -> NoReturn:
    interrupts.install()
    if sys.stderr is None:
        # print() would send the messages to standard output, into the table.
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    # Collecting garbage, during the imports and again at exit, is a fifth of a small job.
    gc.disable()
    code = run(sys.argv[1:])
    interrupts.leave_if_signalled()
    gc.freeze()
    sys.exit(code)
