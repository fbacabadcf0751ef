use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Arrays, add_predicted, fit_to_dict, wall_name};
use super::intervals::IntervalSettings;
use super::job;
use super::predictor::{self, Answer};
use crate::bandwidth::{self, Block, Method, Selection};
use crate::diagnostics::Predicted;
use crate::error::{Error, Result};
use crate::inference::ErrorKind;
use crate::regression::{self, Further, KernelRegression, Summary};
use crate::smooth::Kernel;

#[derive(FromPyObject)]
pub struct Settings {
    degree: usize,
    kernel: String,
    method: String,
    bandwidth: Option<Vec<f64>>,
    block: Option<BlockSetting>,
    search_range: Option<(f64, f64)>,
    whiten: bool,
    correlation: Option<Vec<Vec<f64>>>,
    one_sided: bool,
    derivative_order: usize,
    intervals: IntervalSettings,
    uniform: bool,
}

#[derive(FromPyObject)]
enum BlockSetting {
    Given(usize),
    Named(String),
}

impl Settings {
    pub(super) fn model(self, stamps: Option<Vec<usize>>) -> Result<KernelRegression> {
        let kernel = match self.kernel.as_str() {
            "gaussian" => Kernel::Gaussian,
            "epanechnikov" => Kernel::Epanechnikov,
            "uniform" => Kernel::Uniform,
            "triangular" => Kernel::Triangular,
            "quartic" => Kernel::Quartic,
            "fourth_order" => Kernel::FourthOrder,
            _ => return Err(Error::InvalidArgument("unknown kernel")),
        };
        let method = match (self.method.as_str(), self.bandwidth, self.block) {
            ("fixed", Some(bandwidth), _) => Method::Fixed(bandwidth),
            ("block_cv", _, None) => Method::Blocks(Block::CubeRoot),
            ("block_cv", _, Some(BlockSetting::Given(block))) => {
                Method::Blocks(Block::Given(block))
            }
            ("block_cv", _, Some(BlockSetting::Named(name))) if name == "auto" => {
                Method::Blocks(Block::Auto)
            }
            ("auto", ..) => Method::Auto,
            ("loo_cv", ..) => Method::LeaveOneOut,
            ("gcv", ..) => Method::Generalized,
            ("aicc", ..) => Method::CorrectedAic,
            ("plugin", ..) => Method::Plugin,
            ("silverman", ..) => Method::Silverman,
            ("scott", ..) => Method::Scott,
            _ => return Err(Error::InvalidArgument("unknown method")),
        };
        let Self { degree, search_range, whiten, correlation, derivative_order, uniform, .. } =
            self;
        let intervals = self.intervals.checked()?;
        Ok(KernelRegression {
            degree,
            kernel,
            method,
            search_range,
            whiten,
            correlation,
            stamps,
            derivative_order,
            intervals,
            uniform,
        })
    }
}

#[pyfunction]
pub fn smooth<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    settings: Settings,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (inputs, wants_training_columns) = (arrays.copy(), arrays.wants_training_columns);
    let (stamps, new_stamps) = settings.one_sided.then(|| arrays.stamps()).unzip();
    predictor::run(py, threads, progress, arrays.wants_predictor, move |context, desk| {
        let (data, new_rows) = inputs?;
        context.plan(new_rows.as_ref().map_or(0, |rows| rows.rows()));
        let regression = settings.model(stamps)?.fit(&data, context)?;
        let training = wants_training_columns.then(|| regression.at_training_rows()).transpose()?;
        let new = new_rows
            .map(|x| regression.predict(&x, new_stamps.flatten().as_deref()))
            .transpose()?;
        desk.serve(of_fit(regression.summary.clone(), training, new), |question| {
            regression.predict(&question.rows, None).map(of_new_rows)
        });
        Ok(())
    })
}

#[pyfunction]
pub fn common_bandwidth<'py>(
    py: Python<'py>,
    samples: Vec<Arrays<'py>>,
    settings: Settings,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (one_sided, model) = (settings.one_sided, settings.model(None));
    let copy = |arrays: &Arrays| {
        let stamps = one_sided.then(|| arrays.stamps().0);
        Ok((KernelRegression { stamps, ..model.clone()? }, arrays.copy()?.0, arrays.total_weight()))
    };
    let samples = bandwidth::those_able(samples.iter().map(copy).collect());
    let search = move |context: &_| regression::common_bandwidth(&samples?, context);
    let result = PyDict::new(py);
    describe(&result, job::run(py, threads, progress, search)?)?;
    Ok(result)
}

fn of_fit(
    summary: Summary,
    training: Option<Further>,
    new: Option<(Predicted, Further, usize)>,
) -> Answer {
    Box::new(move |py| {
        let widened = summary.widened + new.as_ref().map_or(0, |new| new.2);
        let (predicted, new) = new.map(|(predicted, further, _)| (predicted, further)).unzip();
        let result = summary_to_dict(py, summary, predicted)?;
        result.set_item("n_widened", widened)?;
        result.set_item("training_columns", training.map(|further| columns(py, further)))?;
        result.set_item("new_columns", new.map(|further| columns(py, further)))?;
        Ok(result)
    })
}

pub(super) fn summary_to_dict(
    py: Python<'_>,
    summary: Summary,
    predicted: Option<Predicted>,
) -> PyResult<Bound<'_, PyDict>> {
    let result = fit_to_dict(py, summary.fitted, predicted)?;
    result.set_item("effective_df", summary.effective_df)?;
    result.set_item("chased_noise", summary.chased_noise)?;
    result.set_item("whitening", summary.correlation)?;
    result.set_item("se_type", summary.errors.map(ErrorKind::name))?;
    result.set_item("n_widened", summary.widened)?;
    describe(&result, summary.selection)?;
    Ok(result)
}

fn of_new_rows((predicted, further, _): (Predicted, Further, usize)) -> Answer {
    Box::new(move |py| {
        let result = PyDict::new(py);
        add_predicted(&result, predicted)?;
        result.set_item("new_columns", columns(py, further))?;
        Ok(result)
    })
}

/// In the order in which `SmootherSettings.columns` names them.
fn columns(py: Python<'_>, further: Further) -> Vec<Bound<'_, PyAny>> {
    further.into_columns().into_iter().map(|column| column.into_pyarray(py).into_any()).collect()
}

fn describe(result: &Bound<'_, PyDict>, selection: Selection) -> PyResult<()> {
    let py = result.py();
    result.set_item("bandwidth", selection.bandwidth.into_pyarray(py))?;
    result.set_item("block", selection.block)?;
    result.set_item("cv_criterion", selection.criterion)?;
    result.set_item("search_range", selection.range)?;
    result.set_item("n_set_aside", selection.set_aside)?;
    result.set_item(
        "boundary_sides",
        selection.walls.into_iter().map(wall_name).collect::<Vec<_>>(),
    )?;
    let curve = selection.evaluations.into_iter().map(|tried| (tried.point, tried.value));
    result.set_item("curve", curve.collect::<Vec<_>>())?;
    let process = selection
        .process
        .map(|p| (p.coefficients().to_vec(), p.autocorrelations(1), p.persistence()));
    result.set_item("process", process)
}
