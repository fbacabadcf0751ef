//! Conformal prediction intervals, whose width follows a second, small fit to the errors' sizes.

use crate::base::data::{Columns, mean};
use crate::base::error::Result;
use crate::inference::{ErrorKind, Level, conformal_quantile};
use crate::ridge::{Approximation, Function, Kernel, Ridge, RidgeFit};

const LANDMARKS: usize = 64;
/// The local scale stays above this share of its mean, since a fit can dip to zero or below.
const LEAST_SCALE: f64 = 0.2;

#[derive(Debug, Clone)]
pub(super) struct Noise {
    scale: Function,
    floor: f64,
    quantile: f64,
}

impl Noise {
    pub fn calibrate(fit: &RidgeFit, level: Level) -> Result<Self> {
        let (data, kind) = (&fit.sample.data, fit.dependence());
        let errors = fit.held_out(kind)?;
        let mut sizes = data.with_y(errors.iter().map(|error| error.abs()).collect());
        sizes.weights = None;
        let ridge = Ridge {
            approximation: Some(Approximation::Landmarks { count: LANDMARKS, seed: 0 }),
            max_memory: fit.settings.max_memory,
            ..Ridge::new(Kernel::Rbf { gamma: 0.5 / data.x.width() as f64 })
        };
        let scale = ridge.fit_unchecked(&sizes)?;
        let floor = LEAST_SCALE * mean(&sizes.y);
        let unseen = sizes.y.iter().zip(scale.held_out(kind)?);
        let scales: Vec<f64> = unseen.map(|(size, error)| (size - error).max(floor)).collect();
        let quantile = conformal_quantile(data, &errors, &scales, level, kind == ErrorKind::Hac)?;
        Ok(Self { scale: scale.function, floor, quantile })
    }

    pub fn half_widths(&self, rows: &Columns) -> Result<Vec<f64>> {
        let scales = self.scale.predict(rows)?.values;
        Ok(scales.into_iter().map(|scale| self.quantile * scale.max(self.floor)).collect())
    }
}
