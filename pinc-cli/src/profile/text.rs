//! A profile in words.

use indicatif::HumanBytes;

use super::summary::{Calls, PHASES, Seconds, Summary, duration};
use crate::output::{counted, listed};

pub(super) fn lines(summary: &Summary<'_>, advice: &[String]) -> Vec<String> {
    let Summary { size, hosts, elapsed, ranks, .. } = summary;
    let ending = if summary.terminated { ", until SIGTERM" } else { "" };
    let (job, place) = (counted(*size, "rank"), counted(*hosts, "host"));
    let mut lines = vec![format!("{job} on {place} ran for {}{ending}.", duration(*elapsed))];
    if ranks.len() < *size {
        lines.push(format!(
            "Only {} of them have reported. The others opened no file, or were killed.",
            ranks.len()
        ));
    }
    let outside =
        Vec::from_iter(ranks.iter().filter(|it| it.unfinished_call.is_none()).map(|it| it.rank));
    if let Some(longest) = ranks.iter().filter_map(|it| it.unfinished_call).reduce(f64::max) {
        let (inside, longest) = (counted(ranks.len() - outside.len(), "rank"), duration(longest));
        let others = if (1..=8).contains(&outside.len()) {
            format!(" In none: {}.", listed(outside))
        } else {
            String::new()
        };
        lines.push(format!("{inside} ended inside a call, after up to {longest} in it.{others}"));
    }
    for (title, time) in
        [("In calls on files", summary.foreground), ("In the background", summary.background)]
    {
        if time.total() > 0.0 {
            let share = 100.0 * time.total() / elapsed;
            lines.extend([
                String::new(),
                format!("{title}: {} a rank, {share:.0}% of the run", duration(time.total())),
            ]);
            lines.extend(phases(time));
        }
    }
    lines.push(String::new());
    if let Some(slowest) = summary.slowest() {
        let (rank, host, time) = (slowest.rank, slowest.host, duration(slowest.waited_for));
        lines.push(format!("The others waited most for rank {rank} on {host}: {time}."));
    }
    let total = |of: fn(&_) -> u64| HumanBytes(ranks.iter().map(of).fold(0, u64::saturating_add));
    let (written, read) = (total(|it| it.bytes_written), total(|it| it.bytes_read));
    let fullest = summary.fullest().filter(|_| ranks.len() > 1);
    let uneven = fullest
        .map(|it| format!(" Rank {} had most: {:.2} times the mean.", it.rank, summary.imbalance));
    lines.push(format!("The ranks wrote {written} and read {read}.{}", uneven.unwrap_or_default()));

    lines.extend([
        String::new(),
        format!("{:>10} {:>9} {:>11}  The costliest calls", "a rank", "calls", "all ranks"),
    ]);
    lines.extend(summary.calls.iter().map(call));
    if !advice.is_empty() {
        lines.extend([String::new(), "Advice".into()]);
        lines.extend(advice.iter().map(|words| format!("  - {words}")));
    }
    lines
}

fn phases(time: Seconds) -> impl Iterator<Item = String> {
    PHASES.iter().zip(time.0).map(move |((_, words), its)| {
        format!("  {words:<26}{:>10}{:>5.0}%", duration(its), 100.0 * its / time.total())
    })
}

fn call(Calls { path, call, count, bytes, time }: &Calls<'_>) -> String {
    let mode = if call.is_independent { "independent " } else { "" };
    let variable = call.variable.as_ref().map_or(String::new(), |name| format!(" of {name} in"));
    let place = if call.in_background { ", in the background" } else { "" };
    let (time, bytes) = (duration(time.total()), HumanBytes(*bytes).to_string());
    format!("{time:>10} {count:>9.0} {bytes:>11}  {mode}{}{variable} {path}{place}", call.name)
}
