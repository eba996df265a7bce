//! Which values of a variable a request means.

use pinc_core::VarId;
use pinc_core::internal::{Part, Raw, Slab, Unaligned};

use crate::constants::{PINC_DECOMPOSED, PINC_NO_RECORD};
use crate::fault::{Result, ensure, fault};
use crate::handle::Handle;
use crate::pinc::decomposition;
use crate::pointer::{In, Out, size};

/// Each array of indices is null, or has an entry for each axis of the variable.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place<'a> {
    Whole,
    Element(In<'a, i64>),
    Slab {
        start: In<'a, i64>,
        count: In<'a, i64>,
        stride: In<'a, i64>,
        imap: In<'a, i64>,
    },
    /// The lists have `num` such arrays, which are not constant to C, though they are only read.
    List {
        num: i32,
        starts: In<'a, Out<'a, i64>>,
        counts: In<'a, Out<'a, i64>>,
    },
    /// A decomposition of the whole variable, or of one record.
    Decomposed {
        decomp: Handle,
        record: i64,
    },
    /// A decomposition among other axes.
    Among {
        decomp: Handle,
        start: In<'a, i64>,
        count: In<'a, i64>,
        stride: In<'a, i64>,
    },
    /// Whole records of a variable whose first dimension is this one.
    Records {
        dimid: i32,
        first: usize,
        count: usize,
    },
}

impl<'a> Place<'a> {
    /// Its slab, if it is one.
    ///
    /// # Safety
    /// The variable has this many `axes`.
    #[inline]
    unsafe fn slab(&self, axes: usize) -> Option<Slab<'a>> {
        let lists = match *self {
            Self::Element(start) => [start, In::default(), In::default()],
            Self::Slab { start, count, stride, .. } => [start, count, stride],
            _ => return None,
        };
        // SAFETY: each array has an entry for each axis.
        let [start, count, stride] = lists.map(|list| unsafe { list.or_empty(axes) });
        Some(Slab { start, count, stride })
    }

    /// The slab in the variable `var`. `None` if there is an `imap`, or `count` is null.
    #[inline]
    pub(super) fn plain_slab(&self, raw: &Raw, var: usize) -> Option<Slab<'a>> {
        if matches!(self, Self::Slab { count, imap, .. } if count.is_null() || !imap.is_null()) {
            return None;
        }
        // SAFETY: those are the variable's axes.
        unsafe { self.slab(raw.axes(var)?) }
    }

    /// For varm: the count and the stride in memory along each axis of `var`. Call
    /// [`select`](Self::select) first, which checks the counts.
    pub(super) fn map(&self, raw: &Raw, var: VarId) -> Option<Vec<(usize, isize)>> {
        let Self::Slab { count, imap, .. } = self else { return None };
        let axes = raw.axes(var.index()).filter(|_| !imap.is_null())?;
        // SAFETY: each array has an entry for each axis.
        let both = unsafe { count.or_empty(axes).iter().zip(imap.or_empty(axes)) };
        Some(both.map(|(count, distance)| (count.0 as usize, distance.0 as isize)).collect())
    }

    pub(crate) fn select(self, raw: &mut Raw, var: VarId, writes: bool) -> Result<Part> {
        let axes = raw.axes(var.index()).unwrap_or(0);
        Ok(match self {
            Self::Whole => raw.select_whole(var, writes),
            Self::Element(start) | Self::Slab { start, .. } => {
                ensure!(!start.is_null() || axes == 0, NC_EINVALCOORDS, "start is null");
                // SAFETY: those are the variable's axes.
                let slab = unsafe { self.slab(axes) }.unwrap_or_default();
                if matches!(self, Self::Slab { .. }) && slab.count.len() < axes {
                    // A bad start is reported first.
                    raw.select_slab(var, writes, &Slab { start: slab.start, ..Slab::default() })?;
                    return Err(fault!(NC_EEDGE, "count is null"));
                }
                raw.select_slab(var, writes, &slab)
            }
            Self::List { num, starts, counts } => {
                let num = size(num, "num")?;
                ensure!(num <= 1 || axes > 0, NC_EINVAL, "a scalar has 1 value, not {num}");
                // SAFETY: `select_list` asks for the first `num` slabs, and each array has an entry
                // for each axis.
                let slab = move |index| unsafe {
                    let [start, count] =
                        [starts, counts].map(|list| list.at_or_null(index).input().or_empty(axes));
                    Slab { start, count, stride: &[] }
                };
                raw.select_list(var, writes, num, slab)
            }
            Self::Decomposed { decomp, record } => {
                let record = Some(record).filter(|&it| it != PINC_NO_RECORD.into());
                raw.select_share(var, writes, &*decomposition(decomp)?, record)
            }
            Self::Among { decomp, start, count, stride } => {
                ensure!(!start.is_null(), NC_EINVALCOORDS, "start is null");
                ensure!(!count.is_null(), NC_EEDGE, "count is null");
                // SAFETY: each array has an entry for each axis.
                let [start, count, stride] =
                    [start, count, stride].map(|it| unsafe { it.or_empty(axes) });
                let is_own = |axis: &usize| { count[*axis].0 } == PINC_DECOMPOSED.into();
                let own = Vec::from_iter((0..axes).filter(is_own));
                raw.select_among(
                    var,
                    writes,
                    (&*decomposition(decomp)?, &own),
                    &Slab { start, count, stride },
                )
            }
            Self::Records { dimid, first, count } => {
                let var = raw.variable(var)?;
                let is_along =
                    var.dimensions().next().is_some_and(|it| it.id().index() == dimid as usize);
                ensure!(is_along, NC_EBADDIM, "its first dimension is not that of the append");
                let (mut start, mut lens) = (vec![0; axes], var.shape());
                (start[0], lens[0]) = (first, count);
                let [start, count] = [start, lens]
                    .map(|all| Vec::from_iter(all.into_iter().map(|it| Unaligned(it as i64))));
                raw.select_slab(
                    var.id(),
                    writes,
                    &Slab { start: &start, count: &count, stride: &[] },
                )
            }
        }?)
    }
}
