//! A rank moves its own bytes, window by window, on as many threads as it has cores for.

use super::Placed;
use super::window::{Incoming, Outgoing};
use super::{Io, Status, footprints, workers};
use crate::plan::{Direction, Domains, Footprint, Piece, Sweep};

/// Does `work` for the pieces of each window that has any.
pub(super) fn each_window<'a>(
    io: &Io,
    direction: Direction,
    footprints: impl Iterator<Item = &'a Footprint> + Clone,
    work: impl Fn(&[Piece<'_>]) -> Status + Sync,
) -> Status {
    if let Some(pieces) = Piece::all_in_one(io.tuning.window, footprints.clone()) {
        return if pieces.is_empty() { Ok(()) } else { work(&pieces) };
    }
    let effort = (io.threads, footprints.clone().map(|it| it.len() * it.size()).sum());
    let domains = Domains::solo(io.tuning.window);
    let windows = Sweep::solo(&domains, direction, footprints.map(|it| -> &Footprint { it }));
    workers::for_each(effort, windows, |pieces| work(&pieces))
}

/// A single run of up to this many bytes needs no window.
pub(crate) const SHORT: usize = 512;

/// The only request and the bytes that it needs, if it is such a run.
fn short_run<'r, 'a>(requests: &'r [Placed<'a>]) -> Option<(&'r Placed<'a>, usize)> {
    let [request @ Placed { footprint, .. }] = requests else { return None };
    let len = footprint.packed(0..footprint.len()).end;
    ((1..=SHORT).contains(&len) && footprint.is_one_run()).then_some((request, len))
}

/// The gaps between runs are left alone, unless this rank has the file `exclusive`ly.
pub(super) fn write(io: &Io, puts: &[Placed<'_>], exclusive: bool) -> Status {
    if let Some((put, len)) = short_run(puts) {
        let packed = &mut [0; SHORT][..len];
        put.pack(0..put.footprint.len(), packed);
        return io.write(packed, put.footprint.bytes().start);
    }
    each_window(io, Direction::Write, footprints(puts), |pieces| {
        let mut window = Outgoing::new(pieces);
        io.stats.conversion.time(|| {
            pieces.iter().for_each(|piece| window.pack(piece, &puts[piece.request]));
        });
        window.write(io, exclusive)
    })
}

/// Gaps of up to `gap` bytes are read along with the runs.
pub(super) fn read(io: &Io, gets: &[Placed<'_>], gap: u64) -> Status {
    if let Some((get, len)) = short_run(gets) {
        let packed = &mut [0; SHORT][..len];
        io.read(packed, get.footprint.bytes().start)?;
        // SAFETY: no other thread has a part in this read.
        unsafe { get.unpack(0..get.footprint.len(), packed) };
        return Ok(());
    }
    each_window(io, Direction::Read, footprints(gets), |pieces| {
        let mut window = Incoming::new(pieces, gap);
        window.read(io)?;
        io.stats.conversion.time(|| {
            // SAFETY: each piece is given out once.
            pieces
                .iter()
                .for_each(|piece| unsafe { window.view().unpack(piece, &gets[piece.request]) });
        });
        Ok(())
    })
}
