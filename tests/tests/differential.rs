//! One C program of random calls, built against pinc, the drop-in and PnetCDF.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use pinc_tests::{
    Mpi, Program, Scratch, installed, mpiexec, peer, repository, scratch, succeed, words,
};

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

fn sources() -> [PathBuf; 5] {
    ["main", "header", "data", "dispatch", "types"]
        .map(|it| repository(&format!("tests/c/differential/{it}.c")))
}

/// One run of the program. Every fourth has two groups of ranks.
struct Trial {
    seed: usize,
    ranks: usize,
    groups: usize,
    calls: usize,
    /// The minor version of PnetCDF if the drop-in is compared with it, or else 0.
    drop_in: u32,
}

/// What the traces have shown.
#[derive(Default)]
struct Seen {
    succeeded: BTreeSet<String>,
    codes: BTreeSet<String>,
}

fn trials(seeds: usize, ranks: usize, calls: usize, drop_in: u32) -> impl Iterator<Item = Trial> {
    let seeds = std::env::var("PINC_SEEDS").map_or(seeds, |seeds| seeds.parse().unwrap());
    (0..seeds).map(move |seed| {
        let (ranks, groups) = ([1, ranks][seed % 2], 1 + usize::from(seed % 4 == 3));
        // One rank is cheap, and has the calls that it takes to reach every function.
        Trial { seed, ranks, groups, calls: if ranks == 1 { calls } else { 1500 }, drop_in }
    })
}

impl Trial {
    fn run(&self, mut command: Command) -> Scratch {
        let (Self { seed, groups, calls, drop_in, .. }, results) = (self, scratch());
        fs::create_dir(&results).unwrap();
        command.args(words(&format!("{seed} {} {calls}", [1, 2, 5][seed % 3]))).arg(&*results);
        succeed(command.args(words(&format!("{groups} {drop_in}"))));
        results
    }

    fn compare(&self, results: [&Scratch; 2], seen: &mut Seen) {
        let Self { seed, ranks, groups, .. } = self;
        for rank in 0..*ranks {
            let trace = format!("{}/trace.{}", rank % groups, rank / groups);
            let [a, b] = results.map(|it| fs::read_to_string(it.join(&trace)).unwrap());
            for (number, (ours, theirs)) in a.lines().zip(b.lines()).enumerate() {
                assert_eq!(ours, theirs, "seed {seed}, {trace}, line {}", number + 1);
                let mut fields = ours.split(' ').map(String::from);
                let (name, code) = (fields.next().unwrap(), fields.next().unwrap_or_default());
                if code == "NC_NOERR" || code == "NC_ENOTENABLED" || name == "delete" {
                    seen.succeeded.insert(name);
                }
                seen.codes.extend(code.starts_with("NC_E").then_some(code));
            }
            assert_eq!(a.len(), b.len(), "seed {seed}, {trace}");
        }
        for group in 0..*groups {
            let files = results.map(|it| it.join(format!("{group}/out.nc")));
            if fs::read(&files[0]).unwrap() == fs::read(&files[1]).unwrap() {
                continue;
            }
            let report = succeed(mpiexec(1).arg(pnetcdf("bin/ncmpidiff")).args(files));
            assert!(!report.contains("DIFF"), "seed {seed}: {report}");
        }
    }
}

impl Seen {
    fn assert_is_all(mut self) {
        // Every line of a trace is made with these.
        self.succeeded.extend(["strerrno", "strerror", "inq_libvers"].map(String::from));
        let missed = Vec::from_iter(their_functions().difference(&self.succeeded).cloned());
        assert_eq!(missed, [""; 0], "never succeeded");
        println!("{} error codes: {:?}", self.codes.len(), self.codes);
        assert!(self.codes.len() >= 35, "{:?}", self.codes);
    }
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_pnetcdf_and_pinc_answer_random_calls_alike() {
    let flags = Program::flags("--cflags --libs");
    let ours = Program::compile(Command::new("gcc").arg("-DWITH_PINC"), &sources(), &flags);
    let (theirs, mut seen) = (Mpi::Open.on_pnetcdf(&sources()), Seen::default());
    for trial in trials(24, 3, 8000, 0) {
        let wrapper = if trial.seed == 1 { "valgrind -q --error-exitcode=99" } else { "" };
        let expected = trial.run(Mpi::Open.run(trial.ranks, &theirs.path()));
        trial.compare([&trial.run(ours.on(trial.ranks, wrapper)), &expected], &mut seen);
    }
    seen.assert_is_all();
}

/// conda-forge has no PnetCDF 1.15.0 for MPICH, so both MPIs are held to that for Open MPI.
#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_pnetcdf_and_the_drop_in_answer_random_calls_alike() {
    let ours = Mpi::ALL.map(|mpi| (mpi, mpi.on_drop_in(&sources())));
    let (theirs, mut seen) = (Mpi::Open.on_pnetcdf(&sources()), Seen::default());
    for trial in trials(24, 3, 8000, 15) {
        let expected = trial.run(Mpi::Open.run(trial.ranks, &theirs.path()));
        // MPICH's own barriers crawl with more ranks than cores.
        for (mpi, program) in ours.iter().filter(|it| it.0 == Mpi::Open || trial.seed < 4) {
            let results = trial.run(mpi.run(trial.ranks, &program.path()));
            trial.compare([&results, &expected], &mut seen);
        }
    }
    seen.assert_is_all();
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_pnetcdf_1_14_and_the_drop_in_answer_alike_under_mpich() {
    let programs = [Mpi::on_drop_in, Mpi::on_pnetcdf].map(|build| build(Mpi::Mpich, &sources()));
    for trial in trials(8, 2, 2000, 14) {
        let results =
            programs.each_ref().map(|it| trial.run(Mpi::Mpich.run(trial.ranks, &it.path())));
        trial.compare(results.each_ref(), &mut Seen::default());
    }
}
