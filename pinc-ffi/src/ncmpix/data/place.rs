//! Which values of a variable a request means.

use pinc_core::internal::Raw;
use pinc_core::{Extent, Selection, Variable};
use smallvec::SmallVec;

use super::{Lists, Verb};
use crate::constants::PINC_NO_RECORD;
use crate::fault::{Result, ensure, fault};
use crate::handle::Handle;
use crate::pinc::decomposition;
use crate::pointer::{In, size};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Whole,
    Element(In<i64>),
    /// `stride` and `imap` may be null.
    Slab {
        start: In<i64>,
        count: In<i64>,
        stride: In<i64>,
        imap: In<i64>,
    },
    List {
        num: i32,
        starts: In<Array>,
        counts: In<Array>,
    },
    Part {
        decomp: Handle,
        record: i64,
    },
}

/// The lists of varn are not constant to C, though they are only read.
type Array = crate::pointer::Out<i64>;

#[derive(Debug)]
pub(super) struct Selected {
    pub(super) selection: Selection,
    pub(super) len: usize,
    /// For varm: the count and the distance in memory along each axis.
    pub(super) map: Option<Vec<(usize, isize)>>,
}

/// The lengths that a request must keep within.
#[derive(Debug)]
pub(super) struct Bounds<'a> {
    var: Variable<'a>,
    /// For a write, the first is the most records that the file can have.
    pub(super) lens: SmallVec<[usize; 4]>,
    grows: bool,
}

impl Bounds<'_> {
    #[cold]
    fn describe(&self, axis: usize) -> String {
        match self.var.dimensions().nth(axis) {
            Some(dim) if axis > 0 || !self.grows => {
                format!("`{}` (length {})", dim.name(), dim.len())
            }
            _ => format!("the {} records that the file can have", self.lens[0]),
        }
    }

    /// All starts come first, then the counts, then the strides. Null counts or strides are 1.
    #[inline]
    pub(super) fn check(&self, start: In<i64>, count: In<i64>, stride: In<i64>) -> Result {
        self.check_starts(start, count)?;
        let axes = || self.lens.iter().enumerate().map(|(axis, &len)| (axis, len as i128));
        let entry = |list: In<i64>, axis| i128::from(list.get(axis).unwrap_or(1));
        for (axis, len) in axes() {
            let (start, count, stride) =
                (entry(start, axis), entry(count, axis), entry(stride, axis));
            ensure!(count >= 0, NC_ENEGATIVECNT, "the count of axis {axis} is {count}");
            let last = start + (count - 1) * stride.max(1);
            ensure!(
                count == 0 || last < len,
                NC_EEDGE,
                "index {last} is past the end of {}",
                self.describe(axis)
            );
        }
        let bad = axes().find(|&(axis, _)| entry(stride, axis) <= 0);
        bad.map_or(Ok(()), |(axis, _)| {
            Err(fault!(NC_ESTRIDE, "the stride of axis {axis} is {}", entry(stride, axis)))
        })
    }

    #[inline]
    fn check_starts(&self, start: In<i64>, count: In<i64>) -> Result {
        for (axis, &len) in self.lens.iter().enumerate() {
            let start = start.get(axis).ok_or_else(|| fault!(NC_EINVALCOORDS, "start is null"))?;
            let end = len as i64 - i64::from(count.get(axis).unwrap_or(1) > 0);
            ensure!(
                (0..=end).contains(&start),
                NC_EINVALCOORDS,
                "start {start} is outside {}",
                self.describe(axis)
            );
        }
        Ok(())
    }

    fn slab(
        &self,
        start: In<i64>,
        count: In<i64>,
        stride: In<i64>,
        imap: In<i64>,
    ) -> Result<Selected> {
        self.check(start, count, stride)?;
        let (axes, entry) = (0..self.lens.len(), |list: In<i64>, axis| list.get(axis).unwrap_or(1));
        let counts = || axes.clone().map(|axis| entry(count, axis) as usize);
        let extent = |axis| {
            let [start, count, step] =
                [start, count, stride].map(|list| entry(list, axis) as usize);
            Extent::new(start, count, step)
        };
        let map = (!imap.is_null())
            .then(|| counts().zip(axes.clone().map(|axis| entry(imap, axis) as isize)).collect());
        Ok(Selected {
            len: counts().fold(1, usize::saturating_mul),
            selection: axes.clone().map(extent).collect(),
            map,
        })
    }
}

impl Place {
    pub(super) fn select(
        self,
        raw: &Raw,
        var: Variable<'_>,
        verb: Verb,
        lists: &mut Lists,
    ) -> Result<Selected> {
        let lens = var.dimensions().map(|dim| dim.len()).collect();
        let mut bounds = Bounds { var, lens, grows: var.is_record() && verb != Verb::Get };
        if bounds.grows {
            bounds.lens[0] = raw.most_records(var.id());
        }
        let null = In::default();
        match self {
            Self::Whole => {
                let selection = var.shape().into_iter().map(|len| 0..len).collect();
                Ok(Selected { selection, len: var.len(), map: None })
            }
            Self::Element(start) => bounds.slab(start, null, null, null),
            Self::Slab { start, count, stride, imap } => {
                bounds.check_starts(start, count)?;
                ensure!(!count.is_null() || bounds.lens.is_empty(), NC_EEDGE, "count is null");
                bounds.slab(start, count, stride, imap)
            }
            Self::List { num, starts, counts } => {
                let num = size(num, "num")?;
                ensure!(
                    num <= 1 || !bounds.lens.is_empty(),
                    NC_EINVAL,
                    "a scalar has 1 value, not {num}"
                );
                let slab =
                    |index| (starts.at_or_null(index).input(), counts.at_or_null(index).input());
                lists.select(&bounds, var.is_record(), num, slab)
            }
            Self::Part { decomp, record } => {
                let part = decomposition(decomp)?;
                let whole = record == PINC_NO_RECORD.into();
                let within = whole
                    || bounds.lens.first().is_some_and(|&len| (0..len as i64).contains(&record));
                ensure!(within, NC_EINVALCOORDS, "there is no record {record}");
                let selection = if whole { (&*part).into() } else { part.at(record as usize) };
                Ok(Selected { selection, len: part.len(), map: None })
            }
        }
    }
}
