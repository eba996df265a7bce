//! A queue of records from one rank to another, with no lock. A rank that stops or dies at any
//! point holds up no other pair.
//!
//! A record begins on a cache line, with a word that gives its label and length. The reader polls
//! that word, which the writer sets last, having cleared that of the next record.

use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::segment::{Apart, RING};

const LINE: usize = 64;
const WORD: usize = 8;
const CAPACITY: usize = RING - size_of::<ReaderState>();
/// The most bytes of a record.
pub(super) const LONGEST: usize = CAPACITY / 4;
/// The word which says that the next record is at the start.
const WRAP: u64 = u64::MAX;
/// How many lines the writer claims ahead of time.
const READY_LINES: u64 = 8;

/// What the reader tells the writer: its position, and the bytes of whole frames that it has taken.
type ReaderState = Apart<[AtomicU64; 2]>;

/// One end of a ring.
#[derive(Debug)]
pub(super) struct Ring {
    base: NonNull<u8>,
    /// The bytes that this end has ever passed.
    position: u64,
    /// For the writer, the reader's position at the last look.
    limit: u64,
    /// For the writer, the end of the lines whose first words are cleared.
    cleared: u64,
}

// SAFETY: the ring stays mapped, whichever thread has this end.
unsafe impl Send for Ring {}

fn span(len: usize) -> usize {
    (WORD + len).next_multiple_of(LINE)
}

impl Ring {
    /// # Safety
    /// `base` has [`RING`] reserved bytes that began as zeros and outlive the result. There is one
    /// writer and one reader.
    pub(super) unsafe fn new(base: NonNull<u8>) -> Self {
        Self { base, position: 0, limit: 0, cleared: 0 }
    }

    fn reader_state(&self) -> &[AtomicU64; 2] {
        // SAFETY: the ring begins with these atomics, and is aligned.
        unsafe { &self.base.cast::<ReaderState>().as_ref().0 }
    }

    fn place(&self, position: u64) -> NonNull<u8> {
        // SAFETY: that is within the ring.
        unsafe { self.base.add(size_of::<ReaderState>() + position as usize % CAPACITY) }
    }

    fn word(&self, position: u64) -> &AtomicU64 {
        // SAFETY: a position is a multiple of a line. While the word begins a record, both ends
        // access it atomically.
        unsafe { self.place(position).cast().as_ref() }
    }

    fn until_wrap(&self) -> usize {
        CAPACITY - self.position as usize % CAPACITY
    }

    /// Appends a record of this nonzero label, if there is room.
    #[inline]
    pub(super) fn push(&mut self, label: u32, [first, second]: [&[u8]; 2]) -> bool {
        let len = first.len() + second.len();
        assert!(len <= LONGEST);
        let skipped = if span(len) > self.until_wrap() { self.until_wrap() } else { 0 };
        let start = self.position + skipped as u64;
        let end = start + span(len) as u64;
        if end >= self.limit + CAPACITY as u64 {
            self.limit = self.reader_state()[0].load(Acquire);
            if end >= self.limit + CAPACITY as u64 {
                return false;
            }
        }
        // SAFETY: the record does not wrap, and the reader has passed its place.
        unsafe {
            let bytes = self.place(start).add(WORD).as_ptr();
            bytes.copy_from_nonoverlapping(first.as_ptr(), first.len());
            bytes.add(first.len()).copy_from_nonoverlapping(second.as_ptr(), second.len());
        }
        if end >= self.cleared {
            self.word(end).store(0, Relaxed);
            self.cleared = end + LINE as u64;
        }
        self.word(start).store((len as u64) << 32 | u64::from(label), Release);
        if skipped > 0 {
            self.word(self.position).store(WRAP, Release);
        }
        self.position = end;
        true
    }

    /// Takes the next few lines from the reader's cache, while nobody waits for that.
    #[inline]
    pub(super) fn prepare(&mut self) {
        let end = (self.position + READY_LINES * LINE as u64).min(self.limit + CAPACITY as u64);
        while self.cleared < end {
            self.word(self.cleared).store(0, Relaxed);
            self.cleared += LINE as u64;
        }
    }

    #[inline]
    pub(super) fn has_record(&self) -> bool {
        self.word(self.position).load(Relaxed) != 0
    }

    /// The label and the bytes of the next record.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<(u32, &[u8])> {
        let mut word = self.word(self.position).load(Acquire);
        if word == WRAP {
            self.position += self.until_wrap() as u64;
            word = self.word(self.position).load(Acquire);
        }
        let len = ((word >> 32) as usize).min(self.until_wrap() - WORD);
        // SAFETY: the bytes are within the ring, and the writer leaves them alone until the pop.
        let bytes = || unsafe {
            std::slice::from_raw_parts(self.place(self.position).add(WORD).as_ptr(), len)
        };
        (word != 0).then(|| (word as u32, bytes()))
    }

    /// Passes a record of `len` bytes, after which `taken` bytes of frames are whole. Tells whether
    /// it has made much room.
    #[inline]
    pub(super) fn pop(&mut self, len: usize, taken: u64) -> bool {
        let before = self.position;
        self.position += span(len) as u64;
        self.reader_state()[1].store(taken, Relaxed);
        self.reader_state()[0].store(self.position, Release);
        before / LONGEST as u64 != self.position / LONGEST as u64
    }

    /// For the writer, the bytes of frames that the reader has taken.
    pub(super) fn taken(&self) -> u64 {
        self.reader_state()[1].load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_of_any_length_arrive_whole_and_in_order() {
        let mut memory = Vec::from_iter((0..RING / 128).map(|_| Apart([0_u8; 128])));
        let base = NonNull::from(&mut memory[..]).cast();
        // SAFETY: the memory is zeros, and outlives both ends.
        let [mut writer, mut reader] = [0, 1].map(|_| unsafe { Ring::new(base) });
        let record = |turn: usize| vec![turn as u8 | 1; turn * turn % (LONGEST + 1)];
        std::thread::scope(|scope| {
            scope.spawn(move || {
                for turn in 0..5000 {
                    while !writer.push(1 + turn as u32 % 3, [&record(turn), &[]]) {
                        std::thread::yield_now();
                    }
                    writer.prepare();
                }
            });
            for turn in 0..5000 {
                while reader.peek().is_none() {
                    std::thread::yield_now();
                }
                assert_eq!(reader.peek(), Some((1 + turn as u32 % 3, &record(turn)[..])));
                reader.pop(record(turn).len(), 0);
            }
        });
        assert!(!reader.has_record());
    }
}
