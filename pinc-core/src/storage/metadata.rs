//! What a file that replaces another takes over from it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};

use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};
use rustix::io::Errno;

/// The most bytes of a list of names, and of a value.
const LARGEST: usize = 64 << 10;

/// Those that users and policies set, ACLs among them. The others describe the contents, or are
/// the file system's own.
fn extended_attributes(file: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let mut buffer = vec![0; LARGEST];
    let names = match flistxattr(file, &mut buffer) {
        Err(Errno::NOTSUP) => Vec::new(),
        len => buffer[..len?].to_vec(),
    };
    const KEPT: [&str; 5] = [
        "user.",
        "system.posix_acl_access",
        "system.nfs4_acl",
        "security.selinux",
        "security.SMACK",
    ];
    let is_kept = |name: &&[u8]| KEPT.iter().any(|start| name.starts_with(start.as_bytes()));
    let with_value = |name: &[u8]| {
        let len = fgetxattr(file, name, &mut buffer)?;
        Ok((name.into(), buffer[..len].into()))
    };
    names.split(|&byte| byte == 0).filter(is_kept).map(with_value).collect()
}

/// Gives `new` the owner of `old`. Only root can give a file away, so the group gets a second try.
pub(super) fn copy_owner(old: &File, new: &File) -> io::Result<()> {
    let (wanted, found) = (old.metadata()?, new.metadata()?);
    if (wanted.uid(), wanted.gid()) == (found.uid(), found.gid()) {
        return Ok(());
    }
    fchown(new, Some(wanted.uid()), Some(wanted.gid()))
        .inspect_err(|_| _ = fchown(new, None, Some(wanted.gid())))
}

/// Gives `new` the mode, the ACL and the extended attributes of `old`.
pub(super) fn copy_rights(old: &File, new: &File) -> io::Result<()> {
    let wanted = extended_attributes(old)?;
    // An ACL that came from the folder would let in more than the old file did.
    for name in extended_attributes(new)?.keys().filter(|name| !wanted.contains_key(*name)) {
        fremovexattr(new, &name[..])?;
    }
    new.set_permissions(old.metadata()?.permissions())?;
    let found = extended_attributes(new)?;
    for (name, value) in wanted.iter().filter(|(name, value)| found.get(*name) != Some(value)) {
        fsetxattr(new, &name[..], value, XattrFlags::empty())?;
    }
    Ok(())
}
