//! The steps of a ridge fit in parts. All that passes between them is plain data.

use faer::Mat;
use numpy::ndarray::{Array2, Array3, ArrayView2};
use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use serde_json::Value;

use super::convert::{Arrays, Plain, columns};
use super::job::{self, Execution};
use crate::base::error::Result;
use crate::estimators::ridge::KernelRidge;
use crate::estimators::{self, Saved};
use crate::inference::order;
use crate::ridge::parts::{self, Frame, Landmarks, Moments};

/// `Frame` of `kernelts.workflows.folder.parts`.
#[derive(FromPyObject)]
pub struct PlainFrame<'py> {
    options: Plain<KernelRidge>,
    moments: Plain<Moments>,
    landmarks: Option<(PyReadonlyArray2<'py, f64>, PyReadonlyArray2<'py, f64>)>,
}

impl PlainFrame<'_> {
    fn copy(self) -> Result<Frame> {
        let Plain(moments) = self.moments;
        let ridge = self.options.0.ridge(moments.0, moments.2.len().saturating_sub(1));
        let landmarks = self
            .landmarks
            .map(|(x, own)| Ok(Landmarks { x: columns(&x)?, transform: matrix(own.as_array()) }));
        Frame::new(ridge, moments, landmarks.transpose()?)
    }
}

fn matrix(array: ArrayView2<f64>) -> Mat<f64> {
    Mat::from_fn(array.nrows(), array.ncols(), |row, column| array[(row, column)])
}

#[pyfunction]
pub fn part_moments(py: Python<'_>, arrays: Arrays<'_>) -> PyResult<Plain<Moments>> {
    let (data, weight) = (arrays.copy(), arrays.total_weight());
    job::run(py, Execution::BRIEF, move || Ok(Moments::of(&data?.observations, weight))).map(Plain)
}

#[pyfunction]
pub fn merge_moments(parts: Plain<Vec<Moments>>) -> Plain<Moments> {
    Plain(parts.0.into_iter().fold(Moments::default(), Moments::merge))
}

#[pyfunction]
pub fn landmark_candidates(
    x: PyReadonlyArray2<'_, f64>,
    count: usize,
    seed: u64,
) -> PyResult<Vec<usize>> {
    let own = columns(&x);
    job::run(x.py(), Execution::BRIEF, move || Ok(parts::candidates(&own?, count, seed)))
}

/// The rows, of so many, by which their order is judged.
#[pyfunction]
pub fn examined_rows(rows: usize) -> Vec<usize> {
    order::examined_rows(rows)
}

/// Whether a file's order is that of time, from the residuals at its examined rows.
#[pyfunction]
pub fn is_series(arrays: Arrays<'_>, py: Python<'_>, residuals: Vec<f64>) -> PyResult<bool> {
    let data = arrays.copy();
    job::run(py, Execution::BRIEF, move || {
        Ok(estimators::is_series(&data?.observations, &residuals))
    })
}

#[pyfunction]
pub fn choose_landmarks<'py>(
    frame: PlainFrame<'py>,
    candidates: PyReadonlyArray2<'py, f64>,
    execution: Execution<'py>,
) -> PyResult<(Vec<usize>, Bound<'py, PyArray2<f64>>)> {
    let (py, frame, x) = (candidates.py(), frame.copy(), columns(&candidates));
    let (chosen, transform) = job::run(py, execution, move || frame?.choose_landmarks(x?))?;
    Ok((chosen, Array2::from_shape_fn(transform.shape(), |at| transform[at]).into_pyarray(py)))
}

#[pyfunction]
pub fn part_sums<'py>(
    py: Python<'py>,
    frame: PlainFrame<'py>,
    arrays: Arrays<'py>,
    first: usize,
    stretch: Option<usize>,
    execution: Execution<'py>,
) -> PyResult<Bound<'py, PyArray3<f64>>> {
    let (frame, data, weight) = (frame.copy(), arrays.copy(), arrays.total_weight());
    let sums = move || frame?.sums((&data?.observations, weight), first, stretch);
    let folds = job::run(py, execution, sums)?;
    let shape = (folds.len(), folds[0].nrows(), folds[0].ncols());
    Ok(Array3::from_shape_fn(shape, |(fold, row, column)| folds[fold][(row, column)])
        .into_pyarray(py))
}

/// The fit's record, and its saved form.
#[pyfunction]
pub fn solve_parts<'py>(
    frame: PlainFrame<'py>,
    sums: PyReadonlyArray3<'py, f64>,
    block: Option<usize>,
    execution: Execution<'py>,
) -> PyResult<(Plain<Value>, Saved)> {
    let (options, folds): (_, Vec<_>) =
        (frame.options.0.clone(), sums.as_array().outer_iter().map(matrix).collect());
    let frame = frame.copy();
    let (record, saved) =
        job::run(sums.py(), execution, move || options.solve_parts(&frame?, &folds, block))?;
    Ok((Plain(record), saved))
}
