//! Binomial and Poisson fits, which minimise the deviance plus α times the squared norm.

use std::sync::Arc;

use faer::Mat;

use super::holdout::Holdout;
use super::sample::Sample;
use super::tuning::Tuner;
use super::{Ridge, RidgeFit, Tuning, problem};
use crate::base::error::Result;
use crate::inference::ErrorKind;
use crate::linalg::matrix::dot;
use crate::selection::scoring::{Scored, Settled, Working, settle};

struct Penalized<'a> {
    ridge: &'a Ridge,
    /// The observed rows, whose scaling every working problem keeps.
    sample: &'a Sample,
}

struct Choice {
    /// With the tuned kernel and penalty.
    ridge: Ridge,
    tuning: Option<Tuning>,
    /// The intercept of the last step.
    level: f64,
}

impl Ridge {
    pub(super) fn by_likelihood(&self, sample: &Sample) -> Result<RidgeFit> {
        let Settled { working, choice, .. } =
            settle(self.family, &sample.data, &Penalized { ridge: self, sample })?;
        let mut fit = choice.ridge.on(&working, sample.working(&working.data, choice.level))?;
        if let Some(tuning) = &choice.tuning {
            fit.tuning.chosen_as(tuning);
        }
        Ok(fit)
    }

    fn on(&self, working: &Working, sample: Sample) -> Result<RidgeFit> {
        let alpha = self.alpha.map(|alpha| alpha / working.information);
        let mut fit = RidgeFit::new(&Self { alpha, ..*self }, Arc::new(sample))?;
        fit.tuning.penalty = self.alpha.unwrap_or(fit.tuning.alpha * working.information);
        fit.tuning.criterion = working.deviance(fit.tuning.criterion);
        Ok(fit)
    }
}

impl Penalized<'_> {
    fn centre(&self, working: &Working) -> f64 {
        if self.ridge.standardize { working.data.mean(&working.data.y) } else { 0.0 }
    }
}

impl Scored for Penalized<'_> {
    type Choice = Choice;

    fn rounds(&self) -> usize {
        1 + usize::from(self.ridge.is_tuned())
    }

    fn is_quadratic(&self) -> bool {
        true
    }

    fn pilot(&self) -> Option<Choice> {
        None
    }

    fn choose(&self, working: &Working, last: Option<Choice>) -> Result<Choice> {
        let (ridge, level) = (self.ridge, self.centre(working));
        if !ridge.is_tuned() {
            return Ok(Choice { ridge: *ridge, tuning: None, level });
        }
        let (quick, sample) = (ridge.without_errors(), self.sample.working(&working.data, level));
        // The first choice only has to bring the scoring near, and needs no solve to polish it.
        if last.is_none() {
            let quick =
                Ridge { alpha: quick.alpha.map(|alpha| alpha / working.information), ..quick };
            let mut tuner = Tuner::new(&quick, Arc::new(sample));
            let penalty = tuner.tune()?.alpha * working.information;
            return Ok(Choice { ridge: ridge.at(tuner.kernel, penalty), tuning: None, level });
        }
        let fit = quick.on(working, sample)?;
        let found_serial = fit.dependence() == ErrorKind::Hac;
        let ridge = Ridge { found_serial, ..ridge.at(fit.tuning.kernel, fit.tuning.penalty) };
        Ok(Choice { ridge, tuning: Some(fit.tuning), level })
    }

    /// With `W S` symmetric, a solver's weights for the functional `Σ w v f(x)` are `W S v`. Those
    /// for a constant v give the intercept that needs no penalty.
    fn step(&self, working: &Working, choice: &mut Choice) -> Result<Vec<f64>> {
        let (data, ridge, centre) =
            (&working.data, choice.ridge.without_errors(), self.centre(working));
        let sample = Arc::new(self.sample.working(data, centre));
        let alpha = ridge.alpha.unwrap_or_default() / working.information;
        let mut problem = problem::pose(&ridge, ridge.kernel, Arc::clone(&sample))?;
        let solver = problem.solver(alpha, Holdout::Row)?;
        let centred: Vec<f64> = data.y.iter().map(|y| y - centre).collect();
        let weighted =
            Mat::from_fn(data.rows(), 2, |row, j| data.weight(row) * [centred[row], 1.0][j]);
        let none = Mat::zeros(solver.basis().len(), 0);
        let fits = solver
            .row_weights(solver.basis().sweep(&sample.x, none.as_ref(), weighted.as_ref())?.1)?;
        let missed: Vec<f64> =
            (0..data.rows()).map(|row| data.weight(row) - fits[(row, 1)]).collect();
        // A kernel that fits a constant to rounding needs no intercept.
        let total = missed.iter().sum::<f64>().max(1e-6 * data.rows() as f64);
        let shift = if ridge.standardize { dot(&missed, &centred) / total } else { 0.0 };
        choice.level = centre + shift;
        let function = |row: usize| (fits[(row, 0)] - shift * fits[(row, 1)]) / data.weight(row);
        Ok((0..data.rows()).map(|row| choice.level + function(row)).collect())
    }
}
