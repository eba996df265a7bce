//! What the `pinc` command needs beyond the typed API. It is outside the API promise.

use std::ops::Range;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::ids::sealed::Key;
use super::requests::first_failure;
use super::{Batch, File, Schema, VarId};
use crate::classic::{Journal, MARK};
use crate::dataset::Facts;
use crate::error::{ensure, error};
use crate::format::{self, Examination, Finding, Header};
use crate::storage::{Access, FileSystem, MUTEX, Posix, Striping, WRITERS};
use crate::{Error, Result};

/// The least that is read of a header at a time.
const READ_AHEAD: usize = 64 << 10;

/// Finds the damage and the oddities of a file, which need not open. Local.
///
/// # Errors
/// If it cannot be read, or is in another format.
pub fn examine(path: &Path) -> Result<Examination> {
    let examine = || {
        let storage = Posix.open(path, Access::Read, Striping::default())?;
        #[cfg(feature = "netcdf4")]
        if crate::netcdf4::is_hdf5(&*storage)? {
            return crate::netcdf4::examine(storage);
        }
        let repeats = |Range { start, end }: Range<u64>, value: &[u8]| {
            let (mut bytes, mut done) = (vec![0; (end - start) as usize], 0);
            while let len @ 1.. = storage.read_at(&mut bytes[done..], start + done as u64)? {
                done += len;
            }
            Ok(bytes.chunks(value.len()).all(|found| found == value))
        };
        let fetch = &mut |bytes: &mut Vec<u8>, needed: usize| {
            while bytes.len() < needed {
                let have = bytes.len();
                let too_large = |_| error!(TooLarge, "a header of {needed} bytes exceeds memory");
                bytes.try_reserve(needed - have + READ_AHEAD).map_err(too_large)?;
                bytes.resize(have + READ_AHEAD, 0);
                let len = storage.read_at(&mut bytes[have..], have as u64)?;
                ensure!(len > 0, Truncated, "the file has shrunk, and ends at byte {have}");
                bytes.truncate(have + len);
            }
            Ok(())
        };
        // A header that is being rewritten is whole again once its writer lets go of the mutex.
        let started = Instant::now();
        while storage.is_locked(MUTEX).unwrap_or(false) && started.elapsed().as_secs() < 2 {
            thread::sleep(Duration::from_micros(100));
        }
        let read = |bytes: &mut [u8], offset| Ok(storage.read_at(bytes, offset)?);
        let (journal, mut magic) = (Journal::at_end(storage.length()?, read)?, [0; MARK.len()]);
        read(&mut magic, 0)?;
        let mut found = match journal {
            Some(_) if magic == MARK => {
                let what = "a change of its header is under way, or was interrupted";
                Examination { damage: vec![Finding::new(0, what)], ..Examination::default() }
            }
            Some(journal) => {
                let mut found = format::examine(|| Ok(journal.file_len), fetch, repeats)?;
                found
                    .notes
                    .push(Finding::new(journal.file_len, "a change has left its journal here"));
                found
            }
            None => format::examine(|| Ok(storage.length()?), fetch, repeats)?,
        };
        found.is_interrupted = journal.is_some();
        // A job counts a record only when it has written all of it.
        let is_written = storage.is_locked(WRITERS).unwrap_or(false);
        if found.repair.take_if(|it| is_written && it.whole > it.counted).is_some() {
            found.notes.append(&mut found.damage);
        }
        Ok(found)
    };
    examine().map_err(|error: Error| error.during(format_args!("checking {}", path.display())))
}

/// Sizes, counts and settings.
pub fn facts(file: &File) -> Facts {
    file.0.facts()
}

/// The bytes of a fixed variable, or of its first record, without padding.
pub fn place(header: &Header, var: VarId) -> Range<u64> {
    let var = &header.vars[var.index];
    var.begin..var.begin + var.size()
}

/// Whether a file of `file_len` bytes is whole, but for this last variable that it never got.
pub fn is_never_written(header: &Header, var: VarId, file_len: u64) -> bool {
    header.never_written(file_len) == Some(var.index)
}

/// Gives an empty schema the dimensions and global attributes of `from`, and these variables,
/// byte for byte. Fixed dimensions get these `lens`, which are at least 1; those with none are left out.
///
/// # Errors
/// If its format lacks one of their types, or cannot hold a length.
pub fn adopt(
    schema: &mut Schema,
    from: &Header,
    vars: &[VarId],
    lens: &[Option<usize>],
) -> Result<()> {
    let vars = vars.iter().map(|var| Key::index(var, from)).collect::<Result<Vec<_>>>()?;
    schema.0.header.adopt(from, &vars, lens).map_err(schema.0.context("defining"))
}

/// Has a new file count this many records from the next collective call on, written or not.
///
/// # Errors
/// If its format cannot hold them.
pub fn add_records(file: &mut File, records: usize) -> Result<()> {
    let (records, most, format) = (records as u64, file.0.most_records(), file.format);
    if records > most {
        let error = error!(TooLarge, "{records} records are above the {most} of {format}");
        return Err(file.0.context("defining")(error));
    }
    file.0.header.records = file.records.max(records);
    Ok(())
}

/// [`File::batch_independent`], for reads alone, in a file that is shared.
pub fn read<'data>(
    file: &File,
    queue: impl FnOnce(&mut Batch<'_, 'data>) -> Result<()>,
) -> Result<()> {
    let (mut queued, result) = Batch::collect(&*file.0, queue);
    let done = result.and_then(|()| file.0.read_independently(&mut queued.gets));
    queued.finish(&*file.0, done).and_then(first_failure)
}
