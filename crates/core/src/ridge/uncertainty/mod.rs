//! Standard errors and debiased estimates for linear functionals of a ridge fit.
//!
//! The fit gives a functional as `Σ l_i y_i`. Shrinkage biases that, so the debiased weights are
//! extrapolated to a penalty of zero from α and a far gentler one, and then changed as little as
//! makes them exact for every linear function.

mod columns;
mod noise;
mod quadratic;
mod trend;

use std::sync::{Arc, OnceLock};

pub use columns::RowColumns;
use faer::Mat;
use rayon::prelude::*;
use trend::Trend;

use super::fit::RidgeFit;
use super::holdout::mean_square;
use super::solvers::AnySolver;
use super::{Function, map};
use crate::base::error::Result;
use crate::inference::{Crossing, ErrorKind, ErrorModel, Examiner, StandardError, order};
use crate::linalg::matrix::{column, dot, product};
use crate::selection::likelihood;

/// Functionals solved for at a time.
pub(crate) const BATCH: usize = 256;
/// The same, where each takes a dozen vectors of conjugate gradients.
pub(crate) const SMALL_BATCH: usize = 64;
/// The penalty over the gentler one.
pub(crate) const GENTLER: f64 = 32.0;
/// A held-out error also holds the error of the fit, so its square is divided by 1 plus this times
/// the row's leverage. That is close to HC2, but does not vanish as a fit nears interpolation.
const FIT_ERROR: f64 = 0.8;

/// Linear functionals, a column for each.
pub(crate) struct Functionals {
    /// What each makes of the basis functions.
    pub on_basis: Mat<f64>,
    /// What each makes of the constant 1, and then of each axis.
    pub on_lines: Mat<f64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    /// Of the fit's own estimate, with the mean of y taken as known.
    pub se: f64,
    pub debiased: f64,
    pub debiased_se: StandardError,
}

pub struct Inference {
    pub(crate) fit: Arc<RidgeFit>,
    kind: ErrorKind,
    errors: ErrorModel,
    /// For the fit at single points.
    point_errors: ErrorModel,
    /// Classical errors of the fit itself follow Hainmueller and Hazlett, whose variance is RSS/n.
    own_scale: f64,
    lags_response: bool,
    trend: Trend,
    gentler: OnceLock<Result<AnySolver>>,
}

/// The adjusted held-out errors, and the leverages.
fn adjusted_residuals(fit: &RidgeFit, kind: ErrorKind) -> Result<(Vec<f64>, Vec<f64>)> {
    let alone = fit.held_out(ErrorKind::Robust)?;
    let leverage = |(residual, &alone): (&f64, &f64)| {
        if alone == 0.0 { 0.0 } else { (1.0 - residual / alone).clamp(0.0, 1.0) }
    };
    let residuals = fit.sample.unweighted(&fit.solution.residuals);
    let leverages: Vec<f64> = residuals.iter().zip(&alone).map(leverage).collect();
    let is_grouped = matches!(kind, ErrorKind::Hac | ErrorKind::Cluster);
    let errors = if is_grouped { fit.held_out(kind)? } else { alone };
    let adjust = |(error, leverage): (&f64, &f64)| error / (1.0 + FIT_ERROR * leverage).sqrt();
    Ok((errors.iter().zip(&leverages).map(adjust).collect(), leverages))
}

/// The fit near a row of high leverage rests on that row, whose one residual says little of its
/// variance. So each squared shock moves towards their mean, by the leverage of a twiced fit.
fn pooled_by_leverage(errors: &ErrorModel, leverages: &[f64], roots: &[f64]) -> ErrorModel {
    let mut pooled = errors.clone();
    if errors.kind != ErrorKind::Cluster {
        // Innovations have been weighted already.
        let root = |row: usize| if errors.process.is_some() { 1.0 } else { roots[row] };
        let weighted: Vec<f64> =
            errors.shocks.iter().enumerate().map(|(row, e)| e * root(row)).collect();
        let mean = mean_square(&weighted);
        for (row, shock) in pooled.shocks.iter_mut().enumerate() {
            let own = (1.0 - leverages[row]).powi(2);
            *shock = (own * weighted[row].powi(2) + (1.0 - own) * mean).sqrt() / root(row);
        }
    }
    pooled
}

impl Inference {
    /// Without a `kind`, the one that suits the rows and residuals.
    pub fn new(fit: &Arc<RidgeFit>, kind: Option<ErrorKind>) -> Result<Self> {
        let (sample, data) = (&*fit.sample, &fit.sample.data);
        let suited = || ErrorKind::suited_to(data, || Ok(fit.dependence() == ErrorKind::Hac));
        let kind = kind.map_or_else(suited, Ok)?;
        let (residuals, leverages) = adjusted_residuals(fit, kind.within_units(data))?;
        let mut errors = ErrorModel::new(kind, data, &residuals, fit.df_in_time())?;
        if kind == ErrorKind::Hac
            && data.units().count() == 1
            && data.weights.is_none()
            && order::is_trend(data)
        {
            let process = Examiner::new(data).trend(&data.y, data.x.column(0)).errors;
            errors = ErrorModel::serial(data, &residuals, Arc::new(process));
        }
        if errors.crossing.is_some() {
            // What a held-out unit's own effect adds to its errors is no shock of the periods.
            let (by_row, _) = adjusted_residuals(fit, ErrorKind::Robust)?;
            errors.crossing =
                Crossing::new(kind, data, &by_row, (fit.df_in_time(), None)).map(Box::new);
        }
        let spread = errors.shocks[0] * sample.roots[0];
        let own_scale = if kind == ErrorKind::Classical && spread > 0.0 {
            mean_square(&fit.solution.residuals).sqrt() / spread
        } else {
            1.0
        };
        let point_errors = pooled_by_leverage(&errors, &leverages, &sample.roots);
        Ok(Self {
            fit: Arc::clone(fit),
            kind,
            errors,
            point_errors,
            own_scale,
            lags_response: likelihood::is_needed(data),
            trend: Trend::new(sample)?,
            gentler: OnceLock::new(),
        })
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// `None` if the fit is all but unpenalized already, or beside a lagged y, whose coefficient a
    /// gentler fit would bias by following time more closely.
    fn gentler_penalty(&self) -> Option<f64> {
        Some(self.fit.tuning.alpha / GENTLER)
            .filter(|&alpha| alpha > 10.0 * self.fit.solver.rounding() && !self.lags_response)
    }

    fn least_penalty(&self) -> f64 {
        self.gentler_penalty().unwrap_or(self.fit.tuning.alpha)
    }

    /// Richardson's step. It equals adding to the estimate the gentler weights times its residuals.
    fn extrapolate(own: &Mat<f64>, gentler: Option<&Mat<f64>>) -> Mat<f64> {
        gentler.map_or_else(|| own.clone(), |gentler| (gentler * GENTLER - own) / (GENTLER - 1.0))
    }

    pub(crate) fn estimate(&self, functionals: &Functionals) -> Result<Vec<Estimate>> {
        // Calibration answers for the linear part of y, so the weights must be exact for the rest.
        let sample = &self.fit.sample;
        let rest = self.trend.without(sample.unweighted(&sample.y));
        let solve = |solver: &AnySolver| solver.weights_for(functionals.on_basis.clone(), &rest);
        let (own, gentler) = (solve(&self.fit.solver)?, self.gentler()?.map(solve).transpose()?);
        Ok(self.estimate_from(&self.errors, functionals, &own, gentler.as_ref()))
    }

    fn gentler(&self) -> Result<Option<&AnySolver>> {
        let solver = |alpha| self.gentler.get_or_init(|| self.fit.solver.at(alpha)).as_ref();
        self.gentler_penalty().map(solver).transpose().map_err(Clone::clone)
    }

    fn gentler_weights(&self, functionals: &Functionals) -> Result<Option<Mat<f64>>> {
        self.gentler()?.map(|solver| solver.row_weights(functionals.on_basis.clone())).transpose()
    }

    /// The fit whose functionals are the debiased ones: a curve, and a slope along each axis.
    /// Weights that are exact for lines give least squares, plus their own sum of its residuals.
    pub(crate) fn debiased_function(&self) -> Result<(Function, Vec<f64>)> {
        let (sample, trend) = (&self.fit.sample, &self.trend);
        let y = sample.unweighted(&sample.y);
        let line = product(trend.weighted.transpose(), &y);
        let rest = trend.without(y);
        let of = |solver: &AnySolver| match solver.as_primal() {
            Some(_) => map::coefficients(solver, sample, column(&rest).to_owned()),
            None => solver.weights_for(column(&rest).to_owned(), &rest),
        };
        let gentler = self.gentler()?.map(of).transpose()?;
        let coefficients =
            Self::extrapolate(&of(&self.fit.solver)?, gentler.as_ref()).col_as_slice(0).to_vec();
        let mut slopes = product(trend.coordinates.transpose(), &line);
        let level = sample.level + slopes.remove(0);
        Ok((Function { coefficients, level, ..self.fit.function.clone() }, slopes))
    }

    /// From the functionals' weights at the fit's own penalty and at the gentler one.
    fn estimate_from(
        &self,
        errors: &ErrorModel,
        functionals: &Functionals,
        own: &Mat<f64>,
        gentler: Option<&Mat<f64>>,
    ) -> Vec<Estimate> {
        let mut weights = Self::extrapolate(own, gentler);
        self.trend.calibrate(&mut weights, &functionals.on_lines);
        let sample = &self.fit.sample;
        let centred = sample.unweighted(&sample.y);
        let estimate = |index: usize| Estimate {
            se: self.own_scale * errors.standard_error(own.col_as_slice(index)).value,
            debiased: dot(weights.col_as_slice(index), &centred)
                + sample.level * functionals.on_lines[(0, index)],
            debiased_se: errors.standard_error(weights.col_as_slice(index)),
        };
        (0..own.ncols()).into_par_iter().map(estimate).collect()
    }
}
