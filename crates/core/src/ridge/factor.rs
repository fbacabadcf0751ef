//! A low-rank factor of a kernel matrix, by randomly pivoted Cholesky in blocks with rejection
//! sampling (Epperly, Tropp and Webber, 2024).

use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_lower_triangular_in_place;
use faer::{Accum, Mat, Par};
use rayon::prelude::*;

use super::basis::Basis;
use super::kernel::Kernel;
use super::points::Points;
use crate::base::error::{Error, Result};
use crate::base::job;
use crate::base::random::Random;
use crate::linalg::decompose::Eigen;
use crate::linalg::matrix::{Dense, STRIP, largest_entry, row_squares, scale_rows, threads, times};

/// Pivots proposed at a time.
const CANDIDATES: usize = 160;
/// A row with less than this share of its diagonal entry left is explained to rounding error.
pub(super) const EXHAUSTED: f64 = 1e-12;

/// `S K S = F Fᵀ + E`, where `E` is positive semidefinite.
pub(super) struct Factor {
    kernel: Kernel,
    x: Arc<Points>,
    roots: Vec<f64>,
    random: Random,
    /// The entry of `remainder` below which a row cannot be a pivot.
    floors: Vec<f64>,
    most: usize,
    /// `F`. Its rows at the pivots are a lower triangle, until it is rotated.
    pub columns: Arc<Dense>,
    pub pivots: Vec<usize>,
    /// The diagonal of `E`.
    pub remainder: Vec<f64>,
    pub trace: f64,
}

impl Factor {
    /// Of rank zero, with room for rank `most`.
    pub fn new(
        kernel: Kernel,
        x: Arc<Points>,
        roots: Vec<f64>,
        most: usize,
        floor: f64,
        seed: u64,
    ) -> Result<Self> {
        let entry = |(row, root): (usize, &f64)| root * root * kernel.at_itself(&x, row);
        let remainder: Vec<f64> = roots.iter().enumerate().map(entry).collect();
        if largest_entry(remainder.iter())? < 1e-140 {
            return Err(Error::NotPositiveDefinite);
        }
        let mut columns = Dense::zeros(x.rows(), most);
        columns.set_columns(0);
        Ok(Self {
            floors: remainder.iter().map(|entry| floor * entry).collect(),
            trace: remainder.iter().sum(),
            columns: Arc::new(columns),
            pivots: Vec::new(),
            random: Random::new(seed),
            kernel,
            x,
            roots,
            most,
            remainder,
        })
    }

    pub fn rank(&self) -> usize {
        self.pivots.len()
    }

    /// About the most degrees of freedom that a fit at this penalty can have outside the factor.
    pub fn missed(&self, alpha: f64) -> f64 {
        self.remainder.iter().filter(|&&left| left > 0.0).map(|left| left / (left + alpha)).sum()
    }

    pub fn can_grow(&self) -> bool {
        self.rank() < self.most && self.remainder.iter().any(|&left| left > 0.0)
    }

    pub fn grow_while(&mut self, wanted: impl Fn(&Self) -> bool) -> Result<()> {
        while self.can_grow() && wanted(self) {
            job::checkpoint()?;
            let candidates = self.propose();
            let (pivots, triangle) = self.accept(&candidates);
            if !pivots.is_empty() {
                self.append(&pivots, &triangle);
            }
        }
        Ok(())
    }

    /// Rows drawn in proportion to what remains of them.
    fn propose(&mut self) -> Vec<usize> {
        let mut total = 0.0;
        let mut add = |left: &f64| {
            total += left;
            total
        };
        let sums: Vec<f64> = self.remainder.iter().map(&mut add).collect();
        let draw = |_| {
            let target = self.random.uniform() * total;
            sums.partition_point(|&sum| sum <= target).min(sums.len() - 1)
        };
        (0..CANDIDATES).map(draw).collect()
    }

    fn about(&self, rows: &[usize]) -> Basis {
        Basis::Kernel { kernel: self.kernel, centres: Arc::new(self.x.select(rows)) }
    }

    pub fn rows_at(&self, rows: &[usize]) -> Mat<f64> {
        Mat::from_fn(rows.len(), self.rank(), |i, j| self.columns.column(j)[rows[i]])
    }

    /// Keeps each candidate with the chance that is left to it by those kept before. Returns them
    /// with the Cholesky factor of their block of `E`.
    fn accept(&mut self, candidates: &[usize]) -> (Vec<usize>, Mat<f64>) {
        let count = candidates.len();
        let mut block = self.about(candidates).values(&self.x.select(candidates), 0..count);
        let root = |index: usize| self.roots[candidates[index]];
        block = Mat::from_fn(count, count, |i, j| root(i) * block[(i, j)] * root(j));
        let known = self.rows_at(candidates);
        matmul(block.as_mut(), Accum::Add, known.as_ref(), known.transpose(), -1.0, Par::Seq);

        let mut kept = Vec::new();
        for (index, &row) in candidates.iter().enumerate() {
            let left = block[(index, index)];
            if left <= self.floors[row] {
                self.remainder[row] = 0.0;
            } else if kept.is_empty() || self.random.uniform() * self.remainder[row] < left {
                let (mut done, rest) = block.get_mut(index.., index..).split_at_col_mut(1);
                done /= left.sqrt();
                let below = done.as_ref().get(1.., ..).transpose();
                matmul(rest, Accum::Add, done.as_ref(), below, -1.0, Par::Seq);
                kept.push(index);
                if self.rank() + kept.len() == self.most {
                    break;
                }
            }
        }
        let entry = |i: usize, j: usize| if i >= j { block[(kept[i], kept[j])] } else { 0.0 };
        let triangle = Mat::from_fn(kept.len(), kept.len(), entry);
        (kept.into_iter().map(|index| candidates[index]).collect(), triangle)
    }

    fn append(&mut self, pivots: &[usize], triangle: &Mat<f64>) {
        let (basis, known, rank) = (self.about(pivots), self.rows_at(pivots), self.rank());
        let columns = Arc::make_mut(&mut self.columns);
        columns.set_columns(rank + pivots.len());
        let strips = columns.view_mut().par_row_chunks_mut(STRIP);
        strips.zip(self.remainder.par_chunks_mut(STRIP)).enumerate().for_each(
            |(index, (strip, remainder))| {
                let rows = index * STRIP..index * STRIP + strip.nrows();
                let mut new = basis.values(&self.x, rows.clone());
                scale_rows(new.as_mut(), &self.roots[rows.clone()]);
                for (mut column, &pivot) in new.col_iter_mut().zip(pivots) {
                    column *= self.roots[pivot];
                }
                let (old, mut out) = strip.split_at_col_mut(rank);
                matmul(new.as_mut(), Accum::Add, old.as_ref(), known.transpose(), -1.0, Par::Seq);
                let transposed = new.as_mut().transpose_mut();
                solve_lower_triangular_in_place(triangle.as_ref(), transposed, Par::Seq);
                let explained = row_squares(new.as_ref());
                for ((left, gone), floor) in
                    remainder.iter_mut().zip(explained).zip(&self.floors[rows])
                {
                    *left = if *left - gone > *floor { *left - gone } else { 0.0 };
                }
                out.copy_from(new);
            },
        );
        pivots.iter().for_each(|&pivot| self.remainder[pivot] = 0.0);
        self.pivots.extend(pivots);
    }

    /// Makes the columns orthogonal, which leaves `F Fᵀ` as it is. Returns their squared norms.
    pub fn rotate(&mut self) -> Result<Vec<f64>> {
        let eigen = Eigen::new(Dense::gram(self.columns.view().transpose(), threads()))?;
        let strips = Arc::make_mut(&mut self.columns).view_mut().par_row_chunks_mut(STRIP);
        strips.try_for_each(|mut strip| {
            let rotated = times(strip.as_ref(), eigen.vectors.view(), Par::Seq);
            strip.copy_from(rotated);
            job::checkpoint()
        })?;
        Ok(eigen.values)
    }
}
