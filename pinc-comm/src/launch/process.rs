//! What `/proc` tells of the processes around this one.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::parent_id;

fn list(process: u32, name: &str) -> Option<Vec<OsString>> {
    let bytes = fs::read(format!("/proc/{process}/{name}")).ok()?;
    let words = bytes.strip_suffix(b"\0")?.split(|&byte| byte == 0);
    Some(words.map(|word| OsString::from_vec(word.into())).collect())
}

pub(super) fn arguments(process: u32) -> Vec<OsString> {
    list(process, "cmdline").unwrap_or_default()
}

/// The value that a process was started with.
fn variable(process: u32, name: &str) -> Option<String> {
    let value = |it: OsString| Some(it.to_str()?.strip_prefix(name)?.strip_prefix('=')?.to_owned());
    list(process, "environ")?.into_iter().find_map(value)
}

fn parent_of(process: u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}

/// The launcher's own process on this host: the nearest ancestor that has no rank.
pub(super) fn starter(rank_variable: &str) -> u32 {
    let parent_of_rank = |&process: &u32| variable(process, rank_variable).and(parent_of(process));
    std::iter::successors(Some(parent_id()), parent_of_rank).last().unwrap_or(parent_id())
}

/// Whether an ancestor was started with the same values of these variables, and so is the rank. One
/// whose arguments end with this process's, such as `time` or a container's runtime, only wraps it.
pub(super) fn has_inherited(names: &[&str]) -> bool {
    let own = Vec::from_iter(std::env::args_os().skip(1));
    let is_alike =
        |&process: &u32| names.iter().all(|it| variable(process, it) == std::env::var(it).ok());
    let ancestors = std::iter::successors(Some(parent_id()), |&process| parent_of(process));
    ancestors.take_while(is_alike).any(|process| !arguments(process).ends_with(&own))
}
