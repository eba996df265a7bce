//! `pinc info`: what a file holds.

mod cdl;
mod data;
mod json;
mod statistics;

use std::path::PathBuf;

use pinc_core::internal::tools;
use pinc_core::{Compression, Encoding, Variable, World};

use self::statistics::Statistics;
use crate::input::{Choice, Input};
use crate::job::{self, Report};
use crate::{Result, output};

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The file to show
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,

    /// Add the format, offsets, sizes and the spare room after the header, or chunks and filters
    #[arg(short, long)]
    layout: bool,

    /// Add each variable's minimum, maximum, mean, and counts of fill values and NaNs
    #[arg(short, long)]
    stats: bool,

    /// Print the values too, as ncdump does
    #[arg(short = 'd', long, conflicts_with = "json")]
    values: bool,

    #[command(flatten)]
    choice: Choice,

    /// Print JSON instead of CDL
    #[arg(long)]
    json: bool,
}

/// All that is to be shown.
struct Survey<'a> {
    input: &'a Input,
    vars: Vec<Variable<'a>>,
    layout: Option<Layout>,
    /// One for each variable, or none.
    statistics: Vec<Statistics>,
    has_values: bool,
}

/// In bytes.
#[derive(serde::Serialize)]
struct Layout {
    file_size: u64,
    header_size: u64,
    header_room: u64,
    record_size: u64,
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    if arguments.stats {
        return job::run(&[&arguments.file], |world| report(world, arguments));
    }
    // A header is no work to share, and one rank of a job may ask for it alone.
    report(&World::single()?, arguments).map(|_| 0)
}

fn report(world: &World, arguments: &Arguments) -> Result<Report> {
    let input = &Input::open(world, &arguments.file)?;
    let [vars] = arguments.choice.of([input])?;
    let statistics = if arguments.stats { statistics::of(world, input, &vars)? } else { vec![] };
    if arguments.values {
        vars.iter().try_for_each(|var| input.require(var, input.file.record_count()))?;
    }
    let (layout, has_values) = (arguments.layout.then(|| layout(input)), arguments.values);
    let survey = Survey { input, vars, layout, statistics, has_values };
    match arguments.json {
        _ if world.rank() > 0 => {}
        true => output::print(&output::json(&json::of(&survey)))?,
        false => output::print_with(|out| cdl::write(out, &survey))?,
    }
    Ok(Report::default())
}

fn layout(Input { file, len }: &Input) -> Layout {
    let facts = tools::facts(file);
    let data = if file.variable_count() == 0 && !file.format().is_netcdf4() {
        *len
    } else {
        facts.header_extent
    };
    Layout {
        file_size: *len,
        header_size: facts.header_size,
        header_room: data.saturating_sub(facts.header_size),
        record_size: facts.record_size,
    }
}

/// What a chunk goes through when it is written.
fn filters(encoding: &Encoding) -> Vec<String> {
    let codec = encoding.compression.map(|compression| match compression {
        Compression::Deflate(level) => format!("deflate {level}"),
        Compression::Zstandard(level) => format!("zstandard {level}"),
        other => format!("{other:?}"),
    });
    let plain = [(encoding.checksum, "fletcher32"), (encoding.shuffle, "shuffle")];
    plain.iter().filter(|it| it.0).map(|it| it.1.into()).chain(codec).collect()
}
