//! How the fit depends on the index's coefficients, and the standard errors of those.

use super::descent::Point;
use super::search::Problem;
use crate::base::error::{Result, require};
use crate::base::job;
use crate::estimators::linear::Sandwich;
use crate::estimators::linear::terms::{smooth_each, weights_of};
use crate::linalg::orthogonal::Orthogonal;
use crate::local::smooth::equivalent::EquivalentKernels;
use crate::local::smooth::{Estimand, LeftOut, Smoother};

const LINK_AND_SLOPE: [Estimand; 2] = [Estimand::Mean, Estimand::Derivative { axis: 0, order: 1 }];

fn known(value: &f64) -> f64 {
    if value.is_finite() { *value } else { 0.0 }
}

impl Problem<'_> {
    /// The link at each row, and how each coefficient moves it: by the link's slope times its term's
    /// distance from the local mean.
    pub fn gradients(
        &self,
        slopes: &[f64],
        bandwidth: &[f64],
    ) -> Result<(Vec<f64>, Vec<Vec<f64>>)> {
        let own = self.model.smoother(&self.along(slopes)?, None)?;
        job::plan(2 * self.data.rows());
        let smoother = own.with_degree(1);
        let mut fits = smoother.fit(bandwidth, None, &LINK_AND_SLOPE)?.values;
        if own.basis.degree != 1 {
            fits[0] = own.fit(bandwidth, None, &[Estimand::Mean])?.values.remove(0);
        }
        let slope = |row: usize| known(&fits[1][row]) * self.terms.each[0].unit;
        let terms: Vec<&[f64]> = self.values.iter().map(Vec::as_slice).collect();
        let means = smooth_each(&smoother, bandwidth, &smoother.sample.points, &terms)?.0;
        let gradient = |(own, mean): (&&[f64], &Vec<f64>)| {
            (0..own.len()).map(|row| slope(row) * (own[row] - mean[row])).collect()
        };
        let gradients = terms.iter().zip(&means).map(gradient).collect();
        Ok((fits.remove(0), gradients))
    }

    pub fn sandwich(&self, point: &Point, bandwidth: &[f64]) -> Result<Sandwich> {
        let smoother = self.model.smoother(&self.along(&point.slopes)?, None)?.with_degree(1);
        let noise = noise_in_slopes(&smoother, bandwidth, &point.residuals)?;
        let others = self.gradients(&point.slopes, bandwidth)?.1.split_off(1);
        let design = Orthogonal::new(weights_of(self.data), others);
        require(design.collinear().is_none(), "the link is flat, so the index is not determined")?;
        // Noise in the slopes passes for information in the sandwich, while it really adds to the
        // estimates' variance twice: each row's error is in its own residual and in the others' fits.
        let inflation = ((1.0 + noise) * (1.0 + 2.0 * noise)).sqrt();
        let residuals: Vec<f64> = point.residuals.iter().map(|e| inflation * e).collect();
        Sandwich::new(
            self.data,
            &design,
            &residuals,
            (design.width() as f64, smoother.df_in_time(bandwidth)),
            self.model.intervals.errors,
        )
    }
}

/// The variance of the link's estimated slopes, over the true slopes' square.
fn noise_in_slopes(smoother: &Smoother, bandwidth: &[f64], residuals: &[f64]) -> Result<f64> {
    let (sample, window) = (&smoother.sample, smoother.window(bandwidth)?);
    let y = [sample.y.as_slice()];
    let pass = smoother.pass(&window, &sample.points, LeftOut::Nothing, &y, &LINK_AND_SLOPE);
    let kernels = EquivalentKernels::new(&pass)?;
    let squares: Vec<f64> = residuals.iter().map(|e| (e / sample.scale.unit).powi(2)).collect();
    let noise: f64 = kernels.variances(&sample.points.sort(&squares))?[1].iter().map(known).sum();
    let total: f64 = kernels.estimates.values[1].iter().map(|slope| known(slope).powi(2)).sum();
    Ok(noise / (total - noise).max(noise / 4.0).max(f64::MIN_POSITIVE))
}
