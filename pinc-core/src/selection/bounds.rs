//! The one rule for whether indices lie within an axis.

use crate::error::Violation;

/// Checks `count` indices, from `start` and `step` apart, against an axis of length `len`. An empty
/// range may start at the end. Each number fits 64 bits, signed or not.
#[inline(always)]
pub(crate) fn check([start, count, step]: [i128; 3], len: u64) -> Result<(), Violation> {
    let room = i128::from(len) - start;
    if start < 0 || room < i128::from(count > 0) {
        Err(Violation::Start)
    } else if count < 0 {
        Err(Violation::Count)
    } else if count > 0 && (count - 1) as u128 * step.max(1) as u128 >= room as u128 {
        Err(Violation::End)
    } else if step < 1 {
        Err(Violation::Step)
    } else {
        Ok(())
    }
}

/// The last index of a range that is not empty.
pub(crate) fn last([start, count, step]: [i128; 3]) -> u128 {
    start as u128 + (count - 1) as u128 * step.max(1) as u128
}
