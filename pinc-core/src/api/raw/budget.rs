//! The hint `background`: the memory of the writes that wait for the thread stays within a bound.

use std::collections::VecDeque;
use std::sync::Weak;
use std::sync::mpsc::{self, Receiver, Sender};

use super::transfer::Transfer;
use crate::Result;

/// What a request or a call costs besides its values.
const OVERHEAD: usize = 256;
/// Copies of up to this many bytes are not pooled, since the allocator is as quick.
const UNPOOLED: usize = 4096;
/// This many lists are watched. Any more count as if the program had freed them.
const WATCHED: usize = 16;

/// More spare copies than this take too long to search.
const MOST_SPARE: usize = 2048;

type Bytes = Box<[u8]>;

/// A list that waiting writes use. It costs nothing for as long as the program has it too.
#[derive(Debug)]
struct List {
    /// Dead once the program has freed the list.
    owner: Weak<[u64]>,
    size: usize,
    /// The number of the last call that uses it.
    call: u64,
}

#[derive(Debug)]
pub(super) struct Budget {
    /// 0 if nothing is written in the background.
    pub(super) bound: usize,
    /// The bytes of each call that is not known to be done, their sum, and the number of the first.
    calls: VecDeque<usize>,
    load: usize,
    first_call: u64,
    lists: Vec<List>,
    /// Copies that have been written, the oldest first. New memory costs more than the copying.
    spare: VecDeque<Bytes>,
    spare_size: usize,
    returns: (Sender<Bytes>, Receiver<Bytes>),
}

impl Budget {
    pub(super) fn new(bound: usize) -> Self {
        let (calls, load, first_call, lists, spare, spare_size) = Default::default();
        Self { bound, calls, load, first_call, lists, spare, spare_size, returns: mpsc::channel() }
    }

    /// The bytes of a call, unless they alone are above the bound.
    pub(super) fn weigh(&self, transfers: &[Transfer]) -> Option<usize> {
        let add = |sum: usize, it: &Transfer| sum.saturating_add(it.size() + OVERHEAD);
        Some(transfers.iter().fold(OVERHEAD, add)).filter(|&weight| weight <= self.bound)
    }

    /// Waits until there is room for `weight` bytes. `wait_for` waits until at most so many calls
    /// are unfinished, and gives their number.
    pub(super) fn make_room(&mut self, weight: usize, wait_for: impl Fn(usize) -> usize) {
        let excess = self.lists.len().saturating_sub(WATCHED);
        let mut number = 0..;
        let is_ours =
            |list: &mut List| number.next() < Some(excess) || list.owner.strong_count() == 0;
        for List { size, call, .. } in self.lists.extract_if(.., is_ours) {
            if let Some(place) = call.checked_sub(self.first_call) {
                self.calls[place as usize] += size;
                self.load += size;
            }
        }
        let mut most = usize::MAX;
        loop {
            let done = self.calls.len().saturating_sub(wait_for(most));
            self.load -= self.calls.drain(..done).sum::<usize>();
            self.first_call += done as u64;
            if self.load + weight <= self.bound {
                return;
            }
            most = self.calls.len() - 1;
        }
    }

    /// Copies the values of a call that there is room for, and counts it as unfinished. The result
    /// takes the requests once they are done.
    pub(super) fn admit(
        &mut self,
        weight: usize,
        transfers: &mut [Transfer],
    ) -> Result<impl FnOnce(Vec<Transfer>) + Send + use<>> {
        for copy in self.returns.1.try_iter() {
            self.spare_size += copy.len();
            self.spare.push_back(copy);
        }
        // What is left for spare copies.
        let mut room = self.bound - self.load;
        for transfer in transfers.iter_mut() {
            room -= transfer.size();
            transfer.copy_into(|size| self.take_spare(size, room))?;
        }
        self.trim_spare(room);

        let call = self.first_call + self.calls.len() as u64;
        for decomposition in transfers.iter_mut().filter_map(Transfer::decomposition_mut) {
            let (owner, size) = (decomposition.detach(), decomposition.size());
            match self.lists.iter_mut().rev().take(WATCHED).find(|it| it.owner.ptr_eq(&owner)) {
                Some(known) => known.call = call,
                None => self.lists.push(List { owner, size, call }),
            }
        }
        self.calls.push_back(weight);
        self.load += weight;
        let returns = self.returns.0.clone();
        Ok(move |transfers: Vec<Transfer>| {
            let copies = transfers.into_iter().filter_map(Transfer::into_copy);
            copies.filter(|copy| copy.len() > UNPOOLED).for_each(|copy| _ = returns.send(copy));
        })
    }

    /// A spare copy of this size. If there is none, the others must fit into `room`.
    fn take_spare(&mut self, size: usize, room: usize) -> Option<Bytes> {
        let found =
            (size > UNPOOLED).then(|| self.spare.iter().rposition(|it| it.len() == size))?;
        if found.is_none() {
            self.trim_spare(room);
        }
        self.spare.remove(found?).inspect(|_| self.spare_size -= size)
    }

    fn trim_spare(&mut self, room: usize) {
        while self.spare_size > room || self.spare.len() > MOST_SPARE {
            self.spare_size -= self.spare.pop_front().map_or(0, |copy| copy.len());
        }
    }
}
