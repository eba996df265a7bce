//! Writes between ranks that share memory.
//!
//! A client packs its values into a message, which the aggregator gets with no copy and places in
//! its window. Packing straight into that window would save the placing, but is slower unless both
//! cores share a cache: the window's lines then cross between them twice, and in short runs.

use std::collections::VecDeque;

use pinc_comm::{Buffer, Message};

use super::{Host, by_peer, packed_len};
use crate::Result;
use crate::plan::{Piece, Round};
use crate::transfer::router::Router;
use crate::transfer::window::Outgoing;
use crate::transfer::{Placed, Status, pipeline, workers};

/// `apart` says whether the file is written on a second thread.
pub(in crate::transfer) fn write(
    router: Router<'_>,
    puts: &[Placed<'_>],
    apart: bool,
) -> Result<Status> {
    let host = Host { router };
    let store = |mut window: Outgoing| (window.write(host.router.io, true), window);
    pipeline::run(apart, store, |storing| {
        let (mut rounds, mut status) = (host.router.plan.rounds().enumerate(), Ok(()));
        let mut note = |done: Option<(Status, _)>| {
            done.into_iter().for_each(|(stored, _)| status = status.clone().and(stored));
            status.is_ok()
        };
        let (mut granted, mut sent) = (VecDeque::new(), None);
        loop {
            // The first two rounds need no grant.
            for (number, round) in rounds.by_ref().take(2 - granted.len()) {
                let grant = |pieces: &[Piece<'_>]| Message {
                    peer: pieces[0].peer,
                    data: Buffer::default(),
                };
                host.post(host.others(&round.here).filter(|_| number >= 2).map(grant).collect())?;
                granted.push_back((number, round));
            }
            let next = granted.pop_front();
            if let Some((number, round)) = &next {
                host.receive(
                    by_peer(&round.away).filter(|_| *number >= 2).map(|it| (it[0].peer, 0)),
                )?;
                host.send_values(round, puts)?;
            }
            if let Some((_, round)) = std::mem::replace(&mut sent, next)
                && let Some(window) = host.assemble(&round, puts)?
                && note(storing.finish())
            {
                storing.begin(window);
                note(storing.finished());
            }
            if sent.is_none() {
                note(storing.finish());
                return Ok(status);
            }
        }
    })
}

impl Host<'_> {
    fn send_values(&self, round: &Round<'_>, puts: &[Placed<'_>]) -> Result<()> {
        let message = |pieces: &[Piece<'_>]| Message {
            peer: pieces[0].peer,
            data: self.buffer(packed_len(pieces)),
        };
        let mut sends = Vec::from_iter(by_peer(&round.away).map(message));
        let jobs = by_peer(&round.away).zip(&mut sends).flat_map(|(pieces, message)| {
            let mut free = &mut *message.data;
            pieces.iter().map_while(move |piece| Some((piece, free.split_off_mut(..piece.len())?)))
        });
        let io = self.router.io;
        let _infallible = io.stats.conversion.time(|| {
            workers::for_each(
                (io.threads, packed_len(&round.away) as u64),
                jobs,
                |(piece, room)| {
                    puts[piece.request].pack(piece.values.clone(), room);
                    Ok(())
                },
            )
        });
        self.post(sends)
    }

    /// Waits for the clients, and gives the window that is ready to be written, if there is one.
    fn assemble(&self, round: &Round<'_>, puts: &[Placed<'_>]) -> Result<Option<Outgoing>> {
        let messages =
            self.receive(self.others(&round.here).map(|it| (it[0].peer, packed_len(it))))?;
        let (mut messages, mut window) = (messages.into_iter(), None);
        self.router.io.stats.conversion.time(|| {
            for pieces in by_peer(&round.here) {
                let window = window.get_or_insert_with(|| Outgoing::new(&round.here));
                let message = (pieces[0].peer != self.rank()).then(|| messages.next()).flatten();
                let mut rest = message.as_deref();
                for piece in pieces {
                    match rest.as_mut().and_then(|rest| rest.split_off(..piece.len())) {
                        Some(packed) => window.place(piece.footprint, piece.values.clone(), packed),
                        None => window.pack(piece, &puts[piece.request]),
                    }
                }
            }
        });
        Ok(window)
    }
}
