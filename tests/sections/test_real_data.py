"""Textbook cross-sections, and a short run of `benchmarks/coverage_of_sections.py`."""

import sys

import numpy as np
import pytest

import kernelts
from support import ROOT, close

sys.path.append(str(ROOT / "benchmarks"))
import coverage_of_sections as study
from pairs import table

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("name", "y", "x", "df_in_mgcv"),
    [
        ("mlmRev Hsb82", "mAch", "meanses", 1),
        ("ISLR Auto", "mpg", "horsepower", 7),
        ("carData UN", "infantMortality", "ppgdp", 12),
        ("Ecdat BudgetFood", "wfood", "totexp", 9),
    ],
)
def test_a_default_curve_is_smooth_and_stays_within_y(name, y, x, df_in_mgcv):
    data = table(*name.split())
    fit = kernelts.kernel_regression(data=data, y=y, x=x, grid=500)
    assert fit["effective_df"] < 2 * df_in_mgcv + 3
    assert data[y].min() <= fit["predicted"].min() < fit["predicted"].max() <= data[y].max()


def test_mortgage_denials():
    data = table("AER", "HMDA")
    curve = kernelts.kernel_regression(data=data, y="deny", x="pirat", grid=500)["predicted"]
    assert 0 < curve.min() < curve.max() < 1
    model = {"y": "deny", "x": "pirat,lvrat,chist,phist,insurance,afam"}
    found = [
        kernelts.single_index(data=own, **model)["coefficients"][-1]
        for own in (data, data.sample(frac=1, random_state=0))
    ]
    close(found[0]["estimate"], found[1]["estimate"])
    # The probit's ratio.
    assert 0 < found[0]["lower"] < 0.166 < found[0]["upper"]


@pytest.mark.parametrize("design", [study.shared, study.skewed])
def test_bands_cover(design):
    assert np.mean([design(seed) for seed in range(60)]) > 0.9
