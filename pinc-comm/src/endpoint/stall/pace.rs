//! How often ranks ask each other about their waits.

use std::time::Duration;

/// With more ranks on a core, questions at the usual pace would crowd out the work they ask about.
const RANKS_A_CORE: usize = 32;

/// By how many times its usual length each interval is extended.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::endpoint) struct Pace(u32);

impl Pace {
    pub(in crate::endpoint) fn with_ranks_a_core(ranks: usize) -> Self {
        Self((ranks.saturating_sub(1) / RANKS_A_CORE) as u32)
    }

    fn stretch(self, millis: u64) -> Duration {
        Duration::from_millis(millis) * (1 + self.0)
    }

    /// The intervals double from this one, up to the next.
    pub(super) fn first_question(self) -> Duration {
        (self.stretch(20) * (1 + self.0)).min(self.longest_interval())
    }

    pub(super) fn longest_interval(self) -> Duration {
        self.stretch(500)
    }

    /// An older answer comes from a rank that has since frozen, or been cut off.
    pub(in crate::endpoint) fn answer_life(self) -> Duration {
        3 * self.longest_interval()
    }
}
