//! How one variable is stored.

use pinc_hdf5::{Class, Dataset, Filter, Grid, Layout, PerAxis};

use crate::error::{Result, error};
use crate::format::Header;

/// A variable that is not chunked counts as a single chunk.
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
        // The fill value of strings points into the metadata, which moves.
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
