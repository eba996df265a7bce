//! A job of real processes with no launcher, one of which meets a fault. The program `drill` is each
//! of its ranks, and also runs many at random.

mod judge;
pub mod rank;

use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use self::judge::{Finding, Outcome};
use crate::{BareJob, Process, STEPS, STRATEGIES, Story, built, scratch};

/// A job that has not ended by then hangs.
const WATCHDOG: Duration = Duration::from_secs(90);
/// `PINC_TIMEOUT` where a rank freezes for good. Elsewhere it is beyond the watchdog.
const TIMEOUT: Duration = Duration::from_secs(4);
/// Longer than any wait for a sign of life.
const PAUSE: Duration = Duration::from_secs(3);

/// What happens to the victim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// SIGKILL.
    Kill,
    /// SIGTERM, to the whole process.
    Term,
    /// It calls `exit`.
    Exit,
    /// SIGSTOP, for good.
    Freeze,
    /// SIGSTOP, for a while.
    Pause,
    /// A call to its storage fails with ENOSPC.
    Full,
    /// From then on, signals interrupt its system calls.
    Signals,
    /// It returns an error of its own with the file open, and lives on.
    Return,
    /// The same with a panic.
    Panic,
    /// It makes a call that the others do not.
    Stray,
}

/// When it happens, from the start of a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// Before its call.
    Start,
    /// At a call to its storage, after this many others.
    Storage(u64),
    /// After this many microseconds.
    Later(u64),
    /// Before any step: this many microseconds after rank 0 has let it into the job.
    Joining(u64),
}

impl Fault {
    /// Every fault.
    pub const ALL: [Self; 10] = {
        use Fault::*;
        [Kill, Term, Exit, Freeze, Pause, Full, Signals, Return, Panic, Stray]
    };
}

/// One job.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Drill {
    pub backend: &'static str,
    pub ranks: usize,
    pub story: Story,
    pub strategy: &'static str,
    pub victim: usize,
    pub fault: Fault,
    /// One of the [`STEPS`].
    pub step: usize,
    pub moment: Moment,
}

/// Sends a signal to a process that this one has started, and not yet waited for.
pub fn signal(child: &Child, signal: libc::c_int) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(child.id() as i32, signal) };
}

fn is_stopped(child: &Child) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", child.id())).is_ok_and(|it| it.contains(") T "))
}

impl Drill {
    /// The same job for the same seed, though not the same timing.
    pub fn random(seed: u64) -> Self {
        use Fault::*;
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (ranks, fault) =
            (rng.usize(2..=6), rng.choice([&Fault::ALL[..], &[Kill; 5]].concat()).unwrap());
        let moments = [
            Moment::Storage(rng.u64(..6) * rng.u64(1..4)),
            Moment::Start,
            Moment::Later(rng.u64(..3000)),
        ];
        // Only the deadline shows a stray rank to one that has several threads.
        let stories =
            Story::ALL.into_iter().filter(|&it| (fault, it) != (Stray, Story::Background));
        let story = rng.choice(Vec::from_iter(stories)).unwrap();
        // Changes of the header are short, so faults are aimed at them.
        let is_aimed = matches!(story, Story::Rewrite | Story::Shift) && rng.bool();
        let victim = if is_aimed && rng.bool() { 0 } else { rng.usize(..ranks) };
        Self {
            backend: rng.choice(["tcp", "shm", "ucx"]).unwrap(),
            ranks,
            story,
            strategy: rng.choice(STRATEGIES).unwrap(),
            victim,
            fault,
            step: if is_aimed {
                1
            } else {
                rng.usize(usize::from(matches!(fault, Return | Panic))..STEPS.len())
            },
            moment: match fault {
                Full => moments[0],
                Signals | Return | Panic | Stray => moments[1],
                Kill if victim > 0 && rng.u8(..4) == 0 => Moment::Joining(rng.u64(..20_000)),
                _ => rng.choice(moments).unwrap(),
            },
        }
    }

    /// Runs the job, and checks how its ranks end and what is left of its file.
    pub fn run(&self) -> Result<Outcome, Finding> {
        let (path, job) = (scratch(), BareJob::new(self.ranks));
        self.story.prepare(&path);
        let start = |rank| {
            let mut command = Command::new(built("drill"));
            command.arg("rank").arg(&*path).args([&format!("{:?}", self.story), self.strategy]);
            if rank == self.victim {
                command.args([format!("{:?}", self.fault), self.step.to_string()]);
                command.arg(format!("{:?}", self.moment));
            }
            let timeout = if self.fault == Fault::Freeze { TIMEOUT } else { 2 * WATCHDOG };
            command.env("PINC_TIMEOUT", timeout.as_secs().to_string());
            job.start(rank, command.env("PINC_BACKEND", self.backend))
        };
        let mut ranks = Vec::from_iter((0..self.ranks).map(start));
        let has_ended = thread::scope(|scope| {
            let beside = || {
                thread::sleep(Duration::from_millis(3 * self.step as u64));
                Story::write_beside(&path);
            };
            let _joined = (self.story == Story::Shared).then(|| scope.spawn(beside));
            let has_ended = self.watch(&mut ranks);
            ranks.iter_mut().for_each(|rank| rank.kill().unwrap());
            has_ended
        });
        let ranks = Vec::from_iter(ranks.into_iter().map(Process::from));
        if !has_ended {
            return Err(Finding::Hang(format!("it hangs: {ranks:#?}")));
        }
        self.judge(&ranks, &path)
    }

    /// Waits for all ranks that can end.
    fn watch(&self, ranks: &mut [Child]) -> bool {
        let (started, mut stopped) = (Instant::now(), None);
        let stays = matches!(self.fault, Fault::Return | Fault::Panic);
        while started.elapsed() < WATCHDOG {
            let mut running =
                Vec::from_iter(ranks.iter_mut().map(|it| it.try_wait().unwrap().is_none()));
            if running[self.victim] && is_stopped(&ranks[self.victim]) {
                if self.fault == Fault::Freeze {
                    running[self.victim] = false;
                } else if stopped.get_or_insert_with(Instant::now).elapsed() > PAUSE {
                    signal(&ranks[self.victim], libc::SIGCONT);
                }
            }
            running[self.victim] &= !stays;
            if !running.contains(&true) {
                return true;
            }
            thread::sleep(Duration::from_millis(5));
        }
        false
    }
}
