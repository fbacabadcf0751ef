//! The moments of each source box, and their translation to the centre of a target box.
//!
//! With `s` a row's distance in bandwidths from the target box's centre and `t` a target's,
//! `exp(-(s - t)²/2) = exp(-t²/2) Σ_m t^m/m! · s^m exp(-s²/2)`. So every local moment in the box is
//! a short series in `t` whose coefficients are `A_m = Σ_rows s^m exp(-s²/2)`, and the same with y.

use rayon::prelude::*;

use super::boxes::AxisBox;
use super::powers::{ROWS_PER_TASK, power_sums};
use crate::base::simd::{INVERSE_FACTORIALS, Lanes, Mask, Simd};
use crate::local::smooth::basis::MAX_ORDER;
use crate::local::smooth::query::Query;

/// Terms of the series in `t`.
pub(super) const TERMS: usize = 16;

/// For each term of the basis, a bound on what the series and its reach leave out of its sums.
pub(super) type Truncation = [f64; MAX_ORDER / 2 + 1];

/// The moment `Σ w s^a` is the `a`th derivative of the series, so `COEFFICIENTS` is `TERMS` plus
/// the highest order of a moment.
pub(super) struct SourceBoxes<'a, const COEFFICIENTS: usize> {
    query: &'a Query<'a>,
    centres: Vec<f64>,
    radii: Vec<f64>,
    /// `Σ r^l exp(-r²/2)` about each centre: a row for each channel and power, a column for each box.
    moments: Vec<f64>,
}

impl<'a, const COEFFICIENTS: usize> SourceBoxes<'a, COEFFICIENTS> {
    pub fn new(query: &'a Query<'a>, boxes: &[AxisBox]) -> Self {
        let channels = query.channels();
        let box_moments = |index: usize| {
            let source = &boxes[index / channels.len()];
            let response = channels[index % channels.len()].response;
            with_gaussian_weight(power_sums(query, response, source.points.clone(), source.centre))
        };
        let count = boxes.len() * channels.len();
        let per_task = (count * ROWS_PER_TASK / query.sources().len()).max(1);
        let by_box: Vec<[f64; COEFFICIENTS]> =
            (0..count).into_par_iter().with_min_len(per_task).map(box_moments).collect();
        let (flat, rows) = (by_box.as_flattened(), channels.len() * COEFFICIENTS);
        Self {
            query,
            centres: boxes.iter().map(|source| source.centre).collect(),
            radii: boxes.iter().map(|source| source.radius).collect(),
            moments: (0..rows).flat_map(|row| flat[row..].iter().step_by(rows).copied()).collect(),
        }
    }

    /// Writes each channel's series about the centre of `target`, from all boxes within reach:
    /// one box to a lane.
    #[inline(always)]
    pub fn expand_about<S: Simd>(
        &self,
        simd: S,
        target: &AxisBox,
        totals: &mut [[Lanes<S>; COEFFICIENTS]],
    ) -> Truncation {
        let inverse_bandwidth = self.query.window.inverse_bandwidth[0];
        // A tight box has little variance of its own, so fainter neighbours matter to its slope.
        let beyond_reach = 1e-16 * target.radius.max(1e-6).powi(2);
        let distance = (self.query.reach(beyond_reach) + 0.5 + target.radius) / inverse_bandwidth;
        let first = self.centres.partition_point(|centre| target.centre - centre > distance);
        let end = self.centres.partition_point(|centre| centre - target.centre <= distance);

        let zero = Lanes::splat(simd, 0.0);
        totals.fill([zero; COEFFICIENTS]);
        let mut remainders = [zero; MAX_ORDER / 2 + 1];
        for start in (first..end).step_by(Lanes::<S>::COUNT) {
            let in_reach = Mask::first(simd, end - start);
            let offset =
                Lanes::load(simd, &self.centres[start..]) - Lanes::splat(simd, target.centre);
            let offset = in_reach.keep(offset * Lanes::splat(simd, inverse_bandwidth));
            let weight = in_reach.keep((offset * offset * Lanes::splat(simd, -0.5)).exp());

            // With s = offset + r, exp(-s²/2) = exp(-offset²/2) exp(-offset r) exp(-r²/2).
            let mut tilt = [weight; COEFFICIENTS];
            let mut power = weight;
            for l in 1..COEFFICIENTS {
                power = power * (zero - offset);
                tilt[l] = power * Lanes::splat(simd, INVERSE_FACTORIALS[l]);
            }
            for (channel, total) in totals.iter_mut().enumerate() {
                let mut moments = [zero; COEFFICIENTS];
                for l in 0..COEFFICIENTS {
                    let row = (channel * COEFFICIENTS + l) * self.centres.len();
                    moments[l] = Lanes::load(simd, &self.moments[row + start..]);
                }
                add_translated(simd, total, &moments, &tilt, offset);
            }
            let mass = weight * Lanes::load(simd, &self.moments[start..]);
            let radius = Lanes::load(simd, &self.radii[start..]);
            let farthest = offset.abs() + radius;
            let mut omitted = mass * Self::first_omitted(simd, offset.abs(), radius, target.radius);
            for remainder in &mut remainders[..=self.query.basis.degree] {
                *remainder = *remainder + omitted;
                omitted = (farthest * farthest).mul_add(omitted, omitted);
            }
        }
        let mut truncation = [beyond_reach; MAX_ORDER / 2 + 1];
        for term in 0..=self.query.basis.degree {
            truncation[term] += remainders[term].sum();
        }
        truncation
    }

    /// The first omitted terms of the two series, as a share of a source box's weight.
    #[inline(always)]
    fn first_omitted<S: Simd>(
        simd: S,
        offset: Lanes<S>,
        radius: Lanes<S>,
        target_radius: f64,
    ) -> Lanes<S> {
        let target_radius = Lanes::splat(simd, target_radius);
        let target_side = ((offset + radius) * target_radius).powi(TERMS as u32)
            * Lanes::splat(simd, INVERSE_FACTORIALS[TERMS]);
        let source_side = ((offset + target_radius) * radius).powi(COEFFICIENTS as u32)
            * Lanes::splat(simd, INVERSE_FACTORIALS[COEFFICIENTS]);
        target_side + source_side
    }
}

/// Calls `$step` with each index as a constant, which lets the compiler unroll triangular loops.
macro_rules! for_each_coefficient {
    ($index:ident => $step:block) => {
        for_each_coefficient!($index => $step;
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23);
        const { assert!(COEFFICIENTS <= 24) };
    };
    ($index:ident => $step:block; $($value:literal)*) => {$(
        let $index: usize = $value;
        if $index < COEFFICIENTS $step
    )*};
}

#[inline(always)]
fn add_translated<S: Simd, const COEFFICIENTS: usize>(
    simd: S,
    total: &mut [Lanes<S>; COEFFICIENTS],
    moments: &[Lanes<S>; COEFFICIENTS],
    tilt: &[Lanes<S>; COEFFICIENTS],
    offset: Lanes<S>,
) {
    // Entry i starts as Σ r^i exp(-s²/2). Each round below multiplies the summand by s = offset + r.
    let mut tilted = [Lanes::splat(simd, 0.0); COEFFICIENTS];
    for_each_coefficient!(l => {
        for i in 0..COEFFICIENTS - l {
            tilted[i] = tilt[l].mul_add(moments[i + l], tilted[i]);
        }
    });
    for_each_coefficient!(m => {
        total[m] = total[m] + tilted[0];
        for i in 0..COEFFICIENTS - 1 - m {
            tilted[i] = offset.mul_add(tilted[i], tilted[i + 1]);
        }
    });
}

/// Turns `Σ r^l` into `Σ r^l exp(-r²/2)`, which spares an exponential for each row.
fn with_gaussian_weight<const COEFFICIENTS: usize>(
    power_sums: [f64; COEFFICIENTS],
) -> [f64; COEFFICIENTS] {
    let mut weighted = power_sums;
    let mut sign_and_half = 1.0;
    for k in 1..COEFFICIENTS / 2 {
        sign_and_half *= -0.5;
        for (moment, sum) in weighted.iter_mut().zip(&power_sums[2 * k..]) {
            *moment += sign_and_half * INVERSE_FACTORIALS[k] * sum;
        }
    }
    weighted
}
