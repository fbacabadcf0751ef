"""The grammar of terms, and their values against plain Python."""

import math
import operator
import random

import numpy as np
import polars as pl
import pytest

from kernelts.base.errors import DataError, KerneltsError, UsageError
from kernelts.design.evaluate import Evaluator
from kernelts.design.parse import ColumnNames, parse_terms
from kernelts.design.terms import Term
from kernelts.tables.table import Table
from support import close

COLUMNS = [
    *("a", "b c", "log", "GDP (US$)", "price, real", "log(b)", "é", "Mkt-RF", "RF", "2020"),
    *("gdp/cap", "a-RF", "mother's age", "r and d", "x`y"),
]


def parse(*texts):
    return parse_terms(texts, ColumnNames(COLUMNS))


def names(*texts):
    return [term.name for term in parse(*texts)]


def test_commas_split_outside_parentheses():
    found = names("a, lag( log(a) , 1:2 )", "DIFF(b c)")
    assert found == ["a", "lag(log(a),1)", "lag(log(a),2)", "diff(b c)"]


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_comes_before_any_operator_or_number(name):
    column, two = Term(name), Term("2", "number")
    assert parse(name) == parse(f"`{name.replace('`', '``')}`") == [column]
    assert parse(f"lag(log({name}),2)") == [column.inside("log").inside("lag", 2)]
    assert parse(f"2*{name},{name} / 2") == [
        Term("", "*", (two, column)),
        Term("", "/", (column, two)),
    ]


def test_arithmetic_is_not_taken_for_a_column_of_the_same_spelling():
    assert names("`a`-RF", "a - RF", "a-RF", "2*a-RF") == ["(a-RF)", "(a-RF)", "a-RF", "2*`a-RF`"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,", "empty"),
        ("log()", "empty"),
        ("a+", "empty"),
        ("log(a", "unbalanced"),
        ("a)", "unbalanced"),
        ("lag(a,-1)", "lead"),
        ("lag(a,3:1)", "not a lag"),
        ("lag(a,x)", "not a lag"),
        ("diff(a,0)", "not a lag"),
        ("log(a,2)", "one term"),
        ("mod(a)", "two terms"),
        ("exec(a)", "not a function"),
        ("a=1", "=="),
        ("a>1 & RF>1", "and"),
        ("a=='x", "not closed"),
        ("log(a) RF", "missing operator"),
    ],
)
def test_malformed_terms_are_refused(text, words):
    with pytest.raises(UsageError, match=words):
        parse(text)


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "a" + ")" * 5000,
        "-" * 5000 + "a",
        "not " * 5000 + "a",
        "^".join("a" * 5000),
        "+".join("a" * 5000),
        "0<(" * 19 + "a" + ")<1" * 19,
        "lag(a,1:99)*lag(a,1:99)",
    ],
    ids=range(7),
)
def test_the_limits_hold_for_every_operator(text):
    with pytest.raises(DataError, match="limit"):
        parse(text)


BINARY = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne},
}
UNARY = {
    **{"abs({})": abs, "asinh({})": math.asinh, "floor({})": math.floor, "-({})": operator.neg},
    "({})^2": lambda v: v * v,
    "sqrt(abs({}))": lambda v: math.sqrt(abs(v)),
    "log(1+abs({}))": lambda v: math.log(1 + abs(v)),
    "exp(-abs({}))": lambda v: math.exp(-abs(v)),
    "1/(2+({})**2)": lambda v: 1 / (2 + v * v),
    "mod({},3)": lambda v: v % 3,
}


def random_term(rng, cells, depth):
    """Its text, and its value at a unit and a time, which is None if it is missing."""
    choice = rng.random() if depth else 0
    if choice < 0.15:
        name = rng.choice(COLUMNS)
        return f"`{name.replace('`', '``')}`", lambda at: cells[name].get(at)
    text, value = random_term(rng, cells, depth - 1)

    def both(function, first, second):
        return None if first is None or second is None else float(function(first, second))

    if choice < 0.4:
        pattern, function = rng.choice(list(UNARY.items()))
        return pattern.format(text), lambda at: both(lambda v, _: function(v), value(at), 0)
    if choice < 0.65:
        name, periods = rng.choice(["lag", "lead", "diff"]), rng.randint(1, 2)

        def shifted(at):
            other = (at[0], at[1] + (periods if name == "lead" else -periods))
            moved = value(other) if other in cells["rows"] else None
            return both(operator.sub, value(at), moved) if name == "diff" else moved

        return f"{name}( {text}, {periods})", shifted
    mark, (other, second) = rng.choice(list(BINARY)), random_term(rng, cells, depth - 1)
    return f"({text}) {mark} ({other})", lambda at: both(BINARY[mark], value(at), second(at))


def test_random_terms_have_the_values_of_plain_python_in_a_shuffled_panel_with_gaps():
    rng = random.Random(0)
    rows = [(unit, time) for unit in "pq" for time in range(25) if rng.random() < 0.9]
    rng.shuffle(rows)
    cells = {
        name: {at: rng.randint(-40, 40) / 8 for at in rows if rng.random() < 0.95}
        for name in COLUMNS
    }
    frame = pl.DataFrame(
        {name: [own.get(at) for at in rows] for name, own in cells.items()}
    ).with_columns(unit=pl.Series([at[0] for at in rows]), t=pl.Series([at[1] for at in rows]))
    table = Table("the table", frame.columns, len(rows), frame.to_series)
    evaluator = Evaluator(table, "t", "unit", 1.0)
    for _ in range(400):
        text, value = random_term(rng, cells | {"rows": set(rows)}, rng.randint(1, 4))
        (term,) = parse(text)
        expected = np.array([value(at) for at in rows], float)
        close(evaluator.values(term), expected, 1e-12)
        if "a-RF" not in term.name.replace("`a-RF`", ""):
            assert parse(term.name) == [term], text


def test_operators_bind_as_in_python():
    rng, values = random.Random(2), {"a": 1.5, "RF": 0.75}
    table = Table("the table", list(values), 1, lambda at: pl.Series([[*values.values()][at]]))
    evaluator, known = Evaluator(table, None, None, 1.0), ColumnNames(values)

    def formula():
        text = "a"
        for _ in range(rng.randint(0, 4)):
            text += rng.choice(["+", "-", "*", "/", "^"]) + rng.choice(["a", "RF", "2", "-a"])
        return rng.choice(["", "-"]) + text

    def condition():
        chain = rng.choice(["<", ">="]).join(formula() for _ in range(rng.randint(2, 3)))
        return rng.choice(["", "not "]) + chain

    for _ in range(300):
        words = rng.choices([" and ", " or "], k=2)
        for text in (formula(), condition() + words[0] + condition() + words[1] + condition()):
            (term,) = parse_terms([text], known)
            close(evaluator.values(term), [float(eval(text.replace("^", "**"), {}, values))])
            assert parse_terms([term.name], known) == [term]


def test_random_text_has_a_value_or_is_refused():
    rng, outcomes = random.Random(1), set()
    frame = pl.DataFrame({"a": [1.0, -2, 0], "g": ["x", "y", None], "d": ["2020-01-31"] * 3})
    table = Table("the table", frame.columns, 3, frame.to_series)
    pieces = [*"aaggd()),1:-*/^<=. '`\n²", "log(", "lag(", "year(", "==", "'x'", " and ", "1e999"]
    for _ in range(5000):
        evaluator = Evaluator(table, None, None, 1.0, in_order=True)
        text = "".join(rng.choices([*pieces, "__import__"], k=rng.randint(1, 6)))
        try:
            terms = parse_terms([text], ColumnNames(table.names))
            outcomes |= {evaluator.values(term).shape for term in terms}
        except KerneltsError:
            outcomes.add("refused")
    assert outcomes == {(3,), "refused"}
