//! `PINC_Datatype`. A layout has one basic type, and is counted in values of it, or in bytes if
//! its values are not a whole number of values apart. It stays a few strides for as long as it is
//! regular.

use std::borrow::Cow;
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
    /// The bytes that all else is counted in: the size of `element`, or 1.
    pub(crate) unit: usize,
    pub(crate) places: Places,
    /// The number of units.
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

/// Runs of one length at one distance are strides.
fn simplest(runs: Vec<(isize, usize)>) -> Places {
    let Some(&(first, len)) = runs.first() else { return Places::Plain(0) };
    let stride = runs.get(1).map_or(0, |(second, _)| second - first);
    match runs.windows(2).all(|pair| pair[1] == (pair[0].0 + stride, len)) {
        true => Places::Strided(first, vec![(runs.len(), stride), (len, 1)]),
        false => Places::Runs(runs.into()),
    }
}

impl Datatype {
    pub(crate) fn basic(element: DataType) -> Self {
        Self { element, unit: element.size(), places: Places::Plain(1), len: 1, bounds: (0, 1) }
    }

    /// The same in a unit that all these distances in bytes are multiples of.
    fn fit_for(&self, distances: &[i64]) -> Cow<'_, Self> {
        if distances.iter().all(|bytes| bytes % self.unit as i64 == 0) {
            return Cow::Borrowed(self);
        }
        let (unit, bytes) = (self.unit, |units: isize| units * self.unit as isize);
        let places = match &self.places {
            Places::Plain(len) => Places::Plain(len * unit),
            Places::Strided(first, axes) => {
                let axes = axes.iter().map(|&(count, stride)| (count, bytes(stride)));
                Places::Strided(bytes(*first), axes.chain([(unit, 1)]).collect())
            }
            Places::Runs(runs) => {
                Places::Runs(runs.iter().map(|&(at, len)| (bytes(at), len * unit)).collect())
            }
        };
        let bounds = (bytes(self.bounds.0), bytes(self.bounds.1));
        Cow::Owned(Self { element: self.element, unit: 1, places, len: self.len * unit, bounds })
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

    /// `count` copies, `stride` units apart.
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
        Ok(Self { places, len, bounds, ..*self })
    }

    /// `count` copies in a row.
    pub(crate) fn times(&self, count: usize) -> Result<Self> {
        self.repeated(count, self.extent() as i128)
    }

    fn shifted(mut self, shift: i128) -> Result<Self> {
        let shift = within_reach(shift)?;
        let moved = |bound: isize| within_reach(bound as i128 + shift as i128);
        self.bounds = (moved(self.bounds.0)?, moved(self.bounds.1)?);
        self.places = match self.places {
            Places::Plain(len) => Places::Strided(shift, vec![(len, 1)]),
            Places::Strided(first, axes) => Places::Strided(first + shift, axes),
            Places::Runs(runs) => {
                Places::Runs(runs.iter().map(|&(at, len)| (at + shift, len)).collect())
            }
        };
        Ok(self)
    }

    /// One after another. They have the element and the unit of `like`.
    fn joined(like: &Self, blocks: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let (mut runs, mut len, mut bounds) = (Vec::<(isize, usize)>::new(), 0, None);
        for block in blocks {
            let block = block?;
            if block.len == 0 {
                continue;
            }
            let (low, high) = bounds.unwrap_or(block.bounds);
            bounds = Some((block.bounds.0.min(low), block.bounds.1.max(high)));
            len = within_reach(len as i128 + block.len as i128)? as usize;
            for &(start, len) in block.runs()?.iter() {
                match runs.last_mut() {
                    Some((at, so_far)) if *at + *so_far as isize == start => *so_far += len,
                    _ => runs.push((start, len)),
                }
            }
        }
        Ok(Self { places: simplest(runs), len, bounds: bounds.unwrap_or_default(), ..*like })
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
    let block = |index| {
        old.times(size(lens.at(index, "blocklengths")?, "a block length")?)?
            .shifted(i128::from(places.at(index, "displacements")?) * old.extent() as i128)
    };
    Datatype::joined(&old, (0..size(count, "count")?).map(block))?.register(new)
}

pub(crate) fn type_create_hvector(
    count: i64,
    block: i64,
    stride: i64,
    old: Handle,
    new: Out<Handle>,
) -> Result {
    let block = datatype(old)?.fit_for(&[stride]).times(size(block, "blocklength")?)?;
    block.repeated(size(count, "count")?, (stride / block.unit as i64).into())?.register(new)
}

pub(crate) fn type_create_struct(
    count: i64,
    lens: In<i64>,
    places: In<i64>,
    types: In<Handle>,
    new: Out<Handle>,
) -> Result {
    let mut blocks = Vec::new();
    for index in 0..size(count, "count")? {
        let len = size(lens.at(index, "blocklengths")?, "a block length")?;
        let (old, place) =
            (datatype(types.at(index, "types")?)?, places.at(index, "displacements")?);
        blocks.extend((len > 0 && old.len > 0).then_some((old, len, place)));
    }
    let mut like = Datatype::basic(blocks.first().map_or(DataType::U8, |(old, ..)| old.element));
    for (old, _, place) in &blocks {
        let (first, other) = (like.element, old.element);
        ensure!(first == other, NC_EMULTITYPES, "the layout has both {first} and {other}");
        if old.unit == 1 || place % old.unit as i64 != 0 {
            like.unit = 1;
        }
    }
    let unit = like.unit as i64;
    let placed = |(old, len, place): &(Arc<Datatype>, usize, i64)| {
        old.fit_for(&[unit]).times(*len)?.shifted((place / unit).into())
    };
    match &blocks[..] {
        [only] => placed(only),
        _ => Datatype::joined(&like, blocks.iter().map(placed)),
    }?
    .register(new)
}

pub(crate) fn type_create_resized(old: Handle, low: i64, extent: i64, new: Out<Handle>) -> Result {
    let old = datatype(old)?.fit_for(&[low, extent]).into_owned();
    let units = |bytes: i128| within_reach(bytes / old.unit as i128);
    let bounds = (units(low.into())?, units(i128::from(low) + i128::from(extent))?);
    Datatype { bounds, ..old }.register(new)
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
    let bytes = found.len * found.unit;
    size.give(bytes.try_into().map_err(|_| fault!(NC_EINTOVERFLOW, "{bytes} does not fit an int"))?)
}

pub(crate) fn type_free(handle: Out<Handle>) -> Result {
    DATATYPES.free(handle, Handle::NULL)
}
