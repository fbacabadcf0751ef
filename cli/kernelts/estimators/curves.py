"""What the models whose result is a set of curves share: uniform bands, and one-sided fits."""

from dataclasses import dataclass
from typing import Self

from kernelts.base.options import option
from kernelts.estimators.local import Local


@dataclass(frozen=True, kw_only=True)
class Curves(Local):
    one_sided: bool = option(
        "Smoother", None, "Fit each row from itself and earlier rows alone.", predicts=False
    )
    uniform: bool = option(
        "Intervals",
        None,
        "With --bands, add uniform_lower and uniform_upper, which cover the whole curve.",
        predicts=False,
    )

    @property
    def is_one_sided(self) -> bool:
        return self.one_sided

    def checked(self) -> Self:
        own = super().checked()
        if self.one_sided and own.bandwidth_method in ("gcv", "aicc", "plugin"):
            own.refuse_method("is for two-sided fits, not --one-sided")
        if not self.bands:
            self.refuse_if_given("uniform", "a fit without bands", "--bands")
        return own

    def band_columns(self, prefix: str = "") -> list[str]:
        uniform = [f"{prefix}uniform_{end}" for end in ("lower", "upper") * self.uniform]
        return super().band_columns(prefix) + uniform
