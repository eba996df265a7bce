//! What one rank did with one file, for the log and the profile.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pinc_comm::internal::{CommTimes, Stopwatch};

use crate::hints::Strategy;

#[derive(Debug, Default)]
pub(crate) struct Stats {
    pub(super) written: AtomicU64,
    pub(super) read: AtomicU64,
    calls: [AtomicU64; Strategy::ALL.len()],
    pub(crate) storage: Stopwatch,
    pub(crate) conversion: Stopwatch,
    pub(crate) compression: Stopwatch,
}

impl Stats {
    /// The bytes written, and the bytes read.
    pub(crate) fn bytes(&self) -> (u64, u64) {
        (self.written.load(Relaxed), self.read.load(Relaxed))
    }

    pub(super) fn count(&self, strategy: Strategy) {
        self.calls[strategy as usize].fetch_add(1, Relaxed);
    }

    /// For the log.
    pub(crate) fn line(&self, CommTimes { waiting, exchange }: &CommTimes) -> String {
        let (written, read) = self.bytes();
        let mut line = format!("wrote {written} and read {read} bytes");
        for (strategy, calls) in Strategy::ALL.iter().zip(&self.calls) {
            if let calls @ 1.. = calls.load(Relaxed) {
                line += &format!(", {calls} x {}", strategy.name());
            }
        }
        let parts: [&[_]; 3] =
            [&[&self.storage], &[&self.conversion, &self.compression], &[waiting, exchange]];
        let [storage, convert, others] =
            parts.map(|all| all.iter().map(|it| it.nanoseconds() as f64 / 1e6).sum::<f64>());
        format!(
            "{line}; storage {storage:.1} ms, conversion {convert:.1} ms, other ranks {others:.1} ms"
        )
    }
}
