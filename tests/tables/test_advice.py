"""Each refusal to read a file names an option, and that option then gives the clean fit."""

import datetime as dt
from pathlib import Path

import numpy as np
import pytest

from support import close, plain_local_linear

N = 12
X, Y = np.arange(N), np.random.default_rng(3).integers(1000, 9000, N)
DAYS = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(N)]


def text(x=X, y=Y, top="x,y\n", bottom="", separator=","):
    return top + "".join(f"{a}{separator}{b}\n" for a, b in zip(x, y, strict=True)) + bottom


CASES = {
    "a word for missing": (text(bottom="20,secret\n"), "--missing", "secret"),
    "infinity": (text(bottom="20,inf\n"), "--missing", "inf"),
    "another currency": (text(y=map("${}".format, Y), bottom="20,€5\n"), "--missing", "€5"),
    "a word for a date": (text(x=DAYS, bottom="soon,1500\n"), "--missing", "soon"),
    "a wrong month": (text(x=DAYS, bottom="2020-14-01,1500\n"), "--missing", "2020-14-01"),
    "a short row of units": (text(top="x,y\n5\n"), "--skip-after-header", 1),
    "units with a figure": (text(top="x,y\n1000,1000 t\n"), "--skip-after-header", 1),
    "another separator": (text(top="x~y\n", separator="~"), "--separator", "~"),
    "a long title": (text(top="A title\n" * 300 + "x,y\n"), "--skip-rows", 300),
    "day or month": (text(x=[f"{day:%m/%d/%Y}" for day in DAYS]), "--date-format", "%m/%d/%Y"),
    "year or day": (text(x=[f"{day:%y-%m-%d}" for day in DAYS]), "--date-format", "%y-%m-%d"),
    "another spelling": (
        text(x=[f"{day:day %j of %Y}" for day in DAYS]),
        "--date-format",
        "day %j of %Y",
    ),
    "thousands": (text(y=[f'"{value:,}"' for value in Y]), "--decimal-point"),
    "another encoding": (text(top="、\nx,y\n").encode("shift-jis"), "--encoding", "shift-jis"),
}


@pytest.mark.parametrize("name", CASES)
def test_following_the_advice_gives_the_clean_fit(run, name):
    content, *options = CASES[name]
    Path("data.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    job = ("smooth", "data.csv", "-y", "y", "-x", "x", "--bandwidth", 2)
    run(*job).refused(1, options[0])
    close(run(*job, *options).numbers("fitted")[:N], plain_local_linear(X, Y, 2))
