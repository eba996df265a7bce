//! The drop-in for PnetCDF, under Open MPI and MPICH. `differential.rs` has its random calls.

mod install;
mod languages;

use std::fs;
use std::process::Command;

use pinc_tests::{Mpi, file_of_one_rank, repository, succeed};

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_mpi_conforms_as_a_backend() {
    for mpi in Mpi::ALL {
        let program = mpi.on_drop_in(&[repository("tests/mpi/transport.c")]);
        for (turn, ranks) in [1, 2, 3, 5, 8].into_iter().enumerate() {
            succeed(mpi.run(ranks, &program.path()).arg(["multiple", "single"][turn % 2]));
            assert!(fs::read(program.folder().join("out.nc")).unwrap() == file_of_one_rank());
        }
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_any_datatype_moves_what_mpi_packs() {
    for mpi in Mpi::ALL {
        let program = mpi.on_drop_in(&[repository("tests/mpi/datatypes.c")]);
        succeed(mpi.run(1, &program.path()).arg("3000"));
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_defaults_hints_and_safe_mode_are_pnetcdfs() {
    let source = [repository("tests/mpi/rules.c")];
    for mpi in Mpi::ALL {
        succeed(&mut mpi.run(2, &mpi.on_pnetcdf(&source).path()));
        let program = mpi.on_drop_in(&source);
        let output = mpi.run(2, &program.path()).output().unwrap();
        // It has nothing to say of the keys that it does not know.
        let warning =
            "pinc: ncmpix_close: out.nc is closed, and 1 pending requests were cancelled\n";
        assert_eq!(String::from_utf8_lossy(&output.stderr), warning.repeat(2));
        assert!(output.status.success());
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_files_of_overlapping_groups_take_turns() {
    let source = [repository("tests/mpi/uses.c")];
    succeed(&mut Mpi::Open.run(3, &Mpi::Open.on_pnetcdf(&source).path()));
    for mpi in Mpi::ALL {
        succeed(&mut mpi.run(3, &mpi.on_drop_in(&source).path()));
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_no_rank_hangs_and_threads_keep_to_the_level() {
    for mpi in Mpi::ALL {
        let program = mpi.on_drop_in(&[repository("tests/mpi/promises.c")]);
        succeed(mpi.run(2, &program.path()).arg("funneled"));
        succeed(mpi.run(3, &program.path()).arg("multiple"));
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_the_yardstick_passes_on_the_drop_in() {
    for mpi in Mpi::ALL {
        let program = mpi.on_drop_in(&[repository("bench/yardstick.c")]);
        for workload in ["slab", "block", "weather", "mesh", "series", "header"] {
            let line = succeed(mpi.run(3, &program.path()).args([workload, "out.nc", "1", "48"]));
            assert!(line.starts_with(workload), "{line}");
        }
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_habits_and_sessions_work_as_on_pnetcdf() {
    for (source, ranks) in [("tests/mpi/habits.c", 1), ("tests/mpi/sessions.c", 2)] {
        let source = [repository(source)];
        succeed(&mut Mpi::Open.run(ranks, &Mpi::Open.on_pnetcdf(&source).path()));
        for mpi in Mpi::ALL {
            succeed(&mut mpi.run(ranks, &mpi.on_drop_in(&source).path()));
        }
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_a_hint_makes_an_unchanged_program_write_netcdf_4() {
    let program = Mpi::Open.on_drop_in(&[repository("bench/yardstick.c")]);
    for workload in ["block", "weather", "mesh"] {
        let mut command = Mpi::Open.run(3, &program.path());
        command.env("PINC_HINTS", "format=netcdf4;deflate=1");
        succeed(command.args([workload, "out.nc", "1", "48"]));
        let header =
            succeed(Command::new("ncdump").arg("-hs").arg(program.folder().join("out.nc")));
        assert!(header.contains("v0:_DeflateLevel = 1"), "{header}");
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_a_launcher_that_mpi_does_not_know_is_pointed_out() {
    let program = Mpi::Open.on_drop_in(&[repository("tests/mpi/habits.c")]);
    for (size, warnings) in [("1", 0), ("3", 1)] {
        let output = Mpi::Open.run(1, &program.path()).env("WORLD_SIZE", size).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert_eq!(errors.matches("start it with mpiexec").count(), warnings, "{errors}");
    }
}
