"""One-sided fits and uniform bands for varying coefficients."""

import numpy as np
import pandas as pd
import pytest

import kernelts


def draw(seed, rows=150):
    rng, time = np.random.default_rng(seed), np.arange(rows, dtype=float)
    a, slope = rng.standard_normal(rows), np.sin(4 * time / rows)
    return pd.DataFrame(
        {"t": time, "a": a, "y": slope * a + 0.5 * rng.standard_normal(rows)}
    ), slope


def fit(frame, **options):
    return kernelts.varying_coef(data=frame, y="y", x="t", linear="a", time="t", **options)


def local_line(frame, at, bandwidth):
    u = (frame.t.to_numpy() - at) / bandwidth
    design = np.column_stack([np.ones_like(u), frame.a, u, u * frame.a])
    root = np.exp(-0.25 * u * u)
    return np.linalg.lstsq(design * root[:, None], frame.y * root)[0]


def test_a_one_sided_fit_is_least_squares_on_the_past(tmp_path):
    frame, _ = draw(0)
    own = fit(frame, one_sided=True, bandwidth=12, bands=True)
    for row in (5, 40, 149):
        assert own["coef_a"][row] == pytest.approx(local_line(frame[: row + 1], row, 12)[1])
    assert np.isnan(own["coef_a"][0])
    assert "undetermined" in [warning["code"] for warning in own["warnings"]]
    forecasts = [local_line(frame[:row], row, 12)[:2] @ [1, frame.a[row]] for row in range(37, 150)]
    assert own["cv_criterion"] == pytest.approx(np.mean((frame.y[37:] - forecasts) ** 2))

    own.save(tmp_path / "model.parquet")
    later = kernelts.load(tmp_path / "model.parquet").predict(pd.DataFrame({"t": [150], "a": [1]}))
    assert later["coef_a"][0] == pytest.approx(local_line(frame, 150, 12)[1])
    assert [axes.get_ylabel() for axes in own.plot().axes] == ["intercept", "coefficient of a"]


@pytest.mark.slow
def test_uniform_bands_cover_the_whole_curve():
    whole, each = [], []
    for seed in range(40):
        frame, slope = draw(seed, 300)
        own = fit(frame, bands=True, uniform=True)
        whole.append(
            all((own["coef_a_uniform_lower"] < slope) & (slope < own["coef_a_uniform_upper"]))
        )
        each.append(all((own["coef_a_lower"] < slope) & (slope < own["coef_a_upper"])))
    assert np.mean(whole) >= 0.85 > np.mean(each)
