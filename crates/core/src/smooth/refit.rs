//! One local fit straight from the rows, for targets where moment sums lose too many digits.
//!
//! Weights are taken relative to the nearest row's, so that none underflows, and coordinates are
//! measured from that row, so that faint neighbours still determine a slope. This module defines
//! what a singular fit means; the fast paths only answer where they agree with it.

use super::basis::{Basis, MAX_REGRESSORS, MAX_TERMS, monomial_count};
use super::sample::{Query, Targets};

/// Rows whose squared distance exceeds the nearest one's by this much have weights below 1e-39.
const NEGLIGIBLE_DISTANCE: f64 = 180.0;
/// The squared distance at which a Gaussian weight underflows.
const UNDERFLOW_DISTANCE: f64 = 2.0 * 745.13;
/// A term is dependent if the earlier terms leave less than this share of its second moment.
const DEPENDENT_SHARE: f64 = 1e-12;

#[derive(Clone, Copy)]
pub(super) struct LocalFit {
    pub value: f64,
    pub leverage: f64,
}

type Point = [f64; MAX_REGRESSORS];

/// The usable training point nearest to a target, and its squared distance in bandwidths.
pub(super) fn nearest(query: &Query, target: usize) -> (usize, f64) {
    let sources = &query.sample.points;
    let at = query.target_points();
    let left_out = query.left_out(target);
    let gap = |source: usize, axis: usize| {
        ((sources.x.column(axis)[source] - at.x.column(axis)[target])
            * query.inverse_bandwidth[axis])
            .powi(2)
    };
    let mut best = (0, f64::INFINITY);
    let mut closer_ones_may_follow = |source: usize| {
        let first = gap(source, 0);
        let distance = (1..sources.x.width()).fold(first, |total, axis| total + gap(source, axis));
        if distance < best.1 && !left_out.contains(&sources.rows[source]) {
            best = (source, distance);
        }
        first < best.1
    };
    let split = sources.x.column(0).partition_point(|&x| x < at.x.column(0)[target]);
    let (mut above, mut below) = (split..sources.len(), (0..split).rev());
    let (mut go_up, mut go_down) = (true, true);
    while go_up || go_down {
        go_up = go_up && above.next().is_some_and(&mut closer_ones_may_follow);
        go_down = go_down && below.next().is_some_and(&mut closer_ones_may_follow);
    }
    best
}

/// Buffers that one task reuses from fit to fit.
#[derive(Default)]
pub(super) struct Refit {
    weights: Vec<f64>,
    /// Each term, then y, at the neighbours. A last entry of weight zero is the target.
    columns: [Vec<f64>; MAX_TERMS + 1],
    /// `Σ w u²` for each term, measured from the target.
    second_moments: [f64; MAX_TERMS],
}

impl Refit {
    #[inline(never)]
    pub fn at<B: Basis>(&mut self, query: &Query, target: usize) -> LocalFit {
        let (anchor, distance) = nearest(query, target);
        if matches!(query.targets, Targets::New(_)) && distance > UNDERFLOW_DISTANCE {
            return LocalFit { value: f64::NAN, leverage: 0.0 };
        }
        self.gather::<B>(query, target, anchor, distance);
        self.solve::<B>(query)
    }

    fn gather<B: Basis>(&mut self, query: &Query, target: usize, anchor: usize, distance: f64) {
        let sample = query.sample;
        let (mut origin, mut at): (Point, Point) = Default::default();
        let mut x = [&sample.y[..]; MAX_REGRESSORS];
        for axis in 0..B::REGRESSORS {
            x[axis] = sample.points.x.column(axis);
            origin[axis] = x[axis][anchor];
            at[axis] = (query.target_points().x.column(axis)[target] - origin[axis])
                * query.inverse_bandwidth[axis];
        }
        self.weights.clear();
        self.columns.iter_mut().for_each(Vec::clear);
        self.second_moments = [0.0; MAX_TERMS];

        let left_out = query.left_out(target);
        let centre = query.target_points().x.column(0)[target];
        // The margin keeps the anchor inside when its distance swallows the constant.
        let reach = (distance + NEGLIGIBLE_DISTANCE).sqrt() * (1.0 + 1e-12);
        for source in query.window(centre, centre, reach) {
            let mut point = Point::default();
            let mut excess = 0.0;
            for axis in 0..B::REGRESSORS {
                point[axis] = (x[axis][source] - origin[axis]) * query.inverse_bandwidth[axis];
                excess += point[axis] * (point[axis] - 2.0 * at[axis]);
            }
            if excess < NEGLIGIBLE_DISTANCE && !left_out.contains(&sample.points.rows[source]) {
                let weight = (-0.5 * excess.max(0.0)).exp();
                self.push::<B>(weight, &point, sample.y[source]);
                let from_target = terms::<B>(&std::array::from_fn(|axis| point[axis] - at[axis]));
                for (moment, value) in
                    self.second_moments.iter_mut().zip(from_target).take(B::TERMS)
                {
                    *moment += weight * value * value;
                }
            }
        }
        self.push::<B>(0.0, &at, 0.0);
    }

    #[inline(always)]
    fn push<B: Basis>(&mut self, weight: f64, point: &Point, y: f64) {
        self.weights.push(weight);
        for (column, value) in self.columns.iter_mut().zip(terms::<B>(point)).take(B::TERMS) {
            column.push(value);
        }
        self.columns[B::TERMS].push(y);
    }

    /// Weighted Gram-Schmidt, term by term, which gives the fit of each degree on the way.
    fn solve<B: Basis>(&mut self, query: &Query) -> LocalFit {
        let target = self.weights.len() - 1;
        let mut norms = [0.0; MAX_TERMS];
        let mut fit = LocalFit { value: 0.0, leverage: 0.0 };
        let mut first_term = 0;
        for degree in 0..=B::DEGREE {
            let lower_degree = fit;
            let end = monomial_count(B::REGRESSORS, degree);
            for term in first_term..end {
                let (earlier, rest) = self.columns.split_at_mut(term);
                let (column, later) = rest.split_first_mut().expect("y follows the last term");
                // Twice, because once leaves rounding error in the heavy rows that swamps faint ones.
                for _ in 0..2 {
                    for (basis, &norm) in
                        earlier.iter().zip(&norms).filter(|(_, norm)| **norm > 0.0)
                    {
                        project_out(&self.weights, basis, norm, column);
                    }
                }
                let norm = dot(&self.weights, column, column);
                let tie = query.tied_variance[B::MONOMIALS[term].axis] * norms[0];
                let threshold = (DEPENDENT_SHARE * self.second_moments[term]).max(tie);
                if norm > threshold {
                    norms[term] = norm;
                    let y = &mut later[B::TERMS - term - 1];
                    fit.value += column[target] * project_out(&self.weights, column, norm, y);
                    fit.leverage += column[target].powi(2) / norm;
                } else if column[target].powi(2) > threshold {
                    // The neighbours cannot tell this slope, and the target's value depends on it.
                    return lower_degree;
                }
            }
            first_term = end;
        }
        fit
    }
}

#[inline(always)]
fn terms<B: Basis>(point: &Point) -> [f64; MAX_TERMS] {
    let mut values = [1.0; MAX_TERMS];
    for term in 1..B::TERMS {
        values[term] = values[B::MONOMIALS[term].parent] * point[B::MONOMIALS[term].axis];
    }
    values
}

fn dot(weights: &[f64], a: &[f64], b: &[f64]) -> f64 {
    weights.iter().zip(a).zip(b).map(|((weight, a), b)| weight * a * b).sum()
}

/// Removes from `column` its projection on `basis`, and returns the coefficient.
fn project_out(weights: &[f64], basis: &[f64], norm: f64, column: &mut [f64]) -> f64 {
    let coefficient = dot(weights, basis, column) / norm;
    for (value, basis) in column.iter_mut().zip(basis) {
        *value -= coefficient * basis;
    }
    coefficient
}
