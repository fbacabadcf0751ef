//! A fitted function: all that prediction needs, and nothing of how it was found.

use super::basis::Basis;
use super::matrix::column;
use super::points::Scaling;
use crate::context::Context;
use crate::data::Columns;
use crate::diagnostics::Predicted;
use crate::error::{Error, Result, require};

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
