//! Requests that wait to be run, by their ids.

use super::transfer::Transfer;
use crate::error::{Result, ensure};
use crate::memory;

/// The requests of one file.
#[derive(Debug, Default)]
pub struct Queue {
    /// By id, which is also their order. One that is taken leaves a gap for a while.
    entries: Vec<(i32, Option<Transfer>)>,
    len: usize,
    next_id: i32,
}

impl Queue {
    /// The number of requests.
    pub fn count(&self) -> usize {
        self.len
    }

    /// The requests with their ids, in order.
    pub fn iter(&self) -> impl Iterator<Item = (i32, &Transfer)> {
        self.entries.iter().filter_map(|(id, transfer)| Some((*id, transfer.as_ref()?)))
    }

    /// Whether any request writes.
    pub fn has_writes(&self) -> bool {
        self.iter().any(|(_, transfer)| transfer.writes())
    }

    /// Whether the ids are used up.
    pub fn is_full(&self) -> bool {
        self.next_id == i32::MAX
    }

    /// Gives the request's id, which is not negative.
    pub fn push(&mut self, transfer: Transfer) -> Result<i32> {
        ensure!(!self.is_full(), TooLarge, "the request ids are used up");
        let id = self.next_id;
        memory::push(&mut self.entries, (id, Some(transfer)), "requests")?;
        (self.len, self.next_id) = (self.len + 1, id + 1);
        Ok(id)
    }

    fn find(&self, id: i32) -> Option<usize> {
        let found = self.entries.binary_search_by_key(&id, |(id, _)| *id);
        found.ok().filter(|&place| self.entries[place].1.is_some())
    }

    /// Whether a request with this id is waiting.
    pub fn contains(&self, id: i32) -> bool {
        self.find(id).is_some()
    }

    /// Takes the requests with these ids, in that order.
    pub fn take(&mut self, ids: impl ExactSizeIterator<Item = i32>) -> Result<Vec<Transfer>> {
        let mut taken = Vec::new();
        memory::reserve(&mut taken, ids.len(), "requests")?;
        taken.extend(ids.filter_map(|id| self.find(id).and_then(|it| self.entries[it].1.take())));
        self.tidy(self.len - taken.len());
        Ok(taken)
    }

    /// Takes the requests that are `wanted`, in the order in which they were queued.
    pub fn take_if(&mut self, wanted: impl Fn(&Transfer) -> bool) -> Result<Vec<Transfer>> {
        let count = self.entries.iter().flat_map(|(_, it)| it).filter(|it| wanted(it)).count();
        let mut taken = Vec::new();
        if count == self.len {
            // This uses the same memory.
            taken =
                std::mem::take(&mut self.entries).into_iter().filter_map(|(_, it)| it).collect();
        } else {
            memory::reserve(&mut taken, count, "requests")?;
            taken.extend(self.entries.iter_mut().filter_map(|(_, it)| it.take_if(|it| wanted(it))));
        }
        self.tidy(self.len - count);
        Ok(taken)
    }

    fn tidy(&mut self, len: usize) {
        self.len = len;
        if len <= self.entries.len() / 2 {
            self.entries.retain(|(_, transfer)| transfer.is_some());
            self.entries.shrink_to(2 * len);
        }
        // Ids start again only when they are half used up, so that a stale one is found out.
        if len == 0 && self.next_id > i32::MAX / 2 {
            self.next_id = 0;
        }
    }
}
