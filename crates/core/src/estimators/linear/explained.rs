//! Refuses linear terms that are, alone or together, a smooth function of the smoothed regressors.
//!
//! What a flexible fit leaves of such a function keeps shrinking as its windows narrow, down to
//! rounding error. A term with any variation of its own levels off, however little that is. A dummy
//! is no smooth function, even where a gap in the regressors lets a fit follow it.

use super::terms::{Terms, difference, is_two_valued, smooth_each, weights_of};
use crate::base::data::mean;
use crate::base::error::{Error, Result};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::pilot_bandwidth;
use crate::local::smooth::{Kernel, Smoother};

/// Shares of a term's variance: rounding error, one that may yet shrink to it, and clearly some.
const ROUNDING: f64 = 1e-12;
const SLIGHT: f64 = 1e-6;
const UNEXPLAINED: f64 = 0.05;
/// From one window to the next, noise shrinks by far less than this, and a function by far more.
const SHRINKING: f64 = 20.0;
/// Of the flexible fit's bandwidth. A wavy function needs the narrower ones.
const NARROWINGS: [f64; 3] = [1.0, 0.4, 0.16];
/// A function may have kinks and poles near this share of the rows.
const ROUGH_ROWS: f64 = 0.05;
const SPARE_ROWS: f64 = 20.0;

pub(crate) fn check_unexplained(smoother: &Smoother, terms: &Terms) -> Result<()> {
    let (data, points) = (smoother.data(), &smoother.sample.points);
    let axes = data.continuous_columns().len();
    let (degree, multiple) = [(0, 0.0), (3, 0.35), (2, 0.5), (2, 0.7)][axes];
    let mut flexible = smoother.with_degree(degree);
    flexible.kernel = Kernel::Gaussian;
    let columns: Vec<&[f64]> = terms.values.iter().map(Vec::as_slice).collect();
    let yardsticks: Vec<Yardstick> = columns.iter().map(|v| Yardstick::of(smoother, v)).collect();
    check_beside_polynomials(smoother, terms)?;
    if axes > 0 && yardsticks.iter().all(|own| own.is_dummy) {
        return Ok(());
    }
    // Rows at the same place count once, since a fit through each place would explain their means.
    let repeats =
        (1..points.len()).filter(|&own| axes > 0 && points.coincide(own - 1, own)).count();
    let places = (data.rows() - repeats) as f64;
    // The shares of each term alone and beside the earlier ones, with the refusal that each implies.
    let shares_at = |narrowing: f64| -> Result<Option<Vec<(f64, Error)>>> {
        let bandwidth = pilot_bandwidth(&flexible, narrowing * multiple, 0.0);
        let (means, trace) = smooth_each(&flexible, &bandwidth, points, &columns)?;
        // A fit that all but interpolates would explain anything.
        if 1.0 - trace / places < if narrowing >= 1.0 { 0.1 } else { 0.5 } {
            return Ok(None);
        }
        let freedom = 1.0 - trace / data.rows() as f64;
        let share = |term: usize, rest: &[f64]| match &yardsticks[term] {
            own if own.is_dummy && axes > 0 => 1.0,
            own => own.share(rest) / (freedom * freedom),
        };
        let rests: Vec<Vec<f64>> =
            columns.iter().zip(&means).map(|(v, m)| difference(v, m)).collect();
        let alone = |term: usize| {
            (share(term, &rests[term]), Error::ExplainedTerm { column: terms.each[term].column })
        };
        let mut shares: Vec<_> = (0..rests.len()).map(alone).collect();
        if freedom * (data.rows() as f64) >= rests.len() as f64 + SPARE_ROWS {
            let design = Orthogonal::new(weights_of(data), rests);
            let together = |term| {
                (
                    share(term, design.remainder(term)),
                    terms.collinear(&design.involved_in(term, 0.01)),
                )
            };
            shares.extend((0..design.width()).map(together));
        }
        Ok(Some(shares))
    };
    let mut tried = Vec::new();
    for narrowing in NARROWINGS {
        let Some(shares) = shares_at(narrowing)? else { break };
        if shares.iter().all(|own| own.0 > UNEXPLAINED) {
            return Ok(());
        }
        tried.push(shares);
    }
    for narrowing in [2.5, 1e4] {
        if tried.len() < 2 {
            tried.splice(..0, shares_at(narrowing)?);
        }
    }
    let (last, before) = (tried.pop().unwrap_or_default(), tried.pop().unwrap_or_default());
    let vanishes = |(place, (share, _)): &(usize, (f64, Error))| {
        let is_shrinking = before.get(*place).is_some_and(|own| own.0 > SHRINKING * share);
        *share < ROUNDING || (*share < SLIGHT && is_shrinking)
    };
    last.into_iter().enumerate().find(vanishes).map_or(Ok(()), |(_, (_, refusal))| Err(refusal))
}

/// No bandwidth tells a term from the polynomials that the smoother reproduces, as a line in years
/// is the sum of their dummies.
fn check_beside_polynomials(smoother: &Smoother, terms: &Terms) -> Result<()> {
    let (data, axes) = (smoother.data(), &smoother.sample.points.x);
    let centred = |axis: &Vec<f64>| {
        let values = smoother.sample.points.unsort(axis.iter().copied());
        let (mean, spread) = (data.mean(&values), data.covariance(&values, &values).sqrt());
        Vec::from_iter(values.iter().map(|own| (own - mean) / spread.max(f64::MIN_POSITIVE)))
    };
    let (axes, mut columns) =
        (Vec::from_iter(axes.iter().map(centred)), vec![vec![1.0; data.rows()]]);
    for monomial in &smoother.basis.monomials()[1..] {
        let factors = columns[monomial.parent].iter().zip(&axes[monomial.axis]);
        columns.push(factors.map(|(a, b)| a * b).collect());
    }
    let first = columns.len();
    let design = Orthogonal::new(weights_of(data), [columns, terms.values.clone()].concat());
    let Some(dropped) = (first..design.width()).find(|&own| !design.keeps(own)) else {
        return Ok(());
    };
    let involved =
        design.involved_in(dropped, 1e-5).into_iter().filter_map(|own| own.checked_sub(first));
    Err(match terms.collinear(&Vec::from_iter(involved)) {
        Error::CollinearTerms { columns } if columns.len() == 1 => {
            Error::ExplainedTerm { column: columns[0] }
        }
        error => error,
    })
}

struct Yardstick {
    /// Robust, since one wild value would make all the others look explained.
    variance: f64,
    /// A term that moves in steps has all its information in a few rows.
    is_stepped: bool,
    is_dummy: bool,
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
            is_dummy: is_two_valued(values),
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
