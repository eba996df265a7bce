//! Writes fill values, with the work spread over the aggregators.

use std::ops::Range;

use pinc_comm::internal::Session;

use super::distribute::distribute_over;
use super::local::each_window;
use super::pace::Pace;
use super::window::{Outgoing, Windows};
use super::{Io, Status, Writers};
use crate::Result;
use crate::format::{Header, Var};
use crate::plan::{Activity, Cursor, Direction, Footprint, Piece, Summary, Sweep};
use crate::request::in_stages;
use crate::selection::Pattern;
use crate::types::{Scalar, scalar};

/// Some bytes of a file, and the value that they get.
#[derive(Debug)]
pub(crate) struct Fill {
    footprint: Footprint,
    value: Scalar,
}

impl Fill {
    pub(crate) fn len(&self) -> u64 {
        self.footprint.len() * self.footprint.size()
    }

    pub(crate) fn bytes(&self) -> Range<u64> {
        self.footprint.bytes()
    }

    /// All of a fixed variable, with a `value` as it is stored.
    pub(crate) fn whole(var: &Var, value: &[u8]) -> Self {
        let footprint =
            Footprint::new(var, &Default::default(), Pattern::contiguous(0..var.values));
        Self { footprint, value: scalar(value) }
    }

    /// These records of each of `vars`, and all of those that are fixed. Padding is filled too,
    /// as by libnetcdf, where the header leaves room for it.
    pub(crate) fn of<'a>(
        header: &Header,
        vars: impl Iterator<Item = &'a Var>,
        records: Range<u64>,
    ) -> Vec<Self> {
        let aligned = header.sections.is_aligned;
        let fill = |var: &Var| {
            let lone = var.is_record && header.sections.record_size == var.size();
            let size = if aligned && !lone { var.padded_size() } else { var.size() };
            let values = size / var.data_type.size() as u64;
            let records = if var.is_record { records.clone() } else { 0..1 };
            let pattern = Pattern::contiguous(records.start * values..records.end * values);
            let footprint = Footprint::with_record_len(var, values, &header.sections, pattern);
            Self { footprint, value: var.fill_value() }
        };
        vars.map(fill).filter(|fill| !fill.footprint.bytes().is_empty()).collect()
    }
}

/// Puts the fill value of its request into a piece of `window`.
fn place(window: &mut Outgoing, piece: &Piece<'_>, fills: &[Fill]) {
    let (value, size) = (fills[piece.request].value, piece.footprint.size());
    let mut ready = false;
    in_stages(piece.values.clone(), size, |values, stage| {
        if !std::mem::replace(&mut ready, true) {
            stage.chunks_mut(size as usize).for_each(|it| it.copy_from_slice(&value[..it.len()]));
        }
        window.place(piece.footprint, values, stage);
    });
}

/// Writes `fills` without the other ranks, and touches no other byte, nor those of `spared`.
pub(crate) fn fill_alone(io: &Io, fills: &[Fill], spared: &[&Footprint]) -> Status {
    each_window(io, Direction::Write, fills.iter().map(|fill| &fill.footprint), |pieces| {
        let mut window = Outgoing::new(pieces);
        pieces.iter().for_each(|piece| place(&mut window, piece, fills));
        let bytes = pieces.first().map(|piece| piece.window.clone()).unwrap_or_default();
        for &footprint in
            spared.iter().filter(|it| it.bytes().start < bytes.end && bytes.start < it.bytes().end)
        {
            let values = footprint.values_in(bytes.clone(), Direction::Write);
            window.spare(&Piece { peer: 0, request: 0, footprint, values, window: bytes.clone() });
        }
        window.write(io, false)
    })
}

/// Writes `fills`, which all ranks give alike, except where any rank has a footprint `spared`.
pub(crate) fn fill(
    session: &Session<'_>,
    io: &Io,
    fills: &[Fill],
    spared: Vec<&Footprint>,
) -> Result<Status> {
    let (rank, all) = (session.world().rank(), Summary::of(fills.iter().map(|it| &it.footprint)));
    let mut activity = Activity::new(all.extent(), io.tuning.grid(all.extent()));
    fills.iter().for_each(|fill| activity.mark(&fill.footprint));
    let domains = activity.deal(io.tuning.aggregators.len());
    let is_small = domains.owners(all.extent()).end <= 1 && io.tuning.aggregators[0] == 0;
    io.begin_write(session, all.extent(), if is_small { Writers::Root } else { Writers::Any })?;
    let plan = distribute_over(session, io, Direction::Write, domains, spared)?;
    if rank == 0 {
        io.allocate(&all);
    }

    let cursors = fills.iter().enumerate().map(|(request, Fill { footprint, .. })| Cursor {
        peer: 0,
        request,
        footprint,
        domain: plan.domain_of(rank),
    });
    let mut filling = Sweep::new(&plan.domains, Direction::Write, cursors.collect());
    let (mut status, mut pace) = (Ok(()), Pace::new());
    for (round, sparing) in (0..).zip(plan.rounds()) {
        let pieces = filling.round(round);
        let mut windows = Windows::new(&pieces, Outgoing::new);
        for piece in &pieces {
            windows.of_mut(piece).into_iter().for_each(|window| place(window, piece, fills));
        }
        for piece in &sparing.here {
            windows.of_mut(piece).into_iter().for_each(|window| window.spare(piece));
        }
        status = status.and_then(|()| windows.try_each(|window| window.write(io, true)));
        if !pace.goes_on(session, &status)? {
            break;
        }
    }
    Ok(status)
}
