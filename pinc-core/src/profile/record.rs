//! Adds up the calls on the files of one name, in bounded memory.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::report::{Call, FileUse, Span, Totals};

/// The most spans of one timeline. When it is full, neighbours are merged.
const MOST_SPANS: usize = 2048;
/// The variables of a file that have rows of their own in the report. The cheaper ones share a row.
const MOST_ROWS: usize = 64;

/// A [`Call`], borrowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind<'a> {
    pub(crate) name: &'a str,
    pub(crate) variable: Option<&'a str>,
    pub(crate) is_independent: bool,
    pub(crate) in_background: bool,
}

impl<'a> Kind<'a> {
    /// A call that has no variable.
    pub(crate) fn of(name: &'a str) -> Self {
        Self { name, variable: None, is_independent: false, in_background: false }
    }

    fn borrowing(call: &'a Call) -> Self {
        let Call { name, variable, is_independent, in_background } = call;
        Self {
            name,
            variable: variable.as_deref(),
            is_independent: *is_independent,
            in_background: *in_background,
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub(super) file: FileUse,
    /// The places in `file.calls`.
    places: HashTable<usize>,
    /// That of the last call.
    last: usize,
    /// For each timeline: calls that end within this many nanoseconds share a span.
    grains: [u64; 2],
}

impl Record {
    /// Programs repeat a call, or go through the same calls in each step, so most need no hash.
    #[inline]
    pub(super) fn place(&mut self, kind: Kind<'_>) -> usize {
        let is_it = |&place: &usize| {
            self.file.calls.get(place).is_some_and(|it| Kind::borrowing(&it.0) == kind)
        };
        let near = [self.last, self.last + 1].into_iter().find(is_it);
        self.last = near.unwrap_or_else(|| self.look_up(kind));
        self.last
    }

    fn look_up(&mut self, kind: Kind<'_>) -> usize {
        let (calls, hash) = (&mut self.file.calls, |kind| FixedState::default().hash_one(kind));
        let is_it = |&place: &usize| Kind::borrowing(&calls[place].0) == kind;
        if let Some(&place) = self.places.find(hash(kind), is_it) {
            return place;
        }
        let Kind { name, variable, is_independent, in_background } = kind;
        let call = Call {
            name: name.into(),
            variable: variable.map(Into::into),
            is_independent,
            in_background,
        };
        calls.push((call, Totals::default()));
        let rehash =
            |&place: &usize| FixedState::default().hash_one(Kind::borrowing(&calls[place].0));
        *self.places.insert_unique(hash(kind), calls.len() - 1, rehash).get()
    }

    /// Adds calls of the kind at `place`, which began at `start`.
    #[inline]
    pub(super) fn add(&mut self, place: usize, start: u64, totals: &Totals) {
        let (call, sum) = &mut self.file.calls[place];
        sum.add(totals);
        let (which, len) = (usize::from(call.in_background), totals.times.iter().sum());
        let (spans, grain) = (&mut self.file.timelines[which], &mut self.grains[which]);
        push(
            spans,
            Span { start, end: start + len, longest: (place, len), totals: *totals },
            *grain,
        );
        while spans.len() >= MOST_SPANS {
            *grain = (2 * *grain).max(1 << 16);
            coarsen(spans, *grain);
        }
    }

    /// With a bounded number of rows.
    pub(super) fn finished(&self) -> FileUse {
        let mut order = Vec::from_iter(0..self.file.calls.len());
        order.sort_by_key(|&place| {
            std::cmp::Reverse(self.file.calls[place].1.times.iter().sum::<u64>())
        });
        let (mut short, mut places) = (Self::default(), vec![0; order.len()]);
        for (row, place) in order.into_iter().enumerate() {
            let (call, totals) = &self.file.calls[place];
            let mut kind = Kind::borrowing(call);
            kind.variable =
                kind.variable.map(|name| if row < MOST_ROWS { name } else { "(another)" });
            places[place] = short.place(kind);
            short.file.calls[places[place]].1.add(totals);
        }
        let mut file = FileUse { calls: short.file.calls, ..self.file.clone() };
        file.timelines
            .iter_mut()
            .flatten()
            .for_each(|span| span.longest.0 = places[span.longest.0]);
        file
    }
}

#[inline]
fn push(spans: &mut Vec<Span>, span: Span, grain: u64) {
    match spans.last_mut().filter(|last| span.end <= last.start + grain) {
        Some(last) => {
            (last.start, last.end) = (last.start.min(span.start), last.end.max(span.end));
            last.longest =
                if span.longest.1 > last.longest.1 { span.longest } else { last.longest };
            last.totals.add(&span.totals);
        }
        None => spans.push(span),
    }
}

pub(super) fn coarsen(spans: &mut Vec<Span>, grain: u64) {
    std::mem::take(spans).into_iter().for_each(|span| push(spans, span, grain));
}
