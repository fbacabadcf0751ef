//! The inner loop of direct sums: a run of sources against a vector of targets.

use std::ops::Range;

use super::{Channel, Row, chunks};
use crate::base::simd::{BATCH, Lanes, MAX_LANES, Simd, exp_in_place};
use crate::local::smooth::basis::{MAX_MOMENTS, Monomial, monomial_count, monomials};
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;

/// Which of the sources in a run count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    All,
    Usable,
    LeftOut,
}

/// A vector of targets, and their sums so far.
pub(super) struct PairSums<'a, S: Simd, const AXES: usize> {
    simd: S,
    query: &'a Query<'a>,
    sources: &'a Points,
    channels: Vec<Channel<'a>>,
    targets: Range<usize>,
    at: [Lanes<S>; AXES],
    sums: Vec<Lanes<S>>,
    /// `Σ |w|`, kept only for a signed kernel.
    pub absolute_weight: Lanes<S>,
    offsets: [[Lanes<S>; AXES]; BATCH],
    weights: [Lanes<S>; BATCH],
    weighted: [Lanes<S>; MAX_MOMENTS],
}

impl<'a, S: Simd, const AXES: usize> PairSums<'a, S, AXES> {
    const MONOMIALS: &'static [Monomial; MAX_MOMENTS] = &monomials(AXES);

    /// `sources` are the sample's points, in the order of the query's weights and responses.
    #[inline(always)]
    pub fn new(simd: S, query: &'a Query<'a>, sources: &'a Points) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self {
            simd,
            query,
            sources,
            channels: query.channels(),
            targets: 0..0,
            at: [zero; AXES],
            sums: vec![zero; query.sum_count()],
            absolute_weight: zero,
            offsets: [[zero; AXES]; BATCH],
            weights: [zero; BATCH],
            weighted: [zero; MAX_MOMENTS],
        }
    }

    #[inline(always)]
    pub fn start(&mut self, targets: Range<usize>) {
        for axis in 0..AXES {
            self.at[axis] = Lanes::load(self.simd, &self.query.targets.x[axis][targets.start..]);
        }
        self.targets = targets;
        self.absolute_weight = Lanes::splat(self.simd, 0.0);
        self.sums.fill(self.absolute_weight);
    }

    #[inline(always)]
    pub fn store(&self, rows: &mut [Row], columns: Range<usize>) {
        for (row, sum) in rows.iter_mut().zip(&self.sums) {
            sum.store(&mut row[columns.clone()]);
        }
    }

    /// Several short loops over a batch keep the processor busier than one long one.
    #[inline(always)]
    pub fn add(&mut self, sources: Range<usize>, keep: Keep) {
        let (mut first, mut end) = ([0.0; MAX_LANES], [0.0; MAX_LANES]);
        for (lane, target) in self.targets.clone().enumerate().filter(|_| keep != Keep::All) {
            let keys = self.query.left_out_keys(target);
            (first[lane], end[lane]) = (keys.start as f64 - 0.5, keys.end as f64 - 0.5);
        }
        let left_out = [Lanes::load(self.simd, &first), Lanes::load(self.simd, &end)];
        for batch in chunks(sources, BATCH) {
            self.measure(batch.clone());
            self.weigh(batch.clone());
            if keep != Keep::All {
                self.mask(batch.clone(), left_out, keep);
            }
            if self.query.window.kernel.is_signed() {
                for weight in &self.weights[..batch.len()] {
                    self.absolute_weight = self.absolute_weight + weight.abs();
                }
            }
            for index in 0..self.channels.len() {
                match self.channels[index].order {
                    0 => self.accumulate::<1>(index, batch.clone(), 0),
                    1 => self.accumulate::<4>(index, batch.clone(), 1),
                    2 => self.accumulate::<10>(index, batch.clone(), 2),
                    3 if AXES == 1 => self.accumulate::<4>(index, batch.clone(), 3),
                    4 if AXES == 1 => self.accumulate::<5>(index, batch.clone(), 4),
                    6 if AXES == 1 => self.accumulate::<7>(index, batch.clone(), 6),
                    _ => self.accumulate_many(index, batch.clone()),
                }
            }
        }
    }

    /// Leaves the offsets, and in place of the weights the Gaussian's exponents.
    #[inline(always)]
    fn measure(&mut self, batch: Range<usize>) {
        let simd = self.simd;
        let (mut x, mut scale) = ([&[][..]; AXES], self.at);
        for axis in 0..AXES {
            x[axis] = &self.sources.x[axis][batch.clone()];
            scale[axis] = Lanes::splat(simd, self.query.window.inverse_bandwidth[axis]);
        }
        let factor =
            Lanes::splat(simd, if self.query.window.kernel.is_compact() { 0.0 } else { -0.5 });
        let at = self.at;
        for source in 0..batch.len().min(BATCH) {
            let mut distance = Lanes::splat(simd, 0.0);
            for axis in 0..AXES {
                let u = (Lanes::splat(simd, x[axis][source]) - at[axis]) * scale[axis];
                distance = u.mul_add(u, distance);
                self.offsets[source][axis] = u;
            }
            self.weights[source] = distance * factor;
        }
    }

    #[inline(always)]
    fn weigh(&mut self, batch: Range<usize>) {
        let (simd, query, window) = (self.simd, self.query, self.query.window);
        for (column, penalty) in window.penalties.iter().enumerate() {
            let at = Lanes::load(simd, &query.targets.discrete[column][self.targets.start..]);
            let (rate, cap) = (Lanes::splat(simd, -penalty.rate), Lanes::splat(simd, penalty.cap));
            let levels = &self.sources.discrete[column][batch.clone()];
            for (exponent, &level) in self.weights.iter_mut().zip(levels) {
                *exponent =
                    (Lanes::splat(simd, level) - at).abs().min(cap).mul_add(rate, *exponent);
            }
        }
        if window.kernel.is_compact() && window.penalties.is_empty() {
            self.weights = [Lanes::splat(simd, 1.0); BATCH];
        } else {
            exp_in_place(&mut self.weights, batch.len());
        }
        if window.kernel.is_compact() {
            for (weight, offset) in self.weights.iter_mut().zip(&self.offsets).take(batch.len()) {
                for &u in offset {
                    let factor = window.kernel.weights(simd, u);
                    *weight = *weight * if window.squared { factor * factor } else { factor };
                }
            }
        }
        if let Some(own) = query.weights {
            for (weight, &own) in self.weights.iter_mut().zip(&own[batch]) {
                *weight = *weight * Lanes::splat(simd, own);
            }
        }
    }

    #[inline(always)]
    fn mask(&mut self, batch: Range<usize>, [first, end]: [Lanes<S>; 2], keep: Keep) {
        let zero = Lanes::splat(self.simd, 0.0);
        for (weight, &key) in self.weights.iter_mut().zip(&self.query.keys(self.sources)[batch]) {
            let key = Lanes::splat(self.simd, key as i64 as f64);
            let left_out = first.below(key) & key.below(end);
            *weight = match keep {
                Keep::LeftOut => left_out.keep(*weight),
                _ => left_out.select(zero, *weight),
            };
        }
    }

    /// With a constant `order`, whose moments fit in `ROOM`, the sums stay in registers.
    #[inline(always)]
    fn accumulate<const ROOM: usize>(&mut self, channel: usize, batch: Range<usize>, order: usize) {
        let Channel { response, sums: place, .. } = &self.channels[channel];
        let count = monomial_count(AXES, order);
        let mut sums = [Lanes::splat(self.simd, 0.0); ROOM];
        let (length, response) = (batch.len().min(BATCH), response.map(|y| &y[batch]));
        for source in 0..length {
            let mut weighted = [self.weights[source]; ROOM];
            if let Some(y) = response {
                weighted[0] = weighted[0] * Lanes::splat(self.simd, y[source]);
            }
            sums[0] = sums[0] + weighted[0];
            for m in 1..count {
                let Monomial { parent, axis, .. } = Self::MONOMIALS[m];
                weighted[m] = weighted[parent] * self.offsets[source][axis];
                sums[m] = weighted[parent].mul_add(self.offsets[source][axis], sums[m]);
            }
        }
        let totals = &mut self.sums[place.start..][..count];
        for m in 0..count {
            totals[m] = totals[m] + sums[m];
        }
    }

    /// For higher orders, whose sums are too many for the registers.
    #[inline(always)]
    fn accumulate_many(&mut self, channel: usize, batch: Range<usize>) {
        let Channel { response, sums: place, .. } = &self.channels[channel];
        let (totals, weighted) = (&mut self.sums[place.clone()], &mut self.weighted);
        for (source, row) in batch.enumerate() {
            let y = response.map_or(1.0, |y| y[row]);
            weighted[0] = self.weights[source] * Lanes::splat(self.simd, y);
            totals[0] = totals[0] + weighted[0];
            for m in 1..totals.len().min(MAX_MOMENTS) {
                let Monomial { parent, axis, .. } = Self::MONOMIALS[m];
                weighted[m] = weighted[parent] * self.offsets[source][axis];
                totals[m] = totals[m] + weighted[m];
            }
        }
    }
}
