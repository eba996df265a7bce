//! A group of ranks, as programs see it.

mod internal;
mod job;
mod session;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, panic, thread};

use bytemuck::{cast_slice, cast_slice_mut};

use self::job::{Job, Placement};
pub use self::session::Session;
use crate::comm::START_UP;
use crate::stopwatch::{CommTimes, first_start};
use crate::text::Escaped;
use crate::{Channel, Comm, Error, Number, Reduce, Result, ThreadComm, host, launch};

/// A group of ranks: a whole job, or a part of one.
///
/// Every member makes the group's collective calls, in the same order. Threads that work side
/// by side each take their own [`duplicate`](Self::duplicate).
///
/// After a call fails for a lost rank, a time-out or a mismatch, the group is closed: every
/// later call returns the same error, and members that wait for this rank get it too. Other
/// groups and open files go on, as far as they can without the ranks that were lost.
pub struct World {
    pub(crate) job: Arc<Job>,
    /// The job's rank of each member.
    pub(crate) members: Arc<[usize]>,
    pub(crate) rank: usize,
    pub(crate) channel: Channel,
    /// What the channel is for, in messages.
    pub(crate) subject: String,
    pub(crate) timeout: Duration,
    pub(crate) failure: OnceLock<Error>,
    /// A file has its own. All groups of a job share theirs.
    pub(crate) comm_times: Arc<CommTimes>,
    calls: AtomicU64,
    _listed: Arc<Channel>,
}

impl World {
    /// A job of one rank, whatever the environment says.
    ///
    /// # Errors
    /// If `PINC_TIMEOUT` is malformed.
    pub fn single() -> Result<Self> {
        Self::new(ThreadComm::job(1).remove(0))
    }

    /// Runs `body` on `size` ranks that are threads of this process, and returns their results
    /// in rank order.
    ///
    /// # Errors
    /// The error of the rank that failed first; the others have usually just lost that one.
    ///
    /// # Panics
    /// If `body` panics, once all ranks have ended.
    pub fn threads<T: Send, E: From<Error> + Send>(
        size: usize,
        body: impl Fn(&World) -> Result<T, E> + Sync,
    ) -> Result<Vec<T>, E> {
        if size == 0 {
            return Err(Error::invalid("a job needs at least one rank").into());
        }
        let finished = AtomicU64::new(0);
        let run = |comm| {
            let world = Self::new(comm);
            let result = world.as_ref().map_err(|error| error.clone().into()).and_then(&body);
            // The others lose this rank only after it has taken its turn.
            (finished.fetch_add(1, Ordering::SeqCst), result)
        };
        let mut results: Vec<_> = thread::scope(|scope| {
            let comms = ThreadComm::job(size).into_iter();
            let ranks: Vec<_> = comms.map(|comm| scope.spawn(|| run(comm))).collect();
            let ended = ranks.into_iter().map(|rank| rank.join());
            ended.map(|rank| rank.unwrap_or_else(|payload| panic::resume_unwind(payload))).collect()
        });
        if results.iter().any(|(_, result)| result.is_err()) {
            results.sort_by_key(|(turn, _)| *turn);
        }
        results.into_iter().map(|(_, result)| result).collect()
    }

    /// All ranks of a transport of your own. Collective.
    ///
    /// # Errors
    /// If the transport fails, or `PINC_TIMEOUT` is malformed.
    pub fn new(comm: impl Comm + 'static) -> Result<Self> {
        Self::over(Box::new(comm), host::here())
    }

    pub(crate) fn over(comm: Box<dyn Comm>, here: host::Place) -> Result<Self> {
        let (rank, size) = (comm.rank(), comm.size());
        if rank >= size {
            return Err(Error::invalid(format!("the backend is rank {rank} of {size} ranks")));
        }
        let world = Self::of_all(comm, Channel::JOB.derive(0), launch::timeout()?);
        let places = world.begin(START_UP).allgather(&[here])?;
        let hosts = places.iter().map(|place| place[0]).collect();
        let (cores, is_crowded) = (host::own_cores(here, &places), host::is_crowded(&places));
        world.job.placement.get_or_init(|| Placement { hosts, cores, is_crowded });
        Ok(world)
    }

    pub(crate) fn of_all(comm: Box<dyn Comm>, channel: Channel, timeout: Duration) -> Self {
        let job = Arc::new(Job::new(comm));
        first_start();
        Self {
            comm_times: Arc::default(),
            members: (0..job.comm.size()).collect(),
            rank: job.comm.rank(),
            _listed: job.open(channel),
            job,
            channel,
            subject: String::new(),
            timeout,
            failure: OnceLock::new(),
            calls: AtomicU64::new(0),
        }
    }

    /// This rank, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks in the group.
    pub fn size(&self) -> usize {
        self.members.len()
    }

    /// The name of the transport, such as `tcp`, `ucx` or `threads`.
    pub fn backend(&self) -> &str {
        self.job.comm.name()
    }

    /// Sets how long another rank may keep this one waiting, in place of `PINC_TIMEOUT`. Groups
    /// and files made from this group afterwards inherit it.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    /// Returns once every rank has called it. Collective.
    pub fn barrier(&self) -> Result<()> {
        self.begin("barrier").barrier()
    }

    /// Copies the `values` of `root` to every rank. Collective.
    pub fn broadcast<T: Number>(&self, root: usize, values: &mut [T]) -> Result<()> {
        let session = self.begin("broadcast");
        self.check_rank(root).inspect_err(|error| self.abort(error))?;
        session.broadcast(root, cast_slice_mut(values))
    }

    /// Replaces each of `values` by its reduction over all ranks. Every rank gets the same
    /// bits, from run to run too. Collective.
    pub fn allreduce<T: Number>(&self, values: &mut [T], op: Reduce) -> Result<()> {
        self.allreduce_unaligned::<T>(cast_slice_mut(values), op)
    }

    /// Replaces each of `values` by its reduction over the ranks before this one. Rank 0 gets 0 for a
    /// sum, and the type's greatest or least value for a minimum or a maximum. Collective.
    pub fn exclusive_scan<T: Number>(&self, values: &mut [T], op: Reduce) -> Result<()> {
        self.exclusive_scan_unaligned::<T>(cast_slice_mut(values), op)
    }

    /// The `values` of all ranks, in rank order. All ranks give equally many. Collective.
    pub fn allgather<T: Number>(&self, values: &[T]) -> Result<Vec<T>> {
        self.begin("allgather").allgather(values)
    }

    /// Sends `values` to rank `to`. Messages with the same tag arrive in order. A message of up
    /// to 64 KiB does not wait for its receiver.
    pub fn send<T: Number>(&self, to: usize, tag: u32, values: &[T]) -> Result<()> {
        self.check_rank(to)?;
        Session::tagged(self, "send", tag).swap(Some((to, cast_slice(values))), None)
    }

    /// Fills `values` with the next message from rank `from` that has this tag.
    ///
    /// # Errors
    /// Also if the message has another length.
    pub fn receive<T: Number>(&self, from: usize, tag: u32, values: &mut [T]) -> Result<()> {
        self.check_rank(from)?;
        Session::tagged(self, "receive", tag).swap(None, Some((from, cast_slice_mut(values))))
    }

    /// [`send`](Self::send) and [`receive`](Self::receive) at once, so that a ring of large
    /// messages, such as a halo exchange, cannot deadlock.
    pub fn send_receive<T: Number>(
        &self,
        tag: u32,
        (to, outgoing): (usize, &[T]),
        (from, incoming): (usize, &mut [T]),
    ) -> Result<()> {
        self.check_rank(to).and(self.check_rank(from))?;
        Session::tagged(self, "send_receive", tag)
            .swap(Some((to, cast_slice(outgoing))), Some((from, cast_slice_mut(incoming))))
    }

    /// Divides the group. Ranks with the same `color` form a new one, ordered by `key` and then
    /// by their rank here. Collective.
    pub fn split(&self, color: usize, key: usize) -> Result<Self> {
        let session = self.begin("split");
        let wishes = session.allgather(&[[color, key]])?;
        let mut ranks: Vec<_> = (0..self.size()).filter(|&r| wishes[r][0] == color).collect();
        ranks.sort_by_key(|&rank| wishes[rank][1]);
        let mut part = self.child(session.new_channel().derive(color as u64), "");
        part.rank = ranks.iter().take_while(|&&rank| rank != self.rank).count();
        part.members = ranks.iter().map(|&rank| self.members[rank]).collect();
        Ok(part)
    }

    /// The same ranks on a channel of their own, for another thread or a library. Collective.
    pub fn duplicate(&self) -> Result<Self> {
        let session = self.begin("duplicate");
        session.barrier()?;
        Ok(session.open_channel(""))
    }

    pub(crate) fn child(&self, channel: Channel, subject: &str) -> Self {
        Self {
            _listed: self.job.open(channel),
            job: self.job.clone(),
            comm_times: if subject.is_empty() { self.comm_times.clone() } else { Arc::default() },
            members: self.members.clone(),
            rank: self.rank,
            channel,
            subject: Escaped(subject).to_string(),
            timeout: self.timeout,
            failure: OnceLock::new(),
            calls: AtomicU64::new(0),
        }
    }

    fn check_rank(&self, rank: usize) -> Result<()> {
        if rank < self.size() {
            return Ok(());
        }
        Err(Error::invalid(format!("there is no rank {rank} among {} ranks", self.size())))
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "World(rank {} of {} on {})", self.rank, self.size(), self.backend())
    }
}
