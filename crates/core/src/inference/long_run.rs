//! How much more a sum of scores varies than it would if the rows were independent.

use crate::base::data::{Arrangement, Observations};
use crate::base::diagnostics::residual_autocorrelation;

/// Newey and West's rule for the lags of a long-run variance.
pub fn usual_lags(periods: usize) -> usize {
    (4.0 * (periods as f64 / 100.0).powf(2.0 / 9.0)) as usize
}

/// A variance with Bartlett's weights, for the way in which these rows depend on one another.
pub(crate) struct LongRun<'a> {
    data: &'a Observations,
    span: usize,
}

impl<'a> LongRun<'a> {
    /// The span follows the persistence of the residuals (Andrews, 1991).
    pub fn new(data: &'a Observations, residuals: &[f64]) -> Self {
        let longest = data.units().map(|unit| unit.len()).max().unwrap_or(0);
        let rho = residual_autocorrelation(data, residuals).clamp(0.0, 0.97);
        let andrews = 1.1447 * ((2.0 * rho / (1.0 - rho * rho)).powi(2) * longest as f64).cbrt();
        Self { data, span: 1 + usual_lags(longest).max(andrews as usize).min(longest / 4) }
    }

    /// Of the sum: the largest of those for independent rows, for units, and for whole periods.
    pub fn variance(&self, scores: &[f64]) -> f64 {
        let (data, alone) = (self.data, scores.iter().map(|own| own * own).sum::<f64>());
        let is_clustered = data.arrangement == Arrangement::Clustered;
        if !(is_clustered || data.is_in_time_order()) {
            return alone;
        }
        let of_run = |own: &[f64]| match is_clustered {
            true => own.iter().sum::<f64>().powi(2),
            false => self.bartlett(own),
        };
        let mut by_period = vec![0.0; if data.crossed.is_some() { scores.len() } else { 0 }];
        let labels = data.crossed.iter().flat_map(|own| own.iter());
        labels.zip(scores).for_each(|(&period, score)| by_period[period] += score);
        let across = by_period.chunks(if is_clustered { 1 } else { usize::MAX }).map(of_run);
        alone.max(data.units().map(|unit| of_run(&scores[unit])).sum()).max(across.sum())
    }

    /// At least 1.
    pub fn ratio(&self, scores: &[f64]) -> f64 {
        (self.variance(scores) / scores.iter().map(|own| own * own).sum::<f64>()).max(1.0)
    }

    fn bartlett(&self, scores: &[f64]) -> f64 {
        let at = |place: Option<usize>| place.and_then(|own| scores.get(own)).unwrap_or(&0.0);
        let (mut moving, mut total) = (0.0, 0.0);
        for place in 0..scores.len() + self.span {
            moving += at(Some(place)) - at(place.checked_sub(self.span));
            total += moving * moving;
        }
        total / self.span as f64
    }
}
