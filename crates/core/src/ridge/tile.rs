//! The inner loop: a block of kernel values or of cosine waves, in vector registers.

use std::f64::consts::TAU;
use std::ops::Range;

use faer::MatMut;

use super::kernel::Kernel;
use super::points::Points;
use crate::base::simd::{BATCH, INVERSE_FACTORIALS, Lanes, Simd, WithSimd};
use crate::linalg::matrix::entries;

/// Vectors in flight, so that no instruction waits for the one before it.
const TOGETHER: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Shape<'a> {
    Kernel(Kernel),
    /// `amplitude cos 2π(⟨x, centre⟩ + phase)`, with a phase for each centre.
    Wave {
        phases: &'a [f64],
        amplitude: f64,
    },
}

/// Fills `out` with a row for each of `rows` in `x`, and a column for each centre from `first` on.
pub(super) struct Tile<'a> {
    pub shape: Shape<'a>,
    pub x: &'a Points,
    pub rows: Range<usize>,
    pub centres: &'a Points,
    pub first: usize,
    pub out: MatMut<'a, f64>,
}

type Group<S> = [Lanes<S>; TOGETHER];

impl WithSimd for Tile<'_> {
    type Output = ();

    /// The rows are packed a batch at a time, and each batch meets every centre.
    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) {
        let (zero, span) = ([Lanes::splat(simd, 0.0); TOGETHER], TOGETHER * Lanes::<S>::COUNT);
        let width = self.x.width();
        let mut packed = vec![zero; BATCH / TOGETHER * width];
        let mut totals = [zero; BATCH / TOGETHER];
        let mut centre = vec![0.0; width];
        for start in (0..self.rows.len()).step_by(totals.len() * span) {
            let count = (self.rows.len() - start).min(totals.len() * span);
            let groups = count.div_ceil(span);
            for (axis, values) in self.x.0.iter().enumerate() {
                let values = &values[self.rows.start + start..][..count];
                for (vector, values) in values.chunks(Lanes::<S>::COUNT).enumerate() {
                    packed[vector / TOGETHER * width + axis][vector % TOGETHER] =
                        Lanes::load(simd, values);
                }
            }
            for column in 0..self.out.ncols() {
                let index = self.first + column;
                for axis in 0..width {
                    centre[axis] = self.centres.0[axis][index];
                }
                for group in 0..groups {
                    totals[group] = compare(simd, self.shape, &packed[group * width..], &centre);
                }
                let out = &mut entries(self.out.as_mut().col_mut(column))[start..][..count];
                for group in 0..groups {
                    store(finish(simd, self.shape, totals[group], index), &mut out[group * span..]);
                }
            }
        }
    }
}

#[inline(always)]
fn store<S: Simd>(values: Group<S>, out: &mut [f64]) {
    if out.len() >= TOGETHER * Lanes::<S>::COUNT {
        for i in 0..TOGETHER {
            values[i].store(&mut out[i * Lanes::<S>::COUNT..]);
        }
    } else {
        for (value, out) in values.iter().zip(out.chunks_mut(Lanes::<S>::COUNT)) {
            value.store(out);
        }
    }
}

/// The distances or inner products between a group of rows and one centre.
#[inline(always)]
fn compare<S: Simd>(simd: S, shape: Shape, rows: &[Group<S>], centre: &[f64]) -> Group<S> {
    let mut totals = [Lanes::splat(simd, 0.0); TOGETHER];
    let rows = &rows[..centre.len()];
    macro_rules! over_axes {
        (|$a:ident, $b:ident, $total:ident| $step:expr) => {
            for axis in 0..centre.len() {
                let $b = Lanes::splat(simd, centre[axis]);
                for i in 0..TOGETHER {
                    let ($a, $total) = (rows[axis][i], totals[i]);
                    totals[i] = $step;
                }
            }
        };
    }
    match shape {
        Shape::Kernel(Kernel::Rbf { .. }) => over_axes!(|a, b, sum| (a - b).mul_add(a - b, sum)),
        Shape::Kernel(Kernel::Laplacian { .. }) => over_axes!(|a, b, sum| (a - b).abs() + sum),
        _ => over_axes!(|a, b, sum| a.mul_add(b, sum)),
    }
    totals
}

#[inline(always)]
fn finish<S: Simd>(simd: S, shape: Shape, mut values: Group<S>, centre: usize) -> Group<S> {
    match shape {
        Shape::Kernel(Kernel::Rbf { gamma } | Kernel::Laplacian { gamma }) => {
            for value in &mut values {
                *value = *value * Lanes::splat(simd, -gamma);
            }
            values = Lanes::exp_each(values);
            // Products of tinier entries turn subnormal in a factorization, and crawl.
            for value in &mut values {
                *value = Lanes::splat(simd, 1e-40).below(*value).keep(*value);
            }
        }
        Shape::Kernel(Kernel::Polynomial { gamma, degree, coef0 }) => {
            let (gamma, coef0) = (Lanes::splat(simd, gamma), Lanes::splat(simd, coef0));
            for value in &mut values {
                *value = value.mul_add(gamma, coef0).powi(degree);
            }
        }
        Shape::Kernel(Kernel::Linear) => {}
        Shape::Wave { phases, amplitude } => {
            values = cosines(simd, values, phases[centre], amplitude);
        }
    }
    values
}

/// `cos 2πt` is the sine of `2π(1/4 - |t - round t|)`, which is within a quarter turn of zero.
#[inline(always)]
fn cosines<S: Simd>(simd: S, turns: Group<S>, phase: f64, amplitude: f64) -> Group<S> {
    let rounder = Lanes::splat(simd, (3u64 << 51) as f64);
    let (mut angles, mut squares) = (turns, turns);
    for i in 0..TOGETHER {
        let turn = turns[i] + Lanes::splat(simd, phase);
        let part = (turn - ((turn + rounder) - rounder)).abs();
        // The bound matters only for a turn too large to have a fraction.
        let quarter = (Lanes::splat(simd, 0.25) - part).max(Lanes::splat(simd, -0.25));
        angles[i] = quarter * Lanes::splat(simd, TAU);
        squares[i] = angles[i] * angles[i];
    }
    let mut values = [Lanes::splat(simd, -INVERSE_FACTORIALS[19]); TOGETHER];
    for term in (0..9).rev() {
        let sign = if term % 2 == 0 { 1.0 } else { -1.0 };
        let coefficient = Lanes::splat(simd, sign * INVERSE_FACTORIALS[2 * term + 1]);
        for i in 0..TOGETHER {
            values[i] = values[i].mul_add(squares[i], coefficient);
        }
    }
    for i in 0..TOGETHER {
        values[i] = values[i] * (angles[i] * Lanes::splat(simd, amplitude));
    }
    values
}
