//! `PINC_Datatype`. A layout has one basic type, and is counted in values of it, or in bytes if
//! its values are not a whole number of values apart.

use std::borrow::Cow;
use std::sync::Arc;

use pinc_core::DataType;
use pinc_core::internal::{Places, reserve};

use crate::constants::{PINC_ORDER_C, PINC_ORDER_FORTRAN};
use crate::fault::{Result, ensure, fault};
use crate::handle::{Handle, Table};
use crate::pointer::{In, Out, size};

/// The limit of a layout's extent, so that a sum of a few extents cannot overflow.
const REACH: i128 = 1 << 56;

#[derive(Clone, Debug)]
pub(crate) struct Datatype {
    pub(crate) element: DataType,
    /// The unit of `places` and `bounds`, in bytes: the size of `element`, or 1.
    pub(crate) unit: usize,
    pub(crate) places: Places,
    /// The lower and upper bound. As in MPI, their difference is the extent.
    bounds: (isize, isize),
    /// Whether it is from [`type_create_section`].
    pub(crate) is_section: bool,
}

static DATATYPES: Table<Datatype> = Table::new("datatype");

/// The basic types have the numbers of their `nc_type`.
pub(crate) fn basic_type(handle: Handle) -> Option<DataType> {
    DataType::ALL.get(handle.0.wrapping_sub(1)).copied()
}

pub(super) fn require_basic(handle: Handle) -> Result<DataType> {
    basic_type(handle).ok_or_else(|| fault!(NC_EUNSPTETYPE, "a basic datatype is needed"))
}

/// The bytes of `count` values.
pub(super) fn byte_len(count: i64, data_type: DataType) -> Result<usize> {
    size(count.saturating_mul(data_type.size() as i64), "the size")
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

impl Datatype {
    fn basic(element: DataType) -> Self {
        Self {
            element,
            unit: element.size(),
            places: Places::plain(1),
            bounds: (0, 1),
            is_section: false,
        }
    }

    /// `count` values in a row.
    pub(crate) fn plain(element: DataType, count: usize) -> Result<Self> {
        let bounds = (0, within_reach(count as i128)?);
        Ok(Self { places: Places::plain(count), bounds, ..Self::basic(element) })
    }

    /// This layout, counted in bytes unless all `distances` are multiples of its unit.
    fn fit_for(&self, distances: &[i64]) -> Result<Cow<'_, Self>> {
        if distances.iter().all(|bytes| bytes % self.unit as i64 == 0) {
            return Ok(Cow::Borrowed(self));
        }
        let (places, unit) = (self.places.in_bytes(self.unit)?, self.unit as isize);
        let bounds = (self.bounds.0 * unit, self.bounds.1 * unit);
        Ok(Cow::Owned(Self { unit: 1, places, bounds, ..*self }))
    }

    fn extent(&self) -> isize {
        self.bounds.1 - self.bounds.0
    }

    /// `count` copies, `stride` units apart.
    fn repeated(&self, count: usize, stride: i128) -> Result<Self> {
        let stride = within_reach(if count > 1 { stride } else { 0 })?;
        let reach = (count as i128 - 1) * stride as i128;
        let bound = |old: isize, reach: i128| {
            within_reach(if count == 0 { 0 } else { old as i128 + reach })
        };
        let bounds = (bound(self.bounds.0, reach.min(0))?, bound(self.bounds.1, reach.max(0))?);
        within_reach(self.places.count() as i128 * count as i128)?;
        Ok(Self { places: self.places.repeated(count, stride)?, bounds, ..*self })
    }

    /// `count` copies in a row.
    pub(crate) fn times(&self, count: usize) -> Result<Self> {
        self.repeated(count, self.extent() as i128)
    }

    fn shifted(self, shift: i128) -> Result<Self> {
        let shift = within_reach(shift)?;
        let moved = |bound: isize| within_reach(bound as i128 + shift as i128);
        let bounds = (moved(self.bounds.0)?, moved(self.bounds.1)?);
        Ok(Self { places: self.places.shifted(shift)?, bounds, ..self })
    }

    /// Concatenates the `blocks`, which all have the element and the unit of `like`.
    fn joined(like: &Self, blocks: impl Iterator<Item = Result<Self>>) -> Result<Self> {
        let (mut runs, mut len, mut bounds) = (Vec::new(), 0, None);
        for block in blocks {
            let block = block?;
            if block.places.count() == 0 {
                continue;
            }
            let (low, high) = bounds.unwrap_or(block.bounds);
            bounds = Some((block.bounds.0.min(low), block.bounds.1.max(high)));
            len = within_reach(len as i128 + block.places.count() as i128)?;
            block.places.append_to(&mut runs)?;
        }
        Ok(Self { places: Places::from_runs(&runs)?, bounds: bounds.unwrap_or_default(), ..*like })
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
    let count = size(count, "count")?;
    // SAFETY: each array has `count` entries.
    let (lens, places) =
        unsafe { (lens.array(count, "blocklengths")?, places.array(count, "displacements")?) };
    let block = |index: usize| {
        let shift = i128::from(places[index].0) * old.extent() as i128;
        old.times(size(lens[index].0, "a block length")?)?.shifted(shift)
    };
    Datatype::joined(&old, (0..count).map(block))?.register(new)
}

pub(crate) fn type_create_hvector(
    count: i64,
    block: i64,
    stride: i64,
    old: Handle,
    new: Out<Handle>,
) -> Result {
    let block = datatype(old)?.fit_for(&[stride])?.times(size(block, "blocklength")?)?;
    block.repeated(size(count, "count")?, (stride / block.unit as i64).into())?.register(new)
}

pub(crate) fn type_create_struct(
    count: i64,
    lens: In<i64>,
    places: In<i64>,
    types: In<Handle>,
    new: Out<Handle>,
) -> Result {
    let (count, mut blocks) = (size(count, "count")?, Vec::new());
    // SAFETY: each array has `count` entries.
    let (lens, types, places) = unsafe {
        let lens = lens.array(count, "blocklengths")?;
        (lens, types.array(count, "types")?, places.array(count, "displacements")?)
    };
    reserve(&mut blocks, count, "blocks")?;
    for index in 0..count {
        let (len, old) = (size(lens[index].0, "a block length")?, datatype(types[index].0)?);
        blocks.extend((len > 0 && old.places.count() > 0).then_some((old, len, places[index].0)));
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
        old.fit_for(&[unit])?.times(*len)?.shifted((place / unit).into())
    };
    match &blocks[..] {
        [only] => placed(only),
        _ => Datatype::joined(&like, blocks.iter().map(placed)),
    }?
    .register(new)
}

pub(crate) fn type_create_resized(old: Handle, low: i64, extent: i64, new: Out<Handle>) -> Result {
    let old = datatype(old)?.fit_for(&[low, extent])?.into_owned();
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
        // SAFETY: each array has `ndims` entries.
        let entry = |list: In<i32>, what| size(unsafe { list.at(axis, what) }?, what);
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

pub(crate) fn type_create_section(
    ndims: i32,
    extents: In<i64>,
    strides: In<i64>,
    item: i64,
    layout: Handle,
    new: Out<Handle>,
) -> Result {
    let (ndims, mut distances) = (size(ndims, "ndims")?, vec![item]);
    // SAFETY: each array has `ndims` entries.
    let (extents, strides) =
        unsafe { (extents.array(ndims, "extents")?, strides.array(ndims, "strides")?) };
    distances.extend(strides.iter().map(|stride| stride.0));
    let given = datatype(layout)?;
    let given = given.fit_for(&distances)?;
    let unit = given.unit as i64;
    let row = Datatype::plain(given.element, size(item / unit, "size")?)?;
    let mut array = Datatype { unit: given.unit, is_section: true, ..row };
    for (extent, stride) in extents.iter().zip(strides) {
        array = array.repeated(size(extent.0, "an extent")?, (stride.0 / unit).into())?;
    }
    if basic_type(layout).is_none() {
        array.places = array.places.select(&given.places)?;
    }
    array.register(new)
}

pub(crate) fn type_commit(handle: Out<Handle>) -> Result {
    datatype(handle.get("type")?).map(drop)
}

pub(crate) fn type_size(handle: Handle, size: Out<i32>) -> Result {
    let found = datatype(handle)?;
    let bytes = found.places.count() * found.unit;
    size.give(bytes.try_into().map_err(|_| fault!(NC_EINTOVERFLOW, "{bytes} does not fit an int"))?)
}

pub(crate) fn type_free(handle: Out<Handle>) -> Result {
    DATATYPES.free(handle, Handle::NULL)
}
