//! A rank moves its own bytes, window by window, on as many threads as it has cores for.

use super::window::{Incoming, Outgoing};
use super::{Io, Phase, Status, footprints, workers};
use crate::plan::{Direction, Domains, Sweep};
use crate::request::Request;

fn effort(io: &Io, requests: &[Request<'_>]) -> (usize, u64) {
    (io.threads, footprints(requests).map(|it| it.len() * it.size()).sum())
}

/// The gaps between runs are left alone, unless this rank has the file `exclusive`ly.
pub(super) fn write(io: &Io, puts: &[Request<'_>], exclusive: bool) -> Status {
    let domains = Domains::solo(io.tuning.window);
    let windows = Sweep::solo(&domains, Direction::Write, footprints(puts));
    workers::for_each(effort(io, puts), windows, |pieces| {
        let mut window = Outgoing::new(&pieces);
        io.stats.time(Phase::Convert, || {
            pieces.iter().for_each(|piece| window.pack(piece, &puts[piece.request]));
        });
        window.write(io, exclusive)
    })
}

/// Gaps of up to `gap` bytes are read along with the runs.
pub(super) fn read(io: &Io, gets: &[Request<'_>], gap: u64) -> Status {
    let domains = Domains::solo(io.tuning.window);
    let windows = Sweep::solo(&domains, Direction::Read, footprints(gets));
    workers::for_each(effort(io, gets), windows, |pieces| {
        let mut window = Incoming::new(&pieces);
        window.read(io, &pieces, gap)?;
        io.stats.time(Phase::Convert, || {
            // SAFETY: the sweep gives out each piece once.
            pieces.iter().for_each(|piece| unsafe { window.unpack(piece, &gets[piece.request]) });
        });
        Ok(())
    })
}
