//! A rank moves its own bytes, window by window, on as many threads as it has cores for.

use super::window::{Incoming, Outgoing};
use super::{Io, Phase, Status, footprints, workers};
use crate::plan::{Direction, Domains, Footprint, Piece, Sweep};
use crate::request::Request;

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

/// The gaps between runs are left alone, unless this rank has the file `exclusive`ly.
pub(super) fn write(io: &Io, puts: &[Request<'_>], exclusive: bool) -> Status {
    each_window(io, Direction::Write, footprints(puts), |pieces| {
        let mut window = Outgoing::new(pieces);
        io.stats.time(Phase::Convert, || {
            pieces.iter().for_each(|piece| window.pack(piece, &puts[piece.request]));
        });
        window.write(io, exclusive)
    })
}

/// Gaps of up to `gap` bytes are read along with the runs.
pub(super) fn read(io: &Io, gets: &[Request<'_>], gap: u64) -> Status {
    each_window(io, Direction::Read, footprints(gets), |pieces| {
        let mut window = Incoming::new(pieces);
        window.read(io, pieces, gap)?;
        io.stats.time(Phase::Convert, || {
            // SAFETY: each piece is given out once.
            pieces.iter().for_each(|piece| unsafe { window.unpack(piece, &gets[piece.request]) });
        });
        Ok(())
    })
}
