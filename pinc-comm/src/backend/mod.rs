//! Joining a job, and settling on its backend.

mod callbacks;
mod shm;
mod ucx;

use std::sync::Arc;

use crate::bulk::device::{self, Hccl, Nccl};
use crate::bulk::{BulkComm, ucc};
use crate::endpoint::Endpoint;
use crate::launch::{Backend, Launch};
use crate::log::{Level, log};
use crate::start_up::StartUp;
use crate::{Comm, Error, Result, World, bootstrap, host, os, wire};

impl World {
    /// Joins the job that the environment describes, as set by `pinc run`, torchrun, srun or
    /// mpirun, or by hand. With no launcher, this is a job of one rank. Collective.
    ///
    /// # Errors
    /// If a variable is malformed or missing, not all ranks arrive within `PINC_TIMEOUT`, or one of
    /// them cannot use the backend that `PINC_BACKEND` names.
    pub fn from_env() -> Result<Self> {
        Self::join(&Launch::from_env(&[])?)
    }

    /// Joins a job of processes. Collective.
    #[doc(hidden)]
    pub fn join(launch: &Launch) -> Result<Self> {
        os::reserve_standard_descriptors();
        if launch.size == 1 && !launch.backend.is_named() {
            return Self::single();
        }
        Self::over(open(launch)?, host::here())
    }
}

impl Backend {
    /// Loads its libraries, and says which they are. Local.
    pub fn load(self) -> Result<String> {
        match self {
            Self::Auto | Self::Tcp | Self::Shm => Ok("built in".into()),
            Self::Ucx => wire::ucx::load(),
            Self::Ucc => ucc::load(),
            Self::Hccl => Hccl::load(),
            Self::Nccl => Nccl::load(),
        }
    }
}

/// Joins the job over TCP, and opens the backend that its ranks ask for. Collective.
fn open(launch: &Launch) -> Result<Box<dyn Comm>> {
    let launch = &launch.guarded()?;
    let (mut endpoint, is_on_loopback) = bootstrap::join(launch)?;
    let launch = &Launch { one_host: launch.one_host || is_on_loopback, ..launch.clone() };
    let (guest, start_up) = (endpoint.guest(), Arc::new(StartUp::new(launch, &endpoint)));
    let hosts = compare(launch.backend, &start_up).inspect_err(|error| guest.give_up(error))?;
    let mates = hosts.iter().filter(|&&host| host == hosts[endpoint.rank()]).count();
    endpoint.share_cores(mates / crate::host::online_cores());
    let failed = |cause: Error| {
        guest.give_up(&cause);
        Error::new(cause.kind(), format!("the {} backend cannot start: {cause}", launch.backend))
    };

    let bulk = |open, endpoint| {
        start_up.agree(launch.backend.load()).map_err(failed)?;
        let comm = BulkComm::open(launch, start_up.clone(), endpoint, open).map_err(failed)?;
        Ok::<Box<dyn Comm>, _>(Box::new(comm))
    };
    endpoint.name = match launch.backend {
        Backend::Auto => best(launch, &start_up, &endpoint, &hosts),
        Backend::Tcp => "tcp",
        Backend::Shm => shm::open(&start_up, &endpoint, &hosts).map(|()| "shm").map_err(failed)?,
        Backend::Ucx => ucx::open(launch, &start_up, &endpoint).map(|()| "ucx").map_err(failed)?,
        Backend::Ucc => return bulk(ucc::open, endpoint),
        Backend::Hccl => return bulk(device::open::<Hccl>, endpoint),
        Backend::Nccl => return bulk(device::open::<Nccl>, endpoint),
    }
    .into();
    Ok(Box::new(endpoint))
}

/// Checks that all ranks ask for the same backend, and gives each one's host.
fn compare(own: Backend, start_up: &StartUp) -> Result<Vec<u64>> {
    let all = start_up.begin().allgather(&[[own as u64, host::here()[0]]])?;
    let Some(other) = all.iter().position(|it| it[0] != all[0][0]) else {
        return Ok(all.iter().map(|[_, host]| *host).collect());
    };
    let [first, second] =
        [0, other].map(|rank| Backend::ALL[all[rank][0] as usize % Backend::ALL.len()]);
    let message = format!("rank 0 asks for the backend {first}, but rank {other} for {second}");
    Err(Error::invalid(message))
}

/// Adds the wires that work on all ranks, and names the result: by what joins the hosts, if there
/// are several. If it is TCP that has failed here, the job's next call says so.
fn best(launch: &Launch, start_up: &StartUp, endpoint: &Endpoint, hosts: &[u64]) -> &'static str {
    let note = |level, what: &str, cause: &Error| {
        if launch.rank == 0 {
            log(level, 0, format_args!("{what} cannot start: {cause}"));
        }
    };
    let shared = shm::open(start_up, endpoint, hosts);
    if let Err(cause) = &shared {
        note(Level::Info, "shared memory", cause);
    }
    let is_one_host = hosts.iter().all(|host| *host == hosts[0]);
    if shared.is_ok() && is_one_host {
        return "shm";
    }
    // Most jobs without UCX simply lack it. One that is there and fails is worth a warning.
    let loaded = start_up.agree(wire::ucx::load()).map_err(|cause| (Level::Info, cause));
    match loaded.and_then(|_| ucx::open(launch, start_up, endpoint).map_err(|it| (Level::Warn, it)))
    {
        Ok(()) => "ucx",
        Err((level, cause)) => {
            note(level, "using TCP, as UCX", &cause);
            "tcp"
        }
    }
}
