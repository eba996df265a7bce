//! Brings a file's data into a new layout. Ranks take windows of the new file in turn.

use std::ops::Range;

use pinc_comm::Buffer;
use pinc_comm::internal::Session;

use super::{Io, Status, agree};
use crate::Result;
use crate::plan::Moves;

/// This rank's window of each round, from the end of `bytes` down.
fn windows(session: &Session<'_>, io: &Io, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let (size, aggregators) = (io.tuning.window, &io.tuning.aggregators);
    let own = aggregators.binary_search(&session.world().rank()).ok();
    let (first, end) = (bytes.start / size, bytes.end.div_ceil(size));
    (0..end - first).step_by(aggregators.len()).map(move |done| {
        match own.and_then(|own| end.checked_sub(done + own as u64 + 1)).filter(|&it| it >= first) {
            Some(window) => bytes.start.max(window * size)..bytes.end.min((window + 1) * size),
            None => 0..0,
        }
    })
}

/// What `window` holds in the new layout, with zeros where nothing arrives.
fn assemble(io: &Io, moves: &Moves, window: Range<u64>) -> Result<Buffer> {
    let mut new = Buffer::new((window.end - window.start) as usize);
    new.fill(0);
    let blocks: Vec<_> = moves.arriving(window.clone()).collect();
    // Short records lie end to end in the old file, and are read together.
    for blocks in blocks.chunk_by(|(a, _), (b, _)| a.end == b.start) {
        let (start, end) = (blocks[0].0.start, blocks[blocks.len() - 1].0.end);
        let mut old = Buffer::new((end - start) as usize);
        io.read_some(&mut old, start)?;
        for (from, to) in blocks {
            let block = &old[(from.start - start) as usize..(from.end - start) as usize];
            new[(to - window.start) as usize..][..block.len()].copy_from_slice(block);
        }
    }
    Ok(new)
}

/// Fills `bytes` of the empty file `to`. Holes stay holes.
pub(crate) fn copy_data(
    session: &Session<'_>,
    (from, to): (&Io, &Io),
    moves: &Moves,
    bytes: Range<u64>,
) -> Status {
    windows(session, from, bytes).try_for_each(|window| {
        let new = assemble(from, moves, window.clone())?;
        if new.iter().all(|&byte| byte == 0) { Ok(()) } else { to.write(&new, window.start) }
    })
}

/// Rewrites `bytes` of the file itself, which had `old_len` bytes. Data moves up and rounds go
/// down, so a round writes only over what it, or an earlier one, has read. All ranks get the same
/// result.
pub(crate) fn move_data_in_place(
    session: &Session<'_>,
    io: &Io,
    moves: &Moves,
    (bytes, old_len): (Range<u64>, u64),
) -> Result<()> {
    let mut status = Ok(());
    for window in windows(session, io, bytes) {
        let new = status.and_then(|()| assemble(io, moves, window.clone()));
        agree(session, new.as_ref().map(drop).map_err(Clone::clone))?;
        let new = new?;
        let stays_a_hole = window.start >= old_len && new.iter().all(|&byte| byte == 0);
        status = if stays_a_hole { Ok(()) } else { io.write(&new, window.start) };
    }
    agree(session, status)
}
