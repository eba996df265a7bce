//! A rank's end of a job: channels, deadlines, deadlock reports, aborts and goodbyes, written once
//! for all [wires](crate::wire).
//!
//! The *base* wire reaches all ranks: TCP, threads, or another library's callbacks. Shared memory
//! and UCX are added beside TCP, and carry the data of the peers that they reach.

mod control;
mod exchange;
mod inbox;
mod leave;
mod registry;
mod service;
mod shared;
mod stall;
mod state;

use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use self::control::{Control, Departure, death};
pub use self::registry::end_library;
use self::shared::Shared;
use self::stall::Pace;
pub use self::stall::expect_threads;
pub(crate) use self::state::Progress;
use self::state::{BASE, State};
use crate::buffer::SharedMemory;
use crate::os::{Waker, without_signals};
use crate::wire::Wire;
use crate::{Buffer, Call, Channel, Comm, Error, Expected, Message, Result};

/// Reads `bytes` as a control message, and checks that it survives being passed on.
pub(crate) fn decode_control(bytes: &[u8]) {
    let again = Control::decode(bytes).map(|control| Control::decode(&control.frame().payload));
    assert!(again.is_none_or(|control| control.is_some()));
}

#[derive(Debug)]
pub(crate) struct Endpoint {
    pub(crate) name: String,
    rank: usize,
    size: usize,
    shared: Arc<Shared>,
    service: Option<JoinHandle<()>>,
    /// A [`guest`](Self::guest) does not keep this rank in the job.
    is_guest: bool,
}

impl Endpoint {
    /// An endpoint with no service thread.
    pub(crate) fn new(
        name: &str,
        (rank, size): (usize, usize),
        progress: Progress,
        base: impl Wire + 'static,
    ) -> Self {
        Self::over(name, State::new(rank, size, progress, Box::new(base)), None)
    }

    pub(crate) fn with_service(
        name: &str,
        (rank, size): (usize, usize),
        base: impl Wire + 'static,
    ) -> io::Result<Self> {
        let (state, waker) =
            (State::new(rank, size, Progress::Service, Box::new(base)), Waker::new()?);
        let mut this = Self::over(name, state, Some(waker.clone()));
        let (builder, shared) =
            (thread::Builder::new().name(format!("pinc-{name}")), this.shared.clone());
        this.service =
            Some(without_signals(|| builder.spawn(move || service::run(&shared, &waker)))?);
        Ok(this)
    }

    fn over(name: &str, state: State, service: Option<Waker>) -> Self {
        let (rank, size, shared) =
            (state.rank, state.size, Arc::new(Shared::new(name, state, service)));
        if shared.progress != Progress::Threads {
            registry::add(&shared);
        }
        Self { name: name.into(), rank, size, shared, service: None, is_guest: false }
    }

    /// A second handle.
    pub(crate) fn guest(&self) -> Self {
        Self {
            name: self.name.clone(),
            shared: self.shared.clone(),
            service: None,
            is_guest: true,
            ..*self
        }
    }

    /// Says how many ranks there are for each core of this host.
    pub(crate) fn share_cores(&self, ranks: usize) {
        self.shared.lock().waits.pace = Pace::with_ranks_a_core(ranks);
    }

    /// Adds a wire that is better than the base, but not than those added before.
    pub(crate) fn add_wire(&self, wire: impl Wire + 'static) {
        self.shared.lock().wires.insert(BASE + 1, Box::new(wire));
    }

    /// Takes away the wire that was added last, as it carries no messages.
    pub(crate) fn abandon_wire(&self) {
        let mut state = self.shared.lock();
        state.wires.remove(BASE + 1).leak();
        state.peers.values_mut().for_each(|peer| peer.failure = None);
    }

    /// Opens a link to `rank`, so that either hears of the other's death.
    pub(crate) fn watch(&self, rank: usize) {
        self.shared.lock().wires[BASE].watch(rank);
    }

    /// From now on, news goes only to these neighbours.
    pub(crate) fn set_tree(&self, neighbours: Vec<usize>) {
        self.shared.lock().tree = Some(neighbours);
    }

    /// A rank that is known to be gone, and whether it has died.
    pub(crate) fn lost_rank(&self) -> Option<(usize, bool)> {
        let state = self.shared.lock();
        let left = || state.peers.iter().find(|(_, peer)| peer.left.is_some());
        state.deaths.keys().next().map(|&rank| (rank, true)).or_else(|| Some((*left()?.0, false)))
    }

    /// Whether this is a forked child, or the process is exiting.
    pub(crate) fn is_defunct(&self) -> bool {
        self.shared.is_inherited() || self.shared.lock().goodbye.is_some()
    }

    /// Tells all ranks that their library of collectives is of no more use.
    pub(crate) fn break_down(&self, cause: &Error) {
        let mut state = self.shared.lock();
        state.failure.get_or_insert(cause.kind());
        state.break_down(cause.clone());
    }

    /// Fails if that has been said, or a member of `call` is known to be gone.
    pub(crate) fn check_members(&self, call: &Call<'_>) -> Result<()> {
        let state = self.shared.lock();
        let dead = state.deaths.keys().find(|rank| call.members.contains(rank));
        let left = state.peers.iter().filter_map(|(&rank, it)| Some((rank, &it.left.as_ref()?.0)));
        let left = left.filter(|(rank, _)| call.members.contains(rank));
        let mut left = left.map(|(rank, goodbye)| goodbye.error(rank, call));
        let failure = dead.map(|&rank| death(rank, call)).or(state.breakdown.clone());
        failure.or_else(|| left.next()).map_or(Ok(()), Err)
    }

    /// Ends a start-up that has failed, and passes on the reason.
    pub(crate) fn give_up(&self, cause: &Error) {
        let mut state = self.shared.lock();
        state.failure.get_or_insert(cause.kind());
        state.abort(Channel::START_UP, cause);
    }
}

impl Comm for Endpoint {
    fn name(&self) -> &str {
        &self.name
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn exchange(
        &self,
        call: &Call<'_>,
        sends: Vec<Message>,
        receives: &[Expected],
    ) -> Result<Vec<Buffer>> {
        let mut arrived = Vec::from_iter(receives.iter().map(|_| None));
        exchange::run(&self.shared, call, &mut sends.into_iter(), (receives, &mut arrived))?;
        Ok(arrived.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn exchange_one(
        &self,
        call: &Call<'_>,
        send: Option<Message>,
        receive: Option<Expected>,
    ) -> Result<Buffer> {
        let mut arrived = [None];
        exchange::run(
            &self.shared,
            call,
            &mut send.into_iter(),
            (receive.as_slice(), &mut arrived),
        )?;
        Ok(arrived[0].take().unwrap_or_default())
    }

    fn buffer(&self, peer: usize, len: usize) -> Buffer {
        if len <= 4096 || self.shared.is_inherited() || self.shared.is_reentered() {
            return Buffer::new(len);
        }
        let mut state = self.shared.lock();
        let wire = state.wire_to(peer, Channel::JOB);
        state.wires.get_mut(wire).map_or_else(|| Buffer::new(len), |wire| wire.buffer(len))
    }

    fn shared_memory(&self, members: &[usize]) -> Option<SharedMemory> {
        if self.shared.is_inherited() || self.shared.is_reentered() {
            return None;
        }
        let state = self.shared.lock();
        let best = state.wires.last()?;
        best.shared_memory().filter(|_| members.iter().all(|&rank| best.reaches(rank)))
    }

    fn keep_alive(&self) {
        registry::keep_alive(&self.shared);
    }

    fn is_concurrent(&self) -> bool {
        self.shared.progress != Progress::OwnCalls
    }

    fn has_deaths(&self) -> bool {
        if self.shared.is_inherited() || self.shared.is_reentered() {
            return false;
        }
        let state = self.shared.lock();
        let mut goodbyes = state.peers.values().filter_map(|peer| peer.left.as_ref());
        !state.deaths.is_empty() || goodbyes.any(|(it, _)| it.how == Departure::Gone)
    }

    fn abort(&self, channel: Channel, cause: &Error) {
        self.shared.abort(channel, cause);
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        if self.is_guest {
            return;
        }
        if self.shared.is_inherited() {
            // The wires are the parent's to close.
            return std::mem::forget((self.service.take(), self.shared.clone()));
        }
        match self.shared.progress {
            Progress::Service => {
                leave::leave(&self.shared);
                let _ = self.service.take().map(JoinHandle::join);
                registry::remove(&self.shared);
            }
            Progress::Threads => _ = leave::retire(&mut self.shared.lock()),
            Progress::AnyThread | Progress::OwnCalls => registry::retire(&self.shared),
        }
    }
}
