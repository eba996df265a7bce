//! Takes over the definitions of another file, perhaps of another format.

use super::{Attribute, Attributes, Dim, Format, Header, Named, Owner, Var};
use crate::error::{Result, ensure};
use crate::{AttributeValue, DataType};

impl Header {
    /// Takes all dimensions, groups and global attributes of `from`, and these of its variables. They
    /// stay as they are, even where other writers have broken the rules for new ones.
    pub(crate) fn adopt(&mut self, from: &Header, vars: &[usize]) -> Result<()> {
        let (format, mut new) = (self.format, self.clone());
        if let Some(group) = from.enhanced.groups.first() {
            let has = format == Format::Netcdf4;
            ensure!(has, Unsupported, "the group {group}: {format} has no groups; netCDF-4 has");
        }
        (new.dims, new.unlimited) = (from.dims.clone(), from.unlimited);
        new.enhanced.groups = from.enhanced.groups.clone();
        for (id, dim) in from.dims.iter().enumerate() {
            let checked = new.check_dim(id, dim);
            checked.map_err(|error| error.during(format_args!("the dimension {}", dim.name)))?;
        }
        new.attributes = new.adopted(None, &from.attributes)?;
        new.vars = Named::default();
        for &id in vars {
            let (var, encoding) = (&from.vars[id], from.encoding(id));
            let added = new.adopt_var(var).map(|own| {
                // The values are quantised already, and the attribute says so.
                let encoding = super::Encoding { quantization: None, ..encoding };
                if from.format.is_netcdf4() && format.is_netcdf4() {
                    // What the rules for new variables refuse is left to pinc's choice.
                    let _ = new.set_encoding(own, encoding);
                }
            });
            added.map_err(|error| error.during(format_args!("the variable {}", var.name)))?;
        }
        *self = new;
        Ok(())
    }

    fn check_dim(&self, id: usize, &Dim { len, .. }: &Dim) -> Result<()> {
        let (format, most) = (self.format, self.format.largest_count());
        ensure!(len <= most, TooLarge, "length {len} is above the {most} of {format}");
        let is_first = len > 0 || self.unlimited == Some(id) || format == Format::Netcdf4;
        ensure!(is_first, Unlimited, "{format} has only one unlimited dimension");
        Ok(())
    }

    fn adopt_var(&mut self, var: &Var) -> Result<usize> {
        self.format.check_type(var.data_type)?;
        let own = self.new_var(var.name.clone(), var.data_type, var.dims.clone())?;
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
