//! Ridge on features: one small Cholesky factorization of `ZᵀZ + αI`.

use std::sync::Arc;

use faer::{Mat, Par};

use super::{AnySolver, Solution, Solver};
use crate::base::error::Result;
use crate::linalg::decompose::Cholesky;
use crate::linalg::matrix::{column, scale_rows, threads, times};
use crate::ridge::basis::Basis;
use crate::ridge::features::{Features, Sums};
use crate::ridge::holdout::{Holdout, Inverse};
use crate::ridge::lattice::Lattice;

#[derive(Clone)]
pub(in crate::ridge) struct PrimalSolver {
    pub features: Arc<Features>,
    pub sums: Arc<Sums>,
    pub alpha: f64,
    pub cholesky: Arc<Cholesky>,
}

impl PrimalSolver {
    pub fn new(features: Arc<Features>, sums: Arc<Sums>, alpha: f64) -> Result<Self> {
        let cholesky = Arc::new(Cholesky::new(sums.gram.clone(), alpha, threads())?);
        Ok(Self { features, sums, alpha, cholesky })
    }

    pub fn with_penalty(&self, alpha: f64) -> Result<Self> {
        Self::new(Arc::clone(&self.features), Arc::clone(&self.sums), alpha)
    }

    /// `(ZᵀZ + αI)⁻¹ features`
    pub fn directions(&self, mut features: Mat<f64>) -> Mat<f64> {
        self.cholesky.solve_in_place(features.as_mut(), threads());
        features
    }

    /// One step of Newton's method on the true residuals, in all the bumps. Outside the features'
    /// span the rows have no curvature to add to α, but predictions beyond the rows rest on it.
    fn correction(&self, lattice: &Lattice, coefficients: &[f64]) -> Result<Mat<f64>> {
        let (features, square) = (&*self.features, lattice.amplitude().powi(2));
        let (sample, residuals) = (&features.sample, features.residuals(coefficients)?);
        let sums = lattice.sums(&sample.x, &sample.strips(), &sample.rooted(&residuals))?;
        let gradient = column(&sums) - column(coefficients) * (self.alpha / square);
        let inside = features.of_basis_values(gradient.as_ref());
        let step = self.directions(inside.clone()) - inside / self.alpha;
        Ok(features.coefficients(step.as_ref()) + gradient * (square / self.alpha))
    }
}

impl Solver for PrimalSolver {
    fn name(&self) -> &'static str {
        match self.features.basis {
            _ if self.features.lattice.is_some() => "lattice",
            Basis::Kernel { .. } => "nystrom",
            Basis::Waves { .. } => "rff",
            Basis::Monomials(_) => "primal",
        }
    }

    fn basis(&self) -> &Basis {
        &self.features.basis
    }

    fn at(&self, alpha: f64) -> Result<AnySolver> {
        Ok(Box::new(self.with_penalty(alpha)?))
    }

    fn rounding(&self) -> f64 {
        self.cholesky.rounding
    }

    fn fit(&self) -> Result<Solution> {
        let diagonal = self.cholesky.inverse_diagonal()?;
        let weights = self.cholesky.solve(&self.sums.moments);
        let mut coefficients = self.features.coefficients(column(&weights));
        if let Some(lattice) = &self.features.lattice {
            coefficients += self.correction(lattice, coefficients.col_as_slice(0))?;
        }
        Ok(Solution {
            coefficients: coefficients.col_as_slice(0).to_vec(),
            residuals: self.features.residuals(coefficients.col_as_slice(0))?,
            effective_df: diagonal.iter().map(|entry| 1.0 - self.alpha * entry).sum(),
            is_exact: true,
            dual: None,
        })
    }

    fn held_out(&self, solution: &Solution, holdout: Holdout) -> Result<Vec<f64>> {
        let (sample, width) = (&self.features.sample, self.features.width());
        if holdout == Holdout::Generalized {
            let slack = 1.0 - solution.effective_df / sample.rows() as f64;
            return Ok(solution.residuals.iter().map(|residual| residual / slack).collect());
        }
        let whitener = self.cholesky.inverse_panel(0..width);
        let whitener = self.features.coefficients(whitener.transpose());
        let root =
            |rows| times(self.features.weighted_basis(rows).as_ref(), whitener.as_ref(), Par::Seq);
        let inverse = Inverse { root: &root, complement_of: Some(width) };
        inverse.held_out(sample, &solution.residuals, holdout)
    }

    fn row_weights(&self, functionals: Mat<f64>) -> Result<Mat<f64>> {
        let directions = self.directions(self.features.of_basis_values(functionals.as_ref()));
        let mut weights = self.features.times(directions.as_ref())?;
        scale_rows(weights.as_mut(), &self.features.sample.roots);
        Ok(weights)
    }

    fn low_rank_form(&self) -> Result<Option<PrimalSolver>> {
        Ok(Some(self.clone()))
    }

    fn masses(&self) -> Result<Option<Vec<f64>>> {
        let (Some(lattice), sample) = (&self.features.lattice, &self.features.sample) else {
            return Ok(None);
        };
        let each = vec![lattice.amplitude().powi(2); sample.rows()];
        lattice.sums(&sample.x, &sample.strips(), &each).map(Some)
    }

    fn as_primal(&self) -> Option<&PrimalSolver> {
        Some(self)
    }

    fn landmarks(&self) -> Option<&[usize]> {
        self.features.landmarks.as_deref()
    }
}
