//! Between Python's objects and the core's inputs and results.

use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::data::{Arrangement, Columns, Cycle, Observations};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::Result;
use crate::estimators::{Data, Saved, Variable};

/// A value that Python holds as dicts, lists, text and numbers.
pub struct Plain<T>(pub T);

impl<'py, T: DeserializeOwned> FromPyObject<'_, 'py> for Plain<T> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(pythonize::depythonize(&object)?))
    }
}

impl<'py, T: Serialize> IntoPyObject<'py> for Plain<T> {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        Ok(pythonize::pythonize(py, &self.0)?)
    }
}

impl<'py> IntoPyObject<'py> for Saved {
    type Target = PyTuple;
    type Output = Bound<'py, PyTuple>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        (Plain(self.tuned), Plain(self.parameters), named(py, self.rows)?).into_pyobject(py)
    }
}

/// `Arrays` of `kernelts.design.sample`.
#[derive(FromPyObject)]
pub struct Arrays<'py> {
    x: PyReadonlyArray2<'py, f64>,
    y: PyReadonlyArray1<'py, f64>,
    variables: Plain<Vec<Variable>>,
    unit_sizes: Option<Vec<usize>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
    arrangement: Plain<Arrangement>,
    time_ranks: Option<PyReadonlyArray1<'py, i64>>,
    crossed: Option<PyReadonlyArray1<'py, i64>>,
    cycles: Vec<PlainCycle<'py>>,
    seasons: Vec<PlainCycle<'py>>,
}

/// `Cycle` of `kernelts.design.cycles`.
#[derive(FromPyObject)]
struct PlainCycle<'py> {
    clock: PyReadonlyArray1<'py, f64>,
    period: f64,
    step: f64,
}

fn cycles(plain: &[PlainCycle]) -> Vec<Cycle> {
    let copy = |own: &PlainCycle| Cycle {
        clock: own.clock.as_array().to_vec(),
        period: own.period,
        step: own.step,
    };
    plain.iter().map(copy).collect()
}

impl Arrays<'_> {
    /// Copies the arrays, so that a job can outlive an interrupted call.
    pub fn copy(&self) -> Result<Data> {
        let variables = self.variables.0.clone();
        let mut observations = Observations::new(columns(&self.x)?, self.y.as_array().to_vec())?
            .with_regressors(variables.iter().map(Variable::kind).collect())?
            .with_arrangement(self.arrangement.0);
        if let Some(sizes) = &self.unit_sizes {
            observations = observations.with_units(sizes)?;
        }
        if let Some(weights) = &self.weights {
            observations = observations.with_weights(weights.as_array().to_vec())?;
        }
        if let Some(labels) = &self.crossed {
            observations = observations.with_crossed(&ranks(labels))?;
        }
        let seasons = observations.clone().with_cycles(cycles(&self.seasons))?.cycles.to_vec();
        let observations = observations.with_cycles(cycles(&self.cycles))?;
        let time_ranks = self.time_ranks.as_ref().map(ranks);
        Ok(Data { time_ranks, seasons, ..Data::new(observations, variables) })
    }

    /// The sum of the weights as they were given, or else the number of rows.
    pub fn total_weight(&self) -> f64 {
        let rows = self.y.as_array().len() as f64;
        self.weights.as_ref().map_or(rows, |weights| weights.as_array().sum())
    }
}

pub fn columns(array: &PyReadonlyArray2<'_, f64>) -> Result<Columns> {
    Columns::new(array.as_array().columns().into_iter().map(|column| column.to_vec()).collect())
}

pub fn ranks(array: &PyReadonlyArray1<'_, i64>) -> Vec<usize> {
    array.as_array().iter().map(|&rank| rank.max(0) as usize).collect()
}

pub fn named(py: Python<'_>, columns: NamedColumns) -> PyResult<Bound<'_, PyDict>> {
    columns.into_iter().map(|(name, values)| (name, values.into_pyarray(py))).into_py_dict(py)
}
