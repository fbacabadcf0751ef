use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::Arrays;
use super::job;
use super::smooth::{self, summary_to_dict};
use crate::error::Error;
use crate::semiparametric::{Wanted, partial_linear, single_index, varying_coefficients};

#[derive(FromPyObject)]
pub struct Settings {
    model: String,
    smoother: smooth::Settings,
    n_linear: usize,
}

#[pyfunction]
pub fn semiparametric<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    settings: Settings,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (inputs, training_columns) = (arrays.copy(), arrays.wants_training_columns);
    let outcome = job::run(py, threads, progress, move |context| {
        let ((data, new_rows), model) = (inputs?, settings.smoother.model(None)?);
        let wanted = Wanted { training_columns, new_rows: new_rows.as_ref() };
        let smoothed = data.x.width().saturating_sub(settings.n_linear);
        match settings.model.as_str() {
            "partial_linear" => partial_linear(&model, &data, smoothed, wanted, context),
            "varying_coef" => varying_coefficients(&model, &data, smoothed, wanted, context),
            "single_index" => single_index(&model, &data, wanted, context),
            _ => Err(Error::InvalidArgument("unknown model")),
        }
    })?;

    let (predicted, new_columns) = outcome.predicted.unzip();
    let result = summary_to_dict(py, outcome.summary, predicted)?;
    for (key, columns) in
        [("training_columns", outcome.training_columns), ("new_columns", new_columns)]
    {
        let arrays = |columns: Vec<Vec<f64>>| {
            columns.into_iter().map(|c| c.into_pyarray(py)).collect::<Vec<_>>()
        };
        result.set_item(key, columns.map(arrays))?;
    }
    let rows = outcome.coefficients.iter().map(|c| [c.estimate, c.se, c.lower, c.upper, c.p_value]);
    result.set_item("coefficients", rows.collect::<Vec<_>>())?;
    result.set_item("converged", outcome.converged)?;
    Ok(result)
}
