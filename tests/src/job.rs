//! Jobs of real processes. Each rank is this test program again, running only the calling test.

use std::env;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};

use pinc_core::{Result, World};

use crate::{Scratch, scratch, succeed, words};

const PATH_VARIABLE: &str = "PINC_TEST_PATH";

/// A file that cargo has built, such as `pinc` or `examples/hello`.
pub fn built(name: &str) -> PathBuf {
    let path = env::current_exe().unwrap().ancestors().nth(2).unwrap().join(name);
    assert!(path.exists(), "{path:?} is missing; `make test` builds it");
    path
}

/// In a rank, runs `body` and exits.
fn be_rank(body: impl FnOnce(World, &Path) -> Result<()>) {
    if let Some(path) = env::var_os(PATH_VARIABLE) {
        let result =
            World::from_env().map_err(Into::into).and_then(|world| body(world, path.as_ref()));
        process::exit(result.map_or_else(
            |error| {
                eprintln!("{error:?}");
                1
            },
            |()| 0,
        ));
    }
}

fn rerun_this_test(command: &mut Command, path: &Path) {
    let test = std::thread::current().name().unwrap().to_owned();
    command.args([&test, "--exact", "--include-ignored", "--nocapture"]);
    command.env(PATH_VARIABLE, path).env("PINC_TIMEOUT", "60").stdout(Stdio::null());
}

/// How a rank, or a whole job, ended.
#[derive(Debug)]
pub struct Process {
    /// Its exit status.
    pub status: ExitStatus,
    /// Its standard output.
    pub output: String,
    /// Its standard error.
    pub errors: String,
}

impl From<process::Output> for Process {
    fn from(output: process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into();
        Self { status: output.status, output: text(&output.stdout), errors: text(&output.stderr) }
    }
}

/// Runs `body` on `size` ranks under `pinc run`, with the path of a scratch file.
pub fn processes(size: usize, body: impl FnOnce(World, &Path) -> Result<()>) -> (Process, Scratch) {
    be_rank(body);
    let (path, mut command) = (scratch(), Command::new(built("pinc")));
    command.args(["run", "-n", &size.to_string(), "--"]).arg(env::current_exe().unwrap());
    rerun_this_test(&mut command, &path);
    (command.output().unwrap().into(), path)
}

/// The same as a [`bare_job`].
pub fn own_processes(
    size: usize,
    body: impl FnOnce(World, &Path) -> Result<()>,
) -> (Vec<Process>, Scratch) {
    be_rank(body);
    let path = scratch();
    let rank = |_| {
        let mut command = Command::new(env::current_exe().unwrap());
        rerun_this_test(&mut command, &path);
        command
    };
    (bare_job(size, rank), path)
}

/// A path within the environments from conda-forge that `tests/install-oracles` makes.
pub fn peer(path: &str) -> PathBuf {
    Path::new(&env::var_os("PINC_PEERS").expect("PINC_PEERS names their folder")).join(path)
}

/// What the program `rank` writes, whatever its job.
pub fn file_of_one_rank() -> Vec<u8> {
    let path = scratch();
    succeed(Command::new(built("rank")).arg(format!("write={}", path.display())));
    std::fs::read(&path).unwrap()
}

/// Open MPI's launcher, for ranks that talk through shared memory.
pub fn mpiexec(ranks: usize) -> Command {
    let mut command = Command::new(peer("openmpi/bin/mpiexec"));
    command.args(words("--allow-run-as-root --oversubscribe --timeout 120"));
    command.args(words("--mca pml ob1 --mca btl self,sm -n")).arg(ranks.to_string());
    command.env("UCX_NET_DEVICES", "lo");
    command
}

/// Starts ranks with bare environment variables, so that no launcher ends one that hangs. Rank 0
/// starts last.
pub fn bare_job(size: usize, command: impl Fn(usize) -> Command) -> Vec<Process> {
    // A loopback address that no other test uses keeps the port free.
    let [a, b] = [(); 2].map(|()| fastrand::u8(1..255));
    let host = format!("127.{a}.{b}.1");
    let port = TcpListener::bind((host.as_str(), 0)).unwrap().local_addr().unwrap().port();
    let start = |rank: usize| {
        let mut command = command(rank);
        if command.get_envs().all(|(name, _)| name != "PINC_TIMEOUT") {
            command.env("PINC_TIMEOUT", "60");
        }
        command.env("RANK", rank.to_string()).env("WORLD_SIZE", size.to_string());
        command.env("MASTER_ADDR", &host).env("MASTER_PORT", (port - 101).to_string());
        command
            .env("UCX_NET_DEVICES", "lo")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let ranks: Vec<_> = (0..size).rev().map(start).collect();
    ranks.into_iter().rev().map(|rank| rank.wait_with_output().unwrap().into()).collect()
}
