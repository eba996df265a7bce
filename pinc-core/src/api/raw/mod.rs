//! The interface that libpinc uses: modes are known at run time, ids are numbers, memory is a
//! pointer, and each request has a result of its own. It is outside the API promise.

mod budget;
mod contiguous;
mod data;
mod foreign;
mod lists;
mod queue;
mod slab;
mod transfer;

use std::ops::Deref;
use std::path::Path;

use self::budget::Budget;
pub use self::foreign::Foreign;
use self::lists::Lists;
use self::queue::Queue;
pub use self::slab::{Part, Slab, Unaligned};
pub use self::transfer::Transfer;
use super::output::Output;
use super::{DimId, File, Schema, VarId};
use crate::convert::Conversion;
use crate::dataset::{Appended, Block, Dataset, Facts};
use crate::error::error;
use crate::format::{Attribute, AttributeValue, Change, Header, Spacing};

use crate::{DataType, Encoding, Result, World};

/// An open file in either mode.
///
/// It dereferences to its definitions, without waiting for output in the background. The record
/// count and the bytes that have been moved are right only after [`catch_up`](Self::catch_up).
/// Whatever needs the file itself does that.
#[derive(Debug)]
pub struct Raw {
    output: Output<Schema>,
    snapshot: Option<Box<Snapshot>>,
    /// The requests that wait to be run.
    pub queue: Queue,
    lists: Lists,
    budget: Budget,
    keeps_infinity: bool,
}

/// What requests are checked against while a thread has the file. It lasts until the next
/// definition.
#[derive(Debug)]
struct Snapshot {
    header: Header,
    facts: Facts,
}

impl Raw {
    fn new(dataset: Box<Dataset>) -> Self {
        let budget = Budget::new(dataset.facts().background as usize);
        let keeps_infinity = dataset.hints.keep_infinity;
        let output = Output::new(dataset, Schema);
        if budget.bound > 0 {
            output.finish_at_exit();
        }
        Self {
            output,
            snapshot: None,
            queue: Queue::default(),
            lists: Lists::default(),
            budget,
            keeps_infinity,
        }
    }

    #[inline]
    fn dataset(&mut self) -> &mut Dataset {
        &mut *self.output.file().0
    }

    /// Waits for all that is being written in the background.
    #[inline]
    pub fn catch_up(&mut self) {
        self.output.file();
    }

    /// Whether a thread has the file.
    pub fn is_in_background(&self) -> bool {
        self.output.present().is_none()
    }

    /// Waits for the background, and returns the worse of `result` and its unreported failures.
    pub fn report(&mut self, result: Result<()>) -> Result<()> {
        self.catch_up();
        self.output.report(result)
    }

    /// For definitions, in define mode only.
    #[inline]
    pub fn schema(&mut self) -> &mut Schema {
        self.output.file()
    }

    /// The dimension with this number.
    pub fn dim_id(&self, index: usize) -> Option<DimId> {
        (index < self.dims.len()).then_some(DimId { owner: self.owner, index })
    }

    /// The variable with this number.
    pub fn var_id(&self, index: usize) -> Option<VarId> {
        (index < self.vars.len()).then_some(VarId { owner: self.owner, index })
    }

    /// Whether a variable has this name.
    pub fn has_variable(&self, name: &str) -> bool {
        self.vars.find(name).is_some()
    }

    /// The bytes of one record of all variables.
    pub fn record_size(&self) -> u64 {
        self.sections.record_size
    }

    /// Takes part in the `call` `create` or `open` with a bad argument, and so makes it
    /// fail on the other ranks. Collective.
    pub fn refuse(world: &World, call: &'static str, why: &str) {
        Dataset::refuse(world, call, error!(InvalidArgument, "{why}"));
    }

    /// An attribute's place in its list.
    pub fn attribute_index(&self, owner: Option<VarId>, name: &str) -> Result<usize> {
        let owner = owner.map(VarId::index);
        let found = self.find_attribute(owner, name);
        found.map(|_| self.attributes_of(owner).position(name).unwrap_or_default())
    }

    /// The attribute at this place in its list.
    pub fn attribute_at(&self, owner: Option<VarId>, index: usize) -> Option<&Attribute> {
        self.attributes_of(owner.map(VarId::index)).nth(index)
    }

    /// The length of that list.
    pub fn attribute_count(&self, owner: Option<VarId>) -> usize {
        self.attributes_of(owner.map(VarId::index)).len()
    }

    /// The path of the group at this place in their list.
    pub fn group_at(&self, index: usize) -> Option<&str> {
        self.enhanced.groups.get(index).map(|group| group.as_str())
    }

    /// A variable's encoding, without the chunks that pinc would choose.
    pub fn chosen_encoding(&self, var: VarId) -> Encoding {
        (**self).chosen_encoding(var.index)
    }

    /// Whether the hints compress variables that have no encoding of their own.
    pub fn has_hinted_compression(&self) -> bool {
        self.enhanced.compression.is_some()
    }

    /// The number of ranks that have the file open.
    pub fn ranks(&mut self) -> usize {
        self.dataset().world.size()
    }

    /// Where a variable starts in the file.
    pub fn offset(&self, var: VarId) -> u64 {
        self.vars[var.index].begin
    }

    /// Whether variables that are added from now on are filled.
    pub fn fills(&self) -> bool {
        self.fill
    }

    /// The path that the file was opened by.
    pub fn path(&self) -> &Path {
        &self.output.path
    }

    /// Sizes, counts and settings.
    pub fn facts(&self) -> Facts {
        self.output.present().map_or_else(|| taken(&self.snapshot).facts, |schema| schema.0.facts())
    }

    /// The bytes of the header; in define mode, of the one that would be written now.
    pub fn header_size(&mut self) -> u64 {
        let is_classic = !self.format.is_netcdf4();
        match &self.dataset().stored {
            Some(_) if is_classic => self.dataset().header.encoded_len(),
            _ => self.facts().header_size,
        }
    }

    /// In define mode, how many of the variables the file already has.
    pub fn stored_variables(&self) -> Option<usize> {
        self.output.present()?.0.stored.as_ref().map(|header| header.vars.len())
    }

    /// Enters define mode. It is local, so independent writes must be [settled](Self::settle).
    pub fn begin_definitions(&mut self) {
        self.dataset().begin_definitions();
        self.snapshot = None;
    }

    /// Makes a change in define mode. Local.
    #[inline(always)]
    pub fn apply(&mut self, change: Change<'_>) -> Result<()> {
        self.dataset().apply(change)
    }

    /// Makes a change in data mode, unless this rank has refused it for the reason given.
    /// Independent writes must be [settled](Self::settle). Collective.
    pub fn amend(&mut self, change: Result<Change<'_>, &str>) -> Result<()> {
        let amended = self.dataset().amend(change.map_err(|why| error!(InvalidArgument, "{why}")));
        self.snapshot = None;
        amended
    }

    /// Leaves define mode. Each of the header room, the data's alignment, the room before the
    /// records and their alignment replaces its hint, unless it is 0. `as_pnetcdf` gives variables
    /// PnetCDF's offsets, and there a hinted alignment wins. Collective.
    pub fn finish(
        &mut self,
        [room, alignment, record_room, record_alignment]: [u64; 4],
        as_pnetcdf: bool,
    ) -> Result<()> {
        let (given, hinted) =
            (|value: u64| Some(value).filter(|&it| it > 0), self.dataset().spacing());
        // A negative one is still to be refused.
        let aligned = |own: u64, hinted: u64| match as_pnetcdf && own.cast_signed() >= 0 {
            true => given(hinted).unwrap_or(own),
            false => given(own).unwrap_or(hinted),
        };
        self.dataset().finish_with(&Spacing {
            header_room: given(room).or(hinted.header_room),
            data_alignment: aligned(alignment, hinted.data_alignment),
            record_room: given(record_room).unwrap_or(hinted.record_room),
            record_alignment: aligned(record_alignment, hinted.record_alignment),
            as_pnetcdf,
        })
    }

    /// Lets the next [`finish`](Self::finish) leave its fill to the collective write that follows.
    pub fn defer_fill(&mut self) {
        self.dataset().defer_fill();
    }

    /// The file's inode, its time of birth, its length, and when it was last written.
    pub fn version(&mut self) -> Result<[u64; 4]> {
        let identity = self.dataset().identity()?;
        Ok([identity.inode, identity.birth, identity.version[0], identity.version[1]])
    }

    /// All chunks of a variable, as they are stored.
    pub fn export_chunks(&mut self, var: VarId) -> Result<Block> {
        self.dataset().export_chunks(var.index)
    }

    /// Stores them in a variable of the same encoding, from `start` on. That has each of its axes.
    pub fn import_chunks(&mut self, var: VarId, start: &[u64], block: Block) -> Result<()> {
        self.dataset().import_chunks(var.index, start, block)
    }

    /// Agrees on the records that ranks have written independently. Collective.
    pub fn settle(&mut self, call: &'static str) -> Result<()> {
        self.dataset().transfer(call, &mut [], &mut [])
    }

    /// The same, and counts them all, whole or not. Collective.
    pub fn count_records(&mut self) -> Result<()> {
        self.dataset().count_all()
    }

    /// Says whether independent calls may come. Collective if hosts have writes to flush.
    pub fn expect_independent(&mut self, expected: bool) -> Result<()> {
        self.dataset().expect_independent(expected)
    }

    /// A write was refused on this rank, so an atomic file must not take the old one's place.
    pub fn note_refusal(&mut self, why: &str) {
        if self.facts().is_atomic {
            self.dataset().note_refusal(&error!(InvalidArgument, "{why}"));
        }
    }

    /// The process ends with the file open. Counts what this rank has written independently.
    pub fn salvage(&mut self) {
        if !self.is_in_background() {
            self.dataset().salvage();
        }
    }

    /// See [`File::fill_record`]. A rank with no variable takes part, and fails the call.
    pub fn fill_record(&mut self, var: Option<VarId>, record: u64) -> Result<()> {
        let var = var.map(VarId::index).ok_or_else(|| error!(InvalidArgument, "a bad argument"));
        self.dataset().fill_record(var, record)
    }

    /// See [`File::truncate_dimension`]; with no dimension, it is that of the records. A rank that has
    /// refused its arguments takes part, and fails the call.
    pub fn truncate(&mut self, dim: Result<Option<DimId>, &str>, len: u64) -> Result<()> {
        let (dataset, dim) = (self.dataset(), dim.map_err(|why| error!(InvalidArgument, "{why}")));
        let dim = dim.and_then(|dim| dim.map_or_else(|| dataset.record_dim(), |it| Ok(it.index)));
        dataset.truncate_to(dim, len)
    }

    /// Where the records of a [`File::append`] go. A rank with no `dim` takes part, and fails the call.
    pub fn next_records(&mut self, dim: Result<DimId, &str>, count: usize) -> Result<Appended> {
        let dim = dim.map(DimId::index).map_err(|why| error!(InvalidArgument, "{why}"));
        self.dataset().next_records(dim, count)
    }

    /// See [`File::sync`].
    pub fn sync(&mut self) -> Result<()> {
        let synced = self.dataset().sync();
        self.report(synced)
    }

    /// The same where no records are to be settled. It is mostly local.
    pub fn sync_alone(&mut self) -> Result<()> {
        let synced = self.dataset().sync_alone();
        self.report(synced)
    }

    /// Leaves define mode without the new definitions. Local.
    pub fn discard_definitions(&mut self) {
        self.dataset().discard_definitions();
    }

    /// See [`File::close`].
    pub fn close(self) -> Result<()> {
        self.output.end(|schema| schema.0.close())
    }

    /// [`Schema::abort`], in either mode.
    pub fn abort(self) -> Result<()> {
        self.output.end(Schema::abort)
    }

    /// Native values of type `from`, to be stored as `to`. Those that do not fit become the
    /// default fill value; the index of the first is given too.
    pub fn attribute_value(
        &self,
        from: DataType,
        values: &[u8],
        to: DataType,
    ) -> Result<(AttributeValue, Option<usize>)> {
        AttributeValue::converted(self.format.memory_type(to, from), values, to)
    }

    /// The reverse of [`attribute_value`](Self::attribute_value).
    pub fn read_attribute(
        &self,
        attribute: &Attribute,
        to: DataType,
        values: &mut [u8],
    ) -> Result<Option<usize>> {
        let from = attribute.data_type();
        Ok(Conversion::decoding(from, self.format.memory_type(from, to))?
            .run(attribute.stored(), values))
    }

    /// Gives a variable's fill value, in its own type and native order.
    pub fn read_fill_value(&self, var: VarId, value: &mut [u8]) -> Result<()> {
        let var = &self.vars[var.index];
        Conversion::decoding(var.data_type, var.data_type)?
            .run(&var.fill_value()[..value.len()], value);
        Ok(())
    }
}

impl From<Schema> for Raw {
    fn from(schema: Schema) -> Self {
        Self::new(schema.0)
    }
}

impl From<File> for Raw {
    fn from(file: File) -> Self {
        Self::new(file.0)
    }
}

fn taken(snapshot: &Option<Box<Snapshot>>) -> &Snapshot {
    snapshot.as_ref().expect("a snapshot is taken before the file is lent")
}

/// The definitions of the file in `output`, which has a `snapshot` if a thread has that.
#[inline]
fn definitions<'a>(output: &'a Output<Schema>, snapshot: &'a Option<Box<Snapshot>>) -> &'a Header {
    output.present().map_or_else(|| &taken(snapshot).header, |schema| &schema.0.header)
}

impl Deref for Raw {
    type Target = Header;

    #[inline]
    fn deref(&self) -> &Header {
        definitions(&self.output, &self.snapshot)
    }
}
