//! Fitted values with the residual summaries that every model reports.

use crate::base::data::{Columns, Observations, mean, variation};
use crate::base::support::{Reach, worsen};

/// Further results with one value for each row, under the names that users know them by.
pub type NamedColumns = Vec<(String, Vec<f64>)>;

pub fn column_of<'a>(columns: &'a NamedColumns, name: &str) -> Option<&'a [f64]> {
    columns.iter().find_map(|(own, values)| (own == name).then_some(values.as_slice()))
}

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
        let weighted_sum = |term: &dyn Fn(usize) -> f64| -> f64 {
            (0..data.rows()).map(|row| data.weight(row) * term(row)).sum()
        };
        let y_mean = data.mean(&data.y);
        let total = weighted_sum(&|row| (data.y[row] - y_mean).powi(2));
        let unexplained = weighted_sum(&|row| residuals[row].powi(2));
        let is_rounding = variation(&residuals) <= ROUNDING_SHARE * total;
        Self {
            r_squared: (total > 0.0).then(|| 1.0 - unexplained / total),
            residual_autocorrelation: (!is_rounding)
                .then(|| residual_autocorrelation(data, &residuals)),
            values,
            residuals,
        }
    }

    pub(crate) fn followed_by(self, further: NamedColumns) -> NamedColumns {
        let own = [("fitted".to_owned(), self.values), ("residual".to_owned(), self.residuals)];
        own.into_iter().chain(further).collect()
    }
}

pub(crate) fn residual_autocorrelation(data: &Observations, residuals: &[f64]) -> f64 {
    let (centre, pairs) =
        (mean(residuals), data.units().flat_map(|unit| residuals[unit].windows(2)));
    pairs.map(|pair| (pair[0] - centre) * (pair[1] - centre)).sum::<f64>() / variation(residuals)
}

#[derive(Debug, Clone)]
pub struct Predicted {
    pub values: Vec<f64>,
    pub reach: Vec<Reach>,
}

impl Predicted {
    /// Flags the new rows that lie outside the range of any regressor too.
    pub(crate) fn flag_outside(&mut self, range: &Columns, new_rows: &Columns) {
        worsen(&mut self.reach, Reach::of_rows(range, new_rows));
    }

    /// `extrapolated` is 0 or 1, and `reach` counts from 0 in the order of its variants.
    pub(crate) fn followed_by(self, further: NamedColumns) -> NamedColumns {
        let each = self.reach.iter().zip(&self.values);
        let flags =
            each.map(|(&own, value)| f64::from(own > Reach::Inside || value.is_nan())).collect();
        let reach = self.reach.iter().map(|&own| f64::from(own as u8)).collect();
        let own = [("predicted", self.values), ("extrapolated", flags), ("reach", reach)];
        own.into_iter().map(|(name, values)| (name.to_owned(), values)).chain(further).collect()
    }
}
