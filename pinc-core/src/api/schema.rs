//! Define mode.

use std::fmt;
use std::ops::Deref;

use super::{AttributeOwner, DimId, DimKey, DimList, File, VarId, VarKey, Variable};
use crate::dataset::Dataset;
use crate::error::ensure;
use crate::format::{Attribute, AttributeValue, Encoding, Header};
use crate::{DataType, Error, Result, Value};

/// A file in define mode.
///
/// Every rank makes the same definitions. They are local, and touch the file only at
/// [`finish`](Self::finish). One that is refused changes nothing. For questions, a schema
/// dereferences to its [`Header`].
#[derive(Debug)]
#[must_use = "definitions reach the file at `finish`"]
pub struct Schema(pub(super) Box<Dataset>);

impl Schema {
    fn add_dim(&mut self, name: &str, len: Option<u64>) -> Result<DimId> {
        let index =
            self.0.edit("adding the dimension", name, |header| header.add_dim(name, len))?;
        Ok(DimId { owner: self.owner, index })
    }

    /// Adds a dimension of a fixed length, which is at least 1.
    ///
    /// # Errors
    /// If the name is taken or breaks NetCDF's rules, or the format cannot hold the length.
    pub fn add_dimension(&mut self, name: &str, len: usize) -> Result<DimId> {
        self.add_dim(name, Some(len as u64))
    }

    /// Adds a group to a netCDF-4 file, and any that it is in; see [`Header::groups`]. Adding a
    /// dimension or a variable by its path does that too.
    ///
    /// # Errors
    /// If the format has no groups, or the name is taken.
    pub fn add_group(&mut self, path: &str) -> Result<()> {
        self.0.edit("adding the group", path, |header| header.add_group(path))
    }

    /// Chooses chunks, compression and precision for a new variable of a netCDF-4 file.
    ///
    /// # Errors
    /// If the format is a classic one, the file already has the variable, or the encoding does not
    /// suit it.
    pub fn set_encoding(&mut self, var: impl VarKey, encoding: Encoding) -> Result<()> {
        let var = var.index(self)?;
        let (name, stored) = (self.vars[var].name.clone(), self.0.stored.as_ref());
        let is_new = stored.is_none_or(|stored| stored.vars.len() <= var);
        self.0.edit("choosing the encoding of", name.as_str(), |header| {
            ensure!(is_new, InvalidArgument, "it is chosen before the variable is first stored");
            header.set_encoding(var, encoding)
        })
    }

    /// Adds a dimension that grows as records are written. Only netCDF-4 has more than one.
    pub fn add_unlimited_dimension(&mut self, name: &str) -> Result<DimId> {
        self.add_dim(name, None)
    }

    /// Adds a variable whose values are stored as `T`. Its dimensions are given by id or by name; with
    /// none, it is a scalar.
    ///
    /// # Errors
    /// If the name is taken or breaks NetCDF's rules, the format lacks the type, or the unlimited
    /// dimension is not the first, which only netCDF-4 allows.
    pub fn add_variable<T: Value>(
        &mut self,
        name: &str,
        dims: &(impl DimList + ?Sized),
    ) -> Result<VarId> {
        self.add_variable_with_type(name, T::TYPE, dims)
    }

    /// [`add_variable`](Self::add_variable), for a type that is known only at run time.
    pub fn add_variable_with_type(
        &mut self,
        name: &str,
        data_type: DataType,
        dims: &(impl DimList + ?Sized),
    ) -> Result<VarId> {
        let index = self.0.edit("adding the variable", name, |header| {
            header.add_var(name, data_type, dims.indices(header)?)
        })?;
        Ok(VarId { owner: self.owner, index })
    }

    /// Adds a variable like one of another file: with its name, type, attributes and, in netCDF-4, its
    /// [`Encoding`]. Its dimensions are found by name, and those that are missing are added.
    ///
    /// # Errors
    /// If the name is taken, the format lacks a type, or a dimension of the same name differs.
    pub fn copy_variable(&mut self, var: &Variable<'_>) -> Result<VarId> {
        let copy = |header: &mut Header| header.copy_var(var.header, var.index);
        let index = self.0.edit("copying the variable", var.name(), copy)?;
        Ok(VarId { owner: self.owner, index })
    }

    /// Gives a dimension another name.
    pub fn rename_dimension(&mut self, dim: impl DimKey, name: &str) -> Result<()> {
        self.0.edit("renaming a dimension to", name, |header| {
            header.rename_dim(dim.index(header)?, name)
        })
    }

    /// Gives a variable another name.
    pub fn rename_variable(&mut self, var: impl VarKey, name: &str) -> Result<()> {
        self.0.edit("renaming a variable to", name, |header| {
            header.rename_var(var.index(header)?, name)
        })
    }

    /// Adds an attribute to a variable or to [`Global`](crate::Global), or replaces its value.
    /// Where ranks differ, rank 0's counts.
    ///
    /// # Errors
    /// If the name breaks NetCDF's rules, the format lacks the type, or a `_FillValue` does not
    /// fit its variable's type. It is converted to that; only a float is rounded.
    pub fn put_attribute(
        &mut self,
        owner: impl AttributeOwner,
        name: &str,
        value: impl Into<AttributeValue>,
    ) -> Result<()> {
        self.0.edit("putting the attribute", name, |header| {
            let owner = owner.owner(header)?;
            header.put_attribute(owner, name, header.fitted(owner, name, value.into())?)
        })
    }

    /// Puts a copy of an attribute, of this file or of another, under the same name.
    pub fn copy_attribute(
        &mut self,
        owner: impl AttributeOwner,
        attribute: &Attribute,
    ) -> Result<()> {
        self.put_attribute(owner, attribute.name(), attribute)
    }

    /// Gives an attribute another name.
    pub fn rename_attribute(
        &mut self,
        owner: impl AttributeOwner,
        old: &str,
        new: &str,
    ) -> Result<()> {
        self.0.edit("renaming the attribute", old, |header| {
            let owner = owner.owner(header)?;
            let value = header.fitted(owner, new, header.find_attribute(owner, old)?.into())?;
            header.rename_attribute(owner, [old, new], value)
        })
    }

    /// Deletes an attribute.
    pub fn remove_attribute(&mut self, owner: impl AttributeOwner, name: &str) -> Result<()> {
        self.0.edit("removing the attribute", name, |header| {
            header.remove_attribute(owner.owner(header)?, name)
        })
    }

    /// Sets the fill mode of all variables, those still to be added too.
    ///
    /// A filled variable starts out as its [fill value](crate::Variable::fill_value), and so does
    /// each new record of it. Without fill, which is faster, values that were never written are
    /// unspecified.
    pub fn set_fill(&mut self, fill: bool) {
        self.0.header.set_fill(fill);
    }

    /// Sets the fill mode of one variable.
    pub fn set_variable_fill(&mut self, var: impl VarKey, fill: bool) -> Result<()> {
        let var = var.index(self)?;
        self.0.header.vars[var].fill = fill;
        Ok(())
    }

    /// Leaves define mode, and writes the header. Collective.
    ///
    /// Data moves only if the header has outgrown its room, or a new variable needs a place
    /// among the old. The file is then written anew beside itself and renamed, so an
    /// interruption leaves the old file or the new one. Where no such copy can be made, the
    /// data moves in place. If that is interrupted, the next [`append`](crate::append) finishes it.
    ///
    /// # Errors
    /// On all ranks, if they defined different dimensions or variables, the format cannot hold
    /// the variables, storage fails, or another writer has the file. The error gives the schema back.
    pub fn finish(mut self) -> Result<File, FinishError> {
        match self.0.finish() {
            Ok(()) => Ok(File(self.0)),
            Err(error) => Err(FinishError { schema: self, error }),
        }
    }

    /// Closes the file without the new definitions. A file that was just created is deleted, and so
    /// is one that is [atomic](crate::Options::atomic). Collective.
    pub fn abort(self) -> Result<()> {
        self.0.abort()
    }
}

impl Deref for Schema {
    type Target = Header;

    fn deref(&self) -> &Header {
        &self.0.header
    }
}

/// Why [`Schema::finish`] failed, and the schema, to mend or to abort. `?` makes an [`Error`]
/// of it.
pub struct FinishError {
    schema: Schema,
    error: Error,
}

impl FinishError {
    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The file, still in define mode.
    pub fn into_schema(self) -> Schema {
        self.schema
    }
}

impl From<FinishError> for Error {
    fn from(failure: FinishError) -> Self {
        failure.error
    }
}

impl fmt::Display for FinishError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl fmt::Debug for FinishError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.error, f)
    }
}

impl std::error::Error for FinishError {}
