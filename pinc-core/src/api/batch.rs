//! Requests that are queued, to run as one.

use super::requests::Requests;
use super::{Sink, Source, VarKey};
use crate::dataset::Dataset;
use crate::selection::Selected;
use crate::{Result, Selection};

/// The queue of [`File::batch`](crate::File::batch). It borrows each buffer until the batch is
/// done. Requests are checked as they are queued.
#[derive(Debug)]
pub struct Batch<'file, 'data> {
    dataset: &'file Dataset,
    queued: Requests<'data>,
}

impl<'file, 'data> Batch<'file, 'data> {
    /// What `queue` asks for, which is nothing if it fails, and how it went.
    pub(super) fn collect<T>(
        dataset: &'file Dataset,
        queue: impl FnOnce(&mut Self) -> Result<T>,
    ) -> (Requests<'data>, Result<T>) {
        let mut batch = Self { dataset, queued: Requests::default() };
        let result = queue(&mut batch).and_then(|value| batch.queued.seal(dataset).map(|()| value));
        (if result.is_ok() { batch.queued } else { Requests::default() }, result)
    }

    /// Queues a write. Where the writes of one rank overlap, the last wins.
    pub fn put(
        &mut self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        data: impl Into<Source<'data>>,
    ) -> Result<()> {
        let dataset = self.dataset;
        let var = var.index(&dataset.header).map_err(dataset.context("writing to"));
        let var = var.inspect_err(|why| dataset.note_refusal(why))?;
        self.queued.put_source(dataset, var, &selection.into(), data.into())
    }

    /// Queues a read. Reads run after all writes of the batch, but can select only the records
    /// that were there before it.
    pub fn get(
        &mut self,
        var: impl VarKey,
        selection: impl Into<Selection>,
        data: impl Into<Sink<'data>>,
    ) -> Result<()> {
        let sink = data.into();
        self.get_into(var, &selection.into(), |_, _| Ok(sink))
    }

    /// Queues a read into a sink that is made for the variable and what is selected of it.
    pub(super) fn get_into(
        &mut self,
        var: impl VarKey,
        selection: &Selection,
        sink: impl FnOnce(usize, &Selected) -> Result<Sink<'data>>,
    ) -> Result<()> {
        let dataset = self.dataset;
        let var = var.index(&dataset.header).map_err(dataset.context("reading from"))?;
        self.queued.get(dataset, var, selection, |selected| sink(var, selected)?.0)
    }
}
