//! Runs in the caller's order, brought into the file's.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Pattern, Runs, Selected, Selection, Space};
use crate::error::{Result, error};

/// `len` values at index `start` of the variable and at `place` among the caller's values.
#[derive(Clone, Copy, Debug)]
struct Run {
    start: u64,
    len: u64,
    place: u64,
}

/// Values that the caller listed twice. The later ones, at `from`, are transferred; a read then
/// copies them to the earlier ones, at `to`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Echo {
    pub(crate) from: u64,
    pub(crate) to: u64,
    pub(crate) len: u64,
}

/// Where each value, taken in file order, is among the caller's.
#[derive(Debug)]
pub(crate) struct Order {
    pub(crate) places: Pattern,
    pub(crate) echoes: Vec<Echo>,
}

#[derive(Clone, Debug)]
pub(super) struct Sorted {
    indices: Arc<Runs>,
    order: Option<Arc<Order>>,
    pub(super) len: u64,
}

/// Collects runs in the caller's order.
#[derive(Debug, Default)]
pub(super) struct Unsorted {
    runs: Vec<Run>,
    len: u64,
}

impl Unsorted {
    pub(super) fn push(&mut self, start: u64, len: u64) {
        match self.runs.last_mut() {
            Some(last) if last.start + last.len == start => last.len += len,
            _ if len == 0 => {}
            _ => self.runs.push(Run { start, len, place: self.len }),
        }
        self.len = self.len.saturating_add(len);
    }

    pub(super) fn sort(self) -> Sorted {
        let Self { mut runs, len } = self;
        let apart = |runs: &[Run]| runs.is_sorted_by(|a, b| a.start + a.len <= b.start);
        let order = (!apart(&runs)).then(|| {
            let (mut places, mut echoes) = (Runs::default(), Vec::new());
            runs.sort_unstable_by_key(|run| run.start);
            if !apart(&runs) {
                runs = let_the_last_win(std::mem::take(&mut runs), &mut echoes);
            }
            runs.iter().for_each(|run| places.push(run.place, run.len));
            Arc::new(Order { places: Pattern::List(Arc::new(places), 0), echoes })
        });
        let mut indices = Runs::default();
        runs.iter().for_each(|run| indices.push(run.start, run.len));
        Sorted { indices: Arc::new(indices), order, len }
    }
}

/// Gives disjoint runs in file order. Each run, from the last back, claims what is still free.
fn let_the_last_win(mut runs: Vec<Run>, echoes: &mut Vec<Echo>) -> Vec<Run> {
    runs.sort_unstable_by_key(|run| run.place);
    // By their ends, so that a range finds the first claim that reaches past an index.
    let mut claims = BTreeMap::<u64, Run>::new();
    for run in runs.into_iter().rev() {
        let (mut at, end) = (run.start, run.start + run.len);
        while at < end {
            let place = run.place.saturating_add(at - run.start);
            match claims.range(at + 1..).next().map(|(_, claim)| *claim) {
                Some(claim) if claim.start <= at => {
                    let len = end.min(claim.start + claim.len) - at;
                    let from = claim.place.saturating_add(at - claim.start);
                    echoes.push(Echo { from, to: place, len });
                    at += len;
                }
                next => {
                    let len = next.map_or(end, |claim| claim.start.min(end)) - at;
                    claims.insert(at + len, Run { start: at, len, place });
                    at += len;
                }
            }
        }
    }
    claims.into_values().collect()
}

impl Sorted {
    pub(super) fn of_slabs(slabs: &[Selection], space: &Space<'_>) -> Result<Self> {
        let mut unsorted = Unsorted::default();
        for (index, slab) in slabs.iter().enumerate() {
            let spans = slab.spans(space, None);
            let slab = space.lattice(&spans.map_err(|e| e.during(format_args!("slab {index}")))?);
            let runs = slab.run_count();
            let reserved = unsorted.runs.try_reserve(runs as usize);
            reserved
                .map_err(|_| error!(TooLarge, "the {runs} runs of slab {index} exceed memory"))?;
            slab.walk(0..slab.len(), |strip| {
                strip.runs().for_each(|run| unsorted.push(run.start, strip.len));
            });
        }
        Ok(unsorted.sort())
    }

    /// The runs, moved up by `offset` values.
    pub(super) fn select(&self, offset: u64) -> Selected {
        let pattern = Pattern::List(self.indices.clone(), offset);
        Selected {
            pattern,
            order: self.order.clone(),
            len: self.len,
            shape: smallvec::smallvec![self.len],
        }
    }
}
