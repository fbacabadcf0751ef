"""Wide tables have their own quick paths, which must agree with the slow ones."""

import random
import time

import numpy as np
import polars as pl
import pytest

from kernelts.tables.plain import plain_columns
from kernelts.tables.standard import with_decimal_points, with_number_type
from kernelts.tables.table import Conventions, Table
from support import write_csv

CELLS = [
    *(
        "0",
        "7",
        "-12",
        "007",
        "+5",
        "-0",
        "1" * 19,
        "9" * 20,
        " 3 ",
        "NA",
        None,
        "north",
        "2020-01",
    ),
    *("1.5", "1.50", "1.1", "1.10", "0.25", "1.234", "2.000", "1e-05", "1E3", ".5", "1e+400"),
    *("0.1234567890123456", "0.12345678901234567890", "1,5", "1,234.5", "1 234", "5%", "inf"),
]


@pytest.mark.parametrize(("separator", "comma"), [(",", None), (";", None), (";", True)])
def test_plain_columns_are_what_a_closer_look_finds(separator, comma):
    rng = random.Random(0)
    columns = [
        pl.Series(rng.choices(rng.sample(CELLS, rng.randint(1, 3)), k=5), dtype=pl.String)
        for _ in range(300)
    ]
    names, given = list(map(str, range(300))), Conventions(decimal_comma=comma)
    table = Table("", names, 5, columns.__getitem__, given, separator=separator)
    plain = plain_columns(table)
    assert sum(own.dtype.is_numeric() for own in plain.values()) > 5
    for index, own in plain.items():
        assert own.equals(with_number_type(table, index), check_dtypes=True), columns[index]
        assert with_decimal_points(table, index).equals(columns[index])


@pytest.mark.slow
def test_passengers_cost_other_jobs_about_what_they_cost_a_plain_fit(run):
    rng = np.random.default_rng(0)
    columns = {f"c{at}": [*rng.normal(size=59).round(2), "NA"] for at in range(1000)}
    write_csv("data.csv", x=rng.normal(size=60), y=rng.normal(size=60), **columns)
    fit = ("smooth", "data.csv", "-y", "y", "--bandwidth", 1)

    def cost(*arguments):
        start = time.process_time()
        assert run(*arguments).code == 0
        return time.process_time() - start

    cost(*fit, "-x", "x", "--save-model", "model.parquet", "-o", "fit.parquet")
    others = [(*fit, "-x", "lag(x,1)"), (*fit, "-x", "x", "-o", "fit.parquet")]
    for job in [*others, ("predict", "model.parquet", "data.csv")]:
        assert min(cost(*job) / cost(*fit, "-x", "x") for _ in range(2)) < 2, job
