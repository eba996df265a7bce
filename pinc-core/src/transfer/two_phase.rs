//! Two-phase transfers (del Rosario, Bordawekar and Choudhary 1993), in rounds of
//! `round_size` per aggregator. Ranks convert their own values, and aggregators only move bytes.

use pinc_comm::internal::SharedMemory;

use super::Placed;
use super::router::Router;
use super::shared;
use super::window::{Incoming, Outgoing, Windows};
use super::{Status, pipeline};
use crate::Result;
use crate::plan::{Piece, Round};

/// Whether one window's file I/O should go on while the next is exchanged. That needs a core to
/// spare, unless both mostly wait.
fn overlaps(Router { session, io, plan, .. }: Router<'_>) -> bool {
    let is_aggregator = !plan.domain_of(session.world().rank()).is_empty();
    is_aggregator && plan.domains.rounds() > 1 && (io.tuning.waits || io.threads > 1)
}

fn shared_memory(Router { session, io, .. }: Router<'_>) -> Option<SharedMemory> {
    io.tuning.shares_memory.then(|| session.world().shared_memory()).flatten()
}

pub(super) fn write(router: Router<'_>, puts: &[Placed<'_>]) -> Result<Status> {
    if router.io.tuning.shares_memory && router.lockstep {
        return shared::write(router, puts, overlaps(router));
    }
    // The windows come back, so that their buffers return to this thread's pool.
    let store = |mut windows: Windows<Outgoing>| {
        (windows.try_each(|it| it.write(router.io, true)), windows)
    };
    let pack = |piece: &Piece<'_>, packed: &mut [u8]| {
        puts[piece.request].pack(piece.values.clone(), packed)
    };
    // A local file lets in one writer at a time. So every second aggregator packs the next round
    // before it writes, and the others after.
    let (apart, rank) = (overlaps(router), router.session.world().rank());
    let is_late =
        !apart && router.io.tuning.aggregators.binary_search(&rank).is_ok_and(|at| at % 2 == 1);
    pipeline::run(apart, store, |storing| {
        let (mut status, mut waiting) = (Ok(()), None);
        let mut put_away = |window: Option<Windows<Outgoing>>| {
            let Some(window) = window else { return };
            let mut note = |done: Option<(Status, _)>| {
                done.into_iter().for_each(|(stored, _)| status = status.clone().and(stored));
                status.is_ok()
            };
            if note(storing.finish()) {
                storing.begin(window);
                note(storing.finished());
            }
        };
        for round in router.plan.rounds() {
            let mut window = None;
            router.route(&round, &pack, &mut || put_away(waiting.take()), |piece, packed| {
                let windows =
                    window.get_or_insert_with(|| Windows::new(&round.here, Outgoing::new));
                let Some(window) = windows.of_mut(piece) else { return };
                match packed {
                    Some(packed) => window.place(piece.footprint, piece.values.clone(), packed),
                    None => window.pack(piece, &puts[piece.request]),
                }
            })?;
            put_away(waiting.take());
            waiting = window;
            put_away(waiting.take_if(|_| !is_late));
        }
        put_away(waiting);
        Ok(status.and(storing.finish().map_or(Ok(()), |(stored, _)| stored)))
    })
}

pub(super) fn read<'a>(router: Router<'a>, gets: &[Placed<'_>]) -> Result<Status> {
    if let Some(memory) = &shared_memory(router) {
        return shared::read(router, memory, gets, overlaps(router));
    }
    let (io, ahead) = (router.io, overlaps(router));
    let load = |(round, mut windows): (Round<'a>, Windows<Incoming>)| {
        (windows.try_each(|it| it.read(io)).map(|()| windows), round)
    };
    let mut jobs = router.plan.rounds().map(|round| {
        let windows = Windows::new(&round.here, |it| Incoming::new(it, io.tuning.call_cost));
        (round, windows)
    });
    pipeline::run(ahead, load, |loading| {
        let mut status = Ok(());
        let mut begin_next =
            |loading: &mut pipeline::Pipeline<'_, _, _>| jobs.next().map(|job| loading.begin(job));
        begin_next(loading);
        while let Some((window, round)) = loading.finish() {
            if ahead {
                begin_next(loading);
            }
            let window = window.map_err(|error| status = status.clone().and(Err(error))).ok();
            deliver(router, &round, window, gets)?;
            if !ahead {
                begin_next(loading);
            }
        }
        Ok(status)
    })
}

/// If the window could not be read, zeros keep the other ranks in step.
fn deliver(
    router: Router<'_>,
    round: &Round<'_>,
    windows: Option<Windows<Incoming>>,
    gets: &[Placed<'_>],
) -> Result<()> {
    let window = |piece: &Piece<'_>| windows.as_ref().and_then(|all| all.of(piece));
    let pick = |piece: &Piece<'_>, mut packed: &mut [u8]| match window(piece) {
        Some(window) => window.view().pick(piece.footprint, piece.values.clone(), &mut packed),
        None => packed.fill(0),
    };
    // SAFETY: only this thread delivers.
    router.route(round, &pick, &mut || (), |piece, packed| unsafe {
        match (packed, window(piece)) {
            (Some(packed), _) => gets[piece.request].unpack(piece.values.clone(), packed),
            (None, Some(window)) => window.view().unpack(piece, &gets[piece.request]),
            (None, None) => {}
        }
    })
}
