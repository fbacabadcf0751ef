"""What a fitting command supplies, and what becomes of it on one sample.

Plain fits, groups, plots, saved models, backtests and clusters all work through `Model`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from kernelts.models.engine import Arrays, Execution, Floats, Predictor, Result
from kernelts.output.report import Report

if TYPE_CHECKING:
    from kernelts.design.build import Design
    from kernelts.design.sample import Sample
    from kernelts.plots.figure import Layout

# A table of a command's own, by column.
Columns = Mapping[str, Sequence[object]]


class Model(ABC):
    """Checked settings, and what to do with them. It travels to workers, so it holds no data."""

    @abstractmethod
    def fit(self, arrays: Arrays, execution: Execution) -> Result: ...

    @abstractmethod
    def report(self, result: Any, sample: Sample) -> Report: ...

    def columns(self, sample: Sample) -> Sequence[str]:
        """Those to write from the result's `training_columns` and `new_columns`."""
        return ()

    def own_table(self, result: Any) -> Columns:
        """The table for `Outputs.own_table`."""
        return {}

    def curve(self, result: Any, sample: Sample) -> Columns:
        """The table for `Outputs.curve`."""
        return {}

    def panels(self, fit: Fit) -> Layout:
        """The plot. It may import matplotlib, which nothing else should."""
        from kernelts.plots.fits import fit_panels

        return fit_panels(fit, as_surface=False)

    @property
    def plots_rows(self) -> bool:
        """Whether `panels` reads the result's `training_columns`."""
        return False

    def check(self, design: Design) -> None:  # noqa: B027
        """Refuses a table that does not suit the model."""

    def for_group(self, design: Design, group: int, sample: Sample) -> Self:
        """The model for one group's sample, if any of its settings depend on that."""
        return self

    def pooled(self, samples: Sequence[Sample], execution: Execution) -> Self | None:
        """The model for every group, if the groups choose some setting together."""
        return None

    def predictor(self, sample: Sample, execution: Execution) -> Predictor:
        """Fits at the first call and, unless the model keeps its fit, at each."""
        kept: list[Predictor] = []

        def predict(x: Floats, with_bands: bool) -> Result:
            if not kept:
                arrays = replace(sample, only_predicted=sample.used[:0]).arrays(x)
                arrays = replace(arrays, wants_training_columns=False, wants_predictor=True)
                result = self.fit(arrays, execution)
                kept.extend(filter(None, [result.get("predictor")]))
                if not (kept and with_bands):
                    return {"new_columns": None, **result}
            return kept[0](x, with_bands)

        return predict

    def saved(self, result: Any) -> dict[str, object]:
        """For --save-model: settings, with nothing left to tune, that give this fit again."""
        raise NotImplementedError


@dataclass
class Fit:
    """A model on one group's sample or, without --by, on the only sample."""

    design: Design
    group: int
    sample: Sample
    model: Model
    further: Sequence[str]
    execution: Execution
    x_new: Floats | None = None
    result: Result = field(default_factory=dict)

    @cached_property
    def level(self) -> Any:
        """The coverage of the intervals, if there are any."""
        return self.model.report(self.result, self.sample).sidecar.get("level")

    def predict(self, x: Floats, *, with_bands: bool = False) -> dict[str, Floats]:
        """`predicted`, `extrapolated` and further columns at complete rows. It changes nothing."""
        new = self._predictor(x, with_bands)
        return {key: new[key] for key in ("predicted", "extrapolated")} | (new["new_columns"] or {})

    @cached_property
    def _predictor(self) -> Predictor:
        kept: Predictor | None = self.result.get("predictor")
        return kept or self.model.predictor(self.sample, self.execution)
