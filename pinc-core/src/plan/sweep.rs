//! Cuts requests into the pieces of each round, as the rounds come up. Its memory is one entry
//! per request, however many rounds there are.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

use super::{Direction, Domain, Domains, Footprint};

/// What one request has in one aggregator's domain.
#[derive(Clone, Debug)]
pub(crate) struct Cursor<'a> {
    /// The rank at the other end.
    pub(crate) peer: usize,
    /// The request's index in its own rank's call.
    pub(crate) request: usize,
    pub(crate) footprint: &'a Footprint,
    /// The part of the domain that is still to come.
    pub(crate) domain: Domain,
}

/// What one request has in one window.
#[derive(Clone, Debug)]
pub(crate) struct Piece<'a> {
    pub(crate) peer: usize,
    pub(crate) request: usize,
    pub(crate) footprint: &'a Footprint,
    pub(crate) values: Range<u64>,
    pub(crate) window: Range<u64>,
}

impl<'a> Piece<'a> {
    /// The pieces of a rank's own footprints, if all lie in one window, and so need no [`Sweep`].
    pub(crate) fn all_in_one(
        window: u64,
        footprints: impl Iterator<Item = &'a Footprint>,
    ) -> Option<SmallVec<[Self; 4]>> {
        let mut pieces = SmallVec::<[Self; 4]>::new();
        for (request, footprint) in footprints.enumerate().filter(|(_, it)| !it.bytes().is_empty())
        {
            let Range { start, end } = footprint.bytes();
            let first = pieces.first().map_or_else(|| start - start % window, |it| it.window.start);
            if start < first || end > first + window {
                return None;
            }
            let (values, window) = (0..footprint.len(), first..first + window);
            pieces.push(Self { peer: 0, request, footprint, values, window });
        }
        Some(pieces)
    }

    /// Its bytes when packed.
    pub(crate) fn len(&self) -> usize {
        self.footprint.packed(self.values.clone()).len()
    }

    pub(crate) fn span(&self) -> Range<u64> {
        self.footprint.span(self.values.clone())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Sweep<'a> {
    domains: &'a Domains,
    direction: Direction,
    cursors: Vec<Cursor<'a>>,
    /// Each cursor under the next round in which it has a piece.
    queue: BinaryHeap<Reverse<(u64, usize)>>,
}

impl<'a> Sweep<'a> {
    /// The pieces of a round come in the order of their `cursors`.
    pub(crate) fn new(
        domains: &'a Domains,
        direction: Direction,
        cursors: Vec<Cursor<'a>>,
    ) -> Self {
        let mut sweep = Self { domains, direction, cursors, queue: BinaryHeap::new() };
        (0..sweep.cursors.len()).for_each(|cursor| sweep.enqueue(cursor));
        sweep
    }

    /// A rank's own footprints, all in one domain.
    pub(crate) fn solo(
        domains: &'a Domains,
        direction: Direction,
        footprints: impl Iterator<Item = &'a Footprint>,
    ) -> Self {
        let cursor = |(request, footprint): (usize, &'a Footprint)| Cursor {
            peer: 0,
            request,
            footprint,
            domain: Domain::all_of(footprint.bytes()),
        };
        Self::new(domains, direction, footprints.enumerate().map(cursor).collect())
    }

    fn enqueue(&mut self, index: usize) {
        let cursor = &mut self.cursors[index];
        if let Some(offset) = cursor.domain.seek(cursor.footprint, self.direction) {
            self.queue.push(Reverse((self.domains.round_at(offset), index)));
        }
    }

    /// The pieces of `round`. Rounds are taken in order.
    pub(crate) fn round(&mut self, round: u64) -> Vec<Piece<'a>> {
        let mut pieces = Vec::new();
        while let Some(&Reverse((_, index))) = self.queue.peek().filter(|next| next.0.0 == round) {
            self.queue.pop();
            let Cursor { peer, request, footprint, domain: Domain { bytes, .. } } =
                &mut self.cursors[index];
            let window = self.domains.window_at(bytes.start);
            let values = footprint.values_in(window.clone(), self.direction);
            bytes.start = window.end;
            pieces.push(Piece { peer: *peer, request: *request, footprint, values, window });
            self.enqueue(index);
        }
        pieces
    }
}

/// The pieces of each round that has any.
impl<'a> Iterator for Sweep<'a> {
    type Item = Vec<Piece<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let &Reverse((round, _)) = self.queue.peek()?;
        Some(self.round(round))
    }
}

/// Whether two ranks have a byte in common, among the pieces of one round.
pub(crate) fn overlap(pieces: &[Piece<'_>]) -> bool {
    if pieces.iter().all(|piece| piece.peer == pieces[0].peer) {
        return false;
    }
    let mut runs = Vec::new();
    for piece in pieces {
        piece.footprint.walk(piece.values.clone(), 0, |strip| {
            runs.extend(strip.runs().map(|run| (run.start, run.end, piece.peer)));
        });
    }
    runs.sort_unstable();
    // Until a clash is found, all runs that reach this far belong to one rank.
    let (mut reach, mut holder) = (0, 0);
    runs.into_iter().any(|(start, end, peer)| {
        let clash = start < reach && peer != holder;
        (reach, holder) = (reach, holder).max((end, peer));
        clash
    })
}
