//! `pinc info`: what a file holds.

mod cdl;
mod json;
mod spelling;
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
        return job::run(&arguments.file, |world| report(world, arguments));
    }
    // A header is no work to share, and one rank of a job may ask for it alone.
    output::print(&report(&World::single()?, arguments)?.text).map(|()| 0)
}

fn report(world: &World, arguments: &Arguments) -> Result<Report> {
    let input = &Input::open(world, &arguments.file)?;
    let [vars] = arguments.choice.of([input])?;
    let statistics = if arguments.stats { statistics::of(world, input, &vars)? } else { vec![] };
    let survey =
        Survey { input, vars, layout: arguments.layout.then(|| layout(input)), statistics };
    let text = match arguments.json {
        _ if world.rank() > 0 => Vec::new(),
        true => output::json(&json::of(&survey)),
        false => cdl::of(&survey)?,
    };
    Ok(Report { text, status: 0 })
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
