//! One rank of a [`Drill`](super::Drill). It prints what it has done and when, a line each.

use std::ffi::c_int;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{env, fs, io, mem, process, ptr, thread};

use pinc_core::comm::ThreadComm;
use pinc_core::{Result, World};

use super::log::report;
use super::{Fault, Moment};
use crate::{Spy, Story};

fn named<T: Debug>(all: impl IntoIterator<Item = T>, name: &str) -> T {
    all.into_iter().find(|it| format!("{it:?}") == name).unwrap()
}

/// Interrupts every thread that lets it, a few thousand times a second.
fn start_signals() {
    extern "C" fn ignore(_: c_int) {}
    let every = libc::timeval { tv_sec: 0, tv_usec: 200 };
    // SAFETY: zeros are an action with no flags, so no SA_RESTART; all pointers are valid or null.
    unsafe {
        let action =
            libc::sigaction { sa_sigaction: ignore as *const () as usize, ..mem::zeroed() };
        libc::sigaction(libc::SIGALRM, &raw const action, ptr::null_mut());
        let timer = libc::itimerval { it_interval: every, it_value: every };
        libc::setitimer(libc::ITIMER_REAL, &raw const timer, ptr::null_mut());
    }
}

/// Beside the main thread and the one that asks, there is then pinc's own.
fn is_admitted() -> bool {
    fs::read_dir("/proc/self/task").unwrap().count() > 2
}

/// The rank that meets the fault.
#[derive(Clone, Copy)]
struct Victim {
    rank: usize,
    fault: Fault,
    step: usize,
    moment: Moment,
    /// Whether the other ranks are threads of its process.
    is_thread: bool,
    /// Ends the library of its wire.
    finalize: Option<extern "C" fn()>,
}

impl Victim {
    /// `None` for any other rank.
    fn parse(rank: usize, arguments: &[String]) -> Option<Self> {
        let [_, _, _, victim, fault, step, moment] = arguments else { return None };
        let number = moment.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap_or(0);
        let moments = [
            Moment::Start,
            Moment::Storage(number),
            Moment::Later(number),
            Moment::Joining(number),
        ];
        let (fault, step, moment) =
            (named(Fault::ALL, fault), step.parse().unwrap(), named(moments, moment));
        let this = Self { rank, fault, step, moment, is_thread: false, finalize: None };
        (*victim == rank.to_string()).then_some(this)
    }

    /// The faults that can come on any thread, at any time.
    fn strike(self) -> io::Result<()> {
        report(self.rank, "fault", "");
        let signal = match self.fault {
            Fault::Kill => libc::SIGKILL,
            Fault::Term => {
                // SAFETY: `kill` takes no pointers.
                unsafe { libc::kill(process::id() as i32, libc::SIGTERM) };
                return Ok(());
            }
            Fault::Freeze if self.is_thread => loop {
                thread::park();
            },
            Fault::Freeze | Fault::Pause => libc::SIGSTOP,
            // `exit` would destroy Python's and Gloo's statics under the thread that is using them.
            Fault::Exit if self.finalize.is_some() && matches!(self.moment, Moment::Later(_)) => {
                // SAFETY: `_exit` takes no pointers.
                unsafe { libc::_exit(3) }
            }
            Fault::Exit => process::exit(3),
            Fault::Finalize => {
                self.finalize.unwrap()();
                process::exit(0)
            }
            Fault::Full => return Err(io::Error::from_raw_os_error(libc::ENOSPC)),
            Fault::Return => return Err(io::Error::other("the program's own error")),
            Fault::Panic => panic!("the program's own fault"),
            Fault::Signals | Fault::Stray => return Ok(()),
        };
        // SAFETY: `raise` takes no pointers.
        unsafe { libc::raise(signal) };
        Ok(())
    }

    fn strike_later(self, microseconds: u64, is_ready: fn() -> bool) {
        thread::spawn(move || {
            while !is_ready() {
                thread::sleep(Duration::from_micros(100));
            }
            thread::sleep(Duration::from_micros(microseconds));
            self.strike()
        });
    }

    fn arm(self, world: &World, spy: &Spy) -> Result<()> {
        match (self.moment, self.fault) {
            (Moment::Start, Fault::Stray) => self.strike().map(|()| world.barrier())??,
            (Moment::Start, Fault::Signals) => self.strike().map(|()| start_signals())?,
            (Moment::Start, _) => self.strike()?,
            (Moment::Storage(others), _) => {
                let mut calls = 0..;
                spy.set_rule(move |_| {
                    if calls.next() == Some(others) { self.strike() } else { Ok(()) }
                        .map(|()| usize::MAX)
                });
            }
            (Moment::Later(microseconds), _) => self.strike_later(microseconds, || true),
            (Moment::Joining(_), _) => {}
        }
        Ok(())
    }
}

fn tell_story(world: World, arguments: &[String], victim: Option<Victim>) {
    let [path, story, strategy, ..] = arguments else { panic!("too few arguments") };
    let (rank, spy) = (world.rank(), Spy::default());
    report(rank, "start", process::id());
    let options = spy.options(rank).hint("strategy", strategy).hint("aggregators", 99);
    let before = |step| {
        report(rank, "step", step);
        victim.filter(|it| it.step == step).map_or(Ok(()), |it| it.arm(&world, &spy))
    };
    let tell = || named(Story::ALL, story).tell((&world, options, path.as_ref()), before);
    if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(tell)) {
        report(rank, "error", format!("{error:?}"));
    }
    // Its file alone must release the others.
    if victim.is_some_and(|it| matches!(it.fault, Fault::Return | Fault::Panic)) {
        thread::sleep(2 * super::WATCHDOG);
    }
    drop(world);
    report(rank, "end", "");
}

/// A process that joins its job. The arguments are `PATH STORY STRATEGY [VICTIM FAULT STEP MOMENT]`.
pub fn main(arguments: &[String]) {
    let rank = env::var("RANK").unwrap().parse().unwrap();
    let victim = Victim::parse(rank, arguments);
    match victim {
        Some(Victim { fault: Fault::Signals, step: 0, .. }) => start_signals(),
        Some(it @ Victim { moment: Moment::Joining(delay), .. }) => {
            it.strike_later(delay, is_admitted)
        }
        _ => {}
    }
    match World::from_env() {
        Ok(world) => tell_story(world, arguments, victim),
        Err(error) => report(rank, "error", format!("{error:?}")),
    }
}

/// The same for a rank that has joined over a library, which `finalize` ends.
pub fn over(world: World, arguments: &[String], finalize: extern "C" fn()) {
    let victim = Victim::parse(world.rank(), arguments);
    tell_story(world, arguments, victim.map(|it| Victim { finalize: Some(finalize), ..it }));
}

/// The same for all ranks, as threads.
pub fn threads(size: usize, arguments: &[String]) {
    thread::scope(|scope| {
        for (rank, comm) in ThreadComm::job(size).into_iter().enumerate() {
            let victim = Victim::parse(rank, arguments).map(|it| Victim { is_thread: true, ..it });
            scope.spawn(move || tell_story(World::new(comm).unwrap(), arguments, victim));
        }
    });
}
