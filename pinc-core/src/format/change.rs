//! The changes that a header allows outside define mode, and the bytes that each one touches.

use std::sync::Arc;

use super::attribute::FILL_VALUE;
use super::name::Name;
use super::{Attribute, AttributeValue, Header, Owner};
use crate::{DataType, Result};

/// One change. Dimensions and variables are given by their numbers, which must exist. The caller
/// checks that a `_FillValue` suits its variable.
#[derive(Debug)]
pub enum Change<'a> {
    /// No change.
    Nothing,
    /// The dimension, and its new name.
    RenameDimension(usize, &'a str),
    /// The variable, and its new name.
    RenameVariable(usize, &'a str),
    /// The owner, the old name and the new one.
    RenameAttribute(Owner, &'a str, &'a str),
    /// The owner, the name and the value.
    PutAttribute(Owner, &'a str, AttributeValue),
}

/// A change that leaves all other bytes of the header where they are.
#[derive(Debug)]
pub(crate) struct Patch {
    pub(crate) offset: u64,
    /// The item as it is, and as it is to be. They have one length.
    pub(crate) old: Vec<u8>,
    pub(crate) new: Vec<u8>,
}

/// Where the items of a header start. It holds until the header is laid out again.
#[derive(Debug)]
pub(crate) struct Offsets {
    /// In the order of the file. Empty if the header in the file has another length than pinc's
    /// encoding of it.
    names: Vec<u64>,
    /// The place of each variable among those.
    vars: Vec<usize>,
}

impl<'a> Change<'a> {
    /// For messages: what it does, and to which name.
    pub(crate) fn subject(&self) -> (&'static str, &'a str) {
        match *self {
            Self::Nothing => ("keeping", ""),
            Self::RenameDimension(_, name) => ("renaming a dimension to", name),
            Self::RenameVariable(_, name) => ("renaming a variable to", name),
            Self::RenameAttribute(_, name, _) => ("renaming the attribute", name),
            Self::PutAttribute(_, name, _) => ("putting the attribute", name),
        }
    }

    /// Its value, as it travels to the other ranks; at least one byte.
    pub(crate) fn describe_value(&self) -> Vec<u8> {
        match self {
            Self::PutAttribute(.., value) => [&[value.data_type as u8], &value.bytes[..]].concat(),
            _ => vec![0],
        }
    }

    /// Takes another rank's value.
    pub(crate) fn adopt_value(&mut self, described: &[u8]) -> Option<()> {
        let Self::PutAttribute(.., value) = self else { return Some(()) };
        let (&code, bytes) = described.split_first()?;
        let data_type = DataType::from_code(code.into())?;
        *value = AttributeValue { data_type, bytes: bytes.to_vec().into() };
        Some(())
    }
}

impl Header {
    #[inline]
    pub(crate) fn apply(&mut self, change: Change<'_>) -> Result<()> {
        match change {
            Change::Nothing => Ok(()),
            Change::RenameDimension(dim, name) => self.rename_dim(dim, name),
            Change::RenameVariable(var, name) => self.rename_var(var, name),
            Change::RenameAttribute(owner, old, new) => {
                let value = self.find_attribute(owner, old)?.into();
                self.rename_attribute(owner, [old, new], value)
            }
            Change::PutAttribute(owner, name, value) => self.put_attribute(owner, name, value),
        }
    }

    fn offsets(&mut self) -> Arc<Offsets> {
        let offsets = self.offsets.take().unwrap_or_else(|| {
            let (mut names, len) = self.name_offsets();
            names.retain(|_| len == self.sections.header_len);
            let mut next = self.dims.len() + self.attributes.len();
            let vars = self.vars.iter().map(|var| {
                let own = next;
                next += 1 + var.attributes.len();
                own
            });
            Arc::new(Offsets { names, vars: vars.collect() })
        });
        self.offsets.insert(offsets).clone()
    }

    /// What a change does to the header that the file has. `None` if it would be refused, or would
    /// change the header's size.
    pub(crate) fn patch(&mut self, change: &Change<'_>) -> Option<Patch> {
        let offsets = self.offsets();
        let attribute = |owner: Owner, name: &str| {
            let (list, first) = (self.attributes_of(owner), owner.map(|var| offsets.vars[var] + 1));
            Some((first.unwrap_or(self.dims.len()) + list.position(name)?, list.named(name)?))
        };
        let names = |old: &Name, new: Name| [old, &new].map(|name| self.encode_item(name, None));
        let (item, [old, new]) = match *change {
            Change::Nothing => return None,
            Change::RenameDimension(dim, new) => {
                (dim, names(&self.dims[dim].name, self.dims.unused(Name::new(new).ok()?).ok()?))
            }
            Change::RenameVariable(var, new) => (
                offsets.vars[var],
                names(&self.vars[var].name, self.vars.unused(Name::new(new).ok()?).ok()?),
            ),
            // A fill value that comes or goes changes more than its name.
            Change::RenameAttribute(_, old, new) if [old, new].contains(&FILL_VALUE) => {
                return None;
            }
            Change::RenameAttribute(owner, old, new) => {
                let (item, Attribute { name, .. }) = attribute(owner, old)?;
                (item, names(name, self.attributes_of(owner).unused(new).ok()?))
            }
            Change::PutAttribute(owner, name, ref value) => {
                let (item, old) = attribute(owner, name)?;
                self.format.check_type(value.data_type).ok()?;
                (item, [&old.value, value].map(|value| self.encode_item(&old.name, Some(value))))
            }
        };
        Some(Patch { offset: *offsets.names.get(item)?, old, new })
            .filter(|it| it.old.len() == it.new.len())
    }
}
