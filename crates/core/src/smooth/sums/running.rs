//! Gaussian sums in one regressor over rows that come and go in time: add a row, drop one, read.

use std::ops::Range;

use super::axis::{Accuracy, Axis, Side};
use super::{BLOCK, Channel, MomentSums, Moments, Row, Sink};
use crate::context::Context;
use crate::data::extent;
use crate::error::Result;
use crate::simd::{Lanes, Simd, WithSimd, exp_all};
use crate::smooth::query::{LeftOut, Query};

/// Measured costs, in kernel weights of the direct engine.
pub(super) const COST_PER_ROW: f64 = 30.0;
pub(super) const COST_PER_TARGET: f64 = 45.0;

/// The nodes of an axis, with the rows that are now in them.
pub(super) struct Running<'a, S: Simd> {
    simd: S,
    query: &'a Query<'a>,
    axis: &'a Axis,
    channels: Vec<Channel<'a>>,
    /// For each channel.
    nodes: Vec<Vec<Lanes<S>>>,
    /// The offsets from a target, and then its factors of each order.
    scratch: Vec<Vec<Lanes<S>>>,
}

impl<'a, S: Simd> Running<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, query: &'a Query<'a>, axis: &'a Axis) -> Self {
        let channels = query.channels();
        let empty = vec![Lanes::splat(simd, 0.0); axis.len().div_ceil(Lanes::<S>::COUNT)];
        let scratch = vec![Vec::new(); query.highest_order() + 2];
        Self { simd, query, axis, nodes: vec![empty; channels.len()], channels, scratch }
    }

    /// `row` indexes the query's weights and responses. A `sign` of -1 drops it again.
    #[inline(always)]
    pub fn add(&mut self, x: f64, row: usize, sign: f64) {
        let (vectors, shares) = (self.vectors(Side::Source, x), &mut self.scratch[0]);
        shares.resize(vectors.len(), Lanes::splat(self.simd, 0.0));
        self.axis.shares(self.simd, x, vectors.start * Lanes::<S>::COUNT, shares);
        for (channel, nodes) in self.channels.iter().zip(&mut self.nodes) {
            let amount = sign * self.query.weight(row) * channel.response.map_or(1.0, |y| y[row]);
            for (node, share) in nodes[vectors.clone()].iter_mut().zip(&*shares) {
                *node = share.mul_add(Lanes::splat(self.simd, amount), *node);
            }
        }
    }

    #[inline(always)]
    pub fn read(&mut self, x: f64, sums: &mut [Row], column: usize) {
        let (simd, axis, vectors) = (self.simd, self.axis, self.vectors(Side::Target, x));
        let zero = Lanes::splat(simd, 0.0);
        for row in &mut self.scratch {
            row.resize(vectors.len(), zero);
        }
        let (offsets, factors) = self.scratch.split_at_mut(1);
        for ((offset, factor), vector) in
            offsets[0].iter_mut().zip(&mut factors[0]).zip(vectors.clone())
        {
            let difference = axis.nodes(simd, vector * Lanes::<S>::COUNT) - Lanes::splat(simd, x);
            (*offset, *factor) = axis.offset_and_exponent(simd, difference);
        }
        exp_all(&mut factors[0]);
        for order in 0..factors.len() - 1 {
            let (known, next) = factors.split_at_mut(order + 1);
            let pairs = known[order.saturating_sub(1)].iter().zip(&known[order]);
            for ((next, offset), (lower, last)) in next[0].iter_mut().zip(&offsets[0]).zip(pairs) {
                *next = axis.next_order(simd, *offset, order, [*lower, *last]);
            }
        }
        for (channel, nodes) in self.channels.iter().zip(&self.nodes) {
            for (row, factors) in sums[channel.sums.clone()].iter_mut().zip(&*factors) {
                let mut sum = zero;
                for (node, factor) in nodes[vectors.clone()].iter().zip(factors) {
                    sum = node.mul_add(*factor, sum);
                }
                row[column] = sum.sum();
            }
        }
    }

    #[inline(always)]
    fn vectors(&self, side: Side, x: f64) -> Range<usize> {
        let nodes = self.axis.window(side, x, x);
        nodes.start / Lanes::<S>::COUNT..nodes.end.div_ceil(Lanes::<S>::COUNT)
    }
}

/// The engine of one-sided fits. Each task has several times the history of the one before, and
/// an axis that fits it, so that the first rows of a trend keep their digits.
pub(super) struct History<'a> {
    query: &'a Query<'a>,
    context: &'a Context,
    tasks: Vec<(Vec<usize>, Axis)>,
}

impl<'a> History<'a> {
    pub fn within_budget(query: &'a Query<'a>, budget: f64, context: &'a Context) -> Option<Self> {
        const GROWTH: usize = 4;
        let (sources, targets) = (query.sources(), query.targets);
        let cost = COST_PER_ROW * sources.len() as f64 + COST_PER_TARGET * targets.len() as f64;
        let is_one_sided = matches!(query.left_out, LeftOut::FromEarlier(_) | LeftOut::Later);
        if !(is_one_sided && query.is_plain_gaussian() && cost < budget) {
            return None;
        }
        let by_stamp = query.sample.by_stamp();
        let mut waiting = match query.is_at_sources() {
            true => by_stamp.to_vec(),
            false => targets.by_stamp(),
        };
        let (mut tasks, accuracy) = (Vec::new(), Accuracy::new(query));
        while let Some(&last) = waiting.last() {
            let history = query.history(last).len();
            let start = waiting.partition_point(|&t| GROWTH * query.history(t).len() < history);
            let own = waiting.split_off(start);
            let of_rows = by_stamp[..history].iter().map(|&source| sources.x[0][source]);
            let x: Vec<f64> = of_rows.chain(own.iter().map(|&t| targets.x[0][t])).collect();
            let inverse_bandwidth = query.window.inverse_bandwidth[0];
            tasks.push((own, Axis::new(&sources.x[0], extent(&x), inverse_bandwidth, accuracy)?));
        }
        Some(Self { query, context, tasks })
    }
}

impl MomentSums for History<'_> {
    fn tasks(&self) -> usize {
        self.tasks.len()
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        let (targets, axis) = &self.tasks[task];
        self.context.width.run(Task { engine: self, targets, axis, moments, sink })
    }
}

struct Task<'a, 'b> {
    engine: &'a History<'a>,
    targets: &'a [usize],
    axis: &'a Axis,
    moments: &'a mut Moments,
    sink: Sink<'b>,
}

impl WithSimd for Task<'_, '_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { engine: History { query, context, .. }, targets, axis, moments, sink } = self;
        let (sources, accuracy) = (query.sources(), Accuracy::new(query));
        let mut running = Running::new(simd, query, axis);
        let mut rows = query.sample.by_stamp().iter().copied().peekable();
        for block in targets.chunks(BLOCK) {
            for (column, &target) in block.iter().enumerate() {
                let end = query.left_out_keys(target).start;
                while let Some(source) = rows.next_if(|&source| sources.stamps[source] < end) {
                    context.checkpoint()?;
                    running.add(sources.x[0][source], source, 1.0);
                }
                running.read(query.targets.x[0][target], &mut moments.sums, column);
            }
            moments.targets.clear();
            moments.targets.extend(block);
            moments.error_scale.iter_mut().for_each(|scale| scale.fill(0.0));
            accuracy.add_errors(&[axis], query, moments);
            sink(moments)?;
        }
        Ok(())
    }
}
