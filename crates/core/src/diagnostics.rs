//! Fitted values with the residual summaries that every model reports.

use crate::data::{Observations, mean, variation};

/// Residuals with less than this share of the variation in y are rounding error.
const ROUNDING_SHARE: f64 = 1e-24;

#[derive(Debug, Clone)]
pub struct Fitted {
    pub values: Vec<f64>,
    pub residuals: Vec<f64>,
    /// `None` if y is constant.
    pub r_squared: Option<f64>,
    /// At lag 1, within units. `None` if the fit is perfect.
    pub residual_autocorrelation: Option<f64>,
}

impl Fitted {
    pub(crate) fn new(data: &Observations, values: Vec<f64>) -> Self {
        let residuals: Vec<f64> = data.y.iter().zip(&values).map(|(y, fit)| y - fit).collect();
        let total = variation(&data.y);
        let unexplained: f64 = residuals.iter().map(|residual| residual * residual).sum();
        let centre = mean(&residuals);
        let lagged: f64 = data
            .units()
            .flat_map(|unit| residuals[unit].windows(2))
            .map(|pair| (pair[0] - centre) * (pair[1] - centre))
            .sum();
        let spread = variation(&residuals);
        Self {
            r_squared: (total > 0.0).then(|| 1.0 - unexplained / total),
            residual_autocorrelation: (spread > ROUNDING_SHARE * total).then(|| lagged / spread),
            values,
            residuals,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Predicted {
    pub values: Vec<f64>,
    pub extrapolated: Vec<bool>,
}
