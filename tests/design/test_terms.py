import random

import pytest

from kernelts.base.errors import KerneltsError, UsageError
from kernelts.design.terms import Term, parse_terms

COLUMNS = ["a", "b c", "log", "GDP (US$)", "price, real", "log(b)", "é"]


def parse(*texts):
    return parse_terms(texts, COLUMNS.__contains__)


def test_commas_split_outside_parentheses():
    terms = parse("a, lag( log(a) , 1:2 )", "DIFF(b c)")
    assert [term.name for term in terms] == ["a", "lag(log(a),1)", "lag(log(a),2)", "diff(b c)"]


def test_a_column_with_the_exact_name_wins():
    assert parse("log(b)", "price, real") == [Term("log(b)"), Term("price, real")]
    assert parse("diff(log(b))") == [Term("log(b)", (("diff", 1),))]


@pytest.mark.parametrize(
    "text", ["a,", "log()", "log(a", "lag(a,-1)", "lag(a,3:1)", "lag(a,x)", "diff(a,2)", "exec(a)"]
)
def test_malformed_terms_are_refused(text):
    with pytest.raises(UsageError):
        parse(text)


def test_random_terms_parse_to_what_built_them():
    rng = random.Random(0)
    for _ in range(500):
        text = column = rng.choice(COLUMNS)
        expected = [()]
        for function in rng.choices(["log", "diff", "lag"], k=rng.randint(0, 5)):
            pad, first = " " * rng.randint(0, 1), rng.randint(0, 9)
            lags = {"log": [0], "diff": [1], "lag": range(first, first + rng.randint(1, 3))}[
                function
            ]
            argument = f",{pad}{lags[0]}:{lags[-1]}" if function == "lag" else ""
            text = f"{function}({pad}{text}{argument}{pad})"
            expected = [(*steps, (function, lag)) for steps in expected for lag in lags]
        terms = parse(text)
        assert terms == [Term(column, steps) for steps in expected]
        assert parse(*(term.name for term in terms)) == terms


def test_random_text_parses_or_is_refused():
    rng, outcomes = random.Random(1), set()
    pieces = ["a", "log(", "lag(", "diff(", ")", "(", ",", "1", ":", " ", "\n", "²", "__import__"]
    for _ in range(5000):
        try:
            outcomes.add(bool(parse("".join(rng.choices(pieces, k=rng.randint(1, 8))))))
        except KerneltsError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}
