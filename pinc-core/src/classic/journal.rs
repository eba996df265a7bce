//! What lets a change of a file in place be finished after an interruption. It lies after the data
//! until the change is done. Meanwhile the file's magic is [`MARK`], which no reader takes.
//!
//! ```text
//! journal = header plan [stage stage] trailer
//! trailer = 'pincjrn1' offset start header_len plan_len span staged slot file_len crc
//! ```
//!
//! `header` is the new one, and [`Plan`](super::relocate) says how data gets to where that has it.
//! Data moves from its end down, a *span* at a time. Each is first written to one of the two
//! stages, and then to its place. `staged` is the end of the span in the stage `slot`; all above is
//! done, and 0 means that nothing has moved. The trailer ends the file, and says its own `offset`.
//! Its numbers have 8 bytes and are big endian, and `crc` is the CRC-32 of those before.

use std::ops::Range;

use crate::Result;
use crate::transfer::{Io, Status};

pub(crate) const MARK: [u8; 4] = *b"pinc";
const MAGIC: u64 = u64::from_be_bytes(*b"pincjrn1");
const WORDS: usize = 10;
/// Stages start at a multiple of any page, and so does the trailer, which no crash tears.
const ALIGNMENT: u64 = 64 << 10;
const SECTOR: u64 = 512;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Journal {
    start: u64,
    header_len: u64,
    plan_len: u64,
    /// The bytes of a span; 0 if only the header changes.
    pub(super) span: u64,
    pub(super) staged: u64,
    pub(super) slot: u64,
    /// The length that the file gets back if it is not marked.
    pub(crate) file_len: u64,
}

impl Journal {
    /// For a file of `file_len` bytes, whose data will end by `end`.
    pub(super) fn new([file_len, end]: [u64; 2], header: &[u8], plan: &[u8], span: u64) -> Self {
        let (header_len, plan_len) = (header.len() as u64, plan.len() as u64);
        Self { start: end.max(file_len), header_len, plan_len, span, staged: 0, slot: 0, file_len }
    }

    pub(super) fn moves_data(&self) -> bool {
        self.span > 0
    }

    pub(super) fn header(&self) -> Range<u64> {
        self.start..self.start + self.header_len
    }

    pub(super) fn plan(&self) -> Range<u64> {
        self.header().end..self.header().end + self.plan_len
    }

    /// Where a stage starts.
    pub(super) fn stage(&self, slot: u64) -> u64 {
        let alignment = self.span.clamp(SECTOR, ALIGNMENT);
        self.plan().end.next_multiple_of(alignment) + slot * self.span
    }

    /// The bytes of the whole journal.
    pub(super) fn bytes(&self) -> Range<u64> {
        self.start..self.stage(2) + 8 * WORDS as u64
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let Self { start, header_len, plan_len, span, staged, slot, file_len } = *self;
        let words =
            [MAGIC, self.stage(2), start, header_len, plan_len, span, staged, slot, file_len];
        let mut bytes = words.map(u64::to_be_bytes).concat();
        bytes.extend(u64::from(crc32fast::hash(&bytes)).to_be_bytes());
        bytes
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let words: [[u8; 8]; WORDS] = bytes.as_chunks().0.try_into().ok()?;
        let [_, offset, start, header_len, plan_len, span, staged, slot, file_len, _] =
            words.map(u64::from_be_bytes);
        let is_sane = offset >> 62 == 0
            && [start, header_len, plan_len, span].iter().all(|&it| it <= offset)
            && (span == 0 || span.is_power_of_two() && span >= SECTOR && staged % span == 0)
            && (slot < 2 && file_len <= start && staged <= start + span && span >> 32 == 0)
            && (header_len | plan_len) >> 32 == 0;
        let journal = Self { start, header_len, plan_len, span, staged, slot, file_len };
        Some(journal).filter(|it| is_sane && it.encode() == bytes)
    }

    /// Writes the trailer.
    pub(super) fn write(&self, io: &Io) -> Status {
        io.write(&self.encode(), self.stage(2))
    }

    /// The journal that a file of `len` bytes ends with, of which `read` gives the last.
    pub(crate) fn at_end(
        len: u64,
        read: impl FnOnce(&mut [u8], u64) -> Result<usize>,
    ) -> Result<Option<Self>> {
        let mut bytes = [0; 8 * WORDS];
        let offset = len.checked_sub(bytes.len() as u64).filter(|it| it % SECTOR == 0);
        let Some(offset) = offset else { return Ok(None) };
        read(&mut bytes, offset)?;
        Ok(Self::decode(&bytes).filter(|journal| journal.bytes().end == len))
    }

    pub(super) fn find(io: &Io) -> Result<Option<Self>> {
        Self::at_end(io.length()?, |bytes, offset| io.read_some(bytes, offset))
    }
}
