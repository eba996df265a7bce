//! The backends that a job of processes can ask for, and how its ranks settle on one.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::bulk::BulkComm;
use crate::device::{self, Hccl, Nccl};
use crate::launch::Launch;
use crate::log::{Level, log};
use crate::start_up::StartUp;
use crate::tcp::{self, TcpComm};
use crate::text::Escaped;
use crate::{Comm, Error, Result, ucc, ucx};

/// A value of `PINC_BACKEND`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// UCX if it works on every rank, or else TCP.
    #[default]
    Auto,
    /// Plain sockets.
    Tcp,
    /// UCX's tag matching.
    Ucx,
    /// UCC's collectives.
    Ucc,
    /// Huawei Ascend devices.
    Hccl,
    /// NVIDIA devices.
    Nccl,
}

impl Backend {
    /// Every value.
    pub const ALL: [Self; 6] =
        [Self::Auto, Self::Tcp, Self::Ucx, Self::Ucc, Self::Hccl, Self::Nccl];

    /// As the user writes it.
    pub fn name(self) -> &'static str {
        ["auto", "tcp", "ucx", "ucc", "hccl", "nccl"][self as usize]
    }

    pub(crate) fn is_named(self) -> bool {
        self != Self::Auto
    }

    /// Loads its libraries, and says which they are. Local.
    pub fn load(self) -> Result<String> {
        match self {
            Self::Auto | Self::Tcp => Ok("built in".into()),
            Self::Ucx => ucx::load(),
            Self::Ucc => ucc::load(),
            Self::Hccl => Hccl::load(),
            Self::Nccl => Nccl::load(),
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|backend| backend.name() == name).ok_or_else(|| {
            let (name, all) = (Escaped(name), Self::ALL.map(Self::name).join(", "));
            Error::invalid(format!("there is no backend `{name}`, only {all}"))
        })
    }
}

/// Joins the job over TCP, and opens the backend that its ranks ask for. Collective.
pub(crate) fn join(launch: &Launch) -> Result<Box<dyn Comm>> {
    let launch = &launch.guarded()?;
    let mut tcp = tcp::join(launch)?;
    let launch = &Launch { one_host: launch.one_host || tcp.is_on_loopback(), ..launch.clone() };
    let (guest, start_up) = (tcp.guest(), Arc::new(StartUp::new(launch, &tcp)));
    check_same_wish(launch.backend, &start_up).inspect_err(|error| guest.give_up(error))?;
    let failed = |cause: Error| {
        guest.give_up(&cause);
        Error::new(cause.kind(), format!("the {} backend cannot start: {cause}", launch.backend))
    };

    let open = match launch.backend {
        Backend::Tcp => return Ok(Box::new(tcp)),
        Backend::Auto => return Ok(Box::new(best(launch, &start_up, tcp))),
        Backend::Ucx => {
            ucx::open_lane(launch, &start_up, &tcp).map_err(failed)?;
            tcp.name = Backend::Ucx.name();
            return Ok(Box::new(tcp));
        }
        Backend::Ucc => ucc::open,
        Backend::Hccl => device::open::<Hccl>,
        Backend::Nccl => device::open::<Nccl>,
    };
    start_up.agree(launch.backend.load()).map_err(failed)?;
    Ok(Box::new(BulkComm::open(launch, start_up.clone(), tcp, open).map_err(failed)?))
}

fn check_same_wish(own: Backend, start_up: &StartUp) -> Result<()> {
    let wishes = start_up.begin().allgather(&[own as u8])?;
    let Some(other) = wishes.iter().position(|&wish| wish != wishes[0]) else { return Ok(()) };
    let [first, second] =
        [0, other].map(|rank| Backend::ALL[wishes[rank] as usize % Backend::ALL.len()]);
    let message = format!("rank 0 asks for the backend {first}, but rank {other} for {second}");
    Err(Error::invalid(message))
}

/// If it is TCP that has failed here, the job's next call says so.
fn best(launch: &Launch, start_up: &StartUp, mut tcp: TcpComm) -> TcpComm {
    // Most jobs without UCX simply lack it. One that is there and fails is worth a warning.
    let opened = (start_up.agree(ucx::load()).map_err(|cause| (Level::Info, cause)))
        .and_then(|_| ucx::open_lane(launch, start_up, &tcp).map_err(|it| (Level::Warn, it)));
    match opened {
        Ok(()) => tcp.name = Backend::Ucx.name(),
        Err((level, cause)) if launch.rank == 0 => {
            log(level, 0, format_args!("using TCP, as UCX cannot start: {cause}"));
        }
        Err(_) => {}
    }
    tcp
}
