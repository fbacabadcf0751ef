//! Fits, restores and applies any estimator.

use std::collections::HashMap;
use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde_json::Value;

use super::convert::{Arrays, Plain, columns, named, ranks};
use super::job::{self, Execution};
use crate::estimators::smooth::Smooth;
use crate::estimators::{self, Fit, Question, Saved, Variable, Wanted, estimator, parse};

type Dict<'py> = Bound<'py, PyDict>;

#[pyclass(frozen, module = "kernelts._core")]
pub struct Model(Arc<dyn estimators::Model>);

#[pymethods]
impl Model {
    /// The columns at these rows, and the number of widened windows.
    fn at<'py>(
        &self,
        x: PyReadonlyArray2<'py, f64>,
        time_ranks: Option<PyReadonlyArray1<'py, i64>>,
        with_bands: bool,
        execution: Execution<'py>,
    ) -> PyResult<(Dict<'py>, usize)> {
        let (py, model, x) = (x.py(), Arc::clone(&self.0), columns(&x));
        let time_ranks = time_ranks.as_ref().map(ranks);
        let answer =
            job::run(py, execution, move || model.at(&Question { x: x?, time_ranks, with_bands }))?;
        Ok((named(py, answer.columns)?, answer.widened))
    }
}

/// The record, the columns at the training rows, the model, and its saved form if that is wanted.
#[pyfunction]
pub fn fit<'py>(
    py: Python<'py>,
    name: String,
    options: Plain<Value>,
    arrays: Arrays<'py>,
    further_columns: bool,
    saved: bool,
    execution: Execution<'py>,
) -> PyResult<(Plain<Value>, Dict<'py>, Model, Option<Saved>)> {
    let (data, wanted) = (arrays.copy(), Wanted { further_columns, saved });
    let Fit { record, columns, model, saved } =
        job::run(py, execution, move || estimator(&name, options.0)?.fit(&data?, wanted))?;
    Ok((Plain(record), named(py, columns)?, Model(model.into()), saved))
}

#[pyfunction]
pub fn restore<'py>(
    py: Python<'py>,
    name: String,
    options: Plain<Value>,
    variables: Plain<Vec<Variable>>,
    parameters: Plain<Value>,
    rows: HashMap<String, PyReadonlyArray1<'py, f64>>,
    execution: Execution<'py>,
) -> PyResult<Model> {
    let rows = rows.into_iter().map(|(name, values)| (name, values.as_array().to_vec())).collect();
    let saved = Saved { parameters: parameters.0, rows, ..Saved::default() };
    let restore = move || estimator(&name, options.0)?.restore(&variables.0, &saved);
    Ok(Model(job::run(py, execution, restore)?.into()))
}

#[pyfunction]
pub fn common_bandwidth<'py>(
    py: Python<'py>,
    options: Plain<Value>,
    samples: Vec<Arrays<'py>>,
    execution: Execution<'py>,
) -> PyResult<Plain<Value>> {
    let samples = samples.iter().map(|own| Ok((own.copy()?, own.total_weight()))).collect();
    job::run(py, execution, move || parse::<Smooth>(&options.0)?.common_bandwidth(samples))
        .map(Plain)
}
