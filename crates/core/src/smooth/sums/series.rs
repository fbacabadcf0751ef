//! Gaussian sums in one regressor in linear time, from a Taylor series in each box of targets.

use std::ops::Range;

use super::boxes::{AxisBox, cut};
use super::translate::{ORDER, SourceBoxes};
use super::{MomentSums, Moments, Sums, chunks};
use crate::context::Context;
use crate::simd::{BATCH, INVERSE_FACTORIALS, Lanes, MAX_LANES, Mask, Simd, exp_in_place};
use crate::smooth::basis::{Basis, MAX_DEGREE, MAX_MOMENTS, MAX_REGRESSORS, MAX_TERMS};
use crate::smooth::sample::{Query, Targets};

const TARGETS_PER_TASK: usize = 4096;
/// Measured costs, in kernel weights of the direct engine.
const COST_PER_BOX: f64 = 1200.0;
const COST_PER_POINT: f64 = 8.0;

pub struct Series<'a> {
    query: &'a Query<'a>,
    sources: SourceBoxes,
    tasks: Vec<Range<usize>>,
    task_boxes: Vec<AxisBox>,
}

/// The moments in one box, as polynomials in the target's distance from its centre.
pub struct BoxSeries {
    centre: f64,
    design: [[f64; ORDER]; 2 * MAX_DEGREE + 1],
    response: [[f64; ORDER]; MAX_DEGREE + 1],
    truncation: f64,
}

impl<'a> Series<'a> {
    /// The engine, unless it would cost more than `budget` kernel weights.
    pub fn within_budget(query: &'a Query<'a>, budget: f64, context: &Context) -> Option<Self> {
        let (sources, targets) = (&query.sample.points, query.target_points());
        let left_out = match query.targets {
            Targets::LeavingOut(half_width) => 2.0 * half_width as f64,
            _ => 0.0,
        };
        let per_point = COST_PER_POINT * sources.len() as f64
            + (COST_PER_POINT + left_out) * targets.len() as f64;
        let limit = ((budget - per_point) / COST_PER_BOX) as usize;
        let inverse_bandwidth = query.inverse_bandwidth[0];
        let target_boxes = cut(targets.x.column(0), inverse_bandwidth, limit)?;
        let sources = match query.targets {
            Targets::New(_) => {
                let boxes = cut(sources.x.column(0), inverse_bandwidth, limit.saturating_mul(8))?;
                SourceBoxes::new(query, &boxes, context)
            }
            _ => SourceBoxes::new(query, &target_boxes, context),
        };
        let (tasks, task_boxes) = target_boxes
            .iter()
            .flat_map(|target| {
                chunks(target.points.clone(), TARGETS_PER_TASK).map(|task| (task, target.clone()))
            })
            .unzip();
        Some(Self { query, sources, tasks, task_boxes })
    }

    /// The sums over each target's block of left-out rows, on the scale of the series.
    #[inline(always)]
    fn block_sums<S: Simd, B: Basis>(
        &self,
        simd: S,
        centre: f64,
        targets: Range<usize>,
    ) -> Sums<S> {
        let sample = self.query.sample;
        let (x, y) = (sample.data.x.column(0), &sample.y_in_time);
        let inverse_bandwidth = self.query.inverse_bandwidth[0];
        let mut design = [[0.0; MAX_LANES]; MAX_MOMENTS];
        let mut response = [[0.0; MAX_LANES]; MAX_TERMS];
        let [mut offsets, mut weights] = [[Lanes::splat(simd, 0.0); BATCH]; 2];
        for (lane, target) in targets.enumerate() {
            let t = Lanes::splat(
                simd,
                (sample.points.x.column(0)[target] - centre) * inverse_bandwidth,
            );
            let block = self.query.left_out(target);
            let mut sums = Sums::zero(simd);
            for batch in chunks(block, BATCH * Lanes::<S>::COUNT) {
                let starts = batch.clone().step_by(Lanes::<S>::COUNT).zip(0..BATCH);
                for (start, vector) in starts.clone() {
                    let s = Lanes::load(simd, &x[start..]) - Lanes::splat(simd, centre);
                    let s = s * Lanes::splat(simd, inverse_bandwidth);
                    offsets[vector] = s;
                    weights[vector] = s * s.mul_add(Lanes::splat(simd, -0.5), t);
                }
                exp_in_place(&mut weights, batch.len().div_ceil(Lanes::<S>::COUNT));
                for (start, vector) in starts {
                    let weight = Mask::first(simd, batch.end - start).keep(weights[vector]);
                    let s = [offsets[vector]; MAX_REGRESSORS];
                    sums.add::<B>(weight, &s, Lanes::load(simd, &y[start..]));
                }
            }
            for m in 0..B::MOMENTS {
                design[m][lane] = sums.design[m].sum();
            }
            for term in 0..B::TERMS {
                response[term][lane] = sums.response[term].sum();
            }
        }
        let mut by_target = Sums::zero(simd);
        for m in 0..B::MOMENTS {
            by_target.design[m] = Lanes::load(simd, &design[m]);
        }
        for term in 0..B::TERMS {
            by_target.response[term] = Lanes::load(simd, &response[term]);
        }
        by_target
    }
}

impl<B: Basis> MomentSums<B> for Series<'_> {
    type Shared = BoxSeries;

    fn tasks(&self) -> &[Range<usize>] {
        &self.tasks
    }

    #[inline(always)]
    fn prepare<S: Simd>(&self, simd: S, task: usize) -> BoxSeries {
        let target = &self.task_boxes[task];
        let expansion = self.sources.expand_about(simd, target);
        let derivative = |series: usize, order: usize| {
            std::array::from_fn(|m| {
                expansion.coefficients[series][m + order] * INVERSE_FACTORIALS[m]
            })
        };
        BoxSeries {
            centre: target.centre,
            design: std::array::from_fn(|order| derivative(0, order)),
            response: std::array::from_fn(|order| derivative(1, order)),
            truncation: expansion.truncation,
        }
    }

    #[inline(always)]
    fn moments<S: Simd>(&self, simd: S, series: &BoxSeries, targets: Range<usize>) -> Moments<S> {
        let x = Lanes::load(simd, &self.query.target_points().x.column(0)[targets.start..]);
        let t = (x - Lanes::splat(simd, series.centre))
            * Lanes::splat(simd, self.query.inverse_bandwidth[0]);
        let t = Mask::first(simd, targets.len()).keep(t);
        let mut sums = Sums::zero(simd);
        for power in (0..ORDER).rev() {
            for m in 0..B::MOMENTS {
                sums.design[m] =
                    sums.design[m].mul_add(t, Lanes::splat(simd, series.design[m][power]));
            }
            for term in 0..B::TERMS {
                sums.response[term] = sums.response[term]
                    .mul_add(t, Lanes::splat(simd, series.response[term][power]));
            }
        }
        // The series leaves out the factor exp(-t²/2), which all weights of a target share.
        let own_weight = (t * t * Lanes::splat(simd, 0.5)).exp();
        let target = [t; MAX_REGRESSORS];
        // Taken before rows are left out: a subtraction keeps the error of the larger sums.
        let error_scale = sums.error_scale::<B>(simd, series.truncation);
        match self.query.targets {
            Targets::LeavingOut(0) => {
                let y = Lanes::load(simd, &self.query.sample.y[targets.start..]);
                sums.add::<B>(Lanes::splat(simd, 0.0) - own_weight, &target, y);
            }
            Targets::LeavingOut(_) => {
                let block = self.block_sums::<S, B>(simd, series.centre, targets);
                for m in 0..B::MOMENTS {
                    sums.design[m] = sums.design[m] - block.design[m];
                }
                for term in 0..B::TERMS {
                    sums.response[term] = sums.response[term] - block.response[term];
                }
            }
            _ => {}
        }
        Moments { sums, target, own_weight, error_scale }
    }
}
