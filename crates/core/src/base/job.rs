//! A computation on threads of its own, with its vector width, progress and cancellation.
//!
//! These belong to the threads and not to a fit, so a fit that outlives one job can serve another.

use std::cell::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

use super::error::{Error, Result};
use super::simd::Width;

thread_local! {
    static CURRENT: OnceCell<Arc<Job>> = const { OnceCell::new() };
}

#[derive(Debug, Default)]
pub struct Job {
    width: Width,
    planned: AtomicUsize,
    done: AtomicUsize,
    cancelled: AtomicBool,
}

impl Job {
    pub fn new(width: Width) -> Arc<Self> {
        Arc::new(Self { width, ..Self::default() })
    }

    /// Threads that work for this job alone. Unlike rayon's global pool, they can follow a fork.
    pub fn threads(
        self: &Arc<Self>,
        count: usize,
    ) -> std::result::Result<ThreadPool, ThreadPoolBuildError> {
        let job = Arc::clone(self);
        let join = move |_| CURRENT.with(|current| drop(current.set(Arc::clone(&job))));
        ThreadPoolBuilder::new().num_threads(count).start_handler(join).build()
    }

    /// Makes the computation return `Error::Cancelled` at its next checkpoint.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Readies its threads for other work.
    pub fn forget_progress(&self) {
        self.planned.store(0, Relaxed);
        self.done.store(0, Relaxed);
    }

    /// The share of the planned work that is done, or `None` if the work cannot be measured.
    pub fn fraction_done(&self) -> Option<f64> {
        let planned = self.planned.load(Relaxed);
        // A search can outrun its plan, and must not look finished then.
        (planned > 0).then(|| (self.done.load(Relaxed) as f64 / planned as f64).min(0.99))
    }
}

/// `None` on a thread that belongs to no job.
fn of_current<T>(read: impl FnOnce(&Job) -> T) -> Option<T> {
    CURRENT.with(|current| current.get().map(|job| read(job)))
}

pub(crate) fn width() -> Width {
    of_current(|job| job.width).unwrap_or_default()
}

pub(crate) fn plan(units: usize) {
    of_current(|job| job.planned.fetch_add(units, Relaxed));
}

pub(crate) fn advance(units: usize) {
    of_current(|job| job.done.fetch_add(units, Relaxed));
}

pub(crate) fn checkpoint() -> Result<()> {
    match of_current(|job| job.cancelled.load(Relaxed)) {
        Some(true) => Err(Error::Cancelled),
        _ => Ok(()),
    }
}
