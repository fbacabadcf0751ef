//! A fitted function: all that prediction needs, and nothing of how it was found.

use std::sync::Arc;

use super::basis::Basis;
use super::matrix::column;
use super::points::{Scaling, weighted_mean};
use super::{Approximation, Ridge};
use crate::context::Context;
use crate::data::{Columns, Observations, extent};
use crate::diagnostics::Predicted;
use crate::error::{Error, Result, require, require_rows};

/// `level + Σ_j coefficient_j basis_j(scaled x)`
#[derive(Debug, Clone)]
pub struct Model {
    pub(crate) scaling: Scaling,
    pub(crate) basis: Basis,
    pub(crate) coefficients: Vec<f64>,
    pub(crate) level: f64,
    /// Two rows: the least and the greatest training value of each regressor.
    pub(crate) range: Columns,
}

impl Model {
    /// The model of an earlier fit to `data`, from `RidgeFit::coefficients` and its tuned settings.
    pub fn restore(ridge: &Ridge, data: &Observations, coefficients: &[f64]) -> Result<Self> {
        ridge.check_settings()?;
        require_rows(data.rows(), 1 + usize::from(ridge.standardize))?;
        let (scaling, kernel) = (Scaling::new(data, ridge.standardize), ridge.kernel);
        let (basis, coefficients) = match ridge.approximation {
            Some(Approximation::Fourier { count, seed }) => {
                require(coefficients.len() == count, "each feature needs a coefficient")?;
                let (axes, gamma) = (scaling.axes.len(), kernel.gamma().unwrap_or(1.0));
                (Basis::waves(count, axes, gamma, seed), coefficients.to_vec())
            }
            _ => {
                require(coefficients.len() == data.rows(), "each row needs a coefficient")?;
                let rows: Vec<usize> =
                    (0..data.rows()).filter(|&row| row == 0 || coefficients[row] != 0.0).collect();
                let centres = Arc::new(scaling.apply(&data.x).select(&rows));
                (
                    Basis::Kernel { kernel, centres },
                    rows.iter().map(|&row| coefficients[row]).collect(),
                )
            }
        };
        let level = if ridge.standardize { weighted_mean(data, |row| data.y[row]) } else { 0.0 };
        let range = data.x.map(|_, column| <[f64; 2]>::from(extent(column)).to_vec());
        Ok(Self { scaling, basis, coefficients, level, range })
    }

    pub fn predict(&self, new_rows: &Columns, context: &Context) -> Result<Predicted> {
        require(
            new_rows.width() == self.range.width(),
            "new rows must have the same columns as x",
        )?;
        let x = self.scaling.apply(new_rows);
        let centred = self.basis.times(&x, column(&self.coefficients), context)?;
        if !centred.is_all_finite() {
            return Err(Error::KernelOverflow);
        }
        Ok(Predicted {
            values: centred.col(0).iter().map(|value| self.level + value).collect(),
            extrapolated: self.range.outside_range(new_rows),
        })
    }
}
