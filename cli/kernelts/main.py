"""The Typer app, and the one place where errors become messages and exit codes."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from kernelts import __version__, interrupts
from kernelts.commands.backtest import backtest
from kernelts.commands.krls import krls
from kernelts.commands.option_groups import with_option_groups
from kernelts.commands.predict import predict
from kernelts.commands.ridge import ridge
from kernelts.commands.select_bandwidth import select_bandwidth
from kernelts.commands.semiparametric import partial_linear, single_index, varying_coef
from kernelts.commands.smooth import smooth
from kernelts.errors import KerneltsError, printable

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})
for command in (
    smooth,
    select_bandwidth,
    ridge,
    krls,
    partial_linear,
    varying_coef,
    single_index,
    predict,
    backtest,
):
    app.command()(with_option_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"kernelts {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _kernelts(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Exact, fast kernel regression and kernel ridge over CSV and Parquet files."""
    if context.invoked_subcommand is None:
        typer.echo(context.get_help())
        raise typer.Exit(2)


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
        return _fail(str(error), error.exit_code)
    except typer.TyperException as error:
        return _fail(f"{_sentence(error.format_message())} See --help.", error.exit_code)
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
    gc.freeze()
    sys.exit(code)
