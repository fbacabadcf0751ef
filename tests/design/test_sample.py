"""Weights, clusters, levels and further columns, seen by a model that hands back its input."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kernelts import DataError, UsageError
from kernelts.api.functions import function_for
from kernelts.base.report import MEASURES, Report
from kernelts.design.arrays import read_arrays
from kernelts.estimators.regression import Regression
from support import close, write_csv

SEEN, WANTED = [], []


class EchoModel:
    def at(self, x, *_):
        return {"predicted": x[:, 0], "extrapolated": 1.0 * (x[:, 0] > 9), "last": x[:, -1]}, 0


@dataclass(frozen=True, kw_only=True)
class Echo(Regression):
    """Fits the first regressor, and gives the last one as the further column `last`."""

    command = function = writes = "echo"
    roles = ("y", "ordered")

    def run_core(self, sample, wanted, execution):
        SEEN.append(arrays := sample.arrays())
        record = dict.fromkeys(MEASURES, 1.0) | {"se_type": None}
        record["terms"] = [
            {"term": "x", "se": 0.5, "q25": None},
            {"term": "g", "se": np.nan, "q25": None},
        ]
        columns = {"fitted": arrays.x[:, 0], "residual": arrays.y - arrays.x[:, 0]}
        further = {"last": arrays.x[:, -1]} if wanted.further_columns else {}
        WANTED.append(wanted)
        return record, columns | further, EchoModel(), ({}, {}, {})

    def further_columns(self, variables):
        return ["last"]

    def describe(self, record, variables):
        return Report("Echo", {})


@dataclass(frozen=True, kw_only=True)
class EchoOfTerms(Echo):
    """The same, with a table of its own."""

    command = main_table = "terms"


echo = function_for(Echo, "x_test")


@pytest.fixture
def fit(run, add_estimator):
    add_estimator(Echo)
    add_estimator(EchoOfTerms)

    def fit_columns(*arguments, command="echo", terms="x,g", data=None, **columns):
        columns = {"y": [5, 6, 7, 8], "x": [1, 2, 3, 4], "g": "baba"} | columns
        path = data or write_csv("in.csv", **columns)
        return run(command, path, "-y", "y", "-x", terms, "--sidecar", "side.json", *arguments)

    return fit_columns


def sidecar():
    return json.loads(Path("side.json").read_text())


def test_rows_without_weight_are_only_predicted(fit):
    outcome = fit("--weights", "w", w=[2, 0, "", 0.5], g="abab")
    assert SEEN[-1].weights.tolist() == [2, 0.5]
    close(outcome.numbers("fitted"), [1, 2, 3, 4])
    close(outcome.numbers("last"), [0, 1, 0, 1])
    assert "1 left out for a missing value; 1 left out for a weight of zero" in outcome.stderr
    assert [sidecar()[key] for key in ("weights", "n_missing", "n_zero_weight")] == ["w", 1, 1]


def test_unusable_weights_and_clusters_are_refused(fit):
    fit("--weights", "w", w=[1, -2, 1, 1]).refused(1, "line 3", "negative")
    fit("--weights", "w", w=[0, 0, 0, 0]).refused(1, "zero in every")
    fit("--cluster", "c", c="aaaa").refused(1, "single cluster")
    fit("--cluster", "g", "--independent").refused(2, "--independent and --cluster")


def test_clusters_follow_one_another_in_time_order(fit):
    outcome = fit("--cluster", "c", "--time", "t", c=["NA", "AO", "NA", ""], t=[4, 3, 2, 1])
    assert SEEN[-1].x[:, 0].tolist() == [2, 3, 1]
    assert (SEEN[-1].unit_sizes, SEEN[-1].arrangement) == ([1, 2], "clustered")
    close(outcome.numbers("fitted"), [1, 2, 3, 4])
    assert sidecar()["n_clusters"] == 2


@pytest.mark.parametrize(
    ("options", "arrangement"),
    [((), "in_time"), (("--time", "x"), "in_time"), (("--independent",), "independent")],
)
def test_the_arrangement(fit, options, arrangement):
    """x has even steps."""
    assert fit(*options).code == 0
    assert SEEN[-1].arrangement == arrangement


@pytest.mark.parametrize(
    ("cells", "options", "labels", "codes"),
    [
        (["b", " a", "b ", "c"], (), ["a", "b", "c"], [1, 0, 1, 2]),
        (["10", "9", "9.0", "NA"], ("--categorical", "G"), ["9", "10"], [1, 0, 0, np.nan]),
        (["1", "many", "1.0", "2"], ("--categorical", "g"), ["1", "2", "many"], [0, 2, 0, 1]),
        (["None", "Some", "NA", "."], (), ["None", "Some"], [0, 1, np.nan, np.nan]),
        (["NA", "ZA", "AO", ""], (), ["AO", "NA", "ZA"], [1, 2, 0, np.nan]),
        (["NA", "ZA", "AO", "ZA"], ("--missing", "NA"), ["AO", "ZA"], [np.nan, 1, 0, 1]),
        (["10", "2.5", "10.0", "-1"], ("--ordered", "g"), ["-1", "2.5", "10"], [10, 2.5, 10, -1]),
    ],
)
def test_levels_and_their_codes(fit, cells, options, labels, codes):
    close(fit(*options, g=cells).numbers("last"), codes)
    assert sidecar()["levels"] == {"g": labels}


def test_what_is_not_a_category(fit):
    fit(g=["a", "b", "3", "a"]).refused(1, "line 2", "--categorical")
    fit(g=["5K", "6K", "7K", "5K"]).refused(1, "line 2", "not a number")
    fit(terms="log(g)").refused(1, "log", "discrete")
    fit("--ordered", "g").refused(1, "Recode", "--categorical")
    fit("--categorical", "y").refused(2, "not in -x")
    fit("--categorical", "x", "--ordered", "x").refused(2, "both name")
    many = {"y": range(1001), "x": range(1001), "g": [f"id{i}" for i in range(1001)]}
    fit("--categorical", "g", **many).refused(1, "1,001 levels")
    assert fit(g=["true", "false", "true", "true"]).code == 0
    assert [own["labels"] for own in SEEN[-1].variables] == [None, None]


def test_a_category_can_be_lagged(fit):
    close(fit(terms="x,lag(g)", g="cabz").numbers("last"), [np.nan, 2, 0, 1])


@pytest.mark.parametrize("writer", ["polars", "pyarrow"])
def test_an_ordered_parquet_category_gives_ranks(fit, writer):
    order, columns = ["low", "mid", "high"], {"y": [5, 6, 7, 8], "x": [1, 2, 3, 4]}
    if writer == "polars":
        cells = pl.Series(["high", "low", "mid", "high"], dtype=pl.Enum(order))
        pl.DataFrame(columns | {"g": cells}).write_parquet("in.parquet")
    else:
        cells = pa.DictionaryArray.from_arrays([2, 0, 1, 2], order, ordered=True)
        pq.write_table(pa.table(columns | {"g": cells}), "in.parquet", row_group_size=2)
    close(fit("--ordered", "g", data="in.parquet").numbers("last"), [2, 0, 1, 2])
    assert sidecar()["levels"] == {"g": order}
    write_csv("new.csv", x=[1], g=["mid"])
    close(fit("--ordered", "g", "--predict", "new.csv", data="in.parquet").numbers("last"), [1])


def test_levels_that_the_fit_did_not_see(fit):
    assert fit(y=[5, 6, "", ""], g="abac").cells("fitted") == ["1.0", "2.0", "3.0", ""]
    write_csv("new.csv", x=[1, 2], g="az")
    fit("--predict", "new.csv").refused(1, "line 3", "'z'", "not seen")


def test_a_grid_takes_every_level(fit):
    outcome = fit("--grid", "2", g="cabc")
    assert outcome.cells("g") == list("abcabc")
    close(outcome.numbers("predicted"), [1, 1, 1, 4, 4, 4])
    assert not WANTED[-1].further_columns


def test_further_columns_follow_the_usual_ones(fit):
    write_csv("new.csv", x=[10, ""], g="ba")
    outcome = fit("--predict", "new.csv", "--fitted", "fit.csv", "--prefix", "k_", y=["", 6, 7, 8])
    assert outcome.stdout == b"x,g,k_predicted,k_extrapolated,k_last\n10,b,10.0,true,1.0\n,a,,,\n"
    assert pl.read_csv("fit.csv")["k_last"].to_list() == [1, 0, 1, 0]
    SEEN.clear()
    fit(last="abcd").refused(1, "'last'", "--prefix")
    assert not SEEN


def test_a_command_may_write_its_own_table(fit):
    assert fit("--fitted", "fit.csv", command="terms").stdout == b"term,se,q25\nx,0.5,\ng,,\n"
    assert pl.read_csv("fit.csv").height == 4
    assert len(fit("--grid", "2", command="terms").cells("predicted")) == 4
    fit("--prefix", "k_", command="terms").refused(2, "--prefix")


def test_python_results_come_back_in_the_callers_order():
    x = pl.DataFrame({"age": [1.0, 2, 3, 4], "city": list("baab")})
    result = echo(x, [5, 6, 7, 8], weights=[1, 1, 0, 1], cluster=list("zyzy"))
    assert (result["x"], SEEN[-1].y.tolist()) == (["age", "city"], [6, 8, 5])
    close(result["fitted"], [1, 2, 3, 4])
    close(result["last"], [1, 0, 0, 1])
    assert "predicted" not in result
    x_test = pl.DataFrame({"city": ["b"], "age": [12]})
    result = echo(x, [5, 6, 7, 8], x_test, weights=[1, 1, 0, 1])
    assert [result[key].tolist() for key in ("predicted", "extrapolated", "last")] == [
        [12],
        [True],
        [1],
    ]


def test_python_columns_of_every_kind():
    pandas = pytest.importorskip("pandas")
    size = pandas.Categorical(["big", "small", "big"], ["small", "big"], ordered=True)
    days = np.array(["1970-01-02", "1970-01-03", "1970-01-05"], "datetime64[ns]")
    x = pandas.DataFrame({"day": days, "city": list("bab"), "size": size, "code": [7, 3, 7]})
    sample = read_arrays(
        {"x": x, "y": [1, 2, 3], "categorical": 3, "ordered": "size", "panel": [2, 1, 2]}
    ).design.sample(0)
    assert sample.x.tolist() == [[1, 1, 1, 1], [2, 0, 0, 0], [4, 1, 1, 1]]
    assert (sample.used.tolist(), sample.unit_sizes) == ([1, 0, 2], [1, 2])
    stacked = read_arrays({"x": [[0.5, "b"], [1.5, "a"]], "y": [1, 2]}).design.sample(0)
    assert (stacked.names, stacked.x.tolist()) == (["x1", "x2"], [[0.5, 1], [1.5, 0]])


@pytest.mark.parametrize(
    ("x", "arguments", "error", "words"),
    [
        (np.array(["2020-01-01", "NaT"], "datetime64[D]"), {}, DataError, "NaT in row 1"),
        (["a", None], {}, DataError, "no label in row 1"),
        (["a", "b"], {"x_test": ["c"]}, DataError, "row 0.*'c'"),
        (["a", "b"], {"ordered": [0]}, DataError, "order"),
        ([1, 2], {"weights": [1, -1]}, DataError, "row 1"),
        ([1, 2], {"categorical": [1]}, UsageError, "categorical must be"),
        ([1, 2], {"categorical": [0], "ordered": ["x1"]}, UsageError, "both name"),
        ([1, 2], {"cluster": [1, 2], "independent": True}, UsageError, "contradict"),
    ],
)
def test_python_refusals(x, arguments, error, words):
    with pytest.raises(error, match=words):
        echo(x, [1, 2], **arguments)
