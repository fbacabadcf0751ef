"""What every estimator is: its options as fields, and what it has to say of a fit.

The commands, the Python functions, groups, backtests, saved models and folders use nothing else.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from kernelts import _core
from kernelts.base.errors import DataError, UsageError, quoted
from kernelts.base.execution import Execution
from kernelts.base.options import Options
from kernelts.base.report import Caution, Report
from kernelts.base.spelling import keyword
from kernelts.base.types import Columns, Floats, Record
from kernelts.design.roles import Roles

if TYPE_CHECKING:
    from kernelts.design.design import Design
    from kernelts.design.levels import Variable
    from kernelts.design.sample import Arrays, Sample

# One of an estimator's own tables, by column.
TidyTable = Mapping[str, Sequence[object]]
# After a table's name, stands for a second copy of it.
AGAIN = " again"


def setting_field(default: object = None) -> Any:
    """A field that is no option, but that the core takes and a model file holds."""
    return field(default=default, metadata={"setting": True})


@dataclass(frozen=True)
class Wanted:
    """What a fit may leave out if nobody will read it."""

    # Those of the training rows that cost more than the fit, such as standard errors.
    further_columns: bool = True
    # Bulky entries of the record, such as every bandwidth tried.
    details: bool = True
    # What a model file would hold.
    saved: bool = True
    # The core's own model, which answers at once but may be large.
    live: bool = False


@dataclass(frozen=True, kw_only=True)
class Estimator(Options):
    """Its docstring's first line is the command's help. It holds no data, and pickles."""

    command: ClassVar[str]
    function: ClassVar[str]
    # What the command writes, for its help.
    writes: ClassVar[str]
    # Which of the optional roles it takes.
    roles: ClassVar[tuple[str, ...]] = ()
    # The table that -o gets: the `fitted` rows, one of its own tables, or None for the sidecar.
    main_table: ClassVar[str | None] = "fitted"
    # Its own tables, and those of them that options of the same names write.
    tables: ClassVar[tuple[str, ...]] = ()
    table_options: ClassVar[tuple[str, ...]] = ()
    # Its options that name further inputs.
    input_options: ClassVar[tuple[str, ...]] = ()
    # Whether it gives values at rows, so that it can predict and be saved.
    has_model: ClassVar[bool] = True
    # Whether its regressors never interact, so that a grid takes them one at a time.
    has_separate_curves: ClassVar[bool] = False
    # Whether a backtest may use it.
    forecasts: ClassVar[bool] = False

    @property
    def core_name(self) -> str:
        return self.command

    @property
    def is_one_sided(self) -> bool:
        """Whether a row's fit uses the earlier rows alone."""
        return False

    @property
    def order_needed(self) -> Literal["file_order", "time_order"] | None:
        """Whether its options take the rows to be in time order, as `Roles.needs` has it."""
        return None

    # Before the fit, in the order in which they are called.

    @classmethod
    def for_forecasts(cls, given: Mapping[str, Any]) -> Mapping[str, Any]:
        """The given options, with the defaults that differ in a backtest."""
        return given

    def with_roles(self, roles: Roles) -> tuple[Self, Roles]:
        """Both, checked against each other."""
        return self.checked(), roles

    def check_roles(self, roles: Roles) -> None:
        """Refuses roles that its settled options cannot take."""

    def for_design(self, design: Design) -> Self:
        return self

    def for_group(self, design: Design, group: int, sample: Sample) -> Self:
        return self

    def for_sample(self, sample: Sample) -> Self:
        """Refuses a sample that contradicts the options. A backtest calls this one alone."""
        return self

    def pooled(self, samples: Sequence[Sample], execution: Execution) -> Self | None:
        """The estimator for every group, if the groups choose some setting together."""
        return None

    # The fit.

    def columns(self, variables: Sequence[Variable], *, at_new_rows: bool) -> list[str]:
        """Those that it adds to a table, in order. The core answers under these names."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._setting_names()}

    def with_settings(self, settings: Record) -> Self:
        """With those that a fit has tuned, or that a model file holds."""
        names = self._setting_names()
        return replace(
            self, **{own: it for key, it in settings.items() if (own := keyword(key)) in names}
        )

    def arrays(self, sample: Sample) -> Arrays:
        return sample.arrays(with_times=self.is_one_sided)

    def run_core(
        self, sample: Sample, wanted: Wanted, execution: Execution
    ) -> tuple[dict[str, Any], Columns, _core.Model, tuple[Record, Record, Columns] | None]:
        flags = (wanted.further_columns, wanted.saved)
        return _core.fit(self.core_name, self.settings(), self.arrays(sample), *flags, execution)

    def for_unused_rows(self, answer: Columns, y: Floats) -> Mapping[str, Floats | float]:
        """The columns of training rows that were not in the fit, from the answer at those rows."""
        return answer

    def held_at(self, tuned: Self) -> Self:
        """For the later windows of a backtest, from the options that a fit has tuned."""
        return tuned

    def updates(self, rows: int, windows: int) -> bool:
        """Whether the core's `updated_forecasts` serves so many later windows of this size."""
        return False

    def reads_folders(self) -> bool:
        """Whether it can be fitted to a folder of files, one part at a time."""
        return False

    def footprint(self, rows: int) -> float:
        """About the bytes that its model takes, once restored from so many training rows."""
        return 200.0 * rows

    # After the fit.

    def report(self, record: Record, variables: Sequence[Variable]) -> Report:
        raise NotImplementedError

    def doubts_of_fit(self, record: Record, sample: Sample) -> list[Caution]:
        return []

    def doubts(self, answers: Sequence[Columns], variables: Sequence[Variable]) -> list[Caution]:
        """Warnings about the core's columns."""
        return []

    def table(self, name: str, record: Record, variables: Sequence[Variable]) -> TidyTable:
        """One of its own tables. By default, the record has its rows."""
        keys = record[name][0] if record[name] else ["term"]
        return {key: [row[key] for row in record[name]] for key in keys}

    def explain(self, code: str, message: str, details: Any, names: Sequence[str]) -> str:
        """The message for one of the core's errors, with its remedy."""
        if code == "constant_regressor":
            name = quoted(names[details["column"]])
            return f"regressor {name} is constant in the rows used. Leave it out of the model."
        if code == "out_of_memory":
            needed, available = (f"{details[key] / 1e9:,.1f} GB" for key in ("needed", "available"))
            return f"this job needs about {needed} of memory, and {available} is available."
        return f"{message}. {self.remedy(code)}".rstrip()

    def remedy(self, code: str) -> str:
        return "Give more complete rows." if code == "insufficient_data" else ""

    @contextmanager
    def explaining(self, names: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except _core.CoreError as error:
            code, message, details = error.args
            raise DataError(self.explain(code, message, details, names)) from None

    @classmethod
    @cache
    def _setting_names(cls) -> tuple[str, ...]:
        files = (*cls.table_options, *cls.input_options)
        return tuple(own.name for own in fields(cls) if own.metadata and own.name not in files)


def distinct(columns: list[str]) -> list[str]:
    if len(set(columns)) < len(columns):
        name = next(name for name in columns if columns.count(name) > 1)
        raise UsageError(f"two results would be named {quoted(name)}. Rename a column.")
    return columns
