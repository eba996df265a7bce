//! Allocations whose size the caller chooses. One that fails is an error, and does not abort.

use bytemuck::Zeroable;

use crate::{Error, Result};

/// Makes room for `more` items. The error calls them `what`.
#[inline]
pub fn reserve<T>(items: &mut Vec<T>, more: usize, what: &str) -> Result<()> {
    let all = items.len().saturating_add(more);
    items.try_reserve(more).map_err(|_| Error::out_of_memory(format_args!("{all} {what}")))
}

/// `Vec::push`.
#[inline]
pub fn push<T>(items: &mut Vec<T>, item: T, what: &str) -> Result<()> {
    reserve(items, 1, what).map(|()| items.push(item))
}

/// `len` zeros.
pub(crate) fn zeroed<T: Zeroable>(len: usize, what: &str) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len).map_err(|()| Error::out_of_memory(format_args!("{len} {what}")))
}
