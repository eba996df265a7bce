//! A job in which one rank meets a fault. The program `drill` runs many at random.

mod judge;
mod log;
pub mod rank;
mod wire;

use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use self::judge::{Finding, Outcome};
use self::log::Log;
pub use self::wire::Wire;
use crate::{STEPS, STRATEGIES, Story, scratch};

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
    /// It ends the library of its wire, as by `MPI_Finalize`, and exits.
    Finalize,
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
    pub const ALL: [Self; 11] = {
        use Fault::*;
        [Kill, Term, Exit, Finalize, Freeze, Pause, Full, Signals, Return, Panic, Stray]
    };
}

/// One job.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Drill {
    pub wire: Wire,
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
    kill(child.id() as i32, signal);
}

fn kill(process: i32, signal: libc::c_int) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(process, signal) };
}

fn is_stopped(process: i32) -> bool {
    fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|it| it.contains(") T "))
}

impl Drill {
    /// The same job for the same seed, though not the same timing.
    pub fn random(seed: u64, wires: &[Wire]) -> Self {
        use Fault::*;
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (wire, ranks) = (*rng.choice(wires).unwrap(), rng.usize(2..=6));
        let has_library = !wire.is_backend() && wire != Wire::Threads;
        let mut faults = Vec::from(Fault::ALL);
        faults.retain(|&it| it != Finalize || has_library);
        faults.extend([Kill; 5].into_iter().filter(|_| wire.survives_deaths()));
        let fault = rng.choice(faults).unwrap();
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
            wire,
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
                Finalize | Signals | Return | Panic | Stray => moments[1],
                Freeze if wire == Wire::Threads => moments[rng.usize(..2)],
                Kill if wire.is_backend() && victim > 0 && rng.u8(..4) == 0 => {
                    Moment::Joining(rng.u64(..20_000))
                }
                _ => rng.choice(moments).unwrap(),
            },
        }
    }

    /// Runs the job, and checks how its ranks end and what is left of its file.
    pub fn run(&self) -> Result<Outcome, Finding> {
        let path = scratch();
        self.story.prepare(&path);
        let Self { wire, ranks, story, strategy, victim, fault, step, moment } = *self;
        let task = format!("{story:?} {strategy} {victim} {fault:?} {step} {moment:?}");
        let arguments = [vec![path.display().to_string()], crate::words(&task)].concat();
        let timeout = if fault == Fault::Freeze { TIMEOUT } else { 2 * WATCHDOG };
        let log = path.with_extension("log");
        let mut children = wire.start(ranks, (&arguments, &log), timeout.as_secs());
        let has_ended = thread::scope(|scope| {
            let beside = || {
                thread::sleep(Duration::from_millis(3 * step as u64));
                Story::write_beside(&path);
            };
            let _joined = (story == Story::Shared).then(|| scope.spawn(beside));
            self.watch(&mut children, &log)
        });
        let succeeded = self.stop(children, &Log::read(&log), &arguments[0]);
        let log = Log::read(&log);
        if !has_ended {
            return Err(Finding::Hang(format!("it hangs:\n{}", log.0)));
        }
        self.judge(&log, &succeeded, &path)
    }

    /// Whether the victim never ends once it has met its fault.
    fn victim_stays(&self) -> bool {
        matches!(self.fault, Fault::Freeze | Fault::Return | Fault::Panic)
    }

    /// Waits for all ranks that can end.
    fn watch(&self, children: &mut [Child], log: &Path) -> bool {
        let (started, mut stopped) = (Instant::now(), None);
        while started.elapsed() < WATCHDOG {
            let log = Log::read(log);
            if let Some(victim) = log.process(self.victim).filter(|&it| is_stopped(it))
                && self.fault == Fault::Pause
                && stopped.get_or_insert_with(Instant::now).elapsed() > PAUSE
            {
                kill(victim, libc::SIGCONT);
            }
            let exited = Vec::from_iter(children.iter_mut().map(|it| it.try_wait().unwrap()));
            let is_done = |rank| match &exited[..] {
                _ if rank == self.victim => self.victim_stays() && log.has(rank, "fault"),
                [_] => log.has(rank, "end"),
                each => each[rank].is_some(),
            };
            if !exited.contains(&None) || (0..self.ranks).all(is_done) {
                return true;
            }
            thread::sleep(Duration::from_millis(5));
        }
        false
    }

    /// Ends what still runs, and tells for each child whether it has succeeded.
    fn stop(&self, mut children: Vec<Child>, log: &Log, path: &str) -> Vec<bool> {
        if let [launcher] = &mut children[..]
            && launcher.try_wait().unwrap().is_none()
        {
            // The launcher then cleans up after them. A rank's number may be another process's by now.
            let is_rank = |process: &i32| {
                let line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
                String::from_utf8_lossy(&line).contains(path)
            };
            let ranks = (0..self.ranks).filter_map(|rank| log.process(rank)).filter(is_rank);
            ranks.for_each(|process| kill(process, libc::SIGKILL));
            let started = Instant::now();
            while launcher.try_wait().unwrap().is_none() && started.elapsed() < WATCHDOG / 9 {
                thread::sleep(Duration::from_millis(5));
            }
        }
        let end = |mut child: Child| child.kill().and_then(|()| child.wait()).unwrap().success();
        children.into_iter().map(end).collect()
    }
}
