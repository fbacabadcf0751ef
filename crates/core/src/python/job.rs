//! Runs a computation on worker threads while the calling thread watches for signals.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyException, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::context::Context;
use crate::error::{Error, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pyo3::create_exception!(
    _core,
    CoreError,
    PyException,
    "Its arguments are a code, a message and a dict of details."
);

pub fn run<T: Send + 'static>(
    py: Python<'_>,
    threads: usize,
    progress: Option<Bound<'_, PyAny>>,
    job: impl FnOnce(&Context) -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = mpsc::channel();
    // The receiver is gone only after an interrupt, when nobody wants the result.
    let context = start(threads, move |context| drop(sender.send(job(context))))?;
    wait(py, &mut receiver, &context, progress)
}

pub fn start(
    threads: usize,
    job: impl FnOnce(&Context) + Send + 'static,
) -> PyResult<Arc<Context>> {
    // A pool for each call, unlike rayon's global one, survives a fork.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    let pool = pool
        .map_err(|error| PyOSError::new_err(format!("cannot start {threads} threads: {error}")))?;
    let context = Arc::new(Context::default());
    let job_context = Arc::clone(&context);
    pool.spawn(move || drop(catch_unwind(AssertUnwindSafe(|| job(&job_context)))));
    Ok(context)
}

/// Calls `progress` with the share done at each poll. An interrupt returns at once, even from the
/// middle of a factorization: the job owns its inputs and stops by itself at its next checkpoint.
pub fn wait<T: Send>(
    py: Python<'_>,
    receiver: &mut mpsc::Receiver<Result<T>>,
    context: &Context,
    progress: Option<Bound<'_, PyAny>>,
) -> PyResult<T> {
    loop {
        let receiver = &mut *receiver;
        match py.detach(move || receiver.recv_timeout(POLL_INTERVAL)) {
            Ok(result) => {
                return result
                    .map_err(|error| to_python(py, &error).unwrap_or_else(|failure| failure));
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(_) => return Err(PyRuntimeError::new_err("the numerical core failed")),
        }
        let report = |()| {
            progress
                .iter()
                .try_for_each(|callback| callback.call1((context.fraction_done(),)).map(drop))
        };
        py.check_signals().and_then(report).inspect_err(|_| context.cancel())?;
    }
}

fn to_python(py: Python<'_>, error: &Error) -> PyResult<PyErr> {
    let details = PyDict::new(py);
    let code = match *error {
        Error::InsufficientData { .. } => "insufficient_data",
        Error::ConstantRegressor { column } => {
            details.set_item("column", column)?;
            "constant_regressor"
        }
        Error::ExplainedTerm { column } => {
            details.set_item("column", column)?;
            "explained_term"
        }
        Error::CollinearTerms { ref columns } => {
            details.set_item("columns", columns)?;
            "collinear_terms"
        }
        Error::DiscreteIndex => "discrete_index",
        Error::ConstantResponse => "constant_response",
        Error::SingleCluster => "single_cluster",
        Error::TooFewRowsForLevel { .. } => "too_few_rows_for_level",
        Error::NotConverged { .. } => "not_converged",
        Error::TooManyRowsForExact { .. } => "too_many_rows_for_exact",
        Error::TooManyTargets { .. } => "too_many_targets",
        Error::ValueOutOfRange => "value_out_of_range",
        Error::KernelOverflow => "kernel_overflow",
        Error::NotPositiveDefinite => "not_positive_definite",
        Error::InaccurateDecomposition => "inaccurate_decomposition",
        Error::OutOfMemory { needed, available } => {
            details.set_item("needed", needed)?;
            details.set_item("available", available)?;
            "out_of_memory"
        }
        Error::InvalidArgument(_) => "invalid_argument",
        Error::Cancelled => "cancelled",
    };
    Ok(CoreError::new_err((code, error.to_string(), details.unbind())))
}
