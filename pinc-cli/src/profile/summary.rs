//! The parts of a profile, added up. Times are in seconds.

use std::collections::{BTreeMap, BTreeSet};

use pinc_core::internal::profile::{Call, FileUse, Phase, Process, Times, Totals};
use serde::ser::{Serialize, Serializer};

/// For each phase: its key in JSON, and its words.
pub(super) const PHASES: [(&str, &str); Phase::ALL.len()] = [
    ("waiting", "waiting for other ranks"),
    ("exchange", "exchange"),
    ("conversion", "conversion"),
    ("compression", "compression"),
    ("storage", "storage"),
    ("blocked", "blocked on the background"),
    ("other", "checks, plans and headers"),
];

pub(super) fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

/// By phase.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Seconds(pub(super) [f64; Phase::ALL.len()]);

impl Seconds {
    /// The mean of this many ranks.
    pub(super) fn of(times: Times, ranks: usize) -> Self {
        Self(times.map(|time| seconds(time) / ranks as f64))
    }

    pub(super) fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    /// What is not spent with other ranks, or waiting for the background.
    pub(super) fn own_work(&self) -> f64 {
        self.total() - self.with_others() - self[Phase::Blocked]
    }

    pub(super) fn with_others(&self) -> f64 {
        self[Phase::Waiting] + self[Phase::Exchange]
    }
}

impl std::ops::Index<Phase> for Seconds {
    type Output = f64;

    fn index(&self, phase: Phase) -> &f64 {
        &self.0[phase as usize]
    }
}

impl std::ops::Add for Seconds {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(std::array::from_fn(|phase| self.0[phase] + other.0[phase]))
    }
}

impl Serialize for Seconds {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(PHASES.iter().map(|(key, _)| key).zip(self.0))
    }
}

/// All that one rank has reported.
#[derive(Debug)]
pub(super) struct Reported<'a> {
    pub(super) rank: usize,
    /// That of its job.
    pub(super) size: usize,
    pub(super) process: &'a Process,
    pub(super) files: Vec<&'a FileUse>,
    /// The nanoseconds in calls of groups.
    groups: u64,
}

/// Sorts the parts by rank. A file that a rank opened on a smaller group counts for that rank. A
/// process outside the largest job is numbered after that job's ranks.
pub(super) fn by_rank(parts: &[Process]) -> Vec<Reported<'_>> {
    let mut ranks = Vec::new();
    for process in parts {
        let size = process.groups.iter().map(|((_, size), _)| *size).max().unwrap_or(0);
        let own = Vec::from_iter(process.groups.iter().filter(|((_, its), _)| *its == size));
        for (at, &&((rank, _), groups)) in own.iter().enumerate() {
            let is_its =
                |file: &&FileUse| file.rank == (rank, size) || at == 0 && file.rank.1 < size;
            let files = process.files.iter().filter(is_its).collect();
            ranks.push(Reported { rank, size, process, files, groups });
        }
    }
    ranks.sort_by_key(|it| (std::cmp::Reverse(it.size), it.rank, it.process.start));
    let mut free = 0;
    for it in &mut ranks {
        it.rank = it.rank.max(free);
        free = it.rank + 1;
    }
    ranks
}

#[derive(Debug, serde::Serialize)]
pub(super) struct Rank<'a> {
    pub(super) rank: usize,
    pub(super) host: &'a str,
    pub(super) foreground: Seconds,
    pub(super) background: Seconds,
    /// In calls of groups, such as barriers.
    pub(super) group_calls: f64,
    /// How much longer than itself the others of its files and groups have waited, on average.
    pub(super) waited_for: f64,
    pub(super) bytes_written: u64,
    pub(super) bytes_read: u64,
    /// What it has written to storage and read from it, for itself or for others.
    pub(super) storage_bytes: u64,
    /// How long it had been in a call when it ended.
    pub(super) unfinished_call: Option<f64>,
}

#[derive(Debug, serde::Serialize)]
pub(super) struct File<'a> {
    pub(super) path: &'a str,
    pub(super) ranks: usize,
    pub(super) records_added: u64,
    /// Those of values, and those that storage has moved, for all ranks.
    pub(super) bytes_written: u64,
    pub(super) bytes_read: u64,
    pub(super) storage_bytes_written: u64,
    pub(super) storage_bytes_read: u64,
    /// The mean of its ranks, in the foreground and the background.
    pub(super) time: Seconds,
}

#[derive(Debug, serde::Serialize)]
pub(super) struct Calls<'a> {
    pub(super) path: &'a str,
    #[serde(flatten)]
    pub(super) call: &'a Call,
    /// The mean of the file's ranks, as the time is.
    pub(super) count: f64,
    /// For all ranks.
    pub(super) bytes: u64,
    pub(super) time: Seconds,
}

#[derive(Debug, serde::Serialize)]
pub(super) struct Summary<'a> {
    /// The ranks of the job, of which some may not have reported.
    pub(super) size: usize,
    pub(super) hosts: usize,
    pub(super) elapsed: f64,
    pub(super) terminated: bool,
    /// The means of all ranks.
    pub(super) foreground: Seconds,
    pub(super) background: Seconds,
    /// The one that the others have waited for most.
    pub(super) slowest_rank: Option<usize>,
    pub(super) slowest_host: Option<&'a str>,
    /// The bytes of the rank with the most, over the mean.
    pub(super) imbalance: f64,
    pub(super) ranks: Vec<Rank<'a>>,
    pub(super) files: Vec<File<'a>>,
    /// The costliest first.
    pub(super) calls: Vec<Calls<'a>>,
}

fn sum<'a>(calls: impl IntoIterator<Item = &'a (Call, Totals)>) -> Totals {
    calls.into_iter().fold(Totals::default(), |mut sum, (_, totals)| {
        sum.add(totals);
        sum
    })
}

impl<'a> Rank<'a> {
    fn of(it: &Reported<'a>) -> Self {
        let calls = || it.files.iter().flat_map(|file| &file.calls);
        let [foreground, background] = [false, true].map(|in_background| {
            Seconds::of(
                sum(calls().filter(|(call, _)| call.in_background == in_background)).times,
                1,
            )
        });
        let [bytes_written, bytes_read] = sum(calls()).bytes;
        let unfinished_call = it.files.iter().filter_map(|file| file.unfinished).max().map(seconds);
        let (rank, host, group_calls) = (it.rank, &it.process.id.0, seconds(it.groups));
        let (waited_for, stored) = (0.0, it.files.iter().flat_map(|file| file.stored));
        Self {
            rank,
            host,
            foreground,
            background,
            group_calls,
            waited_for,
            bytes_written,
            bytes_read,
            storage_bytes: stored.fold(0, u64::saturating_add),
            unfinished_call,
        }
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes_written.saturating_add(self.bytes_read)
    }
}

/// Adds to each rank's `waited_for`: the rank that reaches a collective call last waits least.
/// `waits` has each member's index in `ranks`, and the seconds that it waited.
fn blame(ranks: &mut [Rank<'_>], waits: &[(usize, f64)]) {
    let all: f64 = waits.iter().map(|(_, wait)| wait).sum();
    for &(at, own) in waits.iter().filter(|_| waits.len() > 1) {
        ranks[at].waited_for += ((all - own) / (waits.len() - 1) as f64 - own).max(0.0);
    }
}

impl<'a> Summary<'a> {
    pub(super) fn of(reported: &[Reported<'a>]) -> Self {
        let mut ranks = Vec::from_iter(reported.iter().map(Rank::of));
        let mut by_path = BTreeMap::<_, Vec<_>>::new();
        for (at, it) in reported.iter().enumerate() {
            it.files
                .iter()
                .for_each(|file| by_path.entry(&*file.path).or_default().push((at, *file)));
        }
        let (mut files, mut calls, size) = (Vec::new(), Vec::new(), reported[0].size);
        for (path, uses) in by_path {
            let wait = |file: &FileUse| Seconds::of(sum(&file.calls).times, 1).with_others();
            let shared = uses.iter().filter(|(_, file)| file.rank.1 > 1);
            blame(&mut ranks, &Vec::from_iter(shared.map(|&(at, file)| (at, wait(file)))));

            let (all, count) = (uses.iter().flat_map(|(_, file)| &file.calls), uses.len());
            let mut kinds = BTreeMap::<_, Totals>::new();
            all.clone().for_each(|(call, totals)| kinds.entry(call).or_default().add(totals));
            calls.extend(kinds.into_iter().map(|(call, Totals { count: made, bytes, times })| {
                let (time, bytes) = (Seconds::of(times, count), bytes[0].saturating_add(bytes[1]));
                Calls { path, call, count: made as f64 / count as f64, bytes, time }
            }));
            let Totals { bytes: [bytes_written, bytes_read], times, .. } = sum(all);
            let stored = |which: usize| {
                uses.iter().map(|(_, file)| file.stored[which]).fold(0, u64::saturating_add)
            };
            files.push(File {
                path,
                ranks: count,
                records_added: uses.iter().map(|(_, file)| file.records).max().unwrap_or(0),
                bytes_written,
                bytes_read,
                storage_bytes_written: stored(0),
                storage_bytes_read: stored(1),
                time: Seconds::of(times, count),
            });
        }
        let members = reported.iter().enumerate().filter(|(_, it)| it.size == size && size > 1);
        blame(&mut ranks, &Vec::from_iter(members.map(|(at, it)| (at, seconds(it.groups)))));
        calls.sort_by(|a, b| b.time.total().total_cmp(&a.time.total()));

        let count = ranks.len() as f64;
        let mean = |of: fn(&Rank<'_>) -> Seconds| {
            Seconds(
                ranks.iter().map(of).fold(Seconds::default(), |a, b| a + b).0.map(|it| it / count),
            )
        };
        let slowest = ranks.iter().filter(|it| it.waited_for > 0.0);
        let slowest = slowest.max_by(|a, b| a.waited_for.total_cmp(&b.waited_for));
        let bytes = ranks.iter().map(|it| it.bytes() as f64);
        let (most, all) = (bytes.clone().fold(0.0, f64::max), bytes.sum::<f64>());
        Self {
            size: size.max(ranks.len()),
            hosts: BTreeSet::from_iter(ranks.iter().map(|it| it.host)).len(),
            elapsed: seconds(reported.iter().map(|it| it.process.elapsed).max().unwrap_or(0)),
            terminated: reported.iter().any(|it| it.process.is_terminated),
            foreground: mean(|it| it.foreground),
            background: mean(|it| it.background),
            slowest_rank: slowest.map(|it| it.rank),
            slowest_host: slowest.map(|it| it.host),
            imbalance: if all > 0.0 { most * count / all } else { 1.0 },
            ranks,
            files,
            calls,
        }
    }

    pub(super) fn slowest(&self) -> Option<&Rank<'a>> {
        self.ranks.iter().find(|it| Some(it.rank) == self.slowest_rank)
    }

    /// The rank with the most data.
    pub(super) fn fullest(&self) -> Option<&Rank<'a>> {
        self.ranks.iter().rev().max_by_key(|it| it.bytes())
    }
}

pub(super) fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.1} ms", 1e3 * seconds),
        _ => format!("{seconds:.2} s"),
    }
}
