//! The messages of an object header.

use std::collections::HashSet;

use rust_hdf5::format::FormatError;
use rust_hdf5::format::messages::MSG_OBJ_HEADER_CONTINUATION;
use rust_hdf5::format::messages::continuation::ContinuationMessage;
use rust_hdf5::format::object_header::{
    OCHK_SIGNATURE, OHDR_SIGNATURE, ObjectHeader, ObjectHeaderMessage as Message,
};

use crate::Result;
use crate::blocks::{Blocks, number, take};
use crate::error::ensure;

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
pub(crate) fn find(messages: &[Message], msg_type: u16) -> Option<&Message> {
    messages.iter().find(|message| message.msg_type == msg_type)
}
