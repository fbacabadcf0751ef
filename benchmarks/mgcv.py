"""Runs R's mgcv on a pandas frame, if `Rscript` has it."""

import json
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path


@cache
def is_installed():
    finds = ["Rscript", "-e", "library(mgcv)"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(finds, capture_output=True).returncode
    )


def run(frame, code):
    """The numbers that `code` ends with, where the frame is `d`. None if R cannot give them."""
    if not is_installed():
        return None
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "d.csv")
        frame.to_csv(table, index=False)
        script = (
            "suppressMessages(library(mgcv)); "
            "d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE); "
            f"found <- as.numeric({{ {code} }}); "
            "cat('\\n[', paste(format(found, digits = 15), collapse = ','), ']')"
        )
        done = subprocess.run(["Rscript", "-e", script, table], capture_output=True, text=True)
    return (
        None if done.returncode else json.loads(done.stdout.splitlines()[-1].replace("NA", "NaN"))
    )
