//! A chunk index in memory: a B-tree of version 1, whose changed nodes get new addresses.
//!
//! The nodes have no pointers to their siblings, which would make every change spread sideways.

use std::ops::Range;

use rust_hdf5::format::UNDEF_ADDR;
use rust_hdf5::format::btree_v1::{BTreeV1Config, ChunkBTreeV1Node, ChunkKey, check_child_level};

use super::space::Space;
use crate::blocks::Blocks;
use crate::error::{ensure, error};
use crate::index::read_node;
use crate::superblock::FANOUT;
use crate::{Grid, Result, Stored};

#[derive(Debug, Default)]
pub(super) struct Tree {
    root: Node,
}

#[derive(Debug, Default)]
struct Node {
    level: u8,
    /// Each with the number of its first chunk.
    children: Vec<(u64, Child)>,
    /// Where it is in the file, unless it has changed since.
    stored: Option<Range<u64>>,
}

#[derive(Debug)]
enum Child {
    Chunk(Stored),
    Node(Box<Node>),
}

fn node_size(axes: usize) -> usize {
    BTreeV1Config::default().chunk_btree_node_size(8, axes)
}

impl Tree {
    pub(super) fn insert(&mut self, chunk: u64, stored: Stored, space: &mut Space) {
        if let Some(right) = self.root.insert(chunk, stored, space) {
            let left = std::mem::take(&mut self.root);
            self.root.level = left.level + 1;
            self.root.children = vec![left.into_child(), right.into_child()];
        }
    }

    /// Adds the changed nodes to `blocks`, and gives the root's address.
    pub(super) fn store(
        &mut self,
        (grid, value_size): (&Grid, usize),
        space: &mut Space,
        blocks: &mut Vec<(u64, Vec<u8>)>,
    ) -> Result<Option<u64>> {
        let Some(last) = self.root.last() else { return Ok(None) };
        let dims = Vec::from_iter(grid.chunk.iter().copied().chain([value_size as u64]));
        let bound = ChunkKey::right_bound(&grid.coordinates(last), &dims);
        Storing { grid, dims, space, blocks }.store(&mut self.root, &bound).map(Some)
    }

    /// Reads a whole tree. It gives the addresses of the nodes that it keeps to `used`. Those of
    /// other writers point to their siblings, and the tree is then built anew.
    pub(super) fn read(
        blocks: &mut Blocks<'_>,
        root: u64,
        grid: &Grid,
        used: &mut Vec<Range<u64>>,
    ) -> Result<Self> {
        let mut reading = Reading { blocks, grid, chunks: vec![], nodes: vec![], is_plain: true };
        let root = reading.read(root, None)?;
        let Reading { chunks, nodes, is_plain, .. } = reading;
        ensure!(chunks.is_sorted_by(|a, b| a.0 < b.0), Damaged, "its keys are out of order");
        if is_plain {
            used.extend(chunks.iter().map(|(_, it)| it.address..it.address + it.size).chain(nodes));
            return Ok(Self { root });
        }
        Ok(Self::of(chunks, used))
    }

    /// A tree of these chunks, whose addresses it gives to `used`.
    pub(super) fn of(chunks: Vec<(u64, Stored)>, used: &mut Vec<Range<u64>>) -> Self {
        let (mut tree, mut unused) = (Self::default(), Space::new(0));
        for (chunk, stored) in chunks {
            used.push(stored.address..stored.address + stored.size);
            tree.insert(chunk, stored, &mut unused);
        }
        tree
    }

    /// Builds the tree anew, unless all its chunks are `kept`.
    pub(super) fn retain(&mut self, kept: impl Fn(u64) -> bool, space: &mut Space) {
        let (mut stay, go): (Vec<_>, Vec<_>) = self.numbered().partition(|it| kept(it.0));
        if go.is_empty() {
            return;
        }
        go.iter().for_each(|(_, it)| space.retire(it.address..it.address + it.size));
        self.nodes().filter_map(|node| node.stored.clone()).for_each(|old| space.retire(old));
        stay.sort_unstable_by_key(|(chunk, _)| *chunk);
        *self = Self::of(stay, &mut Vec::new());
    }

    pub(super) fn chunks(&self) -> Vec<Stored> {
        self.numbered().map(|(_, stored)| stored).collect()
    }

    fn numbered(&self) -> impl Iterator<Item = (u64, Stored)> {
        self.nodes().flat_map(|node| &node.children).filter_map(|(number, child)| match child {
            Child::Chunk(stored) => Some((*number, *stored)),
            Child::Node(_) => None,
        })
    }

    fn nodes(&self) -> impl Iterator<Item = &Node> {
        let mut waiting = vec![&self.root];
        std::iter::from_fn(move || {
            let node = waiting.pop()?;
            waiting.extend(node.children.iter().filter_map(|(_, child)| match child {
                Child::Chunk(_) => None,
                Child::Node(node) => Some(&**node),
            }));
            Some(node)
        })
    }
}

impl Node {
    fn into_child(self) -> (u64, Child) {
        (self.children.first().map_or(0, |first| first.0), Child::Node(Box::new(self)))
    }

    fn last(&self) -> Option<u64> {
        match self.children.last()? {
            (chunk, Child::Chunk(_)) => Some(*chunk),
            (_, Child::Node(node)) => node.last(),
        }
    }

    /// Gives a new right sibling if this node has become too large.
    fn insert(&mut self, chunk: u64, stored: Stored, space: &mut Space) -> Option<Self> {
        self.stored.take().into_iter().for_each(|old| space.retire(old));
        let after = self.children.partition_point(|child| child.0 <= chunk);
        let (at, new) = match self.children.get_mut(after.saturating_sub(1)) {
            Some((first, Child::Node(node))) => {
                *first = chunk.min(*first);
                (after.max(1), node.insert(chunk, stored, space)?.into_child())
            }
            Some((number, Child::Chunk(old))) if *number == chunk => {
                space.retire(old.address..old.address + old.size);
                *old = stored;
                return None;
            }
            _ => (after, (chunk, Child::Chunk(stored))),
        };
        self.children.insert(at, new);
        // A variable that grows at its end leaves full nodes behind.
        let (full, level) = (usize::from(FANOUT), self.level);
        let cut =
            (self.children.len() > full).then_some(if at == full { full } else { full / 2 })?;
        Some(Self { level, children: self.children.split_off(cut), stored: None })
    }
}

struct Storing<'a> {
    grid: &'a Grid,
    /// The shape of a chunk, and then the bytes of a value.
    dims: Vec<u64>,
    space: &'a mut Space,
    blocks: &'a mut Vec<(u64, Vec<u8>)>,
}

impl Storing<'_> {
    /// libhdf5 needs each node's closing key to be the next node's first: the `bound`.
    fn store(&mut self, node: &mut Node, bound: &ChunkKey) -> Result<u64> {
        if let Some(stored) = &node.stored {
            return Ok(stored.start);
        }
        let key = |(chunk, child): &(u64, Child)| {
            let (size, skipped) = match child {
                Child::Chunk(stored) => (stored.size as u32, stored.skipped),
                Child::Node(_) => (0, 0),
            };
            ChunkKey::for_chunk(&self.grid.coordinates(*chunk), &self.dims, size, skipped)
        };
        let keys = Vec::from_iter(node.children.iter().map(key).chain([bound.clone()]));
        let children =
            node.children.iter_mut().zip(&keys[1..]).map(|(child, bound)| match &mut child.1 {
                Child::Chunk(stored) => Ok(stored.address),
                Child::Node(node) => self.store(node, bound),
            });
        let children = children.collect::<Result<Vec<u64>>>()?;
        let encoded = ChunkBTreeV1Node {
            level: node.level,
            entries_used: children.len() as u16,
            left_sibling: UNDEF_ADDR,
            right_sibling: UNDEF_ADDR,
            keys,
            children,
        };
        let bytes = encoded.encode(node_size(self.grid.chunk.len()), 8)?;
        let address = self.space.allocate(bytes.len() as u64);
        node.stored = Some(address..address + bytes.len() as u64);
        self.blocks.push((address, bytes));
        Ok(address)
    }
}

struct Reading<'a, 'b> {
    blocks: &'a mut Blocks<'b>,
    grid: &'a Grid,
    chunks: Vec<(u64, Stored)>,
    nodes: Vec<Range<u64>>,
    /// Whether all nodes are as pinc writes them.
    is_plain: bool,
}

impl Reading<'_, '_> {
    fn read(&mut self, address: u64, level: Option<u8>) -> Result<Node> {
        let axes = self.grid.chunk.len();
        let node = read_node(self.blocks, address, axes)?;
        check_child_level(node.level, level)?;
        let stored = address..address + node_size(axes) as u64;
        self.nodes.push(stored.clone());
        self.is_plain &= node.left_sibling & node.right_sibling == UNDEF_ADDR;
        self.is_plain &= !node.children.is_empty();
        let mut children = Vec::new();
        for (key, &address) in node.keys.iter().zip(&node.children) {
            let corner = key.offsets.iter().zip(&self.grid.chunk);
            let number = self.grid.number(&Vec::from_iter(corner.map(|(at, chunk)| at / chunk)));
            let number =
                number.ok_or_else(|| error!(Damaged, "a chunk lies outside its variable"))?;
            children.push(if let Some(below) = node.level.checked_sub(1) {
                let child = self.read(address, Some(below))?.into_child();
                self.is_plain &= child.0 == number;
                child
            } else {
                let (size, skipped) = (key.chunk_size.into(), key.filter_mask);
                self.blocks.superblock.check_holds(address, size)?;
                self.chunks.push((number, Stored { address, size, skipped }));
                (number, Child::Chunk(Stored { address, size, skipped }))
            });
        }
        Ok(Node { level: node.level, children, stored: Some(stored) })
    }
}
