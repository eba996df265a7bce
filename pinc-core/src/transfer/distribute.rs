//! Divides the file among the aggregators, and tells each what the ranks have in its domain.

use pinc_comm::Message;
use pinc_comm::internal::{Reader, Session, Writer};

use super::{Io, garbled};
use crate::Result;
use crate::plan::{
    Activity, Description, Direction, Distribution, Domains, Footprint, Summary, overlap,
};

/// What only the whole plan shows.
#[derive(Debug)]
pub(super) struct DryRun {
    /// Disjointness was to be checked, and no two ranks have a byte in common.
    pub(super) disjoint: bool,
    /// Every rank can do each of its rounds in one step, within the budget.
    pub(super) lockstep: bool,
}

pub(super) fn distribute<'a>(
    session: &Session<'_>,
    io: &'a Io,
    direction: Direction,
    all: &Summary,
    own: Vec<&'a Footprint>,
) -> Result<Distribution<'a>> {
    let (grid, aggregators) = (io.tuning.grid(all.extent()), io.tuning.aggregators.len());
    let domains = if all.is_dense() || all.extent().end - all.extent().start <= grid.cell {
        Domains::dense(all.extent(), grid, aggregators)
    } else {
        let mut activity = Activity::new(all.extent(), grid);
        own.iter().for_each(|footprint| activity.mark(footprint));
        let or =
            |into: &mut [u8], other: &[u8]| into.iter_mut().zip(other).for_each(|(a, b)| *a |= b);
        session.allreduce_slices(&mut activity.bits, &or)?;
        activity.deal(aggregators)
    };
    distribute_over(session, io, direction, domains, own)
}

/// The same with domains that are already agreed on.
pub(super) fn distribute_over<'a>(
    session: &Session<'_>,
    io: &'a Io,
    direction: Direction,
    domains: Domains,
    own: Vec<&'a Footprint>,
) -> Result<Distribution<'a>> {
    let (tuning, rank) = (&io.tuning, session.world().rank());
    let mut plan = Distribution::new((tuning, rank), direction, domains, own);
    let mut descriptions = plan.descriptions();
    let hops: [&dyn Fn(&Description) -> usize; 2] =
        [&|it| tuning.relay(it.client, it.aggregator), &|it| it.aggregator];
    for next in &hops[..1 + usize::from(tuning.has_relays())] {
        descriptions = forward(session, descriptions, next)?;
        for description in &descriptions {
            plan.note(description).ok_or_else(|| garbled(session, description.client))?;
        }
        descriptions.retain(|description| description.aggregator != rank);
    }
    Ok(plan)
}

/// Moves each description on to its `next` rank, and gives those that are now here.
fn forward(
    session: &Session<'_>,
    descriptions: Vec<Description>,
    next: impl Fn(&Description) -> usize,
) -> Result<Vec<Description>> {
    let (rank, size) = (session.world().rank(), session.world().size());
    let (mut here, mut leaving): (Vec<_>, Vec<_>) =
        descriptions.into_iter().partition(|it| next(it) == rank);
    leaving.sort_by_cached_key(&next);
    let bundle = |descriptions: &[Description]| {
        let mut out = Writer::default();
        out.index(descriptions.len());
        descriptions
            .iter()
            .for_each(|it| _ = out.index(it.client).index(it.aggregator).bytes(&it.text));
        Message { peer: next(&descriptions[0]), data: out.0.into() }
    };
    let sends: Vec<_> = leaving.chunk_by(|a, b| next(a) == next(b)).map(bundle).collect();
    for from in session.deliver(sends)? {
        let descriptions = Reader(&from.data).list(|input| {
            let [client, aggregator] = [input.index()?, input.index()?];
            let text = input.bytes().filter(|_| client.max(aggregator) < size)?.into();
            Some(Description { client, aggregator, text })
        });
        here.extend(descriptions.ok_or_else(|| garbled(session, from.peer))?);
    }
    Ok(here)
}

/// Goes through the rounds without data, unless the answers are known anyway.
pub(super) fn dry_run(
    session: &Session<'_>,
    io: &Io,
    (plan, all): (&Distribution<'_>, &Summary),
    ask_disjoint: bool,
) -> Result<DryRun> {
    let budget = io.tuning.budget();
    if !ask_disjoint && all.bytes <= budget {
        return Ok(DryRun { disjoint: false, lockstep: true });
    }
    let (mut disjoint, mut lockstep) = (ask_disjoint, true);
    for round in plan.rounds() {
        lockstep &= round.load(session.world().rank()) <= budget;
        disjoint = disjoint && !overlap(&round.here);
    }
    let own = u8::from(disjoint) | u8::from(lockstep) << 1;
    let both = session.allreduce(own, |a, b| a & b)?;
    Ok(DryRun { disjoint: both & 1 != 0, lockstep: both & 2 != 0 })
}
