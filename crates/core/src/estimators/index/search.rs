//! The search for the index's coefficients and bandwidth.

use rayon::prelude::*;

use super::starts::Starts;
use crate::base::data::{Columns, Observations, Regressor, extent, variation};
use crate::base::error::Result;
use crate::base::job;
use crate::estimators::linear::terms::{Term, Terms, combine, difference, origin, weights_of};
use crate::inference::Family;
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::{self, Method, Selection, pilot_bandwidth};
use crate::local::regression::KernelRegression;
use crate::local::smooth::points::gather;
use crate::local::smooth::{Estimand, Kernel, LeftOut, Smoother, Spec};

/// A regressor with no more values than this cannot trace out a link.
const FEW_VALUES: usize = 5;
const COARSE: usize = 50;
/// The starts are compared on this many rows, after so many steps at this much of Scott's bandwidth.
const SCREENING_ROWS: usize = 1000;
const SCREENING_STEPS: usize = 8;
const SCREENING_MULTIPLE: f64 = 0.6;
/// So many of the scattered directions are followed up.
const PROMISING: usize = 4;
/// A row is kept if its window holds this much weight, or if too many would be trimmed.
const DENSE: f64 = 20.0;
const MOST_TRIMMED: f64 = 0.1;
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
/// Standardized coefficients beyond this say that the first regressor is not in the index.
const LARGEST_COEFFICIENT: f64 = 1e3;

pub(super) fn is_continuous(values: &[f64]) -> bool {
    count_distinct(values) > FEW_VALUES
}

/// The place of the largest coefficient. A search holds that one, so that no term is special.
pub(super) fn pivot_of(slopes: &[f64]) -> usize {
    (0..slopes.len()).max_by(|&a, &b| slopes[a].abs().total_cmp(&slopes[b].abs())).unwrap_or(0)
}

/// Half the step of a coarse regressor. With a smaller bandwidth, the other terms could shrink
/// until each of its values has a link of its own.
pub(super) fn narrowest_bandwidth(first: &[f64]) -> f64 {
    let ((low, high), count) = (extent(first), count_distinct(first));
    if count < COARSE { 0.5 * (high - low) / (count - 1) as f64 } else { 0.0 }
}

/// It stops counting at `COARSE`.
fn count_distinct(values: &[f64]) -> usize {
    let mut seen = Vec::new();
    for value in values {
        seen.extend((!seen.contains(&value)).then_some(value));
        if seen.len() == COARSE {
            break;
        }
    }
    seen.len()
}

/// `x'β` in the units of the first regressor, from the standardized terms' values.
pub(super) fn index_of(terms: &[Term], values: &[Vec<f64>], slopes: &[f64]) -> Vec<f64> {
    let origin = origin(terms, slopes);
    combine(values, slopes).iter().map(|index| (index + origin) * terms[0].unit).collect()
}

#[derive(Clone, Copy)]
pub(super) struct Problem<'a> {
    pub model: &'a KernelRegression,
    pub data: &'a Observations,
    pub terms: &'a Terms,
    /// The standardized terms at the rows of `data`.
    pub values: &'a [Vec<f64>],
    pub narrowest: f64,
}

#[derive(Clone)]
pub(super) struct Point {
    /// For the standardized terms.
    pub slopes: Vec<f64>,
    /// From leaving each row out.
    pub residuals: Vec<f64>,
    criterion: f64,
    pub converged: bool,
}

impl Problem<'_> {
    pub fn on_rows<T>(
        &self,
        rows: &[usize],
        work: impl FnOnce(&Problem) -> Result<T>,
    ) -> Result<T> {
        let values: Vec<Vec<f64>> = self.values.iter().map(|term| gather(term, rows)).collect();
        work(&Problem { data: &self.data.select(rows), values: &values, ..*self })
    }

    /// Whether Fisher scoring solves it, and not Ichimura's minimum.
    pub fn is_scored(&self) -> bool {
        self.model.family != Family::Gaussian || matches!(self.model.method, Method::Auto)
    }

    pub fn start(&self) -> Result<Vec<f64>> {
        let count = self.data.rows().min(SCREENING_ROWS.max(20 * self.values.len()));
        let rows: Vec<usize> = (0..count).map(|step| step * self.data.rows() / count).collect();
        let slopes = self.on_rows(&rows, |few| few.best_start())?;
        let is_refined = count == self.data.rows() || self.is_scored();
        let slopes =
            if is_refined { slopes } else { self.descend(slopes, None, SCREENING_STEPS)?.slopes };
        let least = slopes[pivot_of(&slopes)].abs() / LARGEST_COEFFICIENT;
        let first = slopes[0].abs().max(least).copysign(slopes[0]);
        Ok([1.0].into_iter().chain(slopes[1..].iter().map(|slope| slope / first)).collect())
    }

    /// Ichimura's trimming. In the thin tails of the index a held-out fit is an extrapolation,
    /// whose error would outweigh all the other rows.
    pub fn dense_rows(&self, slopes: &[f64]) -> Result<Vec<usize>> {
        let mut along = self.along(slopes)?;
        along.weights = None;
        let counter = Smoother::new(&along, Spec::new(0, Kernel::Gaussian))?;
        let (points, window) = (
            &counter.sample.points,
            counter.window(&pilot_bandwidth(&counter, SCREENING_MULTIPLE, 0.0))?,
        );
        let pass = counter.pass(&window, points, LeftOut::Nothing, &[], &[Estimand::Mean]);
        let shares = points.unsort(pass.estimates(false)?.own_weights);
        let rank = shares.len() - 1 - (MOST_TRIMMED * shares.len() as f64) as usize;
        let largest =
            shares.clone().select_nth_unstable_by(rank, f64::total_cmp).1.max(1.0 / DENSE);
        let kept: Vec<usize> = (0..shares.len()).filter(|&row| shares[row] <= largest).collect();
        // A rare level can lie in a tail, and its coefficient needs most of its rows.
        let keeps_variation = |term: &Vec<f64>| {
            is_continuous(term) || 2.0 * variation(&gather(term, &kept)) > variation(term)
        };
        Ok(if self.values.iter().all(keeps_variation) { kept } else { (0..shares.len()).collect() })
    }

    pub fn select(&self, slopes: &[f64]) -> Result<Selection> {
        // The coefficients have degrees of freedom too.
        let method = match self.model.method {
            Method::Df(df) => Method::Df(df - (slopes.len() - 1) as f64),
            ref own => own.clone(),
        };
        let smoother = self.model.smoother(&self.along(slopes)?, None)?;
        let mut selection = bandwidth::select(&smoother, &method, self.model.search_range)?;
        if matches!(method, Method::Auto) && selection.bandwidth[0] < self.narrowest {
            (selection.bandwidth[0], selection.walls[0]) = (self.narrowest, None);
        }
        Ok(selection)
    }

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

    fn best_start(&self) -> Result<Vec<f64>> {
        let (y, rows) = (&self.data.y, self.data.rows() as f64);
        let centred = difference(y, &vec![self.data.mean(y); y.len()]);
        let Starts { linear, curved, scattered } =
            Starts::new(&weights_of(self.data), self.values, &centred);
        let each = |starts: Vec<Vec<f64>>, steps: usize| -> Result<Vec<Point>> {
            let descend = |start: Vec<f64>| {
                let largest = start[pivot_of(&start)];
                let scaled = |own: &f64| if largest == 0.0 { 1.0 } else { own / largest };
                self.descend(start.iter().map(scaled).collect(), None, steps)
            };
            let mut ends: Vec<Point> =
                starts.into_par_iter().map(descend).collect::<Result<_>>()?;
            ends.sort_by(|a, b| a.criterion.total_cmp(&b.criterion));
            Ok(ends)
        };
        let promising = each(scattered, 0)?.into_iter().take(PROMISING).map(|own| own.slopes);
        let others = each(curved.into_iter().chain(promising).collect(), SCREENING_STEPS)?;
        // Of many minima one is lower by chance, so it must win by more than Schwarz's penalty.
        let chance = self.values.len() as f64 * rows.ln() / rows;
        let usual = each(vec![linear.clone()], SCREENING_STEPS)?.remove(0);
        let best = match others.into_iter().next() {
            Some(own) if own.criterion * (1.0 + chance) < usual.criterion => own,
            _ if !self.is_scored() || linear.iter().all(|&own| own == 0.0) => usual,
            _ => return Ok(linear),
        };
        // A discrete term can pull its groups apart, each onto a link of its own. That fits about
        // as well as the truth does, so it must win clearly.
        const CLEARLY: f64 = 0.9;
        let alone =
            |(&slope, term): (&f64, &Vec<f64>)| if is_continuous(term) { slope } else { 0.0 };
        let together: Vec<f64> = best.slopes.iter().zip(self.values).map(alone).collect();
        if together == best.slopes {
            return Ok(together);
        }
        let other = each(vec![together], SCREENING_STEPS)?.remove(0);
        let is_better = other.criterion < best.criterion * (1.0 + chance).min(1.0 / CLEARLY);
        Ok(if is_better { other.slopes } else { best.slopes })
    }

    /// Gauss-Newton steps on the held-out residuals. Without a bandwidth, it follows the index's scale.
    fn descend(&self, start: Vec<f64>, bandwidth: Option<f64>, steps: usize) -> Result<Point> {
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

    pub fn along(&self, slopes: &[f64]) -> Result<Observations> {
        let index = Columns::new(vec![index_of(&self.terms.each, self.values, slopes)])?;
        let mut along = self.data.with_x(index, vec![Regressor::Continuous])?;
        along.is_x_fitted = true;
        Ok(along)
    }

    fn mean_square(&self, residuals: &[f64]) -> f64 {
        residuals.iter().enumerate().map(|(row, e)| self.data.weight(row) * e * e).sum::<f64>()
            / residuals.len() as f64
    }
}
