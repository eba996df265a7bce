//! The first structure of a file, from which all others are found.

use std::io;

use rust_hdf5::format::btree_v1::BTreeV1Config;
use rust_hdf5::format::superblock::SuperblockV2V3;
use rust_hdf5::format::{FormatContext, UNDEF_ADDR};

use crate::error::ensure;
use crate::{Result, Source};

const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";
/// The sizes of addresses and lengths in the files that pinc writes.
pub(crate) const WIDE: FormatContext = FormatContext { sizeof_addr: 8, sizeof_size: 8 };
/// The most children of a node.
pub(crate) const FANOUT: u16 = 64;

/// One state of a file. Every commit of pinc's changes it.
#[derive(Clone, Debug)]
pub struct Superblock {
    /// Its own offset, which is the length of the user block.
    pub(crate) base: u64,
    /// The offset at which the file's structures end.
    pub end: u64,
    pub(crate) root: u64,
    pub(crate) sizes: FormatContext,
    pub(crate) trees: BTreeV1Config,
    /// What keeps pinc from changing the file.
    pub(crate) obstacle: Option<&'static str>,
    pub(crate) image: Vec<u8>,
}

impl Superblock {
    /// The bytes of one that pinc writes.
    pub(crate) const SIZE: u64 = 48;

    /// Its offset, if this is an HDF5 file: 0, or a power of two from 512.
    pub fn locate(file: &dyn Source) -> io::Result<Option<u64>> {
        let (mut offset, mut start) = (0, [0; 8]);
        while offset < 1 << 62 && file.read(&mut start, offset)? == start.len() {
            if start == SIGNATURE {
                return Ok(Some(offset));
            }
            if offset == 0 && start.starts_with(b"CDF") {
                break;
            }
            offset = (2 * offset).max(512);
        }
        Ok(None)
    }

    pub(crate) fn new(root: u64, end: u64) -> Self {
        let superblock = SuperblockV2V3 {
            // netCDF-Java refuses version 3.
            version: 2,
            sizeof_offsets: WIDE.sizeof_addr,
            sizeof_lengths: WIDE.sizeof_size,
            file_consistency_flags: 0,
            base_address: 0,
            superblock_extension_address: UNDEF_ADDR,
            end_of_file_address: end,
            root_group_object_header_address: root,
        };
        let (trees, image) = (BTreeV1Config::default(), superblock.encode());
        Self { base: 0, end, root, sizes: WIDE, trees, obstacle: None, image }
    }

    /// Whether the file still has this one.
    pub fn is_current(&self, file: &dyn Source) -> Result<bool> {
        let mut found = [0; 128];
        let len = file.read(&mut found[..self.image.len()], self.base)?;
        Ok(found[..len] == self.image)
    }

    /// Its bytes.
    pub fn image(&self) -> &[u8] {
        &self.image
    }

    /// Where an address is in the file.
    pub fn offset(&self, address: u64) -> u64 {
        address.saturating_add(self.base)
    }

    pub(crate) fn check_holds(&self, address: u64, len: u64) -> Result<()> {
        let (offset, end) = (self.offset(address), self.end);
        let fits = offset.saturating_add(len) <= end;
        ensure!(fits, Damaged, "{len} bytes from byte {offset} pass the file's end at {end}");
        Ok(())
    }

    pub(crate) fn address_size(&self) -> usize {
        self.sizes.sizeof_addr.into()
    }

    /// An address from a decoder, unless it is the undefined one.
    pub(crate) fn defined(&self, address: u64) -> Option<u64> {
        (address < u64::MAX >> (64 - 8 * self.address_size())).then_some(address)
    }
}
