//! Runs a computation on worker threads while the calling thread watches for signals.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyException, PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuildError};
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

thread_local! {
    static IDLE: Cell<Option<Workers>> = const { Cell::new(None) };
}

/// Each calling thread keeps its last workers, since starting them is a tenth of a small fit.
struct Workers {
    job: Arc<Job>,
    pool: Arc<ThreadPool>,
    process: u32,
}

impl Workers {
    fn idle_or_new(threads: usize) -> std::result::Result<Self, ThreadPoolBuildError> {
        let process = std::process::id();
        let suits =
            |own: &Self| own.process == process && own.pool.current_num_threads() == threads;
        if let Some(idle) = IDLE.take().filter(suits) {
            return Ok(idle);
        }
        let job = Job::new(Width::default());
        Ok(Self { pool: Arc::new(job.threads(threads)?), job, process })
    }

    fn retire(self) {
        self.job.forget_progress();
        IDLE.set(Some(self));
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        // After a fork the threads are gone, and their locks may never be released.
        if self.process != std::process::id() {
            std::mem::forget(Arc::clone(&self.pool));
        }
    }
}

/// Reports the share done at each poll. An interrupt returns at once, even from the middle of a
/// factorization: the work owns its inputs and stops by itself at its next checkpoint.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    Execution { threads, progress }: Execution<'_>,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let (sender, mut receiver) = mpsc::channel();
    let workers = Workers::idle_or_new(threads)
        .map_err(|error| PyOSError::new_err(format!("cannot start {threads} threads: {error}")))?;
    // The receiver is gone only after an interrupt, when nobody wants the result.
    workers.pool.spawn(move || drop(catch_unwind(AssertUnwindSafe(|| drop(sender.send(work()))))));
    let job = Arc::clone(&workers.job);
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(POLL_INTERVAL)) {
            Ok(result) => {
                workers.retire();
                return result.map_err(to_python);
            }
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
