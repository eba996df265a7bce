//! What the ranks of a drill have printed. An event is a line of `RANK NAME TIME DETAIL`.

use std::path::Path;
use std::time::{Duration, SystemTime};
use std::{fmt, fs};

pub(super) fn report(rank: usize, name: &str, detail: impl fmt::Display) {
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros();
    let line = format!("{rank} {name} {time} {detail}\n");
    print!("{line}");
}

pub(super) struct Log(pub(super) String);

impl Log {
    pub(super) fn read(path: &Path) -> Self {
        Self(String::from_utf8_lossy(&fs::read(path).unwrap()).into())
    }

    /// The time and the detail of a rank's last event of this name.
    pub(super) fn event(&self, rank: usize, name: &str) -> Option<(Duration, &str)> {
        let start = format!("{rank} {name} ");
        let line = self.0.lines().rev().find_map(|line| line.strip_prefix(&start))?;
        let (time, detail) = line.split_once(' ')?;
        Some((Duration::from_micros(time.parse().ok()?), detail))
    }

    pub(super) fn has(&self, rank: usize, name: &str) -> bool {
        self.event(rank, name).is_some()
    }

    pub(super) fn steps(&self, rank: usize) -> usize {
        self.event(rank, "step").map_or(0, |(_, step)| step.parse().unwrap())
    }

    pub(super) fn process(&self, rank: usize) -> Option<i32> {
        self.event(rank, "start")?.1.parse().ok()
    }
}
