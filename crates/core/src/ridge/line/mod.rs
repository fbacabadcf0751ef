//! Kernel ridge on top of an unpenalized linear part, which carries on where the kernel fades.

mod evidence;
mod windows;

use std::sync::Arc;

use faer::{Mat, Par};
pub use windows::{Window, forecasts};

use super::points::Points;
use super::{Ridge, RidgeFit};
use crate::base::data::Observations;
use crate::base::diagnostics::Fitted;
use crate::base::error::Result;
use crate::inference::ErrorKind;
use crate::inference::operator::Operator;
use crate::linalg::columns::as_matrix;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, column, product, row_squares, scale_rows, times};
use crate::linalg::orthogonal::{Orthogonal, dot};

/// With more terms than this, each needs so many rows before its slope goes unpenalized.
const FEW_TERMS: usize = 20;
const ROWS_PER_TERM: [usize; 2] = [2, 10];

pub struct LinedFit {
    /// Of what the slopes leave of y.
    pub kernel_part: Arc<RidgeFit>,
    /// One for each axis, or none if the terms are too many.
    pub slopes: Vec<f64>,
    pub fitted: Fitted,
    pub effective_df: f64,
    /// Each row's error in the fit without it, and its leverage.
    pub held_out: Vec<f64>,
    pub leverages: Vec<f64>,
    /// Whether the data gave no reason to leave the line.
    pub is_straight: bool,
    pub evaluations: usize,
}

/// The constant and, if there are slopes, the axes.
fn line_columns(x: &Points, has_slopes: bool) -> Vec<Vec<f64>> {
    let axes = x.0.iter().filter(|_| has_slopes).cloned();
    [vec![1.0; x.rows()]].into_iter().chain(axes).collect()
}

/// Their values at these points.
pub(crate) fn along(slopes: &[f64], x: &Points) -> Vec<f64> {
    let at = |row: usize| slopes.iter().zip(&x.0).map(|(slope, axis)| slope * axis[row]).sum();
    (0..x.rows()).map(at).collect()
}

/// The linear part's columns, and an orthonormal basis of them under the weights.
struct Lines {
    weights: Vec<f64>,
    columns: Orthogonal,
    basis: Vec<Vec<f64>>,
}

impl Lines {
    fn new(data: &Observations, x: &Points, has_slopes: bool) -> Self {
        let weights: Vec<f64> = (0..data.rows()).map(|row| data.weight(row)).collect();
        let columns = Orthogonal::new(weights.clone(), line_columns(x, has_slopes));
        let unit = |index: usize| {
            let own = columns.remainder(index);
            let length = dot(&weights, own, own).sqrt();
            own.iter().map(|value| value / length).collect()
        };
        let basis = (0..columns.width()).filter(|&own| columns.keeps(own)).map(unit).collect();
        Self { weights, columns, basis }
    }
}

impl Ridge {
    /// Without `has_slopes`, there are slopes if the rows can bear them. Least squares on too many
    /// terms is mostly noise, and a wide kernel then serves as a penalized line.
    pub fn fit_with_line(&self, data: &Observations, has_slopes: Option<bool>) -> Result<LinedFit> {
        self.check_settings()?;
        self.check_data(data)?;
        let sample = self.sample(data)?;
        let terms = sample.x.width();
        let rows_needed = match self.alpha {
            Some(_) => terms + 2,
            None => (terms + 1) * ROWS_PER_TERM[usize::from(terms > FEW_TERMS)],
        };
        let has_slopes = has_slopes.unwrap_or(data.rows() >= rows_needed);
        let lines = Lines::new(data, &sample.x, has_slopes);
        let choice = evidence::choose(self, &sample, &lines, has_slopes)?;
        let ridge = self.at(choice.kernel, choice.alpha);

        // Generalized least squares, whose metric is what the kernel's fit leaves of a column.
        let rough = as_matrix(&ridge.map(data, choice.alpha)?.roughness(&lines.basis)?);
        let (basis, mut weighted) = (as_matrix(&lines.basis), rough.clone());
        scale_rows(weighted.as_mut(), &lines.weights);
        let gram = times(weighted.transpose(), basis.as_ref(), Par::Seq);
        let cholesky = Cholesky::new(Dense::lower_of(gram.as_ref()), 0.0, Par::Seq)?;
        let centred = sample.unweighted(&sample.y);
        let line = cholesky.solve(&product(weighted.transpose(), &centred));
        let mut slopes = lines.columns.solve(product(basis.as_ref(), &line)).0;
        let level = sample.level + slopes.remove(0);

        let on_line = along(&slopes, &sample.x);
        let rest = data.y.iter().zip(&on_line).map(|(y, line)| y - line).collect();
        let fit = ridge.fit_about(&data.with_y(rest), level)?;
        let fitted = fit.fitted.values.iter().zip(&on_line).map(|(own, line)| own + line).collect();
        let mut whitened: Mat<f64> = rough.transpose().to_owned();
        cholesky.whiten(whitened.as_mut(), Par::Seq);
        let mut of_line = row_squares(whitened.transpose());
        of_line.iter_mut().zip(&lines.weights).for_each(|(own, weight)| *own *= weight);
        let (held_out, leverages) = held_out(&fit, &of_line)?;
        Ok(LinedFit {
            effective_df: fit.tuning.effective_df + column(&of_line).sum(),
            kernel_part: Arc::new(fit),
            slopes,
            fitted: Fitted::new(data, fitted),
            held_out,
            leverages,
            is_straight: choice.is_straight,
            evaluations: choice.evaluations,
        })
    }
}

/// The errors and the leverages, given what the line adds to those.
fn held_out(fit: &RidgeFit, of_line: &[f64]) -> Result<(Vec<f64>, Vec<f64>)> {
    const LEAST_SHARE: f64 = 1e-6;
    let each = fit.fitted.residuals.iter().zip(fit.held_out(ErrorKind::Robust)?).zip(of_line);
    let of_row = |((residual, alone), of_line): ((&f64, f64), &f64)| {
        let share = if alone == 0.0 { 1.0 } else { residual / alone };
        let share = (share - of_line).clamp(LEAST_SHARE, 1.0);
        (residual / share, 1.0 - share)
    };
    Ok(each.map(of_row).unzip())
}
