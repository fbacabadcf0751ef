"""The options that name terms and columns, by the part that they play in a model."""

from dataclasses import dataclass
from typing import Self

from kernelts.base.errors import UsageError
from kernelts.base.options import Options, option
from kernelts.base.values import choice

MICROSECONDS_PER_UNIT = {"second": 1e6, "hour": 3.6e9, "day": 8.64e10, "year": 365.25 * 8.64e10}
# Not every model takes these.
OPTIONAL_ROLES = ("y", "linear", "ordered")


@dataclass(frozen=True, kw_only=True)
class Roles(Options):
    y: str | None = option(
        "Model",
        "TERM",
        "The response: a column, or log(T), diff(T) or lag(T,2) of one.",
        required=True,
    )
    x: tuple[str, ...] = option(
        "Model",
        "TERMS",
        "The regressors, with commas between them. lag(T,1:4) gives four.",
        repeats=True,
        required=True,
    )
    linear: tuple[str, ...] = option(
        "Model",
        "TERMS",
        "The terms with coefficients. A category's levels are set against its first.",
        repeats=True,
        required=True,
    )
    time: str | None = option(
        "Model", "COL", "Order rows by this column, and respect its gaps in lags."
    )
    panel: str | None = option(
        "Model", "COL", "Keep lags and blocks within each unit that this column names."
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
    ordered: tuple[str, ...] = option(
        "Model", "COLS", "Discrete regressors whose values have an order.", repeats=True
    )
    weights: str | None = option("Model", "COL", "Observation weights: relative, and not negative.")
    cluster: str | None = option("Model", "COL", "Rows depend on one another within these groups.")
    independent: bool = option(
        "Model", None, "Rows are independent, and their order means nothing."
    )
    by: tuple[str, ...] = option(
        "Groups", "COLS", "Fit each group that these columns name by itself.", repeats=True
    )

    def checked(self) -> Self:
        if self.independent and self.cluster is not None:
            raise UsageError("--independent and --cluster contradict each other. Use one of them.")
        return self

    @property
    def named(self) -> list[str]:
        """Every term and column, as it was typed."""
        single = (self.time, self.panel, self.weights, self.cluster)
        return [*filter(None, [self.y]), *self.x, *self.linear, *filter(None, single), *self.by]
