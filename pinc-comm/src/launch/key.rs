//! The key in the user's home, which guards a job that has no token.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::os::random;

/// Below the home folder.
pub(crate) const KEY_FILE: &str = ".pinc/job-key";

/// Ranks may all do this at once. A link never replaces a file, so they get the first one's.
fn make(path: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).create(path.with_file_name("")).or_else(already_there)?;
    let [name, key] = [random()?, random()?].map(u128::from_ne_bytes);
    let draft = path.with_file_name(format!(".{name:x}"));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    let written = writeln!(file, "{key:032x}").and_then(|()| file.sync_all());
    let linked = written.and_then(|()| fs::hard_link(&draft, path).or_else(already_there));
    fs::remove_file(draft).and(linked)
}

fn already_there(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::AlreadyExists { Ok(()) } else { Err(error) }
}

/// It is made at the first use.
pub(super) fn home_key() -> io::Result<String> {
    let home = std::env::home_dir().ok_or_else(|| io::Error::other("there is no home folder"))?;
    let path = home.join(KEY_FILE);
    let file = File::open(&path).or_else(|_| make(&path).and_then(|()| File::open(&path)))?;
    let (facts, mut key) = (file.metadata()?, String::new());
    if facts.uid() != rustix::process::geteuid().as_raw() || facts.mode() & 0o077 != 0 {
        return Err(io::Error::other("it must be yours alone (chmod 600)"));
    }
    file.take(4096).read_to_string(&mut key)?;
    if key.trim().len() < 16 {
        return Err(io::Error::other("it has under 16 characters"));
    }
    Ok(key.trim().into())
}
