"""The local fit and its bandwidth, in every model that smooths."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, product
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self

from kernelts import _core
from kernelts.base import values
from kernelts.base.errors import DataError, UsageError, counted, listed, quoted
from kernelts.base.execution import Execution
from kernelts.base.limits import MAX_DISCRETE_REGRESSORS
from kernelts.base.options import option, reject
from kernelts.base.report import Caution, Report
from kernelts.base.spelling import setting
from kernelts.base.types import Record
from kernelts.design.roles import MICROSECONDS_PER_UNIT, Roles
from kernelts.estimators.protocol import Wanted, setting_field
from kernelts.estimators.regression import Regression, require_time_order

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Sample

# In order of degree.
KINDS = ("nadaraya_watson", "local_linear", "local_quadratic", "local_cubic")
SHAPES = ("flat", "a straight line", "one parabola", "one cubic")
KERNELS = ("gaussian", "epanechnikov", "uniform", "triangular", "quartic", "fourth_order")
SEARCHES = ("auto", "loo_cv", "block_cv", "gcv", "aicc")
RULES = ("plugin", "silverman", "scott", "df")
ANY_SEARCH = "--bandwidth-method=auto, loo_cv, block_cv, gcv or aicc"
_INSEPARABLE = "so its coefficient cannot be told from the curve. Leave it out"
_PROCESS = ("order", "coefficients", "autocorrelation", "long_run_variance_ratio")


_DAY = MICROSECONDS_PER_UNIT["day"]
_DAYS = {
    "s": 1 / 86400,
    "h": 1 / 24,
    "d": 1,
    "w": 7,
    "m": 365.25 / 12,
    "q": 365.25 / 4,
    "y": 365.25,
}
# Zero is for a discrete regressor alone, which only the data can show.
_width = values.number(
    "a positive number, which for a date may have a unit as in 3y", lambda own: own >= 0
)


class Days(float):
    """A bandwidth that came with a unit."""


def read_width(value: object) -> float:
    unit = value.strip()[-1:].lower() if isinstance(value, str) else ""
    if isinstance(value, str) and unit in _DAYS:
        return Days(_DAYS[unit] * _width(value.strip()[:-1]))
    return float(_width(value))


def _block(value: object) -> object:
    if isinstance(value, str | int) and value in (0, "0"):
        raise UsageError(
            "--block=0 leaves out one row at a time. Use --bandwidth-method=loo_cv for that, or "
            "give --bandwidth-method=block_cv a block of 1 or more."
        )
    return values.or_word("auto", values.whole(1))(value)


def _search_range(value: object) -> object:
    ends = values.several(values.positive)(value)
    if len(ends) != 2 or not 1e-12 <= ends[0] < ends[1] <= 1e12:
        raise values.Unsuitable("two ascending numbers between 1e-12 and 1e+12, such as 0.05,20")
    return ends


@dataclass(frozen=True, kw_only=True)
class Local(Regression):
    roles: ClassVar[tuple[str, ...]] = (*Regression.roles, "ordered")
    # Whether a y of 0 and 1 makes it binomial.
    prefers_binomial: ClassVar[bool] = False

    kind: str = option(
        "Smoother",
        "KIND",
        "local_linear (default) or nadaraya_watson.",
        values.choice(KINDS),
        "local_linear",
    )
    degree: int = option(
        "Smoother", "N", "The local polynomial's degree, 0 to 3. Default: 1.", values.whole(0, 3)
    )
    kernel: str = option(
        "Smoother",
        "NAME",
        "gaussian (default), epanechnikov, uniform, triangular, quartic or fourth_order.",
        values.choice(KERNELS),
        "gaussian",
    )
    bandwidth: Sequence[float] | None = option(
        "Bandwidth",
        "H[,H...]",
        "One for all regressors or one for each, in their units. 0 to 1 if discrete. "
        "For a date it may end in s, h, d, w, m, q or y.",
        values.several(read_width),
    )
    df: float | None = option(
        "Bandwidth",
        "N",
        "Take the bandwidth that gives N effective degrees of freedom.",
        values.number("a number of at least 1", lambda own: own >= 1),
    )
    bandwidth_method: str = option(
        "Bandwidth",
        "NAME",
        "auto (default), which allows for dependent errors; loo_cv, block_cv, gcv, aicc, plugin, "
        "silverman, scott; or fixed or df, which --bandwidth and --df imply.",
        values.choice(("fixed", *SEARCHES, *RULES)),
        flags=("--method", "--bandwidth-method"),
    )
    block: int | str | None = option(
        "Bandwidth",
        "N",
        "For block_cv, the rows left out on each side, or auto. Default: the cube root of n.",
        _block,
    )
    search_range: Sequence[float] | None = option(
        "Bandwidth",
        "LO,HI",
        "The range searched, in multiples of Scott's rule. Default: 0.05,20.",
        _search_range,
    )
    test: bool = option(
        "Effects",
        None,
        "Test whether each curve is linear, each coefficient constant, and each effect zero.",
        predicts=False,
    )

    # Beside given bandwidths: how each varies along its regressor, the regressor that marks
    # clusters, and any other bandwidths that the debiased fit has.
    adaptation: Sequence[Record | None] | None = setting_field()
    shared_regressor: int | None = setting_field()
    bias_bandwidth: Sequence[float] | None = setting_field()
    # So many of the model's last regressors came from --linear.
    n_linear: int = setting_field(0)
    # The unit of the dates among the regressors, if there are any.
    date_unit: str | None = None

    @property
    def mode(self) -> str:
        return "--df" if self.df else setting("bandwidth_method", self.bandwidth_method)

    @property
    def has_errors(self) -> bool:
        return super().has_errors or self.test

    @property
    def leaves_out_blocks(self) -> bool:
        return self.bandwidth_method == "block_cv"

    @property
    def needs_least_squares(self) -> list[str]:
        return super().needs_least_squares + ["--kernel=fourth_order"] * (
            self.kernel == "fourth_order"
        )

    @property
    def smooths_dummies_as_levels(self) -> bool:
        return self.bandwidth_method == "auto"

    def with_roles(self, roles: Roles) -> tuple[Self, Roles]:
        own = self.checked()
        return own, replace(roles, dummies_are_categories=own.smooths_dummies_as_levels)

    def checked(self) -> Self:
        if self.test and self.is_one_sided:
            raise UsageError(
                "--test needs the whole sample, and --one-sided uses only earlier rows. Drop one."
            )
        implied = "fixed" if self.bandwidth is not None else "block_cv" if self.block else "auto"
        if self.df and self.bandwidth is not None:
            raise UsageError("--bandwidth and --df both give a bandwidth. Use one of them.")
        degree = self.degree if "degree" in self.given else KINDS.index(self.kind)
        if "kind" in self.given and self.kind != KINDS[degree]:
            given = f"{setting('kind', self.kind)} and {setting('degree', degree)}"
            raise UsageError(f"{given} contradict each other. Use one of them.")
        method = self.bandwidth_method or ("df" if self.df else implied)
        if method != "df":
            self.refuse_if_given("df", setting("bandwidth_method", method), "no other method")
        elif self.df is None:
            raise UsageError("--bandwidth-method=df needs --df. Give the degrees of freedom.")
        own = replace(super().checked(), bandwidth_method=method, degree=degree, kind=KINDS[degree])
        if method == "fixed" and self.bandwidth is None:
            raise UsageError(
                f"{own.mode} needs --bandwidth. Give one, or choose it with auto or loo_cv."
            )
        if method != "fixed":
            self.refuse_if_given("bandwidth", own.mode, "--bandwidth-method=fixed")
        if method not in SEARCHES:
            self.refuse_if_given("search_range", own.mode, ANY_SEARCH)
        if method != "block_cv":
            self.refuse_if_given("block", own.mode, "--bandwidth-method=block_cv")
        if method == "plugin" and degree != 1:
            own.refuse_method(f"is for local-linear fits, not degree {degree}")
        return own

    def refuse_method(self, reason: str) -> NoReturn:
        raise UsageError(f"{self.mode} {reason}. Use auto or loo_cv.")

    def smoothed(self, variables: Sequence[Variable]) -> Sequence[Variable]:
        """What the smoother runs over."""
        return variables

    def for_design(self, design: Design) -> Self:
        """With its family, and with bandwidths in the units of their regressors."""
        from kernelts.design.levels import is_binary

        kinds, given = (
            design.recipe.kinds[: len(design.terms) - design.n_linear],
            self.bandwidth or (),
        )
        _check_sources(design)
        own = super().for_design(design)
        own = replace(
            own, n_linear=design.n_linear, date_unit=design.time_unit if "date" in kinds else None
        )
        is_open = self.family is None and self.bandwidth_method == "auto" and not own.n_absorbed
        if (
            is_open
            and self.prefers_binomial
            and not self.needs_least_squares
            and is_binary(design.y)
        ):
            own = replace(own, family="binomial")
        if not any(isinstance(width, Days) for width in given):
            return own
        for width, kind, name in zip(cycle(given), kinds, design.recipe.names):
            if isinstance(width, Days) and kind != "date":
                raise UsageError(
                    f"--bandwidth has a unit of time for {quoted(name)}, which holds no dates. "
                    "Give it a number in its own units."
                )
        days = _DAY / design.recipe.microseconds_per_unit
        widths = [days * width if isinstance(width, Days) else width for width in given]
        return replace(own, bandwidth=widths, date_unit=None)

    def for_sample(self, sample: Sample) -> Self:
        """With a bandwidth for each regressor."""
        variables = self.smoothed(sample.variables)
        continuous = sum(own.labels is None for own in variables)
        for count, limit, kind in (
            (continuous, _core.MAX_SMOOTHED_REGRESSORS, "continuous"),
            (len(variables) - continuous, MAX_DISCRETE_REGRESSORS, "discrete"),
        ):
            if count > limit:
                raise UsageError(
                    f"the smoother takes at most {limit} {kind} regressors, and -x has {count}. "
                    "Use `kernelts ridge` for more."
                )
        if self.bandwidth_method == "block_cv":
            require_time_order(self.mode, sample.layout.arrangement, "Use auto or loo_cv.")
        if self.bandwidth_method in RULES and continuous < len(variables):
            self.refuse_method("has no rule for discrete regressors")
        if self.bandwidth_method == "plugin" and continuous > 1:
            self.refuse_method(f"is for one regressor, not {continuous}")
        own = super().for_sample(sample)
        if self.bandwidth is None:
            return own
        return replace(own, bandwidth=_for_each(self.bandwidth, variables))

    def run_core(self, sample: Sample, wanted: Wanted, execution: Execution) -> Any:
        record, *rest = super().run_core(sample, wanted, execution)
        record["dependence"] = self.dependence(record["dependence"], sample)
        record["is_interpolating"] = bool(self.doubts_of_fit(record, sample))
        # Thousands of groups' curves take more memory than their rows.
        return record if wanted.details else record | {"curve": []}, *rest

    def dependence(self, process: Record | None, sample: Sample) -> Record | None:
        if process:
            return {"kind": "autoregression" if process["order"] else "none", **process}
        if "auto" not in (self.bandwidth_method, self.block):
            return None
        is_clustered = sample.layout.arrangement == "clustered"
        return {"kind": "clusters" if is_clustered else "not_examined", **dict.fromkeys(_PROCESS)}

    def describe(self, record: Record, variables: Sequence[Variable]) -> Report:
        smoothed, searched = self.smoothed(variables), record["search_range"]
        names = [variable.name for variable in smoothed]
        entries = {
            "x_types": [variable.kind for variable in smoothed],
            "bandwidth": record["bandwidth"],
            "search_range": searched and [float(f"{end:.12g}") for end in searched],
            **{key: record[key] for key in ("whitening", "n_widened", "block", "n_set_aside")},
            "n_binned_evaluations": record["n_binned_evaluations"],
            **{key: record[key] for key in ("adaptation", "bias_bandwidth", "shared_regressor")},
            "boundary_sides": record["boundary_sides"],
            "bandwidth_method": self.bandwidth_method,
            "bandwidth_at_boundary": record["bandwidth_at_boundary"],
            "dependence": record["dependence"],
            **{name: getattr(self, name) for name in ("kind", "degree", "kernel")},
            "one_sided": self.is_one_sided,
        }
        title = f"{self.kind.replace('_', '-').capitalize().replace('-w', '-W')} regression"
        entries["random_walk"] = record["is_wandering"]
        details = {"smoothed": names, "is_restrained": record["is_restrained"]}
        details["shapes"] = {name: it for name in names if (it := self._shape(record, names, name))}
        return Report(title, entries, list(self._warnings(record, names)), details)

    def cause_of_interpolation(self, record: Record) -> str:
        if self.bandwidth_method == "fixed" and self.date_unit:
            return (
                f"The bandwidth of a date is in {self.date_unit}s. Give it a unit, as in "
                "--bandwidth=3y, or give --df."
            )
        if self.bandwidth_method in ("fixed", "df"):
            return "The bandwidth is less than the distance between rows. Give a larger one."
        if self.bandwidth_method != "auto" and record["arrangement"] in ("series", "panel"):
            return "Neighbours in time share their errors. Use --method=auto, or give --df."
        return (
            "Each row is best predicted by its nearest neighbours, as when y has no noise. "
            "For a smoother fit, give --df."
        )

    def _shape(self, record: Record, names: Sequence[str], name: str) -> str | None:
        """The polynomial that the fit is close to in a regressor, if it is."""
        if "polynomial_in" not in record or not record["polynomial_in"][names.index(name)]:
            return None
        scale = {"binomial": " on the logit scale", "poisson": " on the log scale"}
        return SHAPES[self.degree] + scale.get(str(self.family), "")

    def _warnings(self, record: Record, names: Sequence[str]) -> Iterator[Caution]:
        is_auto = self.bandwidth_method == "auto"
        for name, side in zip(names, record["boundary_sides"], strict=True):
            if side == "upper":
                shape = self._shape(record, names, name)
                advice = f", so the fit is close to {shape} in it" * bool(shape)
                advice += ". --search-range moves the boundary"
            elif is_auto:
                advice = ". Lower --search-range"
            else:
                advice = (
                    ". If the errors are correlated, use --method=auto; if not, "
                    "lower --search-range"
                )
            if side == "lower" and record["is_interpolating"]:
                advice = ""
            if side == "lower" or (side and not is_auto):
                where = f"the bandwidth of {quoted(name)} is at the {side} boundary"
                yield Caution("bandwidth_at_boundary", f"{where} of the search range{advice}.")
        if record["chased_noise"]:
            yield Caution(
                "correlated_errors",
                f"the errors are serially correlated, and {self.bandwidth_method} has taken their "
                "correlation for signal, so the fit is too rough. Use --method=auto.",
            )
        if self.kernel == "fourth_order" and (self.degree or self.bands):
            yield Caution(
                "unstable_kernel",
                "the fourth-order kernel has negative weights, so a local slope is barely "
                "determined and the fit can swing wildly. Use it with --degree=0 and without "
                "--bands.",
            )

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        if code == "explained_term":
            own = names[: len(names) - self.n_controls - self.n_absorbed]
            name, smoothed = (
                quoted(names[details["column"]]),
                listed(own[: len(own) - self.n_linear]),
            )
            return f"{name} is a function of {smoothed}, {_INSEPARABLE}, or raise a tiny bandwidth."
        if code == "unreachable_df":
            least, most = (f"{details[key]:.4g}" for key in ("least", "most"))
            return (
                "no bandwidth gives so many degrees of freedom, or so few. "
                f"Give --df from {least} to {most}."
            )
        return super().explain(code, message, details, names)

    def remedy(self, code: str) -> str:
        if code == "insufficient_data" and self.bandwidth_method == "block_cv":
            return "Give more complete rows, a smaller --block, or --bandwidth-method=loo_cv."
        if code == "invalid_argument" and self.bandwidth_method == "plugin":
            return "Use --bandwidth-method=auto."
        return super().remedy(code)


def _check_sources(design: Design) -> None:
    """The core looks for smooth functions of -x, and a logarithm may be too steep for that."""
    recipe, sources = design.recipe, design.sources
    terms, first = recipe.terms, recipe.n_own - design.n_linear
    for smoothed, linear in product(range(first), range(first, len(terms) - recipe.n_absorbed)):
        is_current = not (terms[smoothed].uses_other_rows or terms[linear].uses_other_rows)
        if is_current and sources[smoothed] == sources[linear]:
            names = quoted(terms[linear].name), quoted(terms[smoothed].name)
            raise DataError(f"{names[0]} is a function of {names[1]}, {_INSEPARABLE}.")


def _for_each(given: Sequence[float], variables: Sequence[Variable]) -> list[float]:
    if len(given) not in (1, len(variables)):
        raise UsageError(
            f"--bandwidth has {len(given)} values for {counted(len(variables), 'regressor')}. "
            "Give one for all, or one for each."
        )
    each = list(given) * (len(variables) // len(given))
    for variable, value in zip(variables, each, strict=True):
        if variable.labels is None and value == 0:
            reject("bandwidth", 0, "a positive number")
        if variable.labels is not None and value > 1:
            wanted = f"from 0 to 1 for the discrete regressor {quoted(variable.name)}"
            reject("bandwidth", f"{value:g}", f"{wanted} (give one for each regressor)")
    return each
