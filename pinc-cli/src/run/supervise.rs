//! Watches the ranks, passes signals on, and ends the job.
//!
//! Ranks stay in the launcher's process group, so the terminal, Ctrl-C and Ctrl-Z reach them as
//! they would one program. Orphans among their descendants fall to the launcher, which so finds
//! everything that the job has started.

use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::Signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM};
use nix::sys::signal::{SigHandler, SigSet, kill, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, getpgid};

use super::family::descendants;
use super::witness::Witness;
use crate::output::say;

const FORWARDED: [Signal; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, Signal::SIGUSR1, Signal::SIGUSR2];
/// After a failure, ranks have this long to end by themselves and say why.
const FAILURE_GRACE: Duration = Duration::from_secs(1);
/// From SIGTERM to SIGKILL.
const SIGTERM_GRACE: Duration = Duration::from_secs(3);
const KILL_INTERVAL: Duration = Duration::from_millis(50);
/// `timeout` and schedulers signal the launcher, and the rest of the job within this time.
const SIGNAL_SPREAD: Duration = Duration::from_millis(50);
/// An interrupt this long after the first is a second one, not the same by another route.
const REPEAT_AFTER: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) struct Supervisor {
    signals: SignalFd,
    running: HashMap<Pid, u16>,
    /// Children that the launcher started with, such as the `gzip` of `> >(gzip)`.
    bystanders: Vec<Pid>,
    /// The first failure.
    status: Option<u8>,
    /// When to send which signal to all that is left.
    next_kill: Option<(Instant, Signal)>,
    interrupted: Option<Instant>,
    witness: Option<Witness>,
}

impl Supervisor {
    /// Must come before the first rank is started.
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: this installs no handler. If SIGCHLD were ignored, statuses would be lost.
        unsafe { signal(SIGCHLD, SigHandler::SigDfl) }?;
        set_child_subreaper(true)?;
        let watched: SigSet = FORWARDED.into_iter().chain([SIGCHLD]).collect();
        watched.thread_block()?;
        let signals =
            SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        Ok(Self {
            witness: Witness::new(),
            signals,
            running: HashMap::new(),
            bystanders: descendants(&[]),
            status: None,
            next_kill: None,
            interrupted: None,
        })
    }

    pub(super) fn watch(&mut self, pid: Pid, rank: u16) {
        self.running.insert(pid, rank);
    }

    /// Begins to end the job, unless that has begun.
    pub(super) fn fail(&mut self, status: u8, why: impl Display) {
        if self.status.is_none() {
            say(why);
            self.status = Some(status);
            self.next_kill = Some((Instant::now() + FAILURE_GRACE, SIGTERM));
        }
    }

    /// Waits until no process of the job is left, and gives the job's status.
    pub(super) fn finish(mut self) -> io::Result<u8> {
        loop {
            let mut signals = self.received()?;
            if signals.iter().next().is_some() {
                std::thread::sleep(SIGNAL_SPREAD);
                signals.extend(&self.received()?);
                signals.iter().for_each(|signal| self.forward(signal));
                self.witness = Witness::new();
                self.bystanders.extend(self.witness.iter().map(Witness::pid));
            }
            self.reap(-1);
            if self.running.is_empty() && descendants(&self.bystanders).is_empty() {
                return Ok(self.status.unwrap_or(0));
            }
            let now = Instant::now();
            if self.running.is_empty() && !matches!(self.next_kill, Some((_, SIGKILL))) {
                self.next_kill = Some((now, SIGTERM));
            }
            if let Some((_, signal)) = self.next_kill.filter(|(when, _)| *when <= now) {
                let all =
                    descendants(&self.bystanders).into_iter().chain(self.running.keys().copied());
                BTreeSet::from_iter(all).into_iter().for_each(|pid| _ = kill(pid, signal));
                let pause = if signal == SIGTERM { SIGTERM_GRACE } else { KILL_INTERVAL };
                self.next_kill = Some((now + pause, SIGKILL));
            }
            let limit = self.next_kill.and_then(|(when, _)| (when - now).try_into().ok());
            let mut interests = [PollFd::new(self.signals.as_fd(), PollFlags::POLLIN)];
            let _interrupted = poll(&mut interests, limit.unwrap_or(PollTimeout::NONE));
        }
    }

    /// Collects children that have ended, and gives the other signals.
    fn received(&mut self) -> io::Result<SigSet> {
        let mut signals = SigSet::empty();
        while let Some(received) = self.signals.read_signal()? {
            match Signal::try_from(received.ssi_signo as i32)? {
                // Of children that ended together, the signal names the first.
                SIGCHLD => self.reap(received.ssi_pid as i32),
                signal => signals.add(signal),
            }
        }
        Ok(signals)
    }

    /// Sends the signal to the ranks that lack it. If the whole process group got it, those are the
    /// ranks that have left the group.
    fn forward(&mut self, signal: Signal) {
        let is_seen = self.witness.as_ref().is_some_and(|it| it.has_seen(signal));
        let lacks_it = |pid: &&Pid| !is_seen || getpgid(Some(**pid)) != getpgid(None);
        self.running.keys().filter(lacks_it).for_each(|&pid| _ = kill(pid, signal));
        if matches!(signal, SIGINT | SIGTERM)
            && self.interrupted.get_or_insert_with(Instant::now).elapsed() > REPEAT_AFTER
        {
            self.fail(128 + signal as u8, format_args!("{signal} again; ending the job"));
        }
    }

    /// Collects the child `which`, or all for -1, if ended.
    fn reap(&mut self, which: i32) {
        loop {
            let mut raw = 0;
            // SAFETY: `raw` is valid for the call. nix's wrapper would lose a child that a
            // real-time signal has killed.
            let pid = unsafe { libc::waitpid(which, &raw mut raw, libc::WNOHANG) };
            if pid <= 0 {
                return;
            }
            let Some(rank) = self.running.remove(&Pid::from_raw(pid)) else { continue };
            let status = ExitStatus::from_raw(raw);
            if let Some(signal) = status.signal() {
                let name = Signal::try_from(signal)
                    .map_or(format!("signal {signal}"), |it| it.to_string());
                self.fail(128 + signal as u8, format_args!("rank {rank} was killed by {name}"));
            } else if let Some(code @ 1..) = status.code() {
                self.fail(code as u8, format_args!("rank {rank} exited with status {code}"));
            }
        }
    }
}
