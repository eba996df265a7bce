//! Writes fill values, with the work spread over the aggregators.

use std::ops::Range;

use pinc_comm::internal::Session;

use super::distribute::distribute_over;
use super::window::Outgoing;
use super::{Io, Status};
use crate::Result;
use crate::format::{Header, Var};
use crate::plan::{Activity, Direction, Footprint, Lane, Summary, Sweep};
use crate::request::in_stages;
use crate::selection::Pattern;
use crate::types::Scalar;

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

    /// These records of each of `vars`, and all of those that are fixed. Padding is filled too,
    /// as by libnetcdf, where the header leaves room for it.
    pub(crate) fn of<'a>(
        header: &Header,
        vars: impl Iterator<Item = &'a Var>,
        records: Range<u64>,
    ) -> Vec<Self> {
        let mut aligned = None;
        let fill = |var: &Var| {
            let aligned =
                *aligned.get_or_insert_with(|| header.vars.iter().all(|v| v.begin % 4 == 0));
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

/// Writes `fills`, which all ranks give alike, except where any rank has a footprint `spared`.
pub(crate) fn fill(
    session: &Session<'_>,
    io: &Io,
    fills: &[Fill],
    spared: Vec<&Footprint>,
) -> Result<Status> {
    let all = Summary::of(fills.iter().map(|fill| &fill.footprint));
    let mut activity = Activity::new(all.extent(), io.tuning.window_for(all.extent()));
    fills.iter().for_each(|fill| activity.mark(&fill.footprint));
    let domains = activity.deal(io.tuning.aggregators.len());
    let plan = distribute_over(session, io, Direction::Write, domains, spared)?;
    if session.world().rank() == 0 {
        io.allocate(&all);
    }

    let lanes = fills.iter().enumerate().map(|(request, Fill { footprint, .. })| Lane {
        peer: 0,
        request,
        footprint,
        bytes: plan.domain_of(session.world().rank()),
    });
    let mut filling = Sweep::new(&plan.domains, Direction::Write, lanes.collect());
    Ok((0..).zip(plan.rounds()).try_for_each(|(round, sparing)| {
        let pieces = filling.round(round);
        let mut window = Outgoing::new(&pieces);
        for piece in pieces {
            let (value, size) = (fills[piece.request].value, piece.footprint.size());
            let mut ready = false;
            in_stages(piece.values, size, |values, stage| {
                if !std::mem::replace(&mut ready, true) {
                    stage
                        .chunks_mut(size as usize)
                        .for_each(|it| it.copy_from_slice(&value[..it.len()]));
                }
                window.place(piece.footprint, values, stage);
            });
        }
        sparing.here.iter().for_each(|piece| window.spare(piece));
        window.write(io, true)
    }))
}
