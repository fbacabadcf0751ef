//! The marginal effects of an rbf ridge fit, at each row and on average.

use faer::Mat;
use serde::Serialize;

use super::means;
use super::pointwise::{Contrast, Pointwise, Values};
use crate::base::data::{Columns, Observations, Regressor, extent};
use crate::base::error::{Result, require};
use crate::inference::{Family, Level, p_value};
use crate::linalg::matrix::{dot, pieces};
use crate::ridge::points::weighted_mean;
use crate::ridge::uncertainty::{Functionals, SMALL_BATCH};
use crate::ridge::{Function, Inference};

/// A row of the effects table.
#[derive(Serialize)]
pub struct Effect {
    estimate: f64,
    se: f64,
    q25: f64,
    q50: f64,
    q75: f64,
    debiased: f64,
    debiased_se: f64,
    lower: f64,
    upper: f64,
    p_value: f64,
}

/// As R's KRLS has it: residuals count about their own mean, which a penalty leaves off zero.
pub fn r_squared(data: &Observations, residuals: &[f64]) -> f64 {
    let variance = |values: &[f64]| {
        let mean = weighted_mean(data, |row| values[row]);
        weighted_mean(data, |row| (values[row] - mean).powi(2))
    };
    1.0 - variance(residuals) / variance(&data.y)
}

/// A difference for each level but the reference, and for a regressor with two values; otherwise a
/// derivative. `reference` gives a categorical regressor's reference level, if it is not the first.
pub fn contrasts(
    data: &Observations,
    reference: impl Fn(usize) -> Option<usize>,
) -> Result<Vec<Contrast>> {
    let mut contrasts = Vec::new();
    for (regressor, (values, kind)) in data.x.iter().zip(&data.regressors).enumerate() {
        if let Regressor::Categorical { levels } = *kind {
            let from = reference(regressor).unwrap_or(0);
            require(from < levels, "a reference must be one of its regressor's levels")?;
            let change = |to: usize| Contrast { regressor, change: Some((from as f64, to as f64)) };
            contrasts.extend((0..levels).filter(|&level| level != from).map(change));
        } else {
            let (low, high) = extent(values);
            let is_binary = values.iter().all(|&value| value == low || value == high);
            contrasts.push(Contrast { regressor, change: is_binary.then_some((low, high)) });
        }
    }
    Ok(contrasts)
}

/// A column for each contrast, with its effect at each of the rows.
pub fn effects_at(
    (function, family): (&Function, Family),
    contrasts: &[Contrast],
    rows: &Columns,
) -> Result<Vec<Vec<f64>>> {
    let effects = on_means(
        family,
        &Pointwise { function, rows, shares: &vec![0.0; rows.rows()] },
        contrasts,
    )?;
    Ok(effects.into_iter().map(|effect| effect.at_rows).collect())
}

/// The weighted average effects, and those at each training row.
pub fn average_effects(
    (function, family): (&Function, Family),
    inference: &Inference,
    data: &Observations,
    contrasts: &[Contrast],
    level: Level,
) -> Result<(Vec<Effect>, Vec<Vec<f64>>)> {
    let shares: Vec<f64> =
        (0..data.rows()).map(|row| data.weight(row) / data.rows() as f64).collect();
    let effects =
        on_means(family, &Pointwise { function, rows: &data.x, shares: &shares }, contrasts)?;
    let mut estimates = Vec::new();
    for batch in pieces(0..contrasts.len(), SMALL_BATCH) {
        let effects = &effects[batch];
        estimates.extend(inference.estimate(&Functionals {
            on_basis: Mat::from_fn(function.basis.len(), effects.len(), |i, j| {
                effects[j].on_basis[i]
            }),
            on_lines: Mat::from_fn(function.scaling.axes.len() + 1, effects.len(), |i, j| {
                effects[j].on_lines[i]
            }),
        })?);
    }
    let summaries = effects.into_iter().zip(estimates);
    let summaries = summaries.map(|(effect, estimate)| {
        let own = weighted_mean(data, |row| effect.at_rows[row]);
        // Under a link the functional is only the effect's tangent.
        let tangent =
            dot(&effect.on_basis, &function.coefficients) + effect.on_lines[0] * function.level;
        let offset = if family == Family::Gaussian { 0.0 } else { own - tangent };
        let (debiased, error) = (estimate.debiased + offset, estimate.debiased_se);
        let margin = level.critical_value(error.freedom) * error.value;
        let [q25, q50, q75] = data.quantiles(&effect.at_rows, [0.25, 0.5, 0.75]);
        let average = Effect {
            estimate: own,
            se: estimate.se,
            q25,
            q50,
            q75,
            debiased,
            debiased_se: error.value,
            lower: debiased - margin,
            upper: debiased + margin,
            p_value: p_value(debiased / error.value, error.freedom),
        };
        (average, effect.at_rows)
    });
    Ok(summaries.unzip())
}

fn on_means(family: Family, at: &Pointwise, contrasts: &[Contrast]) -> Result<Vec<Values>> {
    if family == Family::Gaussian {
        at.of(contrasts)
    } else {
        means::effects(family, at, contrasts)
    }
}
