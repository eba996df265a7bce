//! The first structure of a file, from which all others are found.

use std::io;

use rust_hdf5::format::btree_v1::BTreeV1Config;
use rust_hdf5::format::messages::superblock_ext::BtreeKMessage;
use rust_hdf5::format::messages::{MSG_BTREE_K, MSG_FILE_SPACE_INFO, MSG_SHARED_MESSAGE_TABLE};
use rust_hdf5::format::superblock::{
    FLAG_SWMR_WRITE, FLAG_WRITE_ACCESS, SuperblockV0V1, SuperblockV2V3, detect_superblock_version,
};
use rust_hdf5::format::{FormatContext, UNDEF_ADDR};

use crate::error::{ensure, error, guarded};
use crate::source::Blocks;
use crate::{Result, Source};

const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";
/// The sizes of addresses and lengths in the files that pinc writes.
pub(crate) const WIDE: FormatContext = FormatContext { sizeof_addr: 8, sizeof_size: 8 };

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

    /// Reads it, and checks that the file is as long as it says.
    pub fn read(file: &dyn Source) -> Result<Self> {
        let base =
            Self::locate(file)?.ok_or_else(|| error!(Damaged, "it has no HDF5 signature"))?;
        let mut image = vec![0; 128];
        let len = file.read(&mut image, base)?;
        image.truncate(len);
        let decoded = guarded(|| Self::decode(base, image));
        let (mut this, extension) = decoded.map_err(|it| it.within("the superblock", base))?;
        let end = this.end;
        ensure!(
            (1..1 << 62).contains(&end) && file.read(&mut [0], end - 1)? == 1,
            Truncated,
            "the file is cut short: its superblock says that it ends at byte {end}"
        );
        if extension != UNDEF_ADDR {
            let mut blocks = Blocks::new(file, &this);
            let read = |blocks: &mut Blocks<'_>| crate::read::messages(blocks, extension);
            for message in blocks.within("the superblock's extension", extension, read)? {
                this.take_in(message.msg_type, &message.data)?;
            }
        }
        let is_wide = (this.sizes.sizeof_addr, this.sizes.sizeof_size) == (8, 8);
        if base != 0 {
            this.obstacle = Some("a user block");
        } else if !is_wide || this.trees.chunk_max_entries() != crate::write::FANOUT {
            this.obstacle = Some("addresses or index nodes of an unusual size");
        }
        Ok(this)
    }

    /// Also gives the address of the extension.
    fn decode(base: u64, mut image: Vec<u8>) -> Result<(Self, u64)> {
        let (mut trees, mut obstacle) = (BTreeV1Config::default(), None);
        let (len, sizes, [origin, end, root, extension]) = if detect_superblock_version(&image)? < 2
        {
            let it = SuperblockV0V1::decode(&image)?;
            (trees.sym_leaf_k, trees.snode_internal_k) = (it.sym_leaf_k, it.btree_internal_k);
            trees.chunk_internal_k = it.indexed_storage_k.unwrap_or(trees.chunk_internal_k);
            let root = it.root_symbol_table_entry.obj_header_addr;
            let addresses = [it.base_address, it.end_of_file_address, root, UNDEF_ADDR];
            (it.encoded_size(), (it.sizeof_offsets, it.sizeof_lengths), addresses)
        } else {
            let it = SuperblockV2V3::decode(&image)?;
            let flags = it.file_consistency_flags & (FLAG_WRITE_ACCESS | FLAG_SWMR_WRITE);
            obstacle = (it.version > 2 && flags != 0).then_some("the mark of an open HDF5 writer");
            let root = it.root_group_object_header_address;
            let addresses =
                [it.base_address, it.end_of_file_address, root, it.superblock_extension_address];
            (it.encoded_size(), (it.sizeof_offsets, it.sizeof_lengths), addresses)
        };
        let (sizeof_addr, sizeof_size) = sizes;
        let fit = [sizeof_addr, sizeof_size].iter().all(|size| [2, 4, 8].contains(size));
        ensure!(fit, Unsupported, "pinc reads addresses and lengths of 2, 4 and 8 bytes");
        image.truncate(len);
        // A user block may have been put in front later.
        let end = end.saturating_sub(origin).saturating_add(base);
        let sizes = FormatContext { sizeof_addr, sizeof_size };
        Ok((Self { base, end, root, sizes, trees, obstacle, image }, extension))
    }

    fn take_in(&mut self, message: u16, data: &[u8]) -> Result<()> {
        match message {
            MSG_BTREE_K => {
                let BtreeKMessage { chunk_internal_k, snode_internal_k, sym_leaf_k } =
                    BtreeKMessage::decode(data)?;
                self.trees = BTreeV1Config { chunk_internal_k, snode_internal_k, sym_leaf_k };
            }
            MSG_SHARED_MESSAGE_TABLE => self.obstacle = Some("a table of shared messages"),
            MSG_FILE_SPACE_INFO => self.obstacle = Some("a strategy for its file space"),
            _ => {}
        }
        Ok(())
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
