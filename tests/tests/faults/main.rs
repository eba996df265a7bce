//! No hang, no silent damage, no stranger in the job. docs/reliability.md gives the promises.

mod checkpoints;
mod contracts;
mod counts;
mod crashes;
mod door;
mod forge;
mod hostile;
mod hosts;
mod known;
mod odd_files;
mod ranks;
mod redefinition;
mod storage;
mod writers;

use std::fs;
use std::path::Path;

/// The names in a file's folder.
fn neighbours(path: &Path) -> Vec<String> {
    let entries = fs::read_dir(path.parent().unwrap()).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}
