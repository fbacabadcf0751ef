//! Critical values and p-values of Student's t, which is the normal at infinite freedom.

use serde::Deserialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::base::error::{Error, Result, require};

/// From here on a series in 1/freedom has nine digits, and is far quicker than a root search.
const SERIES_FREEDOM: f64 = 300.0;
/// Beyond this the incomplete beta function loses more digits than the normal limit does.
const NORMAL_FREEDOM: f64 = 1e8;

/// The probability that an interval covers.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Level {
    probability: f64,
    normal_quantile: f64,
}

impl Default for Level {
    fn default() -> Self {
        Self::new(0.95).expect("0.95 is a probability")
    }
}

impl TryFrom<f64> for Level {
    type Error = Error;

    fn try_from(probability: f64) -> Result<Self> {
        Self::new(probability)
    }
}

impl Level {
    pub fn new(probability: f64) -> Result<Self> {
        require(probability > 0.0 && probability < 1.0, "the level must lie between 0 and 1")?;
        let normal_quantile = -Normal::standard().inverse_cdf((1.0 - probability) / 2.0);
        Ok(Self { probability, normal_quantile })
    }

    pub fn probability(self) -> f64 {
        self.probability
    }

    /// The standard errors on each side of an estimate. `freedom` is at least 1.
    pub fn critical_value(self, freedom: f64) -> f64 {
        if freedom < SERIES_FREEDOM {
            return -student(freedom).inverse_cdf((1.0 - self.probability) / 2.0);
        }
        // Fisher's expansion (Abramowitz and Stegun, 26.7.5).
        let (z, step) = (self.normal_quantile, 1.0 / freedom);
        let s = z * z;
        let terms = [
            1.0,
            (s + 1.0) / 4.0,
            ((5.0 * s + 16.0) * s + 3.0) / 96.0,
            (((3.0 * s + 19.0) * s + 17.0) * s - 15.0) / 384.0,
            ((((79.0 * s + 776.0) * s + 1482.0) * s - 1920.0) * s - 945.0) / 92160.0,
        ];
        z * terms.iter().rfold(0.0, |sum, term| sum * step + term)
    }
}

/// Two-sided.
pub fn p_value(statistic: f64, freedom: f64) -> f64 {
    if statistic.is_nan() {
        return f64::NAN;
    }
    let freedom = if freedom < NORMAL_FREEDOM { freedom } else { f64::INFINITY };
    2.0 * student(freedom).sf(statistic.abs())
}

fn student(freedom: f64) -> StudentsT {
    StudentsT::new(0.0, 1.0, freedom.max(1.0)).expect("the freedom is positive")
}
