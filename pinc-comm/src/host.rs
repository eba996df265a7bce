//! Which ranks share a host, and which share cores.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{fs, thread};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::os::unbound;

/// Fingerprints of where a rank runs: its host, its kernel, and the cores it may use there. Last
/// comes the number of those.
pub(crate) type Place = [u64; 4];

fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Containers and network namespaces count as hosts of their own, but share their cores.
pub(crate) fn here() -> Place {
    unbound(place)
}

fn place() -> Place {
    let name = rustix::system::uname().nodename().to_owned();
    let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_else(|_| name.clone().into());
    let network = fs::read_link("/proc/self/ns/net").ok();
    let affinity = sched_getaffinity(None).ok();
    let cores = thread::available_parallelism().map_or(1, usize::from) as u64;
    [fingerprint((&boot, name, network)), fingerprint(&boot), fingerprint((&boot, affinity)), cores]
}

/// Whether some ranks have fewer cores between them than they are.
pub(crate) fn is_crowded(all: &[Place]) -> bool {
    let mut sharing = HashMap::<u64, u64>::new();
    all.iter().any(|&[_, _, set, cores]| {
        *sharing.entry(set).and_modify(|it| *it += 1).or_insert(1) > cores
    })
}

/// All the cores of this host.
pub(crate) fn online_cores() -> usize {
    // SAFETY: `sysconf` takes no pointers and has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.try_into().unwrap_or(1)
}

/// The cores that this rank can keep busy without taking any from another rank.
pub(crate) fn own_cores(own: Place, all: &[Place]) -> usize {
    let allowed = unbound(|| sched_getaffinity(None)).map_or(1, |it| it.count() as usize);
    share(own, all, allowed, quota().unwrap_or_else(online_cores))
}

/// The cores that a CPU quota amounts to, which ranks share however they are pinned. It shows as
/// fewer usable cores than allowed ones, so this thread is unpinned for the look.
fn quota() -> Option<usize> {
    let (own, mut any) = (sched_getaffinity(None).ok()?, CpuSet::new());
    (0..CpuSet::MAX_CPU).for_each(|core| any.set(core));
    let _ = sched_setaffinity(None, &any);
    let (allowed, usable) = (sched_getaffinity(None), thread::available_parallelism());
    let _ = sched_setaffinity(None, &own);
    let allowed = allowed.ok()?.count() as usize;
    usable.ok().map(usize::from).filter(|&usable| usable < allowed)
}

fn share(own: Place, all: &[Place], allowed: usize, total: usize) -> usize {
    let sharing = |field: usize| all.iter().filter(|place| place[field] == own[field]).count();
    (total / sharing(1)).min(allowed / sharing(2)).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_are_divided_among_the_ranks_that_may_use_them() {
        let (a, b, elsewhere) = ([1, 1, 10, 2], [1, 1, 11, 1], [2, 2, 20, 2]);
        assert!(!is_crowded(&[a, a, b, elsewhere]) && is_crowded(&[b, a, b]));
        assert_eq!(share(a, &[a, elsewhere], 16, 16), 16);
        assert_eq!(share(a, &[a, a, a], 16, 16), 5);
        assert_eq!(share(a, &[a, b], 8, 16), 8, "pinned apart");
        assert_eq!(share(a, &[a, a], 4, 16), 2, "pinned together");
        assert_eq!(share(a, &[a, b], 4, 4), 2, "pinned apart, under a quota");
        assert_eq!(share(a, &[a; 16], 2, 2), 1);
    }
}
