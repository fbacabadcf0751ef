//! The extension module `kernelts._core`. Its stub is `cli/kernelts/_core.pyi`.
//!
//! It converts between Python's objects and the crate's, and knows no estimator's options.

mod convert;
mod forecast;
mod job;
mod model;
mod parts;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::forecast::{benchmarks, compare_forecasts, updated_forecasts};
    #[pymodule_export]
    use super::job::CoreError;
    #[pymodule_export]
    use super::model::{Model, common_bandwidth, fit, restore};
    #[pymodule_export]
    use super::parts::{
        choose_landmarks, examined_rows, is_series, landmark_candidates, merge_moments,
        part_moments, part_sums, solve_parts,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const LARGEST_VALUE: f64 = crate::base::error::LARGEST_VALUE;
    #[pymodule_export]
    const MAX_SMOOTHED_REGRESSORS: usize = crate::local::smooth::MAX_REGRESSORS;

    /// The cores that this process may use, given its affinity and cgroup.
    #[pyfunction]
    fn available_cores() -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }
}
