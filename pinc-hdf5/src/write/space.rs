//! Which parts of a file are free.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Debug)]
pub(super) struct Space {
    end: u64,
    /// The start and the end of each hole.
    holes: BTreeMap<u64, u64>,
    /// The length and the start of each.
    by_length: BTreeSet<(u64, u64)>,
    /// What is free after the next commit.
    retired: Vec<Range<u64>>,
}

impl Space {
    pub(super) fn new(end: u64) -> Self {
        Self { end, holes: BTreeMap::new(), by_length: BTreeSet::new(), retired: Vec::new() }
    }

    pub(super) fn end(&self) -> u64 {
        self.end
    }

    /// Takes the smallest hole that fits, which keeps the large ones for the metadata.
    pub(super) fn allocate(&mut self, len: u64) -> u64 {
        let Some(&(_, start)) = self.by_length.range((len, 0)..).next() else {
            return self.extend(len);
        };
        let end = self.remove(start);
        self.free(start + len..end);
        start
    }

    pub(super) fn extend(&mut self, len: u64) -> u64 {
        let start = self.end;
        self.end = start.saturating_add(len);
        start
    }

    /// Gives the end of the hole at `start`, or `start` if there is none.
    fn remove(&mut self, start: u64) -> u64 {
        let end = self.holes.remove(&start).unwrap_or(start);
        self.by_length.remove(&(end - start, start));
        end
    }

    pub(super) fn free(&mut self, Range { mut start, end }: Range<u64>) {
        if start == end {
            return;
        }
        let end = self.remove(end);
        if let Some((&before, _)) =
            self.holes.range(..start).next_back().filter(|it| *it.1 == start)
        {
            self.remove(before);
            start = before;
        }
        self.holes.insert(start, end);
        self.by_length.insert((end - start, start));
    }

    /// Gives up a hole at the end, as far as it lies above `floor`.
    pub(super) fn trim(&mut self, floor: u64) {
        if let Some((&start, _)) = self.holes.last_key_value().filter(|it| *it.1 == self.end) {
            self.remove(start);
            self.end = start.max(floor);
            self.free(start..self.end);
        }
    }

    pub(super) fn retire(&mut self, addresses: Range<u64>) {
        self.retired.push(addresses);
    }

    pub(super) fn free_retired(&mut self) {
        std::mem::take(&mut self.retired).into_iter().for_each(|it| self.free(it));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retired_space_is_used_only_after_a_commit_and_neighbours_merge() {
        let mut space = Space::new(0);
        assert_eq!([10, 20, 30].map(|len| space.allocate(len)), [0, 10, 30]);
        space.retire(10..30);
        space.free(0..10);
        assert_eq!(space.allocate(25), 60);
        space.free_retired();
        assert_eq!([25, 6, 5].map(|len| space.allocate(len)), [0, 85, 25]);
    }
}
