//! An object header, and all that its messages say.

use rust_hdf5::format::messages::*;

use super::attribute::{self, Hidden};
use super::{Strings, dataset, links};
use crate::blocks::Blocks;
use crate::messages::messages;
use crate::{Attribute, Class, Dataset, Layout, PerAxis, Result};

/// A group, a dataset or a named type.
pub(super) struct Object {
    pub(super) address: u64,
    pub(super) attributes: Vec<Attribute>,
    pub(super) hidden: Hidden,
    /// The names and addresses of a group's members.
    pub(super) links: Option<Vec<(String, u64)>>,
    /// With whether each axis is unlimited.
    pub(super) dataset: Option<(Dataset, PerAxis<bool>)>,
    /// What it has that pinc could not write again.
    pub(super) obstacle: Option<String>,
}

/// The messages that are read here, or that say nothing about the contents.
const UNDERSTOOD: [u16; 17] = [
    MSG_NULL,
    MSG_DATASPACE,
    MSG_LINK_INFO,
    MSG_DATATYPE,
    MSG_FILL_VALUE_OLD,
    MSG_FILL_VALUE,
    MSG_LINK,
    MSG_DATA_LAYOUT,
    MSG_GROUP_INFO,
    MSG_FILTER_PIPELINE,
    MSG_ATTRIBUTE,
    MSG_MOD_TIME_OLD,
    MSG_OBJ_HEADER_CONTINUATION,
    MSG_SYMBOL_TABLE,
    MSG_MOD_TIME,
    MSG_ATTR_INFO,
    MSG_OBJ_REF_COUNT,
];

impl Object {
    pub(super) fn read(blocks: &mut Blocks<'_>, strings: &mut Strings, at: u64) -> Result<Self> {
        let messages = messages(blocks, at)?;
        let unknown = messages.iter().find(|it| !UNDERSTOOD.contains(&it.msg_type));
        let mut obstacle = unknown.map(|it| format!("a header message of type {}", it.msg_type));
        let (attributes, hidden) = attribute::read_all(blocks, strings, &messages, &mut obstacle)?;
        let links = links::read(blocks, &messages, &mut obstacle)?;
        let dataset = dataset::read(blocks, &messages, &mut obstacle)?;
        if let Some((Dataset { class, layout, .. }, _)) = &dataset {
            if let Layout::Unreadable(why) = layout {
                obstacle = Some(format!("a variable that pinc cannot read ({why})"));
            } else if *class == Class::PaddedString {
                obstacle = Some("a variable of fixed-length strings".into());
            }
        }
        Ok(Self { address: at, attributes, hidden, links, dataset, obstacle })
    }
}
