//! Judges a fit to a series by the likelihood of its residuals, whatever their serial correlation.
//!
//! If `e = (I - S) y`, the density of y is that of e times `det(I - S)`. No row is predicted from
//! later ones here, so the comparison is fair even when y's own lags are among the regressors.

use crate::base::data::Observations;
use crate::base::error::Result;
use crate::inference::{ErrorProcess, Examiner, order};

/// `-log det(I - S)` for each degree of freedom of a Gaussian kernel: Riemann's ζ(3/2).
const COST_OF_FREEDOM: f64 = 2.612;
/// A path is left once its fits are this much less likely, in logarithms, than the best.
const HOPELESS: f64 = 20.0;

pub struct Trial {
    /// In the order of the rows.
    pub residuals: Vec<f64>,
    pub df: f64,
    /// Those that let it follow slow errors.
    pub df_in_time: f64,
}

impl Trial {
    /// In squared units of y: the variance of the innovations, raised for the fit's freedom.
    /// Unless the fit `has_free_slopes` the errors count as white, or they would take the lag's place.
    pub fn criterion(&self, data: &Observations, has_free_slopes: bool) -> f64 {
        let rows = data.rows() as f64 - 1.0;
        let log_variance = match has_free_slopes {
            true => {
                -2.0 * Examiner::new(data).errors(&self.residuals, 0.0).log_likelihood / rows - 1.0
            }
            false => data
                .mean(&self.residuals.iter().map(|e| e * e).collect::<Vec<_>>())
                .max(1e-200)
                .ln(),
        };
        (log_variance + 2.0 * self.cost() / rows).min(600.0).exp()
    }

    /// It grows without bound towards half the rows, since the residuals vanish beyond.
    fn cost(&self) -> f64 {
        let rows = self.residuals.len() as f64;
        -COST_OF_FREEDOM * rows * (1.0 - 2.0 * self.df / rows).max(1e-100).ln() / 2.0
    }
}

/// Whether a fit has both a lagged y and a regressor like time. A held-out y is then the next row's
/// regressor, so cross-validation rewards a trend that takes the lag's place.
pub fn is_needed(data: &Observations) -> bool {
    data.lags_response && !order::steady_columns(data).is_empty()
}

/// The most degrees of freedom that a default may spend beyond those of a straight line. A fit with
/// more follows waves of under eight rows, and leaves too little of its errors to judge them by.
pub fn spare_df(data: &Observations) -> f64 {
    data.rows() as f64 / 4.0
}

/// The errors about the likeliest of some fits, which go from the roughest to the stiffest.
pub fn likeliest_errors(
    data: &Observations,
    trials: impl ExactSizeIterator<Item = Result<Trial>>,
) -> Result<ErrorProcess> {
    let (examiner, count) = (Examiner::new(data), trials.len());
    let mut best: Option<(f64, Trial)> = None;
    for (place, trial) in (1..).zip(trials) {
        let trial = trial?;
        if trial.df > spare_df(data) && place < count {
            continue;
        }
        let likelihood = if count == 1 {
            0.0
        } else {
            examiner.errors(&trial.residuals, 0.0).log_likelihood - trial.cost()
        };
        match &best {
            Some((highest, _)) if likelihood < highest - HOPELESS => break,
            Some((highest, _)) if likelihood <= *highest => {}
            _ => best = Some((likelihood, trial)),
        }
    }
    Ok(best.map(|(_, own)| examiner.errors(&own.residuals, own.df_in_time)).unwrap_or_default())
}

/// The mean of some equally likely values, given the log-likelihood of each.
pub fn posterior_mean(values: &[(f64, f64)]) -> f64 {
    let highest = values.iter().map(|own| own.1).fold(f64::MIN, f64::max);
    let sum = |power: i32| -> f64 {
        values.iter().map(|own| own.0.powi(power) * (own.1 - highest).exp()).sum()
    };
    sum(1) / sum(0)
}
