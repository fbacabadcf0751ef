//! Functions of one regressor that are dear to evaluate but smooth, at very many targets.

use std::f64::consts::PI;
use std::ops::Range;

use super::noise::Noise;
use crate::base::error::Result;
use crate::local::smooth::Smoother;
use crate::local::smooth::points::Points;

/// The `functions` positive results of `evaluate` at the targets. Along a Gaussian curve, variances
/// are so smooth that a few points for each bandwidth give all the rest.
pub(crate) fn along_curve(
    smoother: &Smoother,
    bandwidth: &[f64],
    noise: &Noise,
    targets: &Points,
    functions: usize,
    evaluate: impl Fn(&Points) -> Result<Vec<Vec<f64>>>,
) -> Result<Vec<Vec<f64>>> {
    if !smoother.is_one_curve() || smoother.kernel.is_compact() {
        return evaluate(targets);
    }
    // An autoregression's variance is a rough estimate, whose last digits mean nothing.
    let (nodes, tolerance) = if matches!(noise, Noise::Serial { .. } | Noise::Crossed(..)) {
        (12, 1e-4)
    } else {
        (24, 1e-10)
    };
    let panels = Panels { width: 2.0 * bandwidth[0], nodes, tolerance };
    panels.interpolate(&targets.x[0], functions, |x| evaluate(&Points::sorted(&[x], &[], &[])))
}

/// Chebyshev interpolation in panels. A panel is halved until its series converges, and one with
/// few targets is evaluated at those.
struct Panels {
    width: f64,
    nodes: usize,
    /// For the last coefficients, as a share of the least value in the panel.
    tolerance: f64,
}

impl Panels {
    /// `x` ascends. `evaluate` takes ascending points, and returns `functions` values for each.
    fn interpolate(
        &self,
        x: &[f64],
        functions: usize,
        evaluate: impl Fn(&[f64]) -> Result<Vec<Vec<f64>>>,
    ) -> Result<Vec<Vec<f64>>> {
        let mut results = vec![vec![0.0; x.len()]; functions];
        let mut pending = self.first_panels(x);
        while !pending.is_empty() {
            let points: Vec<Vec<f64>> =
                pending.iter().map(|panel| self.points(&x[panel.clone()])).collect();
            let (values, mut done) = (evaluate(&points.concat())?, 0);
            for (panel, points) in std::mem::take(&mut pending).into_iter().zip(points) {
                let known = done..done + points.len();
                done = known.end;
                let mut each = values.iter().zip(&mut results);
                let targets = &x[panel.clone()];
                if !each.all(|(values, all)| {
                    self.fill(targets, &points, &values[known.clone()], &mut all[panel.clone()])
                }) {
                    let middle = targets[0].midpoint(targets[targets.len() - 1]);
                    let split = panel.start
                        + targets.partition_point(|&x| x <= middle).clamp(1, targets.len() - 1);
                    pending.extend([panel.start..split, split..panel.end]);
                }
            }
        }
        Ok(results)
    }

    fn first_panels(&self, x: &[f64]) -> Vec<Range<usize>> {
        let from = |start: usize| {
            let first = x.get(start)?;
            Some(start..start + x[start..].partition_point(|x| x - first <= self.width))
        };
        std::iter::successors(from(0), |panel| from(panel.end)).collect()
    }

    fn is_sparse(&self, targets: &[f64]) -> bool {
        targets.chunk_by(|a, b| a == b).nth(2 * self.nodes).is_none()
    }

    fn points(&self, targets: &[f64]) -> Vec<f64> {
        if self.is_sparse(targets) {
            return targets.chunk_by(|a, b| a == b).map(|run| run[0]).collect();
        }
        let (low, high) = (targets[0], targets[targets.len() - 1]);
        (0..self.nodes)
            .map(|node| low + (high - low) * (1.0 - self.angle(node).cos()) / 2.0)
            .collect()
    }

    fn angle(&self, node: usize) -> f64 {
        PI * (node as f64 + 0.5) / self.nodes as f64
    }

    /// False if the series has not converged.
    fn fill(&self, targets: &[f64], points: &[f64], values: &[f64], results: &mut [f64]) -> bool {
        if self.is_sparse(targets) {
            for (result, x) in results.iter_mut().zip(targets) {
                *result = values[points.partition_point(|point| point < x)];
            }
            return true;
        }
        let coefficient = |order: usize| {
            let terms = values
                .iter()
                .enumerate()
                .map(|(node, v)| v * (order as f64 * self.angle(node)).cos());
            terms.sum::<f64>() * 2.0 / self.nodes as f64
        };
        let series: Vec<f64> = (0..self.nodes).map(coefficient).collect();
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let (low, high) = (targets[0], targets[targets.len() - 1]);
        for (result, x) in results.iter_mut().zip(targets) {
            let t = 1.0 - 2.0 * (x - low) / (high - low);
            let (next, after) = series[1..]
                .iter()
                .rfold((0.0, 0.0), |(next, after), c| (c + 2.0 * t * next - after, next));
            *result = series[0] / 2.0 + t * next - after;
        }
        series[self.nodes - 2..].iter().all(|c| c.abs() <= self.tolerance * least)
    }
}
