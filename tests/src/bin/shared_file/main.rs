//! The cases of `tests/cluster/file-cases`, for ranks on three hosts that share a file system.
//!
//! ```text
//! shared_file list MODE           prints the cases that can run so
//! shared_file MODE CASE FOLDER    is a rank of one
//! shared_file check CASE FOLDER   compares every value that it has left
//! ```
//!
//! In the mode `default`, one rank may write all of a small file. With `spread`, rounds are so
//! short that several hosts must. With `netcdf4`, they write compressed chunks.

mod case;
mod names;
mod readers;
mod writers;

use std::{env, fs};

use pinc_core::{Format, Options, Reduce, Result, World};

use crate::case::{Case, FIRST, SECOND, Values, value};

/// A name, the rows of a record, what the ranks do, and the values that this leaves.
type Entry = (&'static str, usize, fn(&Case<'_>) -> Result<()>, Values);

/// Odd numbers of rows and columns leave no share aligned to a page.
const ROWS: usize = 61;
/// A file of less than 64 KiB, which GlusterFS's quick-read caches whole.
const FEW_ROWS: usize = 3;
/// A record of more than two rounds of 16 MiB.
const MANY_ROWS: usize = 9001;

const FILLED: Values = |record, at| match at % case::WIDTH % 2 {
    0 => -2_147_483_647,
    _ => value(0, record, at),
};
const STRIPED: Values = |record, at| value(at % case::WIDTH % 2, record, at);

const CASES: &[Entry] = &[
    ("collective", ROWS, writers::collective, FIRST),
    ("large", MANY_ROWS, writers::collective, FIRST),
    ("tiny", ROWS, writers::tiny, FIRST),
    ("sync", ROWS, writers::sync, FIRST),
    ("append", ROWS, writers::append, FIRST),
    ("fill", ROWS, writers::fill, FILLED),
    ("strided", ROWS, writers::strided, STRIPED),
    ("grow", ROWS, |case| writers::redefine(case, 50, "copy"), FIRST),
    ("move", ROWS, |case| writers::redefine(case, 9000, "copy"), FIRST),
    ("move_in_place", ROWS, |case| writers::redefine(case, 9000, "in_place"), FIRST),
    ("background", ROWS, writers::background, FIRST),
    ("independent_rows", ROWS, |case| writers::independent(case, case.rows()), FIRST),
    ("independent_columns", ROWS, |case| writers::independent(case, case.columns()), FIRST),
    ("independent_fill", ROWS, writers::independent_fill, FIRST),
    ("rewrite", ROWS, writers::rewrite, SECOND),
    ("turns", ROWS, writers::turns, SECOND),
    ("clobber", ROWS, |case| names::replace(case, false), SECOND),
    ("atomic", ROWS, |case| names::replace(case, true), SECOND),
    ("absent", ROWS, names::absent, FIRST),
    ("deleted", ROWS, names::deleted, SECOND),
    ("renamed", ROWS, names::renamed, SECOND),
    ("new_folder", ROWS, names::new_folder, SECOND),
    ("checkpoint", ROWS, names::checkpoint, SECOND),
    ("read_at_once", ROWS, readers::read_at_once, SECOND),
    ("small_read_at_once", FEW_ROWS, readers::read_at_once, SECOND),
    ("small_reopened", FEW_ROWS, readers::reopened, SECOND),
    ("follower", ROWS, readers::follower, FIRST),
];

/// Whether the hosts after the first must write much of the file, once rounds are short.
fn can_spread(&(name, rows, ..): &Entry) -> bool {
    rows == ROWS && !["tiny", "checkpoint"].contains(&name)
}

/// A case that one host writes alone would prove nothing.
fn assert_spread(world: &World) -> Result<()> {
    let counts = fs::read_to_string("/proc/self/io")?;
    let written = counts.lines().find_map(|line| line.strip_prefix("wchar: ")).unwrap();
    let is_elsewhere = !world.hosts()[0].contains(&world.rank());
    let mut most = [if is_elsewhere { written.parse::<u64>().unwrap() } else { 0 }];
    world.allreduce(&mut most, Reduce::Max)?;
    assert!(most[0] >= 32 << 10, "only the first host has written");
    Ok(())
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let (mode, name, folder) = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["list", hints] => {
            let cases = CASES.iter().filter(|case| hints != "spread" || can_spread(case));
            cases.for_each(|(name, ..)| println!("{name}"));
            return Ok(());
        }
        [mode, name, folder] => (mode, name, folder),
        _ => panic!("usage: shared_file spread|default|netcdf4|check CASE FOLDER"),
    };
    let &(_, rows, run, values) = CASES.iter().find(|case| case.0 == name).expect("no such case");
    let options = match mode {
        "spread" => Options::new().hint("round_size", "32K"),
        "netcdf4" => Options::new().format(Format::Netcdf4),
        _ => Options::new(),
    };
    let world = &World::from_env()?;
    let case = Case { world, options, path: format!("{folder}/out.nc").into(), height: rows };
    if mode != "check" {
        run(&case)?;
    }
    if mode == "spread" || (mode != "check" && rows == MANY_ROWS) {
        assert_spread(world)?;
    }
    case.compare_closed(values)
}
