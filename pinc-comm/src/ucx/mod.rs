//! The UCX backend: a second, faster lane for the frames of the TCP backend.
//!
//! UCX moves bytes well, but says little when a peer dies or stalls. So it only replaces the
//! links. Frames, waits and their diagnosis are those of [`tcp`](crate::tcp), whose sockets stay
//! open to tell of deaths.

mod lane;
mod sys;
mod worker;

use std::sync::OnceLock;
use std::time::Duration;

pub(crate) use self::lane::Lane;
use self::sys::Ucp;
use self::worker::Worker;
use crate::launch::Launch;
use crate::native::{Library, candidates, text, with_defaults, without_signals};
use crate::start_up::StartUp;
use crate::tcp::TcpComm;
use crate::{Channel, Error, ErrorKind, Result};

/// Merely loading UCX would otherwise take over SIGHUP and the signals of crashes. Its messages
/// would mix into the program's output, and tell of settings that pinc has made in vain.
pub(crate) const MANNERS: [(&str, &str); 4] = [
    ("UCX_ERROR_SIGNALS", ""),
    ("UCX_DEBUG_SIGNO", "0"),
    ("UCX_LOG_FILE", "stderr"),
    ("UCX_WARN_UNUSED_ENV_VARS", "n"),
];
/// How long `auto` gives UCX to carry its first messages.
const TRIAL: Duration = Duration::from_secs(20);

/// The settings for any use of UCX.
pub(crate) fn defaults(launch: &Launch) -> Vec<(&'static str, &'static str)> {
    // A network that drops packets would otherwise hold a thread beyond any deadline.
    let mut defaults = vec![("UCX_TCP_CONN_NB", "y")];
    // A job on one host has no need of a port on the network.
    defaults.extend(launch.one_host.then_some(("UCX_NET_DEVICES", "lo")));
    defaults
}

fn library() -> Result<&'static Ucp> {
    static LIBRARY: OnceLock<Result<Ucp>> = OnceLock::new();
    let load = || Library::open(candidates("PINC_UCX_LIBRARY", ["libucp.so.0"]), Library::PRIVATE);
    let find = || Ucp::find(&with_defaults(&MANNERS, load)?);
    LIBRARY.get_or_init(find).as_ref().map_err(Clone::clone)
}

/// Loads the library, and says which it is.
pub(crate) fn load() -> Result<String> {
    let ucp = library()?;
    // SAFETY: it takes nothing, and gives a static string.
    let version = unsafe { text((ucp.ucp_get_version_string)()) };
    Ok(format!("UCX {version} from {}", ucp.origin))
}

/// Gives `tcp` its lane, or fails on all ranks and leaves it as it was. Collective.
pub(crate) fn open_lane(launch: &Launch, start_up: &StartUp, tcp: &TcpComm) -> Result<()> {
    let mut defaults = defaults(launch);
    // Without the first, endpoints that survive a dead peer would not use shared memory. With the
    // second, a small frame is on its way at once, and no longer needs its sender.
    defaults.extend([("UCX_MM_ERROR_HANDLING", "y"), ("UCX_RNDV_THRESH", "65k")]);
    // Deadlines are pinc's. After its own 30 s, UCX would give up a rank that is only stopped, and
    // 1.13 would abort if the wire-up had not ended.
    defaults.push(("UCX_UD_TIMEOUT", "1000000s"));
    let create =
        |ucp| with_defaults(&defaults, || without_signals(|| Worker::new(ucp, launch.size)));
    let worker = start_up.agree(library().and_then(create))?;
    let addresses = start_up.allgather(worker.address())?;
    tcp.replace_lane(Some(Lane::new(worker, launch.rank, addresses)));

    // UCX may well pick a network that does not join the hosts.
    let limit =
        if launch.backend.is_named() { launch.timeout } else { TRIAL.min(launch.timeout / 2) };
    let trial = start_up.barrier_on(Channel::TRIAL, limit).map_err(|error| match error.kind() {
        ErrorKind::Timeout => {
            let doing = format_args!("its first messages did not arrive within {limit:?}");
            Error::transport(doing, "does the network of UCX_NET_DEVICES join the hosts?")
        }
        _ => error,
    });
    start_up
        .agree(trial)
        .inspect_err(|_| tcp.replace_lane(None).into_iter().for_each(Lane::abandon))
}
