//! Brings a file's data into a new layout, from its end down. Holes are passed over.

use std::ops::Range;

use pinc_comm::Buffer;
use pinc_comm::internal::Session;

use super::pace::Pace;
use super::{Io, Status};
use crate::Result;
use crate::plan::{Moves, merge, within};

/// In a copy, a block of this many zeros becomes a hole.
const BLOCK: usize = 64 << 10;

#[derive(Debug)]
pub(crate) struct Relocation {
    pub(crate) moves: Moves,
    /// The parts of the old file that are to be moved or cleared, sorted.
    pub(crate) data: Vec<Range<u64>>,
    /// Whether the new file is the old one, whose data must also go from where it was.
    pub(crate) in_place: bool,
}

impl Relocation {
    /// The spans of `size` bytes that end by `end` and have anything to be written, last first.
    pub(crate) fn spans(&self, size: u64, end: u64) -> impl Iterator<Item = Range<u64>> {
        let before = move |offset: u64| {
            let cleared = within(&self.data, 0..offset).next_back().filter(|_| self.in_place);
            let arriving = self.moves.last_destination(&self.data, offset);
            let last = arriving.max(cleared.map(|it| it.end))?.checked_sub(1)?;
            Some(last - last % size..last - last % size + size)
        };
        std::iter::successors(before(end), move |span| before(span.start))
    }

    /// What is written of a span.
    pub(crate) fn parts(&self, span: Range<u64>) -> Vec<Range<u64>> {
        let mut parts = self.moves.destinations(&self.data, span.clone());
        parts.extend(within(&self.data, span).filter(|_| self.in_place));
        merge(&mut parts, 0);
        parts
    }

    /// This rank's share of that. The aggregators take the windows in turn.
    fn share(&self, session: &Session<'_>, io: &Io, span: Range<u64>) -> Vec<Range<u64>> {
        let (size, aggregators) = (io.tuning.window, &io.tuning.aggregators);
        let Ok(own) = aggregators.binary_search(&session.world().rank()) else { return Vec::new() };
        let (parts, windows) =
            (self.parts(span.clone()), span.start / size..span.end.div_ceil(size));
        let windows = windows.filter(|window| *window as usize % aggregators.len() == own);
        windows.flat_map(|window| within(&parts, window * size..(window + 1) * size)).collect()
    }

    /// What `part` holds in the new layout, with zeros where nothing arrives.
    fn assemble(&self, io: &Io, part: Range<u64>) -> Result<Buffer> {
        let mut new = Buffer::new((part.end - part.start) as usize);
        new.fill(0);
        let blocks: Vec<_> = self.moves.arriving(part.clone()).collect();
        // Short records lie end to end in the old file, and are read together.
        for blocks in blocks.chunk_by(|(a, _), (b, _)| a.end == b.start) {
            let (start, end) = (blocks[0].0.start, blocks[blocks.len() - 1].0.end);
            let mut old = Buffer::new((end - start) as usize);
            io.read_some(&mut old, start)?;
            for (from, to) in blocks {
                let block = &old[(from.start - start) as usize..(from.end - start) as usize];
                new[(to - part.start) as usize..][..block.len()].copy_from_slice(block);
            }
        }
        Ok(new)
    }

    /// Writes all of it to the empty file `to`.
    pub(crate) fn copy(&self, session: &Session<'_>, from: &Io, to: &Io) -> Result<Status> {
        let copy = |part: Range<u64>| {
            let new = self.assemble(from, part.clone())?;
            let used = new.chunks(BLOCK).map(|block| block.iter().any(|&byte| byte != 0));
            let mut start = 0;
            for blocks in Vec::from_iter(used).chunk_by(|a, b| a == b) {
                let end = new.len().min(start + blocks.len() * BLOCK);
                blocks[0]
                    .then(|| to.write(&new[start..end], part.start + start as u64))
                    .transpose()?;
                start = end;
            }
            Ok(())
        };
        let (mut status, mut pace) = (Ok(()), Pace::new());
        for span in self.spans(from.tuning.window * from.tuning.aggregators.len() as u64, u64::MAX)
        {
            status = status
                .and_then(|()| self.share(session, from, span).into_iter().try_for_each(copy));
            if !pace.goes_on(session, &status)? {
                break;
            }
        }
        Ok(status)
    }

    /// Writes this rank's share of what `span` is to hold to the spare bytes at `stage`.
    pub(crate) fn stage(
        &self,
        session: &Session<'_>,
        io: &Io,
        span: Range<u64>,
        stage: u64,
    ) -> Status {
        self.share(session, io, span.clone()).into_iter().try_for_each(|part| {
            io.write(&self.assemble(io, part.clone())?, stage + (part.start - span.start))
        })
    }

    /// Brings it from there to its place. That can be done any number of times.
    pub(crate) fn apply(
        &self,
        session: &Session<'_>,
        io: &Io,
        span: Range<u64>,
        stage: u64,
    ) -> Status {
        self.share(session, io, span.clone()).into_iter().try_for_each(|part| {
            let mut bytes = Buffer::new((part.end - part.start) as usize);
            io.read(&mut bytes, stage + (part.start - span.start))?;
            io.write(&bytes, part.start)
        })
    }
}
