//! One C program of random calls, built against pinc and against PnetCDF 1.15.0.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use pinc_tests::{Program, installed, mpiexec, peer, repository, scratch, succeed, words};

const CALLS: usize = 2000;

fn pnetcdf(path: &str) -> PathBuf {
    peer("openmpi").join(path)
}

fn functions(library: PathBuf, prefix: &str) -> BTreeSet<String> {
    let listing = succeed(Command::new("nm").args(["-D", "--defined-only"]).arg(library));
    listing.lines().filter_map(|line| Some(line.split_once(prefix)?.1.to_owned())).collect()
}

/// The C functions that PnetCDF both declares and has, less the deprecated vard four.
fn their_functions() -> BTreeSet<String> {
    let header = fs::read_to_string(pnetcdf("include/pnetcdf.h")).unwrap();
    let mut functions = functions(pnetcdf("lib/libpnetcdf.so"), " T ncmpi_");
    functions.retain(|name| header.contains(&format!("ncmpi_{name}(")) && !name.contains("t_vard"));
    assert_eq!(functions.len(), 909);
    functions
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_pnetcdf_programs_port_by_renaming() {
    let (theirs, ours) = (their_functions(), functions(installed("lib/libpinc.so"), " T ncmpix_"));
    assert_eq!(Vec::from_iter(theirs.difference(&ours)), [""; 0]);

    // Given the arguments of PnetCDF's function, each twin must compile, and each constant agree.
    let mut source = String::from(
        "#define OMPI_SKIP_MPICXX\n#include <pnetcdf.h>\n#include <pnetcdf_comm.h>\n#include <utility>\n\
         template <class T> struct Ours { using type = T; };\n\
         template <> struct Ours<MPI_Comm> { using type = PINC_Comm; };\n\
         template <> struct Ours<MPI_Info> { using type = PINC_Info; };\n\
         template <> struct Ours<MPI_Info *> { using type = PINC_Info *; };\n\
         template <> struct Ours<MPI_Datatype> { using type = PINC_Datatype; };\n\
         template <> struct Ours<const MPI_Datatype *> { using type = const PINC_Datatype *; };\n\
         template <class R, class... A, class F> R twin(R (*)(A...), F f) { return f(typename Ours<A>::type{}...); }\n\
         void all() {\n",
    );
    theirs.iter().for_each(|name| source += &format!("(void)twin(ncmpi_{name}, ncmpix_{name});\n"));
    let constants = fs::read_to_string(installed("include/pinc/constants.h")).unwrap();
    for definition in constants.lines().filter_map(|line| line.strip_prefix("#define NC_")) {
        let (name, value) = definition.split(" /*").next().unwrap().split_once(' ').unwrap();
        if !["FillValue", "MAX_DIMS", "MAX_ATTRS", "MAX_VARS", "MAX_VAR_DIMS"].contains(&name) {
            source += &format!("static_assert(NC_{name} == ({value}));\n");
        }
    }
    let path = scratch();
    fs::write(&path, source + "}\n").unwrap();
    let mut compiler = Command::new("g++");
    compiler
        .args(words("-std=c++17 -fsyntax-only -DPINC_NO_NETCDF_H -x c++ -I"))
        .arg(pnetcdf("include"));
    succeed(compiler.args(Program::flags("--cflags")).arg(&*path));
}

fn build_both() -> [Program; 2] {
    let sources = ["main", "header", "data", "dispatch"]
        .map(|it| repository(&format!("tests/c/differential/{it}.c")));
    let gcc = || Command::new("gcc");
    let library = pnetcdf("lib").display().to_string();
    let theirs = [
        format!("-I{library}/../include"),
        format!("-L{library}"),
        format!("-Wl,-rpath,{library}"),
    ];
    [
        Program::compile(gcc().arg("-DWITH_PINC"), &sources, &Program::flags("--cflags --libs")),
        Program::compile(gcc().args(theirs), &sources, &["-lpnetcdf", "-lmpi"]),
    ]
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_pnetcdf_and_pinc_answer_random_calls_alike() {
    let ([ours, theirs], mut succeeded, mut codes) =
        (build_both(), BTreeSet::new(), BTreeSet::new());
    let seeds = std::env::var("PINC_SEEDS").map_or(48, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let (ranks, format, files) =
            ([1, 3][seed % 2], [1, 2, 5][seed % 3], [scratch(), scratch()]);
        let arguments = |side: usize| {
            let folder = files[side].parent().unwrap().display();
            [seed.to_string(), format.to_string(), CALLS.to_string(), folder.to_string()]
        };
        let wrapper = if seed == 1 { "valgrind -q --error-exitcode=99" } else { "" };
        succeed(ours.on(ranks, wrapper).args(arguments(0)));
        succeed(mpiexec(ranks).arg(theirs.path()).args(arguments(1)));

        for rank in 0..ranks {
            let [a, b] = files
                .each_ref()
                .map(|it| fs::read_to_string(it.with_file_name(format!("trace.{rank}"))).unwrap());
            for (number, (ours, theirs)) in a.lines().zip(b.lines()).enumerate() {
                assert_eq!(ours, theirs, "seed {seed}, rank {rank}, line {}", number + 1);
                let mut fields = ours.split(' ').map(String::from);
                let (name, code) = (fields.next().unwrap(), fields.next().unwrap_or_default());
                if code == "NC_NOERR" || code == "NC_ENOTENABLED" || name == "delete" {
                    succeeded.insert(name);
                }
                codes.insert(code);
            }
            assert_eq!(a.len(), b.len());
        }
        let report =
            succeed(mpiexec(1).arg(pnetcdf("bin/ncmpidiff")).args(files.iter().map(|it| &**it)));
        assert!(!report.contains("DIFF"), "seed {seed}: {report}");
    }

    // Every line of a trace is made with these.
    succeeded.extend(["strerrno", "strerror", "inq_libvers"].map(String::from));
    assert_eq!(
        Vec::from_iter(their_functions().difference(&succeeded)),
        [""; 0],
        "never succeeded"
    );
    codes.retain(|code| code.starts_with("NC_E"));
    println!("{} error codes: {codes:?}", codes.len());
    assert!(codes.len() >= 35, "{codes:?}");
}
