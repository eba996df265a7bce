//! Reads between ranks that share memory. Clients pick their values straight from the aggregator's
//! window, so an interleaved call copies no more than a contiguous one.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};
use pinc_comm::internal::SharedMemory;
use pinc_comm::{Buffer, Message};

use super::{Host, by_peer, packed_len};
use crate::Result;
use crate::plan::{Piece, Round};
use crate::transfer::router::Router;
use crate::transfer::window::{Incoming, View};
use crate::transfer::{Placed, Status, garbled, pipeline, workers};

/// Where a window is in shared memory, and in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Grant {
    offset: usize,
    len: usize,
    origin: u64,
}

impl Grant {
    /// The values travel packed, as a message.
    const PACKED: Self = Self { offset: 0, len: 0, origin: 0 };

    fn of(window: &Incoming, memory: &SharedMemory) -> Self {
        let View { bytes, origin } = window.view();
        let grant = |offset| Self { offset, len: bytes.len(), origin };
        memory.offset_of(window.buffer()).map_or(Self::PACKED, grant)
    }
}

/// A round whose grants are out.
struct Open<'a> {
    round: Round<'a>,
    /// After a failure it is leaked, as a client may still be reading it.
    window: ManuallyDrop<Option<Incoming>>,
}

/// `apart` says whether the file is read on a second thread.
pub(in crate::transfer) fn read<'a>(
    router: Router<'a>,
    memory: &SharedMemory,
    gets: &[Placed<'_>],
    apart: bool,
) -> Result<Status> {
    let (host, io) = (Host { router }, router.io);
    let load = |(round, mut window): (Round<'a>, Option<Incoming>)| {
        let status = window.iter_mut().try_for_each(|window| window.read(io));
        (round, window.filter(|_| status.is_ok()), status)
    };
    let mut jobs = host.router.plan.rounds().map(|round| {
        let is_shared = host.others(&round.here).next().is_some();
        let buffer = |len| if is_shared { host.buffer(len) } else { Buffer::new(len) };
        let window = (!round.here.is_empty())
            .then(|| Incoming::within(&round.here, io.tuning.call_cost, buffer));
        (round, window)
    });
    pipeline::run(apart, load, |loading| {
        let (mut open, mut status, mut picked) = (VecDeque::new(), Ok(()), None);
        jobs.by_ref().take(apart.into()).for_each(|job| loading.begin(job));
        loop {
            while open.len() < 2 {
                jobs.by_ref().take((!apart).into()).for_each(|job| loading.begin(job));
                let Some((round, window, loaded)) = loading.finish() else { break };
                jobs.by_ref().take(apart.into()).for_each(|job| loading.begin(job));
                status = status.and(loaded);
                open.push_back(host.offer(memory, round, window)?);
            }
            let next = open.pop_front();
            next.iter().try_for_each(|next| host.pick(memory, next, gets))?;
            if let Some(Open { round, window }) = std::mem::replace(&mut picked, next) {
                host.receive(host.others(&round.here).map(|pieces| (pieces[0].peer, 0)))?;
                drop(ManuallyDrop::into_inner(window));
            }
            if picked.is_none() {
                return Ok(status);
            }
        }
    })
}

impl Host<'_> {
    /// If the window could not be read, zeros keep the other ranks in step.
    fn offer<'a>(
        &self,
        memory: &SharedMemory,
        round: Round<'a>,
        window: Option<Incoming>,
    ) -> Result<Open<'a>> {
        let grant = window.as_ref().map_or(Grant::PACKED, |window| Grant::of(window, memory));
        let window = ManuallyDrop::new(window);
        let granted =
            |pieces: &[Piece<'_>]| Message { peer: pieces[0].peer, data: bytes_of(&grant).into() };
        self.post(self.others(&round.here).map(granted).collect())?;
        let message = |pieces: &[Piece<'_>]| {
            let mut data = Buffer::new(packed_len(pieces));
            let mut free = &mut *data;
            match &*window {
                Some(window) => pieces
                    .iter()
                    .for_each(|it| window.view().pick(it.footprint, it.values.clone(), &mut free)),
                None => free.fill(0),
            }
            Message { peer: pieces[0].peer, data }
        };
        self.post(
            self.others(&round.here).filter(|_| grant == Grant::PACKED).map(message).collect(),
        )?;
        Ok(Open { round, window })
    }

    /// For each aggregator that has some of `away`, its window, or `None` if the values travel packed.
    ///
    /// # Safety
    /// Each view is dropped before this rank replies to its aggregator.
    unsafe fn receive_grants<'m>(
        &self,
        memory: &'m SharedMemory,
        away: &[Piece<'_>],
    ) -> Result<Vec<Option<View<'m>>>> {
        let grants = self.receive(by_peer(away).map(|it| (it[0].peer, size_of::<Grant>())))?;
        let view = |(bytes, pieces): (Buffer, &[Piece<'_>])| {
            let grant: Grant = pod_read_unaligned(&bytes);
            let start = memory.address(grant.offset, grant.len);
            let start = start.ok_or_else(|| garbled(self.router.session, pieces[0].peer))?;
            // SAFETY: the aggregator leaves the window as it is until the reply.
            let bytes = unsafe { std::slice::from_raw_parts(start, grant.len) };
            Ok((grant != Grant::PACKED).then_some(View { bytes, origin: grant.origin }))
        };
        grants.into_iter().zip(by_peer(away)).map(view).collect()
    }

    /// Does this rank's part as a client, of the others and of itself.
    fn pick(
        &self,
        memory: &SharedMemory,
        Open { round, window }: &Open<'_>,
        gets: &[Placed<'_>],
    ) -> Result<()> {
        enum Source<'s> {
            Window(&'s View<'s>),
            Message(&'s [u8]),
        }
        // SAFETY: the views are dropped before the replies go.
        let views = unsafe { self.receive_grants(memory, &round.away) }?;
        let granted = || by_peer(&round.away).zip(&views);
        let packed = granted().filter(|(_, view)| view.is_none());
        let messages =
            self.receive(packed.map(|(pieces, _)| (pieces[0].peer, packed_len(pieces))))?;
        let (own, mut messages) = (window.as_ref().map(Incoming::view), messages.iter());

        let own_pieces = round.here.iter().filter(|piece| piece.peer == self.rank());
        let mut jobs = Vec::from_iter(
            own_pieces.filter_map(|piece| Some((piece, Source::Window(own.as_ref()?)))),
        );
        for (pieces, view) in granted() {
            let mut rest = view.is_none().then(|| messages.next()).flatten().map(|it| &**it);
            for piece in pieces {
                let packed = rest.as_mut().and_then(|rest| rest.split_off(..piece.len()));
                jobs.extend(
                    view.as_ref()
                        .map(Source::Window)
                        .or(packed.map(Source::Message))
                        .map(|it| (piece, it)),
                );
            }
        }
        let io = self.router.io;
        let effort = (io.threads, jobs.iter().map(|(piece, _)| piece.len() as u64).sum());
        let _infallible = io.stats.conversion.time(|| {
            // SAFETY: each piece is given out once.
            workers::for_each(effort, jobs.into_iter(), |(piece, source)| unsafe {
                match source {
                    Source::Window(view) => view.unpack(piece, &gets[piece.request]),
                    Source::Message(packed) => {
                        gets[piece.request].unpack(piece.values.clone(), packed)
                    }
                }
                Ok(())
            })
        });
        drop(views);
        self.post(
            by_peer(&round.away)
                .map(|it| Message { peer: it[0].peer, data: Buffer::default() })
                .collect(),
        )
    }
}
