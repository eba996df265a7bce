//! Where a request's values are in memory.

use pinc_core::DataType;
use pinc_core::internal::Foreign;

use crate::constants::NC_COUNT_IGNORE;
use crate::fault::{Result, ensure, fault};
use crate::handle::Handle;
use crate::pinc::{Datatype, basic_type, datatype};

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

    /// The address and the type, if the buffer is contiguous and takes its size from the selection.
    pub(super) fn plain(&self) -> Option<(*mut u8, DataType)> {
        match self.content {
            Content::Typed(data_type) => Some((self.address, data_type)),
            Content::Flexible(count, handle) if count == NC_COUNT_IGNORE.into() => {
                Some((self.address, basic_type(handle)?))
            }
            Content::Flexible(..) => None,
        }
    }

    pub(super) fn is_section(&self) -> bool {
        matches!(self.content, Content::Flexible(_, it) if datatype(it).is_ok_and(|it| it.is_section))
    }

    /// The type in a function's name is checked before the selection, and a datatype after it.
    pub(super) fn check_text(&self, stored: DataType) -> Result {
        if let Content::Typed(memory) = self.content { check_text(memory, stored) } else { Ok(()) }
    }

    /// Finds the `wanted` values in the buffer; for varm, `map` gives their order. Returns `None`
    /// if nothing is selected, or if `bufcount` is 0.
    pub(super) fn locate(
        &self,
        stored: DataType,
        (wanted, map): (usize, Option<Vec<(usize, isize)>>),
        bytes_are_text: bool,
    ) -> Result<Option<Foreign>> {
        let plain = |data_type| Datatype::plain(data_type, wanted);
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
        let Datatype { element: data_type, unit, mut places, is_section, .. } = layout;
        let (size, is_bytewise) = (data_type.size(), unit != data_type.size());
        let given = if is_bytewise { places.count() / size } else { places.count() };
        // A section stands for an array, which may have more values than are used.
        let is_part = is_section && (wanted < given || map.is_some());
        ensure!(
            wanted == given || is_part,
            NC_EIOMISMATCH,
            "{wanted} values are selected, but the buffer has {given}"
        );
        if wanted == 0 {
            return Ok(None);
        }
        ensure!(!self.address.is_null(), NC_ENULLBUF, "the buffer is null");
        if let Some(mut map) = map.or_else(|| is_part.then(|| vec![(wanted, 1)])) {
            if is_bytewise {
                map.iter_mut().for_each(|axis| axis.1 = axis.1.saturating_mul(size as isize));
                map.push((size, 1));
            }
            places = places.mapped(&map)?;
        }
        Ok(Some(Foreign { address: self.address, data_type, places, is_bytewise }))
    }
}
