//! The level that pointwise intervals need for all of them to cover at once.

use std::collections::HashSet;

use faer::{Mat, Side};

use super::critical::Critical;
use super::noise::Scores;
use crate::base::error::{Error, Result};
use crate::base::random::Random;
use crate::inference::{Level, p_value};
use crate::local::smooth::points::Points;
use crate::local::smooth::query::Query;
use crate::local::smooth::{LeftOut, Smoother};

const DRAWS: usize = 4000;
/// The maximum is taken over one training row in each cell of this many bandwidths, or of more if
/// the cells would be too many.
const CELL: f64 = 0.125;
const MOST_POINTS: usize = 1500;
/// More scores than this are added into so many sums with random signs, which keeps their
/// correlations to about 2%.
const SKETCH: usize = 2048;

type Direction = Option<Vec<f64>>;

/// Critical values for each of `count` estimates, from its largest standardized error over the
/// range of the data, in draws from a fixed seed. `scores` gives what its last argument makes of
/// each estimate's scores at each of some targets.
pub(crate) fn simultaneous(
    (smoother, bandwidth): (&Smoother, &[f64]),
    (count, level): (usize, Level),
    scores: impl Fn(
        &Points,
        &(dyn Fn(Scores) -> Direction + Sync),
    ) -> Result<Vec<Vec<Option<Direction>>>>,
) -> Result<Vec<Critical>> {
    let (points, window) = (&smoother.sample.points, smoother.window(bandwidth)?);
    let query = smoother.pass(&window, points, LeftOut::Nothing, &[], &[]).query;
    let targets = points.select(&representatives(&query));
    let mut directions =
        scores(&targets, &|own| sketch(&own.parts, &own.values, points.len().min(SKETCH)))?;
    let critical = |estimate: usize| {
        let own = directions.iter_mut().filter_map(|target| target[estimate].take().flatten());
        let largest = quantile_of_maximum(&own.collect::<Vec<_>>(), level)?;
        let probability =
            (1.0 - p_value(largest, f64::INFINITY)).clamp(level.probability(), 1.0 - 1e-15);
        Level::new(probability).map(Critical::new)
    };
    (0..count).map(critical).collect()
}

fn representatives(query: &Query) -> Vec<usize> {
    let (points, window, units) = (query.sources(), query.window, query.units());
    let mut width = CELL * window.kernel.per_gaussian_bandwidth().recip();
    loop {
        let cell = |point: usize| -> Vec<i64> {
            let along = |(axis, x): (usize, &Vec<f64>)| {
                (x[point] - x[0]) * window.inverse_bandwidth[axis] / (width * units[axis])
            };
            let levels = points.discrete.iter().map(|levels| levels[point].to_bits() as i64);
            points
                .x
                .iter()
                .enumerate()
                .map(|axis| along(axis).floor() as i64)
                .chain(levels)
                .collect()
        };
        let mut seen = HashSet::new();
        let is_new = |&point: &usize| seen.insert(cell(point)) || point + 1 == points.len();
        let chosen: Vec<usize> = (0..points.len()).filter(is_new).take(MOST_POINTS + 1).collect();
        if chosen.len() <= MOST_POINTS {
            return chosen;
        }
        // Discrete regressors alone can make too many cells.
        if width > 1e3 {
            return points.spread(MOST_POINTS);
        }
        width *= 1.3;
    }
}

/// The scores as a unit vector, unless they are zero or undetermined.
fn sketch(parts: &[usize], values: &[f64], length: usize) -> Direction {
    let mut sums = vec![0.0; length];
    for (&part, value) in parts.iter().zip(values) {
        let mixed = (part as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let is_odd = (mixed ^ (mixed >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 63 == 1;
        sums[part % length] += if is_odd { -value } else { *value };
    }
    let norm = faer::ColRef::from_slice(&sums).norm_l2();
    (norm > 0.0 && norm.is_finite()).then(|| sums.iter().map(|sum| sum / norm).collect())
}

fn quantile_of_maximum(directions: &[Vec<f64>], level: Level) -> Result<f64> {
    let Some(length) = directions.first().map(Vec::len) else { return Ok(0.0) };
    let count = directions.len();
    let scores = Mat::from_fn(length, count, |part, target| directions[target][part]);
    let correlation = scores.transpose() * &scores + Mat::<f64>::identity(count, count) * 1e-8;
    let root = correlation.llt(Side::Lower).map_err(|_| Error::NotPositiveDefinite)?;
    let mut random = Random::new(0);
    let errors = root.L() * Mat::from_fn(count, DRAWS, |_, _| random.normal());
    let mut maxima: Vec<f64> = errors.col_iter().map(|draw| draw.norm_max()).collect();
    let rank = ((level.probability() * DRAWS as f64).ceil() as usize).clamp(1, DRAWS);
    let quantile = *maxima.select_nth_unstable_by(rank - 1, f64::total_cmp).1;
    // Threads can change the last bits of a product of matrices, and must not change a result.
    Ok((quantile * 1e4).round() / 1e4)
}
