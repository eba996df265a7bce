//! The UCC backend: one team of the whole job, under [`bulk`](crate::bulk).

mod out_of_band;
mod sys;
mod team;

use std::sync::{Arc, OnceLock};

use self::sys::Ucc;
use self::team::Team;
use crate::Result;
use crate::bulk::{Fabric, Leash};
use crate::launch::Launch;
use crate::native::{Library, candidates, text, with_defaults};
use crate::start_up::StartUp;
use crate::ucx;

fn library() -> Result<&'static Ucc> {
    static LIBRARY: OnceLock<Result<Ucc>> = OnceLock::new();
    let load = || Library::open(candidates("PINC_UCC_LIBRARY", ["libucc.so.1"]), Library::PRIVATE);
    // It loads UCX.
    let find = || Ucc::find(&with_defaults(&ucx::MANNERS, load)?);
    LIBRARY.get_or_init(find).as_ref().map_err(Clone::clone)
}

/// Loads the library, and says which it is.
pub(crate) fn load() -> Result<String> {
    let ucc = library()?;
    // SAFETY: it takes nothing, and gives a static string.
    let version = unsafe { text((ucc.ucc_get_version_string)()) };
    Ok(format!("UCC {version} from {}", ucc.origin))
}

pub(crate) fn open(
    launch: &Launch,
    start_up: &Arc<StartUp>,
    leash: &Leash,
) -> Result<Box<dyn Fabric>> {
    // UCC's endpoints handle no errors, and UCX ends a process whose peer dies in a copy by CMA.
    // The data is on the host, so there is no call for UCC's transports between GPUs.
    let mut defaults =
        vec![("UCX_TLS", "^cma"), ("UCC_TLS", "^cuda,nccl,rccl"), ("UCC_LOG_FILE", "stderr")];
    defaults.extend(ucx::defaults(launch));
    Ok(Box::new(Team::new(library()?, &defaults, start_up.clone(), leash)?))
}
