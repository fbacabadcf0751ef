use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Arrays, fit_to_dict, wall_name};
use super::job;
use crate::bandwidth;
use crate::error::Error;
use crate::smooth::{Kind, Smoother};

#[derive(FromPyObject)]
pub struct Settings {
    kind: String,
    method: String,
    bandwidth: Option<Vec<f64>>,
    block: Option<usize>,
    search_range: (f64, f64),
}

#[pyfunction]
pub fn smooth<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    settings: Settings,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let inputs = arrays.copy();
    let (selection, block, (fitted, effective_df), predicted) =
        job::run(py, threads, progress, move |context| {
            let (data, new_rows) = inputs?;
            let kind = match settings.kind.as_str() {
                "local_linear" => Kind::LocalLinear,
                "nadaraya_watson" => Kind::NadarayaWatson,
                _ => return Err(Error::InvalidArgument("unknown kind")),
            };
            let by_blocks = settings.method == "block_cv";
            let block = by_blocks
                .then(|| settings.block.unwrap_or_else(|| bandwidth::default_block(data.rows())));
            let smoother = Smoother::new(&data, kind, block.unwrap_or(0), context)?;
            context.plan(data.rows() + new_rows.as_ref().map_or(0, |rows| rows.rows()));
            let selection = match settings.bandwidth {
                Some(given) => bandwidth::fixed(&smoother, given)?,
                None => bandwidth::select(&smoother, settings.search_range)?,
            };
            let fit = smoother.fit(&selection.bandwidth)?;
            let predicted =
                new_rows.map(|rows| smoother.predict(&selection.bandwidth, &rows)).transpose()?;
            Ok((selection, block, fit, predicted))
        })?;

    let result = fit_to_dict(py, fitted, predicted)?;
    result.set_item("bandwidth", selection.bandwidth.into_pyarray(py))?;
    result.set_item("block", block)?;
    result.set_item("cv_criterion", selection.criterion)?;
    result.set_item("effective_df", effective_df)?;
    result.set_item(
        "boundary_sides",
        selection.walls.into_iter().map(wall_name).collect::<Vec<_>>(),
    )?;
    let curve: Vec<_> =
        selection.evaluations.into_iter().map(|tried| (tried.point, tried.value)).collect();
    result.set_item("curve", curve)?;
    Ok(result)
}
