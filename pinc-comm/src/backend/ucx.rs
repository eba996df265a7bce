//! Adds UCX to an endpoint.

use std::time::Duration;

use crate::endpoint::Endpoint;
use crate::launch::Launch;
use crate::start_up::StartUp;
use crate::wire::tagged::Tagged;
use crate::wire::ucx;
use crate::{Channel, Error, ErrorKind, Result};

/// How long `auto` gives UCX to carry its first messages.
const TRIAL: Duration = Duration::from_secs(20);

/// A failure is on all ranks, and leaves the endpoint as it was. Collective.
pub(super) fn open(launch: &Launch, start_up: &StartUp, endpoint: &Endpoint) -> Result<()> {
    let mut worker = start_up.agree(ucx::worker(launch))?;
    worker.addresses = start_up.allgather(worker.address())?;
    endpoint.add_wire(Tagged::new(worker, launch.size));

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
    start_up.agree(trial).inspect_err(|_| endpoint.abandon_wire())
}
