//! Moves chunks from one file to another as they are stored, so that many processes can compress for
//! one writer.

use pinc_hdf5::{PerAxis, Stored};

use super::Netcdf4;
use crate::dataset::Block;
use crate::error::{Result, ensure, error};
use crate::types::Scalar;
use crate::{DataType, Encoding, memory};

impl Netcdf4 {
    fn kind_of(&self, var: usize) -> Result<(DataType, Encoding, Scalar)> {
        let (own, store) = (&self.header.vars[var], self.store());
        store.view.places[var].check_readable()?;
        let is_chunked =
            matches!(store.view.places[var].dataset.layout, pinc_hdf5::Layout::Chunked(_));
        ensure!(
            is_chunked && own.data_type.is_value(),
            Unsupported,
            "{} has no chunks of numbers",
            own.name
        );
        Ok((own.data_type, self.header.encoding(var), own.fill_value()))
    }

    pub(super) fn export(&self, var: usize) -> Result<Block> {
        ensure!(!self.writable, InvalidArgument, "chunks are copied from a file that is only read");
        let (kind, store) = (self.kind_of(var)?, self.store());
        let (view, grid) = (&store.view, &store.view.places[var].grid);
        let shape =
            Vec::from_iter(self.header.vars[var].dims.iter().map(|&it| self.header.dim_len(it)));
        let counts =
            Vec::from_iter(shape.iter().zip(&grid.chunk).map(|(len, it)| len.div_ceil(*it)));
        let mut chunks = Vec::new();
        for mut index in 0..counts.iter().product::<u64>() {
            let mut place = counts.clone();
            for at in place.iter_mut().rev() {
                (*at, index) = (index % *at, index / *at);
            }
            let found = grid.number(&place).map(|number| view.find(&self.io, var, number));
            let stored = found.transpose()?.flatten().ok_or_else(|| {
                error!(InvalidArgument, "the chunk {place:?} to be copied was never written")
            })?;
            let mut bytes = memory::zeroed(stored.size as usize, "bytes")?;
            self.io.read(&mut bytes, view.superblock.offset(stored.address))?;
            chunks.push((place, stored.skipped, bytes));
        }
        Ok(Block { kind, shape, chunks })
    }

    /// The lengths of the unlimited dimensions with the block, which must cover whole chunks.
    fn lens_with(&self, var: usize, start: &[u64], shape: &[u64]) -> Result<Vec<u64>> {
        let (dims, mut lens) = (Vec::from_iter(self.header.unlimited_dims()), self.lens_after(&[]));
        let chunk = self.store().view.places[var].grid.chunk.clone();
        for (axis, &dim) in self.header.vars[var].dims.iter().enumerate() {
            let (end, len) = (start[axis].saturating_add(shape[axis]), self.header.dim_len(dim));
            let is_whole = start[axis].is_multiple_of(chunk[axis])
                && (end.is_multiple_of(chunk[axis]) || end >= len);
            ensure!(is_whole, InvalidArgument, "the block cuts chunks along axis {axis}");
            match dims.binary_search(&dim) {
                Ok(at) => lens[at] = lens[at].max(end),
                Err(_) => ensure!(end <= len, OutOfBounds, "the block ends at {end}, past {len}"),
            }
        }
        self.check_lens(&lens).map(|()| lens)
    }

    pub(super) fn import(&mut self, var: usize, start: &[u64], block: Block) -> Result<()> {
        self.check_writable()?;
        ensure!(self.world.size() == 1, Unsupported, "chunks are copied to a file of one rank");
        ensure!(
            self.kind_of(var)? == block.kind,
            InvalidArgument,
            "the variables differ in type, chunks, filters or fill value"
        );
        let lens = self.lens_with(var, start, &block.shape)?;
        self.settle(&self.world.clone().begin("copy_chunks"))?;
        let mut store = self.store_mut();
        for (place, skipped, bytes) in block.chunks {
            let grid = &store.view.places[var].grid;
            let axes = place.iter().zip(start).zip(&grid.chunk);
            let place = PerAxis::from_iter(axes.map(|((at, start), chunk)| at + start / chunk));
            let number =
                grid.number(&place).ok_or_else(|| error!(TooLarge, "there are too many chunks"))?;
            let size = bytes.len() as u64;
            let address = store.writer().allocate(size);
            store.view.superblock.end = store.writer().end();
            let written = self.io.write(&bytes, address).and_then(|()| self.io.flush());
            written.inspect_err(|_| store.writer().give_back(address..address + size))?;
            store.forget((var, number));
            store.note_stored((var, number), Stored { address, size, skipped });
        }
        drop(store);
        self.set_lens(&lens);
        Ok(())
    }
}
