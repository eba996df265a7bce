//! The clock of a rank that waits for the others to start.

use std::fmt::Display;
use std::time::Duration;

use crate::comm::START_UP;
use crate::launch::Launch;
use crate::log::{Level, log};
use crate::os::Timer;
use crate::{Result, interrupt};

pub(super) const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// A wait is logged after this long, or at half its limit.
const WARN_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) struct Deadline {
    pub(super) timer: Timer,
    limit: Duration,
    rank: usize,
    has_warned: bool,
}

impl Deadline {
    pub(super) fn start(launch: &Launch) -> Self {
        Self { timer: Timer::start(), limit: launch.timeout, rank: launch.rank, has_warned: false }
    }

    pub(super) fn remaining(&self) -> Duration {
        self.limit.saturating_sub(self.timer.elapsed())
    }

    pub(super) fn check_interrupt(&self) -> Result<()> {
        interrupt::check(self.timer.elapsed(), self.rank, START_UP)
    }

    /// Says once, in a long wait, what is `missing`.
    pub(super) fn warn<T: Display>(&mut self, missing: impl FnOnce() -> T) {
        let waited = self.timer.elapsed();
        if waited >= WARN_AFTER.min(self.limit / 2)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            log(
                Level::Warn,
                self.rank,
                format_args!("after {waited:.1?} of start-up, {}", missing()),
            );
        }
    }
}
