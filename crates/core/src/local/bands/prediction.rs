//! Conformal prediction intervals, as wide as the noise is near each point.

use crate::base::data::{Arrangement, mean};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::Result;
use crate::inference::{ErrorProcess, Level, conformal_quantile};
use crate::local::bandwidth::{self, Block, Method};
use crate::local::smooth::{Estimand, Kernel, LeftOut, NewRows, Smoother};

/// The local scale must be steadier than a mean: its bandwidth is at least this much of Scott's.
const SCALE_RANGE: (f64, f64) = (0.4, 20.0);
/// Added to every local scale, as a share of their mean, so that none is near zero.
const SCALE_FLOOR: f64 = 0.05;

pub struct PredictionIntervals {
    /// Smooths the sizes of the held-out residuals.
    sizes: Smoother,
    bandwidth: Vec<f64>,
    mean_size: f64,
    quantile: f64,
}

impl PredictionIntervals {
    /// `process` is the serial correlation of the errors, if they have any.
    pub fn new(
        smoother: &Smoother,
        bandwidth: &[f64],
        process: Option<&ErrorProcess>,
        level: Level,
    ) -> Result<Self> {
        let (data, sample) = (smoother.data(), &smoother.sample);
        // A new row is not next to the training rows in time, so its neighbours must not help.
        let block = match process.filter(|_| !smoother.is_one_sided()) {
            Some(process) => bandwidth::block_for(data, process, smoother.df(bandwidth)?),
            None => 0,
        };
        let left_out = if data.arrangement == Arrangement::Clustered {
            LeftOut::Unit
        } else {
            smoother.leaving_out(block)
        };
        let held_out = smoother.held_out_residuals(bandwidth, left_out)?;
        let residuals = sample.points.unsort(held_out.iter().map(|e| e * sample.scale.unit));
        let absolute: Vec<f64> = residuals.iter().map(|e| e.abs()).collect();

        let mut sizes = smoother.with_response(&absolute).with_degree(0);
        sizes.kernel = Kernel::Gaussian;
        let bandwidth =
            bandwidth::select(&sizes, &Method::Blocks(Block::Given(block)), Some(SCALE_RANGE))?
                .bandwidth;
        let mut intervals = Self { mean_size: mean(&absolute), quantile: 0.0, sizes, bandwidth };
        let misses = intervals.sizes.held_out_residuals(&intervals.bandwidth, left_out)?;
        let misses = sample
            .points
            .unsort(misses.iter().map(|miss| miss * intervals.sizes.sample.scale.unit));
        let scales: Vec<f64> =
            absolute.iter().zip(misses).map(|(size, miss)| intervals.scale(size - miss)).collect();
        intervals.quantile =
            conformal_quantile(data, &residuals, &scales, level, process.is_some())?;
        Ok(intervals)
    }

    /// The lower and upper ends around `fits`, which are at new rows or at the training rows.
    pub fn around(&self, fits: &[f64], at: Option<&NewRows>) -> Result<NamedColumns> {
        let sizes = &self.sizes.fit(&self.bandwidth, at, &[Estimand::Mean])?.values[0];
        let end = |sign: f64| {
            fits.iter()
                .zip(sizes)
                .map(|(fit, &size)| fit + sign * self.quantile * self.scale(size))
                .collect()
        };
        Ok(vec![("pi_lower".to_owned(), end(-1.0)), ("pi_upper".to_owned(), end(1.0))])
    }

    fn scale(&self, local_size: f64) -> f64 {
        SCALE_FLOOR * self.mean_size
            + if local_size.is_nan() { self.mean_size } else { local_size.max(0.0) }
    }
}
