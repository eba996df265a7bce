//! Cuts variables into steps of a bounded size, in the order of the file.

use std::ops::Range;

use super::{Array, Piece, tiles};
use crate::Result;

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
