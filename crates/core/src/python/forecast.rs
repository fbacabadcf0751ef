use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::Arrays;
use super::job;
use crate::forecast;

#[pyfunction]
pub fn least_squares<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
) -> PyResult<(Bound<'py, PyArray1<f64>>, f64)> {
    let inputs = arrays.copy();
    let (predicted, mean) = job::run(py, 1, None, move |_| {
        let (data, new_rows) = inputs?;
        forecast::least_squares(&data, new_rows.as_ref())
    })?;
    Ok((predicted.into_pyarray(py), mean))
}

#[pyfunction]
pub fn compare_forecasts<'py>(
    model: PyReadonlyArray1<'py, f64>,
    benchmark: PyReadonlyArray1<'py, f64>,
    periods: PyReadonlyArray1<'py, i64>,
    horizon: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, periods) = (model.py(), periods.as_array().to_vec());
    let (model, benchmark) = (model.as_array().to_vec(), benchmark.as_array().to_vec());
    let found =
        job::run(py, 1, None, move |_| forecast::compare(&model, &benchmark, &periods, horizon))?;
    let result = PyDict::new(py);
    for (key, value) in [
        ("rmse", found.rmse),
        ("mae", found.mae),
        ("rmse_ratio", found.rmse_ratio),
        ("mae_ratio", found.mae_ratio),
        ("dm_statistic", found.statistic),
        ("dm_p_value", found.p_value),
    ] {
        result.set_item(key, Some(value).filter(|value| value.is_finite()))?;
    }
    result.set_item("hac_lags", found.lags)?;
    Ok(result)
}
