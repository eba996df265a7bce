//! The most that pinc reads of a header, and so the most that it writes. A sparse file can be of any
//! length, so that alone does not bound what its header may cost.

use super::Header;
use crate::error::{Result, ensure};

/// Bytes of the whole header, of one attribute's values, and of a name that another has written.
pub(super) const LONGEST_HEADER: u64 = 1 << 30;
pub(super) const LONGEST_ATTRIBUTE: u64 = 1 << 28;
pub(super) const LONGEST_NAME: u64 = 1 << 12;
/// Dimensions, variables, or attributes of one owner.
pub(super) const MOST_ITEMS: u64 = 1 << 24;

impl Header {
    /// For a header that has been laid out.
    pub(crate) fn check_size(&self) -> Result<()> {
        let len = self.sections.header_len;
        ensure!(
            len <= LONGEST_HEADER,
            TooLarge,
            "the header has {len} bytes, above pinc's {LONGEST_HEADER}"
        );
        let attributes = self.vars.iter().map(|var| var.attributes.len());
        let lists = [self.dims.len(), self.vars.len(), self.attributes.len()];
        let most = attributes.chain(lists).max().unwrap_or(0) as u64;
        ensure!(most <= MOST_ITEMS, TooLarge, "a list has {most} items, above pinc's {MOST_ITEMS}");
        Ok(())
    }
}
