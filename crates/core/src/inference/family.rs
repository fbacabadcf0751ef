//! The distributions of a response, each with its canonical link.

use serde::{Deserialize, Serialize};

use crate::base::data::Observations;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    #[default]
    Gaussian,
    Binomial,
    Poisson,
}

/// The logarithm of the largest value that the crate takes.
const LARGEST_EXPONENT: f64 = 230.0;

impl Family {
    /// Whether y is a possible value of the mean.
    pub fn allows(self, y: f64) -> bool {
        self == Self::Gaussian || (y >= 0.0 && (self == Self::Poisson || y <= 1.0))
    }

    /// Whether these are outcomes of 0 and 1, and not shares.
    pub fn is_binary(self, y: &[f64]) -> bool {
        self == Self::Binomial && y.iter().all(|y| y.fract() == 0.0)
    }

    pub fn link(self, mean: f64) -> f64 {
        match self {
            Self::Gaussian => mean,
            Self::Binomial => (mean / (1.0 - mean)).ln(),
            Self::Poisson => mean.ln(),
        }
    }

    /// From the linear predictor. It never reaches a limit, so that every log loss is finite.
    pub fn mean(self, eta: f64) -> f64 {
        match self {
            Self::Gaussian => eta,
            Self::Binomial => (1.0 / (1.0 + (-eta).exp())).clamp(f64::EPSILON, 1.0 - f64::EPSILON),
            Self::Poisson => eta.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT).exp(),
        }
    }

    /// The derivative of the mean, which is also the variance of y.
    pub fn slope(self, eta: f64) -> f64 {
        match self {
            Self::Gaussian => 1.0,
            Self::Binomial => self.mean(eta) * self.mean(-eta),
            Self::Poisson => self.mean(eta),
        }
    }

    /// The second derivative of the mean.
    pub fn bend(self, eta: f64) -> f64 {
        match self {
            Self::Gaussian => 0.0,
            Self::Binomial => self.slope(eta) * (1.0 - 2.0 * self.mean(eta)),
            Self::Poisson => self.mean(eta),
        }
    }

    /// The weighted mean over the rows.
    pub fn deviance(self, data: &Observations, eta: &[f64]) -> f64 {
        let part = |y: f64, mean: f64| if y > 0.0 { 2.0 * y * (y / mean).ln() } else { 0.0 };
        let of_row = |(&y, &eta): (&f64, &f64)| match self {
            Self::Gaussian => (y - eta).powi(2),
            Self::Binomial => part(y, self.mean(eta)) + part(1.0 - y, self.mean(-eta)),
            Self::Poisson => part(y, self.mean(eta)) - 2.0 * (y - self.mean(eta)),
        };
        data.mean(&data.y.iter().zip(eta).map(of_row).collect::<Vec<_>>())
    }
}
