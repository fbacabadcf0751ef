//! The sums over the block or cluster of each row. In time order these are runs of neighbours.

use std::ops::Range;

use rayon::prelude::*;

use super::axis::{Accuracy, Axis};
use super::pairs::{Keep, PairSums};
use super::running::{self, Running};
use super::{BLOCK, EMPTY_ROW, Engine, Moments, Row, chunks};
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Lanes, MAX_LANES, Simd, WithSimd};
use crate::local::smooth::columns::Visited;
use crate::local::smooth::query::{LeftOut, Query};
use crate::local::smooth::sample::Cluster;

/// A row is added, dropped at a third of that cost, and read at.
const RUNNING_COST: f64 = 1.3 * running::COST_PER_ROW + running::COST_PER_TARGET;

/// Clusters of more rows than this are each summed as a sample of their own.
const LARGE_CLUSTER: usize = 800;

/// In kernel weights.
pub(super) fn cost_per_row(query: &Query) -> f64 {
    let by_pairs = usual_length(query) as f64;
    let by_pairs = if has_large_clusters(query) { LARGE_CLUSTER as f64 } else { by_pairs };
    if can_run(query) { by_pairs.min(RUNNING_COST) } else { by_pairs }
}

/// The axis for running sums, if they apply and the blocks are long enough for them to pay.
pub(super) fn running_axis(query: &Query, engine: Engine) -> Option<Axis> {
    let (x, inverse_bandwidth) = (&query.sources().x[0], query.window.inverse_bandwidth[0]);
    let pays = engine == Engine::Linear || usual_length(query) as f64 > RUNNING_COST;
    let axis = || Axis::new(x, (x[0], x[x.len() - 1]), inverse_bandwidth, Accuracy::new(query));
    (pays && can_run(query) && !has_large_clusters(query)).then(axis).flatten()
}

/// All the sums of one row after those of another.
pub(super) fn sums(query: &Query, axis: Option<&Axis>) -> Result<Vec<f64>> {
    // Running sums start each task by adding a whole block to empty nodes.
    let rows = axis.map_or(BLOCK, |axis| (4 * usual_length(query)).max(axis.len()).max(4096));
    let (sample, count) = (query.sample, query.sum_count());
    let mut sums = vec![0.0; sample.points.len() * count];
    if has_large_clusters(query) {
        return by_clusters(query, &mut sums).map(|()| sums);
    }
    query.rearranged(sample.positions(), sample.in_time(), |query| {
        sums.par_chunks_mut(rows * count).enumerate().try_for_each(|(task, sums)| {
            job::width().run(Task { query, axis, first: task * rows, sums })
        })
    })?;
    Ok(sums)
}

fn has_large_clusters(query: &Query) -> bool {
    query.left_out == LeftOut::Unit
        && query.window.penalties.is_empty()
        && usual_length(query) > LARGE_CLUSTER
        && query.sample.data.units().count() * LARGE_CLUSTER < 4 * query.sources().len()
}

fn by_clusters(query: &Query, mut sums: &mut [f64]) -> Result<()> {
    let (count, mut tasks) = (query.sum_count(), Vec::new());
    for cluster in query.sample.clusters() {
        let (own, rest) = sums.split_at_mut(cluster.members.len() * count);
        tasks.push((cluster, own));
        sums = rest;
    }
    tasks.into_par_iter().try_for_each(|(Cluster { members, first_row, sample }, sums)| {
        let window = query.window.for_other_rows();
        let parts = query.rearranged(members, &sample.points, |query| {
            let own = Query { sample, window: &window, left_out: LeftOut::Nothing, ..*query };
            let take = |(): &mut (), part: &mut Visited, moments: &Moments| {
                for (column, row) in part.add(&moments.targets, count).iter_mut().zip(&moments.sums)
                {
                    column.extend(&row[..moments.targets.len()]);
                }
                Ok(())
            };
            job::plan(members.len());
            super::fold(&own, Engine::Fastest, || (), take)
        })?;
        for (index, column) in Visited::merge(parts, count).into_iter().enumerate() {
            for (sum, row) in column.into_iter().zip(&sample.points.rows) {
                sums[(row - first_row) * count + index] = sum;
            }
        }
        Ok(())
    })
}

fn can_run(query: &Query) -> bool {
    query.basis.axes == 1 && query.is_plain_gaussian()
}

fn usual_length(query: &Query) -> usize {
    let probes = query.targets.spread(16);
    let rows = probes.iter().map(|&target| query.left_out_keys(target).len() + MAX_LANES);
    rows.sum::<usize>() / probes.len()
}

struct Task<'a> {
    /// In time order.
    query: &'a Query<'a>,
    axis: Option<&'a Axis>,
    first: usize,
    sums: &'a mut [f64],
}

impl WithSimd for Task<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        match (self.axis, self.query.basis.axes) {
            (Some(axis), _) => self.by_running(simd, axis),
            (None, 1) => self.by_pairs::<S, 1>(simd),
            (None, 2) => self.by_pairs::<S, 2>(simd),
            (None, _) => self.by_pairs::<S, 3>(simd),
        }
    }
}

impl Task<'_> {
    #[inline(always)]
    fn by_running<S: Simd>(mut self, simd: S, axis: &Axis) -> Result<()> {
        let (query, x) = (self.query, &self.query.targets.x[0]);
        let mut running =
            Running::new(simd, query, axis, query.left_out_keys(self.rows().end - 1).len() * 2);
        let mut by_sum = vec![EMPTY_ROW; query.sum_count()];
        let start = query.left_out_keys(self.first).start;
        let mut held = start..start;
        for rows in chunks(self.rows(), BLOCK) {
            for row in rows.clone() {
                let block = query.left_out_keys(row);
                for (changed, sign) in [(held.start..block.start, -1.0), (held.end..block.end, 1.0)]
                {
                    for source in changed {
                        job::checkpoint()?;
                        running.add(x[source], source, sign);
                    }
                }
                held = block;
                running.read(x[row], Some(row), &mut by_sum, row - rows.start);
            }
            self.write(rows, &by_sum);
        }
        Ok(())
    }

    #[inline(always)]
    fn by_pairs<S: Simd, const AXES: usize>(mut self, simd: S) -> Result<()> {
        let query = self.query;
        let mut pairs = PairSums::<S, AXES>::new(simd, query, query.targets);
        let mut by_sum = vec![EMPTY_ROW; query.sum_count()];
        for targets in chunks(self.rows(), Lanes::<S>::COUNT) {
            job::checkpoint()?;
            let (first, last) =
                (query.left_out_keys(targets.start), query.left_out_keys(targets.end - 1));
            let shared = last.start..first.end.max(last.start);
            pairs.start(targets.clone());
            for (sources, keep) in [
                (first.start..shared.start, Keep::LeftOut),
                (shared.end..last.end, Keep::LeftOut),
                (shared, Keep::All),
            ] {
                pairs.add(sources, keep);
            }
            pairs.store(&mut by_sum, targets.start - self.first..targets.end - self.first);
        }
        self.write(self.rows(), &by_sum);
        Ok(())
    }

    fn rows(&self) -> Range<usize> {
        self.first..self.first + self.sums.len() / self.query.sum_count()
    }

    fn write(&mut self, rows: Range<usize>, by_sum: &[Row]) {
        let by_row = self.sums.chunks_mut(by_sum.len()).skip(rows.start - self.first);
        for (column, sums) in by_row.take(rows.len()).enumerate() {
            for (sum, row) in sums.iter_mut().zip(by_sum) {
                *sum = row[column];
            }
        }
    }
}
