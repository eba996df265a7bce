//! Goes through variables in bounded memory, with the ranks taking turns.

mod buffer;
mod steps;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pinc_core::World;

pub(crate) use self::buffer::Buffer;
pub(crate) use self::steps::{Array, Piece};
use crate::{Result, interrupt, job};

/// For [`Array::slab`]: the records lie as they are counted.
pub(crate) const AS_THEY_ARE: (usize, usize) = (0, 1);

/// After this many steps each, the ranks ask whether all is well, and the bar moves.
const STEPS_APART: usize = 16;

/// Deals out all values in steps of about `size` bytes. Every rank calls `work` equally often, if
/// need be with no pieces, so that may make collective calls. A failure ends it on all ranks.
/// Collective.
pub(crate) fn share(
    world: &World,
    arrays: &[Array],
    (doing, size): (&'static str, usize),
    mut work: impl FnMut(&[Piece]) -> Result<()>,
) -> Result<()> {
    let total = arrays.iter().map(Array::bytes).sum();
    let bar = if world.rank() == 0 { progress_bar(doing, total)? } else { ProgressBar::hidden() };
    let mut turn = |pieces: Vec<Piece>, failure: &mut Option<_>| {
        let worked = work(if failure.is_none() { &pieces } else { &[] });
        let signal = interrupt::caught().map(|signal| format!("stopped by {signal}").into());
        *failure = failure.take().or(worked.err()).or(signal);
    };
    let (mut own, mut failure, mut steps, mut done) = (Vec::new(), None, 0, 0);
    steps::each(arrays, size, |pieces, bytes| {
        if steps % world.size() == world.rank() {
            own = pieces;
        }
        (steps, done) = (steps + 1, done + bytes as u64);
        if steps % world.size() == 0 {
            turn(std::mem::take(&mut own), &mut failure);
        }
        if steps % (STEPS_APART * world.size()) == 0 {
            job::agree(world, failure.take().map_or(Ok(()), Err))?;
            bar.set_position(done);
        }
        Ok(())
    })?;
    if steps % world.size() != 0 {
        turn(own, &mut failure);
    }
    job::agree(world, failure.map_or(Ok(()), Err))
}

/// It is drawn on standard error if that is a terminal, and goes when it is dropped.
fn progress_bar(doing: &'static str, total: u64) -> Result<ProgressBar> {
    let template = "{msg} {wide_bar} {bytes} of {total_bytes}, {bytes_per_sec}, {eta} left";
    let bar = ProgressBar::new(total).with_style(ProgressStyle::with_template(template)?);
    Ok(bar.with_message(doing).with_finish(ProgressFinish::AndClear))
}
