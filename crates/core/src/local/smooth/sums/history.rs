//! The engine of one-sided Gaussian fits in one regressor: running sums in the order of time.

use std::ops::Range;

use super::axis::{Accuracy, Axis};
use super::running::{COST_PER_ROW, COST_PER_TARGET, Running};
use super::{BLOCK, MomentSums, Moments, Sink, chunks};
use crate::base::data::extent;
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Simd, WithSimd};
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;

/// Each task has this many times the history of the one before, and an axis that fits it, so that
/// the first rows of a trend keep their digits.
const GROWTH: usize = 8;

struct History<'a> {
    /// Like `sources`, in the order of time.
    query: &'a Query<'a>,
    sources: &'a Points,
    /// Where each target came from.
    order: &'a [usize],
    tasks: Vec<(Range<usize>, Axis)>,
}

/// Runs `work` on the engine, unless it does not apply or would cost more than `budget`.
pub(super) fn within_budget<T>(
    query: &Query,
    budget: f64,
    work: &dyn Fn(&dyn MomentSums) -> T,
) -> Option<T> {
    let cost =
        COST_PER_ROW * query.sources().len() as f64 + COST_PER_TARGET * query.targets.len() as f64;
    if !(query.left_out.is_one_sided() && query.is_plain_gaussian() && cost < budget) {
        return None;
    }
    let (by_stamp, sources) = query.sample.by_stamp();
    let (order, targets) =
        if query.is_at_sources() { query.sample.by_stamp() } else { &query.targets.by_stamp() };
    query.rearranged(by_stamp, targets, |query| {
        let (mut tasks, mut end) = (Vec::new(), order.len());
        let all: Vec<usize> = (0..end).collect();
        while end > 0 {
            let history = query.history(end - 1).len();
            let start = all[..end].partition_point(|&t| GROWTH * query.history(t).len() < history);
            let (rows, own) = (extent(&sources.x[0][..history]), extent(&targets.x[0][start..end]));
            let (range, scale) =
                ((rows.0.min(own.0), rows.1.max(own.1)), query.window.inverse_bandwidth[0]);
            tasks.push((
                start..end,
                Axis::new(query.sample.sorted(0), range, scale, Accuracy::new(query))?,
            ));
            end = start;
        }
        Some(work(&History { query, sources, order, tasks }))
    })
}

impl MomentSums for History<'_> {
    fn tasks(&self) -> usize {
        self.tasks.len()
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        job::width().run(Task { engine: self, task, moments, sink })
    }
}

struct Task<'a, 'b> {
    engine: &'a History<'a>,
    task: usize,
    moments: &'a mut Moments,
    sink: Sink<'b>,
}

impl WithSimd for Task<'_, '_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { engine, task, moments, sink } = self;
        let (History { query, sources, .. }, (targets, axis)) = (engine, &engine.tasks[task]);
        let (mut running, mut added) = (Running::new(simd, query, axis, 64), 0);
        let is_at_sources = std::ptr::eq(query.targets, *sources);
        for block in chunks(targets.clone(), BLOCK) {
            for (column, target) in block.clone().enumerate() {
                let end = query.left_out_keys(target).start;
                while sources.stamps.get(added).is_some_and(|&stamp| stamp < end) {
                    job::checkpoint()?;
                    running.add(sources.x[0][added], added, 1.0);
                    added += 1;
                }
                let row = is_at_sources.then_some(target);
                running.read(query.targets.x[0][target], row, &mut moments.sums, column);
            }
            moments.targets.clear();
            moments.targets.extend(&engine.order[block]);
            moments.error_scale.iter_mut().for_each(|scale| scale.fill(0.0));
            Accuracy::new(query).add_errors(&[axis], query, moments);
            sink(moments)?;
        }
        Ok(())
    }
}
