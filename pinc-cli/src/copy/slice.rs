//! Choices of indices along a dimension, written as in Python.

use std::str::FromStr;

use pinc_core::internal::normalize;
use pinc_core::{Dimension, File};

use crate::Result;
use crate::output::counted;
use crate::rewrite::Cut;

/// A negative index counts from the end.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slice {
    start: Option<isize>,
    end: Option<isize>,
    step: usize,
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

/// A slice of the dimensions with one name.
#[derive(Clone, Debug)]
pub(super) struct Named(String, Slice);

impl FromStr for Named {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, slice) =
            text.rsplit_once('=').ok_or("expected a dimension and a slice, such as x=10:20")?;
        Ok(Self(name.into(), slice.parse()?))
    }
}

impl Slice {
    /// Unlike in Python, a slice must lie within `dim` and run forwards. `option` and `has` are for
    /// error messages.
    fn of(self, dim: Dimension<'_>, option: &str, has: &str) -> Result<Cut> {
        let all = dim.len();
        let place = |index: Option<isize>, default| match index {
            None => Some(default),
            Some(index @ ..0) => all.checked_add_signed(index),
            Some(index) => Some(index as usize).filter(|&index| index <= all),
        };
        let (first, end) = (place(self.start, 0).zip(place(self.end, all)))
            .ok_or_else(|| format!("{option} reaches outside {has}"))?;
        let len = (end.checked_sub(first))
            .ok_or_else(|| format!("{option} starts at {first}, after its end at {end}"))?;
        if len == 0 && !dim.is_unlimited() {
            return Err(format!("{option} selects nothing, and only records can be none").into());
        }
        Ok(Cut { first, count: len.div_ceil(self.step), step: self.step.min(len.max(1)), to: 0 })
    }
}

/// Sets the `cuts` of the dimensions that are named. A name with no path also means those of groups.
pub(super) fn apply(
    file: &File,
    (records, named): (Option<Slice>, &[Named]),
    cuts: &mut [Cut],
) -> Result<()> {
    let (path, mut is_cut) = (file.path().display(), vec![false; cuts.len()]);
    let mut set = |dim: Dimension<'_>, cut: Cut| -> Result<()> {
        cuts[dim.id().index()] = cut;
        let is_second = std::mem::replace(&mut is_cut[dim.id().index()], true);
        if is_second { Err(format!("`{}` is sliced twice", dim.name()).into()) } else { Ok(()) }
    };
    if let Some(slice) = records {
        let none = || format!("--records needs an unlimited dimension; {path} has none");
        let dim = file.unlimited_dimension().ok_or_else(none)?;
        let has = format!("{path}, which has {}", counted(dim.len(), "record"));
        set(dim, slice.of(dim, "--records", &has)?)?;
    }
    for Named(name, slice) in named {
        let wanted = normalize(name);
        let (in_group, has_groups) = (format!("/{wanted}"), file.groups().len() > 0);
        let is_meant = |dim: &Dimension<'_>| {
            let own = normalize(dim.name());
            own == wanted || has_groups && !wanted.contains('/') && own.ends_with(&in_group)
        };
        let dims = Vec::from_iter(file.dimensions().filter(is_meant));
        if dims.is_empty() {
            return Err(format!("there is no dimension `{name}` in {path}").into());
        }
        for dim in dims {
            let has = format!("`{}`, which has the length {}", dim.name(), dim.len());
            set(dim, slice.of(dim, &format!("--slice {name}"), &has)?)?;
        }
    }
    Ok(())
}
