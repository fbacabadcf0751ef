"""The options that name terms and columns, by the part that they play in a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

from kernelts.base.errors import UsageError, quoted
from kernelts.base.options import Options, option, reject
from kernelts.base.spelling import flag
from kernelts.base.values import choice, conditions, texts
from kernelts.design.parse import possible_names

MICROSECONDS_PER_UNIT = {"second": 1e6, "hour": 3.6e9, "day": 8.64e10, "year": 365.25 * 8.64e10}
# Not every model takes these.
OPTIONAL_ROLES = ("y", "linear", "fuzzy", "ordered", "controls", "absorb", "effects_by")
# Their terms follow those of -x, in this order.
LINEAR_ROLES = ("linear", "fuzzy")
_CONTRADICTIONS = (
    ("independent", "cluster"),
    *(("in_order", own) for own in ("independent", "cluster", "time")),
)


def where_option(verb: str) -> Any:
    example = "\"year>=1990 and state!='DC'\""
    about = f"{verb} only the rows that meet this, such as {example}. Lags are built first."
    return option("Model", "CONDITION", about, conditions, (), repeats=True)


def _references(given: object) -> Mapping[Any, object]:
    if isinstance(given, Mapping):
        return dict(given)
    levels = dict[str, str]()
    for text in texts(given):
        name, sign, level = text.partition("=")
        if not sign:
            reject("reference", text, "of the form COL=LEVEL")
        if name.strip() in levels:
            raise UsageError(f"--reference names {quoted(name)} twice. Give it one level.")
        levels[name.strip()] = level
    return levels


def as_one_condition(texts: Sequence[str]) -> str | None:
    return " and ".join(f"({own})" if texts[1:] else own for own in texts) or None


@dataclass(frozen=True, kw_only=True)
class Roles(Options):
    y: str | None = option(
        "Model",
        "TERM",
        "The response: a column, or a term such as '400*diff(log(cpi))'.",
        required=True,
    )
    x: tuple[str, ...] = option(
        "Model",
        "TERMS",
        "The regressors, with commas between them. lag(T,1:4) gives four, and . is every column "
        "without another role.",
        repeats=True,
        required=True,
    )
    linear: tuple[str, ...] = option(
        "Model",
        "TERMS",
        "The terms with coefficients. A category's levels are set against its --reference.",
        repeats=True,
        required=True,
    )
    fuzzy: str | None = option(
        "Model", "TERM", "The treatment received, if the cutoff only makes it more or less likely."
    )
    controls: tuple[str, ...] = option(
        "Model",
        "TERMS",
        "Further terms with constant coefficients, estimated together with the curve.",
        repeats=True,
        predicts=False,
    )
    absorb: tuple[str, ...] = option(
        "Model",
        "COLS",
        "Fixed effects: each level of these columns gets its own intercept, which is not listed.",
        repeats=True,
        predicts=False,
    )
    effects_by: str | None = option(
        "Effects",
        "COL",
        "Average the effects within each level of this column, all from the one fit.",
        predicts=False,
    )
    exclude: tuple[str, ...] = option(
        "Model", "COLS", "Leave these out of the columns that . stands for.", repeats=True
    )
    where: tuple[str, ...] = where_option("Fit")
    time: str | None = option(
        "Model", "COL", "Order rows by this column, and respect its gaps in lags."
    )
    panel: str | None = option(
        "Model", "COL", "Keep lags and blocks within each unit that this column names."
    )
    gaps: str | None = option(
        "Model",
        "RULE",
        "With --time, strict makes a holiday a gap for lags, and ignore counts rows alone. By "
        "default a closure of up to five weekdays in business-day data is no gap.",
        choice(("strict", "ignore")),
    )
    time_unit: str | None = option(
        "Model",
        "UNIT",
        "The unit of a date in -x: second, hour, day (default) or year.",
        choice(list(MICROSECONDS_PER_UNIT)),
    )
    categorical: tuple[str, ...] = option(
        "Model",
        "COLS",
        "Regressors whose values are categories. A column without numbers is one anyway.",
        repeats=True,
    )
    # By a term's name or, from Python, by its index.
    reference: Mapping[Any, Any] | None = option(
        "Model",
        "COL=LEVEL",
        "The level that a category's others are set against. Default: its first, sorted.",
        _references,
        repeats=True,
        predicts=False,
    )
    ordered: tuple[str, ...] = option(
        "Model", "COLS", "Discrete regressors whose values have an order.", repeats=True
    )
    weights: str | None = option("Model", "COL", "Observation weights: relative, and not negative.")
    cluster: tuple[str, ...] = option(
        "Model",
        "COL[,COL]",
        "Rows depend on one another within these groups. Two columns give two-way clusters.",
        repeats=True,
    )
    in_order: bool = option("Model", None, "Rows are in time order as they stand.")
    independent: bool = option(
        "Model", None, "Rows are independent, and their order means nothing."
    )
    by: tuple[str, ...] = option(
        "Groups", "COLS", "Fit each group that these columns name by itself.", repeats=True
    )
    # What the method needs of the rows: that they be in time order as they stand, or in some order.
    needs: Literal["file_order", "time_order"] | None = None
    # Whether it takes a term of -x that is 0 or 1 for a category.
    dummies_are_categories: bool = False
    # Whether it takes the references of -x by name. Any other model's come first among the levels.
    names_references: bool = False
    # Whether the columns make rows a series, or a panel, only if the first term of -x is the time.
    only_x_may_be_time: bool = False

    def checked(self) -> Self:
        for pair in _CONTRADICTIONS:
            if all(getattr(self, name) for name in pair):
                raise UsageError(
                    f"{' and '.join(map(flag, pair))} contradict each other. Use one of them."
                )
        if self.time is None:
            self.refuse_if_given("gaps", "lags by row order", "--time")
        return self

    @property
    def named(self) -> list[str]:
        """All that may name a column, as it was typed."""
        others = (self.time, self.panel, self.weights, *self.cluster, *self.by)
        terms = (*filter(None, [self.y]), *self.x, *self.linear, *self.where, *self.exclude)
        terms += (*self.controls, *self.absorb, *filter(None, [self.effects_by, self.fuzzy]))
        return [*(name for own in terms for name in possible_names(own)), *filter(None, others)]
