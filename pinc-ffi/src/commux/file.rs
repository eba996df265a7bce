//! Plain files that all ranks hold open.

use std::fmt::Display;
use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pinc_core::comm::internal::Session;
use pinc_core::internal::agree;
use rustix::fs::{Mode, OFlags};

use crate::fault::{Result, fault};
use crate::handle::{Handle, Table};
use crate::pointer::{In, Out, Text, size};
use crate::runtime::joined;

static FILES: Table<(File, PathBuf)> = Table::new("file handle");

fn checked<T>(path: &Path, result: Result<T, impl Display>) -> Result<T> {
    result.map_err(|error| fault!(NC_EFILE, "{}: {error}", path.display()))
}

/// Ends a collective call by agreeing on its status. A rank that failed keeps its own error.
fn conclude<T>(session: &Session<'_>, own: Result<T>) -> Result<T> {
    let status =
        own.as_ref().map(drop).map_err(|fault| io::Error::other(fault.message.clone()).into());
    let agreed = agree(session, status);
    own.and_then(|value| Ok(agreed.map(|()| value)?))
}

/// Rank 0 goes first, so that on a shared file `O_EXCL` and `O_TRUNC` act once.
pub(crate) fn file_open(path: Text, flags: i32, mode: i32, handle: Out<i64>) -> Result {
    let path =
        handle.required("handle").and(path.path().ok_or_else(|| fault!(NC_EINVAL, "path is null")));
    let world = joined().map_err(|fault| path.clone().err().unwrap_or(fault))?;
    let session = world.begin("file_open");
    let open = |flags: OFlags| {
        let (path, mode) = (path.clone()?, Mode::from_bits_truncate(mode as u32));
        let opened =
            rustix::io::retry_on_intr(|| rustix::fs::open(path, flags | OFlags::CLOEXEC, mode));
        Ok((File::from(checked(path, opened)?), path.into()))
    };
    let flags = OFlags::from_bits_retain(flags as u32);
    let first = conclude(&session, (world.rank() == 0).then(|| open(flags)).transpose())?;

    let own = path.as_ref().map_or(&[][..], |path| path.as_os_str().as_bytes());
    let mut root_path = own.to_vec();
    session.broadcast_vec(0, &mut root_path)?;
    let flags = if own == root_path { flags - OFlags::EXCL - OFlags::TRUNC } else { flags };
    let file = conclude(&session, first.map_or_else(|| open(flags), Ok))?;
    handle.give(FILES.insert(file).0 as i64)
}

pub(crate) fn file_pwrite(handle: i64, data: In<u8>, len: i64, offset: i64) -> Result {
    // SAFETY: `data` has `nbytes` bytes.
    let bytes = unsafe { data.bytes(size(len, "nbytes")?, "data") }?;
    let offset = size(offset, "offset")?;
    let (file, path) = &*FILES.get(Handle(handle as usize))?;
    checked(path, file.write_all_at(bytes, offset as u64))
}

fn collectively(call: &'static str, own: Result) -> Result {
    match joined() {
        Ok(world) => conclude(&world.begin(call), own),
        Err(fault) => own.and(Err(fault)),
    }
}

pub(crate) fn file_sync(handle: i64) -> Result {
    let file = FILES.get(Handle(handle as usize));
    collectively("file_sync", file.and_then(|file| checked(&file.1, file.0.sync_all())))
}

pub(crate) fn file_close(handle: i64) -> Result {
    // A thread that is still writing closes the file when it is done.
    let close = |file| {
        let Some((file, path)): Option<(File, PathBuf)> = Arc::into_inner(file) else {
            return Ok(());
        };
        // SAFETY: the descriptor was just given up by its owner, and is not used again.
        checked(&path, unsafe { rustix::io::try_close(file.into_raw_fd()) })
    };
    collectively("file_close", FILES.remove(Handle(handle as usize)).and_then(close))
}
