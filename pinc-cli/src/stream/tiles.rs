//! Cuts a chunked variable into boxes of whole chunks. Rows would inflate a chunk once for each.

use std::ops::Range;

use super::Array;

/// Small chunks are put together up to this many bytes.
const USUAL: usize = 2 << 20;
/// A tile grows to this many bytes to hold the chunks of a second variable too.
const LARGEST: usize = 128 << 20;

/// A multiple of `unit`, which holds a chunk of the shape `other` if it can.
pub(super) fn shape(array: &Array, unit: Vec<usize>, other: Option<Vec<usize>>) -> Vec<usize> {
    let mut tile = clip(array, &unit, &vec![0; unit.len()]);
    for (wanted, most) in other.iter().map(|it| (it, LARGEST)).chain([(&array.shape, USUAL)]) {
        for axis in (0..tile.len()).rev() {
            let room = most / (tile.iter().product::<usize>() * array.size);
            let times = wanted[axis].div_ceil(tile[axis]).min(room).max(1);
            tile[axis] = (tile[axis] * times).min(array.shape[axis]);
        }
    }
    tile
}

/// The shape of the tile at `corner`, as far as it lies within the array.
pub(super) fn clip(array: &Array, tile: &[usize], corner: &[usize]) -> Vec<usize> {
    (0..tile.len()).map(|axis| tile[axis].min(array.shape[axis] - corner[axis])).collect()
}

/// For each tile, a range from the row-major index of its corner, as long as it has values.
pub(super) fn cut(array: &Array) -> impl Iterator<Item = Range<usize>> {
    let tile = array.tile.as_deref().unwrap_or_default();
    let counts = array.shape.iter().zip(tile).map(|(len, &tile)| len.div_ceil(tile));
    let grid = Array { shape: counts.collect(), tile: None, ..*array };
    (0..grid.len()).map(move |number| {
        let corner = Vec::from_iter(grid.index(number).iter().zip(tile).map(|(at, len)| at * len));
        let first = corner.iter().zip(&array.shape).fold(0, |flat, (at, len)| flat * len + at);
        first..first + clip(array, tile, &corner).iter().product::<usize>()
    })
}
