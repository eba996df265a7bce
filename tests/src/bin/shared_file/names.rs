//! Hosts that have cached what a name stood for before.

use std::path::Path;
use std::{fs, io};

use pinc_core::{ErrorKind, Reduce, Result, World};

use crate::case::{Case, FIRST, RECORDS, SECOND, WIDTH, value};

/// How often the checkpoint is replaced while it is being read.
const REPLACEMENTS: usize = 12;

/// All hosts write and read the file, the last rank makes a `change`, and all write it anew.
fn write_twice(case: &Case<'_>, change: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    case.write(0)?.close()?;
    case.compare_closed(FIRST)?;
    case.world.barrier()?;
    if case.world.rank() == case.world.size() - 1 {
        change(&case.path)?;
    }
    case.world.barrier()?;
    case.write(1)?.close()
}

pub(crate) fn replace(case: &Case<'_>, atomic: bool) -> Result<()> {
    write_twice(&case.with(|options| options.atomic(atomic)), |_| Ok(()))
}

/// Every host has learnt that there is no such file.
pub(crate) fn absent(case: &Case<'_>) -> Result<()> {
    assert!(!case.path.exists());
    case.world.barrier()?;
    case.write(0)?.close()
}

pub(crate) fn deleted(case: &Case<'_>) -> Result<()> {
    write_twice(case, |path| fs::remove_file(path))
}

/// As when restart files are rotated. The old one must stay as it was.
pub(crate) fn renamed(case: &Case<'_>) -> Result<()> {
    let old = Case { path: case.path.with_extension("old"), ..case.clone() };
    write_twice(case, |path| fs::rename(path, &old.path))?;
    old.compare_closed(FIRST)
}

/// Every host has learnt that there is no such folder. Rank 0 makes it, and later puts a new one
/// in its place.
pub(crate) fn new_folder(case: &Case<'_>) -> Result<()> {
    let folder = case.path.with_file_name("run");
    let inner = Case { path: folder.join("out.nc"), ..case.clone() };
    let on_rank_0 = |change: &dyn Fn() -> io::Result<()>| -> Result<()> {
        case.world.barrier()?;
        if case.world.rank() == 0 {
            change()?;
        }
        Ok(case.world.barrier()?)
    };
    assert!(!inner.path.exists());
    on_rank_0(&|| fs::create_dir(&folder))?;
    inner.write(0)?.close()?;
    inner.compare_closed(FIRST)?;

    let old = folder.with_extension("old");
    on_rank_0(&|| fs::rename(&folder, &old).and_then(|()| fs::create_dir(&folder)))?;
    inner.write(1)?.close()?;
    inner.compare_closed(SECOND)?;
    Case { path: old.join("out.nc"), ..case.clone() }.compare_closed(FIRST)?;
    on_rank_0(&|| fs::hard_link(&inner.path, &case.path))
}

/// The last host replaces a checkpoint again and again, while the others open and read it.
pub(crate) fn checkpoint(case: &Case<'_>) -> Result<()> {
    let is_writer = case.is_on_last_host();
    let group = case.world.split(is_writer.into(), 0)?;
    let own = Case { world: &group, ..case.with(|options| options.atomic(true)) };
    let mut whole_reads = 0;
    for version in (2..REPLACEMENTS + 2).chain([1]) {
        if is_writer {
            own.write(version)?.close()?;
        } else if version != 2 {
            // Each of these takes about as long as a part of the writer's turn.
            for _ in 0..4 {
                whole_reads += usize::from(read_one_version(&own, &group)?);
            }
        }
        case.world.barrier()?;
    }
    assert!(is_writer || whole_reads > 0, "no checkpoint could be read");
    Ok(())
}

/// Tells whether the file could be read. A server may forget a file that is replaced while it is
/// open, but no rank may get another version than the rest.
fn read_one_version(case: &Case<'_>, group: &World) -> Result<bool> {
    let read = case.open().and_then(|file| {
        let values = file.get_vec::<i32>("v", (RECORDS - 1, case.rows().rows, ..))?;
        file.close().map(|()| values)
    });
    let values = match read {
        Err(error) if matches!(error.kind(), ErrorKind::Stale | ErrorKind::Io) => Vec::new(),
        values => values?,
    };
    let first = case.rows().rows.start * WIDTH;
    let offsets = (first..).zip(&values).map(|(at, found)| found - value(0, RECORDS - 1, at));
    let mut range = offsets.fold([i32::MIN; 2], |[most, least], it| [most.max(it), least.max(-it)]);
    group.allreduce(&mut range, Reduce::Max)?;
    let is_read = range[0] != i32::MIN;
    assert!(!is_read || range[0] == -range[1], "the ranks have read different checkpoints");
    Ok(is_read)
}
