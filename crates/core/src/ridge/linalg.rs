//! Dense factorizations by faer, each checked before it is trusted.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::matmul::{matmul, triangular};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::{Accum, ColMut, ColRef, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;
use triangular::BlockStructure::{Rectangular, TriangularLower};

use crate::context::Context;
use crate::error::{Error, Result};

/// Columns of an inverse computed at a time.
pub(super) const PANEL: usize = 128;

pub(super) fn threads() -> Par {
    match rayon::current_num_threads() {
        1 => Par::Seq,
        count => Par::rayon(count),
    }
}

/// A column-major matrix whose pages stay untouched until written, so a triangle costs half.
pub(super) struct Dense {
    values: Vec<f64>,
    rows: usize,
    columns: usize,
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { values: vec![0.0; rows * columns], rows, columns }
    }

    /// The lower triangle of `factor factorᵀ`.
    pub fn gram(factor: MatRef<f64>) -> Self {
        let mut gram = Self::zeros(factor.nrows(), factor.nrows());
        let (lower, transposed) = (gram.view_mut(), factor.transpose());
        triangular::matmul(
            lower,
            TriangularLower,
            Accum::Replace,
            factor,
            Rectangular,
            transposed,
            Rectangular,
            1.0,
            threads(),
        );
        gram
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values, self.rows, self.columns)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.values, self.rows, self.columns)
    }

    pub fn par_columns(&mut self) -> impl IndexedParallelIterator<Item = &mut [f64]> {
        self.values.par_chunks_mut(self.rows)
    }

    /// `Σ_j weight_j A_ij²` for each row `i`.
    pub fn weighted_row_squares(&self, weights: &[f64]) -> Vec<f64> {
        let mut totals = vec![0.0; self.rows];
        for (column, weight) in self.values.chunks(self.rows).zip(weights) {
            for (total, entry) in totals.iter_mut().zip(column) {
                *total += weight * entry * entry;
            }
        }
        totals
    }

    fn diagonal(&mut self) -> impl Iterator<Item = &mut f64> {
        self.values.iter_mut().step_by(self.rows + 1)
    }

    /// The largest diagonal entry, which bounds every entry of a positive semidefinite matrix.
    fn largest_diagonal(&mut self) -> Result<f64> {
        let largest =
            self.diagonal().map(|entry| entry.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
        if largest < 1e140 { Ok(largest) } else { Err(Error::KernelOverflow) }
    }
}

pub(super) fn product(matrix: MatRef<f64>, vector: &[f64]) -> Vec<f64> {
    let mut result = vec![0.0; matrix.nrows()];
    let (out, vector) =
        (ColMut::from_slice_mut(&mut result).as_mat_mut(), ColRef::from_slice(vector).as_mat());
    matmul(out, Accum::Replace, matrix, vector, 1.0, Par::Seq);
    result
}

/// `L` with `L Lᵀ = A + αI`, and the diagonal of that matrix's inverse.
pub(super) struct Cholesky {
    factor: Dense,
    pub inverse_diagonal: Vec<f64>,
}

impl Cholesky {
    pub fn new(mut lower: Dense, alpha: f64, context: &Context) -> Result<Self> {
        let size = lower.rows;
        let rounding = size as f64 * f64::EPSILON * lower.largest_diagonal()?;
        lower.diagonal().for_each(|entry| *entry += alpha);
        let mut scratch = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(
            size,
            threads(),
            Default::default(),
        ));
        let stack = MemStack::new(&mut scratch);
        llt::factor::cholesky_in_place(
            lower.view_mut(),
            Default::default(),
            threads(),
            stack,
            Default::default(),
        )
        .map_err(|_| Error::NotPositiveDefinite)?;

        let inverse_diagonal = squared_column_norms_of_inverse(lower.view(), context)?;
        // A singular matrix can get through the factorization on rounding error alone.
        if !inverse_diagonal.iter().all(|entry| entry * rounding < 1.0) {
            return Err(Error::NotPositiveDefinite);
        }
        Ok(Self { factor: lower, inverse_diagonal })
    }

    /// Replaces each column `b` by `L⁻¹ b`.
    pub fn whiten(&self, columns: MatMut<f64>) {
        solve_lower_triangular_in_place(self.factor.view(), columns, threads());
    }

    pub fn solve(&self, vector: &[f64]) -> Vec<f64> {
        let mut solution = vector.to_vec();
        let factor = self.factor.view();
        solve_lower_triangular_in_place(
            factor,
            ColMut::from_slice_mut(&mut solution).as_mat_mut(),
            Par::Seq,
        );
        solve_upper_triangular_in_place(
            factor.transpose(),
            ColMut::from_slice_mut(&mut solution).as_mat_mut(),
            Par::Seq,
        );
        solution
    }
}

/// A panel at a time, so that the inverse is never held whole.
fn squared_column_norms_of_inverse(lower: MatRef<f64>, context: &Context) -> Result<Vec<f64>> {
    let size = lower.nrows();
    let mut norms = vec![0.0; size];
    // The bridge hands out the panels in order, largest first, which balances the threads.
    norms.chunks_mut(PANEL).enumerate().par_bridge().try_for_each(|(index, norms)| {
        context.checkpoint()?;
        let start = index * PANEL;
        let mut panel = Mat::<f64>::identity(size - start, norms.len());
        solve_lower_triangular_in_place(lower.get(start.., start..), panel.as_mut(), Par::Seq);
        for (norm, column) in norms.iter_mut().zip(panel.col_iter()) {
            *norm = column.squared_norm_l2();
        }
        Ok(())
    })?;
    Ok(norms)
}

/// The eigenvalues, ascending, and eigenvectors of a positive semidefinite matrix.
pub(super) struct Eigen {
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

    pub fn new(mut lower: Dense) -> Result<Self> {
        let size = lower.rows;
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
        if eigen.values[0] < -1e-11 * eigen.values[size - 1] {
            return Err(Error::NotPositiveDefinite);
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
