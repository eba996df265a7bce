//! What `make install-mpi` lays out, as builds that look for PnetCDF meet it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pinc_tests::{Mpi, Process, repository, scratch, succeed, words};

const MPI: Mpi = Mpi::Open;

pub(crate) fn symbols(flag: &str, library: PathBuf) -> BTreeSet<String> {
    let listing = succeed(Command::new("nm").args([flag, "--defined-only"]).arg(library));
    listing.lines().filter_map(|line| line.split(' ').nth(2).map(String::from)).collect()
}

/// Preprocesses or compiles a source with the MPI's compiler.
fn compile(mpi: Mpi, source: &str, flags: &str) -> String {
    let path = scratch();
    fs::write(&path, source).unwrap();
    let mut compiler = mpi.command(mpi.path("bin/mpicc"));
    succeed(compiler.args(words("-Wall -Wextra -Werror")).args(words(flags)).arg(&*path))
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_the_header_and_the_symbols_are_pnetcdfs() {
    let [theirs, ours] = [MPI.path("include/pnetcdf.h"), MPI.drop_in("include/pinc-mpi/pnetcdf.h")];
    let exported = symbols("-D", MPI.drop_in("lib/libpinc-mpi.so"));
    let declared = compile(MPI, &format!("#include {theirs:?}\n"), "-E -x c");
    let names = declared.split(|it: char| !it.is_alphanumeric() && it != '_');
    let mut wanted =
        BTreeSet::from_iter(names.filter(|it| it.starts_with("ncmpi_")).map(String::from));
    assert_eq!(wanted.len(), 915);
    let fortran =
        |it: &String| it.starts_with("nfmpi_") || it.starts_with("__pnetcdf_MOD_nf90mpi_");
    wanted.extend(symbols("-D", MPI.path("lib/libpnetcdf.so")).into_iter().filter(fortran));
    wanted.retain(|it| it.starts_with("ncmpi_") || !it.contains("_vard"));
    assert!(wanted.len() > 2000);
    assert_eq!(Vec::from_iter(wanted.difference(&exported)), [""; 0]);
    let prefixes = ["ncmpi_", "nfmpi_", "__pnetcdf_MOD_", "pinc_comm_from_mpi"];
    let is_foreign = |name: &&String| !prefixes.iter().any(|it| name.starts_with(it));
    assert_eq!(Vec::from_iter(exported.iter().filter(is_foreign)), [""; 0]);
    let archived = symbols("-g", MPI.drop_in("lib/libpinc-mpi.a"));
    assert!(archived.is_superset(&(&exported | &symbols("-g", MPI.drop_in("lib/libpinc.a")))));

    // A second declaration of a function must have the same type.
    let own = fs::read_to_string(&ours).unwrap();
    let prototypes = own.lines().filter(|line| line.contains("ncmpi_") && line.ends_with(");"));
    let mut source = format!("#include {theirs:?}\n{}\n", Vec::from_iter(prototypes).join("\n"));
    compile(MPI, &source, "-fsyntax-only -x c");

    let macros = compile(MPI, &format!("#include {theirs:?}\n"), "-E -dM -x c");
    source = format!("#define OMPI_SKIP_MPICXX\n#include {ours:?}\n");
    for definition in macros.lines().filter_map(|line| line.strip_prefix("#define ")) {
        let (name, value) = definition.split_once(' ').unwrap();
        if name.starts_with("NC") && !value.contains('"') && !name.contains('(') {
            source += &format!("static_assert({name} == ({value}));\n");
        } else if name.starts_with("PNETCDF_") && name != "PNETCDF_PUBLIC_API" {
            source += &format!("static_assert(sizeof({name}));\n");
        }
    }
    assert!(source.lines().count() > 300);
    compile(MPI, &source, "-fsyntax-only -std=c++17 -x c++");
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_the_header_goes_with_netcdf_h_and_pincs_own() {
    let [own, other] = ["include/pinc-mpi", "include"].map(|it| MPI.drop_in(it));
    let flags =
        format!("-I{} -I{} -pedantic -fsyntax-only -std=c99", own.display(), other.display());
    for other in ["netcdf.h", "pinc_mpi.h"] {
        for [first, second] in [[other, "pnetcdf.h"], ["pnetcdf.h", other]] {
            let source =
                format!("#include <{first}>\n#include <{second}>\nchar v[] = PINC_MPI_VERSION;\n");
            compile(MPI, &source, &format!("{flags} -x c"));
        }
    }
    // A program may have names of its own that libnetcdf has too.
    compile(MPI, "#include <pnetcdf.h>\nfloat nc_open, ncopts;\n", &format!("{flags} -x c"));
}

const MAKEFILE: &str = "\
all: asked searched static
asked: ; $$(pnetcdf-config --cc) $(SOURCE) $$(pnetcdf-config --cflags --libs) -o $@
searched: ; $(MPICC) $(SOURCE) -I$(PNETCDF)/include -L$(PNETCDF)/lib -lpnetcdf -Wl,-rpath,$(PNETCDF)/lib -o $@
static: ; $(MPICC) $(SOURCE) -I$(PNETCDF)/include $(PNETCDF)/lib/libpnetcdf.a -lm -o $@
";

const PROJECT: &str = r#"
cmake_minimum_required(VERSION 3.13)
project(user C)
include(CheckSymbolExists)
find_path(HEADERS pnetcdf.h HINTS $ENV{PNETCDF}/include REQUIRED)
find_library(LIBRARY pnetcdf HINTS $ENV{PNETCDF}/lib REQUIRED)
set(CMAKE_REQUIRED_INCLUDES ${HEADERS})
set(CMAKE_REQUIRED_LIBRARIES ${LIBRARY})
check_symbol_exists(ncmpi_get_varn pnetcdf.h HAS_VARN)
find_package(PkgConfig)
set(CMAKE_PREFIX_PATH $ENV{PNETCDF})
pkg_check_modules(Package REQUIRED IMPORTED_TARGET pnetcdf>=1.12)
if(HAS_VARN)
  add_executable(found $ENV{SOURCE})
  target_include_directories(found PRIVATE ${HEADERS})
  target_link_libraries(found ${LIBRARY})
  add_executable(package $ENV{SOURCE})
  target_link_libraries(package PkgConfig::Package)
endif()
"#;

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_builds_find_the_prefix_after_it_has_moved() {
    let path = scratch();
    let folder = path.parent().unwrap();
    succeed(Command::new("cp").arg("-aT").arg(MPI.drop_in("")).arg(folder.join("moved")));
    let prefix = folder.join("moved/lib/pinc-mpi");
    fs::write(folder.join("Makefile"), MAKEFILE).unwrap();
    fs::write(folder.join("CMakeLists.txt"), PROJECT).unwrap();
    let run = |line: &str| {
        let search = format!("{}/bin:{}", prefix.display(), std::env::var("PATH").unwrap());
        let mut command = MPI.command("env");
        command.env("PATH", search).env("PNETCDF", &prefix).env("CC", MPI.path("bin/mpicc"));
        command.env("SOURCE", repository("tests/mpi/rules.c"));
        succeed(command.args(words(line)).current_dir(folder))
    };
    assert_eq!(run("pnetcdf-config --version --has-fortran"), "PnetCDF 1.15.0\nyes\n");
    assert!(run("pnetcdf-config --all").contains(&format!("-> {}\n", prefix.display())));
    ["make", "cmake -S . -B build", "cmake --build build"].into_iter().for_each(|it| _ = run(it));
    for program in ["asked", "searched", "static", "build/found", "build/package"] {
        let libraries = run(&format!("ldd {program}"));
        let own =
            libraries.lines().filter(|line| line.contains("libpinc") && line.contains("/moved/"));
        assert_eq!(own.count(), if program == "static" { 0 } else { 2 }, "{libraries}");
        assert!(!libraries.contains("libpnetcdf"), "{libraries}");
        succeed(&mut MPI.run(2, &folder.join(program)));
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_a_real_pnetcdf_is_left_alone() {
    const THEIRS: [&str; 4] = [
        "include/pnetcdf.h",
        "lib/libpnetcdf.so",
        "bin/pnetcdf-config",
        "lib/pkgconfig/pnetcdf.pc",
    ];
    let put = |file: &str, prefix: &Path| {
        succeed(Command::new("install").arg("-D").arg(MPI.path(file)).arg(prefix.join(file)))
    };
    let is_intact = |file: &str, prefix: &Path| {
        fs::read(prefix.join(file)).unwrap() == fs::read(MPI.path(file)).unwrap()
    };
    let prefix = scratch();
    succeed(Command::new("cp").arg("-aT").arg(MPI.drop_in("")).arg(&*prefix));
    THEIRS.iter().for_each(|file| _ = put(file, &prefix));
    let said = succeed(MPI.install(&prefix).env("MPIFC", ""));
    assert!(said.contains("Fortran is left out"), "{said}");
    let mut config = Command::new(prefix.join("lib/pinc-mpi/bin/pnetcdf-config"));
    assert_eq!(succeed(config.arg("--has-fortran")), "no\n");
    assert!(THEIRS.iter().all(|file| is_intact(file, &prefix)));
    let mut asked = Command::new("pkg-config");
    asked.env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig")).args(["--cflags", "pinc-mpi"]);
    let flags = format!("{} -fsyntax-only -x c", succeed(&mut asked));
    compile(MPI, "#include <pnetcdf.h>\nchar version[] = PINC_MPI_VERSION;\n", &flags);

    for file in THEIRS {
        let prefix = scratch();
        let layout = prefix.join("lib/pinc-mpi");
        put(file, &layout);
        let errors = Process::from(MPI.install(&prefix).output().unwrap()).errors;
        assert!(errors.contains(&format!("{file} is not pinc's")), "{errors}");
        assert!(is_intact(file, &layout) && !prefix.join("lib/libpinc-mpi.so").exists());
    }
    let output = MPI.install(&scratch()).env("MPICC", "false").output().unwrap();
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("set MPICC")
    );
}
