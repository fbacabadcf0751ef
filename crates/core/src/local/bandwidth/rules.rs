//! Rules of thumb. Each has an entry for every column, and converts by the canonical bandwidth.

use crate::base::data::{Observations, Regressor};
use crate::local::smooth::{Kernel, Smoother};

/// The parameter of the discrete regressors, where a fit only has to be about right.
pub(crate) const SOME_BORROWING: f64 = 0.1;

/// Scott's rule, 1.06 sd n^(-1/(4 + k)), with divisor n in the standard deviation.
pub fn scott_reference(data: &Observations, kernel: Kernel) -> Vec<f64> {
    data.x.iter().map(|x| per_spread(data, kernel) * data.covariance(x, x).sqrt()).collect()
}

/// Scott's rule with IQR / 1.34 in place of the standard deviation, where that is less but not zero.
pub fn silverman(data: &Observations, kernel: Kernel) -> Vec<f64> {
    let robust = |(x, scott): (&[f64], f64)| {
        let [lower, upper] = data.quantiles(x, [0.25, 0.75]);
        if upper > lower {
            scott.min(per_spread(data, kernel) * (upper - lower) / 1.34)
        } else {
            scott
        }
    };
    data.x.iter().zip(scott_reference(data, kernel)).map(robust).collect()
}

fn per_spread(data: &Observations, kernel: Kernel) -> f64 {
    let axes = data.continuous_columns().len() as f64;
    1.06 * (data.rows() as f64).powf(-1.0 / (4.0 + axes)) * kernel.per_gaussian_bandwidth()
}

/// A multiple of Scott's rule, and one parameter for all the discrete regressors.
pub(crate) fn pilot_bandwidth(smoother: &Smoother, multiple: f64, parameter: f64) -> Vec<f64> {
    let (data, scott) = (smoother.data(), scott_reference(smoother.data(), smoother.kernel));
    let each = |(h, kind): (&f64, &Regressor)| {
        if *kind == Regressor::Continuous { multiple * h } else { parameter }
    };
    scott.iter().zip(&data.regressors).map(each).collect()
}
