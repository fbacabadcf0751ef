//! One coordinate: a grid, then Brent's method in the brackets of its lowest local minima.

use super::{Evaluation, Search, lowest};
use crate::base::error::Result;

const GOLDEN_SECTION: f64 = 0.381_966_011_250_105_1;
const TOLERANCE: f64 = 1e-6;
const MAX_STEPS: usize = 60;
const BRACKETS_REFINED: usize = 3;

#[derive(Clone, Copy)]
struct Probe {
    at: f64,
    value: f64,
}

impl From<&Evaluation> for Probe {
    fn from(evaluation: &Evaluation) -> Self {
        Self { at: evaluation.point[0], value: evaluation.value }
    }
}

impl Search<'_> {
    pub fn minimize_line(&mut self, grid_points: usize) -> Result<Evaluation> {
        let grid = self.evaluate_all(self.grid(grid_points).into_iter().map(|at| vec![at]))?;
        let incumbent = self.last_lowest(&grid);
        let bracket = |i: usize| {
            [i.saturating_sub(1), i, (i + 1).min(grid.len() - 1)].map(|j| Probe::from(&grid[j]))
        };
        let mut minima: Vec<[Probe; 3]> = (0..grid.len())
            .map(bracket)
            .filter(|[left, middle, right]| {
                middle.value <= left.value.min(right.value)
                    && self.improves(middle.value, left.value.max(right.value))
            })
            .collect();
        minima.sort_by(|a, b| a[1].value.total_cmp(&b[1].value));
        for [left, middle, right] in minima.into_iter().take(BRACKETS_REFINED) {
            // A convex criterion falls no further below the middle than it rises to an end.
            let floor = 2.0 * middle.value - left.value.max(right.value);
            if floor > lowest(&self.evaluations).value {
                continue;
            }
            if left.at == middle.at {
                self.refine_beside_wall(middle, right)?;
            } else if right.at == middle.at {
                self.refine_beside_wall(middle, left)?;
            } else {
                self.brent(left, middle, right)?;
            }
        }
        Ok(self.best_against(incumbent))
    }

    fn probe(&mut self, at: f64) -> Result<Probe> {
        Ok(Probe::from(&self.evaluate(vec![at])?))
    }

    fn refine_beside_wall(&mut self, wall: Probe, neighbour: Probe) -> Result<()> {
        for share in [GOLDEN_SECTION, 1e-4] {
            let inside = self.probe(wall.at + share * (neighbour.at - wall.at))?;
            if self.improves(inside.value, wall.value) {
                return self.brent(wall, inside, neighbour);
            }
        }
        Ok(())
    }

    /// Parabolic steps through the three lowest points, and golden sections when those stall.
    fn brent(&mut self, end: Probe, mut best: Probe, other_end: Probe) -> Result<()> {
        let (mut low, mut high) = (end.at.min(other_end.at), end.at.max(other_end.at));
        let (mut second, mut third) =
            if end.value <= other_end.value { (end, other_end) } else { (other_end, end) };
        let (mut last_step, mut step_before) = (high - low, high - low);
        for _ in 0..MAX_STEPS {
            let wider_side =
                if high - best.at > best.at - low { high - best.at } else { low - best.at };
            if wider_side.abs() <= 2.0 * TOLERANCE {
                break;
            }
            let slope = (second.value - best.value) / (second.at - best.at);
            let curvature = ((third.value - best.value) / (third.at - best.at) - slope)
                / (third.at - second.at);
            let to_vertex = 0.5 * (second.at - best.at - slope / curvature);
            let inside = best.at + to_vertex > low && best.at + to_vertex < high;
            let step = if curvature > 0.0 && inside && to_vertex.abs() < 0.5 * step_before.abs() {
                let local = (second.at - best.at).abs().max((third.at - best.at).abs()) < 1e-2;
                if local
                    && !self
                        .improves(best.value - 10.0 * curvature * to_vertex * to_vertex, best.value)
                {
                    break;
                }
                step_before = last_step;
                if to_vertex.abs() < TOLERANCE { TOLERANCE.copysign(wider_side) } else { to_vertex }
            } else {
                step_before = wider_side;
                GOLDEN_SECTION * wider_side
            };
            last_step = step;

            let mut tried = self.probe(best.at + step)?;
            if tried.value < best.value {
                std::mem::swap(&mut tried, &mut best);
            }
            *(if tried.at < best.at { &mut low } else { &mut high }) = tried.at;
            if tried.value <= second.value {
                (second, third) = (tried, second);
            } else if tried.value <= third.value {
                third = tried;
            }
        }
        Ok(())
    }
}
