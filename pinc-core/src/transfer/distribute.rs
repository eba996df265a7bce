//! Divides the file among the aggregators, and tells each what the ranks have in its domain.

use pinc_comm::internal::{Reader, Session};
use pinc_comm::{Expected, Message};

use super::{Io, Phase, garbled};
use crate::Result;
use crate::plan::{Activity, Direction, Domains, Footprint, Lane, Piece, Summary, Sweep};
use crate::plan::{decode_shares, encode_shares, overlap};

/// One rank's part of a plan.
#[derive(Debug)]
pub(super) struct Distribution<'a> {
    pub(super) domains: Domains,
    direction: Direction,
    rank: usize,
    /// This rank's requests in each aggregator's domain, by aggregator.
    own: Vec<Lane<'a>>,
    /// This rank's domain, and what other ranks have in it, by rank.
    pub(super) domain: std::ops::Range<u64>,
    others: Vec<(usize, Vec<Footprint>)>,
}

/// What only the whole plan shows.
#[derive(Debug)]
pub(super) struct Survey {
    /// It was asked, and no two ranks have a byte in common.
    pub(super) disjoint: bool,
    /// Every rank can do each of its rounds in one step, within the budget.
    pub(super) lockstep: bool,
}

impl<'a> Distribution<'a> {
    pub(super) fn new(
        session: &Session<'_>,
        io: &Io,
        direction: Direction,
        all: &Summary,
        own: Vec<&'a Footprint>,
    ) -> Result<Self> {
        let (window, aggregators) =
            (io.tuning.window_for(all.extent()), io.tuning.aggregators.len());
        let domains = if all.is_dense() || all.extent().end - all.extent().start <= window {
            Domains::dense(all.extent(), window, aggregators)
        } else {
            let mut activity = Activity::new(all.extent(), window);
            own.iter().for_each(|footprint| activity.mark(footprint));
            let or = |into: &mut [u8], other: &[u8]| {
                into.iter_mut().zip(other).for_each(|(a, b)| *a |= b)
            };
            io.stats.time(Phase::Exchange, || session.allreduce_slices(&mut activity.bits, &or))?;
            activity.deal(aggregators)
        };
        Self::over(session, io, direction, domains, own)
    }

    /// With domains that are already agreed on. What lies outside them is left out.
    pub(super) fn over(
        session: &Session<'_>,
        io: &Io,
        direction: Direction,
        domains: Domains,
        footprints: Vec<&'a Footprint>,
    ) -> Result<Self> {
        let (rank, aggregators) = (session.world().rank(), &io.tuning.aggregators);
        let mut own = Vec::new();
        for (request, footprint) in footprints.into_iter().enumerate() {
            for index in domains.owners(footprint.bytes()) {
                let bytes = domains.domain(index);
                if footprint.first_in(bytes.clone(), direction).is_some() {
                    own.push(Lane { peer: aggregators[index], request, footprint, bytes });
                }
            }
        }
        own.sort_by_key(|lane| lane.peer);

        let share = |lane: &Lane<'a>| {
            (lane.footprint, lane.footprint.values_in(lane.bytes.clone(), direction))
        };
        let remote = own.chunk_by(|a, b| a.peer == b.peer).filter(|lanes| lanes[0].peer != rank);
        let sends = remote.map(|lanes| Message {
            peer: lanes[0].peer,
            data: encode_shares(lanes.iter().map(share)).into(),
        });
        let sends = sends.collect();
        let others = io.stats.time(Phase::Exchange, || swap_shares(session, sends))?;
        let domain = aggregators.binary_search(&rank).map_or(0..0, |index| domains.domain(index));
        Ok(Self { domains, direction, rank, own, domain, others })
    }

    /// This rank's pieces for other aggregators, by aggregator.
    pub(super) fn as_client(&self) -> Sweep<'_> {
        let lanes = self.own.iter().filter(|lane| lane.peer != self.rank).cloned();
        Sweep::new(&self.domains, self.direction, lanes.collect())
    }

    /// All pieces in this rank's domain, by rank and then by request: the order of precedence.
    pub(super) fn as_aggregator(&self) -> Sweep<'_> {
        let mut lanes: Vec<_> =
            self.own.iter().filter(|lane| lane.peer == self.rank).cloned().collect();
        for (peer, footprints) in &self.others {
            lanes.extend(footprints.iter().enumerate().map(|(request, footprint)| Lane {
                peer: *peer,
                request,
                footprint,
                bytes: self.domain.clone(),
            }));
        }
        lanes.sort_by_key(|lane| lane.peer);
        Sweep::new(&self.domains, self.direction, lanes)
    }

    /// Goes through the rounds without data, unless the answers are known anyway.
    pub(super) fn survey(
        &self,
        session: &Session<'_>,
        io: &Io,
        all: &Summary,
        ask_disjoint: bool,
    ) -> Result<Survey> {
        let budget = io.tuning.budget();
        if !ask_disjoint && all.bytes <= budget {
            return Ok(Survey { disjoint: false, lockstep: true });
        }
        let (mut client, mut aggregator) = (self.as_client(), self.as_aggregator());
        let (mut disjoint, mut lockstep) = (ask_disjoint, true);
        for round in 0..self.domains.rounds() {
            let (away, here) = (client.round(round), aggregator.round(round));
            let remote = away.iter().chain(&here).filter(|piece| piece.peer != self.rank);
            lockstep &= remote.map(Piece::len).sum::<usize>() as u64 <= budget;
            disjoint = disjoint && !overlap(&here);
        }
        let own = u8::from(disjoint) | u8::from(lockstep) << 1;
        let both = io.stats.time(Phase::Exchange, || session.allreduce(own, |a, b| a & b))?;
        Ok(Survey { disjoint: both & 1 != 0, lockstep: both & 2 != 0 })
    }
}

/// Lengths go first, and by way of other ranks, so only ranks with data for each other link up.
fn swap_shares(session: &Session<'_>, sends: Vec<Message>) -> Result<Vec<(usize, Vec<Footprint>)>> {
    let mut lens = vec![0; session.world().size()];
    sends.iter().for_each(|send| lens[send.peer] = send.data.len() as u64);
    session.alltoall(&mut lens)?;
    let senders = lens.iter().enumerate().filter(|(_, len)| **len > 0);
    let expected: Vec<_> =
        senders.map(|(peer, &len)| Expected { peer, len: len as usize }).collect();
    let arrived = session.exchange(sends, expected.clone(), true)?;
    let decode = |(Expected { peer, .. }, bytes): (Expected, pinc_comm::Buffer)| {
        Ok((peer, decode_shares(&mut Reader(&bytes)).ok_or_else(|| garbled(session, peer))?))
    };
    expected.into_iter().zip(arrived).map(decode).collect()
}
