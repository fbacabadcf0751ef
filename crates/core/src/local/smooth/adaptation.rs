//! A bandwidth that grows into the thin tails of a regressor.
//!
//! The smoother runs at one bandwidth on an inverse hyperbolic sine of the regressor. In the
//! regressor's own units that is a width in proportion to `hypot(scale, x - centre)`, and yet every
//! engine stays as fast and as exact.

use serde::{Deserialize, Serialize};

use crate::base::data::{Columns, Observations, Regressor};
use crate::base::error::{Result, is_positive, require};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Adaptation {
    pub centre: f64,
    pub scale: f64,
    /// Where the bandwidth is as stated.
    pub median: f64,
}

/// Empty, or with an entry for each column.
pub type Adaptations = Vec<Option<Adaptation>>;

impl Adaptation {
    fn width(&self, x: f64) -> f64 {
        self.scale.hypot(x - self.centre)
    }

    pub fn apply(&self, x: f64) -> f64 {
        let angle = |x: f64| ((x - self.centre) / self.scale).asinh();
        self.width(self.median) * (angle(x) - angle(self.median))
    }

    /// The first derivative of `apply`.
    pub fn slope(&self, x: f64) -> f64 {
        self.width(self.median) / self.width(x)
    }

    /// Its second derivative.
    pub fn bend(&self, x: f64) -> f64 {
        -self.slope(x) * (x - self.centre) / self.width(x).powi(2)
    }
}

pub(super) fn of_columns(adaptations: &Adaptations, x: &Columns) -> Columns {
    if adaptations.is_empty() {
        return x.clone();
    }
    x.map(|column, values| match adaptations.get(column) {
        Some(Some(own)) => values.iter().map(|&x| own.apply(x)).collect(),
        _ => values.to_vec(),
    })
}

pub(crate) fn of_rows(adaptations: &Adaptations, data: &Observations) -> Result<Observations> {
    let is_valid = |(own, kind): (&Option<Adaptation>, &Regressor)| {
        own.is_none_or(|own| is_positive(own.scale) && *kind == Regressor::Continuous)
    };
    let fits = adaptations.len() <= data.x.width();
    require(
        fits && adaptations.iter().zip(&data.regressors).all(is_valid),
        "a bandwidth can vary only along a number",
    )?;
    let x = of_columns(adaptations, &data.x);
    x.iter().filter(|_| !adaptations.is_empty()).try_for_each(crate::base::data::check_values)?;
    let mut adapted = data.with_x(x, data.regressors.clone())?;
    adapted.is_x_fitted |= !adaptations.is_empty();
    Ok(adapted)
}
