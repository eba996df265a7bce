//! One window of the file in memory: put together for writing, or read to be taken apart.

use std::borrow::Cow;
use std::ops::Range;

use pinc_comm::Buffer;

use super::{Io, Status};
use crate::plan::{Coverage, Footprint, Piece, merge};
use crate::region::Region;
use crate::request::{Request, SHORT_RUN, in_stages};

/// The file's bytes from `origin` on.
#[derive(Debug)]
struct Image {
    bytes: Buffer,
    origin: u64,
}

impl Image {
    /// It keeps the file's alignment within a cache line, without which some processors copy to
    /// and from the page cache at a third of their speed.
    fn around(pieces: &[Piece<'_>], buffer: impl FnOnce(usize) -> Buffer) -> Self {
        let spans = pieces.iter().map(Piece::span);
        let span = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
        let origin = span.start - span.start % 64;
        Self { bytes: buffer((span.end - origin) as usize), origin }
    }
}

fn indices(bytes: Range<u64>) -> Range<usize> {
    bytes.start as usize..bytes.end as usize
}

/// Whether a piece's runs have `least` bytes, and so are converted one by one, not packed in between.
fn has_long_runs(piece: &Piece<'_>, least: u64) -> bool {
    let (footprint, runs) = (piece.footprint, piece.footprint.run_count());
    runs == 1 || footprint.len() * footprint.size() / runs >= least
}

/// Visits each run of a piece: its place in an image, and its values.
fn each_run(piece: &Piece<'_>, origin: u64, mut visit: impl FnMut(Range<u64>, Range<u64>)) {
    let mut next = piece.values.start;
    piece.footprint.walk(piece.values.clone(), origin, |strip| {
        let len = strip.len / piece.footprint.size();
        for bytes in strip.runs() {
            visit(bytes, next..next + len);
            next += len;
        }
    });
}

/// The windows that an aggregator has in one round, by their offsets. Mostly that is one.
#[derive(Debug)]
pub(super) struct Windows<W>(Vec<(u64, W)>);

impl<W> Windows<W> {
    /// Each is made from its own pieces.
    pub(super) fn new(pieces: &[Piece<'_>], make: impl Fn(&[Piece<'_>]) -> W) -> Self {
        let mut pieces = Cow::Borrowed(pieces);
        if !pieces.is_sorted_by_key(|piece| piece.window.start) {
            pieces.to_mut().sort_by_key(|piece| piece.window.start);
        }
        let groups = pieces.chunk_by(|a, b| a.window == b.window);
        Self(groups.map(|pieces| (pieces[0].window.start, make(pieces))).collect())
    }

    fn place_of(&self, piece: &Piece<'_>) -> Option<usize> {
        self.0.binary_search_by_key(&piece.window.start, |(start, _)| *start).ok()
    }

    pub(super) fn of(&self, piece: &Piece<'_>) -> Option<&W> {
        self.place_of(piece).map(|at| &self.0[at].1)
    }

    pub(super) fn of_mut(&mut self, piece: &Piece<'_>) -> Option<&mut W> {
        self.place_of(piece).map(|at| &mut self.0[at].1)
    }

    pub(super) fn try_each(&mut self, mut work: impl FnMut(&mut W) -> Status) -> Status {
        self.0.iter_mut().try_for_each(|(_, window)| work(window))
    }
}

/// A window that is being written. What is placed later wins.
#[derive(Debug)]
pub(super) struct Outgoing {
    image: Image,
    coverage: Coverage,
    /// The window, within the image. Values that its edges cut reach a little beyond.
    window: Range<u64>,
}

impl Outgoing {
    /// With room for these pieces of one window.
    pub(super) fn new(pieces: &[Piece<'_>]) -> Self {
        let image = Image::around(pieces, Buffer::new);
        let window = pieces.first().map_or(0..0, |piece| piece.window.clone());
        let within =
            |offset: u64| offset.saturating_sub(image.origin).min(image.bytes.len() as u64);
        let window = within(window.start)..within(window.end);
        let alignments = pieces.iter().map(|piece| piece.footprint.alignment());
        let alignment = alignments.fold(window.start | window.end, |all, one| all | one);
        Self { coverage: Coverage::new(image.bytes.len(), alignment), window, image }
    }

    pub(super) fn place(&mut self, footprint: &Footprint, values: Range<u64>, mut packed: &[u8]) {
        let region = Region::exclusive(&mut self.image.bytes);
        footprint.locations(values, self.image.origin, |locations| {
            // SAFETY: the region is this function's own.
            unsafe { region.scatter(locations, &mut packed) };
            self.coverage.mark(locations);
        });
    }

    /// Places a piece of one of this rank's own requests.
    pub(super) fn pack(&mut self, piece: &Piece<'_>, request: &Request<'_>) {
        if has_long_runs(piece, SHORT_RUN) {
            each_run(piece, self.image.origin, |bytes, values| {
                request.pack(values, &mut self.image.bytes[indices(bytes.clone())]);
                self.coverage.set(bytes, true);
            });
        } else {
            in_stages(piece.values.clone(), piece.footprint.size(), |values, stage| {
                request.pack(values.clone(), stage);
                self.place(piece.footprint, values, stage);
            });
        }
    }

    /// Takes the bytes of a piece back out, so that the file keeps what it has there.
    pub(super) fn spare(&mut self, piece: &Piece<'_>) {
        let (origin, len) = (self.image.origin, self.image.bytes.len() as u64);
        let within = |offset: u64| offset.saturating_sub(origin).min(len);
        each_run(piece, 0, |bytes, _| {
            self.coverage.set(within(bytes.start)..within(bytes.end), false)
        });
    }

    /// Writes what was placed. Many small holes are read from the file and written back with the
    /// rest, but only if no other rank has a part in the window, and no other job is writing.
    pub(super) fn write(&mut self, io: &Io, exclusive: bool) -> Status {
        let Image { bytes, origin } = &mut self.image;
        let Some(span) = self.coverage.span(self.window.clone()) else { return Ok(()) };
        let mut stretches = self.coverage.stretches(span.clone());
        let too_many = (span.end - span.start).div_ceil(io.tuning.call_cost) as usize;
        let has_many = || self.coverage.stretches(span.clone()).nth(too_many).is_some();
        let patch = || {
            let (within, mut old) = (indices(span.clone()), Buffer::new(span.end as usize));
            io.read_some(&mut old[within.clone()], *origin + span.start)?;
            self.coverage.patch(span.start, &mut bytes[within.clone()], &old[within.clone()]);
            io.write(&bytes[within], *origin + span.start)
        };
        (exclusive && has_many()).then(|| io.as_only_writer(patch)).flatten().unwrap_or_else(|| {
            stretches.try_for_each(|it| io.write(&bytes[indices(it.clone())], *origin + it.start))
        })
    }
}

/// A window that is read.
#[derive(Debug)]
pub(super) struct Incoming {
    image: Image,
    /// What is to be read of it.
    spans: Vec<Range<u64>>,
}

impl Incoming {
    /// For these pieces of one window, and the gaps of up to `gap` bytes between them.
    pub(super) fn new(pieces: &[Piece<'_>], gap: u64) -> Self {
        Self::within(pieces, gap, Buffer::new)
    }

    /// The same in a `buffer` of the length that it asks for.
    pub(super) fn within(
        pieces: &[Piece<'_>],
        gap: u64,
        buffer: impl FnOnce(usize) -> Buffer,
    ) -> Self {
        let mut spans: Vec<Range<u64>> = Vec::new();
        let mut add = |span: Range<u64>| match spans.last_mut() {
            Some(last) if (last.end..=last.end + gap).contains(&span.start) => last.end = span.end,
            _ => spans.push(span),
        };
        for piece in pieces {
            let span = piece.span();
            if gap > 0 && piece.len() as u64 >= (span.end - span.start) / 4 {
                add(span);
                continue;
            }
            piece.footprint.walk(piece.values.clone(), 0, |strip| {
                if strip.stride <= strip.len + gap {
                    add(strip.start..strip.start + (strip.count - 1) * strip.stride + strip.len);
                } else {
                    strip.runs().for_each(&mut add);
                }
            });
        }
        merge(&mut spans, gap);
        Self { image: Image::around(pieces, buffer), spans }
    }

    pub(super) fn read(&mut self, io: &Io) -> Status {
        let image = &mut self.image;
        for &Range { start, end } in &self.spans {
            io.read(&mut image.bytes[indices(start - image.origin..end - image.origin)], start)?;
        }
        Ok(())
    }

    pub(super) fn buffer(&self) -> &Buffer {
        &self.image.bytes
    }

    pub(super) fn view(&self) -> View<'_> {
        View { bytes: &self.image.bytes, origin: self.image.origin }
    }
}

/// A window that has been read, by this rank or another: the file's bytes from `origin` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct View<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) origin: u64,
}

impl View<'_> {
    /// Copies values to the front of `packed`, and advances that.
    pub(super) fn pick(&self, footprint: &Footprint, values: Range<u64>, packed: &mut &mut [u8]) {
        let region = Region::shared(self.bytes);
        footprint.locations(values, self.origin, |locations| region.gather(locations, packed));
    }

    /// Delivers a piece of one of this rank's own requests.
    ///
    /// # Safety
    /// No other thread delivers the same piece.
    pub(super) unsafe fn unpack(&self, piece: &Piece<'_>, request: &Request<'_>) {
        // SAFETY: these values are of this piece, and the pieces of a read do not overlap.
        let unpack = |values, packed: &[u8]| unsafe { request.unpack(values, packed) };
        if has_long_runs(piece, 4 * SHORT_RUN) {
            each_run(piece, self.origin, |bytes, values| {
                unpack(values, &self.bytes[indices(bytes)])
            });
        } else {
            in_stages(piece.values.clone(), piece.footprint.size(), |values, stage| {
                self.pick(piece.footprint, values.clone(), &mut &mut *stage);
                unpack(values, stage);
            });
        }
    }
}
