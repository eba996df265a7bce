//! Frames into and out of the two rings that a rank has with a peer.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::{bytes_of, pod_read_unaligned};

use super::arena::Arena;
use super::ring::{LONGEST, Ring};
use super::segment::Segment;
use crate::Buffer;
use crate::wire::{Admit, Frame, Head, SendCounts};

/// A payload of up to this many bytes lies in the ring itself.
pub(super) const INLINE_BYTES: usize = 4096;
/// How far a sender may be ahead of its receiver.
const WINDOW: u64 = 2 << 20;

// The kinds of record.
/// A head and its payload.
const INLINE: u32 = 1;
/// A head, and the offset of its payload in an arena.
const LENT: u32 = 2;
/// A head alone, as the arena is full. The payload follows in pieces.
const STREAMED: u32 = 3;
const PIECE: u32 = 4;
/// A payload alone, whose length is added to this label. Its head is that of the last [`INLINE`]
/// record but for the length, so that a short message takes one cache line.
const AGAIN: u32 = 5;

#[derive(Debug)]
pub(super) struct Outgoing {
    pub(super) ring: Ring,
    last: Option<Head>,
    pub(super) waiting: VecDeque<Frame>,
    /// If the first of those is being streamed, the bytes of its payload that are gone.
    streamed: Option<usize>,
    /// The bytes of frames that were ever queued, put in the ring, and known to be taken.
    queued: u64,
    placed: u64,
    taken: u64,
}

impl Outgoing {
    pub(super) fn new(ring: Ring) -> Self {
        Self {
            ring,
            last: None,
            waiting: VecDeque::new(),
            streamed: None,
            queued: 0,
            placed: 0,
            taken: 0,
        }
    }

    #[inline]
    pub(super) fn counts(&mut self) -> SendCounts {
        if self.placed > self.taken + WINDOW {
            self.taken = self.ring.taken();
        }
        SendCounts { queued: self.queued, sent: self.placed.min(self.taken + WINDOW) }
    }

    /// Tells whether the frame is in the ring already, as a small one mostly is.
    #[inline]
    pub(super) fn queue(&mut self, frame: Frame) -> bool {
        self.queued += frame.size();
        let is_placed = self.waiting.is_empty()
            && frame.payload.len() <= INLINE_BYTES
            && push_inline(&mut self.ring, &mut self.last, &frame);
        if is_placed {
            self.placed += frame.size()
        } else {
            self.waiting.push_back(frame)
        }
        is_placed
    }

    /// Puts in the ring what fits, and tells whether anything did.
    pub(super) fn flush(&mut self, segment: &Segment, arena: &mut Arena) -> bool {
        let before = (self.placed, self.streamed);
        while let Some(frame) = self.waiting.front_mut() {
            let is_large = frame.payload.len() > INLINE_BYTES && self.streamed.is_none();
            if is_large
                && segment.offset_of(frame.payload.as_ptr()).is_none()
                && let Some(mut copy) = arena.allocate(frame.payload.len())
            {
                copy.copy_from_slice(&frame.payload);
                frame.payload = copy;
            }
            let (head, len) = (bytes_of(&frame.head), frame.payload.len());
            let offset = segment.offset_of(frame.payload.as_ptr()).filter(|_| is_large);
            let is_whole = match (offset, self.streamed) {
                (Some(offset), _) => self.ring.push(LENT, [head, bytes_of(&offset)]),
                (_, None) if !is_large => push_inline(&mut self.ring, &mut self.last, frame),
                (_, Some(done)) if done == len => true,
                (_, done) => {
                    let end = done.map_or(0, |done| len.min(done + LONGEST));
                    let is_pushed = match done {
                        None => self.ring.push(STREAMED, [head, &[]]),
                        Some(done) => self.ring.push(PIECE, [&frame.payload[done..end], &[]]),
                    };
                    if is_pushed {
                        self.streamed = Some(end);
                        continue;
                    }
                    false
                }
            };
            if !is_whole {
                break;
            }
            (self.placed, self.streamed) = (self.placed + frame.size(), None);
            let frame = self.waiting.pop_front().filter(|_| offset.is_some());
            frame.into_iter().for_each(|frame| frame.payload.hand_over());
        }
        (self.placed, self.streamed) != before
    }
}

#[inline]
fn push_inline(ring: &mut Ring, last: &mut Option<Head>, frame: &Frame) -> bool {
    if *last == Some(frame.head.with_len(0)) {
        return ring.push(AGAIN + frame.payload.len() as u32, [&[], frame.trimmed()]);
    }
    let is_pushed = ring.push(INLINE, [bytes_of(&frame.head), frame.trimmed()]);
    *last = if is_pushed { Some(frame.head.with_len(0)) } else { *last };
    is_pushed
}

#[derive(Debug)]
pub(super) struct Incoming {
    pub(super) ring: Ring,
    last: Option<Head>,
    /// The frame that is being streamed, and how much of its payload is there.
    partial: Option<(Frame, usize)>,
    taken: u64,
    /// Whether the sender may have been waiting for what was read since this was last cleared.
    pub(super) has_made_room: bool,
}

/// The ring holds what no pinc has written.
pub(super) struct Damaged;

impl Incoming {
    pub(super) fn new(ring: Ring) -> Self {
        Self { ring, last: None, partial: None, taken: 0, has_made_room: false }
    }

    #[inline]
    pub(super) fn read(
        &mut self,
        segment: &Arc<Segment>,
        admit: Admit<'_>,
    ) -> Result<Option<Frame>, Damaged> {
        while let Some((kind, bytes)) = self.ring.peek() {
            let (frame, filled) = if kind == PIECE {
                let (mut frame, filled) = self.partial.take().ok_or(Damaged)?;
                let room = frame.payload.get_mut(filled..filled + bytes.len()).ok_or(Damaged)?;
                room.copy_from_slice(bytes);
                (frame, filled + bytes.len())
            } else {
                let (head, rest) = match kind.checked_sub(AGAIN) {
                    Some(len) => (self.last.ok_or(Damaged)?.with_len(len as usize), bytes),
                    None => (Head::parse(bytes).ok_or(Damaged)?, &bytes[Head::SIZE..]),
                };
                if !admit(&head) {
                    break;
                }
                self.last = if kind == INLINE { Some(head) } else { self.last };
                let payload = payload(segment, kind, head.len(), rest);
                let filled = if kind == STREAMED { 0 } else { head.len() };
                (Frame { head, payload: payload.ok_or(Damaged)? }, filled)
            };
            let (len, is_whole) = (bytes.len(), filled == frame.payload.len());
            self.taken += if is_whole { frame.size() } else { 0 };
            self.has_made_room |= self.ring.pop(len, self.taken) || (LENT..=PIECE).contains(&kind);
            if is_whole {
                return Ok(Some(frame));
            }
            self.partial = Some((frame, filled));
        }
        Ok(None)
    }
}

/// The buffer of a frame whose first record has these bytes after its head.
#[inline]
fn payload(segment: &Arc<Segment>, kind: u32, len: usize, rest: &[u8]) -> Option<Buffer> {
    match kind {
        INLINE | AGAIN.. if rest.len() <= len => Some(Buffer::padded(rest, len)),
        STREAMED => Some(Buffer::new(len)),
        LENT if rest.len() == size_of::<usize>() => {
            let offset = Some(pod_read_unaligned(rest)).filter(|&it| segment.holds(it, len))?;
            let bytes = NonNull::slice_from_raw_parts(segment.at(offset), len);
            // SAFETY: the sender has handed the block over, and waits to get it back.
            Some(unsafe { Buffer::lent(bytes, segment.clone()) })
        }
        _ => None,
    }
}
