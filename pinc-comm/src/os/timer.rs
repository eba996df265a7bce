//! How long a wait has lasted, less the time in which the job was suspended.

use std::time::{Duration, Instant};

/// A thread that wakes this much later than it meant to was stopped. That is no peer's fault.
const OVERSLEPT: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Timer(Instant);

impl Timer {
    pub(crate) fn start() -> Self {
        Self(Instant::now())
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.0.elapsed()
    }

    /// Goes back to `due`, when this thread meant to look next, if it has overslept that.
    pub(crate) fn wake(&mut self, due: Duration) {
        let late = self.elapsed().saturating_sub(due);
        if late > OVERSLEPT {
            self.0 += late;
        }
    }

    /// Runs `sleep`, which lasts at most `limit`.
    pub(crate) fn sleep<T>(&mut self, limit: Duration, sleep: impl FnOnce(Duration) -> T) -> T {
        let (due, result) = (self.elapsed() + limit, sleep(limit));
        self.wake(due);
        result
    }
}
