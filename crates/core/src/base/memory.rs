//! Refuses a job that cannot fit, before it allocates.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::base::error::{Error, Result};

/// Below this size, asking the system costs a noticeable share of the job.
const ALWAYS_FITS: f64 = 64e6;
const DOUBLE: f64 = size_of::<f64>() as f64;

/// The memory that one job may use. Sizes are counted in doubles, unless they say bytes.
#[derive(Debug)]
pub(crate) struct Budget {
    limit_bytes: f64,
    /// What the job holds from start to end.
    held: f64,
    available_bytes: OnceLock<f64>,
    forecast_bytes: AtomicU64,
}

impl Budget {
    pub fn new(limit_bytes: Option<f64>, held: f64) -> Self {
        Self {
            limit_bytes: limit_bytes.unwrap_or(f64::INFINITY),
            held,
            available_bytes: OnceLock::new(),
            forecast_bytes: AtomicU64::new(0),
        }
    }

    /// Asked once, before the job's own allocations lower it.
    fn available_bytes(&self) -> f64 {
        self.limit_bytes.min(*self.available_bytes.get_or_init(|| available_bytes() as f64))
    }

    pub fn allows(&self, doubles: f64) -> bool {
        let needed = (self.held + doubles) * DOUBLE;
        needed <= ALWAYS_FITS.min(self.limit_bytes) || needed <= self.available_bytes()
    }

    /// `doubles` is all that one stage of the job needs at once.
    pub fn claim(&self, doubles: f64) -> Result<()> {
        let needed = (self.held + doubles) * DOUBLE;
        if !self.allows(doubles) {
            return Err(Error::OutOfMemory { needed, available: self.available_bytes() });
        }
        self.forecast_bytes.fetch_max(needed as u64, Relaxed);
        Ok(())
    }

    /// The largest claim so far.
    pub fn forecast_bytes(&self) -> u64 {
        self.forecast_bytes.load(Relaxed)
    }
}

/// The least of what the machine, the cgroup and `ulimit -v` leave to this process.
fn available_bytes() -> u64 {
    let mut system = System::new();
    system.refresh_memory();
    let mut limits = vec![Some(system.available_memory()).filter(|&bytes| bytes > 0)];
    if let Ok(pid) = sysinfo::get_current_pid() {
        let memory = ProcessRefreshKind::nothing().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        if let Some(process) = system.process(pid) {
            // A cgroup's own count of free memory treats reclaimable file cache as used.
            limits.push(
                process.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss)),
            );
            limits
                .push(address_space().map(|limit| limit.saturating_sub(process.virtual_memory())));
        }
    }
    limits.into_iter().flatten().min().unwrap_or(u64::MAX)
}

#[cfg(unix)]
fn address_space() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}
