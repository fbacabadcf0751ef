//! The windows, benchmarks and tests of a backtest.

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::{Value, json};

use super::convert::{Arrays, Plain, columns, named};
use super::job::{self, Execution};
use crate::estimators::ridge::LinedRidge;
use crate::estimators::{self, forecast, parse};
use crate::ridge::line::Window;

/// Each has the start and the stop of its rows, and then of its targets.
fn windows(spans: Vec<[usize; 4]>) -> Vec<Window> {
    spans.into_iter().map(|[a, b, c, d]| Window { rows: a..b, targets: c..d }).collect()
}

/// Each row, up to its first NaN.
fn past(lags: &PyReadonlyArray2<'_, f64>) -> Vec<Vec<f64>> {
    let rows = lags.as_array().into_outer_iter();
    rows.map(|own| own.iter().copied().take_while(|y| y.is_finite()).collect()).collect()
}

#[pyfunction]
pub fn benchmarks<'py>(
    arrays: Arrays<'py>,
    lags: PyReadonlyArray2<'py, f64>,
    x: PyReadonlyArray2<'py, f64>,
    new_lags: PyReadonlyArray2<'py, f64>,
    spans: Vec<[usize; 4]>,
    execution: Execution<'py>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, data, x) = (x.py(), arrays.copy(), columns(&x));
    let (past, new_past, windows) = (past(&lags), past(&new_lags), windows(spans));
    let work = move || {
        estimators::benchmarks::benchmarks((&data?.observations, &past), (&x?, &new_past), &windows)
    };
    named(py, job::run(py, execution, work)?)
}

#[pyfunction]
pub fn updated_forecasts<'py>(
    options: Plain<Value>,
    arrays: Arrays<'py>,
    x: PyReadonlyArray2<'py, f64>,
    spans: Vec<[usize; 4]>,
    execution: Execution<'py>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, data, x, windows) = (x.py(), arrays.copy(), columns(&x), windows(spans));
    let work =
        move || parse::<LinedRidge>(&options.0)?.forecasts(&data?.observations, &x?, &windows);
    named(py, job::run(py, execution, work)?)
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
