//! The two MPIs, each with its PnetCDF and with the drop-in.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::{Program, installed, mpiexec, peer, repository, succeed, words};

/// Long messages are cut small, so that the tests have some. Distributions add `-flto`.
const CFLAGS: &str = "-g -flto -Wall -Wextra -Werror -pedantic -DPIECE=1000003";

/// An MPI from conda-forge.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs)]
pub enum Mpi {
    Open,
    Mpich,
}

impl Mpi {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Open, Self::Mpich];

    /// A path within its prefix.
    pub fn path(self, path: &str) -> PathBuf {
        peer(["openmpi", "mpich"][self as usize]).join(path)
    }

    /// A command that may run this MPI's compiler.
    pub fn command(self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (language, compiler) in [("CC", "gcc"), ("CXX", "g++"), ("FC", "gfortran")] {
            command.envs(["OMPI", "MPICH"].map(|mpi| (format!("{mpi}_{language}"), compiler)));
        }
        command.env("MPICC", self.path("bin/mpicc"));
        command
    }

    /// The last step of `make install-mpi`, on a copy of the installed pinc.
    pub fn install(self, prefix: &Path) -> Command {
        succeed(Command::new("cp").arg("-aT").arg(installed("")).arg(prefix));
        let mut command = self.command(repository("mpi/package/install"));
        command.env("CFLAGS", CFLAGS).env("FCFLAGS", "-Wall -Wextra -Werror").arg(prefix);
        command
    }

    /// A path within the prefix that has the drop-in for this MPI.
    pub fn drop_in(self, path: &str) -> PathBuf {
        static PREFIXES: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
        let install = || {
            let prefix = installed("").with_extension(format!("{self:?}"));
            let _ = std::fs::remove_dir_all(&prefix);
            succeed(&mut self.install(&prefix));
            prefix
        };
        PREFIXES[self as usize].get_or_init(install).join(path)
    }

    /// The first source tells the language.
    fn compile(self, sources: &[PathBuf], mut flags: Vec<String>) -> Program {
        flags.push(format!("-Wl,-rpath,{}", self.path("lib").display()));
        let (compiler, own) = match sources[0].extension().unwrap().to_str().unwrap() {
            "c" => ("bin/mpicc", ""),
            "cpp" => ("bin/mpicxx", "-std=c++17"),
            _ => ("bin/mpifort", "-DWITH_MPI -ffree-line-length-none -Wno-unused-parameter"),
        };
        let mut command = self.command(self.path(compiler));
        if self == Self::Mpich && compiler == "bin/mpifort" {
            command.arg(repository("tests/fortran/mpich.F90"));
        }
        Program::compile(command.args(words(own)), sources, &flags)
    }

    /// Builds a program on PnetCDF.
    pub fn on_pnetcdf(self, sources: &[PathBuf]) -> Program {
        self.compile(sources, words("-lpnetcdf"))
    }

    /// Builds a program on the drop-in.
    pub fn on_drop_in(self, sources: &[PathBuf]) -> Program {
        let mut command = Command::new("pkg-config");
        command.env("PKG_CONFIG_PATH", self.drop_in("lib/pkgconfig"));
        self.compile(sources, words(&succeed(command.args(words("--cflags --libs pinc-mpi")))))
    }

    /// Its launcher, for ranks that talk through shared memory.
    pub fn launcher(self, ranks: usize) -> Command {
        let mut command = mpiexec(ranks);
        // On a busy machine, a rank that only yields waits a whole time slice for each message.
        command.env("OMPI_MCA_mpi_yield_when_idle", "1");
        command.env("OMPI_MCA_threads_pthreads_yield_strategy", "nanosleep");
        if self == Self::Mpich {
            command = Command::new(self.path("bin/mpiexec"));
            command.args(words("-iface lo -n")).arg(ranks.to_string());
            command.env("MPIEXEC_TIMEOUT", "120").env("UCX_TLS", "self,sm");
            command.env("UCX_NET_DEVICES", "lo").env("LD_LIBRARY_PATH", self.path("lib"));
        }
        command
    }

    /// Runs a program in its folder.
    pub fn run(self, ranks: usize, program: &Path) -> Command {
        let mut command = self.launcher(ranks);
        command.arg(program).current_dir(program.parent().unwrap()).env("PINC_TIMEOUT", "60");
        command
    }
}
