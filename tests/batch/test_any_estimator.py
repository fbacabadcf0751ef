"""The workflows ask nothing of an estimator that a model without y or `fitted` lacks."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kernelts.api.functions import function_for
from kernelts.base.options import option
from kernelts.base.report import Report
from kernelts.base.values import positive
from kernelts.estimators.protocol import Estimator
from support import close, write_csv


@dataclass(frozen=True)
class Shares:
    rows: np.ndarray
    scale: float

    def at(self, x, *_):
        return {"share_below": self.scale * (self.rows <= x).mean(axis=1)}, 0


@dataclass(frozen=True, kw_only=True)
class Distribution(Estimator):
    """The share of the rows at or below each value."""

    command = function = writes = "distribution"
    scale: float = option("Distribution", "S", "Multiply the shares by this.", positive, 1.0)

    def columns(self, variables, *, at_new_rows):
        return ["share_below"]

    def run_core(self, sample, wanted, execution):
        model = Shares((x := sample.arrays().x)[:, 0], self.scale)
        return {"largest": x.max()}, model.at(x)[0], model, ({}, {}, {})

    def report(self, record, variables):
        return Report("Distribution", dict(record))


def test_one_declaration_gives_a_command_and_a_function(run, add_estimator):
    add_estimator(Distribution)
    data = write_csv("in.csv", x=[3, 1, "", 2, 9, 7], g="aaaabb")
    options = ("distribution", data, "-x", "x", "--by", "g", "--scale", 6)
    close(run(*options, "--sidecar", "s.json").numbers("share_below"), [6, 2, np.nan, 4, 6, 3])
    assert [own["largest"] for own in json.loads(Path("s.json").read_text())["groups"]] == [3, 9]
    close(run(*options, "--grid", 2).numbers("share_below"), [2, 6, 3, 6])
    run(*options[:-1], -1).refused(2, "--scale must be a positive number")
    run(*options, "-y", "x").refused(2, "-y")

    distribution = function_for(Distribution)
    assert "scale\n    Multiply the shares by this." in distribution.__doc__
    assert distribution([3, 1, 2], scale=3).table().rows() == [(3, 3), (1, 1), (2, 2)]
