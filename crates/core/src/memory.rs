//! Refuses a job that cannot fit, before it allocates.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Error, Result};

/// Below this size, asking the system costs a noticeable share of the job.
const ALWAYS_FITS: f64 = 64e6;

pub(crate) fn ensure_room_for(doubles: f64) -> Result<()> {
    let needed = doubles * size_of::<f64>() as f64;
    if needed <= ALWAYS_FITS {
        return Ok(());
    }
    let available = available_bytes() as f64;
    if needed > available { Err(Error::OutOfMemory { needed, available }) } else { Ok(()) }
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
