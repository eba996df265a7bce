//! Goes through variables in bounded memory, with the ranks taking turns.

mod array;
mod buffer;
mod steps;
pub(crate) mod strings;
mod tiles;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use pinc_core::World;

pub(crate) use self::array::{Array, Piece};
pub(crate) use self::buffer::Buffer;
pub(crate) use self::steps::each;
use crate::{Result, interrupt, job};

/// For [`Array::slab`]: every axis starts at 0, with a step of 1.
pub(crate) const NO_OFFSETS: &[(usize, usize)] = &[];

/// After this many turns, the ranks check for failures, and the progress bar moves.
const TURNS_PER_CHECK: usize = 16;

/// Distributes all values round-robin, in steps of about `size` bytes. Collective.
///
/// Every rank calls `work` once a turn, even with no pieces, so `work` may make collective calls. A
/// turn is `turn_size` bytes, or by default one step for each rank. A failure stops all ranks.
pub(crate) fn share(
    world: &World,
    arrays: &[Array],
    (doing, size, turn_size): (&'static str, usize, Option<usize>),
    mut work: impl FnMut(&[Piece]) -> Result<()>,
) -> Result<()> {
    let total = arrays.iter().map(Array::bytes).sum();
    let bar = if world.rank() == 0 { progress_bar(doing, total)? } else { ProgressBar::hidden() };
    let mut turn = |pieces: Vec<Piece>, failure: &mut Option<_>| {
        let worked = work(if failure.is_none() { &pieces } else { &[] });
        let signal = interrupt::caught().map(|signal| format!("stopped by {signal}").into());
        *failure = failure.take().or(worked.err()).or(signal);
    };
    let (mut own, mut failure, mut done) = (Vec::new(), None, 0);
    let (mut turns, mut steps, mut waiting) = (0, 0, 0);
    steps::each(arrays, size, |pieces, bytes| {
        if steps % world.size() == world.rank() {
            own.extend(pieces);
        }
        (steps, waiting, done) = (steps + 1, waiting + bytes, done + bytes as u64);
        if turn_size.map_or(steps < world.size(), |enough| waiting < enough) {
            return Ok(());
        }
        turn(std::mem::take(&mut own), &mut failure);
        (turns, steps, waiting) = (turns + 1, 0, 0);
        if turns % TURNS_PER_CHECK == 0 || turn_size.is_some() {
            job::agree(world, failure.take().map_or(Ok(()), Err))?;
            bar.set_position(done);
        }
        Ok(())
    })?;
    if steps > 0 {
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
