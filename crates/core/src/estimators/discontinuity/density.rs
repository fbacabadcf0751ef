//! The test of Cattaneo, Jansson and Ma (2020) for a jump in the running variable's density.
//!
//! On each side the density is the slope of a local polynomial through the distribution function.
//! The bandwidths suit a quadratic, and the test uses a cubic, which removes that one's bias.

use serde::Deserialize;
use serde_json::json;

use super::bandwidth::ranked;
use super::polynomial::{Polynomial, weighted_sum};
use super::side::{Pair, Side, each_side};
use crate::base::data::{mean, variation};
use crate::base::error::Result;
use crate::estimators::{Data, Estimator, Fit, Model, Saved, Variable, Wanted};
use crate::inference::{Level, p_value};
use crate::local::smooth::Kernel;

/// A window holds at least so many distinct values more than its polynomial has coefficients.
const SPARE_VALUES: usize = 20;
/// The variance over the squared bias, at a boundary and under a uniform kernel, of the slope of a
/// quadratic and of the third coefficient of a quartic.
const OF_SLOPE: f64 = 3840.0 / 7.0;
const OF_THIRD: f64 = 37_739_520.0 / 11.0;
/// What the slope of a quadratic takes from a cube, at a boundary and under a triangular kernel.
const LEAK: f64 = -3.0 / 7.0;

#[derive(Deserialize)]
pub struct DensityTest {
    cutoff: f64,
    level: Level,
}

impl Estimator for DensityTest {
    fn fit(&self, data: &Data, _: Wanted) -> Result<Fit> {
        let (rows, sides) =
            (data.observations.rows(), &Side::both(&data.observations, self.cutoff, 0.0)?);
        let unit = sides[0].unit;
        let curve = Distribution { sides, shares: shares_below(sides), steps: (rows - 1) as f64 };
        let x = data.observations.x.column(0);
        let deviation = (variation(x) / curve.steps).sqrt();
        let widths = curve.bandwidths((mean(x) - self.cutoff) / deviation, deviation / unit)?;
        let slopes = each_side(|at| curve.coefficient(at, 1, 3, widths[at]))?;
        let (densities, errors) =
            (slopes.map(|own| own.0 / unit), slopes.map(|own| own.1.sqrt() / unit));
        let (jump, se) = (densities[1] - densities[0], errors[0].hypot(errors[1]));
        let critical = self.level.critical_value(f64::INFINITY);
        let counts = [0, 1].map(|at| sides[at].within(Kernel::Uniform, widths[at]));
        Ok(super::without_model(json!({
            "estimate": jump,
            "se": se,
            "debiased": jump,
            "debiased_se": se,
            "lower": jump - critical * se,
            "upper": jump + critical * se,
            "p_value": p_value(jump / se, f64::INFINITY),
            "h_left": widths[0] * unit,
            "h_right": widths[1] * unit,
            "n_left": counts[0],
            "n_right": counts[1],
            "densities": densities,
            "density_margins": errors.map(|own| critical * own),
        })))
    }

    fn restore(&self, _: &[Variable], _: &Saved) -> Result<Box<dyn Model>> {
        Err(super::NO_MODEL)
    }
}

struct Distribution<'a> {
    sides: &'a Pair<Side>,
    /// For each row, the share of the others that are at or below it.
    shares: Pair<Vec<f64>>,
    /// The number of those others.
    steps: f64,
}

impl Distribution<'_> {
    /// With its jackknife variance. The two sides' are uncorrelated.
    fn coefficient(
        &self,
        at: usize,
        power: usize,
        degree: usize,
        width: f64,
    ) -> Result<(f64, f64)> {
        let side = &self.sides[at];
        let weights =
            Polynomial::new(side, Kernel::Triangular, degree, width)?.coefficient(power, 1.0);
        // A row raises the shares of all the others at or above it. The weights add up to nothing.
        let (mut nearer, mut first, mut variance) = (0.0, 0, 0.0);
        for tie in side.distances[..weights.len()].chunk_by(|a, b| a == b) {
            let (own, count) = (weights[first], tie.len() as f64);
            let at_or_above = if side.sign < 0.0 { nearer + count * own } else { -nearer };
            variance += count * ((at_or_above - own) / self.steps).powi(2);
            (nearer, first) = (nearer + count * own, first + tie.len());
        }
        Ok((weighted_sum(&weights, &self.shares[at]), variance))
    }

    /// On each side, the median of those that are best for its own density, for the difference and
    /// for the sum. The pilots are best for a normal whose mean is `z` deviations from the cutoff.
    fn bandwidths(&self, z: f64, deviation: f64) -> Result<Pair<f64>> {
        let bounded = |width: f64, sides: &[Side], degree: usize| {
            let most = |of: &dyn Fn(&Side) -> f64| sides.iter().map(of).fold(0.0, f64::max);
            width.min(most(&Side::farthest)).max(most(&|own| own.reach(SPARE_VALUES + degree + 1)))
        };
        let expected = (self.steps + 1.0) * (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
        let (second, fourth) = (z * z - 1.0, (z * z - 6.0) * z * z + 3.0);
        let of_variance = deviation * (OF_SLOPE / (4.0 * expected * second * second)).powf(0.2);
        let of_bias = deviation * (1.25 * OF_THIRD / (expected * fourth * fourth)).powf(1.0 / 9.0);
        let (of_variance, of_bias) =
            (bounded(of_variance, self.sides, 2), bounded(of_bias, self.sides, 4));
        let [left, right] = each_side(|at| {
            let variance = of_variance * self.coefficient(at, 1, 2, of_variance)?.1;
            Ok((variance, LEAK * self.coefficient(at, 3, 4, of_bias)?.0))
        })?;
        let best = |(variance, bias): (f64, f64), sides: &[Side]| {
            bounded((variance / (4.0 * bias * bias)).powf(0.2), sides, 2)
        };
        let [difference, sum] =
            [-1.0, 1.0].map(|sign| best((left.0 + right.0, right.1 + sign * left.1), self.sides));
        Ok([0, 1]
            .map(|at| ranked([best([left, right][at], &self.sides[at..=at]), difference, sum], 1)))
    }
}

fn shares_below(sides: &Pair<Side>) -> Pair<Vec<f64>> {
    let (on_left, steps) = (sides[0].rows.len(), sides[0].rows.len() + sides[1].rows.len() - 1);
    sides.each_ref().map(|side| {
        let mut shares = Vec::with_capacity(side.rows.len());
        for tie in side.distances.chunk_by(|a, b| a == b) {
            let (nearer, end) = (shares.len(), shares.len() + tie.len());
            let at_or_below = if side.sign < 0.0 { on_left - nearer } else { on_left + end };
            shares.resize(end, (at_or_below - 1) as f64 / steps as f64);
        }
        shares
    })
}
