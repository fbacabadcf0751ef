//! Predictions of ridge and KRLS from saved coefficients, with no system to solve.

use std::collections::HashMap;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::Arrays;
use super::predictor;
use super::ridge::{Settings, at_new_rows};
use crate::krls::{contrasts, effects_at};
use crate::ridge::Model;

/// The result has only a `predictor`, which gives the pointwise effects if there are `references`.
#[pyfunction]
pub fn apply_coefficients<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    settings: Settings,
    coefficients: PyReadonlyArray1<'py, f64>,
    references: Option<HashMap<usize, usize>>,
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let (inputs, coefficients) = (arrays.copy(), coefficients.as_array().to_vec());
    predictor::run(py, threads, None, true, move |context, desk| {
        let (data, _) = inputs?;
        let model = Model::restore(&settings.request(&data, false)?.ridge, &data, &coefficients)?;
        let contrasts = references
            .map(|own| contrasts(&data, |column| own.get(&column).copied().unwrap_or(0)))
            .transpose()?;
        desk.serve(Box::new(|py| Ok(PyDict::new(py))), |question| {
            let rows = &question.rows;
            data.check_new_rows(Some(rows))?;
            let effects = contrasts.as_ref().map(|own| effects_at(&model, own, rows, context));
            let effects = effects.transpose()?.unwrap_or_default();
            Ok(at_new_rows(model.predict(rows, context)?, Vec::new(), effects))
        });
        Ok(())
    })
}
