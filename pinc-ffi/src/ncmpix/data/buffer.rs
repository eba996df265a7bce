//! Where a request's values are in memory.

use pinc_core::DataType;
use pinc_core::internal::{Foreign, Places};

use super::place::Selected;
use crate::constants::NC_COUNT_IGNORE;
use crate::fault::{Result, ensure, fault};
use crate::handle::Handle;
use crate::pinc::{Datatype, basic_type, datatype, reserve_runs};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    address: *mut u8,
    content: Content,
}

#[derive(Clone, Copy, Debug)]
enum Content {
    /// As many values as are selected, of the type in the function's name.
    Typed(DataType),
    Flexible(i64, Handle),
}

fn check_text(memory: DataType, stored: DataType) -> Result {
    let alike = (memory == DataType::Char) == (stored == DataType::Char);
    ensure!(alike, NC_ECHAR, "it is {stored}, which does not convert to or from {memory}");
    Ok(())
}

impl Buffer {
    pub(crate) fn typed(address: *mut u8, data_type: DataType) -> Self {
        Self { address, content: Content::Typed(data_type) }
    }

    pub(crate) fn flexible(address: *mut u8, count: i64, datatype: Handle) -> Self {
        Self { address, content: Content::Flexible(count, datatype) }
    }

    /// Its address and type, if it has just as many values as are selected, one after another.
    pub(super) fn plain(&self) -> Option<(*mut u8, DataType)> {
        match self.content {
            Content::Typed(data_type) => Some((self.address, data_type)),
            Content::Flexible(..) => None,
        }
    }

    /// The type in a function's name is checked before the selection, and a datatype after it.
    pub(super) fn check_text(&self, stored: DataType) -> Result {
        if let Content::Typed(memory) = self.content { check_text(memory, stored) } else { Ok(()) }
    }

    /// The type of the values, and where they are; or their bytes, if they are out of step.
    /// `None` if there is nothing to transfer. A `bufcount` of 0 says so, whatever is selected.
    pub(super) fn locate(
        &self,
        stored: DataType,
        selected: &Selected,
        bytes_are_text: bool,
    ) -> Result<Option<(DataType, Foreign)>> {
        let plain = |data_type| Datatype::basic(data_type).times(selected.len);
        let mut layout = match self.content {
            Content::Typed(memory) => plain(memory),
            Content::Flexible(_, Handle::NULL) => plain(stored),
            Content::Flexible(0, _) => return Ok(None),
            Content::Flexible(count, handle) if count == NC_COUNT_IGNORE.into() => plain(
                basic_type(handle)
                    .ok_or_else(|| fault!(NC_EINVAL, "a bufcount of -1 needs a basic datatype"))?,
            ),
            Content::Flexible(count @ ..0, _) => Err(fault!(NC_EINVAL, "bufcount is {count}")),
            Content::Flexible(count, handle) => datatype(handle)?.times(count as usize),
        }?;
        if bytes_are_text && stored == DataType::Char && layout.element.size() == 1 {
            layout.element = stored;
        }
        check_text(layout.element, stored)?;
        let (element, size) = (layout.element, layout.element.size());
        let in_step = layout.unit == size;
        let (wanted, given) = (selected.len, if in_step { layout.len } else { layout.len / size });
        ensure!(
            wanted == given,
            NC_EIOMISMATCH,
            "{wanted} values are selected, but the buffer has {given}"
        );
        if wanted == 0 {
            return Ok(None);
        }
        ensure!(!self.address.is_null(), NC_ENULLBUF, "the buffer is null");
        let places = match &selected.map {
            None => layout.places,
            Some(map) if in_step => mapped(&layout, map)?,
            Some(map) => {
                let axes = map.iter().map(|it| (it.0, it.1.saturating_mul(size as isize)));
                mapped(&layout, &Vec::from_iter(axes.chain([(size, 1)])))?
            }
        };
        let data_type = if in_step { element } else { DataType::U8 };
        Ok(Some((element, Foreign { address: self.address, data_type, places })))
    }
}

/// An `imap` counts in values of the layout, as if those lay one after another.
fn mapped(layout: &Datatype, map: &[(usize, isize)]) -> Result<Places> {
    let runs = layout.runs()?;
    if let [(first, _)] = *runs {
        return Ok(Places::Strided(first, map.into()));
    }
    let mut places = reserve_runs(layout.len)?;
    places.extend(runs.iter().flat_map(|&(start, len)| (start..).take(len).map(|at| (at, 1))));
    let place = |mut value: usize| {
        let index = map.iter().rev().fold(0_isize, |index, &(count, stride)| {
            let along = (value % count) as isize;
            value /= count;
            index.saturating_add(along.saturating_mul(stride))
        });
        places
            .get(index as usize)
            .copied()
            .ok_or_else(|| fault!(NC_EINVAL, "imap reaches outside the datatype"))
    };
    Ok(Places::Runs((0..layout.len).map(place).collect::<Result<_>>()?))
}
