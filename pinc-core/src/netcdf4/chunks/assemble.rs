//! An owner's work on a chunk that is written: it puts the ranks' values together, and compresses.

use std::ops::Range;

use fixedbitset::FixedBitSet;

use super::parts::{Share, span};
use super::store::Held;
use super::task::repeat;
use super::{Chunked, Key, Store};
use crate::Result;
use crate::transfer::Status;

/// A chunk on its owner, during a round.
#[derive(Debug, Default)]
pub(super) struct Assembly {
    /// Its values, as long as they may have to be held.
    pub(super) held: Held,
    /// Whether it was held before this round, so that it has values which no call can give again.
    pub(super) was_held: bool,
    /// The bytes that this round has changed.
    pub(super) changed: Range<usize>,
    /// Its bytes for the file, once it is compressed.
    pub(super) stored: Option<Vec<u8>>,
}

impl Chunked<'_> {
    /// How many values of a chunk lie within the fixed dimensions.
    pub(super) fn capacity(&self, store: &Store, (var, chunk): Key) -> u64 {
        let (header, grid) = (&self.model.header, &store.view.places[var].grid);
        let axes = header.vars[var].dims.iter().zip(&grid.chunk).zip(grid.coordinates(chunk));
        let inside = axes.map(|((&dim, &chunk), at)| match header.dims[dim].len {
            0 => chunk,
            len => chunk.min(len - at * chunk),
        });
        inside.product()
    }

    pub(super) fn load_whole(&self, store: &Store, key: Key) -> Result<Vec<u8>> {
        let place = &store.view.places[key.0];
        let (len, size) = (place.chunk_bytes(), place.dataset.size as u64);
        self.load(store, key, 0..len / size, true)?.into_owned(len as usize, &store.spares)
    }

    /// Applies `shares` in their order, and compresses the chunk if it is then whole.
    pub(super) fn assemble(
        &self,
        store: &Store,
        key: Key,
        shares: &[&Share<'_>],
        chunk: &mut Assembly,
    ) -> Status {
        let (place, capacity) = (&store.view.places[key.0], self.capacity(store, key));
        let (len, size) = (place.chunk_bytes() as usize, place.dataset.size);
        let strips = shares.iter().flat_map(|share| share.strips());
        let Held { values, covered, .. } = &mut chunk.held;
        // A live share has each position once.
        let mut is_whole =
            shares.iter().any(|it| matches!(it, Share::Live(_)) && it.count() == capacity);
        if !is_whole {
            if !chunk.was_held {
                *covered = FixedBitSet::with_capacity(len / size);
            }
            let runs = strips.clone().flat_map(|strip| strip.runs());
            runs.for_each(|run| covered.insert_range(run.start as usize..run.end as usize));
            is_whole = covered.count_ones(..) as u64 == capacity;
        }
        let changed = span(strips);
        chunk.changed = changed.start as usize * size..changed.end as usize * size;
        if !chunk.was_held {
            chunk.changed = 0..len;
            *values =
                if is_whole { store.spares.take(len, len)? } else { self.load_whole(store, key)? };
            if is_whole && capacity as usize * size < len {
                repeat(place.dataset.fill.as_deref(), values);
            }
        }
        self.io.stats.conversion.time(|| shares.iter().for_each(|share| share.apply(size, values)));
        if is_whole { self.compress(store, key, chunk) } else { Ok(()) }
    }

    pub(super) fn compress(&self, store: &Store, (var, _): Key, chunk: &mut Assembly) -> Status {
        let values = &mut chunk.held.values;
        let mut bytes = match chunk.was_held {
            true => super::load::Content::Lent(values).into_owned(values.len(), &store.spares)?,
            false => std::mem::take(values),
        };
        let filters = store.view.places[var].filters();
        let encode = || store.spares.with_codec(|codec| codec.encode(filters, &mut bytes));
        self.io.stats.compression.time(encode)?;
        chunk.stored = Some(bytes);
        Ok(())
    }
}
