//! Moves the values of chunked variables.
//!
//! Each rank splits its [`Task`]s into [`Parts`], one for each chunk that they touch. In a collective
//! call a [`Plan`](plan::Plan) gives each chunk one owner, which reads and inflates it once, or
//! assembles and compresses it once.

mod assemble;
mod cache;
mod load;
mod messages;
mod parts;
mod plan;
mod read;
mod store;
mod task;
mod write;

pub(super) use self::load::examine_chunks;
pub(super) use self::messages::alltoall_sparse;
pub(super) use self::parts::Parts;
pub(super) use self::store::Store;
pub(super) use self::task::{Task, TaskValues};
pub(super) use self::write::Reason;
use crate::dataset::Model;
use crate::transfer::Io;

/// A variable, and the number of one of its chunks.
type Key = (usize, u64);

/// What a call needs beside the [`Store`].
pub(super) struct Chunked<'a> {
    pub(super) model: &'a Model,
    pub(super) io: &'a Io,
    /// Whether every rank needs a copy of the chunks that are held, since it may read by itself.
    pub(super) replicates: bool,
}

impl Chunked<'_> {
    /// The threads for these chunks, and the bytes of plain copying that they cost as much as.
    fn effort(&self, store: &Store, keys: impl Iterator<Item = Key>) -> (usize, u64) {
        let weigh = |(var, _): Key| {
            let place = &store.view.places[var];
            place.chunk_bytes().saturating_mul(if place.filters().is_empty() { 1 } else { 16 })
        };
        (self.io.threads, keys.map(weigh).fold(0, u64::saturating_add))
    }
}
