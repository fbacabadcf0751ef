//! Descends Ichimura's (1993) criterion, the leave-one-out error along the index.

use rayon::prelude::*;

use super::search::{LARGEST_COEFFICIENT, Problem, SCREENING_MULTIPLE, pivot_of};
use crate::base::error::Result;
use crate::base::job;
use crate::estimators::linear::terms::{difference, weights_of};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::{Selection, pilot_bandwidth};
use crate::local::smooth::{Kernel, LeftOut};

const MAX_STEPS: usize = 100;
/// Turns between the bandwidth and the coefficients.
const ROUNDS: usize = 3;
/// A step that promises to lower the criterion by a smaller share than this is not taken.
const TOLERANCE: f64 = 1e-10;
/// A criterion below this share of the variance of y is rounding error.
const PERFECT_FIT: f64 = 1e-20;
/// If no step lowers the criterion although one promises this share of a row's error, the search
/// has stalled. The uniform kernel's criterion has steps, so there that is its only way to end.
const STALLED: f64 = 0.05;

#[derive(Clone)]
pub(super) struct Point {
    /// For the standardized terms.
    pub slopes: Vec<f64>,
    /// From leaving each row out.
    pub residuals: Vec<f64>,
    pub criterion: f64,
    pub converged: bool,
}

impl Problem<'_> {
    /// Ichimura's minimum, in turns with the bandwidth.
    pub fn minimize(&self, mut slopes: Vec<f64>) -> Result<(Point, Selection)> {
        let mut rounds = 1..;
        loop {
            let selection = self.select(&slopes)?;
            let point = self.descend(slopes.clone(), Some(selection.bandwidth[0]), MAX_STEPS)?;
            let moved = difference(&point.slopes, &slopes).iter().any(|step| step.abs() > 1e-4);
            if !moved || selection.evaluations.is_empty() || rounds.next() == Some(ROUNDS) {
                return Ok((point, selection));
            }
            slopes = point.slopes;
        }
    }

    /// Gauss-Newton steps on the held-out residuals. Without a bandwidth, it follows the index's scale.
    pub fn descend(&self, start: Vec<f64>, bandwidth: Option<f64>, steps: usize) -> Result<Point> {
        let (mut point, rows) = (self.evaluate(start, bandwidth)?, self.data.rows() as f64);
        let perfect = PERFECT_FIT * self.data.covariance(&self.data.y, &self.data.y);
        for _ in 0..steps {
            let step = 1e-6 * point.slopes.iter().fold(0.0, |most, slope| slope.abs().max(most));
            let derivative = |term: usize| {
                let mut slopes = point.slopes.clone();
                slopes[term] += step;
                let change =
                    difference(&point.residuals, &self.evaluate(slopes, bandwidth)?.residuals);
                Ok(change.iter().map(|change| change / step).collect())
            };
            // A given bandwidth is in the units of the first term.
            let held = if bandwidth.is_some() { 0 } else { pivot_of(&point.slopes) };
            let free = (0..point.slopes.len()).into_par_iter().filter(|&term| term != held);
            let jacobian = free.map(derivative).collect::<Result<_>>()?;
            let (mut direction, rest) =
                Orthogonal::new(weights_of(self.data), jacobian).solve(point.residuals.clone());
            direction.insert(held, 0.0);
            let promise = 1.0 - self.mean_square(&rest) / point.criterion;
            if promise.is_nan() || promise < TOLERANCE || point.criterion < perfect {
                return Ok(Point { converged: true, ..point });
            }
            match self.search_along(&point, &direction, promise, bandwidth)? {
                Some(lower) => point = lower,
                None => {
                    return Ok(Point {
                        converged: promise * rows < STALLED || self.model.kernel == Kernel::Uniform,
                        ..point
                    });
                }
            }
        }
        Ok(point)
    }

    /// Noise in the link's slope makes full steps too long or too short, so each trial fits a
    /// parabola for the next.
    fn search_along(
        &self,
        from: &Point,
        direction: &[f64],
        promise: f64,
        bandwidth: Option<f64>,
    ) -> Result<Option<Point>> {
        let (mut length, mut best) = (1.0, None::<Point>);
        for trial in 0..12 {
            let mut slopes = from.slopes.clone();
            slopes.iter_mut().zip(direction).for_each(|(slope, step)| *slope += length * step);
            let bounded = slopes.iter().all(|slope| slope.abs() < 10.0 * LARGEST_COEFFICIENT);
            let tried = bounded.then(|| self.evaluate(slopes, bandwidth)).transpose()?;
            let change = tried
                .as_ref()
                .map_or(f64::INFINITY, |tried| tried.criterion / from.criterion - 1.0);
            best = tried
                .filter(|tried| tried.criterion < best.as_ref().unwrap_or(from).criterion)
                .or(best);
            let curvature = (change + 2.0 * promise * length) / (length * length);
            let next =
                (promise / curvature.max(f64::MIN_POSITIVE)).clamp(0.1 * length, 4.0 * length);
            if best.is_some() && (trial > 0 || (next / length - 1.0).abs() < 0.2) {
                break;
            }
            length = next;
        }
        Ok(best)
    }

    pub fn evaluate(&self, slopes: Vec<f64>, bandwidth: Option<f64>) -> Result<Point> {
        let along = self.along(&slopes)?;
        let smoother = self.model.smoother(&along, None)?;
        let following = || {
            pilot_bandwidth(&smoother, SCREENING_MULTIPLE, 0.0)[0]
                .max(self.narrowest * slopes[0].abs())
        };
        let h = bandwidth.unwrap_or_else(following);
        job::plan(along.rows());
        let (sample, held_out) =
            (&smoother.sample, smoother.held_out_residuals(&[h], LeftOut::OWN_ROW)?);
        let residuals =
            sample.points.unsort(held_out.iter().map(|residual| residual * sample.scale.unit));
        Ok(Point { criterion: self.mean_square(&residuals), slopes, residuals, converged: false })
    }

    fn mean_square(&self, residuals: &[f64]) -> f64 {
        residuals.iter().enumerate().map(|(row, e)| self.data.weight(row) * e * e).sum::<f64>()
            / residuals.len() as f64
    }
}
