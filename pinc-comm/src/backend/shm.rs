//! Adds shared memory to an endpoint.

use std::io;

use crate::endpoint::Endpoint;
use crate::start_up::StartUp;
use crate::wire::shm::{Invitation, MOST_RANKS, Server, Shm, fetch};
use crate::{Comm, Error, Result};

/// `hosts` has each rank's. A failure is on all ranks, and leaves the endpoint as it was. Collective.
pub(super) fn open(start_up: &StartUp, endpoint: &Endpoint, hosts: &[u64]) -> Result<()> {
    let rank = endpoint.rank();
    let mates = Vec::from_iter((0..hosts.len()).filter(|&other| hosts[other] == hosts[rank]));
    let place = mates.partition_point(|&other| other < rank);
    let (slot, first) = (place % MOST_RANKS, place - place % MOST_RANKS);
    let group = &mates[first..mates.len().min(first + MOST_RANKS)];
    let failed = |error: io::Error| Error::transport("sharing memory", error);

    let server = (slot == 0 && group.len() > 1).then(|| Server::open(group.len())).transpose();
    let server = start_up.agree(server.map_err(failed))?;
    let own = server.as_ref().map_or(Invitation::default(), |server| server.invitation);
    let invitation = start_up.begin().allgather(&[own])?[group[0]];
    let shared = match server {
        Some(server) => Some(server.serve(|| endpoint.lost_rank().is_some())),
        None => (slot > 0).then(|| fetch(&invitation, group.len())),
    };
    if let Some(shared) = start_up.agree(shared.transpose().map_err(failed))? {
        endpoint.add_wire(Shm::new(group.into(), slot, shared));
    }
    Ok(())
}
