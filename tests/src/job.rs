//! Jobs of real processes. Each rank is this test program again, running only the calling test.

use std::env;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{self, Child, Command, ExitStatus, Stdio};

use pinc_core::{Result, World};

use crate::{Scratch, repository, scratch, succeed, words};

const PATH_VARIABLE: &str = "PINC_TEST_PATH";

/// A file that cargo has built, such as `pinc` or `examples/hello`.
pub fn built(name: &str) -> PathBuf {
    let program = env::current_exe().unwrap();
    let path = program.ancestors().skip(1).find(|it| !it.ends_with("deps")).unwrap().join(name);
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
    // With more threads, the harness's own would keep pinc from finding a deadlock.
    command.args([&test, "--exact", "--include-ignored", "--nocapture", "--test-threads=1"]);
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

impl From<Child> for Process {
    fn from(child: Child) -> Self {
        child.wait_with_output().unwrap().into()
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
    start_own("auto", size)
}

/// The same on TCP, shared memory and UCX, where all ranks must succeed.
pub fn on_each_wire(size: usize, body: impl FnOnce(World, &Path) -> Result<()>) {
    be_rank(body);
    for (ended, _) in ["tcp", "shm", "ucx"].map(|backend| start_own(backend, size)) {
        assert!(ended.iter().all(|rank| rank.status.success()), "{ended:#?}");
    }
}

/// The same on several `hosts` with `each` ranks, and a folder on GlusterFS. Gives a copy of
/// that folder, taken from a fresh mount. Needs root.
pub fn on_glusterfs(
    hosts: usize,
    each: usize,
    body: impl FnOnce(World, &Path) -> Result<()>,
) -> Scratch {
    const MOUNT: &str = "/run/mnt/gluster";
    be_rank(body);
    let (copy, mut command) = (scratch(), Command::new(repository("tests/cluster/namespaces/up")));
    let script = format!(r#"job {hosts} {each} "$@" && fresh {MOUNT} cp -r {MOUNT} "$0""#);
    command.args([&hosts.to_string(), "with-gluster", "sh", "-c", &script]).arg(&*copy);
    rerun_this_test(command.arg(env::current_exe().unwrap()), MOUNT.as_ref());
    succeed(command.env("PINC_BACKEND", "tcp").env("JOB_LIMIT", "1700").env("LIMIT", "1800"));
    copy
}

fn start_own(backend: &str, size: usize) -> (Vec<Process>, Scratch) {
    let path = scratch();
    let rank = |_| {
        let mut command = Command::new(env::current_exe().unwrap());
        rerun_this_test(command.env("PINC_BACKEND", backend), &path);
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

/// A job that is started with bare environment variables, so that no launcher ends a rank that
/// hangs.
#[derive(Debug)]
pub struct BareJob {
    size: usize,
    /// Where rank 0 will listen.
    pub meeting_point: SocketAddr,
}

impl BareJob {
    /// Starts nothing yet.
    pub fn new(size: usize) -> Self {
        // No other test has this address, and the kernel hands out no port this low. A listener
        // opened to find a free one could live on in a child that another thread is starting.
        let host = Ipv4Addr::new(127, fastrand::u8(1..255), fastrand::u8(1..255), 1);
        Self { size, meeting_point: (host, fastrand::u16(10_000..15_000)).into() }
    }

    /// Starts `command` as one of its ranks.
    pub fn start(&self, rank: usize, command: &mut Command) -> Child {
        self.meet(command.env("RANK", rank.to_string()).env("WORLD_SIZE", self.size.to_string()))
    }

    /// The same, for a command that has its rank from other variables.
    pub fn meet(&self, command: &mut Command) -> Child {
        if command.get_envs().all(|(name, _)| name != "PINC_TIMEOUT") {
            command.env("PINC_TIMEOUT", "60");
        }
        command.env("MASTER_ADDR", self.meeting_point.ip().to_string());
        command.env("PINC_COMMUX_MASTER_PORT", self.meeting_point.port().to_string());
        command.env("UCX_NET_DEVICES", "lo").stdout(Stdio::piped()).stderr(Stdio::piped());
        command.spawn().unwrap()
    }
}

/// Runs a [`BareJob`]. Rank 0 starts last.
pub fn bare_job(size: usize, command: impl Fn(usize) -> Command) -> Vec<Process> {
    let job = BareJob::new(size);
    let ranks: Vec<_> = (0..size).rev().map(|rank| job.start(rank, &mut command(rank))).collect();
    ranks.into_iter().rev().map(Process::from).collect()
}

/// Runs a program so that any misuse of memory, and any leak, fails it.
pub fn valgrind(program: PathBuf) -> Command {
    let mut command = Command::new("valgrind");
    command.args(words("-q --error-exitcode=99 --run-libc-freeres=no --leak-check=full"));
    command.arg("--errors-for-leak-kinds=definite,indirect").arg(program);
    command
}
