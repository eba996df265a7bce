//! The names of files that are written beside another, to take its place.

use std::ffi::OsString;
use std::hash::BuildHasher;
use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::quality::FixedState;

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;
/// A name may have 255 bytes, of which a draft's own take 23.
const LONGEST_NAME: usize = 200;

/// Where `path` leads, or would once it is created.
pub(super) fn target(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let Ok(link) = fs::read_link(&path) else { break };
        path = path.with_file_name(link);
    }
    let is_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !is_folder => Ok(folder.canonicalize()?.join(name)),
        _ => Err(rustix::io::Errno::ISDIR.into()),
    }
}

/// A new name for a draft of `target`, such as `.out.nc.pinc-0123456789abcdef`.
///
/// Earlier drafts are deleted, or each killed job would leave one as large as the file. A job that
/// is still writing one then fails to rename it, and harms nothing.
pub(super) fn name_for(target: &Path) -> io::Result<PathBuf> {
    let (name, mut prefix) = (target.file_name().unwrap_or_default(), OsString::from("."));
    match name.len() {
        ..=LONGEST_NAME => prefix.push(name),
        _ => prefix.push(format!("{:x}", FixedState::default().hash_one(name))),
    }
    prefix.push(".pinc-");
    for entry in fs::read_dir(target.with_file_name(".")).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let number = name.as_encoded_bytes().strip_prefix(prefix.as_encoded_bytes());
        if number.is_some_and(|it| it.len() == 16 && it.iter().all(u8::is_ascii_hexdigit)) {
            let _ = fs::remove_file(entry.path());
        }
    }
    prefix.push(format!("{:016x}", u128::from_ne_bytes(pinc_comm::internal::random()?) as u64));
    Ok(target.with_file_name(prefix))
}
