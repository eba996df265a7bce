//! Records that each rank adds in its own number, such as particles or observations.

use super::requests::{Requests, first_failure};
use super::{DimKey, File, Source, VarKey};
use crate::dataset::{Appended, Dataset};
use crate::error::ensure;
use crate::plan::Direction::Write;
use crate::{Extent, Result, Selection};

/// The variables of a [`File::append`], each with this rank's records.
#[derive(Debug)]
pub struct Columns<'file, 'data> {
    dataset: &'file Dataset,
    dim: usize,
    /// The records of each, once there is one.
    count: Option<usize>,
    columns: Vec<(usize, Source<'data>)>,
}

impl<'data> Columns<'_, 'data> {
    /// Adds whole records of a variable.
    ///
    /// # Errors
    /// If its first dimension is not that of the append, or it gets another number of records than
    /// the variables before it.
    pub fn put(&mut self, var: impl VarKey, data: impl Into<Source<'data>>) -> Result<()> {
        let (dataset, data) = (self.dataset, data.into());
        let var = var.index(&dataset.header).map_err(dataset.context("appending to"))?;
        let (data_type, given) =
            data.extent(&dataset.header, var).map_err(dataset.about(Write, var))?;
        let checked = dataset.conversion(Write, var, data_type);
        let count = checked.and_then(|_| dataset.records_of(self.dim, var, given, self.count));
        self.count = Some(count.map_err(dataset.about(Write, var))?);
        self.columns.push((var, data));
        Ok(())
    }
}

impl Dataset {
    /// The records along `dim` that `given` values of `var` make. The other variables of the append
    /// have `so_far`.
    fn records_of(
        &self,
        dim: usize,
        var: usize,
        given: u64,
        so_far: Option<usize>,
    ) -> Result<usize> {
        let (header, dims) = (&self.header, &self.header.vars[var].dims);
        let name = &header.dims[dim].name;
        ensure!(dims.first() == Some(&dim), ShapeMismatch, "its first dimension is not {name}");
        let each: u64 = dims[1..].iter().map(|&dim| header.dim_len(dim)).product();
        let is_whole = given.is_multiple_of(each);
        ensure!(is_whole, ShapeMismatch, "a record has {each} values, but the data has {given}");
        let count = (given / each.max(1)) as usize;
        let others = so_far.unwrap_or(count);
        ensure!(count == others, ShapeMismatch, "it gets {count} records, but others get {others}");
        Ok(count)
    }
}

impl File {
    /// Adds records at the end of the unlimited dimension `dim`: rank 0's, then rank 1's, and so
    /// on. Each rank has its own number of them, which is none if it puts nothing or `fill` fails.
    /// Collective.
    ///
    /// ```
    /// # let (world, folder) = (pinc_core::World::single()?, tempfile::tempdir()?);
    /// # let mut schema = pinc_core::create(&world, folder.path().join("drift.nc"))?;
    /// # schema.add_unlimited_dimension("obs")?;
    /// # schema.add_variable::<f32>("depth", &["obs"])?;
    /// # schema.add_variable::<i32>("id", &["obs"])?;
    /// # let mut file = schema.finish()?;
    /// let (depths, ids) = (vec![1.5, 2.5], vec![7, 8]);
    /// let placed = file.append("obs", |columns| {
    ///     columns.put("depth", &depths)?;
    ///     columns.put("id", &ids)
    /// })?;
    /// assert_eq!(file.get_vec::<i32>("id", placed.own)?, ids);
    /// # Ok::<_, pinc_core::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`batch`](Self::batch); and on all ranks, if they name different dimensions.
    pub fn append<'data>(
        &mut self,
        dim: impl DimKey,
        fill: impl FnOnce(&mut Columns<'_, 'data>) -> Result<()>,
    ) -> Result<Appended> {
        let (dim, dataset) = (dim.index(self), &mut *self.0);
        let given = dim.clone().and_then(|dim| {
            let mut own = Columns { dataset, dim, count: None, columns: Vec::new() };
            fill(&mut own).map(|()| (own.count.unwrap_or(0), own.columns))
        });
        let given = given.inspect_err(|why| dataset.note_refusal(why));
        let placed = dataset.next_records(dim, given.as_ref().map_or(0, |(count, _)| *count))?;

        let mut queued = Requests::default();
        let result = given.and_then(|(_, columns)| {
            columns.into_iter().try_for_each(|(var, data)| {
                let later = dataset.header.vars[var].dims[1..].iter().map(|_| Extent::from(..));
                let slab = [placed.own.clone().into()].into_iter().chain(later);
                queued.put_source(dataset, var, &Selection::from_iter(slab), data)
            })
        });
        let sealed = queued.seal(dataset);
        let done = dataset.transfer("append", &mut queued.puts, &mut []);
        let failures = queued.finish(dataset, sealed.and(done));
        result.and(failures.and_then(first_failure)).map(|()| placed)
    }
}
