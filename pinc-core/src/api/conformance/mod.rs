//! Checks that a folder's file system does what it says, and that files work there as promised.
//! `pinc doctor` and the tests run the same suite.

mod files;
mod storage;

use std::fs;
use std::path::Path;

use pinc_comm::World;
use pinc_comm::internal::random;

use super::Options;
use crate::Result;
use crate::transfer::agree;

/// All ranks run it, on a path of its own. It gives them all the same failure, or what it found.
type Check = fn(&Trial<'_>) -> Result<&'static str>;

const CHECKS: [(&str, Check); 13] = [
    ("names", files::names),
    ("caches", storage::caches),
    ("pages", storage::pages),
    ("locks", storage::locks),
    ("holes", storage::holes),
    ("leases", storage::leases),
    ("collective", files::collective),
    ("independent", files::independent),
    ("fill", files::fill),
    ("append", files::append),
    ("redefinition", files::redefinition),
    ("atomic", files::atomic),
    ("background", files::background),
];

struct Trial<'a> {
    world: &'a World,
    options: &'a Options,
    path: &'a Path,
}

impl Trial<'_> {
    /// Ends a step that each rank has taken by itself.
    fn together<T>(&self, own: Result<T>) -> Result<T> {
        agree(&self.world.begin("check"), own.as_ref().map(drop).map_err(Clone::clone)).and(own)
    }

    /// A step of one rank, which the others wait for.
    fn on(&self, rank: usize, step: impl FnOnce() -> Result<()>) -> Result<()> {
        self.together(if self.world.rank() == rank { step() } else { Ok(()) })
    }
}

/// Runs every check in a new folder within `folder`, and tells `report` its name and its result.
/// Collective.
///
/// # Errors
/// If that folder cannot be made, or a rank is lost.
pub fn run(
    world: &World,
    options: &Options,
    folder: &Path,
    mut report: impl FnMut(&str, Result<&str>),
) -> Result<()> {
    let mut name = random()?;
    world.broadcast(0, &mut name)?;
    let folder = folder.join(format!(".pinc-doctor-{:x}", u128::from_ne_bytes(name) as u64));
    Trial { world, options, path: &folder }.on(0, || Ok(fs::create_dir(&folder)?))?;
    let done = CHECKS.into_iter().try_for_each(|(name, check)| {
        let path = &folder.join(name).with_extension("nc");
        report(name, check(&Trial { world, options, path }));
        world.barrier()
    });
    if world.rank() == 0 {
        let _ = fs::remove_dir_all(&folder);
    }
    Ok(done?)
}
