//! Sets aside the rows that would mislead a selector: exact repeats, and a few far-out values of x.

use std::cmp::Ordering;

use rayon::prelude::*;

use crate::data::Observations;
use crate::smooth::Smoother;

/// Repeats must be this many times as common as chance would make them.
const BEYOND_CHANCE: f64 = 10.0;
/// A far-out row is among this share of the rows at its end of a regressor, and beyond a gap of
/// this share of the range of the others.
const TAIL: f64 = 0.01;
const GAP: f64 = 0.5;
const FEWEST_ROWS: usize = 10;

/// The rows to select a bandwidth on, or `None` if they are all the rows.
pub(crate) fn ordinary_rows(smoother: &Smoother) -> Option<Vec<usize>> {
    let data = smoother.data();
    let mut keep = vec![true; data.rows()];
    if smoother.sample.points.x[0].windows(2).any(|pair| pair[0] == pair[1]) {
        repeats(data).into_iter().for_each(|row| keep[row] = false);
    }
    for column in data.continuous_columns() {
        let x = data.x.column(column);
        let (low, high) =
            bulk(x.iter().zip(&keep).filter(|(_, kept)| **kept).map(|(x, _)| *x).collect());
        keep.iter_mut().zip(x).for_each(|(kept, x)| *kept &= (low..=high).contains(x));
    }
    if_fewer(&keep)
}

/// One copy of each row, or `None` if no row is repeated.
pub(crate) fn distinct_rows(data: &Observations) -> Option<Vec<usize>> {
    let mut keep = vec![true; data.rows()];
    repeats(data).into_iter().for_each(|row| keep[row] = false);
    if_fewer(&keep)
}

fn if_fewer(keep: &[bool]) -> Option<Vec<usize>> {
    let rows: Vec<usize> = (0..keep.len()).filter(|&row| keep[row]).collect();
    (FEWEST_ROWS..keep.len()).contains(&rows.len()).then_some(rows)
}

/// Every copy of a row but the first, unless a y with few values explains the copies.
fn repeats(data: &Observations) -> Vec<usize> {
    let by_x = |a: &usize, b: &usize| {
        data.x
            .iter()
            .map(|x| x[*a].total_cmp(&x[*b]))
            .find(|order| order.is_ne())
            .unwrap_or(Ordering::Equal)
    };
    let by_row = |a: &usize, b: &usize| by_x(a, b).then(data.y[*a].total_cmp(&data.y[*b]));
    let mut rows: Vec<usize> = (0..data.rows()).collect();
    rows.par_sort_by(by_row);
    let pairs = |count: usize| (count * (count - 1) / 2) as f64;
    let copies = || rows.chunk_by(|a, b| by_row(a, b).is_eq());
    let same_row: f64 = copies().map(|run| pairs(run.len())).sum();
    if same_row == 0.0 {
        return Vec::new();
    }
    let same_x: f64 = rows.chunk_by(|a, b| by_x(a, b).is_eq()).map(|run| pairs(run.len())).sum();
    let mut y = data.y.clone();
    y.par_sort_unstable_by(f64::total_cmp);
    let same_y: f64 = y.chunk_by(|a, b| a == b).map(|run| pairs(run.len())).sum();
    let chance = (same_y - same_row) / (pairs(data.rows()) - same_x);
    let suspicious = same_row / same_x > BEYOND_CHANCE * chance;
    copies().filter(|_| suspicious).flat_map(|run| run[1..].iter().copied()).collect()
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
        let is_gap = |pair: &&[f64]| range > 0.0 && (pair[1] - pair[0]).abs() > GAP * range;
        tail.windows(2).find(is_gap).map_or(tail[tail.len() - 1], |pair| pair[0])
    };
    (edge(&below), edge(&above))
}
