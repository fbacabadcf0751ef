//! Whether a curve is linear, a coefficient constant, or a regressor without effect.
//!
//! Each hypothesis removes some columns from a least-squares fit on splines, with the model's fixed
//! effects and controls. What only those columns span is split into orthogonal directions, and the
//! statistic is a mean of their squared t ratios in which the smooth ones count most. No bandwidth
//! enters, so none that was chosen on the same data can flatter it.

mod sieve;

use std::ops::Range;

use rayon::prelude::*;
use serde_json::{Value, json};
use sieve::Column;
use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

use super::data::Variable;
use super::joint::setting::Setting;
use super::linear::Sandwich;
use super::linear::terms::weights_of;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::base::job;
use crate::base::memory::Budget;
use crate::inference::operator::add_multiple;
use crate::inference::{ErrorKind, ErrorModel, order, p_value};
use crate::linalg::matrix::dot;
use crate::linalg::orthogonal::Orthogonal;

/// Beyond the first bend in each regressor, a column needs so many rows.
const ROWS_PER_COLUMN: f64 = 8.0;
const MOST_COLUMNS: usize = 150;
/// Serial correlation is judged about a trend with three knots. Splines cut off waves more sharply
/// than a kernel with as many degrees of freedom does. From a sweep over series of 100 to 1,000 rows.
const ROUGHEST_TREND: usize = 4;
const SHARPNESS: f64 = 0.6;

/// The table, and the kind of errors behind it.
pub(super) fn tests(
    setting: &Setting,
    variables: &[Variable],
    kind: Option<ErrorKind>,
) -> Result<(Value, ErrorKind)> {
    let (data, widths, absorbed) = (&setting.data, setting.widths, setting.nuisance.freedom().0);
    let smoothed = widths.own - setting.model.smoothing()?.varying();
    let mut columns = design(setting, smoothed, data.rows() as f64 - absorbed)?;
    let within = setting.nuisance.without_terms()?;
    let values = columns.par_iter_mut().map(|own| within.rest_of(&std::mem::take(&mut own.values)));
    let design = Orthogonal::new(weights_of(data), values.collect::<Result<_>>()?);
    let y = within.fit(&data.y)?.1;
    let kept: Vec<usize> = (0..columns.len()).filter(|&own| design.keeps(own)).collect();

    let errors = errors_for_tests(setting, (&columns, &design, &kept), &y, kind)?;

    let mut table = Vec::new();
    for column in 0..widths.of_controls().end {
        let has = |own: &Column| own.regressors.contains(&column);
        let shape: (&str, &dyn Fn(&Column) -> bool) = match column < smoothed {
            true => ("linear", &|own| own.bent == Some(column)),
            false => ("constant", &|own| has(own) && own.regressors.len() > 1),
        };
        for (name, is_removed) in [shape, ("zero", &has)] {
            job::checkpoint()?;
            let removed: Vec<usize> =
                kept.iter().copied().filter(|&own| is_removed(&columns[own])).collect();
            if removed.is_empty()
                || (setting.left.has_no_curve && column < smoothed && name == "linear")
            {
                continue;
            }
            let least = columns[removed[0]].roughness;
            let shares =
                removed.iter().map(|&own| ((columns[own].roughness + 1 - least) as f64).recip());
            let (statistic, p_value) = judged(
                &directions(data, &design, &removed),
                &shares.collect::<Vec<_>>(),
                &y,
                &errors.errors,
            );
            table.push(json!({"term": variables[column].name, "null": name, "statistic": statistic, "p_value": p_value}));
        }
    }
    Ok((table.into(), errors.kind))
}

/// `y` is net of the fixed effects.
fn errors_for_tests(
    setting: &Setting,
    (columns, design, kept): (&[Column], &Orthogonal, &[usize]),
    y: &[f64],
    kind: Option<ErrorKind>,
) -> Result<Sandwich> {
    let (data, df) = (&setting.data, 1.0 + kept.len() as f64);
    let in_time = |roughest: usize| {
        let along = |column: usize| {
            let is_taken = |own: &Column| own.regressors == [column] && own.roughness <= roughest;
            let count = kept.iter().filter(|&&own| is_taken(&columns[own])).count();
            SHARPNESS * order::steadiness(data, column).powi(2) * (1 + count) as f64
        };
        (0..setting.widths.own).filter(|_| data.is_in_time_order()).map(along).fold(0.0, f64::max)
    };
    let residuals = design.solve(y.to_vec()).1;
    let first = setting.errors_of(&residuals, (df, in_time(usize::MAX)), kind)?;
    let orthogonal = kept.iter().map(|&own| design.remainder(own));
    let orthogonal = Vec::from_iter(orthogonal.map(|own| (own, data.inner(own, own))));
    let mut restored = restored(data, (&orthogonal, df - 1.0), &first.errors.groups(), residuals);
    // A series without its slow waves cannot show how persistent it is, so the finer ones stay in it.
    let roughest = if first.errors.kind == ErrorKind::Hac { ROUGHEST_TREND } else { usize::MAX };
    let steady = order::steady_columns(data);
    for &own in kept.iter().filter(|&&own| columns[own].roughness > roughest) {
        if matches!(columns[own].regressors[..], [column] if steady.contains(&column)) {
            let wave = design.remainder(own);
            add_multiple(&mut restored, data.inner(wave, y) / data.inner(wave, wave), wave);
        }
    }
    setting.errors_of(&restored, (df, in_time(roughest)), kind.or(Some(first.kind)))
}

/// The residuals of a row, or of a cluster, with high leverage are small for their errors. These
/// have the series of `(I - H)^(-1/2)` applied within each group (Bell and McCaffrey, 2002), but for
/// the average, which the sandwich restores. `H` has the trace `df`, and is the sum of each column's
/// outer product over the number beside it.
pub(super) fn restored(
    data: &Observations,
    (columns, df): (&[(&[f64], f64)], f64),
    groups: &[Range<usize>],
    mut residuals: Vec<f64>,
) -> Vec<f64> {
    const TERMS: u32 = 8;
    let mut term = residuals.clone();
    for power in (1..=TERMS).map(f64::from) {
        let (before, factor) = (data.weighted(&term), (power - 0.5) / power);
        term.fill(0.0);
        for (&(column, norm), rows) in
            columns.iter().flat_map(|own| groups.iter().map(move |it| (own, it)))
        {
            let share: f64 = rows.clone().map(|row| column[row] * before[row]).sum();
            add_multiple(&mut term[rows.clone()], factor * share / norm, &column[rows.clone()]);
        }
        add_multiple(&mut residuals, 1.0, &term);
        if data.inner(&term, &term) < 1e-6 * data.inner(&residuals, &residuals) {
            break;
        }
    }
    let usual = (1.0 - df / data.rows() as f64).sqrt();
    residuals.iter().map(|own| usual * own).collect()
}

/// From the smoothest column on, for a sample with so many free `rows`.
fn design(setting: &Setting, smoothed: usize, rows: f64) -> Result<Vec<Column>> {
    let (data, widths) = (&setting.data, setting.widths);
    let lines = |range: Range<usize>| {
        range
            .map(|own| Column::lines(data, own))
            .collect::<Result<Vec<_>>>()
            .map(|own| own.concat())
    };
    let interact = !setting.model.smoothing()?.is_additive();
    let (varying, mut functions) =
        (lines(smoothed..widths.own)?, sieve::functions(data, smoothed, interact)?);
    let most = ((rows / ROWS_PER_COLUMN) as usize).min(MOST_COLUMNS) / (1 + varying.len());
    functions.truncate(most.max(functions.partition_point(|own| own.roughness <= 2)));
    let mut all = [lines(widths.of_controls())?, varying.clone()].concat();
    Budget::new(None, 0.0)
        .claim(3.0 * (data.rows() * (all.len() + functions.len() * (1 + varying.len()))) as f64)?;
    for function in functions {
        let products: Vec<Column> =
            varying.iter().map(|term| function.times(term, function.roughness + 1)).collect();
        all.extend([function].into_iter().chain(products));
    }
    Ok(all)
}

/// The weights on y of what each `removed` column adds to the earlier ones and to all that stay.
fn directions(data: &Observations, design: &Orthogonal, removed: &[usize]) -> Vec<Vec<f64>> {
    let duals = removed.iter().rev().map(|&own| design.weights(own)).collect();
    let reciprocals = (0..data.rows()).map(|row| data.weight(row).recip()).collect();
    let orthogonal = Orthogonal::new(reciprocals, duals);
    (0..removed.len()).rev().map(|own| orthogonal.remainder(own).to_vec()).collect()
}

/// The statistic and its p-value. Each t ratio becomes the normal value with the same p-value, and
/// their weighted squares are a χ² with the same three moments (Pearson, 1959).
fn judged(directions: &[Vec<f64>], shares: &[f64], y: &[f64], errors: &ErrorModel) -> (f64, f64) {
    let (total, count) = (shares.iter().sum::<f64>(), shares.len());
    let (mut statistic, mut scores) = (0.0, Vec::new());
    for (weights, share) in directions.iter().zip(shares) {
        let (error, mut own) = (errors.standard_error(weights), errors.scores(weights).0);
        let tail = p_value(dot(weights, y) / error.value, error.freedom) / 2.0;
        if tail.is_nan() {
            return (f64::NAN, f64::NAN);
        }
        statistic +=
            share / total * Normal::standard().inverse_cdf(tail.clamp(1e-300, 0.5)).powi(2);
        let factor = (share / total / dot(&own, &own).max(f64::MIN_POSITIVE)).sqrt();
        own.iter_mut().for_each(|score| *score *= factor);
        scores.push(own);
    }
    let matrix: Vec<Vec<f64>> =
        scores.iter().map(|a| scores.iter().map(|b| dot(a, b)).collect()).collect();
    let pairs = || (0..count).flat_map(|a| (0..count).map(move |b| (a, b)));
    let second: f64 = pairs().map(|(a, b)| matrix[a][b].powi(2)).sum();
    let third: f64 = pairs().map(|(a, b)| matrix[a][b] * dot(&matrix[a], &matrix[b])).sum();
    let tail = |freedom: f64, value: f64| {
        ChiSquared::new(freedom).map_or(f64::NAN, |own| own.sf(value.max(0.0)))
    };
    let freedom = second.powi(3) / third.powi(2);
    let far = tail(freedom, (statistic - 1.0) * (freedom / second).sqrt() + freedom);
    // That χ² begins above zero, so two moments serve better near zero.
    (
        statistic,
        if statistic < 1.0 { far.min(tail(second.recip(), statistic / second)) } else { far },
    )
}
