//! The model of an additive fit's errors, and the coefficients that rest on it.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use serde_json::{Value, json};

use super::axis::{Axis, Located, STEPS, Shape};
use super::basis::Basis;
use super::system::{Solver, System};
use super::tables::Tables;
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::estimators::data::Variable;
use crate::estimators::joint::setting::Setting;
use crate::estimators::linear::{Coefficient, Sandwich};
use crate::estimators::protocol::merged;
use crate::inference::{ErrorKind, Level, order};
use crate::linalg::matrix::dot;

/// This smoother cuts off waves more sharply than a plain kernel with as many degrees of freedom.
const SHARPNESS: f64 = 0.8;
/// The debiased fit's bandwidth is at most these shares of the fit's, and of a standard deviation.
const NARROWER: (f64, f64) = (0.7, 0.35);
/// A scale with so few values, of which one has this share of the rows, may well kink there, as
/// wages do at twelve years of school. The debiased fit then follows its single steps.
const COARSE: (usize, f64) = (25, 0.1);

/// Of the terms' degrees of freedom, those that let the fit follow slow errors.
pub(super) fn df_in_time(data: &Observations, df: &[f64]) -> f64 {
    let along = |(term, df): (usize, &f64)| order::steadiness(data, term).powi(2) * (1.0 + df);
    let each = df.iter().enumerate().filter(|_| data.is_in_time_order());
    SHARPNESS * each.map(along).fold(0.0, f64::max)
}

/// Of each term's variance, net of the fixed effects: the share between clusters or a panel's units.
pub(super) fn shares_between_units(system: &System) -> Result<Vec<f64>> {
    let (tables, data) = (&system.tables, &system.tables.data);
    let share = |(rows, basis): (&Located, &Arc<Basis>)| {
        if data.units().count() == 1 {
            return Ok(0.0);
        }
        let line = tables.within(&rows.values(basis.functions.col_as_slice(0)))?;
        let of_unit = |unit: Range<usize>| {
            let sum: f64 = unit.clone().map(|row| data.weight(row) * line[row]).sum();
            sum * sum / unit.map(|row| data.weight(row)).sum::<f64>().max(f64::MIN_POSITIVE)
        };
        Ok(data.units().map(of_unit).sum::<f64>() / data.inner(&line, &line).max(f64::MIN_POSITIVE))
    };
    tables.rows.iter().zip(&system.bases).map(share).collect()
}

/// Terms that vary between a few units soak up their errors, and would then look ever more precise.
/// Beside the constant, two more are taken off, as in the mean of an F ratio.
pub(super) fn share_of_units_left(between: &[f64], df: &[f64], units: usize) -> f64 {
    (units as f64 - 3.0 - dot(between, df)).max(1.0) / units as f64
}

pub(super) fn errors_of(
    setting: &Setting,
    residuals: &[f64],
    df: &[f64],
    kind: Option<ErrorKind>,
) -> Result<Sandwich> {
    let whole = 1.0 + df.iter().sum::<f64>();
    setting.errors_of(residuals, (whole, df_in_time(&setting.data, df)), kind)
}

/// Those of the debiased fit. They let a curve bend even if the data chose a line, except a trend
/// beside a lagged y, whose bends would bias the lag.
pub(super) fn bias_bandwidths(data: &Observations, axes: &[Axis], bandwidths: &[f64]) -> Vec<f64> {
    let kept = if data.lags_response { order::steady_columns(data) } else { Vec::new() };
    let of_term = |(term, (axis, &own)): (usize, (&Axis, &f64))| {
        let narrower = (NARROWER.0 * own).min(NARROWER.1 * axis.deviation(&axis.places()));
        let is_coarse = axis.distinct <= COARSE.0 && axis.masses.iter().any(|&it| it > COARSE.1);
        let step = if is_coarse { axis.range() / (axis.distinct - 1) as f64 } else { own };
        let narrower = narrower.min(NARROWER.0 * step);
        if kept.contains(&term) { own } else { narrower.max(own.min(axis.range() / STEPS)) }
    };
    axes.iter().zip(bandwidths).enumerate().map(of_term).collect()
}

pub(super) fn solver_at(
    tables: &Arc<Tables>,
    axes: &[Axis],
    degree: usize,
    bandwidths: &[f64],
) -> Result<Solver> {
    let basis = |(axis, &own): (&Axis, &f64)| Basis::new(axis, degree, own).map(Into::into);
    System::new(tables, axes.par_iter().zip(bandwidths).map(basis).collect::<Result<_>>()?).solver()
}

/// The slope of a line, or each level against the first. Smoothing the curves biases them, so
/// their intervals are about those of the second fit.
pub(super) fn coefficients(
    (term, axis, variable): (usize, &Axis, &Variable),
    solvers: [&Solver; 2],
    errors: &Sandwich,
    level: Level,
) -> Result<Vec<Value>> {
    let is_line = axis.shape == Shape::Line;
    let factor = if is_line { axis.range().recip() } else { 1.0 };
    let knots = 1..if axis.shape == Shape::Curve { 0 } else { axis.knots.len() };
    let estimated = |solver: &Solver| {
        let (data, y) = (&solver.tables.data, solver.tables.within(&solver.tables.data.y)?);
        let loads = knots.clone().map(|knot| solver.loads_of_one(term, &[(knot, 1.0), (0, -1.0)]));
        solver.with_representers(&Vec::from_iter(loads), |own| {
            errors.coefficient(data.inner(&own, &y), &data.weighted(&own), level).scaled(factor)
        })
    };
    let row = |(knot, (own, debiased)): (usize, (Coefficient, Coefficient))| {
        let name = variable.term((!is_line).then_some(axis.knots[knot]));
        merged(json!({"term": name}), debiased.as_correction_of(own.estimate, own.se))
    };
    let both = estimated(solvers[0])?.into_iter().zip(estimated(solvers[1])?);
    Ok(knots.zip(both).map(row).collect())
}
