//! UCX, as a library that matches tags. It says little when a peer dies or stalls, so it only ever
//! stands beside TCP, whose sockets tell of that.

mod sys;
mod worker;

use std::sync::OnceLock;

use self::sys::Ucp;
pub(crate) use self::worker::Worker;
use crate::Result;
use crate::launch::Launch;
use crate::native::{candidates, text, ucs};
use crate::os::without_signals;

fn library() -> Result<&'static (Ucp, ucs::Settings)> {
    static LIBRARY: OnceLock<Result<(Ucp, ucs::Settings)>> = OnceLock::new();
    let load = || {
        let (library, settings) = ucs::open(candidates("PINC_UCX_LIBRARY", ["libucp.so.0"]))?;
        Ok((Ucp::find(&library)?, settings?))
    };
    LIBRARY.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// Loads the library, and says which it is.
pub(crate) fn load() -> Result<String> {
    let (ucp, _) = library()?;
    // SAFETY: it takes nothing, and gives a static string.
    let version = unsafe { text((ucp.ucp_get_version_string)()) };
    Ok(format!("UCX {version} from {}", ucp.origin))
}

pub(crate) fn worker(launch: &Launch) -> Result<Worker> {
    let (ucp, settings) = library()?;
    // A small frame is then on its way at once, and no longer needs its sender.
    let own = [("UCX_RNDV_THRESH", "65k")];
    let shared = [
        // Without it, endpoints that survive a dead peer would not use shared memory.
        ("UCX_MM_ERROR_HANDLING", "y"),
        // Deadlines are pinc's. After its own 30 s, UCX would give up a rank that is only stopped,
        // and 1.13 would abort if the wire-up had not ended.
        ("UCX_UD_TIMEOUT", "1000000s"),
    ];
    let prefix = settings.apply(&own, &shared, launch.one_host)?;
    without_signals(|| Worker::new(ucp, prefix, launch.rank, launch.size))
}
