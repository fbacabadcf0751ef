//! Runs a computation on worker threads while the calling thread watches for signals.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::time::Duration;

use pyo3::exceptions::{PyException, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use serde_json::json;

use super::convert::Plain;
use crate::base::error::{Error, Result};
use crate::base::job::Job;
use crate::base::simd::Width;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

pyo3::create_exception!(
    _core,
    CoreError,
    PyException,
    "Its arguments are a code, a message and the details, if there are any."
);

/// `Execution` of `kernelts.base.execution`.
#[derive(FromPyObject)]
pub struct Execution<'py> {
    threads: usize,
    progress: Option<Bound<'py, PyAny>>,
}

impl Execution<'_> {
    pub const BRIEF: Self = Self { threads: 1, progress: None };
}

/// Reports the share done at each poll. An interrupt returns at once, even from the middle of a
/// factorization: the work owns its inputs and stops by itself at its next checkpoint.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    Execution { threads, progress }: Execution<'_>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (job, (sender, mut receiver)) = (Job::new(Width::default()), mpsc::channel());
    let pool = job
        .threads(threads)
        .map_err(|error| PyOSError::new_err(format!("cannot start {threads} threads: {error}")))?;
    // The receiver is gone only after an interrupt, when nobody wants the result.
    pool.spawn(move || drop(catch_unwind(AssertUnwindSafe(|| drop(sender.send(work()))))));
    drop(pool);
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(POLL_INTERVAL)) {
            Ok(result) => return result.map_err(to_python),
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(_) => return Err(PyRuntimeError::new_err("the numerical core failed")),
        }
        let report = |()| {
            progress
                .iter()
                .try_for_each(|callback| callback.call1((job.fraction_done(),)).map(drop))
        };
        py.check_signals().and_then(report).inspect_err(|_| job.cancel())?;
    }
}

fn to_python(error: Error) -> PyErr {
    let mut parts = json!(error);
    let (code, details) = (parts["code"].take(), parts["details"].take());
    CoreError::new_err((Plain(code), error.to_string(), Plain(details)))
}
