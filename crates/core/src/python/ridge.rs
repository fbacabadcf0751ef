use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Arrays, add_predicted, fit_to_dict, wall_name};
use super::intervals::IntervalSettings;
use super::predictor::{self, Answer};
use crate::bandwidth::default_block;
use crate::context::Context;
use crate::data::{Columns, Observations};
use crate::diagnostics::{Fitted, NamedColumns, Predicted};
use crate::error::{Error, Result};
use crate::inference::{ErrorKind, Intervals};
use crate::minimize::Wall;
use crate::ridge::{
    Approximation, Holdout, Inference, Kernel, Ridge, RidgeFit, RowColumns, SolverChoice,
};

#[derive(FromPyObject)]
pub struct Settings {
    kernel: String,
    alpha: Option<f64>,
    gamma: Option<f64>,
    tunes_gamma: bool,
    degree: u32,
    coef0: f64,
    raw: bool,
    posterior_sd: bool,
    found_serial: bool,
    method: String,
    block: Option<usize>,
    solving: Solving,
    intervals: IntervalSettings,
}

#[derive(FromPyObject)]
struct Solving {
    solver: String,
    rff_features: Option<usize>,
    landmarks: Option<usize>,
    seed: u64,
    max_memory: Option<f64>,
}

/// What a call asks for, checked.
pub struct Request {
    pub ridge: Ridge,
    pub intervals: Intervals,
    wants_posterior: bool,
    wants_training_columns: bool,
}

impl Settings {
    pub fn request(&self, data: &Observations, wants_training_columns: bool) -> Result<Request> {
        self.request_for((data.rows(), data.x.width()), wants_training_columns)
    }

    pub fn request_for(
        &self,
        (rows, width): (usize, usize),
        wants_training_columns: bool,
    ) -> Result<Request> {
        let (intervals, solving) = (self.intervals.checked()?, &self.solving);
        let seed = solving.seed;
        let fourier = solving.rff_features.map(|count| Approximation::Fourier { count, seed });
        let landmarks = solving.landmarks.map(|count| Approximation::Landmarks { count, seed });
        let ridge = Ridge {
            kernel: self.kernel(width)?,
            tunes_gamma: self.tunes_gamma,
            alpha: self.alpha,
            holdout: self.holdout(rows)?,
            standardize: !self.raw,
            approximation: fourier.or(landmarks),
            solver: match solving.solver.as_str() {
                "auto" => SolverChoice::Auto,
                "dense" => SolverChoice::Dense,
                "iterative" => SolverChoice::Iterative,
                _ => return Err(Error::InvalidArgument("unknown solver")),
            },
            max_memory: solving.max_memory,
            found_serial: self.found_serial,
            wants_errors: intervals.bands,
            wants_bands: intervals.bands || self.posterior_sd,
        };
        Ok(Request { ridge, intervals, wants_posterior: self.posterior_sd, wants_training_columns })
    }

    fn kernel(&self, regressors: usize) -> Result<Kernel> {
        let gamma = self.gamma.unwrap_or(1.0 / regressors as f64);
        Ok(match self.kernel.as_str() {
            "rbf" => Kernel::Rbf { gamma },
            "laplacian" => Kernel::Laplacian { gamma },
            "polynomial" => Kernel::Polynomial { gamma, degree: self.degree, coef0: self.coef0 },
            "linear" => Kernel::Linear,
            _ => return Err(Error::InvalidArgument("unknown kernel")),
        })
    }

    fn holdout(&self, rows: usize) -> Result<Option<Holdout>> {
        Ok(match self.method.as_str() {
            "auto" => None,
            "loo_cv" => Some(Holdout::Row),
            "gcv" => Some(Holdout::Generalized),
            "block_cv" => Some(Holdout::Block(self.block.unwrap_or_else(|| default_block(rows)))),
            _ => return Err(Error::InvalidArgument("unknown method")),
        })
    }
}

/// A fit's results, owned, so that they can leave the job.
pub struct Outcome {
    pub fitted: Fitted,
    predicted: Option<Predicted>,
    training_columns: NamedColumns,
    new_columns: NamedColumns,
    coefficients: Vec<f64>,
    gamma: Option<f64>,
    alpha: f64,
    walls: [Option<Wall>; 2],
    holdout: Holdout,
    criterion: f64,
    evaluations: usize,
    effective_df: f64,
    /// Of the degrees of freedom, the criterion and the bands.
    is_exact: [bool; 3],
    solver: &'static str,
    landmarks: Option<usize>,
    errors: Option<ErrorKind>,
    memory_forecast: u64,
}

impl Request {
    pub fn columns<'i, 'a>(
        &self,
        fit: &'i RidgeFit<'a>,
        inference: Option<&'i Inference<'i, 'a>>,
        with_bands: bool,
    ) -> Result<RowColumns<'i, 'a>> {
        let intervals = Intervals { bands: with_bands || self.intervals.bands, ..self.intervals };
        RowColumns::new(fit, inference, intervals, self.wants_posterior)
    }

    pub fn outcome<'a>(
        &self,
        fit: &RidgeFit<'a>,
        inference: Option<&Inference<'_, 'a>>,
        columns: &RowColumns,
        (data, new_rows): (&Observations, Option<&Columns>),
        context: &Context,
    ) -> Result<Outcome> {
        let predicted = new_rows.map(|rows| fit.model.predict(rows, context)).transpose()?;
        let training = self.wants_training_columns.then(|| columns.at(&data.x, &fit.fitted.values));
        let new = new_rows.zip(predicted.as_ref()).map(|(rows, own)| columns.at(rows, &own.values));
        Ok(Outcome {
            training_columns: training.transpose()?.unwrap_or_default(),
            new_columns: new.transpose()?.unwrap_or_default(),
            fitted: fit.fitted.clone(),
            predicted,
            coefficients: fit.coefficients(),
            gamma: fit.kernel.gamma(),
            alpha: fit.alpha,
            walls: [fit.alpha_wall, fit.gamma_wall],
            holdout: fit.holdout,
            criterion: fit.criterion,
            evaluations: fit.evaluations,
            effective_df: fit.effective_df(),
            is_exact: [fit.is_df_exact(), fit.is_criterion_exact, columns.is_exact()],
            solver: fit.solver(),
            landmarks: fit.landmarks(),
            errors: inference.map(Inference::kind),
            memory_forecast: fit.memory_forecast(),
        })
    }
}

impl Outcome {
    pub fn into_dict(self, py: Python<'_>) -> PyResult<Bound<'_, PyDict>> {
        let result = fit_to_dict(py, self.fitted, self.predicted)?;
        result.set_item("training_columns", named(py, self.training_columns)?)?;
        result.set_item("new_columns", named(py, self.new_columns)?)?;
        let coefficients = if self.solver == "rff" { "coef" } else { "dual_coef" };
        result.set_item(coefficients, self.coefficients.into_pyarray(py))?;
        result.set_item("gamma", self.gamma)?;
        result.set_item("alpha", self.alpha)?;
        result.set_item("alpha_boundary_side", wall_name(self.walls[0]))?;
        result.set_item("gamma_boundary_side", wall_name(self.walls[1]))?;
        result.set_item("cv_method", self.holdout.name())?;
        let block = if let Holdout::Block(half) = self.holdout { Some(half) } else { None };
        result.set_item("block", block)?;
        result.set_item("cv_criterion", self.criterion)?;
        result.set_item("n_criterion_evaluations", self.evaluations)?;
        result.set_item("effective_df", self.effective_df)?;
        let keys = ["effective_df_exact", "cv_criterion_exact", "bands_exact"];
        keys.iter().zip(self.is_exact).try_for_each(|(key, flag)| result.set_item(key, flag))?;
        result.set_item("solver", self.solver)?;
        result.set_item("n_landmarks_used", self.landmarks)?;
        result.set_item("se_type", self.errors.map(ErrorKind::name))?;
        result.set_item("memory_forecast", self.memory_forecast)?;
        Ok(result)
    }
}

fn named(py: Python<'_>, columns: NamedColumns) -> PyResult<Bound<'_, PyDict>> {
    let arrays = columns.into_iter().map(|(name, values)| (name, values.into_pyarray(py)));
    pyo3::types::IntoPyDict::into_py_dict(arrays, py)
}

/// `effects` has a column for each contrast of KRLS.
pub fn at_new_rows(predicted: Predicted, columns: NamedColumns, effects: Vec<Vec<f64>>) -> Answer {
    Box::new(move |py| {
        let result = PyDict::new(py);
        add_predicted(&result, predicted)?;
        result.set_item("new_columns", named(py, columns)?)?;
        let effects: Vec<_> = effects.into_iter().map(|own| own.into_pyarray(py)).collect();
        result.set_item("effects", effects)?;
        Ok(result)
    })
}

#[pyfunction]
pub fn ridge<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    settings: Settings,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let (inputs, wants_training_columns) = (arrays.copy(), arrays.wants_training_columns);
    predictor::run(py, threads, progress, arrays.wants_predictor, move |context, desk| {
        let (data, new_rows) = inputs?;
        data.check_new_rows(new_rows.as_ref())?;
        let request = settings.request(&data, wants_training_columns)?;
        let fit = request.ridge.fit(&data, context)?;
        let inference =
            request.intervals.bands.then(|| Inference::new(&fit, request.intervals.errors));
        let inference = inference.transpose()?;
        let columns = request.columns(&fit, inference.as_ref(), false)?;
        let rows = (&data, new_rows.as_ref());
        let outcome = request.outcome(&fit, inference.as_ref(), &columns, rows, context)?;
        desk.serve(Box::new(move |py| outcome.into_dict(py)), |question| {
            data.check_new_rows(Some(&question.rows))?;
            let predicted = fit.model.predict(&question.rows, context)?;
            let further = columns.at(&question.rows, &predicted.values)?;
            Ok(at_new_rows(predicted, further, Vec::new()))
        });
        Ok(())
    })
}
