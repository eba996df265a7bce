//! Fortran and C++: one source on PnetCDF and on the drop-in.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pinc_tests::{Mpi, Program, forecast, repository, scratch, succeed};

use crate::install::symbols;

fn assert_same_lines([ours, theirs]: [String; 2], what: &str) {
    for (number, (a, b)) in ours.lines().zip(theirs.lines()).enumerate() {
        assert_eq!(a, b, "{what}, line {}", number + 1);
    }
    assert_eq!(ours.len(), theirs.len(), "{what}");
}

/// PnetCDF leaves old bytes between the variables that it has moved, so the values are compared.
fn assert_same(file: &str, programs: [&Program; 2]) {
    let text = |path: PathBuf| match path.extension() {
        Some(extension) if extension == "nc" => succeed(Command::new("ncdump").arg(path)),
        _ => String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned(),
    };
    assert_same_lines(programs.map(|it| text(it.folder().join(file))), file);
}

fn with_job(source: &str) -> [PathBuf; 2] {
    ["fortran/examples/job.F90", source].map(repository)
}

/// The symbols that a program takes from libraries.
fn called(program: &Path) -> BTreeSet<String> {
    let listing = succeed(Command::new("nm").arg("-u").arg(program));
    listing.split_whitespace().map(String::from).collect()
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_every_fortran_procedure_answers_as_pnetcdfs() {
    let path = scratch();
    let calls = succeed(Command::new("python3").arg(repository("tests/fortran/data_calls.py")));
    fs::write(path.with_file_name("data_calls.inc"), calls).unwrap();
    let main = path.with_file_name("differential.F90");
    fs::copy(repository("tests/fortran/differential.F90"), &main).unwrap();
    let sources = [main, repository("tests/fortran/fixed_form.f")];

    let theirs = Mpi::Open.on_pnetcdf(&sources);
    let mut missed = symbols("-D", Mpi::Open.path("lib/libpnetcdf.so"));
    let called = called(&theirs.path());
    missed.retain(|it| it.starts_with("nfmpi_") || it.starts_with("__pnetcdf_MOD_nf90mpi_"));
    // The three that start with x are the C side of those that give a string.
    missed.retain(|it| !called.contains(it) && !it.contains("_vard") && !it.contains("mpi_x"));
    assert_eq!(Vec::from_iter(missed), [""; 0]);

    let ours = Mpi::ALL.map(|mpi| (mpi, mpi.on_drop_in(&sources)));
    for ranks in [1, 3] {
        succeed(&mut Mpi::Open.run(ranks, &theirs.path()));
        for (mpi, program) in &ours {
            succeed(&mut mpi.run(ranks, &program.path()));
            let logs = (0..ranks).map(|rank| format!("log.{rank}"));
            for file in logs.chain(["data.nc".into(), "rest.nc".into()]) {
                assert_same(&file, [program, &theirs]);
            }
        }
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_the_classes_answer_as_pnetcdfs() {
    let source = [repository("tests/mpi/classes.cpp")];
    let theirs = Mpi::Open.on_pnetcdf(&source);
    let expected = succeed(&mut Mpi::Open.run(2, &theirs.path()));
    assert!(expected.lines().count() > 100);
    for mpi in Mpi::ALL {
        let ours = mpi.on_drop_in(&source);
        assert_same_lines([succeed(&mut mpi.run(2, &ours.path())), expected.clone()], "output");
        assert_same("data.nc", [&ours, &theirs]);
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_the_weather_model_restarts_and_sections_are_right() {
    for mpi in Mpi::ALL {
        let model = mpi.on_drop_in(&with_job("fortran/examples/weather.F90"));
        forecast(model.folder(), |ranks| mpi.run(ranks, &model.path()));
        succeed(&mut mpi.run(2, &mpi.on_drop_in(&with_job("tests/fortran/sections.F90")).path()));
    }
}

/// Only the drop-in heeds `PINC_HINTS`.
#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_programs_that_are_built_already_switch_by_the_library_path() {
    for mpi in Mpi::ALL {
        let c = mpi.on_pnetcdf(&[repository("bench/yardstick.c")]);
        // The modules that come with MPICH are for a newer gfortran than Debian's.
        let fortran = (mpi == Mpi::Open).then(|| mpi.on_pnetcdf(&with_job("bench/weather.F90")));
        for program in [c].into_iter().chain(fortran) {
            let paths = [mpi.drop_in("lib/pinc-mpi/lib"), mpi.path("lib")];
            let mut command = mpi.run(2, &program.path());
            command.env("LD_LIBRARY_PATH", std::env::join_paths(paths).unwrap());
            succeed(
                command.env("PINC_HINTS", "format=netcdf4").args(["weather", "out.nc", "1", "48"]),
            );
            assert!(fs::read(program.folder().join("out.nc")).unwrap().starts_with(b"\x89HDF"));
        }
    }
}
