//! Gaussian sums in one regressor in linear time, from a Taylor series in each box of targets.

use std::ops::Range;

use super::boxes::{AxisBox, cut, into_tasks, shift_origin};
use super::translate::{SourceBoxes, TERMS, Truncation};
use super::{BLOCK, Channel, EMPTY_ROW, MomentSums, Moments, Row, Sink};
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{INVERSE_FACTORIALS, Lanes, Simd, WithSimd};
use crate::local::smooth::basis::MAX_ORDER;
use crate::local::smooth::query::Query;

/// Measured costs, in kernel weights of the direct engine.
const COST_PER_BOX: f64 = 1200.0;
const COST_PER_POINT: f64 = 8.0;

pub(super) struct Series<'a, const COEFFICIENTS: usize> {
    query: &'a Query<'a>,
    sources: SourceBoxes<'a, COEFFICIENTS>,
    /// Each is a few small boxes of targets, or a part of a large one.
    tasks: Vec<Vec<AxisBox>>,
}

/// The engine, unless it does not apply or would cost more than `budget` kernel weights.
pub(super) fn within_budget<'a>(
    query: &'a Query<'a>,
    budget: f64,
) -> Option<Box<dyn MomentSums + 'a>> {
    let window = query.window;
    if !query.is_plain_gaussian() {
        return None;
    }
    let (sources, targets) = (query.sources(), query.targets);
    let per_point = COST_PER_POINT * (sources.len() + targets.len()) as f64;
    let limit = ((budget - per_point) / COST_PER_BOX) as usize;
    let target_boxes = cut(&targets.x[0], window.inverse_bandwidth[0], limit)?;
    let source_boxes = match query.is_at_sources() {
        true => &target_boxes,
        false => &cut(&sources.x[0], window.inverse_bandwidth[0], limit.saturating_mul(8))?,
    };
    let tasks = into_tasks(&target_boxes, |_| 0);
    Some(if query.highest_order() <= 2 {
        let sources = SourceBoxes::<{ TERMS + 2 }>::new(query, source_boxes);
        Box::new(Series { query, sources, tasks })
    } else {
        let sources = SourceBoxes::<{ TERMS + MAX_ORDER }>::new(query, source_boxes);
        Box::new(Series { query, sources, tasks })
    })
}

impl<const COEFFICIENTS: usize> MomentSums for Series<'_, COEFFICIENTS> {
    fn tasks(&self) -> usize {
        self.tasks.len()
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        job::width().run(Task { engine: self, boxes: &self.tasks[task], moments, sink })
    }
}

struct Task<'a, 'b, const COEFFICIENTS: usize> {
    engine: &'a Series<'a, COEFFICIENTS>,
    boxes: &'a [AxisBox],
    moments: &'a mut Moments,
    sink: Sink<'b>,
}

impl<const COEFFICIENTS: usize> WithSimd for Task<'_, '_, COEFFICIENTS> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { engine, boxes, moments, sink } = self;
        let (query, channels) = (engine.query, engine.query.channels());
        let mut totals = vec![[Lanes::splat(simd, 0.0); COEFFICIENTS]; channels.len()];
        let mut polynomials = vec![[0.0; TERMS]; query.sum_count()];
        let mut t = EMPTY_ROW;
        moments.targets.clear();
        for (index, target) in boxes.iter().enumerate() {
            let truncation = engine.sources.expand_about(simd, target, &mut totals);
            differentiate(&totals, &channels, &mut polynomials);
            let mut rest = target.points.clone();
            while !rest.is_empty() {
                let filled = moments.targets.len();
                let taken = rest.start..rest.end.min(rest.start + BLOCK - filled);
                rest.start = taken.end;
                for (t, x) in t[filled..].iter_mut().zip(&query.targets.x[0][taken.clone()]) {
                    *t = (x - target.centre) * query.window.inverse_bandwidth[0];
                }
                moments.targets.extend(taken);
                evaluate(
                    simd,
                    &polynomials,
                    &truncation,
                    &t,
                    filled..moments.targets.len(),
                    moments,
                );
                if moments.targets.len() == BLOCK || (rest.is_empty() && index + 1 == boxes.len()) {
                    centre_on_targets(simd, &t, &channels, moments);
                    sink(moments)?;
                    moments.targets.clear();
                }
            }
        }
        Ok(())
    }
}

/// Each sum as a polynomial in `t`: the moment of order `a` is a channel's `a`th derivative.
#[inline(always)]
fn differentiate<S: Simd, const COEFFICIENTS: usize>(
    totals: &[[Lanes<S>; COEFFICIENTS]],
    channels: &[Channel],
    polynomials: &mut [[f64; TERMS]],
) {
    for (total, channel) in totals.iter().zip(channels) {
        let mut series = [0.0; COEFFICIENTS];
        for m in 0..COEFFICIENTS {
            series[m] = total[m].sum();
        }
        for (order, polynomial) in polynomials[channel.sums.clone()].iter_mut().enumerate() {
            let shifted = &series[order..order + TERMS];
            for m in 0..TERMS {
                polynomial[m] = shifted[m] * INVERSE_FACTORIALS[m];
            }
        }
    }
}

/// Writes the sums about the centre of the box, and their truncation as an error scale.
#[inline(always)]
fn evaluate<S: Simd>(
    simd: S,
    polynomials: &[[f64; TERMS]],
    truncation: &Truncation,
    t: &Row,
    columns: Range<usize>,
    moments: &mut Moments,
) {
    const TOGETHER: usize = 4;
    for (scale, truncation) in moments.error_scale.iter_mut().zip(truncation) {
        scale[columns.clone()].fill(truncation / f64::EPSILON);
    }
    for start in columns.step_by(TOGETHER * Lanes::<S>::COUNT) {
        let group = start..start + TOGETHER * Lanes::<S>::COUNT;
        let mut at = [Lanes::splat(simd, 0.0); TOGETHER];
        for i in 0..TOGETHER {
            at[i] = Lanes::load(simd, &t[group.clone()][i * Lanes::<S>::COUNT..]);
        }
        for (row, polynomial) in moments.sums.iter_mut().zip(polynomials) {
            let mut values = [Lanes::splat(simd, polynomial[TERMS - 1]); TOGETHER];
            for power in (0..TERMS - 1).rev() {
                for i in 0..TOGETHER {
                    values[i] = values[i].mul_add(at[i], Lanes::splat(simd, polynomial[power]));
                }
            }
            for i in 0..TOGETHER {
                values[i].store(&mut row[group.clone()][i * Lanes::<S>::COUNT..]);
            }
        }
    }
}

/// Restores the factor `exp(-t²/2)`, and moves the origin of the sums from the centre to `t`.
#[inline(always)]
fn centre_on_targets<S: Simd>(simd: S, t: &Row, channels: &[Channel], moments: &mut Moments) {
    // No box is wider than half a bandwidth, so these terms give the exponential in full.
    const EXP_TERMS: usize = 8;
    let count = moments.targets.len().next_multiple_of(Lanes::<S>::COUNT).min(BLOCK);
    let mut factor = [0.0; BLOCK];
    for start in (0..count).step_by(Lanes::<S>::COUNT) {
        let at = Lanes::load(simd, &t[start..]);
        let exponent = at * at * Lanes::splat(simd, -0.5);
        let mut value = Lanes::splat(simd, INVERSE_FACTORIALS[EXP_TERMS - 1]);
        for power in (0..EXP_TERMS - 1).rev() {
            value = value.mul_add(exponent, Lanes::splat(simd, INVERSE_FACTORIALS[power]));
        }
        value.store(&mut factor[start..]);
    }
    for row in &mut moments.sums {
        (0..count).for_each(|i| row[i] *= factor[i]);
    }
    let mut shifted_mass = moments.sums[0];
    for (term, scale) in moments.error_scale.iter_mut().enumerate() {
        let diagonal = &moments.sums[2 * term];
        for i in 0..count {
            scale[i] += if term == 0 { diagonal[i] } else { diagonal[i] + shifted_mass[i] };
            shifted_mass[i] *= t[i] * t[i];
        }
    }
    for channel in channels {
        shift_origin(&mut moments.sums[channel.sums.clone()], t, count);
    }
}
