//! libpinc as C and C++ programs meet it: installed, and from outside the checkout.

use std::fs;
use std::process::{Command, Stdio};

use pinc_tests::{
    Program, assert_valid, bare_gcc, bare_job, installed, repository, scratch, succeed, words,
};

const VALGRIND: &str = "valgrind -q --error-exitcode=99 --run-libc-freeres=no --leak-check=full \
    --errors-for-leak-kinds=definite,indirect --show-leak-kinds=definite,indirect";

fn values(path: impl AsRef<std::path::Path>, name: &str) -> Vec<f32> {
    netcdf::open(path).unwrap().variable(name).unwrap().get_values(..).unwrap()
}

#[test]
fn the_commux_functions() {
    let program = Program::build("tests/c/commux.c", "-pthread");
    succeed(&mut program.on(1, ""));
    succeed(&mut program.on(3, VALGRIND));
}

#[test]
fn groups_hints_layouts_and_threads() {
    let program = Program::build("tests/c/objects.c", "-pthread");
    succeed(&mut program.on(3, ""));
    succeed(&mut program.on(3, VALGRIND));
}

#[test]
fn output_in_the_background() {
    let program = Program::build("tests/c/background.c", "");
    succeed(&mut program.on(1, ""));
    succeed(&mut program.on(3, ""));
    succeed(&mut program.on(2, VALGRIND));
}

#[test]
fn netcdf_4_with_encodings_groups_and_strings() {
    let program = Program::build("tests/c/netcdf4.c", "");
    succeed(&mut program.on(1, ""));
    succeed(&mut program.on(3, VALGRIND));
    let expected = Vec::from_iter((0..300).map(|it| it as f32));
    assert_eq!(values(program.folder().join("out.nc"), "ocean/salt"), expected);
}

#[test]
fn appends_restarts_levels_and_packing() {
    let program = Program::build("tests/c/extensions.c", "");
    succeed(&mut program.on(1, ""));
    succeed(&mut program.on(3, VALGRIND));
}

#[test]
fn a_transport_is_checked_and_released() {
    succeed(&mut Program::build("tests/c/transport.c", "").on(1, VALGRIND));
}

#[test]
fn mistakes_get_codes() {
    succeed(&mut Program::build("tests/c/misuse.c", "").on(3, VALGRIND));
}

#[test]
fn the_examples_write_and_restart() {
    let path = scratch();
    succeed(Program::build("pinc-ffi/examples/write.c", "").on(2, VALGRIND).arg(&*path));
    succeed(Program::build("pinc-ffi/examples/restart.c", "").on(3, VALGRIND).arg(&*path));
    let expected = (0..4 * 4 * 6).map(|index| (100 * (index / 24) + index % 6) as f32);
    assert_eq!(values(&path, "temp"), Vec::from_iter(expected));

    succeed(Program::build("pinc-ffi/examples/mesh.c", "").on(3, VALGRIND).arg(&*path));
    assert!(values(&path, "salt").into_iter().eq((0..6000).map(|index| index as f32 + 0.5)));
    assert_valid(&path);
}

#[test]
fn programs_that_were_built_with_the_headers_of_0_3_0_run() {
    let headers = format!("-pthread -I{}", repository("tests/fixtures/include-0.3.0").display());
    let path = scratch();
    for (ranks, name) in [(2, "write"), (3, "restart"), (3, "mesh")] {
        succeed(
            Program::build(&format!("pinc-ffi/examples/{name}.c"), &headers)
                .on(ranks, "")
                .arg(&*path),
        );
    }
    assert_eq!(values(&path, "salt")[7], 7.5);
    succeed(&mut Program::build("tests/c/commux.c", &headers).on(3, ""));
}

#[test]
fn a_client_of_pinc_0_2_starts_from_bare_variables() {
    let (program, path) =
        (Program::build("tests/c/client.cpp", "-Wl,--no-as-needed -lnetcdf"), scratch());
    let ended = bare_job(3, |_| {
        let mut command = Command::new(program.path());
        command.arg(&*path);
        command
    });
    assert!(ended.iter().all(|rank| rank.status.success() && rank.errors.is_empty()), "{ended:?}");

    assert_eq!(fs::read(&path).unwrap()[..4], *b"CDF\x05");
    let stamp = netcdf::open(&path).unwrap().attribute("stamp").unwrap().value().unwrap();
    assert_eq!(stamp, "rank 0, linked".into());
    assert_eq!(values(&path, "time"), [60.5]);
    assert_eq!(values(&path, "face")[3..10], [3.0, 4.25, 5.25, 6.25, 7.25, 8.5, 9.5]);
    assert!(values(&path, "field2").into_iter().eq((2000..2060).map(|value| value as f32)));
}

#[test]
fn the_yardstick_passes_every_workload() {
    let program = Program::build("bench/yardstick.c", "-O2 -DWITH_PINC");
    for ranks in [1, 2, 3, 8] {
        for workload in ["raw", "slab", "block", "weather", "mesh", "series", "header"] {
            let line = succeed(program.on(ranks, "").args([workload, "out.nc", "1", "48"]));
            assert!(line.starts_with(workload), "{line}");
        }
    }
}

#[test]
fn the_headers_compile_with_netcdf_h_before_after_or_absent() {
    let (netcdf, pinc) =
        ("#include <netcdf.h>\n", "#include <pnetcdf_comm.h>\n#include <pnetcdf_commux.h>\n");
    let body =
        "int f(nc_type t) { return ncmpix_def_var(NC_EINDEP, NC_FillValue, t, NC_EEDGE, 0, 0); }\n";
    for includes in [[netcdf, pinc], [pinc, netcdf], [pinc, ""]] {
        for language in ["-x c -std=c99", "-x c++ -std=c++17"] {
            let source = scratch();
            fs::write(&source, includes.concat() + body).unwrap();
            let flags = words(&format!("{language} -pedantic -Wall -Wextra -Werror -fsyntax-only"));
            let mut gcc = if includes.contains(&netcdf) { Command::new("gcc") } else { bare_gcc() };
            succeed(gcc.args(flags).args(Program::flags("--cflags")).arg(&*source));
        }
    }
}

#[test]
fn only_the_api_is_exported_and_only_the_c_library_is_needed() {
    let symbols = |flag, library| {
        let listing =
            succeed(Command::new("nm").args([flag, "--defined-only"]).arg(installed(library)));
        Vec::from_iter(listing.lines().filter_map(|line| line.split(' ').nth(2).map(String::from)))
    };
    let exported = symbols("-D", "lib/libpinc.so");
    assert!(exported.iter().all(|name| name.starts_with("pinc_") || name.starts_with("ncmpix_")));
    assert_eq!(exported.iter().filter(|name| name.starts_with("pinc_commux_")).count(), 16);
    assert_eq!(symbols("-g", "lib/libpinc.a"), exported);

    let dynamic = succeed(Command::new("readelf").arg("-d").arg(installed("lib/libpinc.so")));
    assert!(dynamic.contains("[libpinc.so.0]"));
    for needed in dynamic.lines().filter(|line| line.contains("NEEDED")) {
        let runtime = ["[libc.", "[libm.", "[libdl.", "[libpthread.", "[ld-linux"];
        assert!(runtime.iter().any(|name| needed.contains(name)), "{needed}");
    }
}

fn assert_writes_alone(program: &std::path::Path, shared: bool) {
    let path = scratch();
    succeed(Command::new(program).arg(&*path).stdin(Stdio::null()));
    assert_eq!(values(&path, "temp").len(), 3 * 4 * 3);
    assert_eq!(
        succeed(Command::new("readelf").arg("-d").arg(program)).contains("libpinc.so"),
        shared
    );
}

#[test]
fn pkg_config_links_statically() {
    let flags =
        Program::flags("--static --cflags --libs").join(" ").replace("-lpinc", "-l:libpinc.a");
    let source = [repository("pinc-ffi/examples/write.c")];
    let program = Program::compile(&mut Command::new("gcc"), &source, &words(&flags));
    assert_writes_alone(&program.path(), false);
    succeed(&mut program.on(2, ""));
}

#[test]
fn a_wholly_static_program_runs_with_the_default_backend() {
    let source = [repository("pinc-ffi/examples/write.c")];
    let flags = Program::flags("--static --cflags --libs");
    succeed(&mut Program::compile(Command::new("gcc").arg("-static"), &source, &flags).on(2, ""));
}

#[test]
fn cmake_finds_both_libraries() {
    let (path, source) = (scratch(), repository("pinc-ffi/examples/write.c"));
    let (folder, mut project) = (path.parent().unwrap(), String::new());
    project +=
        "cmake_minimum_required(VERSION 3.13)\nproject(user C)\nfind_package(pinc 0.3 REQUIRED)\n";
    for target in ["pinc", "static"] {
        project += &format!(
            "add_executable({target} {source:?})\ntarget_link_libraries({target} pinc::{target})\n"
        );
    }
    fs::write(folder.join("CMakeLists.txt"), project).unwrap();
    let cmake = |arguments| {
        succeed(
            Command::new("cmake")
                .args(words(arguments))
                .env("CMAKE_PREFIX_PATH", installed(""))
                .current_dir(folder),
        )
    };
    cmake("-S . -B build");
    cmake("--build build");
    assert_writes_alone(&folder.join("build/pinc"), true);
    assert_writes_alone(&folder.join("build/static"), false);
}

#[test]
fn a_transport_of_ones_own_conforms_and_a_handler_gets_the_warnings() {
    let program = Program::build("tests/c/own_transport.c", "-pthread");
    let output = Command::new(program.path()).current_dir(program.folder()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
