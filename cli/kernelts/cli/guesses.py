"""Answers to a command line that Typer refused, where what was meant is plain."""

from collections.abc import Sequence

import typer

from kernelts.base.errors import quoted
from kernelts.cli.catalogue import COMMANDS, example

# What other programs, mostly Stata, call our commands and options.
_COMMANDS = {
    "smooth": ("lpoly", "lowess", "loess", "npregress"),
    "smooth --quantile": ("qreg", "sqreg", "quantile"),
    "smooth --bins": ("binscatter", "binsreg"),
    "additive": ("gam",),
    "partial-linear": ("semipar", "xtsemipar", "plreg"),
    "rd": ("rdrobust", "rdplot"),
    "density": ("kdensity", "kde"),
    "table": ("esttab", "estout", "etable", "outreg2"),
}
_OPTIONS = {
    "--where": ("--if", "--subset", "--filter"),
    "--se or --cluster": ("--vce",),
    "--se robust": ("--robust",),
    "--bands": ("--ci",),
    "--bandwidth": ("--bw", "--bwidth"),
    "--absorb": ("--fe",),
    "--effects": ("--margins", "--dydx"),
    "--weights": ("--aw", "--aweight", "--pw", "--pweight"),
    "--by": ("--over",),
    "--plot": ("--graph",),
    "--xlabel": ("--xtitle",),
    "--ylabel": ("--ytitle",),
    "--linear": ("--controls",),
}


def explain(error: typer.TyperException, arguments: Sequence[str], app: typer.Typer) -> str | None:
    # Typer does not export the classes of these errors.
    context, message = getattr(error, "ctx", None), error.format_message()
    if message.startswith("No such command"):
        ours = next((own for own, theirs in _COMMANDS.items() if arguments[0] in theirs), None)
        return ours and f"there is no command {quoted(arguments[0])}. Use `kernelts {ours}`."
    if context is None or (name := context.info_name) not in COMMANDS:
        return None
    if typed := getattr(error, "option_name", None):
        commands = getattr(typer.main.get_command(app), "commands", {})
        flags = {own: {it for of in commands[own].params for it in of.opts} for own in COMMANDS}
        advice = None if typed in flags[name] else _instead(typed, name, flags)
        return advice and f"{name} has no option {quoted(typed)}. {advice}"
    if message.startswith("Got unexpected extra"):
        return f"{message}. Put commas between names, as in -x a,b, and quote text that has spaces."
    if message.startswith("Missing option"):
        return f"{message} For example: {example(name)}"
    return None


def _instead(typed: str, command: str, flags: dict[str, set[str]]) -> str | None:
    if typed == "--replace":
        return "Leave it out: an earlier result is replaced anyway."
    for ours, theirs in _OPTIONS.items():
        if typed in theirs and ours.split()[0] in flags[command]:
            return f"Use {ours}."
    others = [name for name, own in flags.items() if typed in own]
    return f"It belongs to {', '.join(others)}. See --help." if others else None
