//! From a file's metadata to its [`Catalog`].

mod attribute;
mod dataset;
mod dimensions;
mod links;
mod object;
mod strings;
mod superblock;
mod types;

use std::collections::HashSet;

use self::dimensions::{Axes, Scale};
use self::object::Object;
pub use self::strings::Strings;
use crate::blocks::Blocks;
use crate::error::ensure;
use crate::{Catalog, DEEPEST_GROUP, Group, Result, Source, Superblock, Variable};

/// How `NAME` starts for a dimension that has no coordinate variable.
pub(crate) const NO_VARIABLE: &str = "This is a netCDF dimension but not a netCDF variable.";
/// Before the name of a variable that is named like a dimension, and is not its coordinate.
pub(crate) const NOT_COORDINATE: &str = "_nc4_non_coord_";

/// A walk through the groups.
struct Walk<'a> {
    blocks: Blocks<'a>,
    strings: Strings,
    catalog: Catalog,
    scales: Vec<Scale>,
    /// One for each variable.
    axes: Vec<Axes>,
    /// The addresses of the groups.
    seen: HashSet<u64>,
}

impl Catalog {
    /// Reads all metadata but the chunk indexes.
    pub fn read(file: &dyn Source, superblock: &Superblock) -> Result<Self> {
        let mut walk = Walk {
            blocks: Blocks::new(file, superblock),
            strings: Strings::default(),
            catalog: Self { obstacle: superblock.obstacle.map(String::from), ..Self::default() },
            scales: Vec::new(),
            axes: Vec::new(),
            seen: HashSet::new(),
        };
        let root = walk.object(superblock.root)?;
        walk.catalog.is_classic_model = root.hidden.is_classic_model;
        walk.catalog.provenance.clone_from(&root.hidden.provenance);
        walk.enter(root, String::new(), 0, 0)?;
        let Walk { mut catalog, scales, axes, .. } = walk;
        dimensions::connect(&mut catalog, scales, &axes)?;
        Ok(catalog)
    }

    fn note_obstacle(&mut self, obstacle: impl ToString) {
        self.obstacle.get_or_insert_with(|| obstacle.to_string());
    }
}

impl Walk<'_> {
    fn object(&mut self, address: u64) -> Result<Object> {
        let read = |blocks: &mut Blocks<'_>| Object::read(blocks, &mut self.strings, address);
        let object = self.blocks.within("the object", address, read)?;
        object.obstacle.iter().for_each(|it| self.catalog.note_obstacle(it));
        Ok(object)
    }

    fn enter(&mut self, object: Object, name: String, parent: usize, depth: usize) -> Result<()> {
        let offset = self.blocks.superblock.offset(object.address);
        let is_new = self.seen.insert(object.address);
        ensure!(is_new, Damaged, "the group at byte {offset} is in itself, or in two groups");
        ensure!(
            depth <= DEEPEST_GROUP,
            TooLarge,
            "the group at byte {offset} is nested deeper than pinc's {DEEPEST_GROUP} levels"
        );
        let (group, mut children) = (self.catalog.groups.len(), Vec::new());
        self.catalog.groups.push(Group { parent, name, attributes: object.attributes });
        for (name, address) in object.links.unwrap_or_default() {
            let member = self.object(address)?;
            if member.links.is_some() {
                children.push((member, name));
            } else {
                self.add(member, name, group);
            }
        }
        children.into_iter().try_for_each(|(child, name)| self.enter(child, name, group, depth + 1))
    }

    fn add(&mut self, object: Object, name: String, group: usize) {
        let Object { address, attributes, hidden, dataset, .. } = object;
        let Some((dataset, unlimited)) = dataset else {
            return self.catalog.note_obstacle(format_args!("the user-defined type `{name}`"));
        };
        let is_scale = hidden.is_scale && !dataset.extent.is_empty();
        if is_scale {
            let (name, len, is_unlimited) = (name.clone(), dataset.extent[0], unlimited[0]);
            let dimension = crate::Dimension { group, name, len, is_unlimited };
            self.scales.push(Scale { address, id: hidden.dimension_id, dimension });
            if hidden.has_no_variable {
                return;
            }
        }
        let scales = if is_scale { vec![Some(address)] } else { hidden.scales };
        self.axes.push(Axes { scales, ids: hidden.coordinates, unlimited });
        let name = name.strip_prefix(NOT_COORDINATE).map_or(name.clone(), String::from);
        self.catalog.vars.push(Variable { group, name, dims: Vec::new(), attributes, dataset });
    }
}
