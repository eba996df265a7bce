//! The fixed and the extensible array. Their blocks and pages end in a checksum, and one element is
//! picked out of each without decoding the others.

use std::sync::Arc;

use rust_hdf5::format::chunk_index::extensible_array::{
    EaChunkLoc, EaDblkPath, EaGeometry, EaLoc, ExtensibleArrayHeader,
};
use rust_hdf5::format::chunk_index::fixed_array::FixedArrayHeader;

use super::Search;
use crate::blocks::{address, number};
use crate::error::{ensure, error};
use crate::{Result, Stored};

const CHECKSUM: u64 = 4;

struct Block(Vec<u8>);

impl Block {
    fn field(&self, offset: u64, len: u64) -> Result<&[u8]> {
        let field = self.0.get(offset as usize..).and_then(|rest| rest.get(..len as usize));
        field.ok_or_else(|| error!(Damaged, "a block of it ends too early"))
    }

    /// Whether the page with this number was ever written, by the bitmap at `offset`.
    fn has_page(&self, offset: u64, page: u64) -> Result<bool> {
        Ok(self.field(offset + page / 8, 1)?[0] & 0x80 >> (page % 8) != 0)
    }
}

impl Search<'_, '_> {
    /// `len` does not count the checksum.
    fn block(&mut self, address: u64, len: u64) -> Result<Arc<Block>> {
        let read = || self.blocks.checked(address, len.saturating_add(CHECKSUM)).map(Block);
        self.nodes.get(address, len, read)
    }

    /// The bytes of a block's signature, version, class and the address of its header.
    fn prefix(&self) -> u64 {
        6 + self.blocks.superblock.address_size() as u64
    }

    /// An address; for a variable with filters, then a size and the filters that were skipped.
    pub(super) fn element(&self, bytes: &[u8]) -> Result<Option<Stored>> {
        let width = self.blocks.superblock.address_size();
        let is_sound = bytes.len() == width || (width + 5..=width + 12).contains(&bytes.len());
        ensure!(is_sound, Damaged, "its elements have {} bytes", bytes.len());
        let (size, skipped) = match bytes[width..].split_last_chunk() {
            Some((size, skipped)) => (number(size), u32::from_le_bytes(*skipped)),
            None => (self.plain, 0),
        };
        Ok(address(&bytes[..width]).map(|address| Stored { address, size, skipped }))
    }

    /// The element with this `index` in the pages from `first`, of `total` elements in all.
    fn in_pages(
        &mut self,
        first: u64,
        [size, per_page, total]: [u64; 3],
        index: u64,
    ) -> Result<Option<Stored>> {
        let page = index / per_page;
        let address = first.saturating_add(page.saturating_mul(per_page * size + CHECKSUM));
        let block = self.block(address, per_page.min(total - page * per_page) * size)?;
        self.element(block.field(index % per_page * size, size)?)
    }

    pub(super) fn fixed_array(&mut self, address: u64, index: u64) -> Result<Option<Stored>> {
        let (superblock, prefix) = (self.blocks.superblock, self.prefix());
        let header = self.nodes.get(address, 64, || {
            let len = FixedArrayHeader::disk_size(&superblock.sizes) as u64;
            Ok(FixedArrayHeader::decode(&self.blocks.exactly(address, len)?, &superblock.sizes)?)
        })?;
        let (size, total) = (u64::from(header.element_size), header.num_elmts);
        let data = superblock.defined(header.data_blk_addr).filter(|_| index < total);
        let Some(data) = data else { return Ok(None) };
        if !header.is_paged() {
            let block = self.block(data, prefix.saturating_add(total.saturating_mul(size)))?;
            return self.element(block.field(prefix + index * size, size)?);
        }
        let (len, per_page) = (prefix + header.npages().div_ceil(8), header.dblk_page_nelmts());
        if !self.block(data, len)?.has_page(prefix, index / per_page)? {
            return Ok(None);
        }
        self.in_pages(data + len + CHECKSUM, [size, per_page, total], index)
    }

    pub(super) fn extensible_array(&mut self, at: u64, index: u64) -> Result<Option<Stored>> {
        let (superblock, prefix) = (self.blocks.superblock, self.prefix());
        let (sizes, width) = (superblock.sizes, superblock.address_size() as u64);
        let array = self.nodes.get(at, 1024, || {
            let bytes = self.blocks.exactly(at, ExtensibleArrayHeader::disk_size(&sizes) as u64)?;
            let header = ExtensibleArrayHeader::decode(&bytes, &sizes)?;
            let geometry = EaGeometry::new(
                header.idx_blk_elmts,
                header.data_blk_min_elmts,
                header.sup_blk_min_data_ptrs,
                header.max_nelmts_bits,
                header.max_dblk_page_nelmts_bits,
            )?;
            Ok((header, geometry))
        })?;
        let (header, geometry) = &*array;
        let top = superblock.defined(header.idx_blk_addr).filter(|_| index < header.max_idx_set);
        let Some(top) = top else { return Ok(None) };

        // The index block has some elements, then addresses of data blocks and of super blocks.
        let size = u64::from(header.raw_elmt_size);
        let data_blocks = prefix + geometry.idx_blk_elmts() * size;
        let super_blocks = data_blocks + geometry.ndblk_addrs() as u64 * width;
        let top = self.block(top, super_blocks + geometry.nsblk_addrs() as u64 * width)?;
        let pointer = |block: &Block, list: u64, item: usize| {
            block.field(list + item as u64 * width, width).map(address)
        };
        let EaChunkLoc { sblk_idx, dblk_nelmts, offset_in_dblk, paged, path, .. } = match geometry
            .locate(
            index,
        )? {
            EaLoc::Index { .. } => return self.element(top.field(prefix + index * size, size)?),
            EaLoc::Dblk(place) => place,
        };
        let (bits, per_page) = (header.max_nelmts_bits, geometry.dblk_page_nelmts());
        let prefix = geometry.dblk_prefix_size(sizes.sizeof_addr, bits) - CHECKSUM;
        let data = match path {
            EaDblkPath::Direct { idx } => pointer(&top, data_blocks, idx)?,
            EaDblkPath::ViaSblk { sblk_off, local_dblk, .. } => {
                let Some(address) = pointer(&top, super_blocks, sblk_off)? else { return Ok(None) };
                let len = geometry.sblk_size(sblk_idx, sizes.sizeof_addr, bits) - CHECKSUM;
                let block = self.block(address, len)?;
                let page =
                    local_dblk as u64 * geometry.npages(sblk_idx) + offset_in_dblk / per_page;
                if paged && !block.has_page(prefix, page)? {
                    return Ok(None);
                }
                pointer(&block, prefix + geometry.sblk_page_init_len(sblk_idx), local_dblk)?
            }
        };
        let Some(data) = data else { return Ok(None) };
        if paged {
            let first = data.saturating_add(prefix + CHECKSUM);
            return self.in_pages(first, [size, per_page, dblk_nelmts], offset_in_dblk);
        }
        let block = self.block(data, prefix + dblk_nelmts * size)?;
        self.element(block.field(prefix + offset_in_dblk * size, size)?)
    }
}
