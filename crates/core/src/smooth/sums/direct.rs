//! Sums over every training row within reach, for any window and any number of regressors.

use std::ops::Range;

use super::pairs::{Keep, PairSums};
use super::{MomentSums, Moments, Sink, chunks};
use crate::context::Context;
use crate::error::Result;
use crate::simd::{Lanes, MAX_LANES, Simd, WithSimd};
use crate::smooth::query::{LeftOut, Query};

const TARGETS_PER_TASK: usize = 64;

pub(super) struct Direct<'a> {
    query: &'a Query<'a>,
    context: &'a Context,
    truncation: f64,
    reach: f64,
}

impl<'a> Direct<'a> {
    pub fn new(query: &'a Query<'a>, context: &'a Context) -> Self {
        // With several regressors a longer reach lets the solver prove that a discrete one is tied.
        let truncation = if query.basis.axes == 1 { 1e-17 } else { 1e-25 };
        Self { query, context, truncation, reach: query.reach(truncation) }
    }

    /// About how many kernel weights a pass computes, which is the unit of every engine's cost.
    pub fn cost(&self) -> f64 {
        let (targets, probes) =
            (self.query.targets, self.query.targets.spread(self.tasks().min(256)));
        let pairs = probes.iter().map(|&target| {
            let at = targets.x[0][target];
            self.query.sources_near(at, at, self.reach).len() + MAX_LANES
        });
        pairs.sum::<usize>() as f64 * targets.len() as f64 / probes.len().max(1) as f64
    }

    #[inline(always)]
    fn fill<S: Simd, const AXES: usize>(
        &self,
        simd: S,
        all: Range<usize>,
        moments: &mut Moments,
    ) -> Result<()> {
        let (query, x) = (self.query, &self.query.targets.x[0]);
        let mut sums = PairSums::<S, AXES>::new(simd, query, query.sources());
        let mut absolute_weight = [0.0; TARGETS_PER_TASK];
        for targets in chunks(all.clone(), Lanes::<S>::COUNT) {
            self.context.checkpoint()?;
            let near = query.sources_near(x[targets.start], x[targets.end - 1], self.reach);
            let masked = match query.left_out {
                LeftOut::Nothing => near.end..near.end,
                LeftOut::OWN_ROW if query.is_at_sources() => targets.clone(),
                _ => near.clone(),
            };
            let column = targets.start - all.start;
            sums.start(targets);
            for (sources, keep) in [
                (near.start..masked.start, Keep::All),
                (masked.end..near.end, Keep::All),
                (masked, Keep::Usable),
            ] {
                sums.add(sources, keep);
            }
            sums.store(&mut moments.sums, column);
            sums.absolute_weight.store(&mut absolute_weight[column..]);
        }
        let units = query.units();
        for (term, monomial) in query.basis.monomials().iter().enumerate() {
            let diagonal = &moments.sums[query.basis.product(term, term)];
            let largest = monomial.at(&units).powi(2);
            for column in 0..all.len().min(TARGETS_PER_TASK) {
                moments.error_scale[term][column] = diagonal[column].abs()
                    + largest * (absolute_weight[column] + self.truncation / f64::EPSILON);
            }
        }
        Ok(())
    }
}

impl MomentSums for Direct<'_> {
    fn tasks(&self) -> usize {
        self.query.targets.len().div_ceil(TARGETS_PER_TASK)
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        let start = task * TARGETS_PER_TASK;
        let targets = start..(start + TARGETS_PER_TASK).min(self.query.targets.len());
        moments.targets.clear();
        moments.targets.extend(targets.clone());
        self.context.width.run(Task { engine: self, targets, moments })?;
        sink(moments)
    }
}

struct Task<'a> {
    engine: &'a Direct<'a>,
    targets: Range<usize>,
    moments: &'a mut Moments,
}

impl WithSimd for Task<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        match self.engine.query.basis.axes {
            1 => self.engine.fill::<S, 1>(simd, self.targets, self.moments),
            2 => self.engine.fill::<S, 2>(simd, self.targets, self.moments),
            _ => self.engine.fill::<S, 3>(simd, self.targets, self.moments),
        }
    }
}
