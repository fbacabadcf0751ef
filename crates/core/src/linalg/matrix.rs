//! Matrix storage and products, and parallel sums whose order is fixed.

use std::ops::Range;

use faer::linalg::matmul::{matmul, triangular};
use faer::{Accum, ColMut, ColRef, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;
use triangular::BlockStructure::{Rectangular, TriangularLower};

use crate::base::error::{Error, Result};

/// Rows of a tall matrix that one task works on.
pub(crate) const STRIP: usize = 512;

pub(crate) fn threads() -> Par {
    match rayon::current_num_threads() {
        1 => Par::Seq,
        count => Par::rayon(count),
    }
}

/// A column-major matrix whose pages stay untouched until written, so a triangle costs half.
#[derive(Debug, Clone)]
pub(crate) struct Dense {
    values: Vec<f64>,
    rows: usize,
    columns: usize,
}

impl Dense {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { values: vec![0.0; rows * columns], rows, columns }
    }

    pub fn copy_of(matrix: MatRef<f64>) -> Self {
        let mut copy = Self::zeros(matrix.nrows(), matrix.ncols());
        copy.view_mut().copy_from(matrix);
        copy
    }

    /// With zeros above the diagonal.
    pub fn lower_of(matrix: MatRef<f64>) -> Self {
        let mut lower = Self::zeros(matrix.nrows(), matrix.ncols());
        lower.view_mut().copy_from_triangular_lower(matrix);
        lower
    }

    /// The lower triangle of `factor factorᵀ`.
    pub fn gram(factor: MatRef<f64>, par: Par) -> Self {
        let mut gram = Self::zeros(factor.nrows(), factor.nrows());
        gram.add_gram(factor, 1.0, par);
        gram
    }

    /// Adds `scale factor factorᵀ` to the lower triangle.
    pub fn add_gram(&mut self, factor: MatRef<f64>, scale: f64, par: Par) {
        let (lower, transposed) = (self.view_mut(), factor.transpose());
        let (add, whole) = (Accum::Add, Rectangular);
        triangular::matmul(
            lower,
            TriangularLower,
            add,
            factor,
            whole,
            transposed,
            whole,
            scale,
            par,
        );
    }

    pub fn add(&mut self, other: &Self, scale: f64) {
        self.values.iter_mut().zip(&other.values).for_each(|(own, other)| *own += scale * other);
    }

    /// The whole of a symmetric matrix, from its lower triangle.
    pub fn mirrored(&self) -> Mat<f64> {
        Mat::from_fn(self.rows, self.rows, |i, j| self.values[i.min(j) * self.rows + i.max(j)])
    }

    /// Keeps the leading columns. Those added again later hold whatever they held before.
    pub fn set_columns(&mut self, columns: usize) {
        assert!(self.rows * columns <= self.values.len());
        self.columns = columns;
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn column(&self, index: usize) -> &[f64] {
        &self.values[index * self.rows..][..self.rows]
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        let values = &self.values[..self.rows * self.columns];
        MatRef::from_column_major_slice(values, self.rows, self.columns)
    }

    pub fn view_mut(&mut self) -> MatMut<'_, f64> {
        let values = &mut self.values[..self.rows * self.columns];
        MatMut::from_column_major_slice_mut(values, self.rows, self.columns)
    }

    pub fn diagonal_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        self.values.iter_mut().step_by(self.rows + 1)
    }

    /// The largest diagonal entry, which bounds every entry of a positive semidefinite matrix.
    pub fn largest_diagonal(&self) -> Result<f64> {
        largest_entry(self.values.iter().step_by(self.rows + 1))
    }
}

/// Refuses entries whose squares and sums could overflow.
pub(crate) fn largest_entry<'a>(entries: impl Iterator<Item = &'a f64>) -> Result<f64> {
    let largest = entries.map(|entry| entry.abs()).max_by(f64::total_cmp).unwrap_or(0.0);
    if largest < 1e140 { Ok(largest) } else { Err(Error::KernelOverflow) }
}

pub(crate) fn column(values: &[f64]) -> MatRef<'_, f64> {
    ColRef::from_slice(values).as_mat()
}

pub(crate) fn column_mut(values: &mut [f64]) -> MatMut<'_, f64> {
    ColMut::from_slice_mut(values).as_mat_mut()
}

pub(crate) fn dot(a: &[f64], b: &[f64]) -> f64 {
    product(column(a).transpose(), b)[0]
}

pub(crate) fn times(left: MatRef<f64>, right: MatRef<f64>, par: Par) -> Mat<f64> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    matmul(result.as_mut(), Accum::Replace, left, right, 1.0, par);
    result
}

pub(crate) fn product(matrix: MatRef<f64>, vector: &[f64]) -> Vec<f64> {
    let mut result = vec![0.0; matrix.nrows()];
    matmul(column_mut(&mut result), Accum::Replace, matrix, column(vector), 1.0, Par::Seq);
    result
}

/// The entries of a column-major matrix's column.
pub(crate) fn entries_of<T>(column: ColRef<'_, T>) -> &[T] {
    column.try_as_col_major().expect("the matrix is column-major").as_slice()
}

pub(crate) fn entries<T>(column: ColMut<'_, T>) -> &mut [T] {
    column.try_as_col_major_mut().expect("the matrix is column-major").as_slice_mut()
}

pub(crate) fn scale_rows(matrix: MatMut<f64>, scales: &[f64]) {
    for column in matrix.col_iter_mut() {
        entries(column).iter_mut().zip(scales).for_each(|(entry, scale)| *entry *= scale);
    }
}

pub(crate) fn row_squares(matrix: MatRef<f64>) -> Vec<f64> {
    let mut totals = vec![0.0; matrix.nrows()];
    for column in matrix.col_iter() {
        faer::zip!(ColMut::from_slice_mut(&mut totals), column)
            .for_each(|faer::unzip!(total, entry)| *total += entry * entry);
    }
    totals
}

pub(crate) fn pieces(
    range: Range<usize>,
    size: usize,
) -> impl DoubleEndedIterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..(start + size).min(range.end))
}

/// A value for each row, from tasks of a `STRIP` each.
pub(crate) fn by_strips(
    rows: usize,
    work: impl Fn(Range<usize>) -> Result<Vec<f64>> + Send + Sync,
) -> Result<Vec<f64>> {
    let strips: Vec<_> = pieces(0..rows, STRIP).collect();
    Ok(strips.into_par_iter().map(work).collect::<Result<Vec<_>>>()?.concat())
}

/// Results held at once by `in_order`.
pub(crate) fn wave() -> usize {
    2 * rayon::current_num_threads()
}

/// Works in parallel and merges in order, so that the thread count cannot change a sum.
pub(crate) fn in_order<Task: Sync, Part: Send>(
    tasks: &[Task],
    work: impl Fn(&Task) -> Result<Part> + Sync,
    mut merge: impl FnMut(Part),
) -> Result<()> {
    for tasks in tasks.chunks(wave()) {
        let parts: Vec<Part> =
            tasks.par_iter().with_max_len(1).map(&work).collect::<Result<_>>()?;
        parts.into_iter().for_each(&mut merge);
    }
    Ok(())
}
