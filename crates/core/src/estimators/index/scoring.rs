//! The index by Fisher scoring (Carroll, Fan, Gijbels and Wand, 1997), in turns with its link.
//!
//! It solves the equations that Ichimura's minimum solves in a large sample. It has no term for how
//! the coefficients move the link's own noise, and so cannot chase that.

use super::search::{Problem, SCREENING_MULTIPLE, pivot_of};
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::estimators::linear::terms::{combine, difference, weights_of};
use crate::linalg::matrix::dot;
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::{Method, Selection, pilot_bandwidth};
use crate::selection::scoring::{Scored, Working};

/// A step changes no standardized coefficient by more than this share of the largest.
const LONGEST_STEP: f64 = 0.3;
/// The prior standard deviation of a standardized coefficient, over the length of them all. It is
/// about that of a random direction in six regressors.
const PRIOR_SPREAD: f64 = 0.4;

pub(super) struct Scoring<'a> {
    pub problem: &'a Problem<'a>,
    pub start: Vec<f64>,
}

pub(super) struct Choice {
    /// For the standardized terms. The first is 1.
    pub slopes: Vec<f64>,
    pub selection: Selection,
    /// The last full step, with the largest coefficient as 1, and the share of such steps that is taken.
    pub step: Vec<f64>,
    share: f64,
}

impl Choice {
    fn new(slopes: Vec<f64>, selection: Selection) -> Self {
        Self { step: vec![0.0; slopes.len()], share: 1.0, slopes, selection }
    }
}

impl Scoring<'_> {
    fn on<'s>(&'s self, data: &'s Observations) -> Problem<'s> {
        Problem { data, ..*self.problem }
    }

    /// Where the link is flat, as it is for a level that lies in its saturated tail, the rows say
    /// nothing of a coefficient. So `auto` has a weak prior about the start, as a further row for each.
    fn full_step(
        &self,
        problem: &Problem,
        slopes: &[f64],
        gradients: &[Vec<f64>],
        mut residuals: Vec<f64>,
    ) -> Vec<f64> {
        let (mut weights, mut columns) = (weights_of(problem.data), gradients.to_vec());
        if matches!(problem.model.method, Method::Auto) {
            let (pivot, length) = (pivot_of(slopes), dot(slopes, slopes).sqrt());
            let factor =
                length / dot(&self.start, &self.start).sqrt().copysign(dot(slopes, &self.start));
            let precision =
                problem.data.covariance(&residuals, &residuals) / (PRIOR_SPREAD * length).powi(2);
            for term in (0..slopes.len()).filter(|&term| term != pivot) {
                weights.push(precision);
                residuals.push(factor * self.start[term] - slopes[term]);
                columns
                    .iter_mut()
                    .enumerate()
                    .for_each(|(own, column)| column.push(f64::from(own == term)));
            }
        }
        Orthogonal::new(weights, columns).solve(residuals).0
    }
}

impl Scored for Scoring<'_> {
    type Choice = Choice;

    fn rounds(&self) -> usize {
        self.problem.model.rounds()
    }

    fn pilot(&self) -> Option<Choice> {
        let Problem { model, narrowest, .. } = *self.problem;
        let smoother = model.smoother(&self.problem.along(&self.start).ok()?, None).ok()?;
        let bandwidth = match &model.method {
            Method::Fixed(bandwidth) => bandwidth[0],
            _ => pilot_bandwidth(&smoother, SCREENING_MULTIPLE, 0.0)[0].max(narrowest),
        };
        Some(Choice::new(self.start.clone(), Selection::given(vec![bandwidth])))
    }

    fn choose(&self, working: &Working, last: Option<Choice>) -> Result<Choice> {
        let slopes = last.map_or_else(|| self.start.clone(), |own| own.slopes);
        let selection = self.on(&working.data).select(&slopes)?;
        Ok(Choice::new(slopes, selection))
    }

    fn step(&self, working: &Working, choice: &mut Choice) -> Result<Vec<f64>> {
        let (problem, pivot) = (self.on(&working.data), pivot_of(&choice.slopes));
        let (link, mut gradients) =
            problem.gradients(&choice.slopes, &choice.selection.bandwidth)?;
        gradients[pivot].fill(0.0);
        let step = self.full_step(
            &problem,
            &choice.slopes,
            &gradients,
            difference(&working.data.y, &link),
        );

        let largest = choice.slopes[pivot].abs();
        let relative: Vec<f64> = step.iter().map(|own| own / choice.slopes[pivot]).collect();
        if dot(&relative, &choice.step) < -0.5 * dot(&choice.step, &choice.step) {
            choice.share /= 2.0;
        }
        let length = relative.iter().fold(f64::MIN_POSITIVE, |most, own| own.abs().max(most));
        let taken: Vec<f64> =
            step.iter().map(|own| own * choice.share.min(LONGEST_STEP / length)).collect();
        choice.step = relative;
        choice.slopes.iter_mut().zip(&taken).for_each(|(slope, step)| *slope += step);
        let first = choice.slopes[0].abs().max(1e-4 * largest).copysign(choice.slopes[0]);
        choice.slopes[1..].iter_mut().for_each(|slope| *slope /= first);
        choice.slopes[0] = 1.0;
        // A chosen bandwidth follows the index's scale.
        if !matches!(problem.model.method, Method::Fixed(_)) {
            choice.selection.bandwidth[0] /= first.abs();
        }
        Ok(link
            .iter()
            .zip(combine(&gradients, &taken))
            .map(|(link, change)| link + change)
            .collect())
    }
}
