//! The UCC backend: one team of the whole job, under [`bulk`](crate::bulk).

mod out_of_band;
mod sys;
mod team;

use std::sync::{Arc, OnceLock};

use self::sys::Ucc;
use self::team::Team;
use crate::Result;
use crate::bulk::{Communicator, Flags};
use crate::launch::Launch;
use crate::native::{candidates, text, ucs};
use crate::start_up::StartUp;

fn library() -> Result<&'static (Ucc, ucs::Settings)> {
    static LIBRARY: OnceLock<Result<(Ucc, ucs::Settings)>> = OnceLock::new();
    let load = || {
        let (library, settings) = ucs::open(candidates("PINC_UCC_LIBRARY", ["libucc.so.1"]))?;
        Ok((Ucc::find(&library)?, settings?))
    };
    LIBRARY.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// Loads the library, and says which it is.
pub(crate) fn load() -> Result<String> {
    let (ucc, _) = library()?;
    // SAFETY: it takes nothing, and gives a static string.
    let version = unsafe { text((ucc.ucc_get_version_string)()) };
    Ok(format!("UCC {version} from {}", ucc.origin))
}

pub(crate) fn open(
    launch: &Launch,
    start_up: &Arc<StartUp>,
    flags: &Flags,
) -> Result<Box<dyn Communicator>> {
    let (ucc, settings) = library()?;
    // UCC's endpoints handle no errors, and UCX ends a process whose peer dies in a copy by CMA.
    // The data is on the host, so there is no call for UCC's transports between GPUs.
    let own = [("UCX_TLS", "^cma"), ("UCC_TLS", "^cuda,nccl,rccl")];
    let prefix = settings.apply(&own, &[("UCC_LOG_FILE", "stderr")], launch.one_host)?;
    Ok(Box::new(Team::new(ucc, prefix, start_up.clone(), flags)?))
}
