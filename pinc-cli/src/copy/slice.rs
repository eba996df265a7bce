//! A choice of records, written as in Python.

use std::str::FromStr;

use pinc_core::{File, Variable};

use crate::Result;
use crate::output::counted;

/// A negative index counts from the end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slice {
    start: Option<isize>,
    end: Option<isize>,
    step: usize,
}

/// The same, found in a file.
#[derive(Clone, Copy, Debug)]
pub(super) struct Records {
    pub(super) first: usize,
    pub(super) count: usize,
    pub(super) step: usize,
}

impl Records {
    /// One past the last.
    pub(super) fn end(self) -> usize {
        self.count.checked_sub(1).map_or(0, |later| self.first + later * self.step + 1)
    }
}

impl FromStr for Slice {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a slice such as 7, -1, 10:20, :5 or ::2";
        let part = |it: &str| if it.is_empty() { Some(None) } else { it.parse().ok().map(Some) };
        let parts: Option<Vec<Option<isize>>> = text.split(':').map(part).collect();
        let (start, end, step) = match parts.ok_or(EXPECTED)?[..] {
            [Some(only)] => (Some(only), only.checked_add(1).filter(|&end| end != 0), 1),
            [start, end] | [start, end, None] => (start, end, 1),
            [start, end, Some(step @ 1..)] => (start, end, step as usize),
            [_, _, _] => return Err("the step must be at least 1"),
            _ => return Err(EXPECTED),
        };
        Ok(Self { start, end, step })
    }
}

impl Slice {
    /// Unlike Python's, it may not reach outside, or run backwards.
    pub(super) fn of(self, file: &File, vars: &[Variable<'_>]) -> Result<Records> {
        let (all, path) = (file.record_count(), file.path().display());
        let Some(records) = file.unlimited_dimension().map(|dim| dim.id()) else {
            return Err(format!("--records needs an unlimited dimension; {path} has none").into());
        };
        if let Some(var) =
            vars.iter().find(|var| var.dimensions().skip(1).any(|it| it.id() == records))
        {
            return Err(format!(
                "--records needs the records first, and `{}` has them later",
                var.name()
            )
            .into());
        }
        let place = |index: Option<isize>, default| match index {
            None => Some(default),
            Some(index @ ..0) => all.checked_add_signed(index),
            Some(index) => Some(index as usize).filter(|&index| index <= all),
        };
        let has = counted(all, "record");
        let (first, end) = (place(self.start, 0).zip(place(self.end, all)))
            .ok_or_else(|| format!("--records reaches outside {path}, which has {has}"))?;
        let len = (end.checked_sub(first))
            .ok_or_else(|| format!("--records starts at {first}, after its end at {end}"))?;
        Ok(Records { first, count: len.div_ceil(self.step), step: self.step.min(len.max(1)) })
    }
}
