//! The face that libpinc uses: modes are known at run time, ids are numbers, memory is a
//! pointer, and each request has a result of its own. It is outside the API promise.

mod stretch;

use std::ops::{Deref, DerefMut};
use std::path::Path;
use std::slice;

use smallvec::SmallVec;

use super::{DimId, File, Foreign, Schema, VarId};
use crate::convert::Conversion;
use crate::dataset::{Dataset, Facts};
use crate::error::error;
use crate::format::{Attribute, AttributeValue, LARGEST_OFFSET, Spacing};
use crate::hints::Hints;
use crate::plan::Direction;
use crate::request::Request;
use crate::{DataType, Error, ErrorKind, Result, Selection, World};

/// An open file in either mode. Definitions go through [`Schema`]'s methods, in define mode only.
#[derive(Debug)]
pub struct Raw(Schema);

/// One request.
#[derive(Debug)]
pub struct Transfer<'a> {
    /// The variable.
    pub var: VarId,
    /// Its values.
    pub selection: &'a Selection,
    /// The caller's values.
    pub memory: &'a Foreign,
    /// Whether they are written or read.
    pub writes: bool,
}

impl Raw {
    fn dataset(&self) -> &Dataset {
        &self.0.0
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

    /// The most records that a variable can have, even before it has its place.
    pub fn most_records(&self, var: VarId) -> usize {
        self.dataset().most_records().min(LARGEST_OFFSET / self.vars[var.index].size()) as usize
    }

    /// Takes part in the `call` `create` or `open` with a bad argument, and so makes it
    /// fail on the other ranks. Collective.
    pub fn refuse(world: &World, call: &'static str, why: &str) {
        Dataset::refuse(world, call, error!(InvalidArgument, "{why}"));
    }

    /// Whether there is a hint with this key.
    pub fn knows_hint(key: &str) -> bool {
        Hints::default().set(key, "") != Ok(false)
    }

    /// An attribute's place in its list.
    pub fn attribute_index(&self, owner: Option<VarId>, name: &str) -> Result<usize> {
        self.find_attribute(owner.map(VarId::index), name)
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
        &self.dataset().path
    }

    /// Sizes, counts and settings.
    pub fn facts(&self) -> Facts {
        self.dataset().facts()
    }

    /// The bytes of the header; in define mode, of the one that would be written now.
    pub fn header_size(&self) -> u64 {
        match self.dataset().stored() {
            Some(_) => self.dataset().header.encoded_len(),
            None => self.facts().header_size,
        }
    }

    /// The same definitions without the file, for checks while that is with another thread.
    pub fn stand_in(&self) -> Self {
        Self(Schema(Box::new(self.dataset().stand_in())))
    }

    /// In define mode, how many of the variables the file already has.
    pub fn stored_variables(&self) -> Option<usize> {
        self.dataset().stored().map(|header| header.vars.len())
    }

    /// Enters define mode. It is local, so independent writes must be [settled](Self::settle).
    pub fn begin_definitions(&mut self) {
        self.0.0.begin_definitions();
    }

    /// Leaves a define mode that was entered for one change, which this rank may have `refused`.
    /// Collective.
    pub fn finish_change(&mut self, refused: Option<&str>) -> Result<()> {
        self.0.0.finish_change(refused.map_or(Ok(()), |why| Err(error!(InvalidArgument, "{why}"))))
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
        self.0.0.finish_with(&Spacing {
            header_room: given(room).or(hinted.header_room),
            data_alignment: aligned(alignment, hinted.data_alignment),
            record_room: given(record_room).unwrap_or(hinted.record_room),
            record_alignment: aligned(record_alignment, hinted.record_alignment),
            as_pnetcdf,
        })
    }

    /// Agrees on the records that ranks have written independently. Collective.
    pub fn settle(&mut self, call: &'static str) -> Result<()> {
        self.0.0.transfer(call, &mut [], &mut [])
    }

    /// See [`File::fill_record`]. A rank with no variable takes part, and fails the call.
    pub fn fill_record(&mut self, var: Option<VarId>, record: u64) -> Result<()> {
        let var = var.map(VarId::index).ok_or_else(|| error!(InvalidArgument, "a bad argument"));
        self.0.0.fill_record(var, record)
    }

    /// See [`File::sync`].
    pub fn sync(&mut self) -> Result<()> {
        self.0.0.sync()
    }

    /// The same where no records are to be settled. It is local, unless `publish=sync`.
    pub fn sync_alone(&mut self) -> Result<()> {
        self.0.0.sync_alone()
    }

    /// Leaves define mode without the new definitions. Local.
    pub fn discard_definitions(&mut self) {
        self.0.0.discard_definitions();
    }

    /// Looks for new records in a file that is open for reading. Local.
    pub fn refresh(&mut self) -> Result<()> {
        self.0.0.refresh_alone()
    }

    /// See [`File::close`].
    pub fn close(self) -> Result<()> {
        self.0.0.close()
    }

    /// [`Schema::abort`], in either mode.
    pub fn abort(self) -> Result<()> {
        self.0.abort()
    }

    /// Runs requests as the collective `call`, or independently if there is none, and gives the
    /// index and the error of each that has failed by itself, in order.
    ///
    /// # Safety
    /// The requests' values are borrowed until this returns, and those that are read into are
    /// borrowed exclusively, each at a place of its own.
    pub unsafe fn run<'a>(
        &mut self,
        call: Option<&'static str>,
        transfers: impl Iterator<Item = Transfer<'a>>,
    ) -> Result<Vec<(usize, Error)>> {
        let dataset = &mut *self.0.0;
        // The gets, and the puts.
        let mut requests = [(); 2].map(|()| SmallVec::<[Request<'_>; 1]>::new());
        let (mut indices, mut failures) =
            ([(); 2].map(|()| SmallVec::<[usize; 2]>::new()), Vec::new());
        for (index, Transfer { var, selection, memory, writes }) in transfers.enumerate() {
            // SAFETY: the caller vouches for the values, and the request ends with this call.
            let request = unsafe { memory.memory(!writes) }.and_then(|memory| match writes {
                true => dataset.put_request(var.index, selection, memory),
                false => dataset.get_request(
                    var.index,
                    dataset.select(var.index, selection, None)?,
                    memory,
                ),
            });
            match request {
                Ok(request) => {
                    requests[usize::from(writes)].push(request);
                    indices[usize::from(writes)].push(index);
                }
                Err(error) => {
                    failures.push((index, dataset.about(direction(writes), var.index)(error)))
                }
            }
        }
        let [gets, puts] = &mut requests;
        let done = match call {
            Some(call) => dataset.transfer(call, puts, gets),
            None => dataset.transfer_independently(puts, gets),
        };
        match done {
            Err(error) if error.kind() == ErrorKind::OutOfRange => {}
            done => return done.map(|()| failures),
        }
        for (writes, (requests, indices)) in
            [false, true].into_iter().zip(requests.iter().zip(indices))
        {
            for (request, index) in requests.iter().zip(indices) {
                let checked = dataset.check_range(direction(writes), slice::from_ref(request));
                failures.extend(checked.err().map(|error| (index, error)));
            }
        }
        failures.sort_by_key(|(index, _)| *index);
        Ok(failures)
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

fn direction(writes: bool) -> Direction {
    if writes { Direction::Write } else { Direction::Read }
}

impl From<Schema> for Raw {
    fn from(schema: Schema) -> Self {
        Self(schema)
    }
}

impl From<File> for Raw {
    fn from(file: File) -> Self {
        Self(Schema(file.0))
    }
}

impl Deref for Raw {
    type Target = Schema;

    fn deref(&self) -> &Schema {
        &self.0
    }
}

impl DerefMut for Raw {
    fn deref_mut(&mut self) -> &mut Schema {
        &mut self.0
    }
}
