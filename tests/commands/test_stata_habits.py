"""What a user of Stata types first is answered with what to type instead."""

import numpy as np
import pytest

from support import write_csv

FIT = ("smooth", "in.csv", "-y", "y", "-x", "a", "--bandwidth", "1", "--time", "t")


@pytest.fixture(autouse=True)
def data(in_own_folder):
    y, a, b = np.random.default_rng(1).normal(size=(3, 60))
    some, kind = ["", *b[1:]], ["", "", *"pq" * 29]
    write_csv("in.csv", y=y, a=a, b=b, g=np.arange(60) % 3, t=range(60), some=some, kind=kind)


@pytest.mark.parametrize(
    ("typed", "written"),
    [
        ("b g", "b,g"),
        ("i.g", "g"),
        ("L.b", "lag(b)"),
        ("f2.b", "lead(b,2)"),
        ("L(1/4).b", "lag(b,1:4)"),
        ("L2D.b", "lag(diff(b),2)"),
        ("L.D.b", "lag(diff(b))"),
        ("D2.b", "diff(diff(b))"),
        ("S12.b", "diff(b,12)"),
        ("c.b##c.b", "b,b*b"),
        ("c.b#i.kind", "b*kind"),
    ],
)
def test_a_term_is_translated_into_one_that_fits(run, typed, written):
    assert f"Write '{written}'." in run(*FIT, "--controls", typed).stderr
    assert run(*FIT, "--controls", written).code == 0


@pytest.mark.parametrize("typed", ["L.absent", "D3.b", "b absent", "b##g##a"])
def test_a_term_without_a_sure_translation_gets_none(run, typed):
    outcome = run(*FIT, "--controls", typed)
    outcome.refused(1, "has no column")
    assert "Write" not in outcome.stderr


@pytest.mark.parametrize("typed", ["some<.", "some != .", "!missing(some)", "not mi(some)"])
def test_a_condition_on_missing_values_gets_advice(run, typed):
    assert "--where 'x==x'" in run(*FIT, "--where", typed).stderr


@pytest.mark.parametrize(("name", "kept"), [("some", 59), ("kind", 58)])
def test_a_column_equals_itself_where_it_has_a_value(run, name, kept):
    assert f"{kept} of 60" in run(*FIT, "--where", f"{name}=={name}").stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (("lpoly", "in.csv"), "Use `kernelts smooth`."),
        (("smoth",), "Did you mean 'smooth'"),
        ((*FIT, "--if", "a>0"), "Use --where."),
        ((*FIT, "--bandwith", "1"), "Possible options: --bandwidth"),
        ((*FIT, "b"), "Put commas between names"),
        ((*FIT, "--controls", "ln(b)"), "Write log for ln."),
        ((*FIT, "--level"), "requires an argument"),
        (("partial-linear", "--controls", "b"), "Use --linear."),
        (("additive", "--quantile", "0.5"), "It belongs to smooth."),
        (("table", "--ci"), "No such option"),
        (("smooth", "in.csv", "y", "a"), "For example: kernelts smooth nile.csv -y volume"),
    ],
)
def test_a_guess_at_the_command_line_gets_advice(run, arguments, advice):
    run(*arguments).refused(2, advice)


def test_a_far_horizon_is_told_of_the_range_that_keeps_the_terms(run):
    forecast = ("forecast", "in.csv", "-y", "y", "--time", "t", "--alpha", "1", "--horizon")
    run(*forecast, "4", "-x", "lag(y,2:3)").refused(2, "--horizon 2:4")
    assert run(*forecast, "2:4", "-x", "lag(y,2:3)").cells("horizon") == ["2", "3", "4"]
    assert "--horizon" not in run(*forecast, "4", "-x", "lag(y),a").stderr
