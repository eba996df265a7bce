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

fn library() -> Result<&'static Ucc> {
    static LIBRARY: OnceLock<Result<Ucc>> = OnceLock::new();
    let load = || ucs::open(candidates("PINC_UCC_LIBRARY", ["libucc.so.1"]), Ucc::find);
    LIBRARY.get_or_init(load).as_ref().map_err(Clone::clone)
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
    flags: &Flags,
) -> Result<Box<dyn Communicator>> {
    let (ucc, prefix) = (library()?, ucs::UCC[usize::from(launch.one_host)]);
    Ok(Box::new(Team::new(ucc, prefix, start_up.clone(), flags)?))
}
