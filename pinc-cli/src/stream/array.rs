//! A variable's shape, and its pieces.

use std::ops::Range;

use pinc_core::{Extent, Variable};

/// The part of a variable that a command processes.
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
    /// Row-major indices. For a tile, the range starts at its corner, and is as long as it has values.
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

    /// Only the first value if `is_uniform`, or else the whole array.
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

    pub(super) fn row_len(&self) -> usize {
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

    /// The shape of the tile at `corner`, as far as it lies within the array.
    pub(super) fn clip(&self, tile: &[usize], corner: &[usize]) -> Vec<usize> {
        (0..tile.len()).map(|axis| tile[axis].min(self.shape[axis] - corner[axis])).collect()
    }

    /// The shape of a piece.
    fn counts(&self, piece: &Piece) -> Vec<usize> {
        if let Some(tile) = &self.tile {
            return self.clip(tile, &self.index(piece.values.start));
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
    pub(super) fn cut(
        &self,
        rows: Range<usize>,
        most: usize,
    ) -> impl Iterator<Item = Range<usize>> {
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
