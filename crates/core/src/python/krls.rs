use std::collections::HashMap;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::Arrays;
use super::predictor::{self, Answer, Question};
use super::ridge::{Outcome, Settings, at_new_rows};
use crate::krls::{Effect, average_effects, check_response, contrasts, effects_at, r_squared};
use crate::ridge::{Inference, Ridge};

/// `references` has the reference level of each categorical column for which it is not the first.
#[pyfunction]
pub fn krls<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    settings: Settings,
    references: HashMap<usize, usize>,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (inputs, wants_training_columns) = (arrays.copy(), arrays.wants_training_columns);
    predictor::run(py, threads, progress, arrays.wants_predictor, move |context, desk| {
        let (data, new_rows) = inputs?;
        data.check_new_rows(new_rows.as_ref())?;
        check_response(&data)?;
        let request = settings.request(&data, wants_training_columns)?;
        let contrasts = contrasts(&data, |column| references.get(&column).copied().unwrap_or(0))?;
        let fit = Ridge { wants_errors: true, ..request.ridge }.fit(&data, context)?;
        let (inference, model) = (Inference::new(&fit, request.intervals.errors)?, &fit.model);
        let level = request.intervals.level;
        let effects = average_effects(model, &inference, &data, &contrasts, level, context)?;
        let pointwise = new_rows.as_ref().map(|rows| effects_at(model, &contrasts, rows, context));
        let (inference, rows) = (Some(&inference), (&data, new_rows.as_ref()));
        let columns = request.columns(&fit, inference, false)?;
        let mut outcome = request.outcome(&fit, inference, &columns, rows, context)?;
        outcome.fitted.r_squared = Some(r_squared(&data, &fit.fitted.residuals));
        desk.serve(of_fit(outcome, effects, pointwise.transpose()?), |question| {
            let Question { rows, with_bands } = question;
            data.check_new_rows(Some(&rows))?;
            let banded = with_bands.then(|| request.columns(&fit, inference, true)).transpose()?;
            let predicted = model.predict(&rows, context)?;
            let further = banded.as_ref().unwrap_or(&columns).at(&rows, &predicted.values)?;
            Ok(at_new_rows(predicted, further, effects_at(model, &contrasts, &rows, context)?))
        });
        Ok(())
    })
}

fn of_fit(outcome: Outcome, effects: Vec<Effect>, at_new_rows: Option<Vec<Vec<f64>>>) -> Answer {
    Box::new(move |py| {
        let result = outcome.into_dict(py)?;
        let mut at_new_rows = at_new_rows.into_iter().flatten();
        let rows = effects.into_iter().map(|effect| effect_to_dict(py, effect, at_new_rows.next()));
        result.set_item("effects", rows.collect::<PyResult<Vec<_>>>()?)?;
        Ok(result)
    })
}

fn effect_to_dict(
    py: Python<'_>,
    effect: Effect,
    at_new_rows: Option<Vec<f64>>,
) -> PyResult<Bound<'_, PyDict>> {
    let row = PyDict::new(py);
    row.set_item(
        "type",
        if effect.contrast.change.is_some() { "difference" } else { "derivative" },
    )?;
    let ([q25, q50, q75], [lower, upper]) = (effect.quartiles, effect.interval);
    for (key, value) in [
        ("estimate", effect.estimate),
        ("se", effect.se),
        ("q25", q25),
        ("q50", q50),
        ("q75", q75),
        ("debiased", effect.debiased),
        ("debiased_se", effect.debiased_se),
        ("lower", lower),
        ("upper", upper),
        ("p_value", effect.p_value),
    ] {
        row.set_item(key, Some(value).filter(|value| value.is_finite()))?;
    }
    row.set_item("training_columns", effect.pointwise.into_pyarray(py))?;
    row.set_item("new_columns", at_new_rows.map(|values| values.into_pyarray(py)))?;
    Ok(row)
}
