//! What pinc owes the program that it is a guest in. `tests/c/host.c` has most of the checks.

use pinc_tests::{Program, succeed};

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
