//! The extension module `kernelts._core`. Its stub is `cli/kernelts/_core.pyi`.

mod convert;
mod forecast;
mod intervals;
mod job;
mod krls;
mod parts;
mod predictor;
mod restored;
mod ridge;
mod semiparametric;
mod smooth;

use pyo3::prelude::*;

/// The cores that this process may use, given its affinity and cgroup.
#[pyfunction]
fn available_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add("LARGEST_VALUE", crate::data::LARGEST_VALUE)?;
    module.add("MAX_SMOOTHED_REGRESSORS", crate::smooth::MAX_REGRESSORS)?;
    module.add("CoreError", module.py().get_type::<job::CoreError>())?;
    module.add_function(wrap_pyfunction!(available_cores, module)?)?;
    parts::register(module)?;
    module.add_function(wrap_pyfunction!(smooth::common_bandwidth, module)?)?;
    module.add_function(wrap_pyfunction!(semiparametric::semiparametric, module)?)?;
    module.add_function(wrap_pyfunction!(smooth::smooth, module)?)?;
    module.add_function(wrap_pyfunction!(forecast::compare_forecasts, module)?)?;
    module.add_function(wrap_pyfunction!(forecast::least_squares, module)?)?;
    module.add_function(wrap_pyfunction!(krls::krls, module)?)?;
    module.add_function(wrap_pyfunction!(restored::apply_coefficients, module)?)?;
    module.add_function(wrap_pyfunction!(ridge::ridge, module)?)
}
