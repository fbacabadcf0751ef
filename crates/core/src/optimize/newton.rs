//! Several coordinates: trust-region Newton steps on a quadratic fitted by finite differences.

use super::{Evaluation, Search};
use crate::base::error::Result;

const MAX_STEPS: usize = 40;
const SMALLEST_RADIUS: f64 = 1e-6;

#[derive(Clone)]
pub(super) struct Quadratic {
    pub centre: Vec<f64>,
    pub gradient: Vec<f64>,
    pub hessian: Vec<Vec<f64>>,
}

impl Quadratic {
    fn slope(&self, point: &[f64], axis: usize) -> f64 {
        let shifts = point.iter().zip(&self.centre).map(|(at, centre)| at - centre);
        self.gradient[axis]
            + shifts.zip(&self.hessian[axis]).map(|(shift, second)| shift * second).sum::<f64>()
    }

    /// The lowest point within the bounds, and the change from `start`, by coordinate descent.
    /// That needs no special case for walls or for negative curvature.
    fn descend(&self, start: &[f64], bounds: impl Fn(usize) -> (f64, f64)) -> (Vec<f64>, f64) {
        let mut point = start.to_vec();
        let mut total_change = 0.0;
        for axis in (0..point.len()).cycle().take(200) {
            let (slope, curvature) = (self.slope(&point, axis), self.hessian[axis][axis]);
            let ((low, high), from) = (bounds(axis), point[axis]);
            let change = |to: f64| (to - from) * (slope + 0.5 * curvature * (to - from));
            let vertex =
                if curvature > 0.0 { (from - slope / curvature).clamp(low, high) } else { from };
            point[axis] = [low, high]
                .into_iter()
                .fold(vertex, |best, to| if change(to) < change(best) { to } else { best });
            total_change += change(point[axis]);
        }
        (point, total_change)
    }
}

impl Search<'_> {
    /// Descends from `best` to a local minimum.
    pub fn polish(&mut self, mut best: Evaluation) -> Result<Evaluation> {
        let mut radius = 0.5;
        for _ in 0..MAX_STEPS {
            let model = self.quadratic_near(&best.point)?;
            loop {
                let (point, change) = self.step_within(&model, &best.point, radius);
                if radius < self.blur.sqrt().max(SMALLEST_RADIUS)
                    || !self.improves(best.value + change, best.value)
                {
                    return Ok(best);
                }
                let length = point
                    .iter()
                    .zip(&best.point)
                    .map(|(to, from)| (to - from).abs())
                    .fold(0.0, f64::max);
                let tried = self.evaluate(point)?;
                if tried.value < best.value {
                    let is_inside = length < 0.5 * radius;
                    let as_predicted = tried.value - best.value < 0.5 * change;
                    radius = if as_predicted { radius.max(2.0 * length) } else { 0.5 * length };
                    // The next step would be about the square of this one, and gain nothing.
                    let error = (tried.value - best.value - change).abs();
                    if length < self.difference_step && error < -0.01 * change && is_inside {
                        return Ok(tried);
                    }
                    best = tried;
                    break;
                }
                radius = 0.25 * length;
            }
        }
        Ok(best)
    }

    /// The model's lowest point within `radius` of `from` on each axis, and the change to it.
    pub(super) fn step_within(
        &self,
        model: &Quadratic,
        from: &[f64],
        radius: f64,
    ) -> (Vec<f64>, f64) {
        model.descend(from, |axis| {
            (self.clamp(from[axis] - radius), self.clamp(from[axis] + radius))
        })
    }

    pub(super) fn quadratic_near(&mut self, point: &[f64]) -> Result<Quadratic> {
        let step = self.difference_step.min(0.25 * (self.high - self.low));
        let centre: Vec<f64> =
            point.iter().map(|at| at.clamp(self.low + step, self.high - step)).collect();
        let axes = centre.len();
        let moved = |moves: &[(usize, f64)]| {
            let mut point = centre.clone();
            for &(axis, by) in moves {
                point[axis] = self.clamp(point[axis] + by);
            }
            point
        };
        let pairs: Vec<(usize, usize)> =
            (0..axes).flat_map(|a| (0..a).map(move |b| (a, b))).collect();
        let mut stencil = vec![centre.clone()];
        stencil.extend((0..axes).map(|axis| moved(&[(axis, step)])));
        stencil.extend((0..axes).map(|axis| moved(&[(axis, -step)])));
        stencil.extend(pairs.iter().map(|&(a, b)| moved(&[(a, step), (b, step)])));

        let values = self.evaluate_all(stencil)?;
        let changes: Vec<f64> =
            values[1..].iter().map(|moved| moved.value - values[0].value).collect();
        let (up, down, both) = (&changes[..axes], &changes[axes..2 * axes], &changes[2 * axes..]);
        let mut hessian = vec![vec![0.0; axes]; axes];
        for axis in 0..axes {
            hessian[axis][axis] = (up[axis] + down[axis]) / (step * step);
        }
        for (&(a, b), change) in pairs.iter().zip(both) {
            hessian[a][b] = (change - up[a] - up[b]) / (step * step);
            hessian[b][a] = hessian[a][b];
        }
        let gradient = up.iter().zip(down).map(|(up, down)| (up - down) / (2.0 * step)).collect();
        Ok(Quadratic { centre, gradient, hessian })
    }
}
