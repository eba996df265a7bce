//! The ranks that share a command's work: those of the launcher, or else threads.

use std::path::Path;

use pinc_comm::internal::Launch;
use pinc_core::{Reduce, World, comm};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::output::{print, say};
use crate::{ERROR, Result};

/// Each thread must get this many bytes to be worth its own copy of the header.
const BYTES_PER_THREAD: u64 = 16 << 20;
/// More threads than this only queue for the memory bus.
const MOST_THREADS: usize = 8;

/// A command's output and exit status. Only rank 0's are used.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) text: Vec<u8>,
    pub(crate) status: u8,
}

/// Runs `body` on every rank, to work through `files`, and gives the exit status.
pub(crate) fn run(
    files: &[impl AsRef<Path>],
    body: impl Fn(&World) -> Result<Report> + Sync,
) -> Result<u8> {
    let world = World::join(&Launch::of_command()?)?;
    let bytes: u64 =
        files.iter().flat_map(|file| file.as_ref().metadata()).map(|it| it.len()).sum();
    let worthwhile = (bytes / BYTES_PER_THREAD) as usize;
    let threads = world.cores().min(MOST_THREADS).min(worthwhile);
    if world.size() > 1 || threads < 2 {
        return Ok(conclude(&world, body(&world)));
    }
    World::threads(threads, |world| Ok(conclude(world, body(world)))).map(|statuses| statuses[0])
}

/// Rank 0 prints the report or the first error. The others wait for that, since a launcher may end
/// the job when a rank exits.
fn conclude(world: &World, result: Result<Report>) -> u8 {
    let printed = match first_failure(world, &result) {
        Ok(_) if world.rank() > 0 => Ok(0),
        Ok(Some(failure)) => Err(failure.into()),
        Ok(None) => result.and_then(|report| print(&report.text).map(|()| report.status)),
        Err(lost) => result.and(Err(lost.into())),
    };
    let mut status = [printed.map_err(say).unwrap_or(ERROR)];
    let _ = world.allreduce(&mut status, Reduce::Max);
    status[0]
}

/// If any rank has failed, all return the error of the lowest such rank. Collective.
pub(crate) fn agree<T>(world: &World, result: Result<T>) -> Result<T> {
    match first_failure(world, &result) {
        Ok(None) => result,
        Ok(Some(failure)) => Err(failure.into()),
        Err(lost) => result.and(Err(lost.into())),
    }
}

fn first_failure<T>(world: &World, result: &Result<T>) -> comm::Result<Option<String>> {
    let own = result.as_ref().err().map(|error| error.to_string().into());
    Ok(world.begin("agree").first_failure(own)?.map(|(_, it)| String::from_utf8_lossy(&it).into()))
}

/// Merges all ranks' lists item by item, up a binomial tree. Only rank 0 gets the whole.
/// Collective.
pub(crate) fn merge<T: Serialize + DeserializeOwned>(
    world: &World,
    items: &mut [T],
    merge: impl Fn(&mut T, T),
) -> Result<()> {
    const TAG: u32 = 0;
    let (rank, size) = (world.rank(), world.size());
    for distance in (0..).map(|level| 1 << level).take_while(|&distance| distance < size) {
        if rank & distance != 0 {
            let bytes = postcard::to_stdvec(items)?;
            world.send(rank - distance, TAG, &[bytes.len()])?;
            return Ok(world.send(rank - distance, TAG, &bytes)?);
        }
        if rank + distance < size {
            let mut len = [0_usize];
            world.receive(rank + distance, TAG, &mut len)?;
            let mut bytes = vec![0_u8; len[0]];
            world.receive(rank + distance, TAG, &mut bytes)?;
            let theirs: Vec<T> = postcard::from_bytes(&bytes)?;
            items.iter_mut().zip(theirs).for_each(|(own, other)| merge(own, other));
        }
    }
    Ok(())
}
