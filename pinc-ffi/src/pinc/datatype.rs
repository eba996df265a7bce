//! `PINC_Datatype`. A layout has one basic type, and is counted in values of it. It stays a few
//! strides for as long as it is regular.

use std::sync::Arc;

use pinc_core::DataType;
use pinc_core::internal::Places;

use crate::constants::{PINC_ORDER_C, PINC_ORDER_FORTRAN};
use crate::fault::{Result, ensure, fault};
use crate::handle::{Handle, Table};
use crate::pointer::{In, Out, size};

/// No layout reaches further, so that sums of a few reaches cannot overflow.
const REACH: i128 = 1 << 56;

#[derive(Clone, Debug)]
pub(crate) struct Datatype {
    pub(crate) element: DataType,
    pub(crate) places: Places,
    /// The number of values.
    pub(crate) len: usize,
    /// Where it starts and ends; the distance is that between two of them in a row.
    bounds: (isize, isize),
}

static DATATYPES: Table<Datatype> = Table::new("datatype");

/// The basic types have the numbers of their `nc_type`.
pub(crate) fn basic_type(handle: Handle) -> Option<DataType> {
    DataType::ALL.get(handle.0.wrapping_sub(1)).copied()
}

pub(crate) fn datatype(handle: Handle) -> Result<Arc<Datatype>> {
    match basic_type(handle) {
        Some(element) => Ok(Arc::new(Datatype::basic(element))),
        None => {
            DATATYPES.get(handle).map_err(|unknown| fault!(NC_EUNSPTETYPE, "{}", unknown.message))
        }
    }
}

fn within_reach(value: i128) -> Result<isize> {
    ensure!(value.abs() <= REACH, NC_ETYPESIZE, "the layout is larger than memory");
    Ok(value as isize)
}

/// Room for `count` runs.
pub(crate) fn reserve_runs(count: usize) -> Result<Vec<(isize, usize)>> {
    let mut runs = Vec::new();
    runs.try_reserve(count)
        .map_err(|_| fault!(NC_ENOMEM, "the {count} runs of the layout exceed memory"))?;
    Ok(runs)
}

impl Datatype {
    pub(crate) fn basic(element: DataType) -> Self {
        Self { element, places: Places::Plain(1), len: 1, bounds: (0, 1) }
    }

    fn extent(&self) -> isize {
        self.bounds.1 - self.bounds.0
    }

    /// The start and length of each run, in order.
    pub(crate) fn runs(&self) -> Result<Arc<[(isize, usize)]>> {
        let (first, mut axes) = match &self.places {
            Places::Runs(runs) => return Ok(runs.clone()),
            &Places::Plain(len) => (0, vec![(len, 1)]),
            Places::Strided(first, axes) => (*first, axes.clone()),
        };
        let mut len = 1;
        while let Some((count, _)) =
            axes.pop_if(|(count, stride)| *count == 1 || *stride == len as isize)
        {
            len *= count;
        }
        let count = self.len.checked_div(len).unwrap_or(0);
        let start = |mut run: usize| {
            axes.iter().rev().fold(first, |start, &(count, stride)| {
                let index = run % count;
                run /= count;
                start + index as isize * stride
            })
        };
        let mut runs = reserve_runs(count)?;
        runs.extend((0..count).map(|run| (start(run), len)));
        Ok(runs.into())
    }

    /// `count` copies, `stride` values apart.
    pub(crate) fn repeated(&self, count: usize, stride: i128) -> Result<Self> {
        let stride = within_reach(if count > 1 { stride } else { 0 })?;
        let reach = (count as i128 - 1) * stride as i128;
        let bound = |old: isize, reach: i128| {
            within_reach(if count == 0 { 0 } else { old as i128 + reach })
        };
        let bounds = (bound(self.bounds.0, reach.min(0))?, bound(self.bounds.1, reach.max(0))?);
        let len = within_reach(self.len as i128 * count as i128)? as usize;
        let places = match &self.places {
            &Places::Plain(own) if count < 2 || stride == own as isize => Places::Plain(len),
            &Places::Plain(own) => Places::Strided(0, vec![(count, stride), (own, 1)]),
            Places::Strided(first, axes) => {
                Places::Strided(*first, [&[(count, stride)], &axes[..]].concat())
            }
            Places::Runs(_) if count == 1 => self.places.clone(),
            Places::Runs(old) => {
                let mut runs = reserve_runs(old.len() * count)?;
                let shifts = (0..count as isize).take_while(|_| len > 0).map(|copy| copy * stride);
                runs.extend(
                    shifts.flat_map(|shift| old.iter().map(move |&(at, len)| (at + shift, len))),
                );
                Places::Runs(runs.into())
            }
        };
        Ok(Self { element: self.element, places, len, bounds })
    }

    /// `count` copies in a row.
    pub(crate) fn times(&self, count: usize) -> Result<Self> {
        self.repeated(count, self.extent() as i128)
    }

    fn shifted(mut self, shift: i128) -> Result<Self> {
        let shift = within_reach(shift)?;
        self.bounds = (self.bounds.0 + shift, self.bounds.1 + shift);
        self.places = match self.places {
            Places::Plain(len) => Places::Strided(shift, vec![(len, 1)]),
            Places::Strided(first, axes) => Places::Strided(first + shift, axes),
            Places::Runs(runs) => {
                Places::Runs(runs.iter().map(|&(at, len)| (at + shift, len)).collect())
            }
        };
        Ok(self)
    }

    fn register(self, new: Out<Handle>) -> Result {
        new.required("newtype")?.give(DATATYPES.insert(self))
    }
}

pub(crate) fn type_contiguous(count: i32, old: Handle, new: Out<Handle>) -> Result {
    datatype(old)?.times(size(count, "count")?)?.register(new)
}

pub(crate) fn type_vector(
    count: i32,
    block: i32,
    stride: i32,
    old: Handle,
    new: Out<Handle>,
) -> Result {
    let old = datatype(old)?;
    let block = old.times(size(block, "blocklength")?)?;
    block.repeated(size(count, "count")?, i128::from(stride) * old.extent() as i128)?.register(new)
}

pub(crate) fn type_indexed(
    count: i32,
    lens: In<i32>,
    places: In<i32>,
    old: Handle,
    new: Out<Handle>,
) -> Result {
    let old = datatype(old)?;
    let (mut runs, mut len, mut bounds) = (Vec::new(), 0, None);
    for index in 0..size(count, "count")? {
        let block = old.times(size(lens.at(index, "blocklengths")?, "a block length")?)?;
        let block =
            block.shifted(i128::from(places.at(index, "displacements")?) * old.extent() as i128)?;
        if block.len > 0 {
            let (low, high) = bounds.unwrap_or(block.bounds);
            bounds = Some((block.bounds.0.min(low), block.bounds.1.max(high)));
            len = within_reach(len as i128 + block.len as i128)? as usize;
            runs.extend_from_slice(&block.runs()?);
        }
    }
    let (places, bounds) = (Places::Runs(runs.into()), bounds.unwrap_or_default());
    Datatype { element: old.element, places, len, bounds }.register(new)
}

pub(crate) fn type_create_subarray(
    ndims: i32,
    sizes: In<i32>,
    counts: In<i32>,
    starts: In<i32>,
    order: i32,
    old: Handle,
    new: Out<Handle>,
) -> Result {
    ensure!(
        [PINC_ORDER_C, PINC_ORDER_FORTRAN].contains(&order),
        NC_EINVAL,
        "there is no order {order}"
    );
    let (ndims, mut array) = (size(ndims, "ndims")?, Datatype::clone(&*datatype(old)?));
    for fastest in 0..ndims {
        let axis = if order == PINC_ORDER_C { ndims - 1 - fastest } else { fastest };
        let entry = |list: In<i32>, what| size(list.at(axis, what)?, what);
        let (len, count, start) =
            (entry(sizes, "sizes")?, entry(counts, "subsizes")?, entry(starts, "starts")?);
        ensure!(
            start + count <= len,
            NC_EINVAL,
            "{count} values from {start} do not fit the {len} of axis {axis}"
        );
        let stride = array.extent() as i128;
        array = array.times(count)?.shifted(start as i128 * stride)?;
        array.bounds = (0, within_reach(len as i128 * stride)?);
    }
    array.register(new)
}

pub(crate) fn type_commit(handle: Out<Handle>) -> Result {
    datatype(handle.input().at(0, "type")?).map(drop)
}

pub(crate) fn type_size(handle: Handle, size: Out<i32>) -> Result {
    let found = datatype(handle)?;
    let bytes = found.len * found.element.size();
    size.give(bytes.try_into().map_err(|_| fault!(NC_EINTOVERFLOW, "{bytes} does not fit an int"))?)
}

pub(crate) fn type_free(handle: Out<Handle>) -> Result {
    DATATYPES.free(handle, Handle::NULL)
}
