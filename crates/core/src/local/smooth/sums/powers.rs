//! Sums of the powers of the rows' offsets from a centre, in bandwidths.

use std::ops::Range;

use rayon::prelude::*;

use super::chunks;
use crate::base::job;
use crate::base::simd::{Lanes, Mask, Simd, WithSimd};
use crate::local::smooth::query::Query;

pub(super) const ROWS_PER_TASK: usize = 4096;

pub(super) fn power_sums<const POWERS: usize>(
    query: &Query,
    response: Option<&[f64]>,
    rows: Range<usize>,
    centre: f64,
) -> [f64; POWERS] {
    let sum = |rows: Range<usize>| job::width().run(PowerSums { query, response, rows, centre });
    if rows.len() <= ROWS_PER_TASK {
        return sum(rows);
    }
    let tasks: Vec<_> = chunks(rows, ROWS_PER_TASK).collect();
    let parts: Vec<[f64; POWERS]> = tasks.into_par_iter().map(sum).collect();
    std::array::from_fn(|l| parts.iter().map(|part| part[l]).sum())
}

struct PowerSums<'a, const POWERS: usize> {
    query: &'a Query<'a>,
    response: Option<&'a [f64]>,
    rows: Range<usize>,
    centre: f64,
}

impl<const POWERS: usize> WithSimd for PowerSums<'_, POWERS> {
    type Output = [f64; POWERS];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        // Every third power, times 1, r or r², takes a third of the multiplications.
        const STRIDE: usize = 3;
        let x = &self.query.sources().x[0];
        let scale = Lanes::splat(simd, self.query.window.inverse_bandwidth[0]);
        let mut totals = [Lanes::splat(simd, 0.0); POWERS];
        for start in self.rows.clone().step_by(Lanes::<S>::COUNT) {
            let present = Mask::first(simd, self.rows.end - start);
            let r = Lanes::load(simd, &x[start..]) - Lanes::splat(simd, self.centre);
            let r = present.keep(r * scale);
            let mut power = present.keep(Lanes::splat(simd, 1.0));
            if let Some(weights) = self.query.weights {
                power = power * Lanes::load(simd, &weights[start..]);
            }
            if let Some(response) = self.response {
                power = power * Lanes::load(simd, &response[start..]);
            }
            let (square, cube) = (r * r, r * r * r);
            for totals in totals.as_chunks_mut::<STRIDE>().0 {
                totals[0] = totals[0] + power;
                totals[1] = power.mul_add(r, totals[1]);
                totals[2] = power.mul_add(square, totals[2]);
                power = power * cube;
            }
        }
        const { assert!(POWERS.is_multiple_of(STRIDE)) };
        let mut sums = [0.0; POWERS];
        for l in 0..POWERS {
            sums[l] = totals[l].sum();
        }
        sums
    }
}
