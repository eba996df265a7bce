//! When large writes start for the disk, and when they leave the page cache.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// Shorter writes are left in the cache, where their neighbours may join them.
const LARGE: u64 = 128 << 10;
/// Once a rank has written this much, the cache is unlikely to hold the file until the end.
const CACHED_BYTES: u64 = 1 << 30;
/// Once a rank has written this much that is bound for the disk, it reuses its pages of the cache.
/// Filling ever new pages halves the pace.
const KEPT_BYTES: u64 = 256 << 20;
/// A write is taken to be on the disk after this many more. If it is not, it stays in the cache.
const IN_FLIGHT: usize = 64;

#[derive(Debug, Default)]
pub(super) struct WriteBack {
    expects_sync: AtomicBool,
    in_flight: Mutex<VecDeque<Range<u64>>>,
}

impl WriteBack {
    pub(super) fn expect_sync(&self) {
        self.expects_sync.store(true, Relaxed);
    }

    /// Whether a write of `len` bytes, after `written` others, should start for the disk at once.
    #[inline]
    pub(super) fn is_due(&self, len: u64, written: u64) -> bool {
        len >= LARGE && (written >= CACHED_BYTES || self.expects_sync.load(Relaxed))
    }

    /// Notes a write that has started, and gives an earlier one that may now leave the cache.
    pub(super) fn retire(&self, started: Range<u64>, written: u64) -> Option<Range<u64>> {
        if written < KEPT_BYTES || !self.expects_sync.load(Relaxed) {
            return None;
        }
        let mut in_flight = self.in_flight.lock().unwrap_or_else(PoisonError::into_inner);
        in_flight.push_back(started);
        if in_flight.len() > IN_FLIGHT { in_flight.pop_front() } else { None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_long_output_that_will_be_synced_leaves_the_cache() {
        let first_to_leave = |write_back: &WriteBack| {
            let mut writes = (0..2048).map(|it| it << 20..(it + 1) << 20);
            writes.find_map(|it| Some((write_back.retire(it.clone(), it.start)?.start, it.start)))
        };
        let write_back = WriteBack::default();
        assert!(!write_back.is_due(LARGE, 0) && write_back.is_due(LARGE, CACHED_BYTES));
        assert_eq!(first_to_leave(&write_back), None);
        write_back.expect_sync();
        assert!(write_back.is_due(LARGE, 0) && !write_back.is_due(LARGE - 1, 0));
        assert_eq!(first_to_leave(&write_back), Some((256 << 20, 320 << 20)));
    }
}
