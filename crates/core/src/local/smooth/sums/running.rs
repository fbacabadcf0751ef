//! Gaussian sums in one regressor over rows that come and go in time: add a row, drop one, read.

use std::ops::Range;

use super::axis::{Axis, Side};
use super::{Channel, Row};
use crate::base::simd::{Lanes, Simd};
use crate::local::smooth::basis::MAX_ORDER;
use crate::local::smooth::query::Query;

/// Measured costs, in kernel weights of the direct engine.
pub(super) const COST_PER_ROW: f64 = 45.0;
pub(super) const COST_PER_TARGET: f64 = 35.0;

/// The nodes of an axis, with the rows that are now in them.
pub(super) struct Running<'a, S: Simd> {
    simd: S,
    query: &'a Query<'a>,
    axis: &'a Axis,
    channels: Vec<Channel<'a>>,
    /// For each channel.
    nodes: Vec<Vec<Lanes<S>>>,
    /// The shares of the latest rows, which are wanted again to read at a row and to drop it.
    /// The last is for a target's own factors.
    recent: Vec<Factors<S>>,
}

#[derive(Clone)]
struct Factors<S: Simd> {
    row: Option<usize>,
    vectors: Range<usize>,
    values: Vec<Lanes<S>>,
}

impl<'a, S: Simd> Running<'a, S> {
    /// Rows are expected to stay for about `stay` additions.
    #[inline(always)]
    pub fn new(simd: S, query: &'a Query<'a>, axis: &'a Axis, stay: usize) -> Self {
        let channels = query.channels();
        let empty = vec![Lanes::splat(simd, 0.0); axis.len().div_ceil(Lanes::<S>::COUNT)];
        let unused = Factors { row: None, vectors: 0..0, values: Vec::new() };
        let recent = vec![unused; if stay > 2048 { 1 } else { stay.next_power_of_two() } + 1];
        Self { simd, query, axis, nodes: vec![empty; channels.len()], channels, recent }
    }

    /// `row` indexes the query's weights and responses. A `sign` of -1 drops it again.
    #[inline(always)]
    pub fn add(&mut self, x: f64, row: usize, sign: f64) {
        let (slot, weight) =
            (self.shares(x, row), sign * self.axis.unit() * self.query.weight(row));
        let Factors { vectors, values, .. } = &self.recent[slot];
        for (channel, nodes) in self.channels.iter().zip(&mut self.nodes) {
            let amount = Lanes::splat(self.simd, weight * channel.response.map_or(1.0, |y| y[row]));
            for (node, share) in nodes[vectors.clone()].iter_mut().zip(values) {
                *node = share.mul_add(amount, *node);
            }
        }
    }

    /// Writes the sums at `x`, which may be that of a `row`.
    #[inline(always)]
    pub fn read(&mut self, x: f64, row: Option<usize>, sums: &mut [Row], column: usize) {
        let slot = match row {
            Some(row) if self.axis.is_symmetric() => self.shares(x, row),
            _ => {
                let (slot, vectors) = (self.recent.len() - 1, self.vectors(Side::Target, x));
                let values = &mut self.recent[slot].values;
                values.resize(vectors.len(), Lanes::splat(self.simd, 0.0));
                self.axis.exponentials(self.simd, x, vectors.start * Lanes::<S>::COUNT, values);
                self.recent[slot].vectors = vectors;
                slot
            }
        };
        let factors = &self.recent[slot];
        for (channel, nodes) in self.channels.iter().zip(&self.nodes) {
            let rows = &mut sums[channel.sums.clone()];
            match channel.order {
                0..=1 => self.read_channel::<2>(x, factors, nodes, rows, column),
                2 => self.read_channel::<3>(x, factors, nodes, rows, column),
                _ => self.read_channel::<{ MAX_ORDER + 1 }>(x, factors, nodes, rows, column),
            }
        }
    }

    #[inline(always)]
    fn read_channel<const ORDERS: usize>(
        &self,
        x: f64,
        factors: &Factors<S>,
        nodes: &[Lanes<S>],
        rows: &mut [Row],
        column: usize,
    ) {
        let (simd, axis) = (self.simd, self.axis);
        let mut sums = [Lanes::splat(simd, 0.0); ORDERS];
        for (vector, factor) in factors.vectors.clone().zip(&factors.values) {
            let difference = axis.nodes(simd, vector * Lanes::<S>::COUNT) - Lanes::splat(simd, x);
            let offset = axis.offset_and_exponent(simd, difference).0;
            let (mut lower, mut last) = (Lanes::splat(simd, 0.0), nodes[vector] * *factor);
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

    /// Where in `recent` the row's shares now are.
    #[inline(always)]
    fn shares(&mut self, x: f64, row: usize) -> usize {
        let slot = row & (self.recent.len() - 2);
        if self.recent[slot].row != Some(row) {
            let (vectors, own) = (self.vectors(Side::Source, x), &mut self.recent[slot]);
            own.values.resize(vectors.len(), Lanes::splat(self.simd, 0.0));
            self.axis.shares(self.simd, x, vectors.start * Lanes::<S>::COUNT, &mut own.values);
            (own.row, own.vectors) = (Some(row), vectors);
        }
        slot
    }

    #[inline(always)]
    fn vectors(&self, side: Side, x: f64) -> Range<usize> {
        let nodes = self.axis.window(side, x, x);
        nodes.start / Lanes::<S>::COUNT..nodes.end.div_ceil(Lanes::<S>::COUNT)
    }
}
