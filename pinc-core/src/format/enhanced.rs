//! What netCDF-4 adds to the data model: groups, and any number of unlimited dimensions.
//!
//! The lists of a header stay flat. What a group holds has the group's path in its name.

use std::collections::BTreeMap;

use super::{Compression, Encoding, Format, Header, Name, Named, Owner, Var};
use crate::error::{Result, ensure};

/// How deep groups can be nested.
const DEEPEST: usize = 64;
/// HDF5's limit.
const MOST_AXES: usize = 32;
/// HDF5 counts the attributes of an object in 16 bits, with the hidden ones.
const MOST_ATTRIBUTES: usize = 65_000;
/// The attributes that make an HDF5 file into a netCDF one.
const HIDDEN: [&str; 8] = [
    "CLASS",
    "DIMENSION_LIST",
    "NAME",
    "REFERENCE_LIST",
    "_NCProperties",
    "_Netcdf4Coordinates",
    "_Netcdf4Dimid",
    "_nc3_strict",
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Enhanced {
    /// Their paths, each after that of the group it is in.
    pub(crate) groups: Named<Name>,
    /// The lengths of the unlimited dimensions but the first.
    pub(crate) lens: BTreeMap<usize, u64>,
    /// By variable: what was chosen, or what the file has.
    pub(crate) encodings: BTreeMap<usize, Encoding>,
    /// How many of the variables the file has.
    pub(crate) placed: usize,
    /// The compression that the hints choose for new variables.
    pub(crate) compression: Option<Compression>,
}

/// The path of the group, which is empty for the root, and the name in it.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// The paths of the groups that `path` is in, the outermost first.
fn groups_of(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

impl Header {
    /// Whether `var` has an unlimited axis that is not its first.
    #[inline]
    pub(crate) fn grows_inside(&self, var: usize) -> bool {
        let later = || self.vars[var].dims.iter().skip(1);
        self.format.is_netcdf4() && later().any(|&dim| self.dims[dim].len == 0)
    }

    pub(crate) fn unlimited_dims(&self) -> impl Iterator<Item = usize> {
        (0..self.dims.len()).filter(|&dim| self.dims[dim].len == 0)
    }

    pub(crate) fn set_dim_len(&mut self, dim: usize, len: u64) {
        match self.unlimited == Some(dim) {
            true => self.records = len,
            false => _ = self.enhanced.lens.insert(dim, len),
        }
    }

    fn is_group(&self, path: &str) -> bool {
        self.enhanced.groups.find(path).is_some()
    }

    /// Whether a dimension or a variable has this name. HDF5 would confuse a group with it.
    fn is_array(&self, path: &str) -> bool {
        self.dims.find(path).or_else(|| self.vars.find(path)).is_some()
    }

    /// Checks the name of a new dimension, variable or group.
    #[inline]
    pub(super) fn name(&self, name: &str) -> Result<Name> {
        if self.format != Format::Netcdf4 {
            return Name::new(name);
        }
        let name = Name::of_path(name)?;
        ensure!(
            groups_of(name.as_str()).count() < DEEPEST,
            TooLarge,
            "a path has at most {DEEPEST} parts"
        );
        ensure!(!self.is_group(name.as_str()), NameInUse, "the name {name} is taken by a group");
        let is_free = !groups_of(name.as_str()).any(|group| self.is_array(group));
        ensure!(is_free, NameInUse, "a group of {name} is named like a dimension or a variable");
        Ok(name)
    }

    /// Checks the new name of an item, which must stay in its group.
    pub(super) fn renamed(&self, old: &Name, new: &str) -> Result<Name> {
        let new = self.name(new)?;
        let stays =
            !self.format.is_netcdf4() || split_path(old.as_str()).0 == split_path(new.as_str()).0;
        ensure!(stays, InvalidName, "{old} cannot move to another group");
        Ok(new)
    }

    /// The group that a global attribute belongs to, and its name there.
    pub(crate) fn home_of<'a>(&self, attribute: &'a str) -> (&'a str, &'a str) {
        let group = groups_of(attribute).take_while(|group| self.is_group(group)).last();
        group.map_or(("", attribute), |group| (group, &attribute[group.len() + 1..]))
    }

    /// Checks the name of a new attribute.
    pub(super) fn attribute_name(&self, owner: Owner, name: &str) -> Result<Name> {
        if !self.format.is_netcdf4() {
            return Name::new(name);
        }
        let own = if owner.is_none() { self.home_of(name).1 } else { name };
        Name::new(own)?;
        ensure!(!HIDDEN.contains(&own), NameInUse, "netCDF-4 keeps the name `{own}` for itself");
        let has_room = self.attributes_of(owner).len() < MOST_ATTRIBUTES;
        ensure!(has_room, TooLarge, "netCDF-4 has at most {MOST_ATTRIBUTES} attributes in a list");
        Name::of_path(name)
    }

    pub(crate) fn add_group(&mut self, path: &str) -> Result<()> {
        let format = self.format;
        ensure!(format == Format::Netcdf4, Unsupported, "{format} has no groups; netCDF-4 has");
        let name = self.name(path)?;
        ensure!(!self.is_array(path), NameInUse, "the name {name} is taken");
        self.add_groups_of(&name);
        self.enhanced.groups.push(name);
        Ok(())
    }

    #[inline]
    pub(super) fn add_groups_of(&mut self, name: &Name) {
        for group in groups_of(name.as_str()) {
            if !self.is_group(group) {
                self.enhanced.groups.push(Name::stored(group.as_bytes()));
            }
        }
    }

    pub(super) fn check_in_netcdf4(&self, var: &Var) -> Result<()> {
        let fits = var.dims.len() <= MOST_AXES;
        ensure!(fits, TooLarge, "a netCDF-4 variable has at most {MOST_AXES} dimensions");
        for name in var.dims.iter().map(|&dim| &self.dims[dim].name) {
            let home = split_path(name.as_str()).0;
            let is_seen = home.is_empty() || groups_of(var.name.as_str()).any(|it| it == home);
            ensure!(is_seen, NoSuchDimension, "{name} is not in its group, or in one around that");
        }
        Ok(())
    }
}
