//! Goes through a variable of strings, some at a time.

use super::{Array, Piece, steps};
use crate::Result;

const AT_ONCE: usize = 1 << 16;

/// Visits the pieces of an array of this shape.
pub(crate) fn each(
    shape: Vec<usize>,
    mut visit: impl FnMut(&Array, &Piece) -> Result<()>,
) -> Result<()> {
    let arrays = [Array { shape, size: 1, is_record: false, tile: None }];
    steps::each(&arrays, AT_ONCE, |pieces, _| {
        pieces.iter().try_for_each(|it| visit(&arrays[0], it))
    })
}
