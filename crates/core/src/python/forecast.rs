//! The benchmarks of a backtest.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use serde_json::{Value, json};

use super::convert::{Arrays, Plain, columns};
use super::job::{self, Execution};
use crate::estimators::forecast;

#[pyfunction]
pub fn least_squares<'py>(
    arrays: Arrays<'py>,
    x: PyReadonlyArray2<'py, f64>,
) -> PyResult<(Bound<'py, PyArray1<f64>>, f64)> {
    let (py, data, x) = (x.py(), arrays.copy(), columns(&x));
    let (predicted, mean) =
        job::run(py, Execution::BRIEF, move || forecast::least_squares(&data?.observations, &x?))?;
    Ok((predicted.into_pyarray(py), mean))
}

#[pyfunction]
pub fn compare_forecasts<'py>(
    model: PyReadonlyArray1<'py, f64>,
    benchmark: PyReadonlyArray1<'py, f64>,
    periods: PyReadonlyArray1<'py, i64>,
    horizon: usize,
) -> PyResult<Plain<Value>> {
    let (py, periods) = (model.py(), periods.as_array().to_vec());
    let (model, benchmark) = (model.as_array().to_vec(), benchmark.as_array().to_vec());
    let compare = move || forecast::compare(&model, &benchmark, &periods, horizon);
    Ok(Plain(json!(job::run(py, Execution::BRIEF, compare)?)))
}
