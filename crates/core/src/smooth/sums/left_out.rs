//! Takes left-out rows off sums over all rows. The error scale stays that of the larger sums.

use std::ops::Range;

use rayon::prelude::*;

use super::pairs::{Keep, PairSums};
use super::{BLOCK, EMPTY_ROW, Moments, chunks};
use crate::context::Context;
use crate::error::Result;
use crate::simd::{Lanes, MAX_LANES, Simd, WithSimd};
use crate::smooth::query::{LeftOut, Query};

pub(super) enum Subtraction {
    Nothing,
    OwnRow,
    /// The sums over each row's block, one row after another.
    Blocks(Vec<f64>),
}

impl Subtraction {
    pub fn applies(query: &Query) -> bool {
        match query.left_out {
            LeftOut::Nothing | LeftOut::OWN_ROW => true,
            LeftOut::Block(_) | LeftOut::Unit => query.is_at_sources(),
            LeftOut::FromEarlier(_) | LeftOut::Later => false,
        }
    }

    pub fn cost(query: &Query) -> f64 {
        if matches!(query.left_out, LeftOut::Nothing | LeftOut::OWN_ROW) || !Self::applies(query) {
            return 0.0;
        }
        let probes = query.targets.spread(16);
        let rows = probes.iter().map(|&target| query.left_out_keys(target).len() + MAX_LANES);
        rows.sum::<usize>() as f64 * query.targets.len() as f64 / probes.len() as f64
    }

    pub fn new(query: &Query, context: &Context) -> Result<Self> {
        match query.left_out {
            LeftOut::Nothing => return Ok(Self::Nothing),
            LeftOut::OWN_ROW => return Ok(Self::OwnRow),
            _ => {}
        }
        // In time order a block is a run of neighbours, which targets side by side share.
        let points = query.sources();
        let unsort = |values: &[f64]| points.unsort(values.iter().copied());
        let weights = query.weights.map(unsort);
        let responses: Vec<Vec<f64>> = query.responses.iter().map(|y| unsort(y)).collect();
        let in_time = Query {
            targets: query.sample.in_time(),
            weights: weights.as_deref(),
            responses: &responses.iter().map(Vec::as_slice).collect::<Vec<_>>(),
            ..*query
        };
        let mut sums = vec![0.0; points.len() * query.sum_count()];
        sums.par_chunks_mut(BLOCK * query.sum_count()).enumerate().try_for_each(
            |(task, sums)| {
                context.checkpoint()?;
                let rows = task * BLOCK..task * BLOCK + sums.len() / query.sum_count();
                context.width.run(BlockSums { query: &in_time, rows, sums });
                Ok(())
            },
        )?;
        Ok(Self::Blocks(sums))
    }

    pub fn apply(&self, query: &Query, moments: &mut Moments) {
        match self {
            Self::Nothing => {}
            Self::OwnRow => add_own_rows(query, moments, -1.0),
            Self::Blocks(blocks) => {
                let count = moments.sums.len();
                for (column, &target) in moments.targets.iter().enumerate() {
                    let block = &blocks[query.targets.rows[target] * count..];
                    for (row, sum) in moments.sums.iter_mut().zip(block) {
                        row[column] -= sum;
                    }
                }
            }
        }
    }
}

/// A target's own row has offset zero, so it is in the sums of order zero alone.
pub(super) fn add_own_rows(query: &Query, moments: &mut Moments, sign: f64) {
    let own: &[usize] = match query.is_at_sources() {
        true => &moments.targets,
        false => &moments
            .targets
            .iter()
            .map(|&t| query.sample.positions()[query.targets.rows[t]])
            .collect::<Vec<_>>(),
    };
    for (sum, &source) in moments.sums[0].iter_mut().zip(own) {
        *sum += sign * query.weight(source);
    }
    for (index, response) in query.responses.iter().enumerate() {
        let sums = &mut moments.sums[query.response_sums(index).start];
        for (sum, &source) in sums.iter_mut().zip(own) {
            *sum += sign * query.weight(source) * response[source];
        }
    }
    if sign > 0.0 {
        for (scale, &source) in moments.error_scale[0].iter_mut().zip(own) {
            *scale += query.weight(source);
        }
    }
}

struct BlockSums<'a> {
    query: &'a Query<'a>,
    rows: Range<usize>,
    sums: &'a mut [f64],
}

impl WithSimd for BlockSums<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let query = self.query;
        let mut pairs = PairSums::<S, 1>::new(simd, query, query.targets);
        let mut by_sum = vec![EMPTY_ROW; query.sum_count()];
        for targets in chunks(self.rows.clone(), Lanes::<S>::COUNT) {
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
            pairs.store(&mut by_sum, targets.start - self.rows.start);
        }
        for (column, sums) in self.sums.chunks_mut(by_sum.len()).enumerate() {
            for (sum, row) in sums.iter_mut().zip(&by_sum) {
                *sum = row[column];
            }
        }
    }
}
