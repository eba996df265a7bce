//! What pinc's other crates need of a group. It is outside the API promise.

use std::collections::HashMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bytemuck::bytes_of;

use super::World;
use super::job::Placement;
use super::session::Session;
use crate::buffer::SharedMemory;
use crate::stopwatch::CommTimes;
use crate::{Comm, Error, ErrorKind, Number, Reduce, Result, host, number};

#[doc(hidden)]
impl World {
    /// [`new`](Self::new), as if this rank were on the host with this number.
    pub fn on_host(comm: impl Comm + 'static, host: u64) -> Result<Self> {
        let [_, kernel, set, cores] = host::here();
        Self::over(Box::new(comm), [host, kernel, set, cores])
    }

    /// A job of one rank that keeps to the cores of `job`, if this process is also a rank of that.
    pub fn alone(job: Option<&Self>) -> Result<Self> {
        let mut world = Self::single()?;
        let placement = Arc::get_mut(&mut world.job).and_then(|own| own.placement.get_mut());
        if let (Some(Placement { cores, .. }), Some(job)) = (placement, job) {
            *cores = job.cores();
        }
        Ok(world)
    }

    /// [`allreduce`](Self::allreduce), of values that lie in `bytes`.
    pub fn allreduce_unaligned<T: Number>(&self, bytes: &mut [u8], op: Reduce) -> Result<()> {
        let name = match op {
            Reduce::Sum => "allreduce sum",
            Reduce::Min => "allreduce min",
            Reduce::Max => "allreduce max",
        };
        let combine = |into: &mut [u8], other: &[u8]| number::combine::<T>(into, other, op);
        self.begin(name).allreduce_slices(bytes, &combine)
    }

    /// [`exclusive_scan`](Self::exclusive_scan), of values that lie in `bytes`.
    pub fn exclusive_scan_unaligned<T: Number>(&self, bytes: &mut [u8], op: Reduce) -> Result<()> {
        let name = match op {
            Reduce::Sum => "scan sum",
            Reduce::Min => "scan min",
            Reduce::Max => "scan max",
        };
        let combine = |into: &mut [u8], other: &[u8]| number::combine::<T>(into, other, op);
        let before = self.begin(name).exclusive_scan(bytes.into(), &combine)?;
        let none = || bytes_of(&T::identity(op)).repeat(bytes.len() / size_of::<T>());
        bytes.copy_from_slice(&before.unwrap_or_else(none));
        Ok(())
    }

    /// Starts a collective call of the class `name`, of at most 16 bytes. It may take many steps.
    pub fn begin(&self, name: &'static str) -> Session<'_> {
        Session::collective(self, name, self.calls.fetch_add(1, Ordering::Relaxed))
    }

    /// Notes a call that needs no other rank. Those that wait for this one then go on waiting.
    pub fn keep_alive(&self) {
        self.job.comm.keep_alive();
    }

    /// Closes the group on this rank, and releases the members that wait for it.
    pub fn abort(&self, cause: &Error) {
        let cause = &cause.clone().after_death(self.has_failed_by_death());
        if self.failure.set(cause.clone()).is_ok() && self.size() > 1 {
            // To its peers, a rank with a bad argument is one that gave up.
            let blamed = (cause.kind() == ErrorKind::InvalidArgument).then(|| {
                Error::new(
                    ErrorKind::RankLost,
                    format!("rank {} gave up: {cause}", self.job_rank()),
                )
            });
            self.job.abort(self.channel, blamed.as_ref().unwrap_or(cause));
        }
    }

    /// Releases the ranks that wait for this one in any group or file of its job but those `kept`.
    pub fn abort_all_but(&self, kept: &[&Self], cause: &Error) {
        let Ok(channels) = self.job.channels.try_lock() else { return };
        let open = Vec::from_iter(channels.iter().filter_map(Weak::upgrade));
        drop(channels);
        for channel in open.iter().filter(|&it| kept.iter().all(|kept| kept.channel != **it)) {
            self.job.abort(**channel, cause);
        }
    }

    /// The longest that a call waits for another rank.
    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// The first call that has failed on this rank, in any group of the job.
    pub fn job_failure(&self) -> Option<&Error> {
        self.job.failure.get()
    }

    /// Whether a rank of the job is known to have been killed.
    pub fn has_deaths(&self) -> bool {
        self.job.comm.has_deaths() || self.has_failed_by_death()
    }

    fn has_failed_by_death(&self) -> bool {
        self.job_failure().is_some_and(|it| it.follows_death)
    }

    /// This rank's number in the whole job, which is the one that messages use.
    pub fn job_rank(&self) -> usize {
        self.members[self.rank]
    }

    /// The number of ranks in the whole job.
    pub fn job_size(&self) -> usize {
        self.job.comm.size()
    }

    /// The time spent with other ranks: on this file, or else in all groups of the job.
    pub fn comm_times(&self) -> &Arc<CommTimes> {
        &self.comm_times
    }

    /// See [`Comm::is_concurrent`].
    pub fn is_concurrent(&self) -> bool {
        self.job.comm.is_concurrent()
    }

    /// The threads that this rank may keep busy without oversubscribing its host.
    pub fn cores(&self) -> usize {
        self.job.placement.get().map_or(1, |placement| placement.cores)
    }

    /// The memory that all ranks of the group share, if they do.
    pub fn shared_memory(&self) -> Option<SharedMemory> {
        self.job.comm.shared_memory(&self.members)
    }

    /// Whether some ranks of the job take turns on their cores.
    pub fn is_crowded(&self) -> bool {
        self.job.placement.get().is_some_and(|placement| placement.is_crowded)
    }

    /// The group's ranks, host by host.
    pub fn hosts(&self) -> Vec<Vec<usize>> {
        let (mut hosts, mut known) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (rank, &member) in self.members.iter().enumerate() {
            let id = self.job.placement.get().map(|placement| placement.hosts[member]);
            let host = *known.entry(id).or_insert(hosts.len());
            hosts.resize(hosts.len().max(host + 1), Vec::new());
            hosts[host].push(rank);
        }
        hosts
    }
}
