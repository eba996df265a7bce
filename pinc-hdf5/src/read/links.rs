//! The members of a group, in any of HDF5's three ways to store them.

use rust_hdf5::format::btree_v1::{BTreeV1Node, check_child_level};
use rust_hdf5::format::dense_link::read_dense_links;
use rust_hdf5::format::local_heap::{
    LocalHeapHeader, local_heap_get_bytes, local_heap_header_size,
};
use rust_hdf5::format::messages::link::{LinkMessage, LinkTarget};
use rust_hdf5::format::messages::link_info::LinkInfoMessage;
use rust_hdf5::format::messages::{MSG_LINK, MSG_LINK_INFO, MSG_SYMBOL_TABLE};
use rust_hdf5::format::object_header::ObjectHeaderMessage as Message;
use rust_hdf5::format::symbol_table::SymbolTableNode;

use crate::Result;
use crate::blocks::{Blocks, number, take};
use crate::error::ensure;
use crate::messages::find;

/// Names and addresses, in the order of their creation if that is known, or else by name. `None` if
/// the object is no group.
pub(super) fn read(
    blocks: &mut Blocks<'_>,
    messages: &[Message],
    obstacle: &mut Option<String>,
) -> Result<Option<Vec<(String, u64)>>> {
    let (sizes, mut links) = (blocks.superblock.sizes, Vec::new());
    if let Some(info) = find(messages, MSG_LINK_INFO) {
        let info = LinkInfoMessage::decode(&info.data, &sizes)?.0;
        if info.is_dense() {
            links = read_dense_links(&info, &sizes, blocks)?.whole()?;
        }
        for message in messages.iter().filter(|it| it.msg_type == MSG_LINK) {
            links.push(LinkMessage::decode(&message.data, &sizes)?.0);
        }
    } else if let Some(table) = find(messages, MSG_SYMBOL_TABLE) {
        let (mut data, (address, length)) = (&table.data[..], widths(blocks));
        let (tree, heap) = (number(take(&mut data, address)?), number(take(&mut data, address)?));
        let heap = blocks.exactly(heap, local_heap_header_size(address, length) as u64)?;
        let heap = LocalHeapHeader::decode(&heap, address, length)?;
        let names = blocks.exactly(heap.data_addr, heap.data_size)?;
        read_symbols(blocks, tree, None, &names, &mut links)?;
    } else {
        return Ok(None);
    }
    // Its bytes are lost in reading, so writing it again would rename it.
    if let Some(link) = links.iter().find(|it| it.name.contains(char::REPLACEMENT_CHARACTER)) {
        *obstacle = Some(format!("the name `{}`, which is not UTF-8", link.name));
    }
    links.sort_by(|a, b| (a.creation_order, &a.name).cmp(&(b.creation_order, &b.name)));
    let hard = links.into_iter().filter_map(|LinkMessage { name, target, .. }| match target {
        LinkTarget::Hard { address } if blocks.superblock.defined(address).is_some() => {
            Some((name, address))
        }
        _ => {
            *obstacle = Some(format!("the symbolic link `{name}`"));
            None
        }
    });
    Ok(Some(hard.collect()))
}

fn widths(blocks: &Blocks<'_>) -> (usize, usize) {
    (blocks.superblock.address_size(), blocks.superblock.sizes.sizeof_size.into())
}

fn read_symbols(
    blocks: &mut Blocks<'_>,
    node: u64,
    level: Option<u8>,
    names: &[u8],
    links: &mut Vec<LinkMessage>,
) -> Result<()> {
    let (trees, (address, length)) = (blocks.superblock.trees, widths(blocks));
    let bytes = blocks.some(node, trees.snode_btree_node_size(address, length) as u64)?;
    let node = BTreeV1Node::decode(&bytes, address, length, trees.snode_max_entries())?;
    check_child_level(node.level, level)?;
    for child in node.children {
        if let Some(below) = node.level.checked_sub(1) {
            read_symbols(blocks, child, Some(below), names, links)?;
            continue;
        }
        let bytes = blocks.some(child, trees.symbol_table_node_size(address, length) as u64)?;
        let leaf = SymbolTableNode::decode(&bytes, address, length, trees.sym_leaf_max_entries())?;
        for entry in leaf.entries {
            let name = local_heap_get_bytes(names, entry.name_offset)?;
            ensure!(!name.is_empty(), Damaged, "a member of a group has no name");
            blocks.spend(name.len() as u64)?;
            links.push(LinkMessage::hard(&String::from_utf8_lossy(name), entry.obj_header_addr));
        }
    }
    Ok(())
}
