//! `pinc run`: starts the ranks.

mod family;
mod supervise;
mod witness;

use std::ffi::OsString;
use std::io;
use std::net::Ipv4Addr;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::socket::{self, AddressFamily, SockFlag, SockType, SockaddrIn, sockopt};
use nix::unistd::{Pid, getpid, getppid};
use pinc_comm::internal::{Backend, random};

use self::supervise::Supervisor;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The number of ranks
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    ranks: u16,

    /// The transport: auto, tcp, shm, ucx, ucc, hccl or nccl [default: PINC_BACKEND, or else auto]
    #[arg(long, value_name = "NAME", value_parser = known_backend)]
    backend: Option<String>,

    /// The program that each rank runs, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

fn known_backend(name: &str) -> pinc_comm::Result<String> {
    name.parse::<Backend>().map(|_| name.into())
}

/// A loopback port that the kernel gives to no one else while this lives. The socket never
/// listens, so a rank that asks for the port by number can.
#[derive(Debug)]
struct Port {
    number: u16,
    _holder: OwnedFd,
}

impl Port {
    fn reserve() -> io::Result<Self> {
        let holder =
            socket::socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
        socket::setsockopt(&holder, sockopt::ReuseAddr, &true)?;
        socket::bind(holder.as_raw_fd(), &SockaddrIn::new(127, 0, 0, 1, 0))?;
        let number = socket::getsockname::<SockaddrIn>(holder.as_raw_fd())?.port();
        Ok(Self { number, _holder: holder })
    }
}

/// Runs the job, and gives its exit status.
pub(crate) fn run(arguments: &Arguments) -> io::Result<u8> {
    // The second port is for torch.distributed, in programs that use both.
    let (meeting, store) = (Port::reserve()?, Port::reserve()?);
    let mut command = Command::new(&arguments.command[0]);
    command.args(&arguments.command[1..]).envs([
        ("WORLD_SIZE", arguments.ranks.to_string()),
        ("LOCAL_WORLD_SIZE", arguments.ranks.to_string()),
        ("MASTER_ADDR", Ipv4Addr::LOCALHOST.to_string()),
        ("MASTER_PORT", store.number.to_string()),
        ("PINC_COMMUX_MASTER_PORT", meeting.number.to_string()),
        ("PINC_JOB_TOKEN", format!("{:032x}", u128::from_ne_bytes(random()?))),
    ]);
    // These would outrank the above, and belong to an outer job.
    command.env_remove("PINC_RANK").env_remove("PINC_SIZE").env_remove("PINC_MEETING_POINT");
    command.envs(arguments.backend.iter().map(|name| ("PINC_BACKEND", name)));
    tie_to_this_process(&mut command, SigSet::thread_get_mask()?);

    let mut supervisor = Supervisor::new()?;
    for rank in 0..arguments.ranks {
        command.env("RANK", rank.to_string()).env("LOCAL_RANK", rank.to_string());
        command.stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() });
        match command.spawn() {
            Ok(child) => supervisor.watch(Pid::from_raw(child.id() as i32), rank),
            Err(error) => {
                // As in a shell.
                let status = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
                supervisor.fail(
                    status,
                    format!("cannot start {}: {error}", arguments.command[0].display()),
                );
                break;
            }
        }
    }
    supervisor.finish()
}

/// Gives a rank the signal `mask` that this process started with, and has it die with this
/// process, even if that is killed outright.
fn tie_to_this_process(command: &mut Command, mask: SigSet) {
    let launcher = getpid();
    let prepare = move || {
        set_pdeathsig(Signal::SIGKILL)?;
        mask.thread_set_mask()?;
        if getppid() == launcher { Ok(()) } else { Err(nix::Error::ESRCH.into()) }
    };
    // SAFETY: the closure makes only async-signal-safe system calls, and does not allocate.
    unsafe { command.pre_exec(prepare) };
}
