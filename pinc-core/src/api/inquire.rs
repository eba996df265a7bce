//! Questions about a header.

use std::fmt;

use bytemuck::bytes_of_mut;

use super::{AttributeOwner, DimId, DimKey, VarId, VarKey};
use crate::convert::Conversion;
use crate::error::{Result, ensure};
use crate::format::{Attribute, Encoding, Format, Header, Var};
use crate::{DataType, Packing, Value};

impl Header {
    /// The version of the file format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The length of the (first) unlimited dimension. It includes other ranks' independent writes only
    /// after the next collective write or `sync`.
    pub fn record_count(&self) -> usize {
        self.records as usize
    }

    /// The number of dimensions.
    pub fn dimension_count(&self) -> usize {
        self.dims.len()
    }

    /// The number of variables.
    pub fn variable_count(&self) -> usize {
        self.vars.len()
    }

    /// All dimensions, in the order of their definition.
    pub fn dimensions(&self) -> impl ExactSizeIterator<Item = Dimension<'_>> {
        (0..self.dims.len()).map(|index| Dimension { header: self, index })
    }

    /// One dimension, by name or id.
    pub fn dimension(&self, dim: impl DimKey) -> Result<Dimension<'_>> {
        Ok(Dimension { header: self, index: dim.index(self)? })
    }

    /// The paths of a netCDF-4 file's groups, such as `ocean/ice`, each after the one it is in.
    ///
    /// What a group holds is named by its path: the variable `ocean/ice/thickness`, the dimension
    /// `ocean/depth`, and the [`Global`](crate::Global) attribute `ocean/title`.
    pub fn groups(&self) -> impl ExactSizeIterator<Item = &str> {
        self.enhanced.groups.iter().map(|group| group.as_str())
    }

    /// The dimension along which records are added, if there is one; in netCDF-4, the first.
    pub fn unlimited_dimension(&self) -> Option<Dimension<'_>> {
        self.unlimited.map(|index| Dimension { header: self, index })
    }

    /// All variables, in the order of their definition.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = Variable<'_>> {
        (0..self.vars.len()).map(|index| Variable { header: self, index })
    }

    /// One variable, by name or id.
    pub fn variable(&self, var: impl VarKey) -> Result<Variable<'_>> {
        Ok(Variable { header: self, index: var.index(self)? })
    }

    /// All attributes of a variable, or the [`Global`](crate::Global) ones.
    pub fn attributes(&self, owner: impl AttributeOwner) -> Result<&[Attribute]> {
        Ok(self.attributes_of(owner.owner(self)?))
    }

    /// One attribute of a variable, or a [`Global`](crate::Global) one.
    pub fn attribute(&self, owner: impl AttributeOwner, name: &str) -> Result<&Attribute> {
        self.find_attribute(owner.owner(self)?, name)
    }
}

/// A named length.
#[derive(Clone, Copy)]
pub struct Dimension<'a> {
    header: &'a Header,
    index: usize,
}

impl<'a> Dimension<'a> {
    /// Its id, which borrows nothing.
    pub fn id(&self) -> DimId {
        DimId { owner: self.header.owner, index: self.index }
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        self.header.dims[self.index].name.as_str()
    }

    /// Its length; for the unlimited one, the number of records.
    pub fn len(&self) -> usize {
        self.header.dim_len(self.index) as usize
    }

    /// Whether it is the unlimited one, and there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether it grows as records are written.
    pub fn is_unlimited(&self) -> bool {
        self.header.dims[self.index].len == 0
    }
}

impl fmt::Debug for Dimension<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} = {}", self.name(), self.len())
    }
}

/// A named array.
#[derive(Clone, Copy)]
pub struct Variable<'a> {
    pub(super) header: &'a Header,
    pub(super) index: usize,
}

impl<'a> Variable<'a> {
    fn var(&self) -> &'a Var {
        &self.header.vars[self.index]
    }

    /// Its id, which borrows nothing.
    pub fn id(&self) -> VarId {
        VarId { owner: self.header.owner, index: self.index }
    }

    /// Its name.
    pub fn name(&self) -> &'a str {
        self.var().name.as_str()
    }

    /// The type that its values have in the file.
    pub fn data_type(&self) -> DataType {
        self.var().data_type
    }

    /// Its dimensions, the slowest first.
    pub fn dimensions(&self) -> impl ExactSizeIterator<Item = Dimension<'a>> + use<'a> {
        let header = self.header;
        self.var().dims.iter().map(move |&index| Dimension { header, index })
    }

    /// The length of each of its dimensions.
    pub fn shape(&self) -> Vec<usize> {
        self.dimensions().map(|dim| dim.len()).collect()
    }

    /// The number of its values.
    pub fn len(&self) -> usize {
        self.dimensions().map(|dim| dim.len()).product()
    }

    /// Whether it is a record variable, and there are no records.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether its first dimension is unlimited.
    pub fn is_record(&self) -> bool {
        self.var().is_record
    }

    /// Its attributes, in the order of their definition.
    pub fn attributes(&self) -> &'a [Attribute] {
        &self.var().attributes
    }

    /// One of its attributes.
    pub fn attribute(&self, name: &str) -> Result<&'a Attribute> {
        self.header.attribute(self.id(), name)
    }

    /// How its values are stored, with the chunks that it has or will get. In the classic formats,
    /// that is big endian and nothing else.
    pub fn encoding(&self) -> Encoding {
        self.header.encoding(self.index)
    }

    /// How its attributes mask and scale its values.
    ///
    /// # Errors
    /// If it holds neither numbers nor characters.
    pub fn packing(&self) -> Result<Packing> {
        Packing::of(self.var())
    }

    /// Whether its new values are filled.
    pub fn is_filled(&self) -> bool {
        self.var().fill
    }

    /// Its `_FillValue`, or else NetCDF's default for its type.
    ///
    /// # Errors
    /// If the value does not convert to `T`.
    pub fn fill_value<T: Value>(&self) -> Result<T> {
        let (var, mut value) = (self.var(), T::default());
        let stored = &var.fill_value()[..var.data_type.size()];
        let misfit =
            Conversion::decoding(var.data_type, T::TYPE)?.run(stored, bytes_of_mut(&mut value));
        ensure!(
            misfit.is_none(),
            OutOfRange,
            "the fill value of {} does not fit {}",
            var.name,
            T::TYPE
        );
        Ok(value)
    }
}

impl fmt::Debug for Variable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}{:?}", self.data_type(), self.name(), Vec::from_iter(self.dimensions()))
    }
}
