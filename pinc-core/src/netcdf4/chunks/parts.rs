//! Splits tasks along the borders of chunks.

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::HashMap;
use pinc_comm::Buffer;
use pinc_comm::internal::{Reader, Writer};
use pinc_hdf5::{Grid, PerAxis};

use super::{Key, Store, Task};
use crate::request::SHORT_RUN;
use crate::selection::Strip;

/// Runs of values in a chunk, whose items in their task are evenly spaced too.
#[derive(Clone, Copy, Debug)]
struct Piece {
    /// Its positions in the chunk.
    strip: Strip,
    /// The first item of the first run, and the distance to that of the next.
    item: u64,
    item_step: u64,
}

/// The values that one task has in one chunk.
#[derive(Debug)]
pub(super) struct Part<'a> {
    task: &'a Task<'a>,
    pieces: Vec<Piece>,
}

/// What a rank has for one chunk.
#[derive(Debug)]
pub(super) enum Share<'a> {
    Live(Part<'a>),
    /// Values that are packed already, and their positions.
    Packed(&'a [Strip], &'a [u8]),
}

/// A rank's shares of each chunk, in the order of their precedence.
#[derive(Debug, Default)]
pub(crate) struct Parts<'a>(pub(super) BTreeMap<Key, Vec<Share<'a>>>);

impl<'a> Parts<'a> {
    pub(crate) fn of(store: &Store, tasks: &'a [Task<'a>]) -> Self {
        let mut parts = Self::default();
        for task in tasks {
            for (chunk, pieces) in split(task, &store.view.places[task.var].grid) {
                let share = Share::Live(Part { task, pieces });
                parts.0.entry((task.var, chunk)).or_default().push(share);
            }
        }
        parts
    }

    pub(super) fn shares(&self, key: Key) -> &[Share<'a>] {
        self.0.get(&key).map_or(&[], Vec::as_slice)
    }

    /// The number of values in a chunk.
    pub(super) fn count(&self, key: Key) -> u64 {
        self.shares(key).iter().map(Share::count).sum()
    }
}

/// One axis, on the way from a row-major index to a chunk and a position in it.
#[derive(Clone, Copy)]
struct Axis {
    len: u64,
    chunk: u64,
    /// What one step adds to a chunk's number, and to a position.
    weight: u64,
    pitch: u64,
}

/// The fastest first. Axes that a chunk spans are folded into the one before them.
fn axes(frame: &[u64], grid: &Grid) -> PerAxis<Axis> {
    let (mut axes, mut weight, mut pitch) = (PerAxis::<Axis>::new(), 1, 1);
    for (index, (&len, &chunk)) in frame.iter().zip(&grid.chunk).enumerate().rev() {
        let mut axis = Axis { len: if index == 0 { u64::MAX } else { len }, chunk, weight, pitch };
        if let [inner] = axes[..]
            && inner.len == inner.chunk
        {
            axes.clear();
            axis = Axis {
                len: axis.len.saturating_mul(inner.len),
                chunk: chunk * inner.len,
                pitch: 1,
                weight,
            };
        }
        axes.push(axis);
        (weight, pitch) = (weight * grid.room[index], pitch * chunk);
    }
    axes
}

/// The pieces of each chunk, by its number. It costs a step for each row that a task has in a chunk.
fn split(task: &Task<'_>, grid: &Grid) -> Vec<(u64, Vec<Piece>)> {
    let axes = axes(&task.frame, grid);
    let scalar = Axis { len: 1, chunk: 1, weight: 0, pitch: 1 };
    let (&fast, slow) = axes.split_first().unwrap_or((&scalar, &[]));
    let locate_row = |mut row: u64| {
        slow.iter().fold((0, 0), |(number, position), axis| {
            let at;
            (at, row) = (row % axis.len, row / axis.len);
            (number + at / axis.chunk * axis.weight, position + at % axis.chunk * axis.pitch)
        })
    };
    let (mut found, mut places) = (Vec::<(u64, Vec<Piece>)>::new(), HashMap::default());
    let (mut item, mut last, mut known) = (0, 0, (0, (0, 0)));
    task.indices.walk(0..task.indices.len(), |strip| {
        let (mut run, mut done) = (0, 0);
        while run < strip.count {
            let index = strip.start + run * strip.stride + done;
            let (row, at) = (index / fast.len, index % fast.len);
            if known.0 != row {
                known = (row, locate_row(row));
            }
            let number = known.1.0 + at / fast.chunk * fast.weight;
            let room = (fast.chunk - at % fast.chunk).min(fast.len - at);
            let len = room.min(strip.len - done);
            let is_several = len == strip.len && strip.count > run + 1;
            let count = if is_several {
                ((room - len) / strip.stride + 1).min(strip.count - run)
            } else {
                1
            };
            let start = known.1.1 + at % fast.chunk;

            let guess = [last, last + 1]
                .into_iter()
                .find(|&at| found.get(at).is_some_and(|it| it.0 == number));
            last = guess.unwrap_or_else(|| *places.entry(number).or_insert(found.len()));
            if last == found.len() {
                found.push((number, Vec::new()));
            }
            let own = Strip { start, len, stride: strip.stride, count };
            push(&mut found[last].1, Piece { strip: own, item, item_step: len });
            (item, done) = (item + len * count, done + len);
            if done == strip.len {
                (run, done) = (run + count, 0);
            }
        }
    });
    found
}

/// Adds a piece, as more of the last one if it goes on with that.
#[inline]
fn push(pieces: &mut Vec<Piece>, new: Piece) {
    let Some(Piece { strip, item, item_step }) = pieces.last_mut().filter(|_| new.strip.count == 1)
    else {
        return pieces.push(new);
    };
    let distance = (new.strip.start - strip.start, new.item - *item);
    if strip.count == 1 && distance == (strip.len, strip.len) {
        strip.len += new.strip.len;
    } else if strip.count == 1 && strip.len == new.strip.len {
        ((strip.stride, *item_step), strip.count) = (distance, 2);
    } else if strip.len == new.strip.len
        && distance == (strip.stride * strip.count, *item_step * strip.count)
    {
        strip.count += 1;
    } else {
        pieces.push(new);
    }
}

/// The bytes of each run, for values of `size` bytes in a slice that starts at the position `first`.
fn runs(strip: Strip, size: usize, first: u64) -> impl Iterator<Item = Range<usize>> {
    strip
        .runs()
        .map(move |run| (run.start - first) as usize * size..(run.end - first) as usize * size)
}

/// Copies packed values to their positions in `chunk`, and takes them from `packed`.
pub(super) fn scatter(strip: Strip, size: usize, packed: &mut &[u8], chunk: &mut [u8]) {
    for run in runs(strip, size, 0) {
        let values = packed.split_off(..run.len()).unwrap_or_default();
        chunk[run].copy_from_slice(values);
    }
}

/// The reverse, from a slice of a chunk that starts at the position `first`.
pub(super) fn gather(
    strip: Strip,
    size: usize,
    (chunk, first): (&[u8], u64),
    packed: &mut &mut [u8],
) {
    for run in runs(strip, size, first) {
        packed.split_off_mut(..run.len()).unwrap_or_default().copy_from_slice(&chunk[run]);
    }
}

pub(super) fn count(strips: impl IntoIterator<Item = Strip>) -> u64 {
    strips.into_iter().map(|strip| strip.len * strip.count).sum()
}

/// From the first position to the last.
pub(super) fn span(strips: impl IntoIterator<Item = Strip>) -> Range<u64> {
    let spans =
        strips.into_iter().map(|it| it.start..it.start + (it.count - 1) * it.stride + it.len);
    spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

pub(super) fn encode(shares: &[Share<'_>], out: &mut Writer) {
    out.index(shares.iter().flat_map(Share::strips).count());
    for Strip { start, len, stride, count } in shares.iter().flat_map(Share::strips) {
        out.number(start).number(len).number(stride).number(count);
    }
}

pub(super) fn decode(input: &mut Reader<'_>) -> Option<Vec<Strip>> {
    input.list(|it| {
        Some(Strip {
            start: it.number()?,
            len: it.number()?,
            stride: it.number()?,
            count: it.number()?,
        })
    })
}

impl Piece {
    /// The items of each run.
    fn items(self) -> impl Iterator<Item = Range<u64>> {
        Strip { start: self.item, stride: self.item_step, ..self.strip }.runs()
    }

    /// The same, with runs that follow each other in the task as one.
    fn stretches(self) -> impl Iterator<Item = Range<u64>> {
        let Strip { len, count, .. } = self.strip;
        let whole = Self { strip: Strip::run(0, len * count), ..self };
        if self.item_step == len { whole } else { self }.items()
    }

    /// Whether a call for each run would cost more than a second copy.
    fn is_fine(self, size: usize) -> bool {
        self.strip.count > 1
            && self.item_step == self.strip.len
            && self.strip.len * (size as u64) < SHORT_RUN
    }
}

impl Share<'_> {
    pub(super) fn strips(&self) -> impl Iterator<Item = Strip> + Clone {
        let (pieces, strips) = match self {
            Self::Live(part) => (&part.pieces[..], &[][..]),
            Self::Packed(strips, _) => (&[][..], *strips),
        };
        pieces.iter().map(|piece| piece.strip).chain(strips.iter().copied())
    }

    pub(super) fn count(&self) -> u64 {
        count(self.strips())
    }

    /// Fills the start of `packed` with its values, and takes that off.
    pub(super) fn pack(&self, packed: &mut &mut [u8]) {
        let mut next = |len| packed.split_off_mut(..len).unwrap_or_default();
        match self {
            Self::Packed(_, values) => next(values.len()).copy_from_slice(values),
            Self::Live(Part { task, pieces }) => {
                for items in pieces.iter().flat_map(|piece| piece.stretches()) {
                    task.pack(items.clone(), next((items.end - items.start) as usize * task.size));
                }
            }
        }
    }

    /// Puts its values into a whole chunk.
    pub(super) fn apply(&self, size: usize, chunk: &mut [u8]) {
        let Part { task, pieces } = match self {
            Self::Live(part) => part,
            &Self::Packed(strips, mut values) => {
                return strips.iter().for_each(|&strip| scatter(strip, size, &mut values, chunk));
            }
        };
        for &piece in pieces {
            if piece.is_fine(size) {
                let len = count([piece.strip]);
                let mut stage = Buffer::new(len as usize * size);
                task.pack(piece.item..piece.item + len, &mut stage);
                scatter(piece.strip, size, &mut &stage[..], chunk);
            } else {
                let runs = piece.items().zip(runs(piece.strip, size, 0));
                runs.for_each(|(items, run)| task.pack(items, &mut chunk[run]));
            }
        }
    }

    /// Delivers a read's values from the start of `packed`, and takes that off.
    ///
    /// # Safety
    /// No other thread delivers this share at the same time.
    pub(super) unsafe fn unpack(&self, packed: &mut &[u8]) {
        let Self::Live(Part { task, pieces }) = self else { return };
        for items in pieces.iter().flat_map(|piece| piece.stretches()) {
            let values = packed.split_off(..(items.end - items.start) as usize * task.size);
            // SAFETY: each item is in one share.
            unsafe { task.unpack(items, values.unwrap_or_default()) };
        }
    }

    /// The same from a slice of the chunk that starts at the position `first`.
    ///
    /// # Safety
    /// As for [`unpack`](Self::unpack).
    pub(super) unsafe fn extract(&self, (chunk, first): (&[u8], u64)) {
        let Self::Live(Part { task, pieces }) = self else { return };
        // SAFETY: each item is in one share.
        let unpack = |items, values: &[u8]| unsafe { task.unpack(items, values) };
        for &piece in pieces {
            if piece.is_fine(task.size) {
                let len = count([piece.strip]);
                let mut stage = Buffer::new(len as usize * task.size);
                gather(piece.strip, task.size, (chunk, first), &mut &mut stage[..]);
                unpack(piece.item..piece.item + len, &stage);
            } else {
                let runs = piece.items().zip(runs(piece.strip, task.size, first));
                runs.for_each(|(items, run)| unpack(items, &chunk[run]));
            }
        }
    }

    /// The same where every stored value is `value`, or zeros.
    ///
    /// # Safety
    /// As for [`unpack`](Self::unpack).
    pub(super) unsafe fn substitute(&self, value: Option<&[u8]>) {
        let Self::Live(Part { task, pieces }) = self else { return };
        let most = self.count().min((16 << 10) / task.size as u64).max(1);
        let mut stage = Buffer::new(most as usize * task.size);
        super::task::repeat(value, &mut stage);
        for items in pieces.iter().flat_map(|piece| piece.stretches()) {
            for start in items.clone().step_by(most as usize) {
                let len = most.min(items.end - start);
                // SAFETY: each item is in one share.
                unsafe { task.unpack(start..start + len, &stage[..len as usize * task.size]) };
            }
        }
    }
}
