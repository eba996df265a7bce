//! A rank's share of the segment, from which it takes the buffers that it sends. Whichever rank
//! drops such a buffer gives it back.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use super::segment::{ARENA, Segment, UNIT};
use crate::Buffer;

#[derive(Debug)]
pub(super) struct Arena {
    segment: Arc<Segment>,
    rank: usize,
    /// The units of the blocks that were in use at the last look, ascending.
    blocks: Vec<Range<usize>>,
    /// The units that have memory behind them.
    reserved: usize,
}

impl Arena {
    pub(super) fn new(segment: Arc<Segment>, rank: usize) -> Self {
        Self { segment, rank, blocks: Vec::new(), reserved: 0 }
    }

    /// The first fit, so that the same few pages are used again and again.
    pub(super) fn allocate(&mut self, len: usize) -> Option<Buffer> {
        let is_busy = &self.segment.header(self.rank).is_busy.0;
        self.blocks.retain(|block| is_busy[block.start].load(Acquire));
        let (units, mut start, mut place) = (len.div_ceil(UNIT).max(1), 0, 0);
        while let Some(block) = self.blocks.get(place).filter(|next| next.start - start < units) {
            (start, place) = (block.end, place + 1);
        }
        let end = Some(start + units).filter(|&end| end <= ARENA / UNIT)?;
        let offset = |unit| self.segment.arena(self.rank) + unit * UNIT;
        if end > self.reserved {
            self.segment.reserve(offset(self.reserved), (end - self.reserved) * UNIT).ok()?;
            self.reserved = end;
        }
        is_busy[start].store(true, Relaxed);
        self.blocks.insert(place, start..end);
        let bytes = NonNull::slice_from_raw_parts(self.segment.at(offset(start)), len);
        // SAFETY: the block is reserved, and its last user has given it back.
        Some(unsafe { Buffer::lent(bytes, self.segment.clone()) })
    }
}
