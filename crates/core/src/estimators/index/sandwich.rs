//! The standard errors of the index's coefficients.

use super::search::{Point, Problem};
use crate::base::error::{Result, require};
use crate::estimators::linear::Sandwich;
use crate::estimators::linear::terms::{smooth_each, weights_of};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::smooth::equivalent::EquivalentKernels;
use crate::local::smooth::{Estimand, LeftOut, Smoother};

impl Problem<'_> {
    /// A coefficient moves a fit by the link's slope times its term's distance from the local mean.
    pub fn sandwich(&self, point: &Point, bandwidth: &[f64]) -> Result<Sandwich> {
        let along = self.along(&point.slopes)?;
        let smoother = self.model.smoother(&along, None)?.with_degree(1);
        let (slopes, noise) = link_slopes(&smoother, bandwidth, &point.residuals)?;
        let slope = |row: usize| slopes[row] * self.terms.each[0].unit;
        let others: Vec<&[f64]> = self.values[1..].iter().map(Vec::as_slice).collect();
        let means = smooth_each(&smoother, bandwidth, &smoother.sample.points, &others)?.0;
        let effect = |(own, mean): (&&[f64], &Vec<f64>)| {
            (0..own.len()).map(|row| slope(row) * (own[row] - mean[row])).collect()
        };
        let design =
            Orthogonal::new(weights_of(self.data), others.iter().zip(&means).map(effect).collect());
        require(design.collinear().is_none(), "the link is flat, so the index is not determined")?;
        // Noise in the slopes passes for information in the sandwich, while it really adds to the
        // estimates' variance twice: each row's error is in its own residual and in the others' fits.
        let inflation = ((1.0 + noise) * (1.0 + 2.0 * noise)).sqrt();
        let residuals: Vec<f64> = point.residuals.iter().map(|e| inflation * e).collect();
        Sandwich::new(
            self.data,
            &design,
            &residuals,
            (others.len() as f64, smoother.df_in_time(bandwidth)),
            self.model.intervals.errors,
        )
    }
}

/// The link's slope at each row, and the variance of those estimates over the true slopes' square.
fn link_slopes(
    smoother: &Smoother,
    bandwidth: &[f64],
    residuals: &[f64],
) -> Result<(Vec<f64>, f64)> {
    let (sample, window) = (&smoother.sample, smoother.window(bandwidth)?);
    let (y, estimands) =
        ([sample.y.as_slice()], [Estimand::Mean, Estimand::Derivative { axis: 0, order: 1 }]);
    let pass = smoother.pass(&window, &sample.points, LeftOut::Nothing, &y, &estimands);
    let kernels = EquivalentKernels::new(&pass)?;
    let squares: Vec<f64> = residuals.iter().map(|e| (e / sample.scale.unit).powi(2)).collect();
    let known = |value: &f64| if value.is_finite() { *value } else { 0.0 };
    let noise: f64 = kernels.variances(&sample.points.sort(&squares))?[1].iter().map(known).sum();
    let total: f64 = kernels.estimates.values[1].iter().map(|slope| known(slope).powi(2)).sum();
    let slopes = pass.in_users_terms(&kernels.estimates)[1].iter().map(known).collect();
    Ok((slopes, noise / (total - noise).max(noise / 4.0).max(f64::MIN_POSITIVE)))
}
