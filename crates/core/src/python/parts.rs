//! The steps of a ridge fit in parts. All that passes between them is plain data.

use faer::Mat;
use numpy::ndarray::{Array2, Array3, ArrayView2};
use numpy::{IntoPyArray, PyArray2, PyArray3, PyReadonlyArray2, PyReadonlyArray3};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Arrays, add_predicted, columns, wall_name};
use super::job;
use super::ridge::Settings;
use crate::error::Result;
use crate::ridge::parts::{self, Frame, Landmarks, Moments};

type PlainMoments = (usize, f64, Vec<[f64; 4]>);
type PlainLandmarks<Transform> = (Vec<Vec<f64>>, Transform);

/// `Frame` of `kernelts.folder.parts`.
#[derive(FromPyObject)]
struct PlainFrame<'py> {
    settings: Settings,
    moments: PlainMoments,
    landmarks: Option<PlainLandmarks<PyReadonlyArray2<'py, f64>>>,
}

impl PlainFrame<'_> {
    fn copy(self) -> Result<Frame> {
        let (rows, weight, columns) = self.moments;
        let request = self.settings.request_for((rows, columns.len().saturating_sub(1)), false)?;
        let landmarks = self
            .landmarks
            .map(|(points, own)| Landmarks { points, transform: matrix(own.as_array()) });
        Frame::new(request.ridge, Moments(rows, weight, columns), landmarks)
    }
}

fn matrix(array: ArrayView2<f64>) -> Mat<f64> {
    Mat::from_fn(array.nrows(), array.ncols(), |row, column| array[(row, column)])
}

#[pyfunction]
fn part_moments(py: Python<'_>, arrays: Arrays<'_>) -> PyResult<PlainMoments> {
    let (inputs, weight) = (arrays.copy(), arrays.total_weight());
    let own = job::run(py, 1, None, move |_| Ok(Moments::of(&inputs?.0, weight)))?;
    Ok((own.0, own.1, own.2))
}

#[pyfunction]
fn merge_moments(parts: Vec<PlainMoments>) -> PlainMoments {
    let each = parts.into_iter().map(|(rows, weight, columns)| Moments(rows, weight, columns));
    let all = each.fold(Moments::default(), Moments::merge);
    (all.0, all.1, all.2)
}

#[pyfunction]
fn landmark_candidates(
    py: Python<'_>,
    rows: usize,
    count: usize,
    seed: u64,
) -> PyResult<Vec<usize>> {
    job::run(py, 1, None, move |_| Ok(parts::candidates(rows, count, seed)))
}

#[pyfunction]
fn choose_landmarks<'py>(
    py: Python<'py>,
    frame: PlainFrame<'py>,
    candidates: Arrays<'py>,
    threads: usize,
) -> PyResult<PlainLandmarks<Bound<'py, PyArray2<f64>>>> {
    let (frame, inputs) = (frame.copy(), candidates.copy());
    let Landmarks { points, transform } =
        job::run(py, threads, None, move |context| frame?.choose_landmarks(&inputs?.0, context))?;
    Ok((points, Array2::from_shape_fn(transform.shape(), |at| transform[at]).into_pyarray(py)))
}

#[pyfunction]
fn part_sums<'py>(
    py: Python<'py>,
    frame: PlainFrame<'py>,
    arrays: Arrays<'py>,
    first: usize,
    stretch: Option<usize>,
    threads: usize,
) -> PyResult<Bound<'py, PyArray3<f64>>> {
    let (frame, inputs, weight) = (frame.copy(), arrays.copy(), arrays.total_weight());
    let folds = job::run(py, threads, None, move |context| {
        frame?.sums((&inputs?.0, weight), first, stretch, context)
    })?;
    let shape = (folds.len(), folds[0].nrows(), folds[0].ncols());
    Ok(Array3::from_shape_fn(shape, |(fold, row, column)| folds[fold][(row, column)])
        .into_pyarray(py))
}

#[pyfunction]
fn solve_parts<'py>(
    py: Python<'py>,
    frame: PlainFrame<'py>,
    sums: PyReadonlyArray3<'py, f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let (frame, folds): (_, Vec<_>) =
        (frame.copy(), sums.as_array().outer_iter().map(matrix).collect());
    let solution = job::run(py, threads, None, move |context| frame?.solve(&folds, context))?;
    let result = PyDict::new(py);
    result.set_item("coef", solution.coefficients)?;
    result.set_item("alpha", solution.alpha)?;
    result.set_item("alpha_boundary_side", wall_name(solution.wall))?;
    result.set_item("cv_criterion", solution.criterion)?;
    result.set_item("n_criterion_evaluations", solution.evaluations)?;
    result.set_item("effective_df", solution.effective_df)?;
    Ok(result)
}

#[pyfunction]
fn predict_part<'py>(
    py: Python<'py>,
    frame: PlainFrame<'py>,
    coefficients: Vec<f64>,
    x: PyReadonlyArray2<'py, f64>,
    threads: usize,
) -> PyResult<Bound<'py, PyDict>> {
    let (frame, rows, result) = (frame.copy(), columns(&x), PyDict::new(py));
    let predict = move |context: &_| frame?.model(coefficients)?.predict(&rows?, context);
    add_predicted(&result, job::run(py, threads, None, predict)?)?;
    Ok(result)
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(part_moments, module)?)?;
    module.add_function(wrap_pyfunction!(merge_moments, module)?)?;
    module.add_function(wrap_pyfunction!(landmark_candidates, module)?)?;
    module.add_function(wrap_pyfunction!(choose_landmarks, module)?)?;
    module.add_function(wrap_pyfunction!(part_sums, module)?)?;
    module.add_function(wrap_pyfunction!(solve_parts, module)?)?;
    module.add_function(wrap_pyfunction!(predict_part, module)?)
}
