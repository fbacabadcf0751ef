//! What a running computation shares with its caller: vector width, progress and cancellation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};
use crate::simd::Width;

#[derive(Debug, Default)]
pub struct Context {
    pub width: Width,
    planned: AtomicUsize,
    done: AtomicUsize,
    cancelled: AtomicBool,
}

impl Context {
    pub fn with_width(width: Width) -> Self {
        Self { width, ..Self::default() }
    }

    /// Makes the computation return `Error::Cancelled` at its next checkpoint.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// The share of the planned work that is done, or `None` if the work cannot be measured.
    pub fn fraction_done(&self) -> Option<f64> {
        let planned = self.planned.load(Relaxed);
        // A search can outrun its plan, and must not look finished then.
        (planned > 0).then(|| (self.done.load(Relaxed) as f64 / planned as f64).min(0.99))
    }

    pub(crate) fn plan(&self, units: usize) {
        self.planned.fetch_add(units, Relaxed);
    }

    pub(crate) fn advance(&self, units: usize) {
        self.done.fetch_add(units, Relaxed);
    }

    pub(crate) fn checkpoint(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }
}
