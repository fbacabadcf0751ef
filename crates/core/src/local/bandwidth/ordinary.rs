//! Sets aside the rows that would mislead a selector: exact repeats, and a few far-out values of x.

use crate::base::data::Observations;
use crate::local::smooth::Smoother;
use crate::selection::repeats::{FEWEST_ROWS, if_fewer, repeats};

/// A far-out row is among this share of the rows at its end of a regressor, and beyond a gap of
/// this share of the range of the rows before it.
const TAIL: f64 = 0.03;
const GAP: f64 = 0.5;

/// The rows to select a bandwidth on, or `None` if they are all the rows.
pub(crate) fn ordinary_rows(smoother: &Smoother) -> Option<Vec<usize>> {
    let has_ties = smoother.sample.points.x[0].windows(2).any(|pair| pair[0] == pair[1]);
    ordinary_among(smoother.data(), smoother.data().x.width(), has_ties)
}

/// By the first `count` regressors.
pub(super) fn ordinary_among(
    data: &Observations,
    count: usize,
    may_repeat: bool,
) -> Option<Vec<usize>> {
    let mut keep = vec![true; data.rows()];
    if may_repeat {
        repeats(data).into_iter().for_each(|row| keep[row] = false);
    }
    for column in data.continuous_columns().into_iter().filter(|&column| column < count) {
        let x = data.x.column(column);
        let (low, high) =
            bulk(x.iter().zip(&keep).filter(|(_, kept)| **kept).map(|(x, _)| *x).collect());
        keep.iter_mut().zip(x).for_each(|(kept, x)| *kept &= (low..=high).contains(x));
    }
    if_fewer(&keep)
}

/// The range of the values that are not far out.
fn bulk(mut x: Vec<f64>) -> (f64, f64) {
    let tail = ((TAIL * x.len() as f64) as usize).max(1);
    if x.len() <= FEWEST_ROWS {
        return (f64::NEG_INFINITY, f64::INFINITY);
    }
    // Both tails are sorted, from the edge of the other rows outwards.
    let last = x.len() - 1 - tail;
    x.select_nth_unstable_by(last, f64::total_cmp);
    x[..last].select_nth_unstable_by(tail, f64::total_cmp);
    let (mut below, mut above) = (x[..=tail].to_vec(), x[last..].to_vec());
    below.sort_unstable_by(|a, b| b.total_cmp(a));
    above.sort_unstable_by(f64::total_cmp);
    let range = above[0] - below[0];
    let edge = |tail: &[f64]| {
        let before = |pair: &[f64]| range + (pair[0] - tail[0]).abs();
        let is_gap = |pair: &&[f64]| range > 0.0 && (pair[1] - pair[0]).abs() > GAP * before(pair);
        tail.windows(2).find(is_gap).map_or(tail[tail.len() - 1], |pair| pair[0])
    };
    (edge(&below), edge(&above))
}
