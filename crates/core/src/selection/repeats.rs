//! Exact copies of a row, which would predict one another in cross-validation.

use std::cmp::Ordering;

use rayon::prelude::*;

use crate::base::data::Observations;

/// Repeats must be this many times as common as chance would make them.
const BEYOND_CHANCE: f64 = 10.0;
pub(crate) const FEWEST_ROWS: usize = 10;

/// One copy of each row, or `None` if no row is repeated.
pub(crate) fn distinct_rows(data: &Observations) -> Option<Vec<usize>> {
    let mut keep = vec![true; data.rows()];
    repeats(data).into_iter().for_each(|row| keep[row] = false);
    if_fewer(&keep)
}

pub(crate) fn if_fewer(keep: &[bool]) -> Option<Vec<usize>> {
    let rows: Vec<usize> = (0..keep.len()).filter(|&row| keep[row]).collect();
    (FEWEST_ROWS..keep.len()).contains(&rows.len()).then_some(rows)
}

/// Every copy of a row but the first, unless a y with few values explains the copies.
pub(crate) fn repeats(data: &Observations) -> Vec<usize> {
    // A working response hides how few values y has.
    if data.least_variances.is_some() {
        return Vec::new();
    }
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
    let mut y = data.y.to_vec();
    y.par_sort_unstable_by(f64::total_cmp);
    let same_y: f64 = y.chunk_by(|a, b| a == b).map(|run| pairs(run.len())).sum();
    let chance = (same_y - same_row) / (pairs(data.rows()) - same_x);
    let suspicious = same_row / same_x > BEYOND_CHANCE * chance;
    copies().filter(|_| suspicious).flat_map(|run| run[1..].iter().copied()).collect()
}
