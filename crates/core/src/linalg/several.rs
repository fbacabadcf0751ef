//! Arithmetic on several small problems side by side.
//!
//! These are plain arrays, which the compiler turns into vector instructions wherever they are
//! inlined into `Width::run`. No operation is fused, so the width changes no sum.

use std::ops::{Add, AddAssign, Mul, Sub, SubAssign};

use crate::base::simd::{Lanes, MAX_LANES, Simd};

pub(crate) const SEVERAL: usize = 16;

#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub(crate) struct Several(pub [f64; SEVERAL]);

impl Several {
    pub const ZERO: Self = Self([0.0; SEVERAL]);

    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; SEVERAL])
    }

    /// The first values, and then copies of the last of them.
    #[inline(always)]
    pub fn load(values: &[f64]) -> Self {
        match values.first_chunk() {
            Some(full) => Self(*full),
            None => Self(std::array::from_fn(|lane| values[lane.min(values.len() - 1)])),
        }
    }

    /// The same from scattered places.
    #[inline(always)]
    pub fn gather(values: &[f64], places: &[usize]) -> Self {
        let mut gathered = Self::ZERO;
        for lane in 0..SEVERAL {
            gathered.0[lane] = values[places[lane.min(places.len() - 1)]];
        }
        gathered
    }

    #[inline(always)]
    pub fn with(mut self, other: Self, combine: impl Fn(f64, f64) -> f64) -> Self {
        for lane in 0..SEVERAL {
            self.0[lane] = combine(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        self.with(self, |value, _| change(value))
    }

    #[inline(always)]
    pub fn exp<S: Simd>(mut self, simd: S) -> Self {
        const { assert!(SEVERAL == 2 * MAX_LANES) };
        match Lanes::<S>::COUNT {
            MAX_LANES => exp_in_groups::<S, 2>(simd, &mut self.0),
            _ => exp_in_groups::<S, 4>(simd, &mut self.0),
        }
        self
    }

    #[inline(always)]
    pub fn dot(a: &[Self], b: &[Self]) -> Self {
        let mut sum = Self::ZERO;
        for index in 0..a.len().min(b.len()) {
            sum += a[index] * b[index];
        }
        sum
    }
}

#[inline(always)]
fn exp_in_groups<S: Simd, const N: usize>(simd: S, values: &mut [f64; SEVERAL]) {
    let count = Lanes::<S>::COUNT;
    for group in 0..SEVERAL / (N * count) {
        let mut vectors = [Lanes::splat(simd, 0.0); N];
        for index in 0..N {
            vectors[index] = Lanes::load(simd, &values[(group * N + index) * count..]);
        }
        vectors = Lanes::exp_each(vectors);
        for index in 0..N {
            vectors[index].store(&mut values[(group * N + index) * count..]);
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $symbol:tt;)*) => {$(
        impl $trait for Several {
            type Output = Self;

            #[inline(always)]
            fn $method(mut self, other: Self) -> Self {
                for lane in 0..SEVERAL {
                    self.0[lane] $symbol other.0[lane];
                }
                self
            }
        }

        impl $trait<f64> for Several {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(Self::all(other))
            }
        }
    )*};
}

operators! {
    Add add +=;
    Sub sub -=;
    Mul mul *=;
}

impl AddAssign for Several {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Several {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// Symmetric systems of one size, solved as `L D Lᵀ` without pivoting.
pub(crate) struct Systems {
    /// The lower triangle, row after row.
    lower: Vec<Several>,
    inverse_pivots: Vec<Several>,
}

impl Systems {
    pub fn new(size: usize) -> Self {
        let zeros = |count| vec![Several::ZERO; count];
        Self { lower: zeros(size * (size + 1) / 2), inverse_pivots: zeros(size) }
    }

    pub fn size(&self) -> usize {
        self.inverse_pivots.len()
    }

    /// Up to its diagonal entry, which is the pivot once the systems are factored.
    #[inline(always)]
    pub fn row(&mut self, row: usize) -> &mut [Several] {
        &mut self.lower[row * (row + 1) / 2..][..=row]
    }

    #[inline(always)]
    pub fn factor(&mut self) {
        for row in 0..self.size() {
            let (earlier, own) = self.lower.split_at_mut(row * (row + 1) / 2);
            for column in 1..row {
                let above = &earlier[column * (column + 1) / 2..][..column];
                let explained = Several::dot(above, own);
                own[column] -= explained;
            }
            let mut pivot = own[row];
            for column in 0..row {
                let factor = own[column] * self.inverse_pivots[column];
                pivot -= factor * own[column];
                own[column] = factor;
            }
            (own[row], self.inverse_pivots[row]) = (pivot, pivot.map(f64::recip));
        }
    }

    /// Replaces `b` by `D⁻¹ L⁻¹ b`, and returns `bᵀ A⁻¹ b`.
    #[inline(always)]
    pub fn forward(&self, vector: &mut [Several]) -> Several {
        let mut form = Several::ZERO;
        for row in 1..self.size() {
            let factors = &self.lower[row * (row + 1) / 2..][..row];
            let explained = Several::dot(factors, vector);
            vector[row] -= explained;
        }
        for (entry, inverse) in vector.iter_mut().zip(&self.inverse_pivots) {
            form += *entry * *entry * *inverse;
            *entry = *entry * *inverse;
        }
        form
    }

    /// Replaces `b` by `A⁻¹ b`.
    #[inline(always)]
    pub fn solve(&self, vector: &mut [Several]) {
        self.forward(vector);
        for row in (1..self.size()).rev() {
            let (known, factors) = (vector[row], &self.lower[row * (row + 1) / 2..][..row]);
            for (entry, factor) in vector.iter_mut().zip(factors) {
                *entry -= *factor * known;
            }
        }
    }
}
