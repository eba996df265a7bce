//! An object header, and all that its messages say.

use std::collections::HashSet;

use rust_hdf5::format::FormatError;
use rust_hdf5::format::messages::continuation::ContinuationMessage;
use rust_hdf5::format::messages::*;
use rust_hdf5::format::object_header::{
    OCHK_SIGNATURE, OHDR_SIGNATURE, ObjectHeader, ObjectHeaderMessage as Message,
};

use super::attribute::{self, Hidden};
use super::{Strings, dataset, links};
use crate::error::ensure;
use crate::source::{Blocks, number, take};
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

/// The messages of a header and of its continuations.
pub(crate) fn messages(blocks: &mut Blocks<'_>, address: u64) -> Result<Vec<Message>> {
    let mut len = 512;
    let (header, is_version_2) = loop {
        let bytes = blocks.some(address, len)?;
        match ObjectHeader::decode_any(&bytes) {
            Err(FormatError::BufferTooShort { needed, .. }) if bytes.len() as u64 == len => {
                len = (needed as u64).max(2 * len);
            }
            decoded => break (decoded?.0, bytes.starts_with(&OHDR_SIGNATURE)),
        }
    };
    let is_ordered = header.has_creation_order();
    let (mut messages, mut next, mut seen) = (header.messages, 0, HashSet::new());
    while let Some(message) = messages.get(next) {
        next += 1;
        if message.msg_type != MSG_OBJ_HEADER_CONTINUATION {
            continue;
        }
        let ContinuationMessage { offset, length } =
            ContinuationMessage::decode(&message.data, &blocks.superblock.sizes)?.0;
        ensure!(seen.insert(offset), Damaged, "its header continues in a cycle");
        if is_version_2 {
            let bytes = blocks.checked(offset, length)?;
            ensure!(bytes.starts_with(&OCHK_SIGNATURE), Damaged, "a continuation lacks its mark");
            split(&bytes[4..], 1, 4 + 2 * usize::from(is_ordered), &mut messages)?;
        } else {
            split(&blocks.exactly(offset, length)?, 2, 8, &mut messages)?;
        }
    }
    Ok(messages)
}

/// Adds the messages of a continuation. Each has a prefix that starts with its type.
fn split(mut bytes: &[u8], type_size: usize, prefix: usize, out: &mut Vec<Message>) -> Result<()> {
    while let Ok(prefix) = take(&mut bytes, prefix) {
        let (msg_type, rest) = prefix.split_at(type_size);
        out.push(Message {
            msg_type: number(msg_type) as u16,
            flags: rest[2],
            creation_index: number(&rest[3..]) as u16,
            data: take(&mut bytes, number(&rest[..2]) as usize)?.to_vec(),
        });
    }
    Ok(())
}

/// The first message of a type.
pub(super) fn find(messages: &[Message], msg_type: u16) -> Option<&Message> {
    messages.iter().find(|message| message.msg_type == msg_type)
}
