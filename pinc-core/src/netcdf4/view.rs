//! One state of a file: where the values of each variable are.

use std::collections::BTreeMap;
use std::io;

use pinc_hdf5::{Catalog, Layout, Nodes, Pages, Source, Stored, Superblock};

use super::catalog;
use super::place::Place;
use crate::error::{Result, error};
use crate::format::Header;
use crate::transfer::Io;

/// How often a reader starts again because a writer has committed meanwhile.
pub(super) const ATTEMPTS: usize = 1000;

pub(super) type Found = (View, Header, Catalog);

impl Source for Io {
    fn read(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        self.read_some(buffer, offset).map_err(io::Error::other)
    }
}

#[derive(Debug)]
pub(super) struct View {
    /// For a writer, its end includes what is not yet committed.
    pub(super) superblock: Superblock,
    /// By variable.
    pub(super) places: Vec<Place>,
    pub(super) nodes: Nodes,
}

impl View {
    /// Reads a file's metadata. The catalog is given too.
    pub(super) fn read(file: &dyn Source) -> Result<Found> {
        let superblock = Superblock::read(file)?;
        let catalog = Catalog::read(file, &superblock)?;
        let mut header = catalog::to_header(&catalog)?;
        let mut places = Vec::new();
        for (id, var) in catalog.vars.iter().enumerate() {
            places.push(Place::new(&header, id, var.dataset.clone())?);
            if let Layout::Contiguous(Some(address)) = var.dataset.layout {
                header.vars[id].begin = superblock.offset(address);
            }
        }
        Ok((Self { superblock, places, nodes: Nodes::default() }, header, catalog))
    }

    /// Where the last commit has a chunk.
    pub(super) fn find(&self, io: &Io, var: usize, chunk: u64) -> Result<Option<Stored>> {
        let place @ Place { dataset, grid, .. } = &self.places[var];
        Ok(match &dataset.layout {
            Layout::Chunked(chunks) => chunks.find(
                (io, &self.superblock),
                &self.nodes,
                dataset,
                &grid.coordinates(chunk),
            )?,
            &Layout::Contiguous(Some(address)) if chunk == 0 => {
                Some(Stored { address, size: place.chunk_bytes(), skipped: 0 })
            }
            _ => None,
        })
    }
}

/// Reads the metadata, again if a writer has replaced it meanwhile. Also gives its pages.
pub(super) fn read_settled(io: &Io) -> Result<(Found, BTreeMap<u64, Vec<u8>>)> {
    for _ in 0..ATTEMPTS {
        let pages = Pages::new(io, BTreeMap::new());
        let found = View::read(&pages);
        let pages = pages.kept();
        io.invalidate();
        // pinc commits only to files that start with their superblock.
        let start = pages.get(&0).map_or(&[][..], |page| &page[..page.len().min(48)]);
        let mut now = vec![0; start.len()];
        io.read_some(&mut now, 0)?;
        if now == start {
            return found.map(|found| (found, pages));
        }
    }
    Err(error!(Stale, "it is changed faster than it can be read"))
}
