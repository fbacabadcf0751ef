//! The serial correlation of the errors about a smoother.

use super::rules::scott_reference;
use super::search::DEFAULT_RANGE;
use super::trend::Trend;
use crate::base::data::{Arrangement, Observations, extent};
use crate::base::error::Result;
use crate::inference::{ErrorProcess, order};
use crate::local::smooth::{LeftOut, Smoother};
use crate::selection::likelihood::{Trial, likeliest_errors};

/// The residuals of some model at a bandwidth.
pub(crate) type Fitter<'a> = &'a (dyn Fn(&[f64]) -> Result<Trial> + Sync);

impl Smoother {
    pub(crate) fn trial(&self, bandwidth: &[f64]) -> Result<Trial> {
        let (sample, df_in_time) = (&self.sample, self.df_in_time(bandwidth));
        let (residuals, df) = self.residuals_of(&sample.y, bandwidth, LeftOut::Nothing)?;
        let residuals = sample.points.unsort(residuals.iter().map(|own| own * sample.scale.unit));
        Ok(Trial { residuals, df, df_in_time })
    }

    /// A Gaussian kernel has `range / (h √(2π))` degrees of freedom along an axis, and one more
    /// for its ends. They count as far as the axis is like time.
    pub(crate) fn df_in_time(&self, bandwidth: &[f64]) -> f64 {
        let data = self.data();
        let along = |column: usize| {
            let (low, high) = extent(data.x.column(column));
            let width = bandwidth[column] / self.kernel.per_gaussian_bandwidth();
            order::steadiness(data, column).powi(2) * (1.0 + (0.4 * (high - low) / width).max(1.0))
        };
        data.continuous_columns().into_iter().map(along).fold(0.0, f64::max)
    }
}

/// The errors of the smoother's own response, whose fit at `bandwidth` may be far too rough.
pub(crate) fn error_process(smoother: &Smoother, bandwidth: &[f64]) -> Result<ErrorProcess> {
    let is_series = smoother.data().arrangement != Arrangement::Panel;
    match is_series.then(|| Trend::of(smoother)).flatten() {
        Some(trend) => Ok(trend.process),
        None => residual_process(smoother, bandwidth, &|h| smoother.trial(h)),
    }
}

/// A fit can follow the errors through a persistent regressor, so those bandwidths are doubled up
/// to the end of the range, and the likeliest of these fits supplies the residuals.
pub(crate) fn residual_process(
    smoother: &Smoother,
    roughest: &[f64],
    fit: Fitter,
) -> Result<ErrorProcess> {
    let (data, reference) = (smoother.data(), scott_reference(smoother.data(), smoother.kernel));
    let mut widened = persistent_columns(data);
    if smoother.sample.whitening.is_some() && !widened.is_empty() {
        widened = data.continuous_columns();
    }
    let room = |&column: &usize| (DEFAULT_RANGE.1 * reference[column] / roughest[column]).log2();
    let doublings = widened.iter().map(room).fold(0.0, f64::max).min(40.0) as usize;
    let trial = |doubled: usize| {
        let mut bandwidth = roughest.to_vec();
        widened.iter().for_each(|&column| bandwidth[column] *= (doubled as f64).exp2());
        fit(&bandwidth)
    };
    likeliest_errors(data, (0..doublings + 1).map(trial))
}

pub(super) fn persistent_columns(data: &Observations) -> Vec<usize> {
    let is_persistent = |column: &usize| order::is_persistent(data.x.column(*column));
    data.continuous_columns().into_iter().filter(is_persistent).collect()
}

/// The rows on each side that cross-validation should leave out. A longer gap than the fit takes to
/// turn would hide the mean, so it stops at a third of the rows for each of its `df`, or at √n.
pub(crate) fn block_for(data: &Observations, process: &ErrorProcess, df: f64) -> usize {
    process.reach(data.rows().isqrt().min((data.rows() as f64 / df / 3.0) as usize))
}
