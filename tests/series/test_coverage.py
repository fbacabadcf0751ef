"""A short run of `benchmarks/coverage_of_series.py`. Coverage of 85% would fail nearly always."""

import sys

import numpy as np
import pytest

from support import ROOT

sys.path.append(str(ROOT / "benchmarks"))
import coverage_of_series as study

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "errors", ["AR(0.95)", "AR(0.99)", "AR(0.95) plus noise", "long memory, d = 0.3"]
)
def test_bands_for_a_trend_cover_and_are_not_too_wide(errors):
    error, half = np.array([study.trend(errors, "sin", seed) for seed in range(150)]).transpose(
        1, 0, 2
    )
    assert np.mean(error <= half) > 0.9
    assert half.mean() < 2 * np.quantile(error, 0.95, axis=0).mean()


def test_a_lagged_y_keeps_its_coefficient_in_every_model():
    (least_squares, _), *models = np.mean([study.lag(seed) for seed in range(100)], axis=0)
    for estimate, coverage in models:
        assert abs(estimate - least_squares) < 0.04
        assert coverage >= 0.85


def test_drift_is_still_found_beside_a_lagged_y():
    intercept, root, coefficient = np.mean([study.drifting(seed) for seed in range(15)], axis=0)
    assert intercept > 0.85
    assert abs(root - 0.5) < 0.1
    assert coefficient > 0.7


def test_intervals_cover_in_a_panel_with_common_shocks():
    covered = [study.panel(20, 30, 0.0, seed, with_krls=False) for seed in range(150)]
    assert np.mean(covered, axis=0).min() >= 0.9
