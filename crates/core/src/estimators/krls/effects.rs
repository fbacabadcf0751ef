//! The marginal effects of an rbf ridge fit, at each row and on average.

use faer::Mat;
use serde_json::Value;

use super::means;
use super::pointwise::{Contrast, Pointwise, Values};
use crate::base::data::{Columns, Observations, Regressor, extent};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Result, require};
use crate::estimators::effects::{quartiles, shares_of, with_quartiles};
use crate::estimators::joint::stencil::Stencil;
use crate::estimators::linear::Coefficient;
use crate::estimators::linear::terms::combine;
use crate::inference::operator::add_multiple;
use crate::inference::{Family, Level};
use crate::linalg::matrix::{dot, pieces};
use crate::ridge::points::weighted_mean;
use crate::ridge::uncertainty::{Functionals, SMALL_BATCH};
use crate::ridge::{Function, Inference, RowColumns};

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

/// The weighted averages over some training rows, and the effects at every one. `debiased` has
/// those of the debiased fit.
pub fn average_effects(
    (function, family): (&Function, Family),
    inference: &Inference,
    (data, rows): (&Observations, &[usize]),
    (contrasts, debiased): (&[Contrast], &[Vec<f64>]),
    level: Level,
) -> Result<(Vec<Value>, Vec<Vec<f64>>)> {
    let shares = shares_of(data, rows);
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
    let summaries = effects.into_iter().zip(estimates).zip(debiased);
    let summaries = summaries.map(|((effect, estimate), debiased)| {
        let own = dot(&shares, &effect.at_rows);
        // Under a link the functional is only the effect's tangent.
        let tangent =
            dot(&effect.on_basis, &function.coefficients) + effect.on_lines[0] * function.level;
        let offset = if family == Family::Gaussian { 0.0 } else { own - tangent };
        let average = Coefficient::new(estimate.debiased + offset, estimate.debiased_se, level);
        let [plain, debiased] = [&effect.at_rows, debiased].map(|it| quartiles(data, rows, it));
        (
            with_quartiles(average.as_correction_of(own, estimate.se), plain, debiased),
            effect.at_rows,
        )
    });
    Ok(summaries.unzip())
}

/// At the training rows. Their averages are the debiased ones of `average_effects`.
pub fn debiased_effects(
    (function, family): (&Function, Family),
    inference: &Inference,
    (contrasts, stencils): (&[Contrast], &[Stencil]),
    x: &Columns,
) -> Result<Vec<Vec<f64>>> {
    let (curve, line) = inference.debiased_function()?;
    let on_line = |rows: &Columns| {
        let axes = function.scaling.apply(rows).0;
        combine(&axes, &line)
    };
    if family == Family::Gaussian {
        let mut effects = effects_at((&curve, family), contrasts, x)?;
        for (effect, stencil) in effects.iter_mut().zip(stencils) {
            let slope = stencil.of_means(family, &on_line(&stencil.rows(&x.select(&[0]))?))[0];
            effect.iter_mut().for_each(|own| *own += slope);
        }
        return Ok(effects);
    }
    let near = |stencil: &Stencil| {
        let rows = stencil.rows(x)?;
        let mut other = curve.values(&rows)?;
        add_multiple(&mut other, 1.0, &on_line(&rows));
        Ok(stencil.of_means_near(family, &function.values(&rows)?, &other))
    };
    stencils.iter().map(near).collect()
}

/// The columns of the band of one pointwise effect.
pub fn band(
    (function, family): (&Function, Family),
    errors: &RowColumns,
    stencil: &Stencil,
    x: &Columns,
) -> Result<NamedColumns> {
    let rows = stencil.rows(x)?;
    let eta =
        if family == Family::Gaussian { vec![0.0; rows.rows()] } else { function.values(&rows)? };
    let factors = stencil.copies.iter().flat_map(|own| std::iter::repeat_n(own.1, x.rows()));
    let factors: Vec<f64> = factors.zip(&eta).map(|(own, &eta)| own * family.slope(eta)).collect();
    let offsets = stencil.of_means_near(family, &eta, &vec![0.0; eta.len()]);
    let columns = errors.of_sums(&rows, &factors, &offsets)?.into_iter();
    Ok(columns.map(|(name, values)| (format!("d_{}_{name}", stencil.name), values)).collect())
}

fn on_means(family: Family, at: &Pointwise, contrasts: &[Contrast]) -> Result<Vec<Values>> {
    if family == Family::Gaussian {
        at.of(contrasts)
    } else {
        means::effects(family, at, contrasts)
    }
}
