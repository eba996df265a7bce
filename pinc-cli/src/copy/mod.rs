//! `pinc copy`: a file, or a part of it, in any of the formats.

mod coordinates;
mod slice;

use std::path::{Path, PathBuf};

use clap::ValueHint::FilePath;
use nix::sys::statvfs::statvfs;
use pinc_core::World;

use self::slice::{Named, Slice};
use crate::input::{Choice, Input};
use crate::rewrite::{self, Destination, Part};
use crate::{Result, job};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The file to read
    #[arg(value_name = "IN", value_hint = FilePath)]
    input: PathBuf,

    /// The file to write
    #[arg(value_name = "OUT", value_hint = FilePath)]
    output: PathBuf,

    #[command(flatten)]
    choice: Choice,

    /// Also the variables that describe the chosen ones, and only the dimensions that they use
    #[arg(short, long)]
    coordinates: bool,

    /// Only these indices of a dimension: N, START:STOP or START:STOP:STEP as in Python
    #[arg(short, long, value_name = "DIM=SLICE")]
    slice: Vec<Named>,

    /// The same for the records, so -1 is the last
    #[arg(short, long, value_name = "SLICE", allow_hyphen_values = true)]
    records: Option<Slice>,

    /// Write fill values for what a file that is cut short lacks
    #[arg(long)]
    fill_missing: bool,

    #[command(flatten)]
    destination: Destination,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    rewrite::run(&[&arguments.input], |world| copy(world, arguments))
}

fn copy(world: &World, arguments: &Arguments) -> Result<()> {
    let input = Input::open(world, &arguments.input)?;
    let [mut vars] = arguments.choice.of([&input])?;
    if arguments.coordinates {
        vars = coordinates::with_those_of(&input.file, vars);
    }
    let mut part = Part::whole(&input, vars);
    slice::apply(&input.file, (arguments.records, &arguments.slice), &mut part.cuts)?;
    match arguments.fill_missing {
        true => job::agree(world, check_room(&part, &arguments.output))?,
        false => part.require().map_err(|error| format!("{error}, or give --fill-missing"))?,
    }
    let mut lens =
        Vec::from_iter(part.cuts.iter().map(|cut| (!arguments.coordinates).then_some(cut.count)));
    for dim in part.vars.iter().flat_map(|var| var.dimensions()).map(|dim| dim.id().index()) {
        lens[dim] = Some(part.cuts[dim].count);
    }
    let mut output =
        arguments.destination.define((world, &arguments.output), (&input, &part.vars), &lens)?;
    part.write(world, &mut output, &Vec::from_iter(0..part.vars.len()))?;
    Ok(output.close()?)
}

/// Fails at once if the values that a short file lacks cannot fit.
fn check_room(part @ Part { input, vars, .. }: &Part<'_>, output: &Path) -> Result<()> {
    let is_short = vars.iter().any(|var| input.end_of(var, part.records_needed(var)) > input.len);
    let size: u64 = vars.iter().map(|var| part.array(var).bytes()).sum();
    let folder = output.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Some file systems know nothing of their size.
    let space = statvfs(folder).ok().filter(|it| is_short && it.blocks() > 0);
    match space.map(|it| it.blocks_free().saturating_mul(it.fragment_size())) {
        Some(free) if free < size => {
            let path = output.display();
            Err(format!("{path} would take {size} bytes, and only {free} bytes are free").into())
        }
        _ => Ok(()),
    }
}
