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

use super::{Cursor, Direction, Domain, Domains, Footprint, Piece, Sweep, Tuning};
use super::{decode_shares, encode_shares};

/// The most bytes that an aggregator spends on expanding the short runs of other ranks.
const EXPANSION_BUDGET: usize = 12 << 20;

/// A client's description of what it has in an aggregator's domain.
#[derive(Debug)]
pub(crate) struct Description {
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
struct RemoteShare {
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
    own: Vec<Cursor<'a>>,
    /// What other ranks have in this one's domain, and what passes through it.
    served: Vec<RemoteShare>,
    relayed: Vec<RemoteShare>,
    /// What is left of [`EXPANSION_BUDGET`].
    expansion_budget: usize,
}

/// A rank's pieces of one round, in each of its roles.
#[derive(Debug)]
pub(crate) struct Round<'a> {
    /// For other aggregators.
    pub(crate) away: Vec<Piece<'a>>,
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
                    own.push(Cursor {
                        peer: tuning.aggregators[index],
                        request,
                        footprint,
                        domain,
                    });
                }
            }
        }
        own.sort_by_key(|cursor| cursor.peer);
        Self {
            domains,
            tuning,
            direction,
            rank,
            own,
            served: Vec::new(),
            relayed: Vec::new(),
            expansion_budget: EXPANSION_BUDGET,
        }
    }

    /// The bytes that `rank` aggregates.
    pub(crate) fn domain_of(&self, rank: usize) -> Domain {
        let place = self.tuning.aggregators.binary_search(&rank);
        place.map(|at| self.domains.domain(at)).unwrap_or_default()
    }

    /// For each other aggregator that this rank has data for.
    pub(crate) fn descriptions(&self) -> Vec<Description> {
        let share = |cursor: &Cursor<'a>| {
            (cursor.footprint, cursor.domain.clone().values(cursor.footprint, self.direction))
        };
        let description = |cursors: &[Cursor<'a>]| Description {
            client: self.rank,
            aggregator: cursors[0].peer,
            text: encode_shares(cursors.iter().map(share)),
        };
        let by_aggregator = self.own.chunk_by(|a, b| a.peer == b.peer);
        by_aggregator.filter(|cursors| cursors[0].peer != self.rank).map(description).collect()
    }

    /// Takes note of a description that ends here or passes through. `None` if it is malformed.
    pub(crate) fn note(
        &mut self,
        &Description { client, aggregator, ref text }: &Description,
    ) -> Option<()> {
        if client != self.rank {
            let list = if aggregator == self.rank { &mut self.served } else { &mut self.relayed };
            let budget = if aggregator == self.rank { &mut self.expansion_budget } else { &mut 0 };
            let mut footprints = decode_shares(&mut Reader(text), budget)?;
            footprints.shrink_to_fit();
            list.push(RemoteShare { client, aggregator, footprints });
        }
        Some(())
    }

    fn cursors<'b>(
        &self,
        peer: usize,
        remote: &'b RemoteShare,
    ) -> impl Iterator<Item = Cursor<'b>> {
        let domain = self.domain_of(remote.aggregator);
        let cursor =
            move |(request, footprint)| Cursor { peer, request, footprint, domain: domain.clone() };
        remote.footprints.iter().enumerate().map(cursor)
    }

    pub(crate) fn rounds(&self) -> impl Iterator<Item = Round<'_>> {
        let (mut here, away): (Vec<_>, _) =
            self.own.iter().cloned().partition(|it| it.peer == self.rank);
        here.extend(self.served.iter().flat_map(|it| self.cursors(it.client, it)));
        here.sort_by_key(|cursor| cursor.peer);
        let passing = self.relayed.iter().enumerate().flat_map(|(at, it)| self.cursors(at, it));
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
        let remote = self.here.iter().filter(|piece| piece.peer != rank);
        remote.chain(&self.away).chain(&self.passing).map(Piece::len).sum::<usize>() as u64
    }
}
