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

fn library() -> Result<&'static Ucp> {
    static LIBRARY: OnceLock<Result<Ucp>> = OnceLock::new();
    let load = || ucs::open(candidates("PINC_UCX_LIBRARY", ["libucp.so.0"]), Ucp::find);
    LIBRARY.get_or_init(load).as_ref().map_err(Clone::clone)
}

/// Loads the library, and says which it is.
pub(crate) fn load() -> Result<String> {
    let ucp = library()?;
    // SAFETY: it takes nothing, and gives a static string.
    let version = unsafe { text((ucp.ucp_get_version_string)()) };
    Ok(format!("UCX {version} from {}", ucp.origin))
}

pub(crate) fn worker(launch: &Launch) -> Result<Worker> {
    let (ucp, prefix) = (library()?, ucs::UCX[usize::from(launch.one_host)]);
    without_signals(|| Worker::new(ucp, prefix, launch.rank, launch.size))
}
