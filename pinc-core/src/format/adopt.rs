//! Takes over the definitions of another file, perhaps of another format.

use super::{Attribute, Attributes, Dim, Dims, Encoding, Format, Header, Named, Owner, Var};
use crate::error::{Result, ensure};
use crate::{AttributeValue, DataType};

impl Header {
    /// Takes the dimensions, groups and global attributes of `from`, and these of its variables. They
    /// stay as they are, even where other writers have broken the rules for new ones. Fixed dimensions
    /// get these `lens`, which are at least 1. A dimension that has none is left out.
    pub(crate) fn adopt(
        &mut self,
        from: &Header,
        vars: &[usize],
        lens: &[Option<usize>],
    ) -> Result<()> {
        let (format, mut new) = (self.format, self.clone());
        if let Some(group) = from.enhanced.groups.first() {
            let has = format == Format::Netcdf4;
            ensure!(has, Unsupported, "the group {group}: {format} has no groups; netCDF-4 has");
        }
        let (mut dims, mut places) = (Vec::new(), Vec::new());
        for (dim, &len) in from.dims.iter().zip(lens) {
            places.push(dims.len());
            let len = len.map(|len| if dim.len == 0 { 0 } else { len as u64 });
            dims.extend(len.map(|len| Dim { name: dim.name.clone(), len }));
        }
        (new.unlimited, new.dims) = (dims.iter().position(|dim| dim.len == 0), Named::from(dims));
        new.enhanced.groups = from.enhanced.groups.clone();
        new.is_copy = from.format == format;
        for (id, dim) in new.dims.iter().enumerate().filter(|_| !new.is_copy) {
            let checked = new.check_dim(id, dim);
            checked.map_err(|error| error.during(format_args!("the dimension {}", dim.name)))?;
        }
        new.attributes = new.adopted(None, &from.attributes)?;
        new.vars = Named::default();
        for &id in vars {
            let var = &from.vars[id];
            let dims = var.dims.iter().map(|&dim| places[dim]).collect();
            let added = new.adopt_var(var, dims).map(|own| new.adopt_encoding(own, from, id));
            added.map_err(|error| error.during(format_args!("the variable {}", var.name)))?;
        }
        *self = new;
        Ok(())
    }

    fn adopt_encoding(&mut self, own: usize, from: &Header, id: usize) {
        if from.format.is_netcdf4() && self.format.is_netcdf4() {
            // The values are quantised already, and the attribute says so.
            let mut encoding = Encoding { quantization: None, ..from.encoding(id) };
            let dims = self.vars[own].dims.iter().map(|&dim| self.dims[dim].len);
            for (chunk, len) in encoding.chunks.iter_mut().flatten().zip(dims).filter(|it| it.1 > 0)
            {
                *chunk = (len as usize).min(*chunk);
            }
            // If the encoding is not valid for a new variable, pinc chooses one.
            let _ = self.set_encoding(own, encoding);
        }
    }

    /// Adds one variable of `from`, by the rules for new ones, and those of its dimensions that are
    /// missing. If it is refused, nothing changes.
    pub(crate) fn copy_var(&mut self, from: &Header, id: usize) -> Result<usize> {
        let var = &from.vars[id];
        self.vars.unused(self.name(var.name.as_str())?)?;
        // A header with only the dimensions that matter finds the other mistakes.
        let mut trial = Self { format: self.format, ..Self::default() };
        let named = var.dims.iter().filter_map(|&dim| self.dims.find(from.dims[dim].name.as_str()));
        for Dim { name, len } in self.unlimited.into_iter().chain(named).map(|dim| &self.dims[dim])
        {
            let _ = trial.add_dim(name.as_str(), Some(*len).filter(|&len| len > 0));
        }
        var.dims.iter().try_for_each(|&dim| self.name(from.dims[dim].name.as_str()).map(drop))?;
        trial.add_var_like(from, id)?;
        self.add_var_like(from, id)
    }

    fn add_var_like(&mut self, from: &Header, id: usize) -> Result<usize> {
        let (var, mut dims) = (&from.vars[id], Dims::new());
        for Dim { name, len } in var.dims.iter().map(|&dim| &from.dims[dim]) {
            let add =
                |this: &mut Self| this.add_dim(name.as_str(), Some(*len).filter(|&it| it > 0));
            let dim = self.dims.find(name.as_str()).map_or_else(|| add(self), Ok)?;
            let own = self.dims[dim].len;
            // Records may go to a fixed dimension, and the other way round.
            let is_alike = own == *len || own == 0 || *len == 0;
            ensure!(is_alike, ShapeMismatch, "{name} has the length {own} here, and {len} there");
            dims.push(dim);
        }
        let own = self.add_var(var.name.as_str(), var.data_type, dims)?;
        self.vars[own].attributes = self.adopted(Some(own), &var.attributes)?;
        self.adopt_encoding(own, from, id);
        Ok(own)
    }

    fn check_dim(&self, id: usize, &Dim { len, .. }: &Dim) -> Result<()> {
        let (format, most) = (self.format, self.format.largest_count());
        ensure!(len <= most, TooLarge, "length {len} is above the {most} of {format}");
        let is_first = len > 0 || self.unlimited == Some(id) || format == Format::Netcdf4;
        ensure!(is_first, Unlimited, "{format} has only one unlimited dimension");
        Ok(())
    }

    fn adopt_var(&mut self, var: &Var, dims: Dims) -> Result<usize> {
        self.format.check_type(var.data_type)?;
        let own = self.new_var(var.name.clone(), var.data_type, dims)?;
        if self.format.is_netcdf4() {
            self.check_in_netcdf4(&own)?;
        }
        let id = self.vars.push(own);
        self.vars[id].attributes = self.adopted(Some(id), &var.attributes)?;
        Ok(id)
    }

    /// One string becomes text where the format has no strings.
    fn adopted(&self, owner: Owner, attributes: &[Attribute]) -> Result<Attributes> {
        let adopt = |attribute: &Attribute| {
            let (name, mut value) = (attribute.name.clone(), attribute.value.clone());
            if value.data_type == DataType::String
                && value.len() == 1
                && self.format != Format::Netcdf4
            {
                let bytes = attribute
                    .stored_strings()
                    .flatten()
                    .flatten()
                    .copied()
                    .collect::<Vec<_>>()
                    .into();
                value = AttributeValue { data_type: DataType::Char, bytes };
            }
            let checked = self.format.check_type(value.data_type).and_then(|()| {
                match self.attribute_name(owner, name.as_str()) {
                    Err(error) if error.kind() == crate::ErrorKind::NameInUse => Err(error),
                    _ => Ok(()),
                }
            });
            checked.map_err(|error| error.during(format_args!("the attribute {name}")))?;
            Ok(Attribute { name, value })
        };
        Ok(Named::from(attributes.iter().map(adopt).collect::<Result<Vec<_>>>()?).into())
    }
}
