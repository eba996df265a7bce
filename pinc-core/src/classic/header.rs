//! The header in the file: reading it while another job may be changing it, and its count.

use std::thread;
use std::time::{Duration, Instant};

use pinc_comm::internal::Session;

use super::journal::{Journal, MARK};
use crate::ErrorKind::{Damaged, NotNetcdf, TooLarge, Truncated};
use crate::error::{Result, ensure, error};
use crate::format::{Header, Var, decode};
use crate::transfer::{Io, Status, announce};

/// The most bytes of a header that are read at a time.
const READ_AHEAD: usize = 1 << 20;
/// The magic and the record count lie before this byte.
pub(super) const START: u64 = 12;
/// How long a header may keep changing while it is read.
const PATIENCE: Duration = Duration::from_secs(30);

/// Runs some work on rank 0, and gives its result to all ranks.
type Tell<'a> = &'a dyn Fn(&dyn Fn() -> Result<Vec<u8>>) -> Result<Vec<u8>>;

/// Where a header is read from: the start of the file, or its journal while it is being rewritten.
#[derive(Clone, Copy, Debug)]
struct Source {
    offset: u64,
    file_len: u64,
}

impl Source {
    /// With the first bytes. `None` if a change has just ended.
    fn find(io: &Io) -> Result<Option<(Self, Vec<u8>)>> {
        let mut source = Self { offset: 0, file_len: io.length()? };
        let mut bytes = source.read_more(io, 0)?;
        if bytes.starts_with(&MARK) {
            let Some(journal) = Journal::find(io)? else { return Ok(None) };
            ensure!(
                !journal.moves_data(),
                Damaged,
                "its data is being moved, or that was interrupted; to finish the move, open the \
                 file for writing, or run `pinc check --repair`"
            );
            source = Self { offset: journal.header().start, file_len: journal.file_len };
            bytes = source.read_more(io, 0)?;
        } else {
            // A writer makes the file longer before it counts a record.
            source.file_len = io.length()?.max(bytes.len() as u64);
        }
        Ok(Some((source, bytes)))
    }

    /// Some more of the header, of which `have` bytes have been read. If the file has shrunk, the
    /// rest is zeros, and the second reading finds out.
    fn read_more(self, io: &Io, have: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0; have.clamp(8 << 10, READ_AHEAD).min(self.file_len as usize - have)];
        io.read_some(&mut bytes, self.offset + have as u64).map(|_| bytes)
    }

    /// Whether a second reading gives the same `bytes`, and no lower count.
    fn is_stable(self, io: &Io, bytes: &[u8]) -> Result<bool> {
        let count = 4..if bytes.get(3) == Some(&5) { 12 } else { 8 }.min(bytes.len()).max(4);
        let mut again = vec![0; bytes.len().min(READ_AHEAD / 4)];
        for (at, first) in (0..).step_by(again.len().max(1)).zip(bytes.chunks(again.len().max(1))) {
            let again = &mut again[..first.len()];
            let found = io.read_some(again, self.offset + at)?;
            if at == 0 && again.get(count.clone()) > first.get(count.clone()) {
                again[count.clone()].copy_from_slice(&first[count.clone()]);
            }
            if found < first.len() || again != first {
                return Ok(false);
            }
        }
        // All pages may have been new and the first old, if a whole change fell between two reads.
        let mut magic = [0; 4];
        io.read_some(&mut magic, 0)?;
        Ok((magic == MARK) == (self.offset > 0))
    }
}

/// All ranks decode side by side. They need the same bytes at the same point, which rank 0 then
/// reads, and they find the same faults.
fn decode_together(io: &Io, source: Source, bytes: &mut Vec<u8>, tell: Tell<'_>) -> Result<Header> {
    let mut is_vetted = false;
    decode(bytes, source.file_len, &mut |bytes, needed| {
        // So large an item is mostly a damaged count, which should not cost every rank memory.
        if needed - bytes.len() > 16 * READ_AHEAD && !std::mem::replace(&mut is_vetted, true) {
            tell(&|| decode_alone(io, source).map(|_| Vec::new()))?;
        }
        while bytes.len() < needed {
            let have = bytes.len();
            bytes.extend(tell(&|| source.read_more(io, have))?);
        }
        Ok(())
    })
}

fn decode_alone(io: &Io, source: Source) -> Result<Header> {
    decode(&mut Vec::new(), source.file_len, &mut |bytes, needed| {
        let too_large = |_| error!(TooLarge, "a header of {needed} bytes exceeds memory");
        bytes.try_reserve(needed - bytes.len() + READ_AHEAD).map_err(too_large)?;
        while bytes.len() < needed {
            bytes.extend(source.read_more(io, bytes.len())?);
        }
        Ok(())
    })
}

fn read_with(io: &Io, tell: Tell<'_>) -> Result<(Header, u64)> {
    let (started, mut tries) = (Instant::now(), 0);
    loop {
        let mut bytes = tell(&|| {
            let Some((Source { offset, file_len }, mut bytes)) = Source::find(io)? else {
                let is_lost = tries > 8 && !io.has_other_writers();
                ensure!(
                    !is_lost,
                    NotNetcdf,
                    "pinc was changing its header, but the journal is gone"
                );
                return Ok(Vec::new());
            };
            bytes.extend([offset, file_len].map(u64::to_le_bytes).as_flattened());
            Ok(bytes)
        })?;
        let mut number = || {
            bytes.split_last_chunk().map(|(rest, last)| (rest.len(), *last)).map(|(len, last)| {
                bytes.truncate(len);
                u64::from_le_bytes(last)
            })
        };
        let source = number().zip(number()).map(|(file_len, offset)| Source { offset, file_len });
        let decoded = source.map(|source| (decode_together(io, source, &mut bytes, tell), source));
        let is_doubtful = |error: &crate::Error| {
            matches!(error.kind(), Damaged | NotNetcdf | TooLarge | Truncated)
        };
        if let Some((Err(error), _)) = &decoded
            && !is_doubtful(error)
        {
            return Err(error.clone());
        }
        let verdict = tell(&|| {
            // A writer may have been held up in the middle of its write.
            let is_early =
                |result: &Result<Header>| result.is_err() && tries < 8 && io.has_other_writers();
            let is_stable = match &decoded {
                Some((result, source)) => source.is_stable(io, &bytes)? && !is_early(result),
                None => false,
            };
            if !is_stable {
                ensure!(
                    started.elapsed() < PATIENCE,
                    Stale,
                    "its header changes faster than it is read"
                );
                thread::sleep(Duration::from_micros(100 << tries.min(8)));
                io.invalidate();
            }
            Ok(Vec::from_iter(is_stable.then_some(1)))
        })?;
        if let Some((result, source)) = decoded.filter(|_| !verdict.is_empty()) {
            return result.map(|header| (header, source.file_len));
        }
        tries += 1;
    }
}

/// The header and the length that the file has now. Collective.
pub(super) fn read_together(session: &Session<'_>, io: &Io) -> Result<(Header, u64)> {
    read_with(io, &|work| announce(session, work))
}

/// The same without the other ranks.
pub(super) fn read(io: &Io) -> Result<(Header, u64)> {
    read_with(io, &|work| work())
}

/// Whether the variables of `old` are where and what they were, in the header `new`.
pub(super) fn has_places_of(new: &Header, old: &Header) -> bool {
    let is_kept = |(new, old): (&Var, &Var)| {
        (new.begin, new.data_type, &new.dims, new.values)
            == (old.begin, old.data_type, &old.dims, old.values)
    };
    let same_records =
        old.sections.record_size == 0 || new.sections.record_size == old.sections.record_size;
    let same_dims = old.dims.iter().zip(new.dims.iter()).all(|(old, new)| old.len == new.len);
    (new.format == old.format
        && new.vars.len() >= old.vars.len()
        && new.dims.len() >= old.dims.len())
        && (same_records && same_dims && new.vars.iter().zip(old.vars.iter()).all(is_kept))
}

/// Fails unless the header `new` keeps all the variables and records that a reader knows from `old`.
pub(super) fn check_extends(new: &Header, old: &Header) -> Status {
    let is_kept = has_places_of(new, old) && new.records >= old.records;
    ensure!(is_kept, Stale, "the file has been redefined, truncated or replaced; open it again");
    Ok(())
}

/// Reads the record count of a file that was opened with `header`.
pub(super) fn read_count(io: &Io, header: &Header) -> Result<u64> {
    let (offset, width) = header.encode_records(0);
    let mut start = [0; START as usize];
    io.read(&mut start, 0)?;
    let is_ours = start[..4] == [b'C', b'D', b'F', header.format as u8];
    ensure!(is_ours, Stale, "another program has changed the header, or failed to");
    let count = &start[offset as usize..][..width.len()];
    Ok(count.iter().fold(0, |count, &byte| count << 8 | u64::from(byte)))
}

pub(super) fn write_count(io: &Io, header: &Header, count: u64) -> Status {
    let (offset, bytes) = header.encode_records(count);
    io.write(&bytes, offset)
}

/// Replaces a streaming count by the real one. It would otherwise grow with the file's length,
/// ahead of the data.
pub(super) fn end_streaming(io: &Io, header: &Header) -> Status {
    let is_streaming = header.is_streaming(read_count(io, header)?);
    if is_streaming { write_count(io, header, header.records) } else { Ok(()) }
}
