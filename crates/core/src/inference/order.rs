//! What the order of the rows says: whether it is that of time, and which regressors follow it.

use super::serial::Examiner;
use crate::base::data::{Arrangement, Observations, extent, mean, variation};

/// A long file is judged by so many stretches of so many rows.
const STRETCHES: (usize, usize) = (8, 4096);
/// A regressor is like time if it goes this share of its way without turning back.
const STEADY: f64 = 0.8;

/// The rows by which the order of so many is judged.
pub fn examined_rows(rows: usize) -> Vec<usize> {
    let (count, length) = STRETCHES;
    if rows <= count * length {
        return (0..rows).collect();
    }
    let start = |stretch: usize| stretch * (rows - length) / (count - 1);
    (0..count).flat_map(|stretch| start(stretch)..start(stretch) + length).collect()
}

/// Whether neighbours share their errors clearly, and enough to matter for an interval.
pub fn neighbours_share_errors(residuals: &[f64]) -> bool {
    // Two outliers may be neighbours by chance, so each tail's last twentieth is pulled in.
    let mut sorted = residuals.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    let (tail, last) = (sorted.len() / 20, sorted.len().saturating_sub(1));
    let pulled_in = |own: &f64| own.max(sorted[tail]).min(sorted[last - tail]);
    let residuals: Vec<f64> = residuals.iter().map(pulled_in).collect();
    Examiner::for_rows(residuals.len()).errors(&residuals, 0.0).is_clearly_persistent()
}

/// The same in a file that is sorted by `x`, where all slow variation could as well be the mean.
pub fn neighbours_share_errors_along(x: &[f64], residuals: &[f64]) -> bool {
    Examiner::for_rows(x.len()).trend(residuals, x).errors.is_clearly_persistent_nearby()
}

/// Whether the rows are a cross-section sorted by y, perhaps within groups or ties in x.
///
/// A series can rise at every step too. But then its regressors move smoothly as well, while
/// in a cross-section they jump from row to row.
pub fn looks_sorted_by_y(data: &Observations) -> bool {
    let steps = |include: &dyn Fn(usize) -> bool| {
        let (mut rises, mut falls, mut all) = (0usize, 0usize, 0usize);
        for row in (1..data.rows()).filter(|&row| include(row)) {
            rises += usize::from(data.y[row] > data.y[row - 1]);
            falls += usize::from(data.y[row] < data.y[row - 1]);
            all += 1;
        }
        (rises.min(falls), all)
    };
    let same_x = |row: usize| data.x.iter().all(|x| x[row] == x[row - 1]);
    let (against, tied) = steps(&same_x);
    if against == 0 && tied >= 10 && 4 * tied >= data.rows() {
        return true;
    }
    // White noise turns at two rows in three, and a random walk at one in two.
    let jumps = |x: &[f64]| {
        let moves: Vec<bool> = x.windows(2).filter(|p| p[0] != p[1]).map(|p| p[1] > p[0]).collect();
        let turns = moves.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64;
        turns > 0.63 * moves.len() as f64 - (moves.len() as f64).sqrt()
    };
    let (against, all) = steps(&|_| true);
    10 * against <= all && data.x.iter().any(jumps)
}

pub fn is_monotone(x: &[f64]) -> bool {
    x.is_sorted() || x.iter().rev().is_sorted()
}

/// Whether rows that are close in time tend to be close in this regressor.
pub fn is_persistent(x: &[f64]) -> bool {
    let centre = mean(x);
    x.windows(2).map(|pair| (pair[0] - centre) * (pair[1] - centre)).sum::<f64>()
        > 0.3 * variation(x)
}

/// From 0 to 1: how nearly a regressor only rises, or only falls, over the longest unit.
pub fn steadiness(data: &Observations, column: usize) -> f64 {
    let unit = data.units().max_by_key(ExactSizeIterator::len).unwrap_or_default();
    let x = &data.x.column(column)[unit];
    let x: Vec<f64> = x.iter().step_by(x.len().div_ceil(32).max(1)).copied().collect();
    let ((low, high), path) = (extent(&x), x.windows(2).map(|pair| (pair[1] - pair[0]).abs()));
    if high > low { (high - low) / path.sum::<f64>() } else { 0.0 }
}

/// The continuous regressors that are like time, if the rows are in time order.
pub fn steady_columns(data: &Observations) -> Vec<usize> {
    let is_steady = |column: &usize| data.is_in_time_order() && steadiness(data, *column) > STEADY;
    data.continuous_columns().into_iter().filter(is_steady).collect()
}

/// Whether the only regressor is time, or something that passes with it.
pub fn is_trend(data: &Observations) -> bool {
    let x = data.x.column(0);
    let passes = || match (data.arrangement, data.period_means(x), &data.crossed) {
        (Arrangement::Panel, Some(means), Some(periods)) => {
            let is_shared =
                |(x, &period): (&f64, &usize)| (x - means[period]).abs() <= 1e-9 * x.abs();
            is_monotone(&means) && x.iter().zip(periods.iter()).all(is_shared)
        }
        _ => data.units().count() == 1 && is_monotone(x),
    };
    data.is_in_time_order() && data.x.width() == 1 && data.continuous_columns() == [0] && passes()
}

/// Whether some regressor is an earlier y, or as good as one: its steps repeat those of y or, if y
/// is a difference, y itself. Lags of up to a year of months are tried.
pub fn lags_response(data: &Observations) -> bool {
    const ALL_BUT_EQUAL: f64 = 0.9;
    let repeats = |x: &[f64], lag: usize| {
        let rows = data.units().flat_map(|unit| unit.start + lag + 1..unit.end).take(512);
        let of = |value: &dyn Fn(usize) -> f64| rows.clone().map(value).collect::<Vec<f64>>();
        let steps = of(&|row| x[row] - x[row - 1]);
        let earlier =
            [of(&|row| data.y[row - lag] - data.y[row - lag - 1]), of(&|row| data.y[row - lag])];
        steps.len() >= super::FEWEST_ROWS
            && earlier.iter().any(|own| correlation(&steps, own).abs() > ALL_BUT_EQUAL)
    };
    data.is_in_time_order() && data.x.iter().any(|x| (1..=12).any(|lag| repeats(x, lag)))
}

/// Whether Dickey and Fuller's coefficient test, with a trend and at 5%, leaves a unit root standing.
pub fn may_have_unit_root(detrended: &[f64]) -> bool {
    const CRITICAL_VALUE: f64 = 21.8;
    let steps: f64 = detrended.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
    detrended.len() as f64 * steps / 2.0 < CRITICAL_VALUE * variation(detrended)
}

fn correlation(a: &[f64], b: &[f64]) -> f64 {
    let (a_mean, b_mean) = (mean(a), mean(b));
    let products: f64 = a.iter().zip(b).map(|(a, b)| (a - a_mean) * (b - b_mean)).sum();
    products / variation(a).sqrt() / variation(b).sqrt()
}
