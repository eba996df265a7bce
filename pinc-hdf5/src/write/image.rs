//! One block of a file, filled with structures.

use std::ops::Range;

use rust_hdf5::format::UNDEF_ADDR;
use rust_hdf5::format::checksum::checksum_metadata;
use rust_hdf5::format::creation_order::CreationOrder;
use rust_hdf5::format::dense_attr::build_dense_attributes;
use rust_hdf5::format::dense_link::build_dense_links;
use rust_hdf5::format::fractal_heap_write::HeapBlock;
use rust_hdf5::format::messages::attr_info::AttributeInfoMessage;
use rust_hdf5::format::messages::attribute::{AttributeEntry, AttributeMessage};
use rust_hdf5::format::messages::group_info::GroupInfoMessage;
use rust_hdf5::format::messages::link::{CharacterSet, LinkMessage};
use rust_hdf5::format::messages::link_info::LinkInfoMessage;
use rust_hdf5::format::messages::*;
use rust_hdf5::format::object_header::{MAX_MESSAGE_SIZE, ObjectHeader};

use super::space::Space;
use crate::Result;
use crate::blocks::{Blocks, number};
use crate::superblock::WIDE;

/// More attributes or links than this get an index. libhdf5 takes one after 8, at 1 to 2 KiB each.
const MOST_COMPACT: usize = 32;
/// libnetcdf changes only files that track the order of creation.
const ORDER: CreationOrder = CreationOrder::Indexed;
/// Starts the seal, which stands before the root group's header. Then come the start and the length
/// of the block of metadata, and the checksum of that with these 4 bytes as zeros.
const SEAL: [u8; 4] = *b"PINC";
const SEAL_SIZE: u64 = 24;

pub(super) struct Image {
    pub(super) address: u64,
    pub(super) bytes: Vec<u8>,
}

impl Image {
    /// Finds space for what `build` makes. Structures point to each other in both directions, so it
    /// is built once to learn its length and layout, and again where it will be.
    pub(super) fn place(
        space: &mut Space,
        mut build: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Self> {
        let mut image = Self { address: 0, bytes: Vec::new() };
        build(&mut image)?;
        image.address = space.allocate(image.bytes.len() as u64);
        image.bytes.clear();
        build(&mut image)?;
        Ok(image)
    }

    /// The address of what is added next.
    pub(super) fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }

    pub(super) fn reserve(&mut self, len: u64) -> u64 {
        let address = self.end();
        self.bytes.resize(self.bytes.len() + len as usize, 0);
        address
    }

    pub(super) fn set(&mut self, address: u64, bytes: &[u8]) {
        self.bytes[(address - self.address) as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    fn set_all(&mut self, blocks: Vec<HeapBlock>) {
        blocks.iter().for_each(|block| self.set(block.addr, &block.image));
    }

    /// The header of a group with these members.
    pub(super) fn group(&mut self, members: &[(&str, u64)]) -> Result<ObjectHeader> {
        let links = Vec::from_iter(members.iter().zip(0..).map(|(&(name, address), order)| {
            let link = LinkMessage::hard(name, address).with_cset(CharacterSet::for_name(name));
            let link = link.with_creation_order(order);
            let bytes = link.encode(&WIDE);
            (link, bytes)
        }));
        let mut header = ObjectHeader::new();
        header.add_message(MSG_GROUP_INFO, MSG_FLAG_CONSTANT, GroupInfoMessage::default().encode());
        if links.len() > MOST_COMPACT {
            let dense =
                build_dense_links(&links, None, &WIDE, ORDER, &mut |len| self.reserve(len))?;
            header.add_message(MSG_LINK_INFO, 0, dense.linfo.encode(&WIDE));
            self.set_all(dense.blocks);
        } else {
            let info = LinkInfoMessage {
                max_creation_order: Some(links.len() as u64),
                creation_order_btree_address: Some(UNDEF_ADDR),
                ..LinkInfoMessage::compact()
            };
            header.add_message(MSG_LINK_INFO, 0, info.encode(&WIDE));
            links.into_iter().for_each(|(_, bytes)| header.add_message(MSG_LINK, 0, bytes));
        }
        Ok(header)
    }

    /// The bytes of `header` with these attributes.
    pub(super) fn object(
        &mut self,
        mut header: ObjectHeader,
        attributes: Vec<AttributeMessage>,
    ) -> Result<Vec<u8>> {
        header.set_attribute_creation_order(ORDER);
        let is_small = |attribute: &AttributeMessage| {
            attribute.name.len() + attribute.data.len() < MAX_MESSAGE_SIZE - 1024
        };
        if attributes.len() <= MOST_COMPACT && attributes.iter().all(is_small) {
            let info = AttributeInfoMessage {
                max_creation_index: Some(attributes.len() as u16),
                creation_order_btree_address: Some(UNDEF_ADDR),
                ..AttributeInfoMessage::compact()
            };
            header.add_message(MSG_ATTR_INFO, MSG_FLAG_DONTSHARE, info.encode(&WIDE));
            for (attribute, order) in attributes.iter().zip(0..) {
                header.add_message_indexed(MSG_ATTRIBUTE, 0, attribute.encode(&WIDE), order);
            }
        } else {
            let ordered = attributes.into_iter().zip(0..=u16::MAX);
            let entries = ordered
                .map(|(it, order)| AttributeEntry::from(it).with_creation_index(Some(order)));
            let entries = Vec::from_iter(entries);
            let dense =
                build_dense_attributes(&entries, &WIDE, ORDER, &mut |len| self.reserve(len))?;
            header.add_message(MSG_ATTR_INFO, MSG_FLAG_DONTSHARE, dense.ainfo.encode(&WIDE));
            self.set_all(dense.blocks);
        }
        Ok(header.encode()?)
    }

    /// Adds a structure, and gives its address.
    pub(super) fn push(&mut self, bytes: &[u8]) -> u64 {
        self.bytes.extend(bytes);
        self.end() - bytes.len() as u64
    }

    /// Ends a block of metadata with the seal and the root group's header, and gives the address of
    /// that. By the seal, a later writer knows that all metadata is in this block.
    pub(super) fn seal(&mut self, root: &[u8]) -> u64 {
        let (seal, root) = (self.reserve(SEAL_SIZE), self.push(root));
        let [start, len] = [self.address, self.bytes.len() as u64].map(u64::to_le_bytes);
        self.set(seal, &[&SEAL[..], &start, &len].concat());
        self.set(root - 4, &checksum_metadata(&self.bytes).to_le_bytes());
        root
    }

    /// The block of a file's metadata, if pinc wrote it and nobody has changed it.
    pub(super) fn find(blocks: &mut Blocks<'_>) -> Result<Option<Range<u64>>> {
        let root = blocks.superblock.root;
        let seal = blocks.exactly(root.saturating_sub(SEAL_SIZE), SEAL_SIZE)?;
        let (start, len) = (number(&seal[4..12]), number(&seal[12..20]));
        let is_inside = start.saturating_add(SEAL_SIZE) <= root && root - start < len;
        if seal[..4] != SEAL || !is_inside || blocks.superblock.check_holds(start, len).is_err() {
            return Ok(None);
        }
        let mut bytes = blocks.exactly(start, len)?;
        bytes[(root - start - 4) as usize..][..4].fill(0);
        Ok((checksum_metadata(&bytes).to_le_bytes() == seal[20..]).then_some(start..start + len))
    }
}
