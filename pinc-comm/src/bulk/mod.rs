//! The backend over a library of collectives: UCC, HCCL or NCCL.
//!
//! Such a library wants one order of calls on all ranks, cannot cancel one, and hangs if a rank
//! stays away. So each operation is fenced by two small collectives over TCP. The first, the
//! *gate*, finds ranks that are late, gone or in another call, with TCP's own diagnosis; the
//! library is entered only when all are there and agree. The second keeps a rank from leaving
//! while others still need it. TCP also carries what the library cannot, or is too busy to: small
//! and tagged messages, and the calls of a second thread.

pub(crate) mod device;
mod engine;
mod operation;
mod step;
pub(crate) mod ucc;
mod warm_up;

use std::sync::{Arc, Mutex};

use bytemuck::{Pod, Zeroable, bytes_of, bytes_of_mut, pod_read_unaligned};

use self::engine::Engine;
pub(crate) use self::engine::{Communicator, Flags, Open};
use self::operation::Operation;
pub(crate) use self::step::{Action, Kind, Part, Step, stage_size};
use crate::comm::collective;
use crate::endpoint::Endpoint;
use crate::launch::Launch;
use crate::start_up::StartUp;
use crate::{Buffer, Call, Channel, Combine, Comm, Error, Expected, Message, Result};

/// A smaller collective takes no longer over TCP than its gate would.
const SMALL: usize = 4096;

/// What ranks tell each other before an operation.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Gate {
    /// Nonzero if a rank cannot use the library now, or has another `digest`.
    closed: u64,
    digest: u64,
    /// A fingerprint of each send, less that of each receive: zero if they pair up.
    balance: u64,
    /// The most bytes that one rank sends or receives.
    load: usize,
}

impl Gate {
    fn merge(left: &mut [u8], right: &[u8]) {
        let (a, b): (Self, Self) = (pod_read_unaligned(left), pod_read_unaligned(right));
        left.copy_from_slice(bytes_of(&Self {
            closed: a.closed | b.closed | (a.digest ^ b.digest),
            digest: a.digest,
            balance: a.balance.wrapping_add(b.balance),
            load: a.load.max(b.load),
        }));
    }
}

fn fingerprint(words: [usize; 3]) -> u64 {
    words.iter().fold(Channel::JOB, |mixed, &word| mixed.derive(word as u64)).number()
}

#[derive(Debug)]
pub(crate) struct BulkComm {
    name: &'static str,
    /// What works on every rank, best first.
    kinds: Vec<Kind>,
    // The engine says its last words over TCP, so it is dropped first.
    engine: Mutex<Engine>,
    tcp: Endpoint,
}

impl BulkComm {
    /// Collective.
    pub(crate) fn open(
        launch: &Launch,
        start_up: Arc<StartUp>,
        tcp: Endpoint,
        open: Open,
    ) -> Result<Self> {
        let name = launch.backend.name();
        // The others must have the reason before this rank's goodbye.
        let tell = |cause: &Error| tcp.give_up(cause);
        let mut engine = Engine::start(name, tcp.guest()).inspect_err(tell)?;
        let offered = engine.open(launch, &start_up, open).inspect_err(tell)?;
        let kinds = warm_up::run(&mut engine, &start_up, &offered).inspect_err(tell)?;
        engine.rest();
        Ok(Self { name, kinds, engine: Mutex::new(engine), tcp })
    }

    /// The first of `kinds` that can serve the members of `call`.
    fn choose(&self, call: &Call<'_>, kinds: &[Kind]) -> Option<Kind> {
        let whole_job = call.members.len() == self.size();
        let serves = |kind: &Kind| self.kinds.contains(kind) && (whole_job || kind.is_pairwise());
        kinds.iter().copied().find(serves).filter(|_| call.members.len() > 1)
    }

    /// Runs `work` between its two fences. `None` on all members if it is left to TCP, which then
    /// also names what they disagree on.
    fn fenced<T>(
        &self,
        call: &Call<'_>,
        mut gate: Gate,
        work: impl FnOnce(Operation<'_>, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        let engine = self.engine.try_lock().ok();
        gate.closed = engine.is_none().into();
        self.tcp.allreduce(call, bytes_of_mut(&mut gate), &Gate::merge)?;
        let is_open = gate.closed == 0 && gate.balance == 0 && gate.load > 0;
        let Some(mut engine) = engine.filter(|_| is_open) else { return Ok(None) };

        let result = work(Operation { engine: &mut engine, call, ranks: self.size() }, gate.load);
        let result = result.and_then(|done| self.tcp.barrier(call).map(|()| Some(done)));
        engine.rest();
        result
    }

    fn fenced_collective(
        &self,
        call: &Call<'_>,
        (kind, root, len): (Kind, usize, usize),
        work: impl FnOnce(Operation<'_>) -> Result<()>,
    ) -> Result<bool> {
        if len < SMALL || self.choose(call, &[kind]).is_none() {
            return Ok(false);
        }
        let digest = fingerprint([kind as usize, root, len]);
        let gate = Gate { digest, load: len, ..Gate::default() };
        Ok(self.fenced(call, gate, |transfer, _| work(transfer))?.is_some())
    }
}

impl Comm for BulkComm {
    fn name(&self) -> &str {
        self.name
    }

    fn rank(&self) -> usize {
        self.tcp.rank()
    }

    fn size(&self) -> usize {
        self.tcp.size()
    }

    fn exchange(
        &self,
        call: &Call<'_>,
        sends: Vec<Message>,
        receives: &[Expected],
    ) -> Result<Vec<Buffer>> {
        let Some(kind) = self.choose(call, &Kind::EXCHANGES).filter(|_| call.lockstep) else {
            return self.tcp.exchange(call, sends, receives);
        };
        let me = self.rank();
        let out = sends.iter().map(|it| fingerprint([me, it.peer, it.data.len()]));
        let back = receives.iter().map(|it| fingerprint([it.peer, me, it.len]).wrapping_neg());
        let sent: usize = sends.iter().map(|it| it.data.len()).sum();
        let gate = Gate {
            balance: out.chain(back).fold(0, u64::wrapping_add),
            load: sent.max(receives.iter().map(|it| it.len).sum()),
            ..Gate::default()
        };
        let work =
            |operation: Operation<'_>, load| operation.exchange(kind, load, &sends, receives);
        self.fenced(call, gate, work)?.map_or_else(|| self.tcp.exchange(call, sends, receives), Ok)
    }

    fn keep_alive(&self) {
        self.tcp.keep_alive();
    }

    fn has_deaths(&self) -> bool {
        self.tcp.has_deaths()
    }

    fn abort(&self, channel: Channel, cause: &Error) {
        self.tcp.abort(channel, cause);
    }

    fn broadcast(&self, call: &Call<'_>, root: usize, data: &mut [u8]) -> Result<()> {
        let what = (Kind::Broadcast, root, data.len());
        if self.fenced_collective(call, what, |it| it.broadcast(call.members[root], data))? {
            return Ok(());
        }
        self.tcp.broadcast(call, root, data)
    }

    fn allgather(&self, call: &Call<'_>, own: &[u8], all: &mut [u8]) -> Result<()> {
        let what = (Kind::Allgather, 0, all.len());
        if self.fenced_collective(call, what, |operation| operation.allgather(own, all))? {
            return Ok(());
        }
        self.tcp.allgather(call, own, all)
    }

    /// Devices cannot reduce every type, nor pinc's own structs, so this is an allgather.
    fn allreduce(&self, call: &Call<'_>, data: &mut [u8], combine: Combine<'_>) -> Result<()> {
        let (what, total) = ((Kind::Allgather, 1, data.len()), data.len() * call.members.len());
        let work = |operation: Operation<'_>| {
            let mut all = Buffer::new(total);
            operation.allgather(data, &mut all)?;
            collective::reduce(all.chunks_mut(data.len()).collect(), combine);
            data.copy_from_slice(&all[..data.len()]);
            Ok(())
        };
        if total <= stage_size(self.size()) && self.fenced_collective(call, what, work)? {
            return Ok(());
        }
        self.tcp.allreduce(call, data, combine)
    }
}
