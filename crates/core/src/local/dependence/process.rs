//! An autoregression for the errors, with their variance.

use crate::inference::Autoregression;

/// Rows whose errors are less correlated than this are as good as independent.
const FAINT_CORRELATION: f64 = 0.04;

#[derive(Debug, Clone, Default)]
pub struct ErrorProcess {
    pub autoregression: Autoregression,
    /// Of the weighted errors, in units of the standardized response.
    pub variance: f64,
    /// In radians for each row. Slower variation was taken for the mean.
    pub cut_off: f64,
    /// If not empty, the bandwidths beyond which a fit is known to lose the mean, not the errors.
    pub widest: Vec<f64>,
}

impl ErrorProcess {
    /// Levinson's recursion, with no partial autocorrelation beyond `limit`.
    pub(super) fn from_autocovariances(covariances: &[f64], limit: f64) -> Self {
        let mut process = Self { variance: covariances[0], ..Self::default() };
        let mut innovation = covariances[0];
        for lag in 1..covariances.len() {
            let predicted = predict(process.coefficients(), &covariances[..lag]);
            let reflection = ((covariances[lag] - predicted) / innovation).clamp(-limit, limit);
            process.autoregression.push(reflection);
            innovation *= 1.0 - reflection * reflection;
        }
        process
    }

    pub fn is_independent(&self) -> bool {
        self.autoregression.order() == 0
    }

    /// Latest lag first.
    pub fn coefficients(&self) -> &[f64] {
        self.autoregression.predictor(usize::MAX)
    }

    /// The long-run variance over the variance.
    pub fn persistence(&self) -> f64 {
        self.autoregression.persistence
    }

    pub fn innovation_variance(&self) -> f64 {
        let reflection = |order: usize| self.autoregression.predictor(order)[order - 1];
        (1..=self.autoregression.order())
            .fold(self.variance, |left, order| left * (1.0 - reflection(order).powi(2)))
    }

    /// From lag 0 until they have died out, or up to `longest`.
    pub fn autocorrelations(&self, longest: usize) -> Vec<f64> {
        let (mut correlations, order) = (vec![1.0], self.autoregression.order());
        let remain = |all: &[f64]| all.iter().rev().take(order).any(|c| c.abs() > 1e-5);
        while correlations.len() <= longest && remain(&correlations) {
            correlations
                .push(predict(self.autoregression.predictor(correlations.len()), &correlations));
        }
        correlations
    }

    /// The last lag at which the errors are more than faintly correlated. A longer gap than the
    /// mean takes to turn would hide the mean, so it stops there, or at the root of `rows`.
    pub fn reach(&self, rows: usize) -> usize {
        let longest = rows.isqrt().min(self.cut_off.recip() as usize).max(1);
        self.autocorrelations(longest)
            .iter()
            .rposition(|c| c.abs() > FAINT_CORRELATION)
            .unwrap_or(0)
    }
}

fn predict(coefficients: &[f64], history: &[f64]) -> f64 {
    coefficients.iter().zip(history.iter().rev()).map(|(a, value)| a * value).sum()
}
