//! What the fit leaves unexplained. Rows are in the order of the sample's points.

use super::equivalent::EquivalentKernels;
use super::{Estimand, LeftOut, Smoother};
use crate::base::error::Result;

fn residuals(y: &[f64], fits: &[f64]) -> Vec<f64> {
    y.iter().zip(fits).map(|(y, fit)| if fit.is_nan() { *y } else { y - fit }).collect()
}

impl Smoother {
    /// In units of the standardized response. A row that no other can predict is set against the
    /// median.
    pub(crate) fn held_out_residuals(
        &self,
        bandwidth: &[f64],
        left_out: LeftOut,
    ) -> Result<Vec<f64>> {
        let y = &self.sample.y;
        Ok(match (left_out, self.kept(bandwidth)) {
            (LeftOut::OWN_ROW, Some(own)) => residuals(y, &own.estimates.values[0]),
            (LeftOut::Nothing, Some(own)) => residuals(y, &self.with_own_rows(&own)?.values[0]),
            _ => self.residuals_of(y, bandwidth, left_out)?.0,
        })
    }

    /// The residuals of any standardized response, and the trace of the smoother matrix.
    pub(crate) fn residuals_of(
        &self,
        response: &[f64],
        bandwidth: &[f64],
        left_out: LeftOut,
    ) -> Result<(Vec<f64>, f64)> {
        let (window, responses) = (self.window(bandwidth)?, [response]);
        let pass = self.pass(&window, &self.sample.points, left_out, &responses, &[Estimand::Mean]);
        let fit = pass.estimates(false)?;
        Ok((residuals(response, &fit.values[0]), pass.trace(&fit)))
    }

    /// The variance of a row of weight 1, and its degrees of freedom `n - 2 tr S + tr S'S`.
    pub(crate) fn error_variance(&self, bandwidth: &[f64]) -> Result<(f64, f64)> {
        let (sample, window, y) =
            (&self.sample, self.window(bandwidth)?, [self.sample.y.as_slice()]);
        let pass =
            self.pass(&window, &sample.points, self.left_out_of_fit(), &y, &[Estimand::Mean]);
        let (kernels, rows) = (EquivalentKernels::new(&pass)?, 0..sample.points.len());
        let variances: Vec<f64> = rows.clone().map(|row| 1.0 / sample.weight(row)).collect();
        let (spread, fit) = (&kernels.variances(&variances)?[0], &kernels.estimates);
        let total = |term: &dyn Fn(usize) -> f64| {
            rows.clone().map(|row| sample.weight(row) * term(row)).sum::<f64>()
        };
        let freedom = rows.len() as f64 - 2.0 * pass.trace(fit) + total(&|row| spread[row]);
        let squares = total(&|row| (sample.y[row] - fit.values[0][row]).powi(2));
        // A fit that interpolates says nothing of the errors.
        let variance = if freedom > 1e-6 { squares / freedom } else { f64::NAN };
        Ok((variance * self.response_variance(), freedom))
    }
}
