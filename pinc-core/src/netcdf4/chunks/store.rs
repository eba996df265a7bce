//! What a rank knows of a file's chunks, beyond the last commit.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use fixedbitset::FixedBitSet;
use pinc_comm::internal::{Reader, Session, Writer as Out};
use pinc_hdf5::{Catalog, Commit, Stored, Superblock, Writer};

use super::cache::{Cache, Spares, briefly};
use super::messages::allgatherv;
use super::parts::Share;
use super::{Key, Parts, Task};
use crate::error::{Result, ensure};
use crate::format::Header;
use crate::hints::Hints;
use crate::memory;
use crate::netcdf4::view::View;
use crate::selection::Strip;
use crate::transfer::garbled;

/// A write to one chunk: where it goes, and its values.
type Kept = (Vec<Strip>, Vec<u8>);

/// The default of the hint `chunk_cache`.
const CHUNK_CACHE: u64 = 32 << 20;
/// The default of the hint `independent_buffer`.
const INDEPENDENT_BUFFER: u64 = 256 << 20;

#[derive(Debug)]
pub(crate) struct Store {
    pub(crate) view: View,
    /// For a reader: the state of the file, if a writer has committed since `view`.
    pub(super) newer: Mutex<Option<Arc<View>>>,
    /// When this host last asked the server for a newer commit.
    pub(super) checked: Mutex<Instant>,
    pub(super) cache: Cache,
    pub(super) spares: Spares,

    /// On rank 0 of a writer.
    writer: Option<Writer>,
    /// The chunks that have been stored since the last commit. All ranks know all of them.
    pub(super) recent: foldhash::HashMap<Key, Stored>,
    /// The bytes of their values.
    pub(super) written: u64,
    /// The chunks that are written in part, and wait for the rest. All ranks know who holds which.
    pub(super) held: BTreeMap<Key, Held>,
    /// Their bytes in the whole job, and the bound of that.
    pub(super) held_bytes: u64,
    pub(super) most_held: u64,
    /// The chunks that a failed call has not written, with its first record.
    pub(super) gaps: BTreeMap<Key, u64>,

    /// This rank's independent writes, until the next collective call.
    pub(super) kept: BTreeMap<Key, Vec<Kept>>,
    pub(super) kept_bytes: u64,
    most_kept: u64,
}

#[derive(Debug, Default)]
pub(super) struct Held {
    pub(super) owner: usize,
    /// Empty on other ranks than the owner, unless they have a copy.
    pub(super) values: Vec<u8>,
    /// On the owner: the positions that have been written.
    pub(super) covered: FixedBitSet,
}

impl Store {
    pub(crate) fn new(view: View, writer: Option<Writer>, hints: &Hints) -> Self {
        let capacity = hints.chunk_cache.unwrap_or(CHUNK_CACHE);
        Self {
            view,
            newer: Mutex::new(None),
            checked: Instant::now().into(),
            cache: Cache::new(capacity),
            spares: Spares::default(),
            writer,
            recent: Default::default(),
            written: 0,
            held: BTreeMap::new(),
            held_bytes: 0,
            most_held: capacity,
            gaps: BTreeMap::new(),
            kept: BTreeMap::new(),
            kept_bytes: 0,
            most_kept: hints.independent_buffer.unwrap_or(INDEPENDENT_BUFFER),
        }
    }

    pub(crate) fn writer(&mut self) -> &mut Writer {
        self.writer.as_mut().expect("only rank 0 of a writer gives out space")
    }

    /// Lists a chunk that has been written.
    pub(crate) fn note_stored(&mut self, key @ (var, chunk): Key, stored: Stored) {
        self.recent.insert(key, stored);
        self.written += self.view.places[var].chunk_bytes();
        self.writer.iter_mut().for_each(|writer| writer.stage(var, chunk, stored));
        if self.held.remove(&key).map(|held| self.spares.give(held.values)).is_some() {
            self.held_bytes -= self.view.places[var].chunk_bytes();
        }
    }

    /// Rank 0's part of a commit, up to the writing.
    pub(crate) fn prepare(&mut self, catalog: &mut Catalog) -> Result<Commit> {
        let mut places = std::mem::take(&mut self.view.places);
        let grids = Vec::from_iter(places.iter().map(|place| &place.grid));
        let commit = self.writer().prepare(catalog, &grids);
        // If this commit fails, the next must start from what has been moved.
        for (place, var) in places.iter_mut().zip(&catalog.vars) {
            if let pinc_hdf5::Layout::Contiguous(_) = var.dataset.layout {
                place.dataset.layout = var.dataset.layout.clone();
            }
        }
        self.view.places = places;
        Ok(commit?)
    }

    pub(crate) fn note_committed(&mut self) {
        (self.recent, self.written) = Default::default();
    }

    pub(crate) fn has_changed(&self) -> bool {
        !self.recent.is_empty() || !self.held.is_empty()
    }

    /// The bytes of the values that are stored but not committed, and of the chunks that are held.
    pub(crate) fn uncommitted(&self) -> (u64, u64) {
        (self.written, self.held_bytes)
    }

    /// The first record that a failed write has left incomplete, or `u64::MAX`.
    pub(crate) fn first_gap(&self) -> u64 {
        self.gaps.values().copied().min().unwrap_or(u64::MAX)
    }

    pub(crate) fn newest_superblock(&self) -> Superblock {
        let newer = briefly(&self.newer).and_then(|newer| newer.clone());
        newer.as_deref().unwrap_or(&self.view).superblock.clone()
    }

    pub(crate) fn forget(&mut self, key: Key) {
        self.cache.forget(key);
        self.gaps.remove(&key);
    }

    /// Forgets the chunks that lie wholly beyond the lengths of `header`. None may be held.
    pub(crate) fn drop_outside(&mut self, header: &Header) {
        let places = &self.view.places;
        let is_inside = |var: usize, chunk: u64| {
            let (grid, dims) = (&places[var].grid, &header.vars[var].dims);
            let corner = grid.coordinates(chunk).into_iter().zip(&grid.chunk);
            corner.zip(dims).all(|((at, len), &dim)| at * len < header.dim_len(dim))
        };
        self.recent.retain(|&(var, chunk), _| is_inside(var, chunk));
        self.gaps.retain(|&(var, chunk), first| is_inside(var, chunk) && *first < header.records);
        self.writer.iter_mut().for_each(|writer| writer.retain(is_inside));
        self.cache.clear();
    }

    pub(super) fn holder(&self, key: Key) -> Option<usize> {
        self.held.get(&key).map(|held| held.owner)
    }

    pub(crate) fn has_kept(&self) -> bool {
        !self.kept.is_empty()
    }

    /// Copies independent writes. If that fails, it keeps none of them.
    pub(crate) fn keep(&mut self, tasks: &[Task<'_>]) -> Result<()> {
        let values: u64 = tasks.iter().map(|task| task.indices.len() * task.size as u64).sum();
        let (most, mut bytes, mut new) = (self.most_kept, self.kept_bytes, Vec::new());
        ensure!(
            bytes + values <= most,
            TooLarge,
            "independent writes to chunked variables wait for the next collective call, and have \
             passed the {most} bytes of the hint independent_buffer; write collectively"
        );
        for (key, shares) in Parts::of(self, tasks).0 {
            let strips = Vec::from_iter(shares.iter().flat_map(Share::strips));
            let count: u64 = shares.iter().map(Share::count).sum();
            let mut values =
                memory::zeroed(count as usize * self.view.places[key.0].dataset.size, "bytes")?;
            let mut free = &mut values[..];
            shares.iter().for_each(|share| share.pack(&mut free));
            bytes += (values.len() + size_of_val(&*strips) + 64) as u64;
            new.push((key, (strips, values)));
        }
        new.into_iter().for_each(|(key, write)| self.kept.entry(key).or_default().push(write));
        self.kept_bytes = bytes;
        Ok(())
    }

    /// Gives all ranks a copy of every chunk that is held. Collective.
    pub(crate) fn replicate_all(&mut self, session: &Session<'_>) -> Result<()> {
        let own = self.held.iter().filter(|(_, held)| held.owner == session.world().rank());
        let changes = Vec::from_iter(own.map(|(&key, held)| (key, 0..held.values.len())));
        self.replicate(session, &changes)
    }

    /// Sends these bytes of this rank's chunks to all others. Collective.
    pub(super) fn replicate(
        &mut self,
        session: &Session<'_>,
        changes: &[(Key, std::ops::Range<usize>)],
    ) -> Result<()> {
        let mut out = Out::default();
        for (key, bytes) in changes {
            out.index(key.0)
                .number(key.1)
                .index(bytes.start)
                .bytes(&self.held[key].values[bytes.clone()]);
        }
        for (rank, told) in allgatherv(session, out.0)?.iter().enumerate() {
            let mut input = Reader(told);
            while rank != session.world().rank() && !input.0.is_empty() {
                self.take_in(&mut input).ok_or_else(|| garbled(session, rank))?;
            }
        }
        Ok(())
    }

    fn take_in(&mut self, input: &mut Reader<'_>) -> Option<()> {
        let (key, start, bytes) =
            ((input.index()?, input.number()?), input.index()?, input.bytes()?);
        let values = &mut self.held.get_mut(&key)?.values;
        values.resize(self.view.places[key.0].chunk_bytes() as usize, 0);
        values.get_mut(start..)?.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(())
    }
}
