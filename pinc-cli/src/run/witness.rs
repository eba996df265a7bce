//! Tells a signal for the launcher alone from one that its whole process group has got.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigSet, Signal};
use nix::unistd::Pid;

/// A process beside the ranks that blocks all signals, so that those which it gets stay pending. It
/// is not pinc, or `pkill pinc` would reach it too. It ends with the launcher, which holds its input.
#[derive(Debug)]
pub(super) struct Witness(Child);

impl Witness {
    pub(super) fn new() -> Option<Self> {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // SAFETY: the closure makes one async-signal-safe system call, and does not allocate.
        unsafe { command.pre_exec(|| Ok(SigSet::all().thread_block()?)) };
        command.spawn().ok().map(Self)
    }

    pub(super) fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    pub(super) fn has_seen(&self, signal: Signal) -> bool {
        let status = fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap_or_default();
        let pending = status.lines().find_map(|line| line.strip_prefix("ShdPnd:"));
        let mask = pending.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
        mask.is_some_and(|mask| mask >> (signal as i32 - 1) & 1 == 1)
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
