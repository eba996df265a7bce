//! Taking up a file that exists: its chunk indexes, and which of its space is free.

use std::collections::BTreeSet;
use std::ops::Range;

use rust_hdf5::format::global_heap::decode_vlen_reference;

use super::{Image, Space, Tree, Writer};
use crate::blocks::Blocks;
use crate::error::{ensure, error};
use crate::superblock::WIDE;
use crate::{
    Catalog, Chunks, Class, Codec, Dataset, Grid, Layout, Nodes, Result, Source, Stored, Strings,
    Superblock,
};

/// The most places for chunks that are tried one by one, in an index of a newer kind.
const MOST_LOOKUPS: u64 = 1 << 26;

impl Writer {
    /// Reads all chunk indexes. `grids` has one item for each variable. It fails if a commit would
    /// lose something.
    pub fn resume(
        (file, superblock): (&dyn Source, &Superblock),
        catalog: &Catalog,
        grids: &[&Grid],
    ) -> Result<Self> {
        if let Some(obstacle) = &catalog.obstacle {
            return Err(error!(
                Unsupported,
                "pinc can read it but not change it: it has {obstacle}"
            ));
        }
        let (mut used, mut trees, mut heaps) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut blocks = Blocks::new(file, superblock);
        for (var, grid) in catalog.vars.iter().zip(grids) {
            let (dataset, mut tree) = (&var.dataset, Tree::default());
            let len = dataset.bytes_of(&dataset.extent);
            match &dataset.layout {
                Layout::Contiguous(Some(address)) => used.push(*address..address + len),
                Layout::Chunked(chunks) => {
                    chunks.filters.iter().try_for_each(crate::Filter::check)?;
                    tree = match chunks.index.root() {
                        Some(root) => blocks.within("the chunk index", root, |blocks| {
                            Tree::read(blocks, root, grid, &mut used)
                        })?,
                        None => {
                            Tree::of(look_up((file, superblock), dataset, chunks, grid)?, &mut used)
                        }
                    };
                }
                _ => {}
            }
            if dataset.class == Class::String {
                find_heaps(&mut blocks, dataset, &tree, &mut heaps)?;
            }
            trees.push(tree);
        }
        for heap in heaps {
            used.push(blocks.within("the heap", heap, |blocks| Strings::extent(blocks, heap))?);
        }

        // Another writer's metadata lies in the gaps, until the first commit replaces it.
        let metadata = Image::find(&mut blocks)?.unwrap_or_default();
        let (mut space, mut next) = (Space::new(superblock.end), Superblock::SIZE);
        let release = if metadata.is_empty() { Space::retire } else { Space::free };
        used.extend([metadata.clone()]);
        used.retain(|it| !it.is_empty());
        used.sort_unstable_by_key(|it| it.start);
        for Range { start, end } in used.into_iter().chain(Some(superblock.end..superblock.end)) {
            ensure!(next <= start, Damaged, "two of its structures overlap at byte {start}");
            release(&mut space, next..start);
            next = end;
        }
        Ok(Self {
            space,
            trees,
            staged: Default::default(),
            replaced: Vec::new(),
            metadata,
            end: superblock.end,
        })
    }
}

fn look_up(
    file: (&dyn Source, &Superblock),
    dataset: &Dataset,
    chunks: &Chunks,
    grid: &Grid,
) -> Result<Vec<(u64, Stored)>> {
    let axes = Vec::from_iter(dataset.extent.iter().map(|&len| (len, false)));
    let (present, nodes, mut found) = (Grid::new(&chunks.shape, &axes)?, Nodes::default(), vec![]);
    let places = if chunks.index.is_empty() { 0 } else { present.room.iter().product() };
    ensure!(places <= MOST_LOOKUPS, TooLarge, "pinc converts an index of at most 2^26 chunks");
    for coordinates in (0..places).map(|place| present.coordinates(place)) {
        found.extend(grid.number(&coordinates).zip(chunks.find(
            file,
            &nodes,
            dataset,
            &coordinates,
        )?));
    }
    Ok(found)
}

/// Adds the addresses of the collections that a variable's strings are in.
fn find_heaps(
    blocks: &mut Blocks<'_>,
    dataset: &Dataset,
    tree: &Tree,
    heaps: &mut BTreeSet<u64>,
) -> Result<()> {
    let mut note = |values: &[u8]| {
        let references =
            values.chunks_exact(dataset.size).map(|it| decode_vlen_reference(it, &WIDE));
        heaps.extend(references.flatten().map(|it| it.1).filter(|&address| address != 0));
    };
    match &dataset.layout {
        Layout::Compact(values) => note(values),
        Layout::Contiguous(Some(address)) => {
            note(&blocks.exactly(*address, dataset.bytes_of(&dataset.extent))?);
        }
        Layout::Chunked(Chunks { shape, filters, .. }) => {
            let (mut codec, len) = (Codec::default(), dataset.bytes_of(shape) as usize);
            for Stored { address, size, skipped } in tree.chunks() {
                let mut chunk = blocks.exactly(address, size)?;
                codec.decode((filters, skipped), len, &mut chunk)?;
                note(&chunk);
            }
        }
        _ => {}
    }
    Ok(())
}
