//! The moments of each source box, and their translation to the centre of a target box.
//!
//! With `s` a row's distance in bandwidths from the target box's centre and `t` a target's,
//! `exp(-(s - t)²/2) = exp(-t²/2) Σ_m t^m/m! · s^m exp(-s²/2)`. So every local moment in the box is
//! a short series in `t` whose coefficients are `A_m = Σ_rows s^m exp(-s²/2)`, and the same with y.

use std::ops::Range;

use rayon::prelude::*;

use super::boxes::AxisBox;
use super::{chunks, reach};
use crate::context::Context;
use crate::simd::{INVERSE_FACTORIALS, Lanes, Mask, Simd, WithSimd};
use crate::smooth::basis::MAX_DEGREE;
use crate::smooth::sample::Query;

/// Terms of the series in `t`.
pub(super) const ORDER: usize = 16;
/// The moment `Σ w s^a` is the `a`th derivative of the series, which takes `a` more coefficients.
const COEFFICIENTS: usize = ORDER + 2 * MAX_DEGREE;
const ROWS_PER_TASK: usize = 4096;

/// Coefficients for the constant and for y.
type Pair = [[f64; COEFFICIENTS]; 2];

pub(super) struct Expansion {
    pub coefficients: Pair,
    /// A bound on what the series and its reach leave out of any moment.
    pub truncation: f64,
}

pub(super) struct SourceBoxes {
    centres: Vec<f64>,
    radii: Vec<f64>,
    /// `Σ r^l exp(-r²/2)` about each centre: a row for each power and series, a column for each box.
    moments: Vec<f64>,
    inverse_bandwidth: f64,
    rows: usize,
}

impl SourceBoxes {
    pub fn new(query: &Query, boxes: &[AxisBox], context: &Context) -> Self {
        let (x, y) = (query.sample.points.x.column(0), &query.sample.y);
        let inverse_bandwidth = query.inverse_bandwidth[0];
        let box_moments = |source: &AxisBox| {
            let sum = |rows: Range<usize>| {
                let (x, y) = (&x[rows.clone()], &y[rows]);
                context.width.run(PowerSums { x, y, centre: source.centre, inverse_bandwidth })
            };
            if source.points.len() <= ROWS_PER_TASK {
                return with_gaussian_weight(sum(source.points.clone()));
            }
            let tasks: Vec<_> = chunks(source.points.clone(), ROWS_PER_TASK).collect();
            let parts: Vec<Pair> = tasks.into_par_iter().map(sum).collect();
            let total = |series: usize| {
                std::array::from_fn(|power| parts.iter().map(|part| part[series][power]).sum())
            };
            with_gaussian_weight([total(0), total(1)])
        };
        let boxes_per_task = (boxes.len() * ROWS_PER_TASK / x.len()).max(1);
        let by_box: Vec<Pair> =
            boxes.par_iter().with_min_len(boxes_per_task).map(box_moments).collect();
        let moments = (0..2 * COEFFICIENTS)
            .flat_map(|row| by_box.iter().map(move |pair| pair.as_flattened()[row]));
        Self {
            centres: boxes.iter().map(|source| source.centre).collect(),
            radii: boxes.iter().map(|source| source.radius).collect(),
            moments: moments.collect(),
            inverse_bandwidth,
            rows: x.len(),
        }
    }

    /// The series about the centre of `target`, from all boxes within reach: one box to a lane.
    #[inline(always)]
    pub fn expand_about<S: Simd>(&self, simd: S, target: &AxisBox) -> Expansion {
        // A tight box has little variance of its own, so fainter neighbours matter to its slope.
        let beyond_reach = 1e-16 * target.radius.max(1e-6).powi(2);
        let distance =
            (reach(self.rows, beyond_reach) + 0.5 + target.radius) / self.inverse_bandwidth;
        let first = self.centres.partition_point(|centre| target.centre - centre > distance);
        let end = self.centres.partition_point(|centre| centre - target.centre <= distance);

        let zero = Lanes::splat(simd, 0.0);
        let mut totals = [[zero; COEFFICIENTS]; 2];
        let mut remainder = zero;
        for start in (first..end).step_by(Lanes::<S>::COUNT) {
            let in_reach = Mask::first(simd, end - start);
            let offset =
                Lanes::load(simd, &self.centres[start..]) - Lanes::splat(simd, target.centre);
            let offset = in_reach.keep(offset * Lanes::splat(simd, self.inverse_bandwidth));
            let weight = in_reach.keep((offset * offset * Lanes::splat(simd, -0.5)).exp());

            // With s = offset + r, exp(-s²/2) = exp(-offset²/2) exp(-offset r) exp(-r²/2).
            let mut tilt = [weight; COEFFICIENTS];
            let mut power = weight;
            for l in 1..COEFFICIENTS {
                power = power * (zero - offset);
                tilt[l] = power * Lanes::splat(simd, INVERSE_FACTORIALS[l]);
            }
            for (series, total) in totals.iter_mut().enumerate() {
                let mut moments = [zero; COEFFICIENTS];
                for l in 0..COEFFICIENTS {
                    let row = (series * COEFFICIENTS + l) * self.centres.len();
                    moments[l] = Lanes::load(simd, &self.moments[row + start..]);
                }
                add_translated(simd, total, &moments, &tilt, offset);
            }
            let mass = weight * Lanes::load(simd, &self.moments[start..]);
            let radius = Lanes::load(simd, &self.radii[start..]);
            remainder = mass
                .mul_add(relative_remainder(simd, offset.abs(), radius, target.radius), remainder);
        }

        let mut coefficients = [[0.0; COEFFICIENTS]; 2];
        for (coefficient, total) in
            coefficients.as_flattened_mut().iter_mut().zip(totals.as_flattened())
        {
            *coefficient = total.sum();
        }
        Expansion { coefficients, truncation: beyond_reach + remainder.sum() }
    }
}

/// Calls `$step` with each index as a constant, which lets the compiler unroll triangular loops.
macro_rules! for_each_coefficient {
    ($index:ident => $step:block) => {
        for_each_coefficient!($index => $step; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17);
        const { assert!(COEFFICIENTS == 18) };
    };
    ($index:ident => $step:block; $($value:literal)*) => {$({
        let $index: usize = $value;
        $step
    })*};
}

#[inline(always)]
fn add_translated<S: Simd>(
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

/// The first omitted terms of the two series, as a share of a source box's weight.
#[inline(always)]
fn relative_remainder<S: Simd>(
    simd: S,
    offset: Lanes<S>,
    radius: Lanes<S>,
    target_radius: f64,
) -> Lanes<S> {
    let target_radius = Lanes::splat(simd, target_radius);
    let farthest = offset + radius;
    let target_side = (farthest * target_radius).powi(ORDER as u32)
        * Lanes::splat(simd, INVERSE_FACTORIALS[ORDER]);
    let source_side = ((offset + target_radius) * radius).powi(COEFFICIENTS as u32)
        * Lanes::splat(simd, INVERSE_FACTORIALS[COEFFICIENTS]);
    (target_side + source_side) * farthest.mul_add(farthest, Lanes::splat(simd, 1.0))
}

/// Turns `Σ r^l` into `Σ r^l exp(-r²/2)`, which spares an exponential for each row.
fn with_gaussian_weight(power_sums: Pair) -> Pair {
    let mut weighted = power_sums;
    let mut sign_and_half = 1.0;
    for k in 1..COEFFICIENTS / 2 {
        sign_and_half *= -0.5;
        for (weighted, sums) in weighted.iter_mut().zip(&power_sums) {
            for (moment, sum) in weighted.iter_mut().zip(&sums[2 * k..]) {
                *moment += sign_and_half * INVERSE_FACTORIALS[k] * sum;
            }
        }
    }
    weighted
}

struct PowerSums<'a> {
    x: &'a [f64],
    y: &'a [f64],
    centre: f64,
    inverse_bandwidth: f64,
}

impl WithSimd for PowerSums<'_> {
    type Output = Pair;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Pair {
        let mut totals = [[Lanes::splat(simd, 0.0); COEFFICIENTS]; 2];
        for start in (0..self.x.len()).step_by(Lanes::<S>::COUNT) {
            let present = Mask::first(simd, self.x.len() - start);
            let r = Lanes::load(simd, &self.x[start..]) - Lanes::splat(simd, self.centre);
            let r = present.keep(r * Lanes::splat(simd, self.inverse_bandwidth));
            let y = Lanes::load(simd, &self.y[start..]);
            let mut power = present.keep(Lanes::splat(simd, 1.0));
            for l in 0..COEFFICIENTS {
                totals[0][l] = totals[0][l] + power;
                totals[1][l] = power.mul_add(y, totals[1][l]);
                power = power * r;
            }
        }
        let mut sums = [[0.0; COEFFICIENTS]; 2];
        for (sum, total) in sums.as_flattened_mut().iter_mut().zip(totals.as_flattened()) {
            *sum = total.sum();
        }
        sums
    }
}
