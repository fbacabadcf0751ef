//! Kernel regularized least squares (Hainmueller and Hazlett, 2014): the marginal effects of an rbf
//! ridge fit, at each row and on average.

mod pointwise;

use faer::Mat;
use pointwise::Pointwise;

use crate::context::Context;
use crate::data::{Columns, Observations, Regressor, extent};
use crate::error::{Result, require, require_rows};
use crate::inference::{Level, p_value};
use crate::ridge::matrix::pieces;
use crate::ridge::points::weighted_mean;
use crate::ridge::uncertainty::{Functionals, SMALL_BATCH};
use crate::ridge::{Inference, Model};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Contrast {
    pub regressor: usize,
    /// The values from and to which a difference is taken. `None` for a derivative.
    pub change: Option<(f64, f64)>,
}

#[derive(Debug, Clone)]
pub struct Effect {
    pub contrast: Contrast,
    /// At each training row.
    pub pointwise: Vec<f64>,
    pub estimate: f64,
    pub se: f64,
    pub quartiles: [f64; 3],
    pub debiased: f64,
    pub debiased_se: f64,
    pub interval: [f64; 2],
    pub p_value: f64,
}

pub fn check_response(data: &Observations) -> Result<()> {
    require_rows(data.rows(), 2)?;
    data.check_response_varies()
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
/// derivative. `reference` gives a categorical regressor's reference level.
pub fn contrasts(data: &Observations, reference: impl Fn(usize) -> usize) -> Result<Vec<Contrast>> {
    let mut contrasts = Vec::new();
    for (regressor, (values, kind)) in data.x.iter().zip(&data.regressors).enumerate() {
        if let Regressor::Categorical { levels } = *kind {
            let from = reference(regressor);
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
    model: &Model,
    contrasts: &[Contrast],
    rows: &Columns,
    context: &Context,
) -> Result<Vec<Vec<f64>>> {
    let effects =
        Pointwise { model, rows, shares: &vec![0.0; rows.rows()], context }.of(contrasts)?;
    Ok(effects.into_iter().map(|effect| effect.at_rows).collect())
}

/// The effects at the training rows, and their weighted averages.
pub fn average_effects(
    model: &Model,
    inference: &Inference,
    data: &Observations,
    contrasts: &[Contrast],
    level: Level,
    context: &Context,
) -> Result<Vec<Effect>> {
    let shares: Vec<f64> =
        (0..data.rows()).map(|row| data.weight(row) / data.rows() as f64).collect();
    let effects = Pointwise { model, rows: &data.x, shares: &shares, context }.of(contrasts)?;
    let mut estimates = Vec::new();
    for batch in pieces(0..contrasts.len(), SMALL_BATCH) {
        let (effects, contrasts) = (&effects[batch.clone()], &contrasts[batch]);
        estimates.extend(inference.estimate(&Functionals {
            on_basis: Mat::from_fn(model.basis.len(), effects.len(), |i, j| effects[j].on_basis[i]),
            on_lines: Mat::from_fn(model.scaling.axes.len() + 1, effects.len(), |i, j| {
                i.checked_sub(1).map_or(0.0, |axis| on_axis(model, axis, contrasts[j]))
            }),
        })?);
    }
    let summaries = effects.into_iter().zip(estimates).zip(contrasts);
    let summaries = summaries.map(|((effect, estimate), &contrast)| {
        let (debiased, error) = (estimate.debiased, estimate.debiased_se);
        let margin = level.critical_value(error.freedom) * error.value;
        Effect {
            contrast,
            estimate: weighted_mean(data, |row| effect.at_rows[row]),
            se: estimate.se,
            quartiles: quartiles(data, &effect.at_rows),
            pointwise: effect.at_rows,
            debiased,
            debiased_se: error.value,
            interval: [debiased - margin, debiased + margin],
            p_value: p_value(debiased / error.value, error.freedom),
        }
    });
    Ok(summaries.collect())
}

/// The effect that a contrast has on one axis of the scaled regressors.
fn on_axis(model: &Model, axis: usize, contrast: Contrast) -> f64 {
    let axis = model.scaling.axes[axis];
    match contrast.change {
        _ if axis.regressor != contrast.regressor => 0.0,
        Some((from, to)) => axis.place(to) - axis.place(from),
        None => 1.0 / axis.spread,
    }
}

/// Interpolated between the middles of the rows' weights. Equal weights give R's default, type 7.
fn quartiles(data: &Observations, values: &[f64]) -> [f64; 3] {
    let mut sorted: Vec<(f64, f64)> =
        values.iter().enumerate().map(|(row, &value)| (value, data.weight(row))).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let mut positions = vec![0.0];
    for pair in sorted.windows(2) {
        positions.push(positions[positions.len() - 1] + (pair[0].1 + pair[1].1) / 2.0);
    }
    [0.25, 0.5, 0.75].map(|share| {
        let target = share * positions[positions.len() - 1];
        let above = positions.partition_point(|&position| position <= target);
        let along = (target - positions[above - 1]) / (positions[above] - positions[above - 1]);
        sorted[above - 1].0 + along * (sorted[above].0 - sorted[above - 1].0)
    })
}
