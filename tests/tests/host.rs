//! What pinc owes the program that it is a guest in. `tests/c/host.c` has most of the checks.

use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use pinc_core::{Options, World};
use pinc_tests::{Program, scratch, series, succeed};

fn host() -> Program {
    Program::build("tests/c/host.c", "-pthread -lm")
}

#[test]
fn no_thread_takes_a_signal() {
    succeed(host().on(1, "").arg("signals"));
}

#[test]
fn conversion_raises_no_floating_point_exception() {
    succeed(host().on(1, "").arg("traps"));
}

#[test]
fn a_child_of_a_threaded_program_can_use_libpinc() {
    succeed(host().on(1, "").arg("forks"));
}

#[test]
fn ranks_are_stuck_only_if_no_other_thread_can_go_on() {
    let program = Program::build("tests/c/threads.c", "-pthread");
    for backend in ["tcp", "shm", "ucx"] {
        for other_thread in ["parked", "ended", "asleep", "polling"] {
            succeed(program.on(2, "").env("PINC_BACKEND", backend).arg(other_thread));
        }
    }
}

#[test]
fn what_memory_cannot_hold_is_an_error() {
    succeed(host().on(1, "").arg("memory"));
}

fn values(path: &Path) -> Vec<i32> {
    pinc_core::open(&World::single().unwrap(), path).unwrap().get_vec("v", ..).unwrap()
}

#[test]
fn output_in_the_background_is_finished_at_exit() {
    let program = host();
    for (ranks, how) in [(1, "return"), (3, "return"), (2, "exit"), (2, "mismatch")] {
        let output = program.on(ranks, "").arg(how).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{how}: {errors}");
        assert_eq!(
            errors.contains("output to out.nc is incomplete"),
            how == "mismatch",
            "{errors}"
        );
        assert!(values(&program.folder().join("out.nc")).into_iter().eq(0..20 * ranks as i32));
    }
}

/// The test starts itself again, as the program that exits.
#[test]
fn a_rust_program_finishes_its_batch_at_exit() {
    const NAME: &str = "a_rust_program_finishes_its_batch_at_exit";
    if let Some(path) = env::var_os("OUTPUT_AT_EXIT") {
        let world = World::single().unwrap();
        let (file, var) = series(&world, &Options::new(), path.as_ref(), 1).unwrap();
        let mut output = file.into_background();
        output.batch(7, move |value, batch| {
            thread::sleep(Duration::from_millis(200));
            batch.put(var, (0, 0), value)
        });
        if env::var_os("WITH_EXIT").is_some() {
            std::process::exit(0);
        }
        return;
    }
    for how in ["WITH_EXIT", "WITH_RETURN"] {
        let (path, mut program) = (scratch(), Command::new(env::current_exe().unwrap()));
        succeed(program.args(["--exact", NAME]).env("OUTPUT_AT_EXIT", &*path).env(how, "1"));
        assert_eq!(values(&path), [7]);
    }
}
