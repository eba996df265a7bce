//! One rank of a [`Drill`](super::Drill). It prints what it has done and when, a line each.

use std::ffi::c_int;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, SystemTime};
use std::{fs, io, mem, process, ptr, thread};

use pinc_core::{Result, World};

use super::{Fault, Moment};
use crate::{Spy, Story};

fn report(event: &str, detail: impl std::fmt::Display) {
    println!("{event} {} {detail}", SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros());
}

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

/// The faults that can come on any thread, at any time.
fn strike(fault: Fault) -> io::Result<()> {
    report("fault", "");
    let signal = match fault {
        Fault::Kill => libc::SIGKILL,
        Fault::Term => {
            // SAFETY: `kill` takes no pointers.
            unsafe { libc::kill(process::id() as i32, libc::SIGTERM) };
            return Ok(());
        }
        Fault::Freeze | Fault::Pause => libc::SIGSTOP,
        Fault::Exit => process::exit(3),
        Fault::Full => return Err(io::Error::from_raw_os_error(libc::ENOSPC)),
        Fault::Return => return Err(io::Error::other("the program's own error")),
        Fault::Panic => panic!("the program's own fault"),
        Fault::Signals | Fault::Stray => return Ok(()),
    };
    // SAFETY: `raise` takes no pointers.
    unsafe { libc::raise(signal) };
    Ok(())
}

fn strike_later(fault: Fault, microseconds: u64, is_ready: fn() -> bool) {
    thread::spawn(move || {
        while !is_ready() {
            thread::sleep(Duration::from_micros(100));
        }
        thread::sleep(Duration::from_micros(microseconds));
        strike(fault)
    });
}

/// Beside the main thread and the one that asks, there is then pinc's own.
fn is_admitted() -> bool {
    fs::read_dir("/proc/self/task").unwrap().count() > 2
}

fn arm(fault: Fault, moment: Moment, world: &World, spy: &Spy) -> Result<()> {
    match moment {
        Moment::Start if fault == Fault::Stray => strike(fault).map(|()| world.barrier())??,
        Moment::Start if fault == Fault::Signals => strike(fault).map(|()| start_signals())?,
        Moment::Start => strike(fault)?,
        Moment::Storage(others) => {
            let mut calls = 0..;
            spy.set_rule(move |_| {
                if calls.next() == Some(others) { strike(fault) } else { Ok(()) }
                    .map(|()| usize::MAX)
            });
        }
        Moment::Later(microseconds) => strike_later(fault, microseconds, || true),
        Moment::Joining(_) => {}
    }
    Ok(())
}

/// The arguments are `PATH STORY STRATEGY`, and for the victim `FAULT STEP MOMENT`.
pub fn main(arguments: &[String]) {
    let [path, story, strategy, doom @ ..] = arguments else { panic!("too few arguments") };
    let doom = doom.first_chunk().map(|[fault, step, moment]| {
        let number = moment.trim_matches(|it: char| !it.is_ascii_digit()).parse().unwrap_or(0);
        let moments = [
            Moment::Start,
            Moment::Storage(number),
            Moment::Later(number),
            Moment::Joining(number),
        ];
        (named(Fault::ALL, fault), step.parse().unwrap(), named(moments, moment))
    });
    match doom {
        Some((Fault::Signals, 0, _)) => start_signals(),
        Some((fault, _, Moment::Joining(delay))) => strike_later(fault, delay, is_admitted),
        _ => {}
    }
    let world = match World::from_env() {
        Ok(world) => world,
        Err(error) => return report("error", format!("{error:?}")),
    };
    let spy = Spy::default();
    let options = spy.options(world.rank()).hint("strategy", strategy).hint("aggregators", 99);
    let before = |step| {
        report("step", step);
        let doom = doom.filter(|&(_, at, _)| at == step);
        doom.map_or(Ok(()), |(fault, _, moment)| arm(fault, moment, &world, &spy))
    };
    let tell = || named(Story::ALL, story).tell((&world, options, path.as_ref()), before);
    if let Ok(Err(error)) = catch_unwind(AssertUnwindSafe(tell)) {
        report("error", format!("{error:?}"));
    }
    // Its file alone must release the others.
    if matches!(doom, Some((Fault::Return | Fault::Panic, ..))) {
        thread::sleep(2 * super::WATCHDOG);
    }
}
