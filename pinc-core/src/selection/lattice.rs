//! Regular patterns: a run, repeated along some axes. Their size does not grow with the data.

use std::ops::Range;

use pinc_comm::internal::{Reader, Writer};

use super::{PerAxis, Strip};

#[derive(Clone, Copy, Debug)]
struct Repeat {
    count: u64,
    stride: u64,
    /// The items in one repetition.
    items: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Lattice {
    first: u64,
    run: u64,
    /// Innermost first.
    repeats: Vec<Repeat>,
}

impl Lattice {
    /// From `(count, stride)` of each axis, innermost first. Axes that continue each other merge.
    pub(super) fn new(first: u64, steps: impl IntoIterator<Item = (u64, u64)>) -> Self {
        let mut lattice = Self { first, run: 1, repeats: Vec::new() };
        for (count, stride) in steps {
            let items = lattice.len();
            match lattice.repeats.last_mut() {
                _ if count == 0 => return Self { first, run: 0, repeats: Vec::new() },
                _ if count == 1 => {}
                None if stride == lattice.run => lattice.run *= count,
                Some(inner) if stride == inner.stride.wrapping_mul(inner.count) => {
                    inner.count *= count
                }
                _ => lattice.repeats.push(Repeat { count, stride, items }),
            }
        }
        lattice
    }

    /// The `(count, stride)` of each axis, as [`new`](Self::new) takes them.
    pub(crate) fn steps(&self) -> impl Iterator<Item = (u64, u64)> {
        let repeats = self.repeats.iter().map(|repeat| (repeat.count, repeat.stride));
        [(self.run, 1)].into_iter().chain(repeats)
    }

    pub(super) fn len(&self) -> u64 {
        self.repeats.last().map_or(self.run, |outer| outer.count * outer.items)
    }

    pub(super) fn run_count(&self) -> u64 {
        self.len() / self.run.max(1)
    }

    /// The positions that data sieving would read. A gap of up to `gap` is read too, and a longer
    /// one costs `gap`. The lattice must ascend.
    pub(super) fn sieved(&self, gap: u64) -> u64 {
        let (mut span, mut passed) = (self.run, self.run);
        for &Repeat { count, stride, .. } in &self.repeats {
            passed = count * passed + (count - 1) * (stride - span).min(gap);
            span += (count - 1) * stride;
        }
        passed
    }

    pub(super) fn at(&self, mut item: u64) -> u64 {
        let mut position = self.first;
        for repeat in self.repeats.iter().rev() {
            position = position.wrapping_add((item / repeat.items).wrapping_mul(repeat.stride));
            item %= repeat.items;
        }
        position.wrapping_add(item)
    }

    pub(super) fn before(&self, position: u64) -> u64 {
        let (mut items, mut rest) = (0, position.saturating_sub(self.first));
        for repeat in self.repeats.iter().rev() {
            let passed = (rest / repeat.stride).min(repeat.count - 1);
            items += passed * repeat.items;
            rest -= passed * repeat.stride;
        }
        items + rest.min(self.run)
    }

    #[inline]
    pub(super) fn walk(&self, Range { mut start, end }: Range<u64>, mut visit: impl FnMut(Strip)) {
        if self.repeats.is_empty() && start < end {
            return visit(Strip::run(self.first.wrapping_add(start), end - start));
        }
        while start < end {
            let (runs, within) = (start / self.run, start % self.run);
            let mut strip = Strip::run(self.at(start), (self.run - within).min(end - start));
            if let Some(inner) = self.repeats.first().filter(|_| strip.len == self.run) {
                strip.stride = inner.stride;
                strip.count = (inner.count - runs % inner.count).min((end - start) / self.run);
            }
            visit(strip);
            start += strip.len * strip.count;
        }
    }

    pub(super) fn encode(&self, out: &mut Writer) {
        out.number(self.first).index(1 + self.repeats.len()).number(self.run).number(1);
        for repeat in &self.repeats {
            out.number(repeat.count).number(repeat.stride);
        }
    }

    pub(super) fn decode(input: &mut Reader<'_>) -> Option<Self> {
        let (first, axes) = (input.number()?, input.number()?);
        let steps = (0..axes).map(|_| Some((input.number()?, input.number()?)));
        Some(Self::new(first, steps.collect::<Option<PerAxis<_>>>()?))
    }
}
