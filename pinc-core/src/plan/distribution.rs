//! One rank's part in a two-phase transfer. It has up to three roles:
//!
//! ```text
//! client ── within the host ──> relay ── over the network ──> aggregator
//! ```
//!
//! A *relay* combines what the ranks of its host have for one aggregator, which then hears from
//! each host and not from each rank (Kang et al., "Improving MPI Collective I/O for High Volume
//! Non-Contiguous Requests With Intra-Node Aggregation", 2020). Reads go the other way.

use pinc_comm::internal::Reader;

use super::{Direction, Domain, Domains, Footprint, Lane, Piece, Sweep, Tuning};
use super::{decode_shares, encode_shares};

/// A client's description of what it has in an aggregator's domain.
#[derive(Debug)]
pub(crate) struct Letter {
    pub(crate) client: usize,
    pub(crate) aggregator: usize,
    pub(crate) text: Vec<u8>,
}

/// What one client has for one aggregator in one round.
#[derive(Debug)]
pub(crate) struct Leg<'a> {
    pub(crate) client: usize,
    pub(crate) aggregator: usize,
    pub(crate) pieces: &'a [Piece<'a>],
    pub(crate) len: usize,
}

#[derive(Debug)]
struct Foreign {
    client: usize,
    aggregator: usize,
    footprints: Vec<Footprint>,
}

#[derive(Debug)]
pub(crate) struct Distribution<'a> {
    pub(crate) domains: Domains,
    tuning: &'a Tuning,
    direction: Direction,
    rank: usize,
    /// This rank's requests in each aggregator's domain, by aggregator.
    own: Vec<Lane<'a>>,
    /// What other ranks have in this one's domain, and what passes through it.
    served: Vec<Foreign>,
    relayed: Vec<Foreign>,
}

/// A rank's pieces of one round, in each of its roles.
#[derive(Debug)]
pub(crate) struct Round<'a> {
    /// For other aggregators.
    away: Vec<Piece<'a>>,
    passing: Vec<Piece<'a>>,
    /// All in this rank's windows, by rank and then by request: the order of precedence.
    pub(crate) here: Vec<Piece<'a>>,
}

impl<'a> Distribution<'a> {
    /// What lies outside the `domains` is left out.
    pub(crate) fn new(
        (tuning, rank): (&'a Tuning, usize),
        direction: Direction,
        domains: Domains,
        footprints: Vec<&'a Footprint>,
    ) -> Self {
        let mut own = Vec::new();
        for (request, footprint) in footprints.into_iter().enumerate() {
            for index in domains.owners(footprint.bytes()) {
                let mut domain = domains.domain(index);
                if domain.seek(footprint, direction).is_some() {
                    own.push(Lane { peer: tuning.aggregators[index], request, footprint, domain });
                }
            }
        }
        own.sort_by_key(|lane| lane.peer);
        Self { domains, tuning, direction, rank, own, served: Vec::new(), relayed: Vec::new() }
    }

    /// The bytes that `rank` aggregates.
    pub(crate) fn domain_of(&self, rank: usize) -> Domain {
        let place = self.tuning.aggregators.binary_search(&rank);
        place.map(|at| self.domains.domain(at)).unwrap_or_default()
    }

    /// For each other aggregator that this rank has data for.
    pub(crate) fn letters(&self) -> Vec<Letter> {
        let share = |lane: &Lane<'a>| {
            (lane.footprint, lane.domain.clone().values(lane.footprint, self.direction))
        };
        let letter = |lanes: &[Lane<'a>]| Letter {
            client: self.rank,
            aggregator: lanes[0].peer,
            text: encode_shares(lanes.iter().map(share)),
        };
        let by_aggregator = self.own.chunk_by(|a, b| a.peer == b.peer);
        by_aggregator.filter(|lanes| lanes[0].peer != self.rank).map(letter).collect()
    }

    /// Takes note of a letter that ends here or passes through. `None` if it is malformed.
    pub(crate) fn note(&mut self, &Letter { client, aggregator, ref text }: &Letter) -> Option<()> {
        if client != self.rank {
            let list = if aggregator == self.rank { &mut self.served } else { &mut self.relayed };
            list.push(Foreign {
                client,
                aggregator,
                footprints: decode_shares(&mut Reader(text))?,
            });
        }
        Some(())
    }

    fn lanes<'b>(&self, peer: usize, foreign: &'b Foreign) -> impl Iterator<Item = Lane<'b>> {
        let domain = self.domain_of(foreign.aggregator);
        let lane =
            move |(request, footprint)| Lane { peer, request, footprint, domain: domain.clone() };
        foreign.footprints.iter().enumerate().map(lane)
    }

    pub(crate) fn rounds(&self) -> impl Iterator<Item = Round<'_>> {
        let (mut here, away): (Vec<_>, _) =
            self.own.iter().cloned().partition(|it| it.peer == self.rank);
        here.extend(self.served.iter().flat_map(|it| self.lanes(it.client, it)));
        here.sort_by_key(|lane| lane.peer);
        let passing = self.relayed.iter().enumerate().flat_map(|(at, it)| self.lanes(at, it));
        let mut sweeps =
            [away, passing.collect(), here].map(|it| Sweep::new(&self.domains, self.direction, it));
        (0..self.domains.rounds()).map(move |round| {
            let [away, passing, here] = sweeps.each_mut().map(|sweep| sweep.round(round));
            Round { away, passing, here }
        })
    }

    /// This rank's legs of a round, in an order that all ranks share. It passes on those of others
    /// only if the round is `relayed`.
    pub(crate) fn legs<'b>(&self, round: &'b Round<'b>, relayed: bool) -> Vec<Leg<'b>> {
        let mut legs = Vec::new();
        let mut add = |pieces: &'b [Piece<'b>], ends: &dyn Fn(usize) -> (usize, usize)| {
            for pieces in pieces.chunk_by(|a, b| a.peer == b.peer) {
                let ((client, aggregator), len) =
                    (ends(pieces[0].peer), pieces.iter().map(Piece::len).sum());
                legs.push(Leg { client, aggregator, pieces, len });
            }
        };
        add(&round.away, &|aggregator| (self.rank, aggregator));
        add(&round.here, &|client| (client, self.rank));
        if relayed {
            add(&round.passing, &|at| (self.relayed[at].client, self.relayed[at].aggregator));
        }
        legs.sort_by_key(|leg| (leg.client, leg.aggregator));
        legs
    }
}

impl Round<'_> {
    /// The most bytes that `rank` sends and receives in one exchange, if it does the round at once.
    pub(crate) fn load(&self, rank: usize) -> u64 {
        let foreign = self.here.iter().filter(|piece| piece.peer != rank);
        foreign.chain(&self.away).chain(&self.passing).map(Piece::len).sum::<usize>() as u64
    }
}
