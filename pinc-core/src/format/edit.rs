//! Definitions, each checked as it is made. One that is refused changes nothing.

use super::attribute::FILL_VALUE;
use super::limits::LONGEST_ATTRIBUTE;
use super::name::Name;
use super::{
    Attribute, AttributeValue, Attributes, Dim, Dims, Format, Header, LARGEST_OFFSET, MOST_AXES,
    Var,
};
use crate::DataType;
use crate::error::{Result, ensure, error};

/// The variable that an attribute belongs to; `None` for the file.
pub(crate) type Owner = Option<usize>;

impl Header {
    /// A `len` of `None` is unlimited.
    pub(crate) fn add_dim(&mut self, name: &str, len: Option<u64>) -> Result<usize> {
        let (name, format) = (self.dims.unused(self.name(name)?)?, self.format);
        match (len, self.unlimited) {
            (Some(len), _) => {
                ensure!(len > 0, InvalidArgument, "only the unlimited dimension can have length 0");
                let most = format.largest_count();
                ensure!(len <= most, TooLarge, "length {len} is above the {most} of {format}");
            }
            (None, Some(_)) if format == Format::Netcdf4 => {}
            (None, Some(other)) => {
                let other = &self.dims[other].name;
                return Err(error!(Unlimited, "{other} is already the file's unlimited dimension"));
            }
            (None, None) => self.unlimited = Some(self.dims.len()),
        }
        self.add_groups_of(&name);
        Ok(self.dims.push(Dim { name, len: len.unwrap_or(0) }))
    }

    pub(crate) fn add_var(&mut self, name: &str, data_type: DataType, dims: Dims) -> Result<usize> {
        let name = self.vars.unused(self.name(name)?)?;
        self.format.check_type(data_type)?;
        let var = self.new_var(name, data_type, dims)?;
        if self.format.is_netcdf4() {
            self.check_in_netcdf4(&var)?;
            self.add_groups_of(&var.name);
        }
        Ok(self.vars.push(var))
    }

    /// A variable with no attributes and no place yet.
    pub(crate) fn new_var(&self, name: Name, data_type: DataType, dims: Dims) -> Result<Var> {
        ensure!(dims.len() <= MOST_AXES, TooLarge, "a variable has at most {MOST_AXES} dimensions");
        let is_record = dims.first().is_some_and(|&dim| self.dims[dim].len == 0);
        let mut values = 1_u64;
        for &dim in &dims[usize::from(is_record)..] {
            let Dim { name, len } = &self.dims[dim];
            let is_placed = *len > 0 || self.format == Format::Netcdf4;
            ensure!(is_placed, Unlimited, "the unlimited dimension {name} must come first");
            values = values.saturating_mul(*len.max(&1));
        }
        let fits = values <= (LARGEST_OFFSET - 3) / data_type.size() as u64;
        ensure!(fits, TooLarge, "its size is above 2^63 bytes, which no format holds");
        let (attributes, fill) = (Attributes::default(), self.fill);
        Ok(Var { name, dims, attributes, data_type, is_record, values, begin: 0, fill })
    }

    pub(crate) fn rename_dim(&mut self, dim: usize, name: &str) -> Result<()> {
        let name = self.renamed(&self.dims[dim].name, name)?;
        self.dims.rename(dim, name)
    }

    pub(crate) fn rename_var(&mut self, var: usize, name: &str) -> Result<()> {
        let name = self.renamed(&self.vars[var].name, name)?;
        self.vars.rename(var, name)
    }

    /// Sets the fill mode of all variables, present and future.
    pub(crate) fn set_fill(&mut self, fill: bool) {
        self.fill = fill;
        self.vars.iter_mut().for_each(|var| var.fill = fill);
    }

    pub(crate) fn attributes_of(&self, owner: Owner) -> &Attributes {
        owner.map_or(&self.attributes, |var| &self.vars[var].attributes)
    }

    fn attributes_mut(&mut self, owner: Owner) -> &mut Attributes {
        owner.map_or(&mut self.attributes, |var| &mut self.vars[var].attributes)
    }

    pub(crate) fn find_attribute(&self, owner: Owner, name: &str) -> Result<&Attribute> {
        self.attributes_of(owner).named(name).ok_or_else(|| {
            let owner = owner.map_or("the file".into(), |var| self.vars[var].name.to_string());
            error!(NoSuchAttribute, "{owner} has no attribute `{name}`")
        })
    }

    /// Adds an attribute, or replaces its value where it stands.
    pub(crate) fn put_attribute(
        &mut self,
        owner: Owner,
        name: &str,
        value: AttributeValue,
    ) -> Result<()> {
        let format = self.format;
        format.check_type(value.data_type)?;
        let (len, most) = (value.bytes.len() as u64, LONGEST_ATTRIBUTE);
        ensure!(len <= most, TooLarge, "its {len} bytes are above pinc's {most}");
        if format.is_netcdf4() {
            let checked = self.attribute_name(owner, name);
            return self.attributes_mut(owner).put(name, value, |_| checked);
        }
        self.attributes_mut(owner).put(name, value, Name::new)
    }

    /// A variable's fill value must be one value of the variable's type.
    pub(crate) fn fitted(
        &self,
        owner: Owner,
        name: &str,
        value: AttributeValue,
    ) -> Result<AttributeValue> {
        let Some(var) = owner.filter(|_| name == FILL_VALUE) else { return Ok(value) };
        let (wanted, given) = (self.vars[var].data_type, value.data_type);
        let is_one = value.len() == 1 || (wanted, given) == (DataType::String, DataType::Char);
        ensure!(is_one, ShapeMismatch, "a fill value is 1 value, not {}", value.len());
        // Only a float may be rounded, as any value that is written to it is.
        let is_float = matches!(wanted, DataType::F32 | DataType::F64);
        let rounded = || value.stored_as(wanted).ok().filter(|_| is_float);
        let infinite = |sign: f64| (value == (sign * f64::INFINITY).into()).then_some(sign as f32);
        let infinite =
            || infinite(1.0).or(infinite(-1.0)).map(|sign| (sign * f32::INFINITY).into());
        value
            .exactly(wanted)
            .or_else(rounded)
            .or_else(|| infinite().filter(|_| is_float))
            .ok_or_else(|| {
                error!(
                    TypeMismatch,
                    "the fill value must be {wanted}, and this {given} is not exactly one"
                )
            })
    }

    /// Renames an attribute, and sets its value to `value`.
    pub(crate) fn rename_attribute(
        &mut self,
        owner: Owner,
        [old, new]: [&str; 2],
        value: AttributeValue,
    ) -> Result<()> {
        let new = self.attribute_name(owner, new)?;
        self.attributes_mut(owner).rename(old, new, value)
    }

    pub(crate) fn remove_attribute(&mut self, owner: Owner, name: &str) -> Result<()> {
        self.find_attribute(owner, name)?;
        self.attributes_mut(owner).remove(name);
        Ok(())
    }

    /// Before the header is encoded.
    pub(super) fn close_gaps(&mut self) {
        self.attributes.close_gaps();
        self.vars.iter_mut().for_each(|var| var.attributes.close_gaps());
    }
}
