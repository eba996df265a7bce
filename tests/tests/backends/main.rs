//! Every backend, across real processes.

mod devices;
mod setup;

use std::fs;
use std::os::unix::process::ExitStatusExt;

use pinc_tests::{Process, file_of_one_rank, scratch};

use crate::setup::Setup;

const SIZES: [usize; 5] = [1, 2, 3, 5, 8];

#[track_caller]
fn assert_all_succeed(ended: &[Process], backend: &str) {
    let is_good =
        |it: &Process| it.status.success() && it.output.ends_with(&format!(" {backend}\n"));
    assert!(ended.iter().all(is_good), "{ended:#?}");
}

/// All ranks end with an error that has these words, but for one that is `killed`.
#[track_caller]
fn assert_all_fail(ended: &[Process], killed: Option<usize>, words: &[&str]) {
    for (rank, it) in ended.iter().enumerate() {
        let says = words.iter().all(|word| it.errors.contains(word));
        let is_right = if killed == Some(rank) {
            it.status.signal() == Some(9)
        } else {
            it.status.code() == Some(1) && says
        };
        assert!(is_right, "rank {rank} of {ended:#?}");
    }
}

/// The suite passes, and the file is the same as one rank's. Gives what the last rank has logged.
fn conforms_on(setup: &Setup, size: usize) -> String {
    let path = scratch();
    let mut ended = setup.run(size, &format!("conform write={}", path.display()));
    assert_all_succeed(&ended, setup.name);
    assert!(fs::read(&path).unwrap() == file_of_one_rank(), "{size} ranks");
    ended.remove(size - 1).errors
}

fn conforms(setup: &Setup) {
    for size in SIZES {
        let log = conforms_on(setup, size);
        assert!(log.lines().all(|line| line.starts_with("double: ")), "{log}");
        let victim = [size - 1, 0][size % 2];
        let mut ended = setup.run(size, &format!("lose={victim}"));
        assert_eq!(ended.remove(victim).status.signal(), Some(9));
        assert_all_succeed(&ended, setup.name);
    }
    // A death at any moment of a transfer, and exits that drop nothing or say nothing.
    let path = scratch();
    let ended = setup.run(3, &format!("doom=1 churn={}", path.display()));
    assert_all_fail(&ended, Some(1), &["rank 1 ", "RankLost"]);
    assert_all_succeed(&setup.run(3, &format!("write={} exit", path.display())), setup.name);
    assert_all_succeed(&setup.run(2, "vanish"), setup.name);
}

#[test]
fn threads_conform() {
    for size in SIZES {
        pinc_core::World::threads(size, pinc_core::comm::conformance::run).unwrap();
        std::thread::scope(|scope| {
            for comm in pinc_core::comm::ThreadComm::job(size) {
                let world = || pinc_core::World::new(comm).unwrap();
                scope.spawn(move || {
                    pinc_core::comm::conformance::lose_rank(world(), size / 2, drop).unwrap()
                });
            }
        });
    }
}

#[test]
fn tcp_conforms() {
    conforms(&Setup::named("tcp"));
}

#[test]
fn shared_memory_conforms() {
    conforms(&Setup::named("shm"));
}

#[test]
fn the_systems_ucx_conforms() {
    conforms(&Setup::named("ucx"));
}

#[test]
fn the_systems_ucx_conforms_over_sockets() {
    conforms(&Setup::named("ucx").with("UCX_TLS", "self,tcp"));
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_ucx_conforms() {
    conforms(&Setup::newer_ucx());
    conforms_on(&Setup::newer_ucx().with("UCX_TLS", "self,tcp"), 3);
}

/// They would start CUDA as they are loaded.
#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_ucx_is_kept_from_its_cuda_modules() {
    let tries =
        |setup: Setup| setup.with("LD_DEBUG", "files").run(2, "")[0].errors.contains("libuct_cuda");
    assert!(!tries(Setup::newer_ucx()) && tries(Setup::newer_ucx().with("UCX_MODULES", "all")));
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_ucc_conforms() {
    conforms(&Setup::ucc());
    let traced = Setup::ucc().with("UCC_COLL_TRACE", "info").run(2, "conform").remove(0).errors;
    for collective in ["Bcast", "Allgather", "Alltoallv"] {
        assert!(traced.matches(collective).count() > 3, "{traced}");
    }
}

#[test]
fn a_named_backend_that_one_rank_lacks_fails_on_all() {
    for (setup, variable) in [
        (Setup::named("ucx"), "PINC_UCX_LIBRARY"),
        (Setup::hccl(""), "PINC_HCCL_LIBRARY"),
        (Setup::nccl(""), "PINC_CUDA_LIBRARY"),
    ] {
        let ended = setup.run_with((2, setup.with(variable, "/no/such.so")), 4, "");
        assert_all_fail(&ended, None, &[setup.name, "rank 2: ", "/no/such.so: cannot open"]);
    }
    let ended = Setup::named("ucc").with("PINC_UCC_LIBRARY", "libm.so.6").run(2, "");
    assert_all_fail(&ended, None, &["rank 0: libm.so.6 has no function ucc_init_version"]);
    let ended = Setup::named("tcp").run_with((1, Setup::named("ucx")), 3, "");
    assert_all_fail(&ended, None, &["rank 0 asks for the backend tcp, but rank 1 for ucx"]);
}

#[test]
fn auto_settles_on_what_works_on_all_ranks() {
    let auto = Setup::named("auto");
    let ended = auto.with("LD_DEBUG", "files").run(3, "");
    assert_all_succeed(&ended, "shm");
    assert!(!ended[0].errors.contains("libucp"));

    // One rank has no room to map shared memory.
    let cramped = auto.with("FILE_SIZE_LIMIT", "10000");
    assert_all_succeed(&auto.run_with((1, cramped.clone()), 3, ""), "ucx");
    let ended = auto.run_with((1, cramped.with("PINC_UCX_LIBRARY", "/no/such.so")), 3, "conform");
    assert_all_succeed(&ended, "tcp");
    assert_eq!(ended[0].errors, "");

    // UCX loads, but has no transport at all, or none that reaches the others.
    for transports in ["none", "self"] {
        let ended = auto.run_with((1, cramped.with("UCX_TLS", transports)), 3, "conform");
        assert_all_succeed(&ended, "tcp");
        assert!(ended[0].errors.contains("using TCP, as UCX cannot start"), "{ended:#?}");
    }
}
