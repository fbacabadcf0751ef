//! One Cholesky factorization of the whole matrix.

use std::sync::Arc;

use faer::Mat;
use rayon::prelude::*;

use super::{AnySolver, PrimalSolver, Solution, Solver};
use crate::base::error::Result;
use crate::base::job;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{Dense, scale_rows, threads};
use crate::ridge::basis::Basis;
use crate::ridge::holdout::{Holdout, Inverse, without_each_row};
use crate::ridge::kernel::Kernel;
use crate::ridge::sample::Sample;

/// The lower triangle of `S K S`.
pub(in crate::ridge) fn kernel_matrix(sample: &Sample, kernel: Kernel) -> Result<Dense> {
    const COLUMNS: usize = 32;
    let basis = Basis::Kernel { kernel, centres: Arc::clone(&sample.x) };
    let mut matrix = Dense::zeros(sample.rows(), sample.rows());
    let panels = matrix.view_mut().par_col_chunks_mut(COLUMNS).enumerate();
    panels.try_for_each(|(index, panel)| {
        let first = index * COLUMNS;
        let mut panel = panel.get_mut(first.., ..);
        basis.fill(&sample.x, first..sample.rows(), first, panel.as_mut());
        if sample.is_weighted() {
            scale_rows(panel.as_mut(), &sample.roots[first..]);
        }
        for (offset, mut column) in panel.col_iter_mut().enumerate() {
            column.as_mut().get_mut(..offset).fill(0.0);
            column *= sample.roots[first + offset];
        }
        job::checkpoint()
    })?;
    Ok(matrix)
}

pub(in crate::ridge) struct DenseSolver {
    sample: Arc<Sample>,
    kernel: Kernel,
    basis: Basis,
    alpha: f64,
    cholesky: Cholesky,
}

impl DenseSolver {
    pub fn new(sample: Arc<Sample>, kernel: Kernel, alpha: f64) -> Result<Self> {
        let cholesky = Cholesky::new(kernel_matrix(&sample, kernel)?, alpha, threads())?;
        let basis = Basis::Kernel { kernel, centres: Arc::clone(&sample.x) };
        Ok(Self { sample, kernel, basis, alpha, cholesky })
    }
}

impl Solver for DenseSolver {
    fn name(&self) -> &'static str {
        "dense"
    }

    fn basis(&self) -> &Basis {
        &self.basis
    }

    fn at(&self, alpha: f64) -> Result<AnySolver> {
        Ok(Box::new(Self::new(Arc::clone(&self.sample), self.kernel, alpha)?))
    }

    fn rounding(&self) -> f64 {
        self.cholesky.rounding
    }

    fn fit(&self) -> Result<Solution> {
        let diagonal = self.cholesky.inverse_diagonal()?;
        let dual = self.cholesky.solve(&self.sample.y);
        Ok(Solution::of_dual(&self.sample, self.alpha, dual, diagonal))
    }

    fn held_out(&self, solution: &Solution, holdout: Holdout) -> Result<Vec<f64>> {
        let (dual, diagonal) = solution.dual.as_ref().expect("this solver made the solution");
        if !holdout.is_grouped() {
            return Ok(without_each_row(dual, diagonal, holdout));
        }
        let root = |rows| self.cholesky.inverse_panel(rows).transpose().to_owned();
        Inverse { root: &root, complement_of: None }.held_out(&self.sample, dual, holdout)
    }

    fn row_weights(&self, mut functionals: Mat<f64>) -> Result<Mat<f64>> {
        job::checkpoint()?;
        scale_rows(functionals.as_mut(), &self.sample.roots);
        self.cholesky.solve_in_place(functionals.as_mut(), threads());
        scale_rows(functionals.as_mut(), &self.sample.roots);
        Ok(functionals)
    }

    fn low_rank_form(&self) -> Result<Option<PrimalSolver>> {
        Ok(None)
    }
}

impl Solution {
    pub(super) fn of_dual(sample: &Sample, alpha: f64, dual: Vec<f64>, diagonal: Vec<f64>) -> Self {
        Self {
            coefficients: dual.iter().zip(&sample.roots).map(|(c, root)| c * root).collect(),
            residuals: dual.iter().map(|c| alpha * c).collect(),
            effective_df: diagonal.iter().map(|entry| 1.0 - alpha * entry).sum(),
            is_exact: true,
            dual: Some((dual, diagonal)),
        }
    }
}
