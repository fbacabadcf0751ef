//! Refuses a job that cannot fit, before it allocates.

use std::fs::read_to_string;
use std::path::Path;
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
    let machine = Some(system.available_memory()).filter(|&bytes| bytes > 0);
    let address_space = address_space().and_then(|limit| {
        let pid = sysinfo::get_current_pid().ok()?;
        let memory = ProcessRefreshKind::nothing().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
        Some(limit.saturating_sub(system.process(pid)?.virtual_memory()))
    });
    let limits = [machine, left_by_cgroups(Path::new("/")), address_space];
    limits.into_iter().flatten().min().unwrap_or(u64::MAX)
}

/// The least that any enclosing cgroup has left. sysinfo would set a Slurm job's limit against one
/// step's use, and does not find a container's group where that is the root of its mount.
fn left_by_cgroups(root: &Path) -> Option<u64> {
    let read = |name| read_to_string(root.join("proc/self").join(name)).ok();
    let (memberships, mounts) = (read("cgroup")?, read("mountinfo")?);
    let left_in_mount = |line: &str| {
        let (mount, filesystem) = line.split_once(" - ")?;
        let controller = match filesystem.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => "",
            ["cgroup", _, options] if lists(options, "memory") => "memory",
            _ => return None,
        };
        let own = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            lists(controllers, controller).then_some(Path::new(path))
        })?;
        let mut fields = mount.split(' ').skip(3);
        let (shown, place) = (fields.next()?, root.join(fields.next()?.strip_prefix('/')?));
        let groups = own.strip_prefix(shown).ok()?.ancestors();
        groups.filter_map(|group| left_in_group(&place.join(group))).min()
    };
    mounts.lines().filter_map(left_in_mount).min()
}

fn lists(names: &str, name: &str) -> bool {
    names.split(',').any(|own| own == name)
}

/// `None` without a limit. File cache counts as free, since the kernel can reclaim it.
fn left_in_group(folder: &Path) -> Option<u64> {
    let statistics = read_to_string(folder.join("memory.stat")).ok()?;
    let figure = |name: &str| {
        let mut pairs = statistics.lines().filter_map(|line| line.split_once(' '));
        pairs.find(|(key, _)| *key == name)?.1.parse::<u64>().ok()
    };
    // Version 1 also tells of the limits of groups above a container.
    let (limit, held) = match figure("hierarchical_memory_limit") {
        Some(limit) => (limit, ["total_rss", "total_shmem"]),
        None => {
            let limit = read_to_string(folder.join("memory.max")).ok()?;
            (limit.trim().parse().ok()?, ["anon", "shmem"])
        }
    };
    Some(limit.saturating_sub(held.into_iter().filter_map(figure).sum()))
}

#[cfg(unix)]
fn address_space() -> Option<u64> {
    rustix::process::getrlimit(rustix::process::Resource::As).current
}

#[cfg(not(unix))]
fn address_space() -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::left_by_cgroups;

    /// In a file system that has only these files.
    fn left(name: &str, cgroup: &str, mounts: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = std::env::temp_dir().join(format!("kernelts-{}-{name}", std::process::id()));
        let own = [("proc/self/cgroup", cgroup), ("proc/self/mountinfo", mounts)];
        for (path, text) in own.iter().chain(files) {
            fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
            fs::write(root.join(path), text).unwrap();
        }
        let left = left_by_cgroups(&root);
        fs::remove_dir_all(root).unwrap();
        left
    }

    const VERSION_2: &str = "30 23 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

    #[test]
    fn a_container_of_version_1_has_its_group_at_the_root_of_the_mount() {
        let cgroup = "5:cpu:/docker/abc\n4:memory:/docker/abc\n0::/\n";
        let mounts = "35 32 0:32 /docker/abc /cg/cpu ro - cgroup cgroup rw,cpu\n\
                      36 32 0:33 /docker/abc /cg/memory ro master:9 - cgroup cgroup rw,memory\n";
        let statistics = "rss 7\nhierarchical_memory_limit 1000\ntotal_cache 800\ntotal_rss 100\n";
        assert_eq!(left("v1", cgroup, mounts, &[("cg/memory/memory.stat", statistics)]), Some(900));
    }

    #[test]
    fn the_other_steps_of_a_job_count_against_its_limit() {
        let files = [
            ("cg/job/memory.max", "1000\n"),
            ("cg/job/memory.stat", "anon 600\nfile 300\nshmem 50\n"),
            ("cg/job/step/memory.max", "900\n"),
            ("cg/job/step/memory.stat", "anon 10\n"),
            ("cg/job/step/task/memory.max", "max\n"),
            ("cg/job/step/task/memory.stat", "anon 10\n"),
        ];
        assert_eq!(left("job", "0::/job/step/task\n", VERSION_2, &files), Some(350));
    }

    #[test]
    fn a_group_without_a_limit_sets_none() {
        let files = [("cg/memory.max", "max\n"), ("cg/memory.stat", "anon 10\n")];
        assert_eq!(left("free", "0::/\n", VERSION_2, &files), None);
    }
}
