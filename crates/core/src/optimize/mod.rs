//! Deterministic minimisation of a criterion over a box, with a record of every evaluation.

mod follow;
mod line;
mod newton;

use rayon::prelude::*;
use serde::Serialize;

use crate::base::error::Result;

/// Values closer than this, relatively, differ by rounding error alone.
const ROUNDING: f64 = 1e-13;
const DIFFERENCE_STEP: f64 = 1e-3;
/// A point within this distance of a wall is at the wall. Coordinates are logarithms, so it is 1%.
const AT_WALL: f64 = 0.01;

#[derive(Debug, Clone, PartialEq)]
pub struct Evaluation {
    pub point: Vec<f64>,
    pub value: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Wall {
    Lower,
    Upper,
}

pub(crate) struct Search<'a> {
    criterion: &'a (dyn Fn(&[f64]) -> Result<f64> + Sync),
    /// Every coordinate stays in `low..=high`.
    low: f64,
    high: f64,
    /// Differences in the criterion below this mean nothing, however small the criterion is.
    noise: f64,
    /// Nor do those below this share of it. Derivatives come from steps of the given length.
    blur: f64,
    difference_step: f64,
    pub evaluations: Vec<Evaluation>,
}

impl<'a> Search<'a> {
    pub fn new(
        criterion: &'a (dyn Fn(&[f64]) -> Result<f64> + Sync),
        low: f64,
        high: f64,
        noise: f64,
    ) -> Self {
        let (blur, difference_step) = (ROUNDING, DIFFERENCE_STEP);
        Self { criterion, low, high, noise, blur, difference_step, evaluations: Vec::new() }
    }

    /// For a criterion that is only approximate.
    pub fn blurred(self, (blur, difference_step): (f64, f64)) -> Self {
        Self { blur, difference_step, ..self }
    }

    /// Even steps from wall to wall.
    pub fn grid(&self, points: usize) -> Vec<f64> {
        let at =
            |step: usize| self.low + (self.high - self.low) * (step as f64 / (points - 1) as f64);
        (0..points).map(|step| self.clamp(at(step))).collect()
    }

    pub fn clamp(&self, coordinate: f64) -> f64 {
        coordinate.clamp(self.low, self.high)
    }

    /// Evaluates the points in parallel. A point that was seen before is looked up.
    pub fn evaluate_all(
        &mut self,
        points: impl IntoIterator<Item = Vec<f64>>,
    ) -> Result<Vec<Evaluation>> {
        let points: Vec<Vec<f64>> = points.into_iter().collect();
        let evaluate = |point: Vec<f64>| match self.recall(&point) {
            Some(known) => Ok(known.clone()),
            None => Ok(Evaluation { value: (self.criterion)(&point)?, point }),
        };
        let results: Vec<Evaluation> =
            points.into_par_iter().with_max_len(1).map(evaluate).collect::<Result<_>>()?;
        for result in &results {
            if self.recall(&result.point).is_none() {
                self.evaluations.push(result.clone());
            }
        }
        Ok(results)
    }

    pub fn evaluate(&mut self, point: Vec<f64>) -> Result<Evaluation> {
        Ok(self.evaluate_all([point])?.remove(0))
    }

    fn recall(&self, point: &[f64]) -> Option<&Evaluation> {
        self.evaluations.iter().find(|known| known.point == point)
    }

    /// Whether `value` is lower than `incumbent` by more than rounding error.
    pub fn improves(&self, value: f64, incumbent: f64) -> bool {
        value < incumbent - self.blur * incumbent - self.noise
    }

    /// The last of the lowest. Grids ascend, so a flat criterion gives the smoothest fit.
    pub fn last_lowest(&self, grid: &[Evaluation]) -> Evaluation {
        let lowest = lowest(grid).value;
        grid.iter()
            .rfind(|candidate| !self.improves(lowest, candidate.value))
            .unwrap_or(&grid[0])
            .clone()
    }

    /// The lowest point seen, unless only rounding error puts it below `incumbent`.
    pub fn best_against(&self, incumbent: Evaluation) -> Evaluation {
        let lowest = lowest(&self.evaluations);
        if self.improves(lowest.value, incumbent.value) { lowest.clone() } else { incumbent }
    }

    pub fn wall(&self, coordinate: f64) -> Option<Wall> {
        let (to_low, to_high) = (coordinate - self.low, self.high - coordinate);
        (to_low.min(to_high) <= AT_WALL).then_some(if to_low < to_high {
            Wall::Lower
        } else {
            Wall::Upper
        })
    }
}

fn lowest(evaluations: &[Evaluation]) -> &Evaluation {
    evaluations
        .iter()
        .min_by(|a, b| a.value.total_cmp(&b.value))
        .expect("a search starts with a grid")
}
