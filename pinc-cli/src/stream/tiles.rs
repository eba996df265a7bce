//! Cuts a chunked variable into boxes of whole chunks. Rows would inflate a chunk once for each.

use std::ops::Range;

use pinc_core::Variable;

use super::Array;

/// Small chunks are put together up to this many bytes.
const USUAL: usize = 2 << 20;
/// A tile grows to this many bytes to hold the chunks of a second variable too.
const LARGEST: usize = 128 << 20;

impl Array {
    /// Goes in tiles that are whole chunks of `leader`, and as far as may be of `other`.
    pub(crate) fn tiled(self, leader: &Variable<'_>, other: &Variable<'_>) -> Self {
        let mut chunks = [leader, other].into_iter().filter_map(|var| var.encoding().chunks);
        let unit = chunks.next().filter(|_| self.len() > 0);
        Self { tile: unit.map(|unit| shape(&self, unit, chunks.next())), ..self }
    }
}

/// A multiple of `unit`, which holds a chunk of the shape `other` if it can.
fn shape(array: &Array, unit: Vec<usize>, other: Option<Vec<usize>>) -> Vec<usize> {
    let mut tile = array.clip(&unit, &vec![0; unit.len()]);
    for (wanted, most) in other.iter().map(|it| (it, LARGEST)).chain([(&array.shape, USUAL)]) {
        for axis in (0..tile.len()).rev() {
            let room = most / (tile.iter().product::<usize>() * array.size);
            let times = wanted[axis].div_ceil(tile[axis]).min(room).max(1);
            tile[axis] = (tile[axis] * times).min(array.shape[axis]);
        }
    }
    tile
}

/// For each tile, a range from the row-major index of its corner, as long as it has values.
pub(super) fn cut(array: &Array) -> impl Iterator<Item = Range<usize>> {
    let tile = array.tile.as_deref().unwrap_or_default();
    let counts = array.shape.iter().zip(tile).map(|(len, &tile)| len.div_ceil(tile));
    let grid = Array { shape: counts.collect(), tile: None, ..*array };
    (0..grid.len()).map(move |number| {
        let corner = Vec::from_iter(grid.index(number).iter().zip(tile).map(|(at, len)| at * len));
        let first = corner.iter().zip(&array.shape).fold(0, |flat, (at, len)| flat * len + at);
        first..first + array.clip(tile, &corner).iter().product::<usize>()
    })
}
