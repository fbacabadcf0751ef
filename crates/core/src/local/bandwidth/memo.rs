//! Results by bandwidth, so that the stages of a selection share their work.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use crate::base::error::Result;

#[derive(Default)]
pub(super) struct Memo<T>(Mutex<HashMap<Vec<u64>, T>>);

/// The last bits depend on the path by which a point of the grid was reached.
fn key(bandwidth: &[f64]) -> Vec<u64> {
    bandwidth.iter().map(|h| (h.to_bits() + (1 << 9)) >> 10).collect()
}

impl<T: Copy> Memo<T> {
    fn entries(&self) -> MutexGuard<'_, HashMap<Vec<u64>, T>> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    pub fn known(&self, bandwidth: &[f64]) -> Option<T> {
        self.entries().get(&key(bandwidth)).copied()
    }

    pub fn at(&self, bandwidth: &[f64], compute: impl FnOnce() -> Result<T>) -> Result<T> {
        let value = self.known(bandwidth).map_or_else(compute, Ok)?;
        self.entries().insert(key(bandwidth), value);
        Ok(value)
    }
}
