//! What one rank did with one file, for the log.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use pinc_comm::internal::{Level, log_enabled};

use crate::hints::Strategy;

/// Where time goes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Phase {
    Storage,
    Convert,
    /// Talking to other ranks, and waiting for them.
    Exchange,
}

#[derive(Debug, Default)]
pub(crate) struct Stats {
    pub(super) written: AtomicU64,
    pub(super) read: AtomicU64,
    calls: [AtomicU64; Strategy::ALL.len()],
    nanoseconds: [AtomicU64; 3],
}

impl Stats {
    /// The bytes written, and the bytes read.
    pub(crate) fn bytes(&self) -> (u64, u64) {
        (self.written.load(Relaxed), self.read.load(Relaxed))
    }

    pub(super) fn count(&self, strategy: Strategy) {
        self.calls[strategy as usize].fetch_add(1, Relaxed);
    }

    pub(crate) fn time<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        // The clock is too dear for the smallest calls to read it in vain.
        if !log_enabled(Level::Info) {
            return work();
        }
        let started = Instant::now();
        let result = work();
        self.nanoseconds[phase as usize].fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        result
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (written, read) = self.bytes();
        write!(f, "wrote {written} and read {read} bytes")?;
        for (strategy, calls) in Strategy::ALL.iter().zip(&self.calls) {
            if let calls @ 1.. = calls.load(Relaxed) {
                write!(f, ", {calls} x {}", strategy.name())?;
            }
        }
        let [storage, convert, exchange] =
            self.nanoseconds.each_ref().map(|time| time.load(Relaxed) as f64 / 1e6);
        write!(
            f,
            "; storage {storage:.1} ms, conversion {convert:.1} ms, other ranks {exchange:.1} ms"
        )
    }
}
