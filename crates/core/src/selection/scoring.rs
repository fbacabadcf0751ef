//! Fisher scoring, which makes a binomial or Poisson fit of any weighted least-squares fit.
//!
//! About the current linear predictor η, the deviance is the squared error of the working response
//! `η + (y - μ) / v`, with weights `v`, the variance of y. Fitting that gives the next η, and tuning
//! on it minimises the held-out deviance to second order (Gu, 1992).

use std::sync::Arc;

use crate::base::data::{Observations, mean};
use crate::base::error::Result;
use crate::inference::Family;

/// A working weight is at least this share of a usual one. Rows with less say nothing of the fit,
/// and a solution of the score equations stays one under any weights.
const LEAST_WEIGHT: f64 = 1e-4;
/// The quadratic approximation is poor beyond a change of this size in η.
const LONGEST_STEP: f64 = 3.0;

/// The largest weighted change in η at which steps end, and the most steps.
type Aim = (f64, usize);
const ENOUGH_TO_TUNE: Aim = (2e-2, 8);
const CONVERGED: Aim = (1e-6, 50);

/// The least-squares problem that stands in for the likelihood.
pub struct Working {
    pub data: Observations,
    /// The mean of the weights, before they were rescaled.
    pub information: f64,
    pub offset: f64,
}

impl Working {
    pub fn plain(data: &Observations) -> Self {
        Self { data: data.clone(), information: 1.0, offset: 0.0 }
    }

    /// That of one more step from this linear predictor.
    pub fn about(family: Family, data: &Observations, eta: &[f64]) -> Result<Self> {
        Scoring { eta: eta.to_vec(), ..Scoring::new(family, data) }.working()
    }

    /// The mean deviance of a fit that has this mean squared error here.
    pub fn deviance(&self, squared_error: f64) -> f64 {
        (self.offset + self.information * squared_error).max(0.0)
    }
}

pub struct Settled<T> {
    pub working: Working,
    pub choice: T,
    pub has_converged: bool,
}

/// A model whose linear predictor is a least-squares fit, at some choice of its tuning.
pub trait Scored {
    type Choice;

    /// How often the tuning is renewed.
    fn rounds(&self) -> usize {
        2
    }

    /// Whether its steps are Newton's, each of which squares the error of the last.
    fn is_quadratic(&self) -> bool {
        false
    }

    /// A choice from which to start. Without one, the first is made about a constant mean.
    fn pilot(&self) -> Option<Self::Choice>;

    fn choose(&self, working: &Working, last: Option<Self::Choice>) -> Result<Self::Choice>;

    /// The fitted values, in the order of the rows.
    fn step(&self, working: &Working, choice: &mut Self::Choice) -> Result<Vec<f64>>;
}

/// Least squares needs no steps.
pub fn settle<M: Scored>(
    family: Family,
    data: &Observations,
    model: &M,
) -> Result<Settled<M::Choice>> {
    if family != Family::Gaussian {
        return iterate(family, data, model);
    }
    let working = Working::plain(data);
    Ok(Settled { choice: model.choose(&working, None)?, working, has_converged: true })
}

/// The working problem that it returns is that of the last step.
pub fn iterate<M: Scored>(
    family: Family,
    data: &Observations,
    model: &M,
) -> Result<Settled<M::Choice>> {
    let (mut scoring, mut choice) = (Scoring::new(family, data), model.pilot());
    let mut rounds = model.rounds();
    loop {
        if let Some(choice) = &mut choice {
            scoring.run(model, choice, ENOUGH_TO_TUNE)?;
        }
        let mut own = model.choose(&scoring.working()?, choice)?;
        rounds -= 1;
        if rounds == 0 {
            let (working, has_converged) = scoring.run(model, &mut own, CONVERGED)?;
            return Ok(Settled { working, choice: own, has_converged });
        }
        choice = Some(own);
    }
}

struct Scoring<'a> {
    family: Family,
    data: &'a Observations,
    eta: Vec<f64>,
    least_weight: f64,
    /// Of η.
    unit: f64,
    is_binary: bool,
}

impl<'a> Scoring<'a> {
    fn new(family: Family, data: &'a Observations) -> Self {
        let (centre, half_an_event) = (data.mean(&data.y), 0.5 / data.rows() as f64);
        let (start, unit) = match family {
            Family::Gaussian => (centre, data.covariance(&data.y, &data.y).sqrt()),
            Family::Binomial => {
                (family.link(centre.clamp(half_an_event, 1.0 - half_an_event)), 1.0)
            }
            Family::Poisson => {
                (family.link(if centre > 0.0 { centre } else { half_an_event }), 1.0)
            }
        };
        // Counts may span many powers of ten, and the small ones still have their say.
        let counts = data.y.iter().copied().filter(|&y| family == Family::Poisson && y > 0.0);
        Self {
            least_weight: LEAST_WEIGHT * counts.fold(family.slope(start), f64::min),
            is_binary: family.is_binary(&data.y),
            eta: vec![start; data.rows()],
            family,
            data,
            unit,
        }
    }

    fn weights(&self) -> Vec<f64> {
        self.eta.iter().map(|&eta| self.family.slope(eta).max(self.least_weight)).collect()
    }

    fn working(&self) -> Result<Working> {
        let (family, data, own) = (self.family, self.data, self.weights());
        if family == Family::Gaussian {
            return Ok(Working::plain(data));
        }
        let each = |value: &dyn Fn(usize) -> f64| (0..data.rows()).map(value).collect::<Vec<_>>();
        let residuals = each(&|row| (data.y[row] - family.mean(self.eta[row])) / own[row]);
        let pearson = data.mean(&each(&|row| own[row] * residuals[row].powi(2)));
        let dispersion = if self.is_binary { 1.0 } else { pearson.min(1.0) };
        let weights = each(&|row| data.weight(row) * own[row]);
        let information = mean(&weights);
        let mut working = data.with_y(each(&|row| self.eta[row] + residuals[row]));
        working.least_variances = Some(Arc::new(each(&|row| dispersion / own[row])));
        let offset = family.deviance(data, &self.eta) - pearson;
        Ok(Working { data: working.with_weights(weights)?, information, offset })
    }

    /// With whether it reached its aim. Steps are shortened once they swing back and forth.
    fn run<M: Scored>(
        &mut self,
        model: &M,
        choice: &mut M::Choice,
        (tolerance, mut steps): Aim,
    ) -> Result<(Working, bool)> {
        let tolerance = if model.is_quadratic() { tolerance.sqrt() } else { tolerance };
        let (mut share, mut before) = (1.0, vec![0.0; self.eta.len()]);
        let longest = if self.family == Family::Gaussian { f64::MAX } else { LONGEST_STEP };
        loop {
            let (working, weights) = (self.working()?, self.weights());
            let change = |(new, old): (&f64, &f64)| if new.is_nan() { 0.0 } else { new - old };
            let changes: Vec<f64> =
                model.step(&working, choice)?.iter().zip(&self.eta).map(change).collect();
            let sizes = changes.iter().zip(&weights).map(|(change, w)| change.abs() * w.sqrt());
            let is_done =
                sizes.fold(0.0, f64::max) <= tolerance * self.unit * mean(&weights).sqrt();
            let inner =
                |a: &[f64]| (0..a.len()).map(|i| weights[i] * a[i] * before[i]).sum::<f64>();
            if inner(&changes) < -0.5 * inner(&before) {
                share = f64::max(share / 2.0, 0.125);
            }
            for (eta, change) in self.eta.iter_mut().zip(&changes) {
                *eta += share * change.clamp(-longest, longest);
            }
            (before, steps) = (changes, steps - 1);
            if is_done || steps == 0 {
                return Ok((working, is_done));
            }
        }
    }
}
