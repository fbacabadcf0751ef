use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::convert::{Arrays, fit_to_dict, wall_name};
use super::job;
use crate::error::{Error, Result};
use crate::ridge::{Kernel, RandomFeatures, Ridge};

#[derive(FromPyObject)]
pub struct Settings {
    kernel: String,
    alpha: Option<f64>,
    gamma: Option<f64>,
    degree: u32,
    coef0: f64,
    rff_features: Option<usize>,
    seed: u64,
    raw: bool,
}

impl Settings {
    fn model(&self, regressors: usize) -> Result<Ridge> {
        let gamma = self.gamma.unwrap_or(1.0 / regressors as f64);
        let kernel = match self.kernel.as_str() {
            "rbf" => Kernel::Rbf { gamma },
            "laplacian" => Kernel::Laplacian { gamma },
            "polynomial" => Kernel::Polynomial { gamma, degree: self.degree, coef0: self.coef0 },
            "linear" => Kernel::Linear,
            _ => return Err(Error::InvalidArgument("unknown kernel")),
        };
        let features = self.rff_features.map(|count| RandomFeatures { count, seed: self.seed });
        Ok(Ridge { kernel, alpha: self.alpha, standardize: !self.raw, features })
    }
}

#[pyfunction]
pub fn ridge<'py>(
    py: Python<'py>,
    arrays: Arrays<'py>,
    settings: Settings,
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let inputs = arrays.copy();
    let (model, fit) = job::run(py, threads, progress, move |context| {
        let (data, new_rows) = inputs?;
        let model = settings.model(data.x.width())?;
        Ok((model, model.fit(&data, new_rows.as_ref(), context)?))
    })?;

    let result = fit_to_dict(py, fit.fitted, fit.predicted)?;
    let coefficients = if model.features.is_some() { "coef" } else { "dual_coef" };
    result.set_item(coefficients, fit.coefficients.into_pyarray(py))?;
    result.set_item("gamma", model.kernel.gamma())?;
    result.set_item("alpha", fit.alpha)?;
    result.set_item("alpha_boundary_side", wall_name(fit.alpha_wall))?;
    result.set_item("effective_df", fit.effective_df)?;
    result.set_item("cv_criterion", fit.criterion)?;
    result.set_item("n_criterion_evaluations", fit.evaluations)?;
    Ok(result)
}
