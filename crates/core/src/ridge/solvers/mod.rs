//! The seam of ridge and KRLS: apply `(K + αI)⁻¹`, and give the blocks on its diagonal.

mod conjugate;
mod dense;
mod iterative;
mod primal;
mod probes;
mod whole;

pub(super) use dense::{DenseSolver, kernel_matrix};
use faer::Mat;
pub(super) use iterative::{IterativeSolver, LowRank};
pub(super) use primal::PrimalSolver;
pub(super) use whole::Whole;

use super::basis::Basis;
use super::holdout::Holdout;
use crate::base::error::Result;

pub(super) struct Solution {
    /// One for each function of the solver's basis.
    pub coefficients: Vec<f64>,
    pub residuals: Vec<f64>,
    /// `tr K (K + αI)⁻¹`
    pub effective_df: f64,
    /// False where the degrees of freedom and the leverages are estimates.
    pub is_exact: bool,
    /// `(K + αI)⁻¹ y` and that inverse's diagonal, from a solver that has them anyway. Their ratio
    /// is the leave-one-out error, which stays defined at α = 0.
    pub dual: Option<(Vec<f64>, Vec<f64>)>,
}

pub(super) type AnySolver = Box<dyn Solver>;

/// A kernel and its training rows, at one penalty.
pub(super) trait Solver: Send + Sync {
    fn name(&self) -> &'static str;

    fn basis(&self) -> &Basis;

    /// The same problem at another penalty.
    fn at(&self, alpha: f64) -> Result<AnySolver>;

    /// Penalties below this are lost in rounding error.
    fn rounding(&self) -> f64;

    fn fit(&self) -> Result<Solution>;

    fn held_out(&self, solution: &Solution, holdout: Holdout) -> Result<Vec<f64>>;

    /// Each column holds what some linear functional makes of the basis functions. Returns a
    /// column of weights for each, such that `Σ l_i y_i` is what it makes of the fit.
    fn row_weights(&self, functionals: Mat<f64>) -> Result<Mat<f64>>;

    /// The same weights, which need only be right to three digits but for their sum with `values`.
    fn weights_for(&self, functionals: Mat<f64>, _values: &[f64]) -> Result<Mat<f64>> {
        self.row_weights(functionals)
    }

    /// The form in which to get standard errors at many points, if `row_weights` is too slow.
    fn low_rank_form(&self) -> Result<Option<PrimalSolver>>;

    /// If the basis is a lattice, the coefficients of the sum of the kernels about all the rows.
    fn masses(&self) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    /// `None` if its basis is the kernel at every row.
    fn as_primal(&self) -> Option<&PrimalSolver> {
        None
    }

    /// The rows at which the basis is centred, if they are only some of the training rows.
    fn landmarks(&self) -> Option<&[usize]> {
        None
    }
}
