//! A Cholesky factor in strips of rows, in single or double precision.
//!
//! Only the long products and the storage have that precision. Each tile is finished in double
//! precision, so that single precision costs no more than a rounding of the matrix's entries.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::traits::RealField;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

use super::decompose::Cholesky;
use super::matrix::{Dense, entries, entries_of, pieces};
use crate::base::error::Result;
use crate::base::job;

const HEIGHT: usize = 288;
/// The columns of a strip that one task multiplies in a solve.
const SPAN: usize = 2 * HEIGHT;

pub(crate) trait Precision: RealField + Copy + Into<f64> + 'static {
    fn rounded(value: f64) -> Self;
}

impl Precision for f64 {
    #[inline]
    fn rounded(value: f64) -> Self {
        value
    }
}

impl Precision for f32 {
    /// Products of tinier numbers turn subnormal, and crawl.
    #[inline]
    fn rounded(value: f64) -> Self {
        if value.abs() < 1e-15 { 0.0 } else { value as f32 }
    }
}

/// `L`, with `L Lᵀ = A + αI`. Columns to be solved for should have entries of about 1.
pub(crate) trait Root: Send + Sync {
    /// Replaces each column `b` by `L⁻¹ b`.
    fn forward(&self, columns: MatMut<f64>);

    /// Replaces each column `b` by `L⁻ᵀ b`.
    fn backward(&self, columns: MatMut<f64>);
}

pub(crate) struct Strips<T> {
    /// What each strip has to the left of its diagonal block.
    left: Vec<Mat<T>>,
    diagonal: Vec<Cholesky>,
}

/// Works on the entries of two column-major matrices in pairs.
fn pair<A, B>(out: MatMut<A>, values: MatRef<B>, work: impl Fn(&mut A, &B)) {
    for (out, values) in out.col_iter_mut().zip(values.col_iter()) {
        entries(out).iter_mut().zip(entries_of(values)).for_each(|(out, value)| work(out, value));
    }
}

fn round_into<T: Precision>(out: MatMut<T>, values: MatRef<f64>) {
    pair(out, values, |out, value| *out = T::rounded(*value));
}

fn subtract<T: Precision>(out: MatMut<f64>, values: MatRef<T>) {
    pair(out, values, |out, value| *out -= (*value).into());
}

fn times<T: Precision>(left: MatRef<T>, right: MatRef<T>) -> Mat<T> {
    let mut result = Mat::zeros(left.nrows(), right.ncols());
    matmul(result.as_mut(), Accum::Replace, left, right, T::rounded(1.0), Par::Seq);
    result
}

impl<T: Precision> Strips<T> {
    /// `tile` gives the entries of `A` in some rows and columns.
    pub fn new(
        size: usize,
        alpha: f64,
        tile: &(dyn Fn(Range<usize>, Range<usize>) -> Mat<f64> + Sync),
    ) -> Result<Self> {
        let strips: Vec<_> = pieces(0..size, HEIGHT).collect();
        let mut left: Vec<Mat<T>> =
            strips.par_iter().map(|rows| Mat::zeros(rows.len(), rows.start)).collect();
        let mut diagonal = Vec::new();
        let factor_of = |rows: &Range<usize>, own: MatRef<T>| {
            let mut block = tile(rows.clone(), rows.clone());
            subtract(block.as_mut(), times(own, own.transpose()).as_ref());
            Cholesky::new(Dense::lower_of(block.as_ref()), alpha, Par::Seq)
        };
        diagonal.push(factor_of(&strips[0], left[0].as_ref())?);
        for (index, columns) in strips.iter().enumerate() {
            let (done, below) = left.split_at_mut(index + 1);
            let (known, block) = (done[index].transpose(), &diagonal[index]);
            let each = below.par_iter_mut().zip(&strips[index + 1..]).with_max_len(1);
            let next = each.map(|(strip, rows)| {
                job::checkpoint()?;
                let mut new = tile(rows.clone(), columns.clone());
                subtract(new.as_mut(), times(strip.get(.., ..columns.start), known).as_ref());
                block.whiten(new.as_mut().transpose_mut(), Par::Seq);
                round_into(strip.get_mut(.., columns.clone()), new.as_ref());
                // The next strip is whole now, and its block need not wait for the others.
                (rows.start == columns.end).then(|| factor_of(rows, strip.as_ref())).transpose()
            });
            let next: Vec<_> = next.collect::<Result<_>>()?;
            diagonal.extend(next.into_iter().flatten());
        }
        Ok(Self { left, diagonal })
    }
}

impl<T: Precision> Root for Strips<T> {
    fn forward(&self, mut columns: MatMut<f64>) {
        let mut solved = Mat::<T>::zeros(columns.nrows(), columns.ncols());
        for (strip, block) in self.left.iter().zip(&self.diagonal) {
            let rows = strip.ncols()..strip.ncols() + strip.nrows();
            let spans: Vec<_> = pieces(0..rows.start, SPAN).collect();
            let part =
                |span: Range<usize>| times(strip.get(.., span.clone()), solved.get(span, ..));
            let mut own = columns.as_mut().get_mut(rows.clone(), ..);
            for part in spans.into_par_iter().map(part).collect::<Vec<_>>() {
                subtract(own.as_mut(), part.as_ref());
            }
            block.whiten(own.as_mut(), Par::Seq);
            round_into(solved.get_mut(rows, ..), own.as_ref());
        }
    }

    fn backward(&self, mut columns: MatMut<f64>) {
        for (strip, block) in self.left.iter().zip(&self.diagonal).rev() {
            let (above, rest) = columns.as_mut().split_at_row_mut(strip.ncols());
            let mut own = rest.subrows_mut(0, strip.nrows());
            block.solve_transposed(own.as_mut(), Par::Seq);
            let mut solved = Mat::<T>::zeros(own.nrows(), own.ncols());
            round_into(solved.as_mut(), own.as_ref());
            above.par_row_chunks_mut(SPAN).enumerate().for_each(|(index, out)| {
                let span = strip.subcols(index * SPAN, out.nrows());
                subtract(out, times(span.transpose(), solved.as_ref()).as_ref());
            });
        }
    }
}
