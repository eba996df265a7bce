//! A file that a command reads, and the choice among its variables.

use std::collections::HashSet;
use std::path::Path;

use pinc_core::internal::{normalize, tools};
use pinc_core::{File, Options, Variable, World};

use crate::output::listed;
use crate::stream::Array;
use crate::{Result, job};

#[derive(Debug, clap::Args)]
pub(crate) struct Choice {
    /// Only these variables
    #[arg(short, long, value_name = "NAME,...")]
    variables: Vec<String>,

    /// All variables but these
    #[arg(short = 'x', long, value_name = "NAME,...")]
    #[arg(conflicts_with = "variables")]
    exclude: Vec<String>,
}

impl Choice {
    pub(crate) fn is_by_name(&self) -> bool {
        !self.variables.is_empty()
    }

    /// The chosen variables of each file, in its order. Each name must be in one of them.
    pub(crate) fn of<'a, const N: usize>(
        &self,
        inputs: [&'a Input; N],
    ) -> Result<[Vec<Variable<'a>>; N]> {
        let mut named = HashSet::new();
        let exists = |name: &str| inputs.iter().any(|input| input.file.variable(name).is_ok());
        // A name may itself have commas.
        let lists = self.variables.iter().chain(&self.exclude);
        let names = lists.flat_map(|it| it.splitn(if exists(it) { 1 } else { usize::MAX }, ','));
        for name in names {
            if !exists(name) {
                let paths = listed(inputs.map(|input| input.file.path().display()));
                return Err(format!("there is no variable `{name}` in {paths}").into());
            }
            named.insert(normalize(name));
        }
        let is_chosen =
            |var: &Variable<'_>| named.contains(&normalize(var.name())) == self.is_by_name();
        Ok(inputs.map(|input| input.file.variables().filter(is_chosen).collect()))
    }
}

#[derive(Debug)]
pub(crate) struct Input {
    pub(crate) file: File,
    pub(crate) len: u64,
}

impl Input {
    /// What a short file lacks reads as fill values, unless it is [required](Self::require).
    /// Collective.
    pub(crate) fn open(world: &World, path: &Path) -> Result<Self> {
        let file = Options::new().hint("missing", "fill").open(world, path)?;
        let found = path.metadata().map_err(|error| format!("opening {}: {error}", path.display()));
        let mut len = [job::agree(world, found.map_err(Into::into))?.len()];
        world.broadcast(0, &mut len)?;
        Ok(Self { file, len: len[0] })
    }

    /// Whether `var` goes along the file's records. netCDF-4 can have other unlimited dimensions too.
    pub(crate) fn has_records(&self, var: &Variable<'_>) -> bool {
        let first = var.dimensions().next().map(|dim| dim.id());
        var.is_record() && first == self.file.unlimited_dimension().map(|dim| dim.id())
    }

    /// `var`, with this many of the file's records if it has them.
    pub(crate) fn array(&self, var: &Variable<'_>, records: usize) -> Array {
        Array::of(var, self.has_records(var).then_some(records))
    }

    /// Whether a fixed variable was never written, so that the file ends before it. All its values
    /// then read as the fill value.
    pub(crate) fn never_wrote(&self, var: &Variable<'_>) -> bool {
        if self.file.format().is_netcdf4() {
            return false;
        }
        let is_absent = tools::place(&self.file, var.id()).end > self.len;
        !var.is_record() && is_absent && tools::is_never_written(&self.file, var.id(), self.len)
    }

    /// Fails if the file lacks values of a fixed variable, or of the first `records` of another.
    /// All ranks find the same, before any work is done.
    pub(crate) fn require(&self, var: &Variable<'_>, records: usize) -> Result<()> {
        let (file, len, end) = (&self.file, self.len, self.end_of(var, records));
        if end <= len || self.never_wrote(var) {
            return Ok(());
        }
        let (name, path, missing) = (var.name(), file.path().display(), end - len);
        Err(format!(
            "{path} is cut short: it ends at byte {len}, {missing} bytes before `{name}` does; \
             see `pinc check`"
        )
        .into())
    }

    /// Where a fixed variable ends, or the first `records` of another. A netCDF-4 file that is cut
    /// short does not open, so there it is 0.
    pub(crate) fn end_of(&self, var: &Variable<'_>, records: usize) -> u64 {
        if self.file.format().is_netcdf4() {
            return 0;
        }
        let later = if var.is_record() { records.checked_sub(1) } else { Some(0) };
        let record_size = tools::facts(&self.file).record_size;
        later.map_or(0, |it| tools::place(&self.file, var.id()).end + it as u64 * record_size)
    }

    /// The preferred size of one read from its file system, in bytes.
    pub(crate) fn round_size(&self) -> usize {
        tools::facts(&self.file).round_size as usize
    }
}
