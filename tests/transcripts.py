"""Runs the examples that the manual shows, and compares what they print with what it says.

In a `console` block a command follows `$ `, and in a `pycon` block `>>> `. A line `...` in the
output stands for any lines. A decimal may differ by one in its last digit, or by a millionth.
"""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]?\d+)?)")
END = "\x1e"


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def is_near(shown, printed):
    digits, _, exponent = shown.partition("e")
    unit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    return abs(float(shown) - float(printed)) <= max(1.01 * unit, 1e-6 * abs(float(shown)))


def is_same_line(shown, printed):
    own, other = (NUMBER.split(" ".join(line.split())) for line in (shown, printed))
    return own[::2] == other[::2] and all(map(is_near, own[1::2], other[1::2]))


def agrees(shown, printed):
    lines, reached = [line for line in printed.splitlines() if line.strip()], {0}
    for line in filter(str.strip, shown.splitlines()):
        if line.strip() == "...":
            reached = set(range(min(reached, default=len(lines) + 1), len(lines) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(lines) and is_same_line(line, lines[at])
            }
    return len(lines) in reached


def run_commands(commands):
    """What each prints, in one shell that stops at the first failure."""
    script = "".join(f"{command}\nprintf '{END}'\n" for command in commands)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        env=os.environ | {"PATH": path, "COLUMNS": "100"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    *printed, last = done.stdout.split(END)
    assert done.returncode == 0, f"{commands[len(printed)]}\n{last}"
    return printed


def console_faults(text):
    """Each command whose output is not as shown, with its true output."""
    step = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
    steps = [own for block in blocks(text, "console") for own in step.findall(block)]
    outputs = run_commands([command for command, _ in steps])
    return [
        f"$ {command}\n{printed}"
        for (command, shown), printed in zip(steps, outputs, strict=True)
        if not agrees(shown, printed)
    ]


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return agrees(want.replace(doctest.BLANKLINE_MARKER, ""), got)


def python_faults(text):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(text, "pycon")), {}, "", "", 0)
    faults = []
    doctest.DocTestRunner(Checker(), verbose=False).run(examples, out=faults.append)
    return faults
