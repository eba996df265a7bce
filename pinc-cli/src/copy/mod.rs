//! `pinc copy`: a file, or a part of it, in any of the formats.

mod encoding;
mod slice;

use std::env;
use std::path::{Path, PathBuf};

use clap::ValueHint::FilePath;
use nix::sys::statvfs::statvfs;
use pinc_core::internal::{MOST_MADE_UP, is_valid_hint, tools};
use pinc_core::{DataType, File, Format, Options, Schema, Selection, Variable, World};

use self::encoding::Encodings;
use self::slice::{Records, Slice};
use crate::input::{Choice, Input};
use crate::job::{self, Report};
use crate::number::with_type;
use crate::stream::{self, AS_THEY_ARE, Buffer, strings};
use crate::{Result, interrupt};

/// The ranks meet for each write, so a step is several rounds of the engine.
const ROUNDS_PER_STEP: usize = 4;
/// The bytes of a step and of a call in netCDF-4, where the calls decide the order of the chunks.
const CHUNKED_SIZES: (usize, usize) = (2 << 20, 32 << 20);

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// The file to read
    #[arg(value_name = "IN", value_hint = FilePath)]
    input: PathBuf,

    /// The file to write
    #[arg(value_name = "OUT", value_hint = FilePath)]
    output: PathBuf,

    /// The format of OUT [default: that of IN, or netcdf4 if OUT is to have chunks]
    #[arg(long)]
    format: Option<FormatName>,

    #[command(flatten)]
    choice: Choice,

    /// Only these records: N, or START:END or START:END:STEP as in Python, so -1 is the last
    #[arg(short, long, value_name = "SLICE", allow_hyphen_values = true)]
    records: Option<Slice>,

    /// Free bytes after the header, such as 64K [default: a quarter of the header, at least 1K]
    #[arg(long, value_name = "SIZE", value_parser = header_room)]
    header_room: Option<String>,

    /// Write fill values for what a file that is cut short lacks
    #[arg(long)]
    fill_missing: bool,

    #[command(flatten)]
    encodings: Encodings,

    /// Replace OUT if it exists
    #[arg(short, long)]
    force: bool,

    /// Wait until the copy is on the disk, as is always done before a file is replaced
    #[arg(long)]
    sync: bool,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum FormatName {
    /// Classic
    Cdf1,
    /// 64-bit offset
    Cdf2,
    /// 64-bit data
    Cdf5,
    /// With compression, strings and groups
    Netcdf4,
    /// With compression, and the types of cdf1
    Netcdf4Classic,
}

fn header_room(size: &str) -> Result<String> {
    let expected = || "a size is bytes, or ends in K, M or G, and is at most 1024G".into();
    is_valid_hint("header_room", size).then(|| size.into()).ok_or_else(expected)
}

pub(crate) fn run(arguments: &Arguments) -> Result<u8> {
    // The variable outranks `Options`, and must not have a file emptied that is still needed.
    if let Some(mut hints) = env::var_os("PINC_HINTS") {
        hints.push(";atomic=true");
        // SAFETY: no other thread has been started yet.
        unsafe { env::set_var("PINC_HINTS", hints) };
    }
    let status = job::run(&arguments.input, |world| copy(world, arguments))?;
    interrupt::resume();
    Ok(status)
}

fn copy(world: &World, arguments: &Arguments) -> Result<Report> {
    let input = Input::open(world, &arguments.input)?;
    let [vars] = arguments.choice.of([&input])?;
    let records = match arguments.records {
        Some(slice) => slice.of(&input.file, &vars)?,
        None => Records { first: 0, count: input.file.record_count(), step: 1 },
    };
    match arguments.fill_missing {
        true => job::agree(world, check_room(&input, &vars, records, &arguments.output))?,
        false => {
            let required = vars.iter().try_for_each(|var| require(&input, var, records));
            required.map_err(|error| format!("{error}, or give --fill-missing"))?;
        }
    }

    interrupt::defer();
    let mut schema = create(world, arguments, input.file.format())?;
    tools::adopt(&mut schema, &input.file, &Vec::from_iter(vars.iter().map(Variable::id)))?;
    arguments.encodings.apply(&mut schema)?;
    let mut output = schema.finish()?;
    tools::add_records(&mut output, records.count)?;
    copy_values(world, (&input, &vars), records, &mut output)?;
    copy_strings(world, (&input, &vars), records, &mut output)?;
    output.close()?;
    Ok(Report::default())
}

/// A header alone must not have a disk filled.
fn require(input: &Input, var: &Variable<'_>, records: Records) -> Result<()> {
    let (name, size) = (var.name(), input.array(var, records.count).bytes());
    if input.never_wrote(var) && size > input.len.max(MOST_MADE_UP) {
        let path = input.file.path().display();
        let cause = format!("`{name}` was never written to {path}, and would take {size} bytes");
        return Err(format!("{cause}; leave it out with -x").into());
    }
    input.require(var, records.end())
}

/// Fails at once if the values that a short file lacks cannot fit.
fn check_room(input: &Input, vars: &[Variable<'_>], records: Records, output: &Path) -> Result<()> {
    let is_short = vars.iter().any(|var| input.end_of(var, records.end()) > input.len);
    let size: u64 = vars.iter().map(|var| input.array(var, records.count).bytes()).sum();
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

fn create(world: &World, arguments: &Arguments, given: Format) -> Result<Schema> {
    let path = &arguments.output;
    let exists = path.symlink_metadata().is_ok();
    let refusal = match (path.is_dir(), exists && !arguments.force) {
        (true, _) => Some("is a folder; name the file to write"),
        (_, true) => Some("exists; --force replaces it"),
        _ => None,
    };
    job::agree(world, refusal.map_or(Ok(()), |it| Err(format!("{} {it}", path.display()).into())))?;

    let given = if arguments.encodings.are_given() && !given.is_netcdf4() {
        Format::Netcdf4
    } else {
        given
    };
    let format = arguments.format.map_or(given, |name| match name {
        FormatName::Cdf1 => Format::Cdf1,
        FormatName::Cdf2 => Format::Cdf2,
        FormatName::Cdf5 => Format::Cdf5,
        FormatName::Netcdf4 => Format::Netcdf4,
        FormatName::Netcdf4Classic => Format::Netcdf4Classic,
    });
    let mut options = Options::new().format(format).atomic(true).hint("publish", "sync");
    // No rank reads the copy.
    options = options.hint("flush", if format.is_netcdf4() { "needed" } else { "call" });
    options = options.hint("sync_on_close", exists || arguments.sync);
    if let Some(room) = &arguments.header_room {
        options = options.hint("header_room", room);
    }
    Ok(if arguments.force { options.create(world, path) } else { options.create_new(world, path) }?)
}

fn copy_values(
    world: &World,
    (input, vars): (&Input, &[Variable<'_>]),
    Records { first, count, step }: Records,
    output: &mut File,
) -> Result<()> {
    let pairs = vars.iter().zip(output.variables());
    let arrays = Vec::from_iter(pairs.map(|(var, copy)| input.array(var, count).tiled(&copy, var)));
    let ids = Vec::from_iter(output.variables().map(|var| var.id()));
    let (mut buffer, size) = (Buffer::default(), tools::facts(output).round_size as usize);
    let pace = match output.format().is_netcdf4() {
        true => ("copying", CHUNKED_SIZES.0, Some(CHUNKED_SIZES.1)),
        false => ("copying", ROUNDS_PER_STEP * size, None),
    };
    stream::share(world, &arrays, pace, |pieces| {
        let read =
            buffer.read((&input.file, vars), pieces, |it| arrays[it.array].slab(it, (first, step)));
        let pieces = if read.is_ok() { pieces } else { &[] };
        let written = output.batch(|batch| {
            pieces.iter().enumerate().try_for_each(|(index, piece)| {
                let (id, slab) = (ids[piece.array], arrays[piece.array].slab(piece, AS_THEY_ARE));
                with_type!(vars[piece.array].data_type(), T => {
                    batch.put(id, slab, buffer.values::<T>(index))
                })
            })
        });
        read.and(written.map_err(Into::into))
    })
}

/// Rank 0 reads them, since all strings pass through it anyway.
fn copy_strings(
    world: &World,
    (input, vars): (&Input, &[Variable<'_>]),
    Records { first, count, step }: Records,
    output: &mut File,
) -> Result<()> {
    let ids = Vec::from_iter(output.variables().map(|var| var.id()));
    for (var, id) in vars.iter().zip(ids).filter(|(var, _)| var.data_type() == DataType::String) {
        strings::each(var, input.has_records(var).then_some(count), |array, piece| {
            let own =
                |place| Selection::list((world.rank() == 0).then(|| array.slab(piece, place)));
            let read = input.file.get_strings_independent(var.id(), own((first, step)));
            let read = job::agree(world, read.map_err(Into::into))?;
            Ok(output.put_strings(id, own(AS_THEY_ARE), &read)?)
        })?;
    }
    Ok(())
}
