//! Where the search for an index starts, which rows it uses, and its bandwidth.

use rayon::prelude::*;

use super::descent::Point;
use super::starts::Starts;
use crate::base::data::{Columns, Observations, Regressor, extent, variation};
use crate::base::error::Result;
use crate::estimators::linear::terms::{Term, Terms, combine, difference, origin, weights_of};
use crate::inference::Family;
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
pub(super) const SCREENING_MULTIPLE: f64 = 0.6;
/// So many of the scattered directions are followed up.
const PROMISING: usize = 4;
/// A row is kept if its window holds this much weight, or if too many would be trimmed.
const DENSE: f64 = 20.0;
const MOST_TRIMMED: f64 = 0.1;
/// Standardized coefficients beyond this say that the first regressor is not in the index.
pub(super) const LARGEST_COEFFICIENT: f64 = 1e3;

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

    pub fn along(&self, slopes: &[f64]) -> Result<Observations> {
        let index = Columns::new(vec![index_of(&self.terms.each, self.values, slopes)])?;
        let mut along = self.data.with_x(index, vec![Regressor::Continuous])?;
        along.is_x_fitted = true;
        Ok(along)
    }
}
