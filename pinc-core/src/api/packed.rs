//! Reads and writes of values whose type or meaning the file gives.

use super::{Batch, File, Source, VarKey};
use crate::plan::Direction::Read;
use crate::selection::Selected;
use crate::{Packing, Result, Selection, Value, Values};

impl File {
    /// [`get_vec`](Self::get_vec), in the variable's own type. Collective.
    ///
    /// ```
    /// # let (world, folder) = (pinc_core::World::single()?, tempfile::tempdir()?);
    /// # let mut schema = pinc_core::create(&world, folder.path().join("in.nc"))?;
    /// # schema.add_variable::<i16>("step", &[])?;
    /// # let input = schema.finish()?;
    /// let mut schema = pinc_core::create(&world, folder.path().join("out.nc"))?;
    /// for var in input.variables() {
    ///     schema.copy_variable(&var)?;
    /// }
    /// let mut output = schema.finish()?;
    /// for var in input.variables() {
    ///     output.put(var.name(), .., &input.get_values(var.id(), ..)?)?;
    /// }
    /// # Ok::<_, pinc_core::Error>(())
    /// ```
    pub fn get_values(&self, var: impl VarKey, selection: impl Into<Selection>) -> Result<Values> {
        let mut found = Values::U8(Vec::new());
        let values = &mut found;
        let allocate = move |var: usize, selected: &Selected| {
            self.0.check_readable(var, &selected.pattern, true)?;
            *values = Values::zeros(self.vars[var].data_type, selected.len as usize)?;
            Ok({ values }.into())
        };
        let (mut queued, result) =
            Batch::collect(&*self.0, |batch| batch.get_into(var, &selection.into(), allocate));
        result.and(self.0.read(&mut queued.gets))?;
        drop(queued);
        Ok(found)
    }

    /// [`get_vec`](Self::get_vec), of what the stored values stand for by their [`Packing`]. Those that
    /// are missing or invalid become `missing`, such as NaN. Collective.
    ///
    /// ```
    /// # let (world, folder) = (pinc_core::World::single()?, tempfile::tempdir()?);
    /// # let mut schema = pinc_core::create(&world, folder.path().join("sst.nc"))?;
    /// # schema.add_dimension("x", 2)?;
    /// let sst = schema.add_variable::<i16>("sst", &["x"])?;
    /// schema.put_attribute(sst, "scale_factor", 0.25)?;
    /// schema.put_attribute(sst, "_FillValue", -999)?;
    /// let mut file = schema.finish()?;
    /// file.put_packed(sst, .., &[18.5, f64::NAN], f64::NAN)?;
    /// assert_eq!(file.get_vec::<i16>(sst, ..)?, [74, -999]);
    /// assert_eq!(file.get_unpacked(sst, .., 0.0)?, [18.5, 0.0]);
    /// # Ok::<_, pinc_core::Error>(())
    /// ```
    pub fn get_unpacked<T: Value>(
        &self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        missing: T,
    ) -> Result<Vec<T>> {
        let index = var.index(self);
        let (stored, var) = (self.get_values(var, selection)?, index?);
        let unpacked = Packing::of(&self.vars[var]).and_then(|it| it.unpack(&stored, missing));
        unpacked.map_err(self.0.about(Read, var))
    }

    /// [`put`](Self::put), of values that are first packed by the variable's [`Packing`]. Those that equal
    /// `missing`, which may be NaN, are stored as missing. If one does not fit, this rank writes none.
    /// Collective.
    pub fn put_packed<T: Value>(
        &mut self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        values: &[T],
        missing: T,
    ) -> Result<()> {
        let pack = |var: usize| Packing::of(&self.vars[var])?.pack(values, missing);
        match var.index(self).and_then(pack) {
            Ok(stored) => self.put(var, selection, &stored),
            Err(error) => self.put(var, selection, Source::new(Err(error))),
        }
    }
}
