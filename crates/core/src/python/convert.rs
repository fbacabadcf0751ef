//! Between NumPy arrays and the core's inputs and results.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Columns, Observations};
use crate::diagnostics::{Fitted, Predicted};
use crate::error::Result;
use crate::minimize::Wall;

#[derive(FromPyObject)]
pub struct Arrays<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    x_new: Option<PyReadonlyArray2<'py, f64>>,
    unit_sizes: Option<Vec<usize>>,
}

impl Arrays<'_> {
    /// Copies the arrays, so that a job can outlive an interrupted call.
    pub fn copy(self) -> Result<(Observations, Option<Columns>)> {
        let mut data = Observations::new(columns(&self.x)?, self.y.as_array().to_vec())?;
        if let Some(sizes) = self.unit_sizes {
            data = data.with_units(&sizes)?;
        }
        Ok((data, self.x_new.as_ref().map(columns).transpose()?))
    }
}

fn columns(array: &PyReadonlyArray2<'_, f64>) -> Result<Columns> {
    Columns::new(array.as_array().columns().into_iter().map(|column| column.to_vec()).collect())
}

pub fn wall_name(wall: Option<Wall>) -> Option<&'static str> {
    wall.map(|wall| match wall {
        Wall::Lower => "lower",
        Wall::Upper => "upper",
    })
}

/// The entries that every model's result has.
pub fn fit_to_dict(
    py: Python<'_>,
    fitted: Fitted,
    predicted: Option<Predicted>,
) -> PyResult<Bound<'_, PyDict>> {
    let result = PyDict::new(py);
    result.set_item("fitted", fitted.values.into_pyarray(py))?;
    result.set_item("residual", fitted.residuals.into_pyarray(py))?;
    result.set_item("r_squared", fitted.r_squared)?;
    result.set_item("residual_autocorrelation", fitted.residual_autocorrelation)?;
    if let Some(predicted) = predicted {
        result.set_item("predicted", predicted.values.into_pyarray(py))?;
        result.set_item("extrapolated", predicted.extrapolated.into_pyarray(py))?;
    }
    Ok(result)
}
