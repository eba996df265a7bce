//! Carries out plans, over a [`Session`] and a file.
//!
//! A collective function here returns `Result<Status>`. The outer error is the transport's, and
//! ends the call at once. The inner one is this rank's storage failure: the rank goes on taking
//! the same steps as the others, and the caller has the ranks [`agree`] on it.

mod agree;
mod coherence;
mod distribute;
mod fill;
mod gather;
mod io;
mod local;
mod locks;
mod pace;
mod pipeline;
mod placed;
mod relocate;
mod router;
mod shared;
mod stats;
mod two_phase;
mod window;
mod workers;
mod write_back;

use pinc_comm::internal::{Level, Session, log};

pub use self::agree::agree;
pub(crate) use self::agree::{Envelope, agree_on_first, allreduce_words, garbled};
pub(crate) use self::agree::{announce, announce_number, announce_status};
pub(crate) use self::coherence::Writers;
use self::distribute::{distribute, dry_run};
pub(crate) use self::fill::{Fill, fill, fill_alone};
pub(crate) use self::gather::Payload;
pub(crate) use self::io::Io;
pub(crate) use self::local::SHORT;
pub(crate) use self::locks::{Exclusivity, HeldMutex, WriterLock};
pub(crate) use self::placed::Placed;
pub(crate) use self::relocate::Relocation;
use self::router::Router;
pub(crate) use self::stats::Stats;
pub(crate) use self::workers::for_each;
use crate::Result;
use crate::hints::Strategy;
use crate::plan::{Direction, Footprint, Summary};

/// How this rank's own file I/O went.
pub(crate) type Status = Result<()>;

pub(crate) fn footprints<'a>(
    requests: &'a [Placed<'_>],
) -> impl Iterator<Item = &'a Footprint> + Clone {
    requests.iter().map(|request| &request.footprint)
}

/// Writes every rank's `puts`, which `all` summarises. Under `Gather`, only rank 0 has a status.
pub(crate) fn write(
    session: &Session<'_>,
    io: &Io,
    puts: &[Placed<'_>],
    (payload, all): (Payload, &Envelope),
) -> Result<(Strategy, Status)> {
    let world = session.world();
    let mut strategy =
        Strategy::for_writing(&all.writes, all.payloads.into(), &io.tuning, world.size());
    let writers = if strategy == Strategy::Gather { Writers::Root } else { Writers::Any };
    io.begin_write(session, all.writes.extent(), writers)?;
    if world.rank() == 0 {
        io.allocate(&all.writes);
    }
    let status = match strategy {
        Strategy::Gather => gather::write(session, io, puts, payload, all)?,
        Strategy::Direct if !all.writes.is_interleaved() => {
            let is_chosen = io.tuning.one_host && io.tuning.strategy != Some(Strategy::Direct);
            local::write(io, puts, world.size() == 1 || is_chosen)
        }
        _ => {
            let direction = Direction::Write;
            let plan =
                &distribute(session, io, direction, &all.writes, footprints(puts).collect())?;
            let dry_run = dry_run(session, io, (plan, &all.writes), strategy == Strategy::Direct)?;
            if dry_run.disjoint {
                local::write(io, puts, false)
            } else {
                strategy = Strategy::TwoPhase;
                two_phase::write(
                    Router { session, io, plan, direction, lockstep: dry_run.lockstep },
                    puts,
                )?
            }
        }
    };
    record(session, io, strategy, &all.writes);
    Ok((strategy, status))
}

/// Reads `gets` at once if they are tiny, which saves the call its second step.
pub(crate) fn read_first(io: &Io, gets: &[Placed<'_>], own: &Summary) -> Option<Status> {
    (own.bytes > 0 && Strategy::reads_first(own, &io.tuning)).then(|| {
        io.stats.count(Strategy::Gather);
        read_independently(io, gets)
    })
}

/// The same for a run of up to [`SHORT`] bytes.
pub(crate) fn read_run_first(io: &Io, bytes: &mut [u8], offset: u64) -> Option<Status> {
    matches!(io.tuning.strategy, None | Some(Strategy::Gather)).then(|| {
        io.stats.count(Strategy::Gather);
        io.read(bytes, offset)
    })
}

/// Reads every rank's `gets`, which `all` summarises.
pub(crate) fn read(
    session: &Session<'_>,
    io: &Io,
    gets: &[Placed<'_>],
    all: &Summary,
) -> Result<Status> {
    let strategy = Strategy::for_reading(all, &io.tuning, session.world().size());
    record(session, io, strategy, all);
    Ok(match strategy {
        Strategy::Direct => local::read(io, gets, 0),
        Strategy::Sieve | Strategy::Gather => local::read(io, gets, io.tuning.call_cost),
        Strategy::TwoPhase => {
            let direction = Direction::Read;
            let plan = &distribute(session, io, direction, all, footprints(gets).collect())?;
            // Shared windows take no more memory however many ranks read them.
            let lockstep =
                io.tuning.shares_memory || dry_run(session, io, (plan, all), false)?.lockstep;
            two_phase::read(Router { session, io, plan, direction, lockstep }, gets)?
        }
    })
}

/// Touches no byte but those of `puts`.
pub(crate) fn write_independently(io: &Io, puts: &[Placed<'_>]) -> Status {
    io.allocate(&Summary::of(footprints(puts)));
    local::write(io, puts, false)
}

pub(crate) fn read_independently(io: &Io, gets: &[Placed<'_>]) -> Status {
    let exact = io.tuning.strategy == Some(Strategy::Direct);
    local::read(io, gets, if exact { 0 } else { io.tuning.call_cost })
}

fn record(session: &Session<'_>, io: &Io, strategy: Strategy, all: &Summary) {
    io.stats.count(strategy);
    if session.world().rank() == 0 {
        let (call, bytes, strategy) = (session.name(), all.bytes, strategy.name());
        let line = format_args!("{call}: {bytes} bytes within {:?}, {strategy}", all.extent());
        log(Level::Debug, session.world().job_rank(), line);
    }
}
