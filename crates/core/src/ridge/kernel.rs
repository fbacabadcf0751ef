//! The four kernels, in scikit-learn's parameterization.

use super::points::Points;
use crate::base::data::{mean, variation};
use crate::base::error::{Result, is_positive, require};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kernel {
    /// `exp(-γ ‖a - b‖²)`
    Rbf { gamma: f64 },
    /// `exp(-γ ‖a - b‖₁)`
    Laplacian { gamma: f64 },
    /// `(γ ⟨a, b⟩ + coef0)^degree`
    Polynomial { gamma: f64, degree: u32, coef0: f64 },
    /// `⟨a, b⟩`
    Linear,
}

impl Kernel {
    pub fn gamma(self) -> Option<f64> {
        match self {
            Self::Rbf { gamma } | Self::Laplacian { gamma } | Self::Polynomial { gamma, .. } => {
                Some(gamma)
            }
            Self::Linear => None,
        }
    }

    pub(super) fn check(self) -> Result<()> {
        require(self.gamma().is_none_or(is_positive), "gamma must be positive")
    }

    pub(super) fn with_gamma(self, gamma: f64) -> Self {
        match self {
            Self::Rbf { .. } => Self::Rbf { gamma },
            Self::Laplacian { .. } => Self::Laplacian { gamma },
            Self::Polynomial { degree, coef0, .. } => Self::Polynomial { gamma, degree, coef0 },
            Self::Linear => self,
        }
    }

    /// The size of what γ multiplies. On standardized data it is the number of regressors.
    pub(super) fn typical_argument(self, x: &Points) -> f64 {
        let size = |axis: &Vec<f64>| {
            let variance = variation(axis) / (axis.len() - 1) as f64;
            match self {
                Self::Rbf { .. } => variance,
                Self::Laplacian { .. } => variance.sqrt(),
                Self::Polynomial { .. } | Self::Linear => variance + mean(axis).powi(2),
            }
        };
        x.0.iter().map(size).sum::<f64>().max(1e-200)
    }

    /// Whether every matrix of this kernel is positive semidefinite.
    pub(super) fn is_definite(self) -> bool {
        !matches!(self, Self::Polynomial { coef0, .. } if coef0 < 0.0)
    }

    /// `k(x, x)` at one row.
    pub(super) fn at_itself(self, x: &Points, row: usize) -> f64 {
        let square = || x.0.iter().map(|axis| axis[row].powi(2)).sum::<f64>();
        match self {
            Self::Rbf { .. } | Self::Laplacian { .. } => 1.0,
            Self::Polynomial { gamma, degree, coef0 } => {
                (gamma * square() + coef0).powi(degree as i32)
            }
            Self::Linear => square(),
        }
    }
}
