//! The processes below this one.

use std::collections::HashMap;
use std::fs;

use nix::unistd::{Pid, getpid};

/// `/proc/PID/stat` reads "pid (name) state ppid ...", where the name may hold anything.
fn parent_of(pid: i32) -> Option<i32> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let fields = stat.rsplit(|&byte| byte == b')').next()?;
    std::str::from_utf8(fields).ok()?.split_whitespace().nth(1)?.parse().ok()
}

/// Children, their children, and so on, less those `spared` and all that is below them.
pub(super) fn descendants(spared: &[Pid]) -> Vec<Pid> {
    let mut children = HashMap::<i32, Vec<i32>>::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let pid = entry.file_name().to_str().and_then(|name| name.parse().ok());
        if let Some((pid, parent)) = pid.and_then(|pid| Some((pid, parent_of(pid)?))) {
            children.entry(parent).or_default().push(pid);
        }
    }
    let (mut found, mut next) = (Vec::new(), vec![getpid().as_raw()]);
    while let Some(parent) = next.pop() {
        let mut more = children.remove(&parent).unwrap_or_default();
        more.retain(|&pid| !spared.contains(&Pid::from_raw(pid)));
        found.extend(more.iter().copied().map(Pid::from_raw));
        next.extend(more);
    }
    found
}
