//! The seam between the data model and a file format.

use std::fmt::Debug;
use std::ops::{DerefMut, Range};
use std::sync::Arc;

use super::Model;
use crate::convert::Conversion;
use crate::error::error;
use crate::format::{Change, Header, Spacing};
use crate::plan::Direction;
use crate::profile::Recorder;
use crate::request::Request;
use crate::selection::{Frame, Pattern};
use crate::storage::{Capabilities, Identity};
use crate::transfer::{Io, Stats};
use crate::types::Scalar;
use crate::{DataType, Encoding, Error, Result};

/// Places a [`Model`] in a file. A method is collective unless it says otherwise.
pub(crate) trait Container: DerefMut<Target = Model> + Debug + Send + Sync {
    /// Between `var` as it is stored and values of the type `given` in memory. Local.
    fn conversion(&self, direction: Direction, var: usize, given: DataType) -> Result<Conversion>;

    /// Fails if these `indices` cannot be read, as in a file that is cut short. If pinc `allocates`
    /// the memory for the values, it also refuses a huge read that only a small file's header
    /// promises. Local.
    fn check_readable(&self, var: usize, indices: &Pattern, allocates: bool) -> Result<()>;

    /// Writes `puts` and then reads `gets`: as the collective `call`, or else independently.
    fn write_and_read(
        &mut self,
        call: Option<&'static str>,
        puts: &[Request<'_>],
        gets: &mut [Request<'_>],
    ) -> Result<()>;

    /// The same for reads alone, which several threads may make at once.
    fn read_only(&self, call: Option<&'static str>, gets: &mut [Request<'_>]) -> Result<()>;

    /// A read of a few `values` in a row, into `packed` as they are stored. It may decline with
    /// `None`, and the rank then makes a request.
    fn read_run(&mut self, var: usize, values: Range<u64>, packed: &mut [u8])
    -> Option<Result<()>>;

    /// Says whether independent calls may come. It needs the other ranks only if their hosts have
    /// writes to flush.
    fn expect_independent(&mut self, expected: bool) -> Result<()>;

    /// Overwrites one record of `var` with its fill value.
    fn fill_record(&mut self, var: Result<usize>, record: u64) -> Result<()>;

    /// Makes the unlimited dimension `dim` this short. The ranks have settled, and agree on both.
    fn truncate(&mut self, dim: usize, len: u64) -> Result<()>;

    /// Settles the records before the header changes.
    fn prepare_change(&mut self) -> Result<()>;

    /// Makes one change in the file at little cost, if all ranks have it and that can be done. The
    /// change then has rank 0's value.
    fn patch(&mut self, change: Option<&mut Change<'_>>) -> Result<bool>;

    /// Brings the file from the header `old` to the model's, on which the ranks must agree.
    fn store_definitions(&mut self, old: &Header, spacing: &Spacing) -> Result<()>;

    /// Makes data and count durable; a reader takes in what has changed.
    fn sync(&mut self) -> Result<()>;

    /// The same, without the other ranks where that can be done. No rank has records of its own.
    fn sync_alone(&mut self) -> Result<()>;

    /// Counts all records, whole or not.
    fn count_all(&mut self) -> Result<()>;

    /// A write of this rank was refused, or lost some values. An atomic file is then given up. Local.
    fn note_refusal(&self, why: &Error);

    /// The file will get no `close`. Counts what this rank has written independently. Local.
    fn salvage(&mut self);

    fn close(self: Box<Self>) -> Result<()>;

    /// Closes a file without its new definitions, and deletes it if it is new, or a draft.
    fn abort(self: Box<Self>) -> Result<()>;

    /// Local.
    fn facts(&self) -> Facts;

    /// Local.
    fn stats(&self) -> &Arc<Stats>;

    /// What notes the calls for the profile, if there is one. Local.
    fn recorder(&self) -> Option<&Arc<Recorder>> {
        None
    }

    /// Of the file that is open, whatever has its name now. Local.
    fn identity(&self) -> std::io::Result<Identity>;

    /// The next [`store_definitions`](Self::store_definitions) may leave its fill to the collective
    /// write that follows, which then need not fill what it writes. Local.
    fn defer_fill(&mut self) {}

    /// All chunks of `var`, as they are stored. Local.
    fn export_chunks(&self, _var: usize) -> Result<Block> {
        Err(error!(Unsupported, "{} has no chunks", self.header.format))
    }

    /// Stores them from `start` on, in a file of one rank.
    fn import_chunks(&mut self, var: usize, _start: &[u64], _: Block) -> Result<()> {
        self.export_chunks(var).map(drop)
    }

    /// The strings at these indices of `var`: as the collective `call`, or else independently. A rank
    /// with nothing to read still takes part.
    fn read_strings(
        &self,
        _call: Option<&'static str>,
        _: Option<Strings<'_>>,
    ) -> Result<Vec<Vec<u8>>> {
        Err(error!(UnsupportedType, "{} has no string; netCDF-4 has", self.header.format))
    }

    /// Writes one string to each of these indices.
    fn write_strings(&mut self, _: Option<(Strings<'_>, &[&[u8]])>) -> Result<()> {
        self.read_strings(None, None).map(drop)
    }
}

/// The chunks of a variable, still compressed, on their way to another file.
#[derive(Debug)]
pub struct Block {
    /// The type, encoding and fill value, which the other variable must have too.
    pub(crate) kind: (DataType, Encoding, Scalar),
    pub(crate) shape: Vec<u64>,
    /// The place of each among the chunks, the filters that it has skipped, and its bytes.
    pub(crate) chunks: Vec<(Vec<u64>, u32, Vec<u8>)>,
}

/// A variable of strings, and some indices in it.
pub(crate) type Strings<'a> = (usize, &'a Pattern, &'a Frame);

impl Model {
    pub(crate) fn facts_with(&self, io: &Io, is_atomic: bool) -> Facts {
        let (sections, tuning) = (&self.header.sections, &io.tuning);
        let (written, read) = io.stats.bytes();
        Facts {
            header_size: sections.header_len,
            header_extent: sections.fixed.start,
            record_size: sections.record_size,
            written,
            read,
            storage: tuning.site.storage,
            coherent: tuning.coherent,
            stripe_size: tuning.stripe,
            stripe_count: tuning.site.storage.striping.count,
            background: if self.world.is_concurrent() { self.hints.background } else { 0 },
            round_size: tuning.window,
            aggregators: tuning.aggregators.len(),
            is_atomic,
        }
    }
}

/// Sizes, counts and settings of an open file, in bytes where nothing else is said.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    /// The header, as last written.
    pub header_size: u64,
    /// Where the data starts.
    pub header_extent: u64,
    /// One record of all variables.
    pub record_size: u64,
    /// What this rank has written to the file system.
    pub written: u64,
    /// What this rank has read from it.
    pub read: u64,
    /// What storage can do for all ranks.
    pub storage: Capabilities,
    /// Whether the ranks see each other's writes with no flush.
    pub coherent: bool,
    /// The hint `stripe_size`, as it is in use.
    pub stripe_size: u64,
    /// The servers that the file is striped over; 0 if that is not known.
    pub stripe_count: u64,
    /// The hint `background`, or 0 if the backend serves only one thread.
    pub background: u64,
    /// The hint `round_size`, as it is in use.
    pub round_size: u64,
    /// The number of aggregators.
    pub aggregators: usize,
    /// Whether the file gets its name only at a good close.
    pub is_atomic: bool,
}
