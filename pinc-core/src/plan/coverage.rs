//! Which bytes of a window have been written: a bit for each.

use std::ops::Range;

use crate::selection::Strip;

#[derive(Debug)]
pub(crate) struct Coverage(Vec<u64>);

impl Coverage {
    pub(crate) fn new(len: usize) -> Self {
        Self(vec![0; len.div_ceil(64)])
    }

    /// Marks or clears a range of bytes.
    #[inline]
    pub(crate) fn set(&mut self, bytes: Range<u64>, covered: bool) {
        if bytes.is_empty() {
            return;
        }
        let apply =
            |word: &mut u64, mask: u64| *word = if covered { *word | mask } else { *word & !mask };
        let (head, tail) = (!0 << (bytes.start % 64), !0 >> (63 - (bytes.end - 1) % 64));
        match &mut self.0[(bytes.start / 64) as usize..=((bytes.end - 1) / 64) as usize] {
            [first, middle @ .., last] => {
                apply(first, head);
                middle.fill(if covered { !0 } else { 0 });
                apply(last, tail);
            }
            only => apply(&mut only[0], head & tail),
        }
    }

    #[inline]
    pub(crate) fn mark(&mut self, strip: Strip) {
        strip.runs().for_each(|run| self.set(run, true));
    }

    /// The first byte from `from` on that is in the state `covered`, or the end of the bits.
    fn next(&self, from: u64, covered: bool) -> u64 {
        let flip = if covered { 0 } else { !0 };
        let mut mask = !0 << (from % 64);
        for (index, word) in self.0.iter().enumerate().skip((from / 64) as usize) {
            let found = (word ^ flip) & std::mem::replace(&mut mask, !0);
            if found != 0 {
                return index as u64 * 64 + u64::from(found.trailing_zeros());
            }
        }
        self.0.len() as u64 * 64
    }

    /// The stretches within `bytes` that are covered, or those that are not.
    pub(crate) fn stretches(
        &self,
        mut bytes: Range<u64>,
        covered: bool,
    ) -> impl Iterator<Item = Range<u64>> {
        std::iter::from_fn(move || {
            let start = self.next(bytes.start, covered);
            bytes.start = self.next(start, !covered);
            (start < bytes.end).then(|| start..bytes.start.min(bytes.end))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_stretches_across_words() {
        let mut coverage = Coverage::new(320);
        coverage.mark(Strip { start: 3, len: 2, stride: 60, count: 2 });
        coverage.set(65..320, true);
        coverage.set(128..192, false);
        assert_eq!(Vec::from_iter(coverage.stretches(4..300, true)), [4..5, 63..128, 192..300]);
        assert_eq!(Vec::from_iter(coverage.stretches(0..320, false)), [0..3, 5..63, 128..192]);
    }
}
