//! Finds CANN's libraries, in its old layout and in the split one.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::sys::{Acl, Collectives};
use crate::Result;
use crate::native::{Library, candidates};

#[derive(Debug)]
pub(super) struct Cann {
    pub(super) acl: Acl,
    pub(super) hccl: Collectives,
}

/// The loader's own search first, and then where CANN is usually installed.
fn places(name: &str) -> impl Iterator<Item = PathBuf> {
    const TOOLKIT: &str = "Ascend/ascend-toolkit/latest";
    let homes = [
        env::var_os("ASCEND_HOME_PATH").map(PathBuf::from),
        Some("/usr/local/Ascend/cann".into()),
        Some(PathBuf::from("/usr/local").join(TOOLKIT)),
        env::var_os("HOME").map(|home| PathBuf::from(home).join(TOOLKIT)),
    ];
    let installed = homes.into_iter().flatten().map(move |home| home.join("lib64").join(name));
    [name.into()].into_iter().chain(installed.filter(|path| path.exists()))
}

fn open() -> Result<Cann> {
    let hccl =
        Library::open(candidates("PINC_HCCL_LIBRARY", places("libhccl.so")), Library::SHARED)?;
    let beside =
        |names: &[&str]| Vec::from_iter(names.iter().map(|it| hccl.path.with_file_name(it)));
    // libhcomm looks for functions in libhccl, so it comes second.
    let hcomm = Library::open(beside(&["libhcomm.so"]), Library::SHARED).ok();
    let runtimes = candidates("PINC_ACL_LIBRARY", beside(&["libacl_rt.so", "libascendcl.so"]));
    let acl = Acl::find(&Library::open(runtimes, Library::SHARED)?)?;
    Ok(Cann { acl, hccl: Collectives::find(&hccl.followed_by(hcomm))? })
}

pub(super) fn cann() -> Result<&'static Cann> {
    static CANN: OnceLock<Result<Cann>> = OnceLock::new();
    CANN.get_or_init(open).as_ref().map_err(Clone::clone)
}
