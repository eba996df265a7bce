//! The two kinds of B-tree.

use rust_hdf5::format::btree_v1::{ChunkBTreeV1Node, check_child_level};
use rust_hdf5::format::chunk_index::btree_v2::{Bt2Header, find_record};
use rust_hdf5::format::{BlockReader, FormatError, FormatResult};

use super::Search;
use crate::blocks::{Blocks, number};
use crate::error::ensure;
use crate::{Error, PerAxis, Result, Stored};

/// A node of version 1, for a variable with this many `axes`.
pub(crate) fn read_node(
    blocks: &mut Blocks<'_>,
    address: u64,
    axes: usize,
) -> Result<ChunkBTreeV1Node> {
    let (trees, address_size) = (blocks.superblock.trees, blocks.superblock.address_size());
    let bytes = blocks.some(address, trees.chunk_btree_node_size(address_size, axes) as u64)?;
    let node = ChunkBTreeV1Node::decode(&bytes, address_size, axes, trees.chunk_max_entries())?;
    // These nodes have no checksum.
    let keys = node.keys.iter().take(node.children.len());
    ensure!(keys.is_sorted_by(|a, b| a.offsets < b.offsets), Damaged, "its keys are out of order");
    Ok(node)
}

impl Search<'_, '_> {
    pub(super) fn tree(
        &mut self,
        mut address: u64,
        chunk: &[u64],
        coordinates: &[u64],
    ) -> Result<Option<Stored>> {
        let corner = coordinates.iter().zip(chunk).map(|(at, chunk)| at.saturating_mul(*chunk));
        let (corner, axes, mut level) = (PerAxis::from_iter(corner), chunk.len(), None);
        loop {
            let node = self.nodes.get(address, 4096, || read_node(self.blocks, address, axes))?;
            check_child_level(node.level, level)?;
            let keys = &node.keys[..node.children.len()];
            let after = keys.partition_point(|key| key.offsets[..axes] <= corner[..]);
            let Some(child) = after.checked_sub(1) else { return Ok(None) };
            (address, level) = (node.children[child], node.level.checked_sub(1));
            if level.is_none() {
                let (size, skipped) = (keys[child].chunk_size.into(), keys[child].filter_mask);
                let is_it = keys[child].offsets[..axes] == corner[..];
                return Ok(is_it.then_some(Stored { address, size, skipped }));
            }
        }
    }

    /// A record is an element as in the arrays, and then the chunk's coordinates.
    pub(super) fn new_tree(&mut self, address: u64, coordinates: &[u64]) -> Result<Option<Stored>> {
        let sizes = self.blocks.superblock.sizes;
        let header = self.nodes.get(address, 64, || {
            let bytes = self.blocks.exactly(address, Bt2Header::disk_size(&sizes) as u64)?;
            Ok(Bt2Header::decode(&bytes, &sizes)?)
        })?;
        let element = usize::from(header.record_size).saturating_sub(8 * coordinates.len());
        let found = find_record(&header, &sizes, self, |_, record| {
            let stored = record[element..].chunks(8).map(number);
            Ok::<_, Error>(coordinates.iter().copied().cmp(stored))
        })?;
        found.map_or(Ok(None), |record| self.element(&record[..element]))
    }
}

impl BlockReader for Search<'_, '_> {
    fn read_block(&mut self, address: u64, len: u64) -> FormatResult<Vec<u8>> {
        let block = self.nodes.get(address, len, || Ok(self.blocks.read_block(address, len)?));
        block.map(|it| it.to_vec()).map_err(|error| FormatError::InvalidData(error.message))
    }
}
