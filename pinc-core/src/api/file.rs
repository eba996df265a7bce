//! Data mode.

use std::ops::Deref;
use std::path::Path;

use super::data::Given;
use super::requests::first_failure;
use super::{AttributeOwner, Batch, DimKey, Schema, Sink, Source, VarKey};
use crate::dataset::Dataset;
use crate::error::error;
use crate::format::{AttributeValue, Change, Header};
use crate::plan::Direction;
use crate::selection::Selected;
use crate::{DataType, Element, Result, Selection, Value, memory};

/// An open file, whose variables are read and written.
///
/// Every rank makes each *collective* call, in the same order. Ranks may name different
/// variables, and a rank with nothing to move selects nothing. For questions, a file
/// dereferences to its [`Header`].
///
/// # Errors in collective calls
///
/// - A rank with a bad argument gets its own error. It takes part with no data, and the others
///   succeed.
/// - A value that does not fit its new type becomes the fill value. The rest is transferred, and
///   that rank gets [`OutOfRange`](crate::ErrorKind::OutOfRange).
/// - A failure of storage is returned on all ranks, and the file stays open.
/// - A lost rank, a time-out or ranks in different calls end all collective use of the file.
///
/// Dropping a file waits for no rank: those that still need this one get an error. A file that was
/// written should be [closed](Self::close) instead.
#[derive(Debug)]
pub struct File(pub(super) Box<Dataset>);

impl File {
    /// Writes `data`, of any type that converts, to a selection of a variable. Writing past the
    /// last record adds records. Where ranks overlap, the highest wins. Collective.
    pub fn put<'a>(
        &mut self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        data: impl Into<Source<'a>>,
    ) -> Result<()> {
        let data = data.into();
        if let Ok(Given::Strings(strings)) = &data.0
            && let Ok(var) = var.index(self)
            && self.vars[var].data_type == DataType::String
        {
            return self.0.put_strings(Ok((var, selection.into())), strings);
        }
        let (mut queued, result) =
            Batch::collect(&*self.0, |batch| batch.put(var, selection, data));
        result.and(self.0.transfer("write", &mut queued.puts, &mut []))
    }

    /// Reads a selection of a variable into `data`, of any type that converts. Collective.
    pub fn get<'a>(
        &self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        data: impl Into<Sink<'a>>,
    ) -> Result<()> {
        let (mut queued, result) =
            Batch::collect(&*self.0, |batch| batch.get(var, selection, data));
        result.and(self.0.read(&mut queued.gets))
    }

    /// [`get`](Self::get), into a new vector. Collective.
    pub fn get_vec<E: Element>(
        &self,
        var: impl VarKey,
        selection: impl Into<Selection>,
    ) -> Result<Vec<E>> {
        let (index, each) = (var.index(self), E::LEN);
        let (values, _) = self.get_shaped(var, &selection.into())?;
        let (len, about) = (values.len(), self.0.about(Direction::Read, index?));
        let uneven =
            || error!(ShapeMismatch, "{len} values are selected, but an element has {each}");
        if len.is_multiple_of(each) { E::collect(values) } else { Err(uneven()) }.map_err(about)
    }

    pub(super) fn get_shaped<T: Value>(
        &self,
        var: impl VarKey,
        selection: &Selection,
    ) -> Result<(Vec<T>, Vec<u64>)> {
        let mut found = (Vec::new(), Vec::new());
        let (values, found_shape) = (&mut found.0, &mut found.1);
        let allocate = move |var, selected: &Selected| {
            self.0.check_readable(var, &selected.pattern, true)?;
            let (len, shape) = (selected.len as usize, &selected.shape[..]);
            (*values, *found_shape) = (memory::zeroed(len, "values")?, shape.into());
            Ok({ values }.into())
        };
        let (mut queued, result) =
            Batch::collect(&*self.0, |batch| batch.get_into(var, selection, allocate));
        result.and(self.0.read(&mut queued.gets))?;
        drop(queued);
        Ok(found)
    }

    /// Runs all the writes and reads that `queue` asks for as one call, which is much faster than
    /// one call each. Ranks may queue different numbers of them. If `queue` fails, none of this
    /// rank's are run, but it still takes part. Collective.
    ///
    /// ```
    /// # let (world, folder) = (pinc_core::World::single()?, tempfile::tempdir()?);
    /// # let mut schema = pinc_core::create(&world, folder.path().join("wind.nc"))?;
    /// # let dims = [schema.add_unlimited_dimension("time")?, schema.add_dimension("x", 2)?];
    /// # let u = schema.add_variable::<f32>("u", &dims)?;
    /// # let v = schema.add_variable::<f32>("v", &dims)?;
    /// # let (mut file, step, us, vs) = (schema.finish()?, 0, vec![1.0, 2.0], vec![3.0, 4.0]);
    /// file.batch(|batch| {
    ///     batch.put(u, (step, ..), &us)?;
    ///     batch.put(v, (step, ..), &vs)
    /// })?;
    /// assert_eq!(file.get_vec::<f64>(v, ..)?, vs);
    /// # Ok::<_, pinc_core::Error>(())
    /// ```
    pub fn batch<'data, T>(
        &mut self,
        queue: impl FnOnce(&mut Batch<'_, 'data>) -> Result<T>,
    ) -> Result<T> {
        let (mut queued, result) = Batch::collect(&*self.0, queue);
        let result = result.inspect_err(|why| self.0.note_refusal(why));
        let done = self.0.transfer("batch", &mut queued.puts, &mut queued.gets);
        result
            .and_then(|value| queued.finish(&*self.0, done).and_then(first_failure).map(|()| value))
    }

    /// [`put`](Self::put), without the other ranks.
    ///
    /// It touches only its own bytes, with a system call for each run of them. Records that it
    /// adds are filled at once. The other ranks know of them from the next collective write,
    /// `sync` or `close` on.
    pub fn put_independent<'a>(
        &mut self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        data: impl Into<Source<'a>>,
    ) -> Result<()> {
        self.batch_independent(|batch| batch.put(var, selection, data))
    }

    /// [`get`](Self::get), without the other ranks. Many threads may read at once.
    pub fn get_independent<'a>(
        &self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        data: impl Into<Sink<'a>>,
    ) -> Result<()> {
        let (mut queued, result) =
            Batch::collect(&*self.0, |batch| batch.get(var, selection, data));
        result.and_then(|()| self.0.read_independently(&mut queued.gets))
    }

    /// [`batch`](Self::batch), without the other ranks.
    pub fn batch_independent<'data, T>(
        &mut self,
        queue: impl FnOnce(&mut Batch<'_, 'data>) -> Result<T>,
    ) -> Result<T> {
        let (mut queued, result) = Batch::collect(&*self.0, queue);
        let value = result.inspect_err(|why| self.0.note_refusal(why))?;
        let done = self.0.transfer_independently(&mut queued.puts, &mut queued.gets);
        queued.finish(&*self.0, done).and_then(first_failure).map(|()| value)
    }

    /// Overwrites one record of a variable with its fill value, whatever its fill mode, and adds
    /// the record if it is new. Collective, with the same arguments on all ranks.
    pub fn fill_record(&mut self, var: impl VarKey, record: usize) -> Result<()> {
        let var = var.index(self);
        self.0.fill_record(var, record as u64)
    }

    /// Keeps the first `records` and drops the rest, as after a restart from an earlier checkpoint.
    /// Collective, with the same number on all ranks.
    ///
    /// A job that is killed meanwhile leaves a file that counts all the old records or just these.
    ///
    /// # Errors
    /// On all ranks, if the file has fewer records, or another job or handle is writing it.
    pub fn truncate_records(&mut self, records: usize) -> Result<()> {
        let dim = self.0.record_dim();
        self.0.truncate_to(dim, records as u64)
    }

    /// [`truncate_records`](Self::truncate_records), for any unlimited dimension of a netCDF-4 file.
    pub fn truncate_dimension(&mut self, dim: impl DimKey, len: usize) -> Result<()> {
        let dim = dim.index(self);
        self.0.truncate_to(dim, len as u64)
    }

    /// [`Schema::put_attribute`], with the header written at once. For many changes that alter its
    /// size, [`redefine`](Self::redefine) is faster. Collective.
    pub fn put_attribute(
        &mut self,
        owner: impl AttributeOwner,
        name: &str,
        value: impl Into<AttributeValue>,
    ) -> Result<()> {
        self.0.prepare_change()?;
        let change = self.0.edit("putting the attribute", name, |header| {
            let owner = owner.owner(header)?;
            Ok(Change::PutAttribute(owner, name, header.fitted(owner, name, value.into())?))
        });
        self.0.amend(change)
    }

    /// Returns to define mode. Ids stay valid. Collective.
    ///
    /// # Errors
    /// If the file is open for reading only.
    pub fn redefine(mut self) -> Result<Schema> {
        self.0.redefine()?;
        Ok(Schema(self.0))
    }

    /// Makes all data durable, and then the record count. In a file that is open for reading, it
    /// takes in the records and attributes that another job has written, and is
    /// [`Stale`](crate::ErrorKind::Stale) if that job has moved the data or replaced the file. Collective.
    pub fn sync(&mut self) -> Result<()> {
        self.0.sync()
    }

    /// Counts the last records and closes the file. It does not wait for the disk, unless the
    /// hint `sync_on_close` is given. Collective.
    ///
    /// # Errors
    /// On all ranks, for any failure of storage: some file systems report a full disk only now.
    pub fn close(self) -> Result<()> {
        self.0.close()
    }

    /// The path that the file was opened by.
    pub fn path(&self) -> &Path {
        &self.0.path
    }
}

impl Deref for File {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.0.header
    }
}
