//! The names of files that are written beside another, to take its place.
//!
//! A draft of `out.nc` has a name of its own, such as `.out.nc.pinc-0123456789abcdef`, so no job
//! can take another's for its own. The link `.out.nc.pinc` points to it, so that what a
//! killed job has left is found without listing the folder.

use std::ffi::{OsStr, OsString};
use std::hash::BuildHasher;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use foldhash::quality::FixedState;

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;
/// A name may have 255 bytes, of which a draft's own take 23.
const LONGEST_NAME: usize = 200;
const MARK: &str = ".pinc";
const DIGITS: usize = 16;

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

fn beside(target: &Path, ending: &str) -> PathBuf {
    let (name, mut hidden) = (target.file_name().unwrap_or_default(), OsString::from("."));
    match name.len() {
        ..=LONGEST_NAME => hidden.push(name),
        _ => hidden.push(format!("{:x}", FixedState::default().hash_one(name))),
    }
    hidden.extend([MARK, ending].map(OsStr::new));
    target.with_file_name(hidden)
}

/// The link that would point to `draft`, if that has the name of one.
fn link_to(draft: &Path) -> Option<PathBuf> {
    let (start, number) = draft.file_name()?.as_bytes().split_last_chunk::<DIGITS>()?;
    let start = start.strip_suffix(b"-")?;
    let is_draft = start.ends_with(MARK.as_bytes()) && number.iter().all(u8::is_ascii_hexdigit);
    is_draft.then(|| draft.with_file_name(OsStr::from_bytes(start)))
}

/// The last draft of `target`, if it was neither renamed nor deleted.
pub(super) fn find(target: &Path) -> Option<PathBuf> {
    let link = beside(target, "");
    let draft = target.with_file_name(fs::read_link(&link).ok()?.file_name()?);
    (link_to(&draft)? == link).then_some(draft)
}

/// A name for a new draft of `target`. The last one is deleted. A job that is still writing that
/// one then fails to rename it, and harms nothing.
pub(super) fn new_name(target: &Path) -> io::Result<PathBuf> {
    find(target).inspect(|earlier| remove(earlier));
    let number = u128::from_ne_bytes(pinc_comm::internal::random()?) as u64;
    let draft = beside(target, &format!("-{number:0DIGITS$x}"));
    // A file system without links can still have drafts.
    let _ = symlink(draft.file_name().unwrap_or_default(), beside(target, ""));
    Ok(draft)
}

pub(super) fn remove(draft: &Path) {
    let _ = fs::remove_file(draft);
    release(draft);
}

/// Deletes the link to `path`, which is no draft any more.
pub(super) fn release(path: &Path) {
    let points_here =
        |link: &PathBuf| fs::read_link(link).is_ok_and(|it| it.file_name() == path.file_name());
    let _ = link_to(path).filter(points_here).map(fs::remove_file);
}

/// Has `replace` put another file at `target`. The one that is there then has `.previous` after its
/// name. `target` is there all the time, unless the file system has no hard links.
pub(crate) fn keeping_previous(
    target: &Path,
    replace: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let (link, mut previous) = (beside(target, "-previous"), OsString::from(target));
    previous.push(".previous");
    let _ = fs::remove_file(&link);
    match fs::hard_link(target, &link) {
        // The new file comes first, so that a failure costs neither of the two old ones.
        Ok(()) => {
            replace().inspect_err(|_| _ = fs::remove_file(&link))?;
            fs::rename(&link, &previous).map_err(|error| {
                let kept = format!("the file before it keeps the name {}: {error}", link.display());
                io::Error::new(error.kind(), kept)
            })
        }
        Err(error) if error.kind() == io::ErrorKind::NotFound => replace(),
        Err(_) => {
            fs::rename(target, &previous)?;
            replace().inspect_err(|_| _ = fs::rename(&previous, target))
        }
    }
}
