//! From the minimum of a cheap guide to that of the criterion itself, in a few evaluations.
//!
//! The guide supplies the curvature. The criterion supplies the slope, by forward differences, and
//! corrects the curvature by the rule of Broyden, Fletcher, Goldfarb and Shanno.

use super::newton::Quadratic;
use super::{Evaluation, Search};
use crate::base::error::Result;

/// A gain below this share of the criterion is not pursued.
const TOLERANCE: f64 = 1e-7;
/// After a step that gains less than this, and as predicted, what is left is within the tolerance.
const LAST_GAIN: f64 = 4e-6;
/// The guide's error may change by this many times its own size over a unit step.
const STEEPEST_GAP: f64 = 10.0;
/// Long differences miss the minimum by about the curvature times the fourth power of their step.
/// Beyond this share of the criterion, that matters.
const GENTLE: f64 = 1.5e-7;
const DIFFERENCE_STEP: f64 = 1e-3;
const MAX_STEPS: usize = 30;
/// Once its curvature is known, a smooth criterion does not rise sharply over so short a step.
const SHORT_STEP: f64 = 0.04;

impl Search<'_> {
    /// `start` is about the guide's minimum. A `finer` guide, if there is one, is smooth near it
    /// and takes the first steps. `None` if the criterion proves to have jumps.
    pub fn follow(
        &mut self,
        guide: &mut Search,
        finer: Option<&mut Search>,
        start: &Evaluation,
    ) -> Result<Option<Evaluation>> {
        let mut model = guide.quadratic_near(&start.point)?;
        let point = self.step_within(&model, &start.point, guide.difference_step).0;
        let (guided, step) = match finer {
            Some(finer) => {
                let first = finer.evaluate(point)?;
                finer.measure_slope(&mut model, &first)?;
                (finer.descend_from(first.clone(), &mut model)?.unwrap_or(first), DIFFERENCE_STEP)
            }
            None => (guide.evaluate(point)?, guide.difference_step),
        };
        let best = self.evaluate(guided.point.clone())?;
        let is_harmless = |axis: usize| {
            [-STEEPEST_GAP, STEEPEST_GAP].into_iter().all(|factor| {
                let mut tilted = model.clone();
                tilted.gradient[axis] += factor * (best.value - guided.value);
                -self.step_within(&tilted, &best.point, 0.5).1 < 2.0 * TOLERANCE * best.value
            }) && model.hessian[axis][axis] * step.powi(4) < GENTLE * best.value
        };
        if (0..best.point.len()).all(is_harmless) {
            return Ok(Some(best));
        }
        self.measure_slope(&mut model, &best)?;
        // What the guide lacks fades like one over the bandwidth, and so bends as much as it slopes.
        for (axis, row) in model.hessian.iter_mut().enumerate() {
            row[axis] = row[axis].max(0.0) + model.gradient[axis].abs();
        }
        self.descend_from(best, &mut model)
    }

    fn descend_from(
        &mut self,
        mut best: Evaluation,
        model: &mut Quadratic,
    ) -> Result<Option<Evaluation>> {
        let (mut radius, mut has_overshot) = (0.7, false);
        for _ in 0..MAX_STEPS {
            let (point, change) = self.step_within(model, &best.point, radius);
            if -change <= TOLERANCE * best.value {
                break;
            }
            let tried = self.evaluate(point)?;
            let step: Vec<f64> = tried.point.iter().zip(&best.point).map(|(a, b)| a - b).collect();
            let length = step.iter().fold(0.0, |most: f64, own| most.max(own.abs()));
            let achieved = (tried.value - best.value) / change;
            if achieved <= 0.0 {
                if has_overshot && length < SHORT_STEP && achieved < -2.0 {
                    return Ok(None);
                }
                model.bend(&step, tried.value - best.value - change);
                (radius, has_overshot) = (0.5 * length, true);
                continue;
            }
            best = tried;
            if -change < LAST_GAIN * best.value && (achieved - 1.0).abs() < 0.2 {
                break;
            }
            radius = radius.max(2.0 * length);
            let before = model.gradient.clone();
            self.measure_slope(model, &best)?;
            model.learn(&step, &before);
        }
        Ok(Some(self.best_against(best)))
    }

    fn measure_slope(&mut self, model: &mut Quadratic, at: &Evaluation) -> Result<()> {
        let size = DIFFERENCE_STEP.min(0.25 * (self.high - self.low));
        let inwards = |own: &f64| if own + size > self.high { -size } else { size };
        let steps: Vec<f64> = at.point.iter().map(inwards).collect();
        let moved = self.evaluate_all(steps.iter().enumerate().map(|(axis, step)| {
            let mut point = at.point.clone();
            point[axis] += step;
            point
        }))?;
        for (axis, (step, moved)) in steps.iter().zip(moved).enumerate() {
            model.gradient[axis] =
                (moved.value - at.value) / step - 0.5 * step * model.hessian[axis][axis];
        }
        model.centre.clone_from(&at.point);
        Ok(())
    }
}

impl Quadratic {
    /// Adds the curvature along a step that makes the model's value at its end higher by `excess`.
    fn bend(&mut self, step: &[f64], excess: f64) {
        let scale = 2.0 * excess / step.iter().map(|own| own * own).sum::<f64>().powi(2);
        for (row, a) in self.hessian.iter_mut().zip(step) {
            row.iter_mut().zip(step).for_each(|(entry, b)| *entry += scale * a * b);
        }
    }

    /// From a step, and the gradient before it. Where the criterion was concave, steps get longer.
    fn learn(&mut self, step: &[f64], before: &[f64]) {
        let along = |own: &[f64]| own.iter().zip(step).map(|(a, b)| a * b).sum::<f64>();
        let seen: Vec<f64> = self.gradient.iter().zip(before).map(|(a, b)| a - b).collect();
        let expected: Vec<f64> = self.hessian.iter().map(|row| along(row)).collect();
        if along(&expected) <= 0.0 {
            return;
        }
        for (a, row) in self.hessian.iter_mut().enumerate() {
            for (b, entry) in row.iter_mut().enumerate() {
                let old = expected[a] * expected[b] / along(&expected);
                let is_convex = along(&seen) > 0.1 * along(&expected);
                *entry +=
                    if is_convex { seen[a] * seen[b] / along(&seen) } else { 0.2 * old } - old;
            }
        }
    }
}
