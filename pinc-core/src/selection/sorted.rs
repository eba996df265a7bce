//! Runs in the caller's order, brought into the file's.

use std::borrow::Borrow;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::{Pattern, Runs, Selected, Selection, Space};
use crate::{Error, Result, memory};

/// `len` values at index `start` of the variable and at `place` among the caller's values.
#[derive(Clone, Copy, Debug)]
struct Run {
    start: u64,
    len: u64,
    place: u64,
}

impl Run {
    fn end(&self) -> u64 {
        self.start + self.len
    }

    /// The place of the value at `index` of the variable.
    fn place_of(&self, index: u64) -> u64 {
        self.place.saturating_add(index - self.start)
    }
}

/// Values that the caller listed twice. The later ones, at `from`, are transferred; a read then
/// copies them to the earlier ones, at `to`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Duplicate {
    pub(crate) from: u64,
    pub(crate) to: u64,
    pub(crate) len: u64,
}

/// Where each value, taken in file order, is among the caller's.
#[derive(Debug)]
pub(crate) struct Order {
    pub(crate) places: Pattern,
    pub(crate) duplicates: Vec<Duplicate>,
}

#[derive(Clone, Debug)]
pub(crate) struct Sorted {
    indices: Arc<Runs>,
    order: Option<Arc<Order>>,
    pub(super) len: u64,
}

/// Collects runs in the caller's order.
#[derive(Debug, Default)]
pub(crate) struct Unsorted {
    runs: Vec<Run>,
    len: u64,
}

impl Unsorted {
    #[inline]
    pub(super) fn push(&mut self, start: u64, len: u64) -> Result<()> {
        match self.runs.last_mut() {
            Some(last) if last.end() == start => last.len += len,
            _ if len == 0 => {}
            _ => memory::push(&mut self.runs, Run { start, len, place: self.len }, "runs")?,
        }
        self.len = self.len.saturating_add(len);
        Ok(())
    }

    /// Adds all runs of a pattern, or none.
    pub(crate) fn add(&mut self, pattern: &Pattern) -> Result<()> {
        memory::reserve(&mut self.runs, pattern.run_count() as usize, "runs")?;
        pattern.each_run(|start, len| self.push(start, len))
    }

    pub(crate) fn sort(self) -> Result<Sorted> {
        let (Self { mut runs, len }, mut order) = (self, None);
        let apart = |runs: &[Run]| runs.is_sorted_by(|a, b| a.end() <= b.start);
        if !apart(&runs) {
            let mut duplicates = Vec::new();
            runs.sort_unstable_by_key(|run| run.start);
            if !apart(&runs) {
                let winners = let_the_last_win(&runs)?;
                (duplicates, runs) = (duplicates_of(&runs, &winners)?, winners);
            }
            let places = Runs::collect(runs.iter().map(|run| (run.place, run.len)))?;
            order =
                Some(Arc::new(Order { places: Pattern::List(Arc::new(places), 0), duplicates }));
        }
        let indices = Runs::collect(runs.iter().map(|run| (run.start, run.len)))?;
        Ok(Sorted { indices: Arc::new(indices), order, len })
    }
}

/// Makes runs disjoint that are sorted by their starts. Each index goes to the last one listed.
fn let_the_last_win(runs: &[Run]) -> Result<Vec<Run>> {
    // The place and the number of each run that has begun. One that has ended goes once it is on
    // top.
    let mut begun = BinaryHeap::<(u64, usize)>::new();
    let (mut winners, mut at) = (Vec::new(), 0);
    for next in 0..=runs.len() {
        let limit = runs.get(next).map_or(u64::MAX, |run| run.start);
        while let Some(last) = begun.peek().map(|&(_, run)| runs[run]).filter(|_| at < limit) {
            if at < last.end() {
                let (len, place) = (last.end().min(limit) - at, last.place_of(at));
                memory::push(&mut winners, Run { start: at, len, place }, "runs")?;
                at += len;
            }
            if last.end() <= at {
                begun.pop();
            }
        }
        at = limit;
        begun.try_reserve(1).map_err(|_| Error::out_of_memory("the runs that overlap"))?;
        begun.extend(runs.get(next).map(|run| (run.place, next)));
    }
    Ok(winners)
}

/// The parts of `runs` that are not among the `winners`, which cover them all.
fn duplicates_of(runs: &[Run], winners: &[Run]) -> Result<Vec<Duplicate>> {
    let mut duplicates = Vec::<Duplicate>::new();
    for run in runs {
        let first = winners.partition_point(|winner| winner.end() <= run.start);
        for winner in winners[first..].iter().take_while(|winner| winner.start < run.end()) {
            let start = winner.start.max(run.start);
            let (from, to) = (winner.place_of(start), run.place_of(start));
            let len = winner.end().min(run.end()) - start;
            if from != to {
                memory::push(&mut duplicates, Duplicate { from, to, len }, "runs that overlap")?;
            }
        }
    }
    Ok(duplicates)
}

impl Sorted {
    pub(super) fn of_slabs(
        slabs: impl IntoIterator<Item = impl Borrow<Selection>>,
        space: &Space<'_>,
    ) -> Result<Self> {
        let mut unsorted = Unsorted::default();
        for (index, slab) in slabs.into_iter().enumerate() {
            let spans = slab.borrow().spans(space, None);
            let added = spans.and_then(|spans| unsorted.add(&space.pattern(&spans)));
            added.map_err(|error| error.during(format_args!("slab {index}")))?;
        }
        unsorted.sort()
    }

    /// The bytes of memory that it holds once it has been used.
    pub(super) fn size(&self) -> usize {
        let of_order = |order: &Order| order.places.size() + size_of_val(&*order.duplicates);
        self.indices.size() + self.order.as_deref().map_or(0, of_order)
    }

    /// The same runs in an array with more axes. `outer` selects among those before, each index of
    /// which holds the runs' `size`. `inner` selects among the `inner_size` values of those after.
    pub(super) fn spread(
        &self,
        (outer, size): (&Pattern, u64),
        (inner, inner_size): (&Pattern, u64),
    ) -> Result<Self> {
        let (each, own) = (inner.len(), Pattern::List(self.indices.clone(), 0));
        let len = self.len.saturating_mul(outer.len()).saturating_mul(each);
        let parts =
            if each == inner_size { own.run_count() } else { own.len() * inner.run_count() };
        let mut indices = Runs::with_room(parts.saturating_mul(outer.len()) as usize)?;
        for first in (0..outer.len()).map(|item| outer.at(item) * size) {
            own.each_run(|start, len| match each == inner_size {
                true => indices.try_push((first + start) * each, len * each),
                false => (first + start..first + start + len).try_for_each(|cell| {
                    inner.each_run(|at, len| indices.try_push(cell * inner_size + at, len))
                }),
            })?;
        }
        let spread_order = |order: &Order| {
            let (mut places, mut duplicates) = (Runs::default(), Vec::new());
            for first in (0..outer.len()).map(|item| item * self.len) {
                let place = |at: u64| (first + at) * each;
                order.places.each_run(|at, len| places.try_push(place(at), len * each))?;
                for &Duplicate { from, to, len } in &order.duplicates {
                    let duplicate = Duplicate { from: place(from), to: place(to), len: len * each };
                    memory::push(&mut duplicates, duplicate, "runs that overlap")?;
                }
            }
            Ok::<_, Error>(Arc::new(Order {
                places: Pattern::List(Arc::new(places), 0),
                duplicates,
            }))
        };
        let order = self.order.as_deref().map(spread_order).transpose()?;
        Ok(Self { indices: Arc::new(indices), order, len })
    }

    /// The runs, moved up by `offset` values.
    pub(crate) fn select(&self, offset: u64) -> Selected {
        let pattern = Pattern::List(self.indices.clone(), offset);
        Selected {
            pattern,
            order: self.order.clone(),
            len: self.len,
            frame: None,
            shape: smallvec::smallvec![self.len],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_run_wins_and_the_others_copy_it() {
        let mut seed = 7_u64;
        let mut random = |below: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % below
        };
        for _ in 0..2000 {
            let (mut unsorted, mut listed) = (Unsorted::default(), Vec::new());
            for _ in 0..=random(9) {
                let (start, len) = (random(24), random(9));
                unsorted.push(start, len).unwrap();
                listed.extend(start..start + len);
            }
            let Selected { pattern, order, .. } = unsorted.sort().unwrap().select(0);
            // As a read would, this gives each place the index of its value.
            let mut read = vec![u64::MAX; listed.len()];
            for item in 0..pattern.len() {
                let place = order.as_ref().map_or(item, |order| order.places.at(item)) as usize;
                assert_eq!(listed.iter().rposition(|&it| it == pattern.at(item)), Some(place));
                read[place] = pattern.at(item);
            }
            for &Duplicate { from, to, len } in order.iter().flat_map(|order| &order.duplicates) {
                read.copy_within(from as usize..(from + len) as usize, to as usize);
            }
            assert_eq!(read, listed);
        }
    }
}
