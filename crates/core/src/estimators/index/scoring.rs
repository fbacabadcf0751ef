//! The index by Fisher scoring (Carroll, Fan, Gijbels and Wand, 1997), in turns with its link.
//!
//! It solves the equations that Ichimura's minimum solves in a large sample. It has no term for how
//! the coefficients move the link's own noise, and so cannot chase that.

use super::search::{Problem, pivot_of};
use crate::base::data::Observations;
use crate::base::error::Result;
use crate::estimators::linear::terms::{combine, difference, weights_of};
use crate::inference::Family;
use crate::linalg::matrix::dot;
use crate::linalg::orthogonal::Orthogonal;
use crate::local::bandwidth::{Method, Selection, pilot_bandwidth};
use crate::selection::scoring::{Scored, Working};

/// A step changes no standardized coefficient by more than this share of the largest.
const LONGEST_STEP: f64 = 0.3;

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
            _ => pilot_bandwidth(&smoother, 0.6, 0.0)[0].max(narrowest),
        };
        // Without a link, the start has been refined at that bandwidth already.
        let is_needed = model.family != Family::Gaussian;
        is_needed.then(|| Choice::new(self.start.clone(), Selection::given(vec![bandwidth])))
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
        let design = Orthogonal::new(weights_of(problem.data), gradients.clone());
        let step = design.solve(difference(&working.data.y, &link)).0;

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
