//! Sums over every training row within reach, for any number of regressors.

use std::ops::Range;

use super::{MomentSums, Moments, Sums, chunks, reach};
use crate::simd::{BATCH, Lanes, MAX_LANES, Simd, exp_in_place};
use crate::smooth::basis::{Basis, MAX_REGRESSORS};
use crate::smooth::sample::{Query, Targets};

const TARGETS_PER_TASK: usize = 64;

pub struct Direct<'a> {
    query: &'a Query<'a>,
    tasks: Vec<Range<usize>>,
    truncation: f64,
    reach: f64,
}

impl<'a> Direct<'a> {
    pub fn new(query: &'a Query<'a>) -> Self {
        let points = &query.sample.points;
        // With several regressors a longer reach lets the solver prove that a discrete one is tied.
        let truncation = if points.x.width() == 1 { 1e-17 } else { 1e-25 };
        let tasks = chunks(0..query.target_points().len(), TARGETS_PER_TASK).collect();
        Self { query, tasks, truncation, reach: reach(points.len(), truncation) }
    }

    /// About how many kernel weights a pass computes.
    pub fn pairs(&self) -> f64 {
        let x = self.query.target_points().x.column(0);
        let stride = self.tasks.len().div_ceil(256).max(1);
        let pairs = self.tasks.iter().step_by(stride).map(|task| {
            let middle = x[task.start.midpoint(task.end)];
            task.len() * (self.query.window(middle, middle, self.reach).len() + MAX_LANES)
        });
        (pairs.sum::<usize>() * stride) as f64
    }

    /// Adds the `sources`, but for those whose original row is in a lane's `left_out` interval.
    #[inline(always)]
    fn add<S: Simd, B: Basis, const MASKED: bool>(
        &self,
        simd: S,
        (sums, stage): (&mut Sums<S>, &mut Stage<S>),
        at: &[Lanes<S>; MAX_REGRESSORS],
        sources: Range<usize>,
        left_out: [Lanes<S>; 2],
    ) {
        let sample = self.query.sample;
        let mut scale = *at;
        for axis in 0..B::REGRESSORS {
            scale[axis] = Lanes::splat(simd, self.query.inverse_bandwidth[axis]);
        }
        // Three short loops keep the processor busier than one long one.
        for batch in chunks(sources, BATCH) {
            let (y, rows) = (&sample.y[batch.clone()], &sample.points.rows[batch.clone()]);
            let mut x = [y; MAX_REGRESSORS];
            for axis in 0..B::REGRESSORS {
                x[axis] = &sample.points.x.column(axis)[batch.clone()];
            }
            let count = y.len().min(BATCH);
            for source in 0..count {
                let mut distance = Lanes::splat(simd, 0.0);
                for axis in 0..B::REGRESSORS {
                    let u = (Lanes::splat(simd, x[axis][source]) - at[axis]) * scale[axis];
                    distance = u.mul_add(u, distance);
                    stage.offsets[source][axis] = u;
                }
                stage.weights[source] = distance * Lanes::splat(simd, -0.5);
            }
            exp_in_place(&mut stage.weights, count);
            for source in 0..count {
                let mut weight = stage.weights[source];
                if MASKED {
                    let row = Lanes::splat(simd, rows[source] as i64 as f64);
                    weight = (row.below(left_out[0]) | left_out[1].below(row)).keep(weight);
                }
                sums.add::<B>(weight, &stage.offsets[source], Lanes::splat(simd, y[source]));
            }
        }
    }
}

struct Stage<S: Simd> {
    offsets: [[Lanes<S>; MAX_REGRESSORS]; BATCH],
    weights: [Lanes<S>; BATCH],
}

impl<B: Basis> MomentSums<B> for Direct<'_> {
    type Shared = ();

    fn tasks(&self) -> &[Range<usize>] {
        &self.tasks
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, _: S, _: usize) {}

    #[inline(always)]
    fn moments<S: Simd>(&self, simd: S, (): &(), targets: Range<usize>) -> Moments<S> {
        let zero = Lanes::splat(simd, 0.0);
        let x = &self.query.target_points().x;
        let mut at = [zero; MAX_REGRESSORS];
        for axis in 0..B::REGRESSORS {
            at[axis] = Lanes::load(simd, &x.column(axis)[targets.start..]);
        }
        let (mut first, mut last) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
        for (lane, target) in targets.clone().enumerate() {
            let rows = self.query.left_out(target);
            (first[lane], last[lane]) = (rows.start as f64, rows.end as f64 - 1.0);
        }
        let left_out = [Lanes::load(simd, &first), Lanes::load(simd, &last)];

        let window =
            self.query.window(x.column(0)[targets.start], x.column(0)[targets.end - 1], self.reach);
        let masked = match self.query.targets {
            Targets::LeavingOut(0) => targets,
            Targets::LeavingOut(_) => window.clone(),
            _ => window.end..window.end,
        };
        let mut sums = Sums::zero(simd);
        let mut stage = Stage { offsets: [at; BATCH], weights: [zero; BATCH] };
        for sources in [window.start..masked.start, masked.end..window.end] {
            self.add::<S, B, false>(simd, (&mut sums, &mut stage), &at, sources, left_out);
        }
        self.add::<S, B, true>(simd, (&mut sums, &mut stage), &at, masked, left_out);
        Moments {
            error_scale: sums.error_scale::<B>(simd, self.truncation),
            sums,
            target: [zero; MAX_REGRESSORS],
            own_weight: Lanes::splat(simd, 1.0),
        }
    }
}
