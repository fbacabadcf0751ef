//! The autoregression that stands in for a spectrum wherever sums of errors are needed.

use serde_json::{Value, json};

use crate::base::data::Observations;

/// A stationary autoregression, common to all units.
#[derive(Debug, Clone)]
pub struct Autoregression {
    /// For each order from 0 up, the coefficients of the best predictor, latest lag first.
    predictors: Vec<Vec<f64>>,
    /// The long-run variance over the variance.
    pub persistence: f64,
}

impl Default for Autoregression {
    fn default() -> Self {
        Self { predictors: vec![Vec::new()], persistence: 1.0 }
    }
}

impl Autoregression {
    /// From its partial autocorrelations.
    pub fn new(reflections: &[f64]) -> Self {
        let mut model = Self::default();
        for &reflection in reflections {
            model.predictors.push(raised(model.coefficients(), reflection));
            model.persistence *= persistence_factor(reflection);
        }
        model
    }

    #[inline]
    pub fn order(&self) -> usize {
        self.predictors.len() - 1
    }

    /// As a sidecar has it.
    pub fn described(&self) -> Value {
        json!({
            "order": self.order(),
            "coefficients": self.coefficients(),
            "autocorrelation": self.autocorrelations(1).get(1).unwrap_or(&0.0),
            "long_run_variance_ratio": self.persistence,
        })
    }

    /// Latest lag first.
    pub fn coefficients(&self) -> &[f64] {
        self.predictor(usize::MAX)
    }

    /// The coefficients for a row with `earlier` rows before it in its unit.
    #[inline]
    pub fn predictor(&self, earlier: usize) -> &[f64] {
        &self.predictors[earlier.min(self.order())]
    }

    /// For each number of earlier rows up to the order, the share of the variance that is new.
    pub fn innovation_shares(&self) -> Vec<f64> {
        let mut shares = vec![1.0];
        for predictor in &self.predictors[1..] {
            shares.push(shares[shares.len() - 1] * (1.0 - predictor[predictor.len() - 1].powi(2)));
        }
        shares
    }

    /// What the earlier rows of its unit leave unpredicted in each residual.
    pub fn innovations(&self, data: &Observations, residuals: &[f64]) -> Vec<f64> {
        let rows =
            data.units().flat_map(|unit| unit.clone().map(move |row| (row, row - unit.start)));
        rows.map(|(row, earlier)| {
            residuals[row] - predict(self.predictor(earlier), &residuals[..row])
        })
        .collect()
    }

    /// From lag 0 until they have died out, or up to `longest`.
    pub fn autocorrelations(&self, longest: usize) -> Vec<f64> {
        let mut correlations = vec![1.0];
        let remain = |all: &[f64]| all.iter().rev().take(self.order()).any(|c| c.abs() > 1e-5);
        while correlations.len() <= longest && remain(&correlations) {
            correlations.push(predict(self.predictor(correlations.len()), &correlations));
        }
        correlations
    }
}

/// Levinson's recursion. It ends early at covariances that no stationary series has.
pub(super) fn reflections(covariances: &[f64]) -> Vec<f64> {
    const STATIONARY: f64 = 1.0 - 1e-7;
    let (mut coefficients, mut innovation) = (Vec::new(), covariances[0]);
    let mut reflections = Vec::new();
    for lag in 1..covariances.len() {
        let reflection =
            (covariances[lag] - predict(&coefficients, &covariances[..lag])) / innovation;
        if reflection.abs() > STATIONARY {
            reflections.extend((lag == 1).then(|| STATIONARY.copysign(reflection)));
            break;
        }
        reflections.push(reflection);
        coefficients = raised(&coefficients, reflection);
        innovation *= 1.0 - reflection * reflection;
    }
    reflections
}

pub(super) fn persistence_factor(reflection: f64) -> f64 {
    (1.0 + reflection) / (1.0 - reflection)
}

fn raised(coefficients: &[f64], reflection: f64) -> Vec<f64> {
    let mirrored = coefficients.iter().zip(coefficients.iter().rev());
    mirrored.map(|(a, b)| a - reflection * b).chain([reflection]).collect()
}

fn predict(coefficients: &[f64], history: &[f64]) -> f64 {
    coefficients.iter().zip(history.iter().rev()).map(|(a, value)| a * value).sum()
}
