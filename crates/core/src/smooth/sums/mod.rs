//! Kernel-weighted moment sums: the one interface between the estimators and the fast engines.

mod boxes;
mod direct;
mod series;
mod translate;

use std::ops::Range;

pub(super) use direct::Direct;
pub(super) use series::Series;

use super::basis::{Basis, MAX_MOMENTS, MAX_REGRESSORS, MAX_TERMS};
use crate::simd::{Lanes, Simd};

/// `Σ w u^a` and `Σ w u^a y` over monomials `a`, with `u` in bandwidths from some origin.
#[derive(Clone, Copy)]
pub(super) struct Sums<S: Simd> {
    pub design: [Lanes<S>; MAX_MOMENTS],
    pub response: [Lanes<S>; MAX_TERMS],
}

impl<S: Simd> Sums<S> {
    #[inline(always)]
    fn zero(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self { design: [zero; MAX_MOMENTS], response: [zero; MAX_TERMS] }
    }

    #[inline(always)]
    fn add<B: Basis>(&mut self, weight: Lanes<S>, u: &[Lanes<S>; MAX_REGRESSORS], y: Lanes<S>) {
        let weighted = B::expand(weight, u);
        self.design[0] = self.design[0] + weight;
        for m in 1..B::MOMENTS {
            let monomial = B::MONOMIALS[m];
            self.design[m] = weighted[monomial.parent].mul_add(u[monomial.axis], self.design[m]);
        }
        for term in 0..B::TERMS {
            self.response[term] = weighted[term].mul_add(y, self.response[term]);
        }
    }

    /// The diagonal of the normal matrix, inflated so that `EPSILON` times it bounds the error of
    /// the sums, given a bound on what truncation left out of them.
    #[inline(always)]
    fn error_scale<B: Basis>(&self, simd: S, truncation: f64) -> [Lanes<S>; MAX_TERMS] {
        let mut scale = [Lanes::splat(simd, truncation / f64::EPSILON); MAX_TERMS];
        for term in 0..B::TERMS {
            scale[term] = scale[term] + self.design[B::PRODUCT[term][term]].abs();
        }
        scale
    }
}

/// All that a local fit needs, for one target in each lane.
pub(super) struct Moments<S: Simd> {
    pub sums: Sums<S>,
    /// The target, in bandwidths from the origin of the sums.
    pub target: [Lanes<S>; MAX_REGRESSORS],
    /// The weight that a row at the target has in the sums.
    pub own_weight: Lanes<S>,
    /// See `Sums::error_scale`.
    pub error_scale: [Lanes<S>; MAX_TERMS],
}

pub(super) trait MomentSums<B: Basis>: Sync {
    /// What the targets of one task share.
    type Shared;

    /// Consecutive runs of targets. They never depend on the number of threads, so no result does.
    fn tasks(&self) -> &[Range<usize>];

    fn prepare<S: Simd>(&self, simd: S, task: usize) -> Self::Shared;

    /// The moments at up to one vector of a task's targets. Spare lanes hold anything.
    fn moments<S: Simd>(&self, simd: S, shared: &Self::Shared, targets: Range<usize>)
    -> Moments<S>;
}

/// The distance in bandwidths beyond which all rows together add less than `truncation` to a sum.
fn reach(rows: usize, truncation: f64) -> f64 {
    const LARGEST_MONOMIAL: f64 = 200.0;
    (2.0 * (rows as f64 * LARGEST_MONOMIAL / truncation).ln()).sqrt()
}

pub(super) fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(size).map(move |start| start..(start + size).min(range.end))
}
