//! The variance of a weighted sum of errors, `Σ l_i e_i`, under four models of those errors.
//!
//! Each model turns the weights `l` into *scores* by a linear map, such that the variance is the
//! sum of the squared scores, and a covariance the sum of their products.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::serial::{Autoregression, is_serially_correlated};
use crate::base::data::{Arrangement, Observations};
use crate::base::error::{Error, Result, require};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// Independent, with a variance of σ² over the row's weight.
    Classical,
    /// Independent, with any variances.
    Robust,
    /// An autoregression within each unit, whose innovations have any variances.
    Hac,
    /// Dependent in any way within a unit.
    Cluster,
}

impl ErrorKind {
    pub fn suited_to(data: &Observations, residuals: &[f64]) -> Self {
        if data.arrangement == Arrangement::Clustered {
            Self::Cluster
        } else if is_serially_correlated(data, residuals) {
            Self::Hac
        } else {
            Self::Robust
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct StandardError {
    pub value: f64,
    /// Satterthwaite's degrees of freedom, for Student's t.
    pub freedom: f64,
}

#[derive(Debug, Clone)]
pub struct ErrorModel {
    pub kind: ErrorKind,
    /// For each row: its standard deviation, its residual or, under `Hac`, its innovation.
    pub shocks: Vec<f64>,
    /// Under `Hac` alone.
    pub autoregression: Option<Autoregression>,
    /// The degrees of freedom of a sum that spreads its weight evenly over the rows.
    pub freedom: f64,
    units: Vec<Range<usize>>,
}

/// What later rows add to the scores of earlier ones.
#[derive(Debug, Clone, Default)]
pub struct Carry(Vec<f64>);

impl ErrorModel {
    /// No small-sample factor is applied: the caller adjusts `residuals` for what the fit has
    /// absorbed. Held-out residuals give HC3 and its counterparts for blocks and clusters.
    pub fn new(kind: ErrorKind, data: &Observations, residuals: &[f64]) -> Result<Self> {
        require(residuals.len() == data.rows(), "each row needs one residual")?;
        let rows = data.rows() as f64;
        let mut model = Self::of_shocks(kind, data, residuals.to_vec());
        match kind {
            ErrorKind::Classical => {
                let squares = residuals.iter().enumerate().map(|(row, e)| data.weight(row) * e * e);
                let variance = squares.sum::<f64>() / rows;
                model.shocks =
                    (0..data.rows()).map(|row| (variance / data.weight(row)).sqrt()).collect();
            }
            ErrorKind::Robust => {}
            ErrorKind::Hac => {
                model = Self::serial(data, residuals, Autoregression::fit(data, residuals))
            }
            ErrorKind::Cluster if model.units.len() < 2 => return Err(Error::SingleCluster),
            ErrorKind::Cluster => model.freedom = (model.units.len() - 1) as f64,
        }
        Ok(model)
    }

    /// `Hac`, with an autoregression that the caller has fitted.
    pub fn serial(data: &Observations, residuals: &[f64], fitted: Autoregression) -> Self {
        let model = Self::of_shocks(ErrorKind::Hac, data, fitted.innovations(data, residuals));
        // From the delta method for the logarithm of the long-run variance.
        let parameters = fitted.order().saturating_sub(1) as f64 + fitted.persistence.max(1.0);
        let freedom = (data.rows() as f64 / (2.0 * parameters)).max(2.0);
        Self { freedom, autoregression: Some(fitted), ..model }
    }

    fn of_shocks(kind: ErrorKind, data: &Observations, shocks: Vec<f64>) -> Self {
        let units = data.units().filter(|unit| !unit.is_empty()).collect();
        Self { kind, shocks, autoregression: None, freedom: data.rows() as f64 - 1.0, units }
    }

    /// `weights` has one entry for each row.
    pub fn standard_error(&self, weights: &[f64]) -> StandardError {
        let mut scores = weights.to_vec();
        self.score(0, &mut scores, &mut Carry::default());
        let freedom = match self.kind {
            ErrorKind::Classical => self.freedom,
            ErrorKind::Robust => effective_count(weights.iter().map(|l| l * l)),
            ErrorKind::Hac => {
                1.0 / (1.0 / self.freedom + 1.0 / effective_count(weights.iter().map(|l| l * l)))
            }
            ErrorKind::Cluster => {
                let load = |unit: &Range<usize>| weights[unit.clone()].iter().map(|l| l * l).sum();
                effective_count(self.units.iter().map(load))
            }
        };
        StandardError {
            value: faer::ColRef::from_slice(&scores).norm_l2(),
            freedom: freedom.min(self.freedom).max(1.0),
        }
    }

    /// Replaces the weights of the rows from `first` on by their scores. A long sum can come in
    /// pieces that share one `carry`, from its last rows back to row 0.
    pub fn score(&self, first: usize, weights: &mut [f64], carry: &mut Carry) {
        if matches!(self.kind, ErrorKind::Classical | ErrorKind::Robust) {
            return weights.iter_mut().zip(&self.shocks[first..]).for_each(|(l, e)| *l *= e);
        }
        let pending = &mut carry.0;
        pending.resize(self.autoregression.as_ref().map_or(0, Autoregression::order).max(1), 0.0);
        let mut unit = self.units.partition_point(|unit| unit.start < first + weights.len());
        for (offset, weight) in weights.iter_mut().enumerate().rev() {
            let row = first + offset;
            if self.units[unit - 1].start > row {
                unit -= 1;
            }
            let earlier = row - self.units[unit - 1].start;
            *weight = match &self.autoregression {
                // An innovation moves its own row, and every later one through the recursion.
                Some(autoregression) => {
                    let reach = *weight + std::mem::take(&mut pending[0]);
                    pending.rotate_left(1);
                    for (sum, a) in pending.iter_mut().zip(autoregression.predictor(earlier)) {
                        *sum += a * reach;
                    }
                    reach * self.shocks[row]
                }
                // A cluster's first row gets the score of all of them.
                None => {
                    pending[0] += *weight * self.shocks[row];
                    if earlier == 0 { std::mem::take(&mut pending[0]) } else { 0.0 }
                }
            };
        }
    }
}

/// The number of equal terms that would make a sum as stable as these make it.
pub(crate) fn effective_count(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let total: f64 = terms.clone().sum();
    if total > 0.0 { 1.0 / terms.map(|term| (term / total).powi(2)).sum::<f64>() } else { 1.0 }
}
