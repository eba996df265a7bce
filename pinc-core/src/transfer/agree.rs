//! How the ranks agree on the call that they are in, and on its result.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable, bytes_of, cast_slice_mut, pod_read_unaligned};
use pinc_comm::internal::Session;

use super::Status;
use crate::Error;
use crate::error::{Result, error};
use crate::plan::Summary;

const SIZE: usize = size_of::<Envelope>();

/// The operand of the allreduce that opens every collective call. It has one size for all calls, so
/// ranks in different calls can still detect and report that. What is mostly zero comes last, where
/// a transport can leave it out.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Envelope {
    /// The first rank.
    first: Caller,
    /// Nonzero if a call that may write also has something to read.
    pub(crate) has_reads: u8,
    /// Nonzero if a rank has written independently since the ranks last met.
    pub(crate) wrote_alone: u8,
    /// Nonzero if a rank has already failed.
    pub(crate) failed: u8,
    /// Nonzero if the ranks have not all given the same `digest`.
    pub(crate) differs: u8,
    /// The records that the file has if the call succeeds.
    pub(crate) records: u64,
    /// The bytes that will then have been written in the last of those.
    pub(crate) last_record_bytes: u64,
    /// A fingerprint of what all ranks must give alike.
    pub(crate) digest: u64,
    /// The bytes that a gather would move, in all and from one rank; `u32::MAX` if too many.
    pub(crate) payloads: u32,
    pub(crate) largest_payload: u32,
    pub(crate) writes: Summary,
    pub(crate) reads: Summary,
    /// The complement of the first record that a failed write has left with a gap; 0 if none has.
    pub(crate) gap: u64,
    /// The first rank that is in another call, if any is.
    other: Caller,
    /// Nonzero if another group is writing the file, or has been.
    pub(crate) has_other_writers: u8,
    /// Nonzero if a rank has added or counted records that the others do not know of.
    pub(crate) is_ahead: u8,
    /// Nonzero if rank 0 has found the file cut short, or has failed to look.
    pub(crate) is_cut: u8,
    /// Bits that say what the ranks have to do in chunked variables.
    pub(crate) chunks: u8,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
struct Caller {
    rank: u32,
    call: [u8; 16],
}

impl Caller {
    fn call(&self) -> &str {
        std::str::from_utf8(&self.call).unwrap_or_default().trim_end_matches('\0')
    }
}

impl Envelope {
    fn add(&mut self, next: &Self) {
        self.has_reads |= next.has_reads;
        self.wrote_alone |= next.wrote_alone;
        self.failed |= next.failed;
        self.differs |= next.differs | u8::from(self.digest != next.digest);
        self.has_other_writers |= next.has_other_writers;
        self.is_ahead |= next.is_ahead;
        self.is_cut |= next.is_cut;
        self.chunks |= next.chunks;
        self.gap = self.gap.max(next.gap);
        self.last_record_bytes = match self.records.cmp(&next.records) {
            Ordering::Less => next.last_record_bytes,
            Ordering::Equal => self.last_record_bytes.saturating_add(next.last_record_bytes),
            Ordering::Greater => self.last_record_bytes,
        };
        self.records = self.records.max(next.records);
        self.payloads = self.payloads.saturating_add(next.payloads);
        self.largest_payload = self.largest_payload.max(next.largest_payload);
        self.writes = self.writes.merge(next.writes);
        self.reads = self.reads.merge(next.reads);
        if self.other.call == [0; 16] {
            self.other = if next.first.call == self.first.call { next.other } else { next.first };
        }
    }

    /// The bytes that follow each envelope, which hold the payloads if those are small enough.
    pub(crate) fn room(ranks: usize) -> usize {
        (128 * ranks).clamp(256, 2048)
    }

    fn merge_bytes(left: &mut [u8], right: &[u8]) {
        let ((own, room), (next, inline)) = (left.split_at_mut(SIZE), right.split_at(SIZE));
        let mut both: Self = pod_read_unaligned(own);
        let taken = both.payloads as usize;
        both.add(&pod_read_unaligned(next));
        if let Some(free) = room.get_mut(taken..both.payloads as usize) {
            free.copy_from_slice(&inline[..free.len()]);
        }
        own.copy_from_slice(bytes_of(&both));
    }

    /// Gives every rank the envelope of all.
    pub(crate) fn allreduce(self, session: &Session<'_>) -> Result<Self> {
        Ok(self.allreduce_with(session, None)?.0)
    }

    /// Also gives all payloads, in rank order, if they fit the room. `payload` is this rank's, or
    /// empty if that alone is too large. It is `None` in all calls on a file that is only read,
    /// whose envelopes need no room.
    pub(crate) fn allreduce_with(
        mut self,
        session: &Session<'_>,
        payload: Option<&[u8]>,
    ) -> Result<(Self, Option<Vec<u8>>)> {
        let (world, call) = (session.world(), session.name().as_bytes());
        self.first.rank = world.job_rank() as u32;
        self.first.call[..call.len()].copy_from_slice(call);
        let (len, payload) =
            payload.map_or((SIZE, &[][..]), |it| (SIZE + Self::room(world.size()), it));
        // A few ranks need no allocation.
        let (mut short, mut long) = ([0; SIZE + 256], Vec::new());
        let bytes = short.get_mut(..len).unwrap_or_else(|| {
            long.resize(len, 0);
            &mut long
        });
        bytes[..SIZE].copy_from_slice(bytes_of(&self));
        bytes[SIZE..][..payload.len()].copy_from_slice(payload);
        session.allreduce_slices(bytes, &Self::merge_bytes)?;
        let all: Self = pod_read_unaligned(&bytes[..SIZE]);
        if all.other.call == [0; 16] {
            return Ok((all, bytes[SIZE..].get(..all.payloads as usize).map(Vec::from)));
        }
        let [first, other] =
            [all.first, all.other].map(|it| format!("rank {} is in `{}`", it.rank, it.call()));
        let mismatch = pinc_comm::ErrorKind::Mismatch;
        let error = pinc_comm::Error::new(mismatch, format!("{first}, but {other}"));
        world.abort(&error);
        Err(error.into())
    }
}

/// Returns on every rank the failure of the lowest rank that has one.
pub fn agree(session: &Session<'_>, status: Status) -> Result<()> {
    let world = session.world();
    let alone = world.size() == 1;
    let rank = world.job_rank();
    agree_on_first(
        session,
        status.map_err(|e| if alone { e } else { e.during(format!("rank {rank}")) }),
    )
}

/// [`agree`], for failures that name their rank themselves.
pub(crate) fn agree_on_first(session: &Session<'_>, status: Status) -> Result<()> {
    let Some((failed, bytes)) = session.first_failure(status.err().map(|error| error.encode()))?
    else {
        return Ok(());
    };
    Err(Error::decode(&bytes).unwrap_or_else(|| garbled(session, failed)))
}

/// Runs `work` on rank 0 alone, and gives its result to every rank.
pub(crate) fn announce(
    session: &Session<'_>,
    work: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    broadcast(session, 0, if session.world().rank() == 0 { work() } else { Ok(Vec::new()) })
}

/// [`announce`], for work that has no result but its status.
pub(crate) fn announce_status(session: &Session<'_>, work: impl FnOnce() -> Status) -> Result<()> {
    announce(session, || work().map(|()| Vec::new())).map(drop)
}

/// [`announce`], for work that gives one number.
pub(crate) fn announce_number(
    session: &Session<'_>,
    work: impl FnOnce() -> Result<u64>,
) -> Result<u64> {
    let bytes = announce(session, || Ok(work()?.to_le_bytes().into()))?;
    Ok(u64::from_le_bytes(bytes.try_into().map_err(|_| garbled(session, 0))?))
}

/// A last byte tells a result from an error, so that a large result is not copied.
fn broadcast(session: &Session<'_>, root: usize, result: Result<Vec<u8>>) -> Result<Vec<u8>> {
    let mut bytes = match result {
        Ok(bytes) if bytes.is_empty() => bytes,
        Ok(mut bytes) => {
            bytes.push(0);
            bytes
        }
        Err(error) => [error.encode(), vec![1]].concat(),
    };
    session.broadcast_vec(root, &mut bytes)?;
    if bytes.pop() != Some(1) {
        return Ok(bytes);
    }
    Err(Error::decode(&bytes).unwrap_or_else(|| garbled(session, root)))
}

/// Replaces each word by its combination over all ranks. Collective.
pub(crate) fn allreduce_words(
    session: &Session<'_>,
    words: &mut [u64],
    operation: impl Fn(u64, u64) -> u64,
) -> Result<()> {
    Ok(session.allreduce_slices(cast_slice_mut(words), &|left: &mut [u8], right: &[u8]| {
        for (left, right) in left.chunks_exact_mut(8).zip(right.chunks_exact(8)) {
            let both = operation(pod_read_unaligned(left), pod_read_unaligned(right));
            left.copy_from_slice(&both.to_ne_bytes());
        }
    })?)
}

/// Ends a call in which `peer` sent what this rank cannot read, and releases the others.
pub(crate) fn garbled(session: &Session<'_>, peer: usize) -> Error {
    let error = error!(Transport, "rank {peer} sent a malformed message; is it another pinc?");
    let kind = pinc_comm::ErrorKind::Transport;
    session.world().abort(&pinc_comm::Error::new(kind, error.to_string()));
    error
}
