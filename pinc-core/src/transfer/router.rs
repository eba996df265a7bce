//! Routes the legs of one round between clients and aggregators, by way of their relays.

use std::ops::Range;

use pinc_comm::internal::Session;
use pinc_comm::{Buffer, Expected, Message};

use super::{Io, workers};
use crate::Result;
use crate::plan::{Direction, Distribution, Leg, Piece, Round};

/// Writes the packed values of a piece that this rank sends.
type Produce<'a> = &'a (dyn Fn(&Piece<'_>, &mut [u8]) + Sync);

#[derive(Clone, Copy)]
pub(super) struct Router<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) io: &'a Io,
    pub(super) plan: &'a Distribution<'a>,
    pub(super) direction: Direction,
    pub(super) lockstep: bool,
}

/// The messages that have come, and where in them each leg is.
struct Received {
    messages: Vec<Buffer>,
    places: Vec<Option<(usize, Range<usize>)>>,
}

impl Received {
    fn of(&self, leg: usize) -> Option<&[u8]> {
        self.places[leg].clone().map(|(message, bytes)| &self.messages[message][bytes])
    }
}

/// Each piece of a leg, with its part of `bytes`.
fn split<'a>(
    leg: &'a Leg<'_>,
    mut bytes: &'a mut [u8],
) -> impl Iterator<Item = (&'a Piece<'a>, &'a mut [u8])> {
    leg.pieces.iter().map_while(move |piece| Some((piece, bytes.split_off_mut(..piece.len())?)))
}

impl Router<'_> {
    /// Calls `consume`, in the order of precedence, with each piece whose destination is this rank.
    /// It gets the packed values, or `None` if this rank is also the source. `meanwhile` runs just
    /// before each exchange.
    pub(super) fn route(
        &self,
        round: &Round<'_>,
        produce: Produce<'_>,
        meanwhile: &mut dyn FnMut(),
        mut consume: impl FnMut(&Piece<'_>, Option<&[u8]>),
    ) -> Result<()> {
        let (rank, tuning) = (self.session.world().rank(), &self.io.tuning);
        let relayed = self.lockstep && tuning.has_relays();
        let way = |&Leg { client, aggregator, .. }: &Leg<'_>| {
            let [from, to] = match self.direction {
                Direction::Write => [client, aggregator],
                Direction::Read => [aggregator, client],
            };
            [from, if relayed { tuning.relay(client, aggregator) } else { to }, to]
        };
        for legs in self.steps(&self.plan.legs(round, relayed)) {
            let ways: Vec<_> = legs.iter().map(way).collect();
            let mut received = Received { messages: Vec::new(), places: vec![None; legs.len()] };
            for hop in 0..1 + usize::from(relayed) {
                self.hop(
                    legs,
                    &mut received,
                    |leg| (ways[leg][hop], ways[leg][hop + 1]),
                    produce,
                    meanwhile,
                )?;
            }
            self.io.stats.conversion.time(|| {
                for (at, leg) in legs.iter().enumerate().filter(|(at, _)| ways[*at][2] == rank) {
                    let mut rest = received.of(at);
                    for piece in leg.pieces {
                        consume(piece, rest.as_mut().and_then(|it| it.split_off(..piece.len())));
                    }
                }
            });
        }
        Ok(())
    }

    /// Divides a round into exchanges. Normally it is one, which all ranks make together. If many
    /// ranks overlap, or one feeds many, each rank takes as many legs at a time as fit its budget.
    /// That cannot deadlock, as the first unfinished leg of all is always current at both its ends.
    fn steps<'a, 'b>(&self, legs: &'b [Leg<'a>]) -> Vec<&'b [Leg<'a>]> {
        if self.lockstep {
            return vec![legs];
        }
        let mut load = 0;
        let fits = |last: &Leg<'_>, next: &Leg<'_>| {
            load += last.len;
            let fits = (load + next.len) as u64 <= self.io.tuning.budget();
            load = if fits { load } else { 0 };
            fits
        };
        legs.chunk_by(fits).collect()
    }

    /// Moves each leg between its two `ends`. All that go to the same rank are one message.
    fn hop(
        &self,
        legs: &[Leg<'_>],
        received: &mut Received,
        ends: impl Fn(usize) -> (usize, usize),
        produce: Produce<'_>,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<()> {
        let (rank, io) = (self.session.world().rank(), self.io);
        let (mut leaving, mut coming) = (Vec::new(), Vec::new());
        for (leg, (from, to)) in (0..legs.len()).map(|leg| (leg, ends(leg))) {
            leaving.extend((from == rank && to != rank).then_some((to, leg)));
            coming.extend((to == rank && from != rank).then_some((from, leg)));
        }
        let [leaving, coming] = [&mut leaving, &mut coming].map(|list| {
            list.sort_unstable();
            list.chunk_by(|a, b| a.0 == b.0)
        });
        let len = |bundle: &[(usize, usize)]| bundle.iter().map(|(_, leg)| legs[*leg].len).sum();

        let message = |bundle: &[(usize, usize)]| Message {
            peer: bundle[0].0,
            data: self.session.buffer(bundle[0].0, len(bundle)),
        };
        let mut sends: Vec<_> = leaving.clone().map(message).collect();
        let mut fresh = Vec::new();
        for (bundle, message) in leaving.zip(&mut sends) {
            let mut free = &mut *message.data;
            for &(_, leg) in bundle {
                let room;
                (room, free) = free.split_at_mut(legs[leg].len);
                match received.of(leg) {
                    Some(passing) => room.copy_from_slice(passing),
                    None => fresh.extend(split(&legs[leg], room)),
                }
            }
        }
        let effort = (io.threads, fresh.iter().map(|(_, room)| room.len() as u64).sum());
        let _infallible = io.stats.conversion.time(|| {
            workers::for_each(effort, fresh.into_iter(), |(piece, room)| {
                produce(piece, room);
                Ok(())
            })
        });

        meanwhile();
        let expected = coming.clone().map(|it| Expected { peer: it[0].0, len: len(it) }).collect();
        let arrived = self.session.exchange(sends, expected, self.lockstep)?;
        for (bundle, message) in coming.zip(arrived) {
            let mut start = 0;
            for &(_, leg) in bundle {
                received.places[leg] =
                    Some((received.messages.len(), start..start + legs[leg].len));
                start += legs[leg].len;
            }
            received.messages.push(message);
        }
        Ok(())
    }
}
