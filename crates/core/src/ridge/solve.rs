//! The ridge solution at a given penalty, from one Cholesky factorization.

use super::linalg::{Cholesky, Dense, product};
use crate::context::Context;
use crate::error::Result;

/// A ridge problem in the form that is cheaper to solve.
pub(super) enum System {
    /// The lower triangle of `K`. The coefficients are `(K + αI)⁻¹ y`.
    Dual(Dense),
    /// Features `Z`, with `K = Z Zᵀ`. The coefficients are `(ZᵀZ + αI)⁻¹ Zᵀ y`.
    Primal(Dense),
}

pub(super) struct Solution {
    pub coefficients: Vec<f64>,
    pub residuals: Vec<f64>,
    /// One minus each row's leverage.
    pub slack: Vec<f64>,
    /// The mean squared leave-one-out error.
    pub criterion: f64,
}

impl Solution {
    pub fn effective_df(&self) -> f64 {
        self.slack.iter().map(|slack| 1.0 - slack).sum()
    }

    /// From `a = (K + αI)⁻¹ y` and that inverse's diagonal. Their ratio is the leave-one-out
    /// error, which stays defined at α = 0.
    pub fn dual(alpha: f64, coefficients: Vec<f64>, inverse_diagonal: &[f64]) -> Self {
        Self {
            criterion: mean_squared_ratio(&coefficients, inverse_diagonal),
            residuals: coefficients.iter().map(|a| alpha * a).collect(),
            slack: inverse_diagonal.iter().map(|entry| alpha * entry).collect(),
            coefficients,
        }
    }

    pub fn primal(coefficients: Vec<f64>, y: &[f64], fitted: &[f64], leverages: &[f64]) -> Self {
        let residuals: Vec<f64> = y.iter().zip(fitted).map(|(y, fit)| y - fit).collect();
        let slack: Vec<f64> = leverages.iter().map(|leverage| 1.0 - leverage).collect();
        Self { criterion: mean_squared_ratio(&residuals, &slack), coefficients, residuals, slack }
    }
}

fn mean_squared_ratio(above: &[f64], below: &[f64]) -> f64 {
    above.iter().zip(below).map(|(a, b)| (a / b).powi(2)).sum::<f64>() / above.len() as f64
}

pub(super) fn at_penalty(
    system: System,
    y: &[f64],
    alpha: f64,
    context: &Context,
) -> Result<Solution> {
    match system {
        System::Dual(kernel) => {
            let cholesky = Cholesky::new(kernel, alpha, context)?;
            Ok(Solution::dual(alpha, cholesky.solve(y), &cholesky.inverse_diagonal))
        }
        System::Primal(mut features) => {
            let cholesky = Cholesky::new(Dense::gram(features.view().transpose()), alpha, context)?;
            let weights = cholesky.solve(&product(features.view().transpose(), y));
            let fitted = product(features.view(), &weights);
            cholesky.whiten(features.view_mut().transpose_mut());
            let leverages = features.weighted_row_squares(&vec![1.0; weights.len()]);
            Ok(Solution::primal(weights, y, &fitted, &leverages))
        }
    }
}
