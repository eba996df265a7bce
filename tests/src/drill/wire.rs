//! How the ranks of a drill are started, for each kind of wire.

use std::fs::File;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use crate::{BareJob, Mpi, Program, built, repository, words};

/// What carries a job's messages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs)]
pub enum Wire {
    Tcp,
    Shm,
    Ucx,
    Threads,
    OpenMpi,
    Mpich,
    /// On Open MPI. It and the next need the environments of `tests/python/run`.
    Mpi4py,
    Gloo,
}

impl Wire {
    /// The backends of processes that join by themselves.
    pub const BACKENDS: [Self; 3] = [Self::Tcp, Self::Shm, Self::Ucx];

    /// Every wire.
    pub const ALL: [Self; 8] = {
        use Wire::*;
        [Tcp, Shm, Ucx, Threads, OpenMpi, Mpich, Mpi4py, Gloo]
    };

    /// Its name on the command line.
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub(super) fn is_backend(self) -> bool {
        Self::BACKENDS.contains(&self)
    }

    /// Whether the other ranks live on when one dies. MPI's launchers end them.
    pub(super) fn survives_deaths(self) -> bool {
        self.is_backend() || self == Self::Gloo
    }

    /// Starts a process for each rank of a backend, or else one for the whole job. All ranks get
    /// the `arguments`, and append their output to `log`.
    pub(super) fn start(
        self,
        ranks: usize,
        (arguments, log): (&[String], &Path),
        timeout: u64,
    ) -> Vec<Child> {
        File::create(log).unwrap();
        let logged = [&words("sh -c")[..], &[r#"exec "$@" >> "$0" 2>&1"#.into()]].concat();
        let command = |launcher: Option<Command>, program: Vec<String>| {
            let mut command = launcher.unwrap_or_else(|| Command::new("env"));
            command.args(&logged).arg(log).args(program).args(arguments);
            command.env("PINC_TIMEOUT", timeout.to_string());
            command
        };
        let text = |path: &Path| path.display().to_string();
        let drill = |task: &str| [vec![text(&built("drill"))], words(task)].concat();
        let python = |environment: &str, task: &str| {
            let python = repository(&format!("target/python/{environment}/bin/python"));
            let files = [python, repository("tests/python/drill.py"), built(LIBRARY)];
            [files.map(|it| text(&it)).into(), words(task)].concat()
        };
        let on_mpi = |mpi: Mpi| command(Some(mpi.launcher(ranks)), vec![text(&driver(mpi).path())]);
        let mut job = match self {
            Self::Tcp | Self::Shm | Self::Ucx => {
                let (job, mut command) = (BareJob::new(ranks), command(None, drill("rank")));
                command.env("PINC_BACKEND", self.name());
                return (0..ranks).map(|rank| job.start(rank, &mut command)).collect();
            }
            Self::Threads => command(None, drill(&format!("threads {ranks}"))),
            Self::OpenMpi => on_mpi(Mpi::Open),
            Self::Mpich => on_mpi(Mpi::Mpich),
            Self::Mpi4py => {
                let mut launcher = Mpi::Open.launcher(ranks);
                launcher.env("MPI4PY_LIBMPI", Mpi::Open.path("lib/libmpi.so"));
                command(Some(launcher), python("main", "mpi4py"))
            }
            Self::Gloo => command(None, python("torch", &format!("gloo={ranks}"))),
        };
        job.env("GLOO_SOCKET_IFNAME", "lo").stdin(Stdio::null());
        vec![job.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()]
    }
}

/// A rank for another language's wire.
const LIBRARY: &str = "examples/libdrill_rank.so";

fn driver(mpi: Mpi) -> &'static Program {
    static DRIVERS: [OnceLock<Program>; 2] = [const { OnceLock::new() }; 2];
    DRIVERS[mpi as usize]
        .get_or_init(|| mpi.on_drop_in(&[repository("tests/mpi/drill.c"), built(LIBRARY)]))
}
