//! What would make a job's I/O faster. A cause is named only if it has cost a tenth of that time.

use indicatif::HumanBytes;
use pinc_core::internal::profile::Phase;

use super::summary::{Calls, File, Rank, Summary, duration};

/// So many calls in a step are worth a batch.
const MANY: f64 = 4.0;

pub(super) fn of(summary: &Summary<'_>) -> Vec<String> {
    let least = (summary.foreground + summary.background).total() / 10.0;
    let mut found = Vec::from_iter(slow_rank(summary).into_iter().chain(background(summary)));
    for file in &summary.files {
        let calls = Vec::from_iter(summary.calls.iter().filter(|it| it.path == file.path));
        let all =
            [unbatched(file, &calls), small_calls(&calls), syncs(&calls), definitions(&calls)];
        let all = all.into_iter().chain([storage(summary, file), compression(file)]).flatten();
        found.extend(all.map(|(cost, words)| (cost, format!("{}: {words}", file.path))));
    }
    found.retain(|(cost, _)| *cost > least);
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    found.into_iter().take(10).map(|(_, words)| words).collect()
}

/// The seconds that something has cost a rank, and what to do about it.
type Advice = Option<(f64, String)>;

/// The count, the bytes and the seconds of some calls.
fn sum(calls: &[&Calls<'_>], counts: impl Fn(&Calls<'_>) -> bool) -> (f64, f64, f64) {
    calls.iter().filter(|it| counts(it)).fold((0.0, 0.0, 0.0), |(count, bytes, time), it| {
        (count + it.count, bytes + it.bytes as f64, time + it.time.total())
    })
}

fn slow_rank(summary: &Summary<'_>) -> Advice {
    let slowest @ Rank { rank, host, waited_for, .. } = summary.slowest()?;
    let others = || summary.ranks.iter().filter(|it| it.rank != *rank);
    let more = |of: &dyn Fn(&Rank<'_>) -> f64| {
        of(slowest) - others().map(of).sum::<f64>() / others().count() as f64
    };
    let storage = more(&|it| (it.foreground + it.background)[Phase::Storage]);
    let work = more(&|it| (it.foreground + it.background).own_work());
    let is_fullest =
        summary.imbalance > 1.3 && summary.fullest().is_some_and(|it| it.rank == *rank);
    let serves = more(&|it| it.storage_bytes as f64) > slowest.storage_bytes as f64 / 4.0;
    let cause = match work > waited_for / 2.0 {
        true if is_fullest => format!(
            "it moves {:.1} times the mean of the data: spread that evenly",
            summary.imbalance
        ),
        true if storage > work / 2.0 && serves => {
            "it does the I/O for them: make fewer and larger calls, or raise the hint `aggregators`"
                .into()
        }
        true if storage > work / 2.0 => format!(
            "it spends {} more in storage: look at the file system from that host",
            duration(storage)
        ),
        true => {
            "it converts and compresses more slowly: look at what else runs on its cores".into()
        }
        false => {
            "it comes late from the program's own work: balance that, or write in the background"
                .into()
        }
    };
    Some((
        *waited_for,
        format!("the others wait {} for rank {rank} on {host}; {cause}", duration(*waited_for)),
    ))
}

fn background(summary: &Summary<'_>) -> Advice {
    let blocked = summary.foreground[Phase::Blocked];
    let cure =
        "raise the hint `background`, ask the file nothing between steps, or write less often";
    Some((blocked, format!("the program waits {} for the background: {cure}", duration(blocked))))
}

fn unbatched(file: &File<'_>, calls: &[&Calls<'_>]) -> Advice {
    let is_single = |it: &Calls<'_>| it.call.variable.is_some() && !it.call.is_independent;
    let (opens, ..) = sum(calls, |it| matches!(&*it.call.name, "create" | "open"));
    let (count, bytes, time) = sum(calls, is_single);
    let variables = calls.iter().filter(|it| is_single(it)).count() as f64;
    // A reader adds no records. It is taken to read each of its variables once in a step.
    let per_step = match (file.records_added, file.bytes_written) {
        (0, 0) => variables,
        (0, _) => count / opens.max(1.0),
        (records, _) => count / records as f64,
    };
    // Larger calls gain little from a batch.
    let is_small = bytes / count / (file.ranks as f64) < (1 << 20) as f64;
    let cure =
        "batch them (`batch` in Rust and Python; iput or iget, and wait_all, in C and Fortran)";
    (per_step.round() >= MANY && is_small)
        .then(|| (time, format!("{per_step:.0} one-variable calls a step: {cure}")))
}

fn small_calls(calls: &[&Calls<'_>]) -> Advice {
    let (count, bytes, time) = sum(calls, |it| it.call.is_independent);
    let each = HumanBytes((bytes / count) as u64);
    let words =
        format!("{count:.0} independent calls of {each} each: batch them, or make them collective");
    (count >= 100.0 && each.0 < 64 << 10).then_some((time, words))
}

fn syncs(calls: &[&Calls<'_>]) -> Advice {
    let (count, _, time) = sum(calls, |it| it.call.name == "sync");
    let cure = "sync only at checkpoints, as a killed job keeps its whole records anyway";
    (count >= MANY).then(|| (time, format!("{count:.0} syncs take {}: {cure}", duration(time))))
}

fn definitions(calls: &[&Calls<'_>]) -> Advice {
    let (opens, ..) = sum(calls, |it| matches!(&*it.call.name, "create" | "open"));
    let (count, _, time) = sum(calls, |it| it.call.name == "define");
    let cure = "define all at once, and leave `header_room` so that no data moves";
    (count >= MANY + opens)
        .then(|| (time, format!("{count:.0} redefinitions take {}: {cure}", duration(time))))
}

fn storage(summary: &Summary<'_>, file: &File<'_>) -> Advice {
    let (time, stored) = (file.time[Phase::Storage], file.storage_bytes_written as f64);
    let (pace, excess) =
        ((stored + file.storage_bytes_read as f64) / time, stored / file.bytes_written as f64);
    let cure = match summary.background.total() > 0.0 {
        _ if excess > 1.8 && file.bytes_written > 1 << 20 => format!(
            "{excess:.1} times the bytes of the values are written: turn fill off, and write record variables in one batch"
        ),
        true => "use a faster file system, or more stripes".into(),
        false => "use a faster file system or more stripes, or write in the background".into(),
    };
    let words =
        format!("storage takes {}, at {}/s; {cure}", duration(time), HumanBytes(pace as u64));
    (time > file.time.total() / 4.0).then_some((time, words))
}

fn compression(file: &File<'_>) -> Advice {
    let time = file.time[Phase::Compression];
    let cure = "choose a lower level or Zstandard, or give each rank more cores";
    (time > file.time.total() / 3.0)
        .then(|| (time, format!("compression takes {}: {cure}", duration(time))))
}
