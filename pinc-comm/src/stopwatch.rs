//! Measures where time goes, for the log and for the profile. Until that is asked for, no clock is read.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

/// The clock that all stopwatches of the process read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// It is exact to the nanosecond.
    Fine = 1,
    /// It moves only every few milliseconds, and is several times as cheap. Most short intervals then
    /// count as 0 and a few as a whole tick, so their sum is still right.
    Coarse,
}

/// 0 while there is none.
static CLOCK: AtomicU8 = AtomicU8::new(0);

impl Clock {
    /// The one in use.
    #[inline]
    pub fn current() -> Option<Self> {
        match CLOCK.load(Relaxed) {
            0 => None,
            1 => Some(Self::Fine),
            _ => Some(Self::Coarse),
        }
    }

    /// Has all stopwatches use it from now on.
    pub fn choose(self) {
        CLOCK.store(self as u8, Relaxed);
    }

    /// In nanoseconds. Both clocks count from the same moment.
    #[inline]
    pub fn now(self) -> u64 {
        let id =
            if self == Self::Fine { libc::CLOCK_MONOTONIC } else { libc::CLOCK_MONOTONIC_COARSE };
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // rustix would look for the vDSO itself, which crashes under Valgrind.
        // SAFETY: `time` has room for the result.
        unsafe { libc::clock_gettime(id, &mut time) };
        time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
    }
}

/// When this process began its first job: by the calendar, and by a [`Clock`].
pub fn first_start() -> (SystemTime, u64) {
    static START: OnceLock<(SystemTime, u64)> = OnceLock::new();
    *START.get_or_init(|| (SystemTime::now(), Clock::Fine.now()))
}

/// Adds up the time of any threads.
#[derive(Debug, Default)]
pub struct Stopwatch(AtomicU64);

impl Stopwatch {
    /// Runs `work`, and adds its time.
    #[inline]
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Clock::current().map(|clock| (clock, clock.now()));
        let result = work();
        if let Some(elapsed @ 1..) = started.map(|(clock, started)| clock.now() - started) {
            self.0.fetch_add(elapsed, Relaxed);
        }
        result
    }

    /// The sum so far.
    #[inline]
    pub fn nanoseconds(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// The time that a rank has spent with others.
#[derive(Debug, Default)]
pub struct CommTimes {
    /// In small collectives, which mostly wait for the last rank.
    pub waiting: Stopwatch,
    /// Sending and receiving data.
    pub exchange: Stopwatch,
}
