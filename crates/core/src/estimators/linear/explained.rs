//! Refuses linear terms that are, alone or together, a function of the smoothed regressors.

use super::terms::{Terms, difference, smooth_each, weights_of};
use crate::base::data::mean;
use crate::base::error::{Error, Result};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::pilot_bandwidth;
use crate::local::smooth::{Kernel, Smoother};

/// Shares of a term's variance that a flexible fit leaves: next to none, and clearly some.
const EXPLAINED: f64 = 1e-6;
const UNEXPLAINED: f64 = 0.05;
/// Of the flexible fit's bandwidth. A wavy function needs the narrower ones.
const NARROWINGS: [f64; 3] = [1.0, 0.4, 0.16];
/// A function may have kinks and poles near this share of the rows.
const ROUGH_ROWS: f64 = 0.05;
const SPARE_ROWS: f64 = 20.0;

pub(crate) fn check_unexplained(smoother: &Smoother, terms: &Terms) -> Result<()> {
    let data = smoother.data();
    let (degree, multiple) =
        [(0, 0.0), (3, 0.35), (2, 0.5), (2, 0.7)][data.continuous_columns().len()];
    let mut flexible = smoother.with_degree(degree);
    flexible.kernel = Kernel::Gaussian;
    let columns: Vec<&[f64]> = terms.values.iter().map(Vec::as_slice).collect();
    let yardsticks: Vec<Yardstick> = columns.iter().map(|v| Yardstick::of(smoother, v)).collect();
    for narrowing in NARROWINGS {
        let bandwidth = pilot_bandwidth(&flexible, narrowing * multiple, 0.0);
        let (means, trace) = smooth_each(&flexible, &bandwidth, &smoother.sample.points, &columns)?;
        // A fit that all but interpolates would explain anything.
        let freedom = 1.0 - trace / data.rows() as f64;
        if freedom < if narrowing == 1.0 { 0.1 } else { 0.5 } {
            break;
        }
        let rests: Vec<Vec<f64>> =
            columns.iter().zip(&means).map(|(v, m)| difference(v, m)).collect();
        let share = |term: usize, rest: &[f64]| yardsticks[term].share(rest) / (freedom * freedom);
        if let Some(term) = (0..rests.len()).find(|&term| share(term, &rests[term]) < EXPLAINED) {
            return Err(Error::ExplainedTerm { column: terms.each[term].column });
        }
        if freedom * (data.rows() as f64) < rests.len() as f64 + SPARE_ROWS {
            break;
        }
        let design = Orthogonal::new(weights_of(data), rests);
        let shares: Vec<f64> = (0..design.width()).map(|t| share(t, design.remainder(t))).collect();
        if let Some(term) = shares.iter().position(|&share| share < EXPLAINED) {
            return Err(terms.collinear(&design.involved_in(term, 0.01)));
        }
        if shares.iter().all(|&share| share > UNEXPLAINED) {
            break;
        }
    }
    Ok(())
}

struct Yardstick {
    /// Robust, since one wild value would make all the others look explained.
    variance: f64,
    /// A term that moves in steps, such as a dummy, has all its information in a few rows.
    is_stepped: bool,
}

impl Yardstick {
    fn of(smoother: &Smoother, values: &[f64]) -> Self {
        let [low, high] = smoother.data().quantiles(values, [0.25, 0.75]);
        let spread = (high - low).powi(2) / 2.0;
        let neighbours = smoother.sample.points.rows.windows(2);
        let repeats = neighbours.filter(|pair| values[pair[0]] == values[pair[1]]).count();
        Self {
            variance: if spread > 0.0 { spread.min(1.0) } else { 1.0 },
            is_stepped: repeats as f64 > ROUGH_ROWS * values.len() as f64,
        }
    }

    fn share(&self, rest: &[f64]) -> f64 {
        let mut squares: Vec<f64> = rest.iter().map(|r| r * r).collect();
        let rough = if self.is_stepped { 0 } else { (ROUGH_ROWS * rest.len() as f64) as usize };
        let kept = rest.len() - rough;
        squares.select_nth_unstable_by(kept - 1, f64::total_cmp);
        mean(&squares[..kept]) / self.variance
    }
}
