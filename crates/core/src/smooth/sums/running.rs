//! Gaussian sums in one regressor over rows that come and go in time: add a row, drop one, read.

use std::ops::Range;

use super::axis::{Accuracy, Axis, Side};
use super::{BLOCK, Channel, MomentSums, Moments, Row, Sink};
use crate::context::Context;
use crate::data::extent;
use crate::error::Result;
use crate::simd::{Lanes, Simd, WithSimd};
use crate::smooth::basis::MAX_ORDER;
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
    /// Between a row or target and each vector of nodes near it.
    factors: Vec<Lanes<S>>,
}

impl<'a, S: Simd> Running<'a, S> {
    #[inline(always)]
    pub fn new(simd: S, query: &'a Query<'a>, axis: &'a Axis) -> Self {
        let channels = query.channels();
        let empty = vec![Lanes::splat(simd, 0.0); axis.len().div_ceil(Lanes::<S>::COUNT)];
        let factors = empty.clone();
        Self { simd, query, axis, nodes: vec![empty; channels.len()], channels, factors }
    }

    /// `row` indexes the query's weights and responses. A `sign` of -1 drops it again.
    #[inline(always)]
    pub fn add(&mut self, x: f64, row: usize, sign: f64) {
        let vectors = self.vectors(Side::Source, x);
        let shares = &mut self.factors[..vectors.len()];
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
        let vectors = self.vectors(Side::Target, x);
        let factors = &mut self.factors[..vectors.len()];
        self.axis.exponentials(self.simd, x, vectors.start * Lanes::<S>::COUNT, factors);
        for (channel, nodes) in self.channels.iter().zip(&self.nodes) {
            let (nodes, rows) = (&nodes[vectors.clone()], &mut sums[channel.sums.clone()]);
            match channel.order {
                0..=1 => self.read_channel::<2>(x, vectors.start, nodes, rows, column),
                2 => self.read_channel::<3>(x, vectors.start, nodes, rows, column),
                _ => self.read_channel::<{ MAX_ORDER + 1 }>(x, vectors.start, nodes, rows, column),
            }
        }
    }

    #[inline(always)]
    fn read_channel<const ORDERS: usize>(
        &self,
        x: f64,
        first: usize,
        nodes: &[Lanes<S>],
        rows: &mut [Row],
        column: usize,
    ) {
        let (simd, axis) = (self.simd, self.axis);
        let mut sums = [Lanes::splat(simd, 0.0); ORDERS];
        for vector in 0..nodes.len().min(self.factors.len()) {
            let difference =
                axis.nodes(simd, (first + vector) * Lanes::<S>::COUNT) - Lanes::splat(simd, x);
            let offset = axis.offset_and_exponent(simd, difference).0;
            let (mut lower, mut last) =
                (Lanes::splat(simd, 0.0), nodes[vector] * self.factors[vector]);
            for order in 0..ORDERS {
                sums[order] = sums[order] + last;
                (lower, last) = (last, axis.next_order(simd, offset, order, [lower, last]));
            }
        }
        for order in 0..ORDERS {
            if let Some(row) = rows.get_mut(order) {
                row[column] = sums[order].sum();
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
