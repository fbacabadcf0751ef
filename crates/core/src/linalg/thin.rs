//! Products of a matrix with a few vectors. A general product would first repack the matrix, which
//! takes longer than the arithmetic.

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use super::matrix::{entries, entries_of};
use crate::base::job;
use crate::base::simd::{Lanes, Simd, WithSimd};

/// With more vectors than this, repacking pays.
const FEW: usize = 8;
/// Columns of the matrix that share each load of a vector.
const TOGETHER: usize = 8;

/// `out += matrix vectors`. All three are column-major.
pub(crate) fn add_product(out: MatMut<f64>, matrix: MatRef<f64>, vectors: MatRef<f64>) {
    match vectors.ncols() {
        0 => {}
        1..=FEW => job::width().run(Thin::<false> { out, matrix, vectors }),
        _ => matmul(out, Accum::Add, matrix, vectors, 1.0, Par::Seq),
    }
}

/// `out += matrixᵀ vectors`. All three are column-major.
pub(crate) fn add_transposed(out: MatMut<f64>, matrix: MatRef<f64>, vectors: MatRef<f64>) {
    match vectors.ncols() {
        0 => {}
        1..=FEW => job::width().run(Thin::<true> { out, matrix, vectors }),
        _ => matmul(out, Accum::Add, matrix.transpose(), vectors, 1.0, Par::Seq),
    }
}

struct Thin<'o, 'a, const TRANSPOSED: bool> {
    out: MatMut<'o, f64>,
    matrix: MatRef<'a, f64>,
    vectors: MatRef<'a, f64>,
}

impl<const TRANSPOSED: bool> WithSimd for Thin<'_, '_, TRANSPOSED> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let grouped = self.matrix.ncols() / TOGETHER * TOGETHER;
        for first in (0..grouped).step_by(TOGETHER) {
            self.group::<S, TOGETHER>(simd, first);
        }
        for first in grouped..self.matrix.ncols() {
            self.group::<S, 1>(simd, first);
        }
    }
}

impl<const TRANSPOSED: bool> Thin<'_, '_, TRANSPOSED> {
    #[inline(always)]
    fn group<S: Simd, const N: usize>(&mut self, simd: S, first: usize) {
        let columns: [&[f64]; N] = std::array::from_fn(|i| entries_of(self.matrix.col(first + i)));
        for index in 0..self.vectors.ncols() {
            let (vector, out) =
                (entries_of(self.vectors.col(index)), entries(self.out.as_mut().col_mut(index)));
            if TRANSPOSED {
                add_dots(simd, columns, vector, &mut out[first..first + N]);
            } else {
                add_multiples(simd, columns, &vector[first..first + N], out);
            }
        }
    }
}

#[inline(always)]
fn add_dots<S: Simd, const N: usize>(
    simd: S,
    columns: [&[f64]; N],
    vector: &[f64],
    out: &mut [f64],
) {
    let (whole, rest) = S::as_simd_f64s(vector);
    let parts = columns.map(|column| &S::as_simd_f64s(column).0[..whole.len()]);
    let mut sums = [simd.splat_f64s(0.0); N];
    for row in 0..whole.len() {
        for i in 0..N {
            sums[i] = simd.mul_add_e_f64s(parts[i][row], whole[row], sums[i]);
        }
    }
    for i in 0..N {
        let ends = columns[i][whole.len() * Lanes::<S>::COUNT..].iter().zip(rest);
        out[i] += simd.reduce_sum_f64s(sums[i]) + ends.map(|(a, b)| a * b).sum::<f64>();
    }
}

#[inline(always)]
fn add_multiples<S: Simd, const N: usize>(
    simd: S,
    columns: [&[f64]; N],
    factors: &[f64],
    out: &mut [f64],
) {
    let (whole, rest) = S::as_mut_simd_f64s(out);
    let parts = columns.map(|column| &S::as_simd_f64s(column).0[..whole.len()]);
    let mut splats = [simd.splat_f64s(0.0); N];
    for i in 0..N {
        splats[i] = simd.splat_f64s(factors[i]);
    }
    for row in 0..whole.len() {
        let mut sum = whole[row];
        for i in 0..N {
            sum = simd.mul_add_e_f64s(parts[i][row], splats[i], sum);
        }
        whole[row] = sum;
    }
    for (row, sum) in (whole.len() * Lanes::<S>::COUNT..).zip(rest) {
        *sum += (0..N).map(|i| columns[i][row] * factors[i]).sum::<f64>();
    }
}
