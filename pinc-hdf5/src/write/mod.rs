//! Changing a file so that it is valid at every moment.
//!
//! Nothing that the live superblock leads to is ever written over. New chunks, the index nodes
//! above them and all metadata go to free space, and a new superblock makes them live at once. Only
//! then is the space of what they replace free.

mod describe;
mod heap;
mod image;
mod resume;
mod space;
mod tree;

use std::collections::BTreeMap;
use std::ops::Range;

use self::describe::describe;
use self::heap::Heap;
pub use self::heap::REFERENCE_SIZE;
use self::image::Image;
use self::space::Space;

use self::tree::Tree;
use crate::{Catalog, Grid, Index, Layout, Result, Stored, Superblock};

/// What one process knows of the space and the chunk indexes of the file that is being written.
#[derive(Debug)]
pub struct Writer {
    space: Space,
    /// By variable.
    trees: Vec<Tree>,
    /// The chunks that have been written since the last commit, by variable and number.
    staged: BTreeMap<(usize, u64), Stored>,
    replaced: Vec<Range<u64>>,
    /// The block of the live metadata, if pinc wrote it.
    metadata: Range<u64>,
    /// The end that the live superblock gives.
    end: u64,
}

/// What makes a new state of a file live.
#[derive(Debug)]
pub struct Commit {
    /// Addresses and bytes to write first.
    pub blocks: Vec<(u64, Vec<u8>)>,
    /// To write last, once the file is as long as it says.
    pub superblock: Superblock,
}

impl Writer {
    /// A writer for an empty file.
    pub fn create() -> Self {
        let end = Superblock::SIZE;
        Self {
            space: Space::new(end),
            trees: Vec::new(),
            staged: BTreeMap::new(),
            replaced: Vec::new(),
            metadata: 0..0,
            end,
        }
    }

    /// Space for a chunk.
    pub fn allocate(&mut self, len: u64) -> u64 {
        self.space.allocate(len)
    }

    /// Space at the end of the file, which reads as zeros.
    pub fn allocate_zeros(&mut self, len: u64) -> u64 {
        self.space.extend(len)
    }

    /// Where the space that was given out ends.
    pub fn end(&self) -> u64 {
        self.space.end()
    }

    /// Gives back space that was allocated since the last commit.
    pub fn give_back(&mut self, addresses: Range<u64>) {
        self.space.free(addresses);
        self.space.trim(self.end);
    }

    /// Lists a chunk of `var` by its number in the [`Grid`], from the next commit on. A variable
    /// that is not chunked can be replaced as a whole, as its chunk 0.
    pub fn stage(&mut self, var: usize, chunk: u64, stored: Stored) {
        if let Some(old) = self.staged.insert((var, chunk), stored) {
            self.replaced.push(old.address..old.address + old.size);
        }
    }

    /// Lists only the chunks that are `kept`, by variable and number, from the next commit on.
    pub fn retain(&mut self, kept: impl Fn(usize, u64) -> bool) {
        self.staged.retain(|&(var, chunk), stored| {
            let is_kept = kept(var, chunk);
            self.replaced
                .extend((!is_kept).then_some(stored.address..stored.address + stored.size));
            is_kept
        });
        for (var, tree) in self.trees.iter_mut().enumerate() {
            tree.retain(|chunk| kept(var, chunk), &mut self.space);
        }
    }

    /// Frees the space of the staged chunks that were staged again. It is a step of its own, so that
    /// addresses do not depend on how a caller divides its work.
    pub fn recycle(&mut self) {
        self.replaced.drain(..).for_each(|addresses| self.space.free(addresses));
    }

    /// Finds space for `texts`. Gives the address and the bytes to write, and the stored values.
    pub fn place_strings(&mut self, texts: &[&[u8]]) -> Result<(u64, Vec<u8>, Vec<u8>)> {
        let mut values = Vec::new();
        let image = Image::place(&mut self.space, |image| {
            let mut heap = Heap::default();
            let references = texts.iter().map(|text| heap.add(image, text.to_vec(), text.len()));
            values = references.collect::<Result<Vec<_>>>()?.concat();
            heap.finish(image);
            Ok(())
        })?;
        Ok((image.address, image.bytes, values))
    }

    /// Describes the file as `catalog` has it, and sets the catalog's layouts. `grids` has one item
    /// for each variable. If the result's blocks are not written now, they must be with the next.
    pub fn prepare(&mut self, catalog: &mut Catalog, grids: &[&Grid]) -> Result<Commit> {
        let mut blocks = Vec::new();
        self.recycle();
        self.trees.resize_with(catalog.vars.len(), Tree::default);
        for ((var, chunk), stored) in std::mem::take(&mut self.staged) {
            let layout = &mut catalog.vars[var].dataset.layout;
            if let Layout::Chunked(_) = layout {
                self.trees[var].insert(chunk, stored, &mut self.space);
            } else if let Layout::Contiguous(Some(old)) =
                std::mem::replace(layout, Layout::Contiguous(Some(stored.address)))
            {
                self.space.retire(old..old + stored.size);
            }
        }
        for ((var, tree), grid) in catalog.vars.iter_mut().zip(&mut self.trees).zip(grids) {
            let size = var.dataset.size;
            if let Layout::Chunked(chunks) = &mut var.dataset.layout {
                chunks.index =
                    Index::tree(tree.store((grid, size), &mut self.space, &mut blocks)?);
            }
        }
        let mut known = describe::Addresses::new(catalog);
        let image = Image::place(&mut self.space, |image| describe(catalog, image, &mut known))?;
        let block = image.address..image.address + image.bytes.len() as u64;
        self.space.retire(std::mem::replace(&mut self.metadata, block));
        blocks.push((image.address, image.bytes));
        // A reader tells one state from another by the superblock, so no two have the same end.
        if self.space.end() == self.end {
            let spare = self.space.extend(1);
            self.space.free(spare..spare + 1);
        }
        self.end = self.space.end();
        Ok(Commit { blocks, superblock: Superblock::new(known.root, self.end) })
    }

    /// The last [`Commit`] is live, and durable if any was before.
    pub fn committed(&mut self) {
        self.space.free_retired();
    }
}
