//! Finds a chunk in any of HDF5's six kinds of index. Only the nodes on the way are read.

mod arrays;
mod trees;

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rust_hdf5::format::messages::data_layout::{ChunkIndexType, DataLayoutMessage};

pub(crate) use self::trees::read_node;
use crate::error::ensure;
use crate::source::Blocks;
use crate::{Chunks, Dataset, LARGEST_CHUNK, PerAxis, Result, Source, Stored, Superblock};

/// Where the chunks of a variable are listed. The default lists none.
#[derive(Clone, Debug, Default)]
pub struct Index {
    address: Option<u64>,
    kind: Kind,
    /// The most chunks along each axis, unless it is unlimited. The arrays count by these.
    counts: PerAxis<Option<u64>>,
    /// Whether chunks that reach past the variable's extent have no filters.
    has_plain_edges: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Kind {
    /// A B-tree of version 1, the only kind that pinc writes.
    #[default]
    Tree,
    /// One chunk, with its size and skipped filters if it has filters.
    Single(Option<(u64, u32)>),
    /// All chunks, one after another.
    Implicit,
    FixedArray,
    ExtensibleArray,
    /// A B-tree of version 2.
    NewTree,
}

impl Index {
    /// The kind that pinc writes, with the address of its root.
    pub fn tree(address: Option<u64>) -> Self {
        Self { address, ..Self::default() }
    }

    /// Its address, if it is of the kind that pinc writes.
    pub fn root(&self) -> Option<u64> {
        self.address.filter(|_| self.kind == Kind::Tree)
    }

    /// Whether no chunk was ever written.
    pub fn is_empty(&self) -> bool {
        self.address.is_none()
    }

    pub(crate) fn from_message(
        superblock: &Superblock,
        layout: &DataLayoutMessage,
        chunk: &[u64],
        most: &[Option<u64>],
    ) -> Self {
        let (kind, address) = match layout {
            DataLayoutMessage::ChunkedV4 {
                index_type, index_address, single_chunk_filter, ..
            } => {
                let filtered = single_chunk_filter.as_ref().map(|it| (it.nbytes, it.filter_mask));
                let kind = match index_type {
                    ChunkIndexType::SingleChunk => Kind::Single(filtered),
                    ChunkIndexType::Implicit => Kind::Implicit,
                    ChunkIndexType::FixedArray => Kind::FixedArray,
                    ChunkIndexType::ExtensibleArray => Kind::ExtensibleArray,
                    ChunkIndexType::BTreeV2 => Kind::NewTree,
                };
                (kind, *index_address)
            }
            DataLayoutMessage::ChunkedV3 { b_tree_address, .. } => (Kind::Tree, *b_tree_address),
            _ => return Self::default(),
        };
        let counts = most.iter().zip(chunk).map(|(most, &chunk)| Some((*most)?.div_ceil(chunk)));
        Self {
            address: superblock.defined(address),
            kind,
            counts: counts.collect(),
            has_plain_edges: layout.dont_filter_partial_bound_chunks(),
        }
    }

    /// A chunk's place in an array. The unlimited axis is the slowest, wherever it stands.
    fn position(&self, coordinates: &[u64]) -> u64 {
        let axes = || coordinates.iter().zip(&self.counts);
        let slowest = axes().find(|(_, count)| count.is_none()).map_or(0, |(&at, _)| at);
        axes().fold(slowest, |position, (&at, count)| match count {
            Some(count) => position.saturating_mul(*count).saturating_add(at),
            None => position,
        })
    }
}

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
