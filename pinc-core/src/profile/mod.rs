//! The profile that `PINC_PROFILE` asks for. Each process adds up its own calls, and adds them to the
//! report as it ends.

mod ending;
mod record;
pub mod report;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use pinc_comm::World;
use pinc_comm::internal::{Clock, CommTimes, Level, first_start, log};

pub(crate) use self::record::Kind;
use self::record::{Record, coarsen};
use self::report::{Phase, Process, Times, Totals, since_1970};
use crate::fork::generation;

/// The files of one rank that have entries of their own.
const MOST_FILES: usize = 256;
/// The most spans in one part of the report, for all files.
const MOST_SPANS: usize = 4096;
/// Calls that begin closer together than this many nanoseconds are timed by the coarse clock.
const FREQUENT: u64 = 100_000;
/// The clock is chosen anew after this many calls.
const CALLS_APART: u64 = 64;

/// A rank, and the size of its job.
type Rank = (usize, usize);

#[derive(Debug)]
struct Profile {
    path: PathBuf,
    generation: u64,
    ranks: Mutex<BTreeMap<Rank, Member>>,
}

#[derive(Debug, Default)]
struct Member {
    files: BTreeMap<String, Arc<Shared>>,
    /// The time that the rank's groups spent communicating, and the part of it that went to opening
    /// files.
    comm_times: Option<Arc<CommTimes>>,
    opening: u64,
}

#[derive(Debug, Default)]
struct Shared {
    record: Mutex<Record>,
    /// When the call began that is under way; 0 if none is.
    began: AtomicU64,
}

static PROFILE: OnceLock<Option<Profile>> = OnceLock::new();

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn warn(rank: usize, path: &std::path::Path, error: &std::io::Error) {
    log(Level::Warn, rank, format_args!("no profile is written to {}: {error}", path.display()));
}

/// Whether this process is profiled. The first call sets that up. A forked child never is.
pub(crate) fn is_on(world: &World) -> bool {
    let start = || {
        let path = PathBuf::from(std::env::var_os("PINC_PROFILE").filter(|it| !it.is_empty())?);
        let path = std::path::absolute(&path).unwrap_or(path);
        if world.job_rank() == 0 {
            report::open(&path).inspect_err(|error| warn(0, &path, error)).ok()?;
        }
        Clock::Fine.choose();
        ending::watch(write);
        Some(Profile { path, generation: generation(), ranks: Mutex::default() })
    };
    // A forked child could inherit the `OnceLock` half set, so only a profiled program touches it.
    let is_wanted = PROFILE.get().is_some() || std::env::var_os("PINC_PROFILE").is_some();
    is_wanted && PROFILE.get_or_init(start).as_ref().is_some_and(|it| it.generation == generation())
}

fn write(is_terminated: bool) {
    let Some(Some(profile)) = PROFILE.get() else { return };
    let (ranks, (date, start), now) = (lock(&profile.ranks), first_start(), Clock::Fine.now());
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let (id, elapsed) = ((host, std::process::id()), now - start);
    let mut part =
        Process { id, start: since_1970(date), elapsed, is_terminated, ..Process::default() };
    for (&rank, Member { files, comm_times, opening }) in ranks.iter() {
        let met = comm_times.iter().map(|it| it.waiting.nanoseconds() + it.exchange.nanoseconds());
        part.groups.push((rank, met.sum::<u64>().saturating_sub(*opening)));
        part.files.extend(files.iter().map(|(path, shared)| {
            let began = Some(shared.began.load(Relaxed)).filter(|&it| it > 0);
            let unfinished = began.map(|began| now.saturating_sub(began));
            report::FileUse {
                path: path.clone(),
                rank,
                unfinished,
                ..lock(&shared.record).finished()
            }
        }));
    }
    for grain in (16..62).map(|bits| 1 << bits) {
        if part.files.iter().flat_map(|file| &file.timelines).map(Vec::len).sum::<usize>()
            > MOST_SPANS
        {
            part.files
                .iter_mut()
                .flat_map(|file| &mut file.timelines)
                .for_each(|it| coarsen(it, grain));
        }
    }
    let rank = ranks.keys().map(|(rank, _)| *rank).max().unwrap_or(0);
    report::add(&profile.path, &part).unwrap_or_else(|error| warn(rank, &profile.path, &error));
}

/// Notes the calls on one open file.
#[derive(Debug)]
pub(crate) struct Recorder {
    shared: Arc<Shared>,
    generation: u64,
    /// By [`Clock`], the start of the job.
    epoch: u64,
    /// Whether the background's thread has the file.
    pub(crate) is_lent: AtomicBool,
    /// The calls so far, and when the choice of the clock was last made.
    calls: AtomicU64,
    judged: AtomicU64,
}

/// A call that is under way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Started(Clock, u64);

impl Started {
    #[inline]
    pub(crate) fn now() -> Self {
        let clock = Clock::current().unwrap_or(Clock::Fine);
        Self(clock, clock.now())
    }
}

/// What has been measured during a call.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Measured {
    /// The time of all threads.
    pub(crate) times: Times,
    /// See [`Totals::bytes`] and [`report::FileUse`].
    pub(crate) bytes: [u64; 2],
    pub(crate) stored: [u64; 2],
    pub(crate) records: u64,
}

impl Recorder {
    /// For a file that `world` has opened, or failed to. Its ranks met for `opening` nanoseconds.
    pub(crate) fn new(world: &World, path: &str, opening: u64) -> Option<Self> {
        let profile = PROFILE.get()?.as_ref()?;
        let mut ranks = lock(&profile.ranks);
        let member = ranks.entry((world.job_rank(), world.job_size())).or_default();
        member.comm_times.get_or_insert_with(|| world.comm_times().clone());
        member.opening += opening;
        let has_room = member.files.len() < MOST_FILES || member.files.contains_key(path);
        let shared = member.files.entry(if has_room { path } else { "(other files)" }.into());
        let (is_lent, calls, judged) = Default::default();
        let (generation, epoch) = (profile.generation, first_start().1);
        Some(Self {
            shared: shared.or_default().clone(),
            generation,
            epoch,
            is_lent,
            calls,
            judged,
        })
    }

    #[inline]
    pub(crate) fn begin(&self) -> Started {
        let started = Started::now();
        self.shared.began.store(started.1, Relaxed);
        started
    }

    #[inline]
    pub(crate) fn end(&self, started: Started, kind: Kind<'_>, measured: &Measured) {
        self.shared.began.store(0, Relaxed);
        self.add(started, Kind { in_background: self.is_lent.load(Relaxed), ..kind }, measured);
    }

    /// Runs `wait`, in which the program waits for the background.
    pub(crate) fn blocked<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (started, mut measured) = (Started::now(), Measured::default());
        let result = wait();
        measured.times[Phase::Blocked as usize] = u64::MAX / 2;
        self.add(started, Kind::of("await background"), &measured);
        result
    }

    fn add(&self, Started(clock, start): Started, kind: Kind<'_>, measured: &Measured) {
        if self.generation != generation() {
            return;
        }
        let now = clock.now();
        let totals =
            Totals { count: 1, bytes: measured.bytes, times: fitted(measured.times, now - start) };
        let mut record = lock(&self.shared.record);
        let place = record.place(kind);
        record.add(place, start.saturating_sub(self.epoch), &totals);
        record.file.records += measured.records;
        record.file.stored.iter_mut().zip(measured.stored).for_each(|(sum, more)| *sum += more);

        let calls = self.calls.load(Relaxed) + 1;
        self.calls.store(calls, Relaxed);
        if calls.is_multiple_of(CALLS_APART)
            || clock == Clock::Coarse && now - start > 100 * FREQUENT
        {
            let now = Clock::Fine.now();
            let is_frequent = now - self.judged.swap(now, Relaxed) < CALLS_APART * FREQUENT;
            if is_frequent { Clock::Coarse } else { Clock::Fine }.choose();
        }
    }
}

/// Shares out the time of a call. Threads that work side by side have measured more than that, so their
/// phases shrink to what the calling thread has not spent with other ranks.
#[inline]
fn fitted(mut times: Times, whole: u64) -> Times {
    if whole == 0 {
        return Times::default();
    }
    let mut left = whole;
    let (with_others, own) =
        times[..Phase::Other as usize].split_at_mut(Phase::Conversion as usize);
    for part in [with_others, own] {
        let sum: u64 = part.iter().sum();
        if sum > left {
            part.iter_mut()
                .for_each(|it| *it = (u128::from(*it) * u128::from(left) / u128::from(sum)) as u64);
        }
        left -= part.iter().sum::<u64>();
    }
    times[Phase::Other as usize] = left;
    times
}
