//! Makes an unlimited dimension shorter, in one commit.

use super::Netcdf4;
use super::access::Work;
use super::chunks::{Task, TaskValues};
use crate::Result;
use crate::selection::Pattern;

impl Netcdf4 {
    /// All ranks give the same length, which is no more than the dimension has. Collective.
    pub(super) fn truncate(&mut self, dim: usize, len: u64) -> Result<()> {
        if len == self.header.dim_len(dim) {
            return Ok(());
        }
        let world = self.world.clone();
        let session = world.begin("truncate");
        let tails = self.tails(dim, len);
        let own = tails.iter().skip(world.rank()).step_by(world.size());
        let tasks = own.map(|(var, indices)| {
            Task::new(&self.header, &self.store(), (*var, indices, &None), TaskValues::Fill)
        });
        self.run(&session, &Vec::from_iter(tasks).into(), &Work::default())?;
        self.store_held(&session)?;

        self.header.set_dim_len(dim, len);
        self.commits.shorten(self.header.records);
        self.store_mut().drop_outside(&self.header);
        self.commit(&session, false)
    }

    /// The values from `len` on in the chunks that stay. They would show again when `dim` grows.
    fn tails(&self, dim: usize, len: u64) -> Vec<(usize, Pattern)> {
        let (header, store, mut tails) = (&self.header, self.store(), Vec::new());
        for (id, (var, place)) in header.vars.iter().zip(&store.view.places).enumerate() {
            for axis in (0..var.dims.len()).filter(|&axis| var.dims[axis] == dim) {
                let end = len.next_multiple_of(place.grid.chunk[axis]).min(header.dim_len(dim));
                let slab = Pattern::of_slab(var.dims.iter().enumerate().map(|(at, &its)| {
                    let whole = header.dim_len(its);
                    (if at == axis { [len, end - len, 1] } else { [0, whole, 1] }, whole)
                }));
                tails.extend((slab.len() > 0).then_some((id, slab)));
            }
        }
        tails
    }
}
