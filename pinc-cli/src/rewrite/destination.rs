//! The options for the file that is written, and its creation.

use std::env;
use std::path::Path;

use pinc_core::internal::{is_valid_hint, tools};
use pinc_core::{File, Format, Options, Schema, Variable, World};

use super::encoding::Encodings;
use crate::input::Input;
use crate::job::{self, Report};
use crate::{Result, interrupt};

#[derive(Debug, clap::Args)]
pub(crate) struct Destination {
    /// The format of OUT [default: that of IN, or netcdf4 if OUT is to have chunks]
    #[arg(long)]
    format: Option<FormatName>,

    /// Free bytes after the header, such as 64K [default: a quarter of the header, at least 1K]
    #[arg(long, value_name = "SIZE", value_parser = header_room)]
    header_room: Option<String>,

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

/// [`job::run`], for a command that writes a file.
pub(crate) fn run(
    inputs: &[impl AsRef<Path>],
    body: impl Fn(&World) -> Result<()> + Sync,
) -> Result<u8> {
    // `PINC_HINTS` overrides `Options`. With `atomic=false`, it would truncate an OUT that is also IN.
    if let Some(mut hints) = env::var_os("PINC_HINTS") {
        hints.push(";atomic=true");
        // SAFETY: no other thread has been started yet.
        unsafe { env::set_var("PINC_HINTS", hints) };
    }
    let status = job::run(inputs, |world| body(world).map(|()| Report::default()))?;
    interrupt::resume();
    Ok(status)
}

impl Destination {
    /// A file with these variables of `input`. Its dimensions get these lengths, or are left out.
    /// Collective.
    pub(crate) fn define(
        &self,
        (world, path): (&World, &Path),
        (input, vars): (&Input, &[Variable<'_>]),
        lens: &[Option<usize>],
    ) -> Result<File> {
        interrupt::defer();
        let mut schema = self.create(world, path, input.file.format())?;
        tools::adopt(
            &mut schema,
            &input.file,
            &Vec::from_iter(vars.iter().map(Variable::id)),
            lens,
        )?;
        self.encodings.apply(&mut schema)?;
        let mut output = schema.finish()?;
        let mut unlimited = input.file.dimensions().zip(lens).filter(|(dim, _)| dim.is_unlimited());
        tools::add_records(&mut output, unlimited.find_map(|(_, len)| *len).unwrap_or(0))?;
        Ok(output)
    }

    fn create(&self, world: &World, path: &Path, given: Format) -> Result<Schema> {
        let exists = path.symlink_metadata().is_ok();
        let refusal = match (path.is_dir(), exists && !self.force) {
            (true, _) => Some("is a folder; name the file to write"),
            (_, true) => Some("exists; --force replaces it"),
            _ => None,
        };
        job::agree(
            world,
            refusal.map_or(Ok(()), |it| Err(format!("{} {it}", path.display()).into())),
        )?;

        let given =
            if self.encodings.are_given() && !given.is_netcdf4() { Format::Netcdf4 } else { given };
        let format = self.format.map_or(given, |name| match name {
            FormatName::Cdf1 => Format::Cdf1,
            FormatName::Cdf2 => Format::Cdf2,
            FormatName::Cdf5 => Format::Cdf5,
            FormatName::Netcdf4 => Format::Netcdf4,
            FormatName::Netcdf4Classic => Format::Netcdf4Classic,
        });
        let mut options = Options::new().format(format).atomic(true).hint("publish", "sync");
        // No rank reads the copy.
        options = options.hint("flush", if format.is_netcdf4() { "needed" } else { "call" });
        options = options.hint("sync_on_close", exists || self.sync);
        if let Some(room) = &self.header_room {
            options = options.hint("header_room", room);
        }
        Ok(if self.force { options.create(world, path) } else { options.create_new(world, path) }?)
    }
}
