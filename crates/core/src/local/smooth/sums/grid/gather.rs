//! The moments of a group of targets from the nodes around it, one axis after another.

use std::ops::Range;

use super::nodes::{Footprint, Layout, Plane};
use crate::base::simd::{Lanes, Simd, WithSimd};
use crate::local::smooth::basis::MAX_ORDER;
use crate::local::smooth::query::Query;
use crate::local::smooth::sums::axis::{Axis, Side};
use crate::local::smooth::sums::{Channel, Row, chunks};
use crate::local::smooth::tree::{Group, LEAF};

/// One number for each of `V` vectors of targets.
type Targets<S, const V: usize> = [Lanes<S>; V];

pub(super) struct Gather<'a> {
    pub query: &'a Query<'a>,
    pub layout: &'a Layout,
    pub planes: &'a [Vec<Plane>],
    /// Their sums go in consecutive columns.
    pub groups: &'a [Group],
    pub sums: &'a mut [Row],
}

impl WithSimd for Gather<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        if 4 * Lanes::<S>::COUNT > LEAF { self.all::<S, 2>(simd) } else { self.all::<S, 4>(simd) }
    }
}

impl Gather<'_> {
    #[inline(always)]
    fn all<S: Simd, const V: usize>(self, simd: S) {
        let Self { query, layout, planes, groups, sums } = self;
        let mut factors = Factors::<S, V>::new(simd, query, layout);
        let (channels, mut column) = (query.channels(), 0);
        for group in groups {
            let footprint = layout.footprint(Side::Target, &group.bounds);
            for targets in chunks(group.points.clone(), V * Lanes::<S>::COUNT) {
                for (a, axis) in layout.axes.iter().enumerate() {
                    let x = query.targets.x.get(layout.regressors[a]);
                    let x = x.map_or(&[][..], |x| &x[targets.clone()]);
                    factors.measure(a, axis, x, footprint.nodes[a].clone());
                }
                for (index, channel) in channels.iter().enumerate() {
                    factors.gather(planes, index, channel, &footprint);
                    for (row, totals) in sums[channel.sums.clone()].iter_mut().zip(&factors.totals)
                    {
                        for v in 0..V {
                            totals[v].store(&mut row[column + v * Lanes::<S>::COUNT..]);
                        }
                    }
                }
                column += targets.len();
            }
        }
    }
}

struct Factors<S: Simd, const V: usize> {
    simd: S,
    /// For each axis and node, the factor of each of its `orders`.
    tables: [Vec<Targets<S, V>>; 3],
    orders: [usize; 3],
    /// Of each moment, on each axis of the layout.
    exponents: Vec<[usize; 3]>,
    /// The sums over one plane, by the order across its lines and along them.
    in_plane: [[Targets<S, V>; MAX_ORDER + 1]; MAX_ORDER + 1],
    totals: Vec<Targets<S, V>>,
}

impl<S: Simd, const V: usize> Factors<S, V> {
    #[inline(always)]
    fn new(simd: S, query: &Query, layout: &Layout) -> Self {
        let (basis, order) = (query.basis, query.highest_order());
        let monomials = basis.monomials_up_to(order).iter();
        Self {
            simd,
            tables: Default::default(),
            orders: layout
                .regressors
                .map(|regressor| if regressor < basis.axes { order + 1 } else { 1 }),
            exponents: monomials.map(|m| layout.regressors.map(|r| m.exponents[r])).collect(),
            in_plane: [[[Lanes::splat(simd, 0.0); V]; MAX_ORDER + 1]; MAX_ORDER + 1],
            totals: Vec::new(),
        }
    }

    #[inline(always)]
    fn measure(&mut self, a: usize, axis: &Axis, x: &[f64], nodes: Range<usize>) {
        let (simd, zero) = (self.simd, [Lanes::splat(self.simd, 0.0); V]);
        let mut at = zero;
        for v in 0..V {
            at[v] = Lanes::load(simd, x.get(v * Lanes::<S>::COUNT..).unwrap_or(&[]));
        }
        self.tables[a].resize(nodes.len() * self.orders[a], zero);
        for (factors, node) in self.tables[a].chunks_exact_mut(self.orders[a]).zip(nodes) {
            let (mut offsets, mut exponents) = (zero, zero);
            for v in 0..V {
                let difference = Lanes::splat(simd, axis.node(node)) - at[v];
                (offsets[v], exponents[v]) = axis.offset_and_exponent(simd, difference);
            }
            let (mut lower, mut last) = (zero, Lanes::exp_each(exponents));
            for (order, factor) in factors.iter_mut().enumerate() {
                *factor = last;
                for v in 0..V {
                    (lower[v], last[v]) =
                        (last[v], axis.next_order(simd, offsets[v], order, [lower[v], last[v]]));
                }
            }
        }
    }

    /// Leaves the channel's sums in `totals`.
    #[inline(always)]
    fn gather(
        &mut self,
        planes: &[Vec<Plane>],
        index: usize,
        channel: &Channel,
        footprint: &Footprint,
    ) {
        let (zero, nodes) = ([Lanes::splat(self.simd, 0.0); V], &footprint.nodes);
        self.totals.clear();
        self.totals.resize(channel.sums.len(), zero);
        for (plane, lines) in planes[nodes[0].clone()].iter().enumerate() {
            let lines = &lines[index];
            for stored in lines.stored(&nodes[1]) {
                let (line, values) = (stored - nodes[1].start, &lines.items[stored - lines.first]);
                let part = footprint.part(plane, line);
                let part = values.stored(&(nodes[2].start + part.start..nodes[2].start + part.end));
                if part.is_empty() {
                    continue;
                }
                let values = &values.items[part.start - values.first..][..part.len()];
                let (node, mut from) = (part.start - nodes[2].start, 0);
                while from <= channel.order {
                    from += match channel.order - from {
                        0 => self.add_line::<1>(values, node, line, from..channel.order + 1),
                        1 | 3 => self.add_line::<2>(values, node, line, from..channel.order + 1),
                        _ => self.add_line::<3>(values, node, line, from..channel.order + 1),
                    };
                }
            }
            let factors = &self.tables[0][plane * self.orders[0]..];
            for (total, &[own, across, along]) in self.totals.iter_mut().zip(&self.exponents) {
                for v in 0..V {
                    total[v] = factors[own][v].mul_add(self.in_plane[across][along][v], total[v]);
                }
            }
            for across in 0..self.orders[1].min(channel.order + 1) {
                for along in 0..=channel.order - across {
                    self.in_plane[across][along] = zero;
                }
            }
        }
    }

    /// Adds a line to the first `N` of the `orders` along it, and returns `N`.
    #[inline(always)]
    fn add_line<const N: usize>(
        &mut self,
        values: &[f64],
        node: usize,
        line: usize,
        orders: Range<usize>,
    ) -> usize {
        let mut sums = [[Lanes::splat(self.simd, 0.0); V]; N];
        let (table, stride) = (self.tables[2].as_slice(), self.orders[2]);
        let mut place = node * stride + orders.start;
        for &value in values {
            let (factors, value) = (&table[place..place + N], Lanes::splat(self.simd, value));
            for m in 0..N {
                for v in 0..V {
                    sums[m][v] = factors[m][v].mul_add(value, sums[m][v]);
                }
            }
            place += stride;
        }
        let factors = &self.tables[1][line * self.orders[1]..][..self.orders[1]];
        for m in 0..N {
            let along = orders.start + m;
            for (totals, factor) in self.in_plane.iter_mut().zip(factors).take(orders.end - along) {
                for v in 0..V {
                    totals[along][v] = factor[v].mul_add(sums[m][v], totals[along][v]);
                }
            }
        }
        N
    }
}
