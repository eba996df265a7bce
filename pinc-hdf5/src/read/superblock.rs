//! Reads a superblock of any version, with its extension.

use rust_hdf5::format::btree_v1::BTreeV1Config;
use rust_hdf5::format::messages::superblock_ext::BtreeKMessage;
use rust_hdf5::format::messages::{MSG_BTREE_K, MSG_FILE_SPACE_INFO, MSG_SHARED_MESSAGE_TABLE};
use rust_hdf5::format::superblock::{
    FLAG_SWMR_WRITE, FLAG_WRITE_ACCESS, SuperblockV0V1, SuperblockV2V3, detect_superblock_version,
};
use rust_hdf5::format::{FormatContext, UNDEF_ADDR};

use crate::blocks::Blocks;
use crate::error::{ensure, error, guarded};
use crate::messages::messages;
use crate::superblock::FANOUT;
use crate::{Result, Source, Superblock};

impl Superblock {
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
            let read = |blocks: &mut Blocks<'_>| messages(blocks, extension);
            for message in blocks.within("the superblock's extension", extension, read)? {
                this.take_in(message.msg_type, &message.data)?;
            }
        }
        let is_wide = (this.sizes.sizeof_addr, this.sizes.sizeof_size) == (8, 8);
        if base != 0 {
            this.obstacle = Some("a user block");
        } else if !is_wide || this.trees.chunk_max_entries() != FANOUT {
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
}
