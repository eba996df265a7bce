//! Cuts variables into steps of a bounded size, in the order of the file.

use std::ops::Range;

use pinc_core::{Extent, Variable};

use super::tiles;
use crate::Result;

/// As much of a variable as is to be gone through.
#[derive(Clone, Debug)]
pub(crate) struct Array {
    pub(crate) shape: Vec<usize>,
    /// The bytes of one value.
    pub(crate) size: usize,
    pub(crate) is_record: bool,
    /// The shape of its pieces, where chunks make boxes cheaper than rows.
    pub(crate) tile: Option<Vec<usize>>,
}

/// Values of one array that form a slab.
#[derive(Clone, Debug)]
pub(crate) struct Piece {
    pub(crate) array: usize,
    /// Row-major indices. For a tile, it starts at that of the corner and has the length of all.
    pub(crate) values: Range<usize>,
}

impl Array {
    /// A variable, perhaps with another number of records. One that has no numbers or text is empty.
    pub(crate) fn of(var: &Variable<'_>, records: Option<usize>) -> Self {
        let mut shape = var.shape();
        shape.iter_mut().zip(records).for_each(|(len, records)| *len = records);
        Self::shaped(var, shape, records.is_some())
    }

    /// The same for a part of any shape.
    pub(crate) fn shaped(var: &Variable<'_>, shape: Vec<usize>, is_record: bool) -> Self {
        let shape = if var.data_type().is_value() { shape } else { vec![0] };
        Self { shape, size: var.data_type().size(), is_record, tile: None }
    }

    /// Goes in tiles that are whole chunks of `leader`, and as far as may be of `other`.
    pub(crate) fn tiled(self, leader: &Variable<'_>, other: &Variable<'_>) -> Self {
        let mut chunks = [leader, other].into_iter().filter_map(|var| var.encoding().chunks);
        let unit = chunks.next().filter(|_| self.len() > 0);
        Self { tile: unit.map(|unit| tiles::shape(&self, unit, chunks.next())), ..self }
    }

    /// Just its first value, if `is_uniform` says that this stands for all.
    pub(crate) fn sample(&self, is_uniform: bool) -> Self {
        let shape = self.shape.iter().map(|&len| if is_uniform { len.min(1) } else { len });
        Self { shape: shape.collect(), tile: self.tile.clone().filter(|_| !is_uniform), ..*self }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn bytes(&self) -> u64 {
        (self.len() * self.size) as u64
    }

    /// The length of the first axis; a scalar counts as one row.
    pub(crate) fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    fn row_len(&self) -> usize {
        self.shape.iter().skip(1).product()
    }

    /// The index of a value along each axis.
    pub(crate) fn index(&self, mut flat: usize) -> Vec<usize> {
        let mut index = vec![0; self.shape.len()];
        for (at, len) in index.iter_mut().zip(&self.shape).rev() {
            (*at, flat) = (flat % len, flat / len);
        }
        index
    }

    /// The row-major index of a value of a piece.
    pub(crate) fn flat(&self, piece: &Piece, mut value: usize) -> usize {
        let (mut flat, mut pitch) = (piece.values.start, 1);
        for (count, len) in self.counts(piece).into_iter().zip(&self.shape).rev() {
            (flat, value, pitch) = (flat + value % count * pitch, value / count, pitch * len);
        }
        flat
    }

    /// The shape of a piece.
    fn counts(&self, piece: &Piece) -> Vec<usize> {
        if let Some(tile) = &self.tile {
            return tiles::clip(self, tile, &self.index(piece.values.start));
        }
        let (mut counts, mut left) = (self.shape.clone(), piece.values.len());
        for count in counts.iter_mut().rev() {
            *count = left.min(*count);
            left /= *count;
        }
        counts
    }

    /// The slab of a piece, in a file that has the index `i` of each axis at `first + i * step`.
    pub(crate) fn slab(&self, piece: &Piece, places: &[(usize, usize)]) -> Vec<Extent> {
        let axes = self.index(piece.values.start).into_iter().zip(self.counts(piece)).enumerate();
        let extent = |(axis, (start, count))| {
            let (first, step) = places.get(axis).copied().unwrap_or((0, 1));
            Extent::new(first + start * step, count, step)
        };
        axes.map(extent).collect()
    }

    /// Cuts some rows into slabs of much the same size, with at most `most` bytes.
    fn cut(&self, rows: Range<usize>, most: usize) -> impl Iterator<Item = Range<usize>> {
        let most = (most / self.size).max(1);
        // The axis that is cut has `count` units, each of which holds all later axes whole.
        let (mut unit, mut count) = (1, rows.len());
        for &len in self.shape.iter().skip(1).rev() {
            if unit * len > most {
                count = len;
                break;
            }
            unit *= len;
        }
        let (line, len) = (count * unit, count.div_ceil(count.div_ceil(most / unit)) * unit);
        let lines = (rows.start * self.row_len()..rows.end * self.row_len()).step_by(line);
        lines.flat_map(move |start| {
            (start..start + line).step_by(len).map(move |at| at..(at + len).min(start + line))
        })
    }
}

/// Pieces that are collected until they are worth a step.
struct Packer<F> {
    pieces: Vec<Piece>,
    bytes: usize,
    visit: F,
}

impl<F: FnMut(Vec<Piece>, usize) -> Result<()>> Packer<F> {
    fn flush(&mut self, least: usize) -> Result<()> {
        if self.bytes < least.max(1) {
            return Ok(());
        }
        (self.visit)(std::mem::take(&mut self.pieces), std::mem::take(&mut self.bytes))
    }
}

/// Visits each step and its bytes, which but for tiles are fewer than twice `size`. Small variables share a
/// step, and so do small records.
pub(crate) fn each(
    arrays: &[Array],
    size: usize,
    visit: impl FnMut(Vec<Piece>, usize) -> Result<()>,
) -> Result<()> {
    let mut packer = Packer { pieces: Vec::new(), bytes: 0, visit };
    let (tiled, in_rows): (Vec<_>, Vec<_>) = (0..arrays.len())
        .filter(|&it| arrays[it].len() > 0)
        .partition(|&it| arrays[it].tile.is_some());
    for array in tiled {
        for values in tiles::cut(&arrays[array]) {
            packer.bytes += values.len() * arrays[array].size;
            packer.pieces.push(Piece { array, values });
            packer.flush(size / 2)?;
        }
    }
    let mut add = |indices: &[usize], rows: Range<usize>, together: bool| {
        for &index in indices.iter().filter(|&&index| rows.start < arrays[index].rows()) {
            let array = &arrays[index];
            for values in array.cut(rows.start..rows.end.min(array.rows()), size) {
                packer.bytes += values.len() * array.size;
                packer.pieces.push(Piece { array: index, values });
                packer.flush(if together { usize::MAX } else { size / 2 })?;
            }
        }
        packer.flush(size / 2)
    };
    let (by_record, fixed): (Vec<_>, Vec<_>) =
        in_rows.into_iter().partition(|&index| arrays[index].is_record);
    add(&fixed, 0..usize::MAX, false)?;

    let of_records = by_record.iter().map(|&index| &arrays[index]);
    let records = of_records.clone().map(Array::rows).max().unwrap_or(0);
    let record_size: usize = of_records.map(|array| array.row_len() * array.size).sum();
    let at_once = (size / record_size.max(1)).max(1);
    // The variables of several records interleave, so they must stay in one step.
    for first in (0..records).step_by(at_once) {
        add(&by_record, first..first + at_once, at_once > 1)?;
    }
    packer.flush(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_bounded_and_hold_each_value_once_in_order() {
        let shapes: [&[usize]; 7] =
            [&[], &[100], &[3, 4, 5], &[0, 7], &[9], &[9, 2, 33], &[5, 1, 1]];
        let array = |(index, shape): (usize, &[usize])| Array {
            shape: shape.into(),
            size: 1 << (index % 4),
            is_record: index > 2,
            tile: None,
        };
        let arrays = Vec::from_iter(shapes.into_iter().enumerate().map(array));
        for size in 8..1500 {
            let mut next = vec![0; arrays.len()];
            let visit = |pieces: Vec<Piece>, bytes| {
                assert!(bytes < 2 * size);
                for Piece { array, values } in pieces {
                    assert_eq!(std::mem::replace(&mut next[array], values.end), values.start);
                    let [low, high] =
                        [values.start, values.end - 1].map(|it| arrays[array].index(it));
                    let in_slab: usize = low.iter().zip(high).map(|(a, b)| b + 1 - a).product();
                    assert_eq!(in_slab, values.len());
                }
                Ok(())
            };
            each(&arrays, size, visit).unwrap();
            assert_eq!(next, Vec::from_iter(arrays.iter().map(Array::len)));
        }
    }
}
