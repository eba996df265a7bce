//! Goes through a variable of strings, some at a time.

use pinc_core::Variable;

use super::{Array, Piece, steps};
use crate::Result;

const AT_ONCE: usize = 1 << 16;

/// Visits the pieces of `var`, perhaps with another number of records.
pub(crate) fn each(
    var: &Variable<'_>,
    records: Option<usize>,
    mut visit: impl FnMut(&Array, &Piece) -> Result<()>,
) -> Result<()> {
    let mut shape = var.shape();
    shape.iter_mut().zip(records).for_each(|(len, records)| *len = records);
    let arrays = [Array { shape, size: 1, is_record: records.is_some(), tile: None }];
    steps::each(&arrays, AT_ONCE, |pieces, _| {
        pieces.iter().try_for_each(|it| visit(&arrays[0], it))
    })
}
