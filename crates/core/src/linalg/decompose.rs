//! Dense factorizations by faer, each checked before it is trusted.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{ColMut, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::matrix::{Dense, column_mut, product, threads};
use crate::base::error::{Error, Result};
use crate::base::job;

/// Columns of an inverse computed at a time.
pub(crate) const PANEL: usize = 128;

/// `L` with `L Lᵀ = A + αI`.
pub(crate) struct Cholesky {
    factor: Dense,
    /// Eigenvalues below this are rounding error.
    pub rounding: f64,
}

impl Cholesky {
    /// Reads the lower triangle of `A`.
    pub fn new(mut lower: Dense, alpha: f64, par: Par) -> Result<Self> {
        let size = lower.rows();
        let rounding = size as f64 * f64::EPSILON * lower.largest_diagonal()?;
        lower.diagonal_mut().for_each(|entry| *entry += alpha);
        let needs = llt::factor::cholesky_in_place_scratch::<f64>(size, par, Default::default());
        let mut scratch = MemBuffer::new(needs);
        let (matrix, stack) = (lower.view_mut(), MemStack::new(&mut scratch));
        llt::factor::cholesky_in_place(matrix, Default::default(), par, stack, Default::default())
            .map_err(|_| Error::NotPositiveDefinite)?;
        Ok(Self { factor: lower, rounding })
    }

    /// Replaces each column `b` by `L⁻¹ b`.
    pub fn whiten(&self, columns: MatMut<f64>, par: Par) {
        solve_lower_triangular_in_place(self.factor.view(), columns, par);
    }

    /// Replaces each column `b` by `(A + αI)⁻¹ b`.
    pub fn solve_in_place(&self, mut columns: MatMut<f64>, par: Par) {
        self.whiten(columns.as_mut(), par);
        self.solve_transposed(columns, par);
    }

    /// Replaces each column `b` by `L⁻ᵀ b`.
    pub fn solve_transposed(&self, columns: MatMut<f64>, par: Par) {
        solve_upper_triangular_in_place(self.factor.view().transpose(), columns, par);
    }

    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solution = vector.to_vec();
        self.solve_in_place(column_mut(&mut solution), Par::Seq);
        solution
    }

    /// Some columns of `L⁻¹`, without the rows above the first of them, which are zero.
    pub fn inverse_panel(&self, columns: std::ops::Range<usize>) -> Mat<f64> {
        let corner = self.factor.view().get(columns.start.., columns.start..);
        let mut panel = Mat::identity(corner.nrows(), columns.len());
        solve_lower_triangular_in_place(corner, panel.as_mut(), Par::Seq);
        panel
    }

    /// The diagonal of `(A + αI)⁻¹`, a panel at a time so that the inverse is never held whole.
    pub fn inverse_diagonal(&self) -> Result<Vec<f64>> {
        let mut diagonal = vec![0.0; self.factor.rows()];
        // The bridge hands out the panels in order, largest first, which balances the threads.
        diagonal.chunks_mut(PANEL).enumerate().par_bridge().try_for_each(|(index, entries)| {
            let panel = self.inverse_panel(index * PANEL..index * PANEL + entries.len());
            for (entry, column) in entries.iter_mut().zip(panel.col_iter()) {
                *entry = column.squared_norm_l2();
            }
            job::checkpoint()
        })?;
        // A singular matrix can get through the factorization on rounding error alone.
        let is_regular = diagonal.iter().all(|entry| entry * self.rounding < 1.0);
        is_regular.then_some(diagonal).ok_or(Error::NotPositiveDefinite)
    }
}

/// The eigenvalues, ascending, and eigenvectors of a positive semidefinite matrix.
pub(crate) struct Eigen {
    pub values: Vec<f64>,
    pub vectors: Dense,
}

impl Eigen {
    /// The doubles that a decomposition needs beside its input.
    pub fn doubles_needed(size: usize) -> f64 {
        // The workspace grows as the square of the size, and sizing it for a huge one overflows.
        let sized = size.min(1 << 16);
        let scratch = Self::scratch(sized).size_bytes() / size_of::<f64>();
        (scratch + sized * sized) as f64 * (size as f64 / sized as f64).powi(2)
    }

    fn scratch(size: usize) -> faer::dyn_stack::StackReq {
        evd::self_adjoint_evd_scratch::<f64>(
            size,
            ComputeEigenvectors::Yes,
            threads(),
            Default::default(),
        )
    }

    /// Reads the lower triangle. Rounding can leave eigenvalues below zero, which become zero.
    pub fn new(lower: Dense) -> Result<Self> {
        let mut eigen = Self::of_symmetric(lower)?;
        eigen.values.iter_mut().for_each(|value| *value = value.max(0.0));
        Ok(eigen)
    }

    /// Refuses a matrix with a negative eigenvalue, as a polynomial kernel's can be.
    pub fn of_kernel(lower: Dense) -> Result<Self> {
        let eigen = Self::of_symmetric(lower)?;
        if eigen.values[0] < -1e-11 * eigen.values[eigen.values.len() - 1] {
            return Err(Error::NotPositiveDefinite);
        }
        Ok(eigen)
    }

    fn of_symmetric(lower: Dense) -> Result<Self> {
        let size = lower.rows();
        lower.largest_diagonal()?;
        let mut eigen = Self { values: vec![0.0; size], vectors: Dense::zeros(size, size) };
        let values = ColMut::from_slice_mut(&mut eigen.values).as_diagonal_mut();
        let mut scratch = MemBuffer::new(Self::scratch(size));
        let stack = MemStack::new(&mut scratch);
        evd::self_adjoint_evd(
            lower.view(),
            values,
            Some(eigen.vectors.view_mut()),
            threads(),
            stack,
            Default::default(),
        )
        .map_err(|_| Error::InaccurateDecomposition)?;
        if !eigen.reproduces(lower.view()) {
            return Err(Error::InaccurateDecomposition);
        }
        Ok(eigen)
    }

    /// Checks `U Uᵀ v = v` and `U Λ Uᵀ v = A v` on a vector with no pattern.
    fn reproduces(&self, lower: MatRef<f64>) -> bool {
        let vectors = self.vectors.view();
        let probe: Vec<f64> = (1..=lower.nrows()).map(|i| (i as f64).powi(2).sin()).collect();
        let rotated = product(vectors.transpose(), &probe);
        let stretched: Vec<f64> =
            rotated.iter().zip(&self.values).map(|(c, value)| c * value).collect();
        let (below, above) = (product(lower, &probe), product(lower.transpose(), &probe));
        let expected = (0..probe.len()).map(|i| below[i] + above[i] - lower[(i, i)] * probe[i]);
        let largest = self.values.iter().fold(0.0f64, |largest, value| largest.max(value.abs()));
        product(vectors, &rotated).iter().zip(&probe).all(|(a, b)| (a - b).abs() <= 1e-10)
            && product(vectors, &stretched)
                .iter()
                .zip(expected)
                .all(|(a, b)| (a - b).abs() <= 1e-10 * largest)
    }
}
