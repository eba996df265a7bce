//! One call on a group, from its first message to its last.

use bytemuck::{Pod, bytes_of, bytes_of_mut, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::World;
use crate::comm::collective;
use crate::{Buffer, Call, Channel, Combine, Comm, Expected, Message, Result};

/// Callers' slices are copied into owned buffers a piece at a time.
const PIECE: usize = 4 << 20;

/// The pieces of a message. The last is short, if need be empty, so that two different lengths
/// always differ in a piece that both sides have.
fn pieces(len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..=len).step_by(PIECE).map(move |start| start..len.min(start + PIECE))
}

/// The steps of one call. Ranks here are ranks of the group, and any failure closes the group.
#[derive(Debug)]
pub struct Session<'a> {
    world: &'a World,
    pub(crate) call: Call<'a>,
}

impl<'a> Session<'a> {
    pub(crate) fn collective(world: &'a World, name: &'static str, number: u64) -> Self {
        let call = Call {
            channel: world.channel,
            tag: None,
            members: &world.members,
            position: world.rank,
            name,
            subject: &world.subject,
            number,
            lockstep: false,
            is_granted: false,
            crowded: world.is_crowded(),
            timeout: world.timeout,
        };
        Self { world, call }
    }

    pub(crate) fn tagged(world: &'a World, name: &'static str, tag: u32) -> Self {
        let mut session = Self::collective(world, name, 0);
        session.call.tag = Some(tag);
        session
    }

    /// The group.
    pub fn world(&self) -> &'a World {
        self.world
    }

    /// The class of this call.
    pub fn name(&self) -> &'static str {
        self.call.name
    }

    /// The same ranks on a new channel that belongs to this call. It sends nothing.
    pub fn open_channel(&self, subject: &str) -> World {
        self.world.child(self.new_channel(), subject)
    }

    pub(crate) fn new_channel(&self) -> Channel {
        self.call.channel.derive(self.call.number)
    }

    fn run<T>(&self, step: impl FnOnce(&dyn Comm) -> Result<T>) -> Result<T> {
        if let Some(failure) = self.world.failure.get() {
            return Err(failure.clone());
        }
        self.world.job.run(step).inspect_err(|error| {
            self.world.job.failure.get_or_init(|| error.clone());
            self.world.abort(error);
        })
    }

    fn run_exchange<T>(&self, step: impl FnOnce(&dyn Comm) -> Result<T>) -> Result<T> {
        self.world.comm_times.exchange.time(|| self.run(step))
    }

    /// A step that a group of one can leave out.
    fn run_collective(&self, step: impl FnOnce(&dyn Comm) -> Result<()>) -> Result<()> {
        if self.world.size() == 1 {
            self.world.keep_alive();
            return self.world.failure.get().cloned().map_or(Ok(()), Err);
        }
        self.world.comm_times.waiting.time(|| self.run(step))
    }

    /// See [`Comm::exchange`], and [`Call::is_lockstep`] for `lockstep`.
    pub fn exchange(
        &self,
        mut sends: Vec<Message>,
        mut receives: Vec<Expected>,
        lockstep: bool,
    ) -> Result<Vec<Buffer>> {
        let peers = sends.iter_mut().map(|send| &mut send.peer);
        for peer in peers.chain(receives.iter_mut().map(|receive| &mut receive.peer)) {
            *peer = self.call.members[*peer];
        }
        self.run_exchange(|comm| comm.exchange(&Call { lockstep, ..self.call }, sends, &receives))
    }

    /// Sends one slice and fills another, of any size.
    pub(crate) fn swap(
        &self,
        send: Option<(usize, &[u8])>,
        receive: Option<(usize, &mut [u8])>,
    ) -> Result<()> {
        let mut sends = send.into_iter().flat_map(|(peer, bytes)| {
            pieces(bytes.len()).map(move |piece| {
                let mut data = self.buffer(peer, piece.len());
                data.copy_from_slice(&bytes[piece]);
                Message { peer, data }
            })
        });
        if let Some((peer, bytes)) = receive {
            for piece in pieces(bytes.len()) {
                let expected = vec![Expected { peer, len: piece.len() }];
                let arrived = self.exchange(Vec::from_iter(sends.next()), expected, false)?;
                bytes[piece].copy_from_slice(&arrived[0]);
            }
        }
        sends.try_for_each(|send| self.exchange(vec![send], Vec::new(), false).map(drop))
    }

    /// Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        self.run_collective(|comm| comm.barrier(&self.call))
    }

    /// Copies the `bytes` of `root` to every rank.
    pub fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<()> {
        self.run_collective(|comm| {
            pieces(bytes.len()).try_for_each(|at| comm.broadcast(&self.call, root, &mut bytes[at]))
        })
    }

    /// A broadcast whose length only `root` knows. A short one takes one step.
    pub fn broadcast_vec(&self, root: usize, bytes: &mut Vec<u8>) -> Result<()> {
        const INLINE: usize = 40;
        let mut first = [0; 8 + INLINE];
        let inline = bytes.len().min(INLINE);
        first[..8].copy_from_slice(&bytes.len().to_ne_bytes());
        first[8..][..inline].copy_from_slice(&bytes[..inline]);
        self.broadcast(root, &mut first)?;

        bytes.resize(pod_read_unaligned(&first[..8]), 0);
        let inline = bytes.len().min(INLINE);
        let (head, rest) = bytes.split_at_mut(inline);
        head.copy_from_slice(&first[8..][..inline]);
        if rest.is_empty() { Ok(()) } else { self.broadcast(root, rest) }
    }

    /// Combines every rank's `value` in rank order; `combine` must be associative.
    pub fn allreduce<T: Pod>(&self, mut value: T, combine: impl Fn(T, T) -> T) -> Result<T> {
        let combine = |left: &mut [u8], right: &[u8]| {
            let both = combine(pod_read_unaligned(left), pod_read_unaligned(right));
            left.copy_from_slice(bytes_of(&both));
        };
        self.run_collective(|comm| comm.allreduce(&self.call, bytes_of_mut(&mut value), &combine))?;
        Ok(value)
    }

    /// Gives every rank the lowest rank that has a failure, and the bytes that describe that.
    pub fn first_failure(&self, own: Option<Vec<u8>>) -> Result<Option<(usize, Vec<u8>)>> {
        let rank = own.as_ref().map_or(usize::MAX, |_| self.world.rank);
        match self.allreduce(rank, usize::min)? {
            usize::MAX => Ok(None),
            failed => {
                let mut bytes = own.unwrap_or_default();
                self.broadcast_vec(failed, &mut bytes).map(|()| Some((failed, bytes)))
            }
        }
    }

    /// An allreduce of values that are combined one by one.
    pub fn allreduce_slices(&self, bytes: &mut [u8], combine: Combine<'_>) -> Result<()> {
        self.run_collective(|comm| {
            pieces(bytes.len())
                .try_for_each(|at| comm.allreduce(&self.call, &mut bytes[at], combine))
        })
    }

    /// Combines the bytes of the ranks before this one, if there are any. Recursive doubling (Thakur
    /// et al. 2005): ceil(log2 p) rounds, in each of which both ranks of a pair wait for the other.
    pub(crate) fn exclusive_scan(
        &self,
        mut block: Vec<u8>,
        combine: Combine<'_>,
    ) -> Result<Option<Vec<u8>>> {
        let (rank, size, mut before) = (self.world.rank, self.world.size(), None::<Vec<u8>>);
        self.run_collective(|_| Ok(()))?;
        for peer in (0..size.next_power_of_two().ilog2()).map(|level| rank ^ (1 << level)) {
            if peer >= size {
                continue;
            }
            let mut theirs = vec![0; block.len()];
            self.swap(Some((peer, &block)), Some((peer, &mut theirs)))?;
            if peer < rank {
                let mut lower = theirs.clone();
                before.inspect(|before| combine(&mut lower, before));
                before = Some(lower);
                std::mem::swap(&mut block, &mut theirs);
            }
            combine(&mut block, &theirs);
        }
        Ok(before)
    }

    /// The `values` of all ranks, in rank order.
    pub fn allgather<T: Pod>(&self, values: &[T]) -> Result<Vec<T>> {
        let mut all = values.repeat(self.world.size());
        self.run_collective(|comm| {
            comm.allgather(&self.call, cast_slice(values), cast_slice_mut(&mut all))
        })?;
        Ok(all)
    }

    /// An exchange in lockstep whose receivers do not know what is coming. It gives the messages
    /// that have come, with their senders, in rank order.
    pub fn deliver(&self, sends: Vec<Message>) -> Result<Vec<Message>> {
        let expected = self.run_exchange(|comm| collective::announce(comm, &self.call, &sends))?;
        let arrived = self.exchange(sends, expected.clone(), true)?;
        Ok(expected.iter().zip(arrived).map(|(it, data)| Message { peer: it.peer, data }).collect())
    }

    /// Sends without waiting, whatever the sizes. It is for ranks that [share
    /// memory](World::shared_memory), and that send only what their peers have asked for.
    pub fn post(&self, mut sends: Vec<Message>) -> Result<()> {
        sends.iter_mut().for_each(|send| send.peer = self.call.members[send.peer]);
        self.run_exchange(|comm| comm.exchange(&Call { is_granted: true, ..self.call }, sends, &[]))
            .map(drop)
    }

    /// A buffer for a message to `peer`. Within a host, it lies in shared memory.
    pub fn buffer(&self, peer: usize, len: usize) -> Buffer {
        self.world.job.comm.buffer(self.call.members[peer], len)
    }
}
