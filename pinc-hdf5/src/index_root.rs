//! What a variable's layout message says of its chunk index.

use rust_hdf5::format::messages::data_layout::{ChunkIndexType, DataLayoutMessage};

use crate::{PerAxis, Superblock};

/// Where the chunks of a variable are listed. The default lists none.
#[derive(Clone, Debug, Default)]
pub struct Index {
    pub(crate) address: Option<u64>,
    pub(crate) kind: Kind,
    /// The most chunks along each axis, unless it is unlimited. The arrays count by these.
    pub(crate) counts: PerAxis<Option<u64>>,
    /// Whether chunks that reach past the variable's extent have no filters.
    pub(crate) has_plain_edges: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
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
    pub(crate) fn position(&self, coordinates: &[u64]) -> u64 {
        let axes = || coordinates.iter().zip(&self.counts);
        let slowest = axes().find(|(_, count)| count.is_none()).map_or(0, |(&at, _)| at);
        axes().fold(slowest, |position, (&at, count)| match count {
            Some(count) => position.saturating_mul(*count).saturating_add(at),
            None => position,
        })
    }
}
