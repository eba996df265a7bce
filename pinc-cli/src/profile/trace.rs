//! A timeline in Chrome's trace format: a process for each rank, and a thread for each of its files.

use std::io::{Result, Write};

use serde_json::{Value as Json, json};

use super::summary::{Reported, Seconds};
use crate::output;

pub(super) fn write(out: &mut impl Write, ranks: &[Reported<'_>]) -> Result<()> {
    let origin = ranks.iter().map(|it| it.process.start).min().unwrap_or(0);
    let (mut before, mut track) = (&b"{\"traceEvents\":[\n"[..], 0);
    let mut emit = |event: Json| {
        out.write_all(std::mem::replace(&mut before, b","))
            .and(out.write_all(&output::json(&event)))
    };
    for Reported { rank, process, files, .. } in ranks {
        // Viewers keep the id 0 for the kernel.
        let (pid, name) = (rank + 1, format!("rank {rank} on {}", process.id.0));
        emit(json!({ "ph": "M", "name": "process_name", "pid": pid, "args": { "name": name } }))?;
        let timelines = files.iter().flat_map(|file| {
            file.timelines.iter().zip(["", ", background"]).map(move |it| (file, it))
        });
        for (file, (spans, which)) in timelines.filter(|(_, (spans, _))| !spans.is_empty()) {
            track += 1;
            let (tid, args) = (
                ranks.len() + (1 << 20) + track,
                json!({ "name": format!("{}{which}", file.path) }),
            );
            emit(
                json!({ "ph": "M", "name": "thread_name", "pid": pid, "tid": tid, "args": args }),
            )?;
            // Two clocks have timed them, and a viewer drops spans that cross.
            let mut free = 0;
            for span in spans {
                let Some((call, _)) = file.calls.get(span.longest.0) else { continue };
                let (start, totals) = (span.start.max(free), span.totals);
                free = span.end.max(start);
                let variable =
                    call.variable.as_ref().map_or(String::new(), |name| format!(" {name}"));
                let more = if totals.count > 1 { " and others" } else { "" };
                emit(json!({
                    "ph": "X",
                    "name": format!("{}{variable}{more}", call.name),
                    "pid": pid,
                    "tid": tid,
                    "ts": (process.start - origin).saturating_add(start) / 1000,
                    "dur": (free - start) / 1000,
                    "args": {
                        "calls": totals.count,
                        "bytes_written": totals.bytes[0],
                        "bytes_read": totals.bytes[1],
                        "seconds": Seconds::of(totals.times, 1),
                    },
                }))?;
            }
        }
    }
    writeln!(out, "]}}")
}
