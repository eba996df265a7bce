//! Gets the values of one chunk, from wherever they are.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pinc_hdf5::{Grid, Layout, Stored};

use super::cache::{Spares, briefly};
use super::parts::{Share, gather};
use super::task::repeat;
use super::{Chunked, Key, Store};
use crate::error::{Result, ensure, error};
use crate::format::Header;
use crate::netcdf4::catalog::stored_fill;
use crate::netcdf4::view::View;
use crate::netcdf4::view::{ATTEMPTS, read_settled};
use crate::selection::Strip;
use crate::transfer::Io;
use crate::{Error, ErrorKind};

/// How long a host that caches the file trusts that no writer has committed.
const TRUST: Duration = Duration::from_millis(10);

pub(super) enum Content<'a> {
    /// Every value is this one, or zeros.
    Same(Option<Vec<u8>>),
    /// The values from this position on.
    Own(Vec<u8>, u64),
    Cached(Arc<Vec<u8>>),
    Lent(&'a [u8]),
}

impl Content<'_> {
    /// The values and their first position, or else the one value.
    fn values(&self) -> Result<(&[u8], u64), Option<&[u8]>> {
        match self {
            Self::Same(value) => Err(value.as_deref()),
            Self::Own(values, first) => Ok((values, *first)),
            Self::Cached(values) => Ok((values, 0)),
            Self::Lent(values) => Ok((values, 0)),
        }
    }

    /// # Safety
    /// `share` is of a read, and no other thread delivers it.
    pub(super) unsafe fn deliver(&self, share: &Share<'_>) {
        // SAFETY: as the caller promises.
        unsafe {
            match self.values() {
                Ok(values) => share.extract(values),
                Err(value) => share.substitute(value),
            }
        }
    }

    /// Fills the start of `packed` with the values at these positions, and takes that off.
    pub(super) fn pack(&self, strip: Strip, size: usize, packed: &mut &mut [u8]) {
        match self.values() {
            Ok(values) => gather(strip, size, values, packed),
            Err(value) => {
                let len = (strip.len * strip.count) as usize * size;
                repeat(value, packed.split_off_mut(..len).unwrap_or_default());
            }
        }
    }

    /// The whole chunk of `len` bytes, to change.
    pub(super) fn into_owned(self, len: usize, spares: &Spares) -> Result<Vec<u8>> {
        if let Self::Own(values, _) = self {
            return Ok(values);
        }
        let mut chunk = spares.take(len, len)?;
        match self.values() {
            Ok((values, _)) => chunk.copy_from_slice(values),
            Err(value) => repeat(value, &mut chunk),
        }
        Ok(chunk)
    }

    pub(super) fn recycle(self, spares: &Spares) {
        if let Self::Own(values, _) = self {
            spares.give(values);
        }
    }
}

/// Reads the positions `wanted` of a stored chunk, or all of it if it has filters.
fn fetch(
    (io, view, spares): (&Io, &View, &Spares),
    var: usize,
    stored: Stored,
    wanted: Range<u64>,
) -> Result<Content<'static>> {
    let place = &view.places[var];
    let (len, size, offset) =
        (place.chunk_bytes(), place.dataset.size as u64, view.superblock.offset(stored.address));
    if place.filters().is_empty() {
        let found = stored.size;
        ensure!(
            found >= len,
            Damaged,
            "the file is damaged: the chunk at byte {offset} has {found} bytes, not {len}"
        );
        let len = ((wanted.end - wanted.start) * size) as usize;
        let mut values = spares.take(len, len)?;
        io.read(&mut values, offset + wanted.start * size)?;
        return Ok(Content::Own(values, wanted.start));
    }
    let mut chunk = spares.take(stored.size as usize, len as usize)?;
    io.read(&mut chunk, offset)?;
    let filters = (place.filters(), stored.skipped);
    let decode = || spares.with_codec(|codec| codec.decode(filters, len as usize, &mut chunk));
    io.stats.compression.time(decode).map_err(|error| error.within("the chunk", offset))?;
    Ok(Content::Own(chunk, 0))
}

impl Chunked<'_> {
    /// Loads at least the positions `wanted` of a chunk. Unless the call uses all of it, an
    /// inflated chunk is cached for the next.
    pub(super) fn load<'s>(
        &self,
        store: &'s Store,
        key: Key,
        wanted: Range<u64>,
        is_used_up: bool,
    ) -> Result<Content<'s>> {
        if let Some(held) = store.held.get(&key) {
            ensure!(
                self.replicates || held.owner == self.model.world.rank(),
                InvalidArgument,
                "under the hint flush=needed, a `sync` must come between a collective write and an \
                 independent call"
            );
            return Ok(Content::Lent(&held.values));
        }
        if let Some(cached) = store.cache.get(key) {
            return Ok(Content::Cached(cached));
        }
        let content = match self.model.writable {
            true => self.load_stored(store, &store.view, key, wanted)?,
            false => self.load_committed(store, key, wanted)?,
        };
        Ok(match content {
            Content::Own(values, _)
                if !is_used_up && !store.view.places[key.0].filters().is_empty() =>
            {
                let values = Arc::new(values);
                store.cache.insert(key, &values, &store.spares);
                Content::Cached(values)
            }
            content => content,
        })
    }

    fn load_stored(
        &self,
        store: &Store,
        view: &View,
        key: Key,
        wanted: Range<u64>,
    ) -> Result<Content<'static>> {
        let (var, dataset) = (key.0, &view.places[key.0].dataset);
        let stored = match (store.recent.get(&key), &dataset.layout) {
            (Some(&stored), _) => Some(stored),
            (None, Layout::Compact(values)) if !values.is_empty() => {
                return Ok(Content::Own(values.to_vec(), 0));
            }
            (None, _) => view.find(self.io, var, key.1)?,
        };
        let Some(stored) = stored else { return Ok(Content::Same(dataset.fill.clone())) };
        fetch((self.io, view, &store.spares), var, stored, wanted)
    }

    /// A reader's load. A writer reuses space after a commit, so the read is repeated if there has
    /// been one.
    fn load_committed(
        &self,
        store: &Store,
        key: Key,
        wanted: Range<u64>,
    ) -> Result<Content<'static>> {
        let mut newer = briefly(&store.newer).and_then(|newer| newer.clone());
        for _ in 0..ATTEMPTS {
            let view = newer.as_deref().unwrap_or(&store.view);
            let content = self.load_within_extent(store, view, key, wanted.clone());
            if self.io.caches()
                && let Some(mut checked) = briefly(&store.checked)
                && (content.is_err() || checked.elapsed() > TRUST)
            {
                *checked = Instant::now();
                self.io.invalidate();
            }
            if view.superblock.is_current(self.io)? {
                return content;
            }
            newer = Some(Arc::new(self.newest_view(&store.view)?));
            briefly(&store.newer).into_iter().for_each(|mut shared| shared.clone_from(&newer));
        }
        Err(error!(Stale, "it is changed faster than it can be read"))
    }

    /// The file as it is now, with the variables and the chunks numbered as in `old`.
    fn newest_view(&self, old: &View) -> Result<View> {
        let ((mut view, now, _), _) = read_settled(self.io)?;
        let mut places = Vec::from_iter(view.places.drain(..).map(Some));
        for (var, old) in self.model.header.vars.iter().zip(&old.places) {
            let place = now.vars.find(var.name.as_str()).and_then(|id| places[id].take());
            let place = place.filter(|it| {
                it.grid.chunk == old.grid.chunk && it.dataset.size == old.dataset.size
            });
            let mut place =
                place.ok_or_else(|| error!(Stale, "the file has been redefined; open it again"))?;
            let is_cut = place.dataset.extent.iter().zip(&old.dataset.extent).any(|(a, b)| a < b);
            ensure!(!is_cut, Stale, "the file has been truncated; open it again");
            place.grid = old.grid.clone();
            view.places.push(place);
        }
        Ok(view)
    }

    /// A variable may end before its dimension does. The rest reads as the fill value.
    fn load_within_extent(
        &self,
        store: &Store,
        view: &View,
        key: Key,
        wanted: Range<u64>,
    ) -> Result<Content<'static>> {
        let (header, place) = (&self.model.header, &view.places[key.0]);
        let (var, dataset, shape) = (&header.vars[key.0], &place.dataset, &place.grid.chunk);
        let corner = place.grid.coordinates(key.1);
        // Along each axis: how much of the chunk the variable has.
        let inside = pinc_hdf5::PerAxis::from_iter((0..shape.len()).map(|axis| {
            let is_short = dataset.extent[axis] < header.dim_len(var.dims[axis]);
            let rest = dataset.extent[axis].saturating_sub(corner[axis] * shape[axis]);
            if is_short { rest.min(shape[axis]) } else { shape[axis] }
        }));
        if inside == *shape {
            return self.load_stored(store, view, key, wanted);
        }
        let fill = dataset.fill.clone().or_else(|| stored_fill(var, dataset.is_big_endian));
        if inside.contains(&0) {
            return Ok(Content::Same(fill));
        }
        let (len, all) = (place.chunk_bytes(), place.chunk_bytes() / dataset.size as u64);
        let mut chunk =
            self.load_stored(store, view, key, 0..all)?.into_owned(len as usize, &store.spares)?;
        let mut block = chunk.len();
        for (&inside, &len) in inside.iter().zip(shape) {
            let kept = block / len as usize * inside as usize;
            chunk.chunks_mut(block).for_each(|block| repeat(fill.as_deref(), &mut block[kept..]));
            block /= len as usize;
        }
        Ok(Content::Own(chunk, 0))
    }
}

/// Reads and inflates every chunk. Gives the first damage of each variable, and notes on those that
/// could not be looked at.
pub(crate) fn examine_chunks(io: &Io, view: &View, header: &Header) -> (Vec<Error>, Vec<String>) {
    const MOST_CHUNKS: u64 = 1 << 26;
    let (spares, mut damage, mut notes) = (Spares::default(), Vec::new(), Vec::new());
    for (id, (var, place)) in header.vars.iter().zip(&view.places).enumerate() {
        let is_chunked =
            matches!(&place.dataset.layout, Layout::Chunked(it) if !it.index.is_empty());
        let examined = place.check_readable().and_then(|()| {
            let axes = Vec::from_iter(place.dataset.extent.iter().map(|&len| (len, false)));
            let present = Grid::new(&place.grid.chunk, &axes)?;
            let count = if is_chunked { present.room.iter().product() } else { 0 };
            ensure!(count <= MOST_CHUNKS, TooLarge, "it has room for over {MOST_CHUNKS} chunks");
            for chunk in (0..count).filter_map(|at| place.grid.number(&present.coordinates(at))) {
                if let Some(stored) = view.find(io, id, chunk)? {
                    fetch((io, view, &spares), id, stored, 0..1)?.recycle(&spares);
                }
            }
            Ok(())
        });
        match examined {
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::Damaged | ErrorKind::Truncated | ErrorKind::Io
                ) =>
            {
                damage.push(error.during(&var.name));
            }
            Err(error) => notes.push(format!("{} was not looked at: {error}", var.name)),
            Ok(()) => {}
        }
    }
    (damage, notes)
}
