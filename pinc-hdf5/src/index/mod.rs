//! Finds a chunk in any of HDF5's six kinds of index. Only the nodes on the way are read.

mod arrays;
mod trees;

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

pub(crate) use self::trees::read_node;
use crate::blocks::Blocks;
use crate::error::ensure;
use crate::index_root::Kind;
use crate::{Chunks, Dataset, LARGEST_CHUNK, Result, Source, Stored, Superblock};

type Node = Arc<dyn Any + Send + Sync>;

/// The nodes that were read last. It holds a few MiB, and a thread never waits for it.
#[derive(Debug, Default)]
pub struct Nodes(Mutex<(HashMap<u64, Node>, u64)>);

impl Nodes {
    const CAPACITY: u64 = 4 << 20;

    /// The node at `address`, whose `len` bytes `read` decodes unless it is here.
    fn get<T: Any + Send + Sync>(
        &self,
        address: u64,
        len: u64,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let kept = self.0.try_lock().ok().and_then(|kept| kept.0.get(&address).cloned());
        if let Some(Ok(node)) = kept.map(Arc::downcast) {
            return Ok(node);
        }
        let node = Arc::new(read()?);
        if let Ok(mut kept) = self.0.try_lock() {
            if kept.1 > Self::CAPACITY {
                *kept = Default::default();
            }
            kept.1 += len;
            kept.0.insert(address, node.clone());
        }
        Ok(node)
    }
}

/// One lookup.
struct Search<'a, 'b> {
    blocks: &'a mut Blocks<'b>,
    nodes: &'a Nodes,
    /// The bytes of a chunk with no filters.
    plain: u64,
}

impl Chunks {
    /// The chunk of `dataset` with these coordinates, if it was ever written.
    pub fn find(
        &self,
        (file, superblock): (&dyn Source, &Superblock),
        nodes: &Nodes,
        dataset: &Dataset,
        coordinates: &[u64],
    ) -> Result<Option<Stored>> {
        let (index, plain) = (&self.index, dataset.bytes_of(&self.shape));
        let Some(address) = index.address else { return Ok(None) };
        Blocks::new(file, superblock).within("the chunk index", address, |blocks| {
            let (mut search, position) =
                (Search { blocks, nodes, plain }, index.position(coordinates));
            let found = match index.kind {
                Kind::Tree => search.tree(address, &self.shape, coordinates)?,
                Kind::Single(filtered) => {
                    let (size, skipped) = filtered.unwrap_or((plain, 0));
                    (position == 0).then_some(Stored { address, size, skipped })
                }
                Kind::Implicit => {
                    let address = address.saturating_add(position.saturating_mul(plain));
                    Some(Stored { address, size: plain, skipped: 0 })
                }
                Kind::FixedArray => search.fixed_array(address, position)?,
                Kind::ExtensibleArray => search.extensible_array(address, position)?,
                Kind::NewTree => search.new_tree(address, coordinates)?,
            };
            let Some(mut stored) = found else { return Ok(None) };
            superblock.check_holds(stored.address, stored.size)?;
            ensure!(stored.size <= LARGEST_CHUNK, TooLarge, "a chunk has 4 GiB or more");
            let mut axes = coordinates.iter().zip(&self.shape).zip(&dataset.extent);
            if index.has_plain_edges && axes.any(|((&at, &chunk), &len)| at >= len / chunk) {
                stored.skipped = u32::MAX;
            }
            Ok(Some(stored))
        })
    }
}
