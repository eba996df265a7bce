//! The hint `background`: collective puts are copied, and written by another thread.
//!
//! That thread has the real file meanwhile, and further puts are checked against a stand-in.
//! Any call that needs more than the definitions first takes the file back.

use std::sync::mpsc::{self, Receiver, Sender};

use pinc_core::internal::{Behind, Failure, Raw};

use super::{Request, Verb, first, run};
use crate::constants::NC_ERANGE;
use crate::fault::{Fault, Result};
use crate::ncmpix::file::File;

#[derive(Debug)]
pub(in crate::ncmpix) struct Background {
    /// The most bytes of copies.
    bound: usize,
    thread: Option<Behind<Raw, Fault>>,
    /// The worst failure that has not been reported.
    status: Result,
    /// Copies that have been written. New memory costs more than the copying.
    spare: Vec<Vec<u8>>,
    returns: (Sender<Vec<u8>>, Receiver<Vec<u8>>),
    /// The bytes of all copies, spare or not.
    held: usize,
}

impl Failure for Fault {
    fn is_grave(&self) -> bool {
        self.code != NC_ERANGE
    }
}

impl Background {
    pub(in crate::ncmpix) fn new(raw: &Raw) -> Self {
        let (bound, returns) = (raw.facts().background as usize, mpsc::channel());
        Self { bound, thread: None, status: Ok(()), spare: Vec::new(), returns, held: 0 }
    }

    pub(super) fn is_off(&self) -> bool {
        self.bound == 0 && self.thread.is_none()
    }

    /// What a call with this `result` reports, which settles all earlier failures.
    pub(in crate::ncmpix) fn merged_with(&mut self, result: Result) -> Result {
        Fault::worse(std::mem::replace(&mut self.status, Ok(())), result)
    }

    /// A spare copy of this size, or else an empty one that may grow to it.
    fn room(&mut self, size: usize) -> Vec<u8> {
        self.spare.extend(self.returns.1.try_iter());
        if let Some(found) = self.spare.iter().rposition(|copy| copy.len() == size) {
            return self.spare.swap_remove(found);
        }
        self.held += size;
        while let Some(unwanted) = self.spare.pop_if(|_| self.held > self.bound) {
            self.held -= unwanted.len();
        }
        Vec::new()
    }
}

impl File {
    /// Waits for all that is being written in the background.
    pub(in crate::ncmpix) fn catch_up(&mut self) {
        if let Some((raw, result)) = self.background.thread.take().map(Behind::finish) {
            self.raw = raw;
            self.background.status = self.background.merged_with(result);
        }
    }

    /// Takes `requests` if they can be written in the background. Each rank decides for itself.
    pub(super) fn hand_over(
        &mut self,
        call: Option<&'static str>,
        requests: &mut Vec<Request>,
    ) -> bool {
        let Self { background, raw, .. } = self;
        let only_puts = || requests.iter().all(|request| request.verb != Verb::Get);
        let suits =
            || call == Some("write") || call == Some("wait") && !requests.is_empty() && only_puts();
        if background.bound == 0 || !suits() {
            return false;
        }
        // A request is more than its values, and a call that has none is not free either.
        let weight = requests
            .iter()
            .fold(256, |sum: usize, it| sum.saturating_add(it.size()).saturating_add(256));
        let Some(rest) = background.bound.checked_sub(weight) else { return false };
        if background.thread.is_none() {
            let stand_in = raw.stand_in();
            background.thread = Behind::start(|| std::mem::replace(raw, stand_in)).ok();
        }
        let Some(thread) = &mut background.thread else { return false };
        if !thread.wait_for(rest) {
            return false;
        }

        let mut pooled = Vec::new();
        for (index, request) in requests.iter_mut().enumerate().filter(|it| it.1.copy.is_empty()) {
            request.copy = background.room(request.size());
            pooled.push(index);
            // SAFETY: C has lent the buffer for at least this call.
            if unsafe { request.memory.move_to(&mut request.copy) }.is_err() {
                // Memory is short, so this is the last of the copies.
                (background.bound, background.spare) = (0, Vec::new());
                return false;
            }
        }
        let (mut requests, returns) = (std::mem::take(requests), background.returns.0.clone());
        let write = move |raw: &mut Raw| {
            let results = run(raw, call, &requests);
            pooled.iter().for_each(|&at| _ = returns.send(std::mem::take(&mut requests[at].copy)));
            results.and_then(first)
        };
        background.thread.as_mut().map(|thread| thread.push(weight, write)).is_some()
    }
}
