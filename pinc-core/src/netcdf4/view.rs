//! One state of a file: where the values of each variable are.

use std::io;

use pinc_hdf5::{
    Catalog, Class, Dataset, Filter, Grid, Layout, Nodes, PerAxis, Source, Stored, Superblock,
};

use super::catalog;
use crate::error::{Result, error};
use crate::format::Header;
use crate::transfer::Io;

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

/// How one variable is stored. One that is not chunked counts as a single chunk.
#[derive(Debug)]
pub(super) struct Place {
    pub(super) dataset: Dataset,
    pub(super) grid: Grid,
    /// Whether its values are moved as those of a classic variable, at its `begin`.
    pub(super) is_direct: bool,
}

impl Place {
    pub(super) fn new(header: &Header, var: usize, mut dataset: Dataset) -> Result<Self> {
        let (dims, name) = (&header.vars[var].dims, &header.vars[var].name);
        let axes = dims.iter().map(|&dim| (header.dim_len(dim), header.dims[dim].len == 0));
        let axes = PerAxis::from_iter(axes);
        let whole = PerAxis::from_iter(dataset.extent.iter().map(|&len| len.max(1)));
        let chunk =
            if let Layout::Chunked(chunks) = &dataset.layout { &chunks.shape } else { &whole };
        let grid = Grid::new(chunk, &axes).map_err(|it| crate::Error::from(it).during(name))?;
        let is_direct = matches!(dataset.layout, Layout::Contiguous(Some(_)))
            && header.vars[var].data_type.is_value()
            && axes.iter().copied().eq(dataset.extent.iter().map(|&len| (len, false)));
        // That of strings points into the metadata, which moves.
        dataset.fill.take_if(|_| dataset.class == Class::String);
        Ok(Self { dataset, grid, is_direct })
    }

    pub(super) fn filters(&self) -> &[Filter] {
        if let Layout::Chunked(chunks) = &self.dataset.layout { &chunks.filters } else { &[] }
    }

    /// The bytes of a chunk's values.
    pub(super) fn chunk_bytes(&self) -> u64 {
        self.dataset.bytes_of(&self.grid.chunk)
    }

    pub(super) fn check_readable(&self) -> Result<()> {
        if let Layout::Unreadable(why) = &self.dataset.layout {
            return Err(error!(Unsupported, "pinc cannot read it: {why}"));
        }
        Ok(self.filters().iter().try_for_each(Filter::check)?)
    }
}

impl View {
    /// Reads a file's metadata. The catalog is given too.
    pub(super) fn read(file: &dyn Source) -> Result<(Self, Header, Catalog)> {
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
