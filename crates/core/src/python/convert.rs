//! Between NumPy arrays and the core's inputs and results.

use std::collections::HashMap;

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::data::{Arrangement, Columns, Observations, Regressor};
use crate::diagnostics::{Fitted, Predicted};
use crate::error::{Error, Result};
use crate::minimize::Wall;

#[derive(FromPyObject)]
pub struct Arrays<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    x_new: Option<PyReadonlyArray2<'py, f64>>,
    unit_sizes: Option<Vec<usize>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    arrangement: String,
    discrete: HashMap<usize, Levels>,
    time_ranks: Option<PyReadonlyArray1<'py, i64>>,
    pub wants_training_columns: bool,
    pub wants_predictor: bool,
}

#[derive(FromPyObject)]
struct Levels {
    labels: Vec<String>,
    ordered: bool,
}

impl Arrays<'_> {
    /// Copies the arrays, so that a job can outlive an interrupted call.
    pub fn copy(&self) -> Result<(Observations, Option<Columns>)> {
        let x = columns(&self.x)?;
        let regressor = |column| match self.discrete.get(&column) {
            None => Regressor::Continuous,
            Some(Levels { ordered: true, .. }) => Regressor::Ordered,
            Some(Levels { labels, .. }) => Regressor::Categorical { levels: labels.len() },
        };
        let regressors = (0..x.width()).map(regressor).collect();
        let arrangement = match self.arrangement.as_str() {
            "as_found" => Arrangement::AsFound,
            "in_time" => Arrangement::InTime,
            "independent" => Arrangement::Independent,
            "clustered" => Arrangement::Clustered,
            _ => return Err(Error::InvalidArgument("unknown arrangement")),
        };
        let mut data = Observations::new(x, self.y.as_array().to_vec())?
            .with_regressors(regressors)?
            .with_arrangement(arrangement);
        if let Some(sizes) = &self.unit_sizes {
            data = data.with_units(sizes)?;
        }
        if let Some(weights) = &self.weights {
            data = data.with_weights(weights.as_array().to_vec())?;
        }
        Ok((data, self.x_new.as_ref().map(columns).transpose()?))
    }

    /// The sum of the weights as they were given, or else the number of rows.
    pub fn total_weight(&self) -> f64 {
        let rows = self.y.as_array().len() as f64;
        self.weights.as_ref().map_or(rows, |weights| weights.as_array().sum())
    }

    /// The rank in time of each row and, if they are known, of the new rows.
    pub fn stamps(&self) -> (Vec<usize>, Option<Vec<usize>>) {
        let rows = self.y.as_array().len();
        let Some(ranks) = &self.time_ranks else { return ((0..rows).collect(), None) };
        let mut ranks: Vec<usize> =
            ranks.as_array().iter().map(|&rank| rank.max(0) as usize).collect();
        let of_new_rows = ranks.split_off(rows.min(ranks.len()));
        (ranks, Some(of_new_rows))
    }
}

pub fn columns(array: &PyReadonlyArray2<'_, f64>) -> Result<Columns> {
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
    predicted.map_or(Ok(()), |predicted| add_predicted(&result, predicted))?;
    Ok(result)
}

pub fn add_predicted(result: &Bound<'_, PyDict>, predicted: Predicted) -> PyResult<()> {
    result.set_item("predicted", predicted.values.into_pyarray(result.py()))?;
    result.set_item("extrapolated", predicted.extrapolated.into_pyarray(result.py()))
}
