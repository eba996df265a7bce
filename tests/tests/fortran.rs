//! The module `pnetcdf_comm`, installed, from gfortran and from flang.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use pinc_tests::{Program, forecast, installed, libnetcdf, repository, scratch, succeed, words};

fn install(prefix: &Path, compiler: &str) -> String {
    succeed(Command::new("cp").arg("-aT").arg(installed("")).arg(prefix));
    succeed(Command::new(repository("fortran/install")).env("FC", compiler).arg(prefix))
}

static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = installed("").with_extension("gfortran");
    let _ = fs::remove_dir_all(&prefix);
    install(&prefix, "gfortran");
    prefix
});

fn flags(prefix: &Path) -> Vec<String> {
    let mut command = Command::new("pkg-config");
    command.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"));
    words(&succeed(command.args(words("--cflags --libs pinc-fortran"))))
}

fn build(source: &str, optimised: &str) -> Program {
    let sources = ["fortran/examples/job.F90", source].map(repository);
    Program::compile(Command::new("gfortran").arg(optimised), &sources, &flags(&PREFIX))
}

#[test]
fn the_weather_model_restarts_on_fewer_ranks() {
    let model = build("fortran/examples/weather.F90", "-O2");
    forecast(model.folder(), |ranks| model.on(ranks, ""));
}

#[test]
fn sections_are_right_in_requests() {
    for optimised in ["-O0", "-O3"] {
        succeed(&mut build("tests/fortran/sections.F90", optimised).on(2, ""));
    }
}

#[test]
fn groups_hints_decompositions_and_netcdf_4() {
    let program = build("tests/fortran/objects.f90", "-O0");
    succeed(&mut program.on(1, ""));
    succeed(&mut program.on(3, "valgrind -q --error-exitcode=99"));
}

#[test]
fn appends_restarts_and_levels() {
    succeed(&mut build("tests/fortran/extensions.f90", "-O0").on(3, ""));
}

#[test]
fn cmake_finds_the_module() {
    let (path, source) = (scratch(), repository("fortran/examples/write.f90"));
    let folder = path.parent().unwrap();
    let project = format!(
        "cmake_minimum_required(VERSION 3.13)\nproject(user Fortran)\nfind_package(pinc REQUIRED)\n\
         add_executable(write {source:?})\ntarget_link_libraries(write pinc::fortran)\n"
    );
    fs::write(folder.join("CMakeLists.txt"), project).unwrap();
    for line in ["cmake -S . -B build", "cmake --build build", "build/write"] {
        let mut command = Command::new("env");
        succeed(command.args(words(line)).env("CMAKE_PREFIX_PATH", &*PREFIX).current_dir(folder));
    }
    let file = libnetcdf(folder.join("out.nc")).unwrap();
    let temp = file.variable("temp").unwrap().get_values::<f32, _>(..).unwrap();
    assert_eq!(temp, [[290.0; 8], [300.0; 8], [310.0; 8]].concat());
}

#[test]
fn flang_builds_it_too() {
    let path = scratch();
    let (folder, prefix) = (path.parent().unwrap(), path.with_file_name("prefix"));
    install(&prefix, "flang-new-19");
    let run = |ranks: usize| {
        let mut command = Command::new(installed("bin/pinc"));
        command.args(words(&format!("run -n {ranks} -- ./a.out"))).current_dir(folder);
        command
    };
    let build = |source: &str| {
        let sources = ["fortran/examples/job.F90", source].map(repository);
        succeed(Command::new("flang-new-19").args(sources).args(flags(&prefix)).current_dir(folder))
    };
    build("fortran/examples/weather.F90");
    forecast(folder, run);
    for source in ["tests/fortran/sections.F90", "tests/fortran/objects.f90"] {
        build(source);
        succeed(&mut run(2));
    }

    // The drop-in's module needs nothing of MPI's.
    let mut generator = Command::new(repository("api/generate"));
    succeed(generator.arg("fortran").arg(folder).arg("mpi"));
    succeed(
        Command::new("flang-new-19").args(words("-fsyntax-only module.F90")).current_dir(folder),
    );
}

#[test]
fn an_install_without_a_compiler_says_so() {
    let prefix = scratch();
    assert!(install(&prefix, "").contains("The Fortran module is left out"));
    assert!(!prefix.join("lib/pkgconfig/pinc-fortran.pc").exists());
}
