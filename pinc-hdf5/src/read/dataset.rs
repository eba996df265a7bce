//! The messages that say how a dataset's values are stored.

use rust_hdf5::format::messages::data_layout::DataLayoutMessage;
use rust_hdf5::format::messages::dataspace::DataspaceMessage;
use rust_hdf5::format::messages::datatype::DatatypeMessage;
use rust_hdf5::format::messages::fill_value::FillValueMessage;
use rust_hdf5::format::messages::filter::FilterPipeline;
use rust_hdf5::format::messages::*;
use rust_hdf5::format::object_header::ObjectHeaderMessage as Message;

use super::types::{self, Type};
use crate::blocks::{Blocks, number, take};
use crate::error::{ensure, error};
use crate::messages::find;
use crate::{
    Chunks, Dataset, Filter, Index, LARGEST_CHUNK, Layout, MOST_AXES, PerAxis, Result, Superblock,
};

/// Also gives whether each axis is unlimited. `None` if the object is no dataset.
pub(super) fn read(
    blocks: &mut Blocks<'_>,
    messages: &[Message],
    obstacle: &mut Option<String>,
) -> Result<Option<(Dataset, PerAxis<bool>)>> {
    let [Some(space), Some(datatype), Some(layout)] =
        [MSG_DATASPACE, MSG_DATATYPE, MSG_DATA_LAYOUT].map(|it| find(messages, it))
    else {
        return Ok(None);
    };
    let is_shared = |message: &Message| message.flags & MSG_FLAG_SHARED != 0;
    let any_shared = messages.iter().any(|it| it.msg_type != MSG_DATATYPE && is_shared(it));
    ensure!(!any_shared, Unsupported, "pinc reads no table of shared messages");
    let (superblock, sizes) = (blocks.superblock, blocks.superblock.sizes);
    let datatype = match is_shared(datatype) {
        true => types::follow(blocks, &datatype.data)?,
        false => datatype.data.clone(),
    };
    let Type { class, size, is_big_endian, is_atomic } =
        Type::of(blocks, &DatatypeMessage::decode(&datatype, &sizes)?.0);
    if !is_atomic {
        *obstacle = Some("a variable of a user-defined type".into());
    }

    let space = DataspaceMessage::decode(&space.data, &sizes)?.0;
    ensure!(space.dims.len() <= MOST_AXES, Damaged, "it has over {MOST_AXES} dimensions");
    let endless = u64::MAX >> (64 - 8 * sizes.sizeof_size);
    let most = space.max_dims.as_ref().unwrap_or(&space.dims).iter();
    let most = PerAxis::from_iter(most.map(|&most| (most < endless).then_some(most)));
    let mut dataset = Dataset {
        class,
        size,
        is_big_endian,
        extent: space.dims[..].into(),
        fill: fill_value(messages)?.filter(|fill| fill.len() == size),
        layout: Layout::Contiguous(None),
    };
    dataset.layout = if find(messages, MSG_EXTERNAL_FILE_LIST).is_some() {
        Layout::Unreadable("its values are in another file".into())
    } else if space.is_null() {
        Layout::Unreadable("it has a null dataspace, with no values".into())
    } else {
        place(superblock, &dataset, &most, decode_layout(superblock, &layout.data)?, messages)?
    };
    Ok(Some((dataset, most.iter().map(Option::is_none).collect())))
}

fn fill_value(messages: &[Message]) -> Result<Option<Vec<u8>>> {
    Ok(match [MSG_FILL_VALUE, MSG_FILL_VALUE_OLD].map(|it| find(messages, it)) {
        [Some(new), _] => FillValueMessage::decode(&new.data)?.0.fill_value,
        [None, Some(old)] => {
            let mut bytes = &old.data[..];
            let len = number(take(&mut bytes, 4)?);
            Some(take(&mut bytes, len as usize)?.to_vec())
        }
        [None, None] => None,
    })
}

/// The decoder lacks contiguous layouts of versions 1 and 2, which netCDF-Java and HDF5 1.6 wrote.
fn decode_layout(superblock: &Superblock, mut bytes: &[u8]) -> Result<DataLayoutMessage> {
    let &[1..=2, _, 1, ..] = bytes else {
        return Ok(DataLayoutMessage::decode(bytes, &superblock.sizes)?.0);
    };
    take(&mut bytes, 8)?;
    Ok(DataLayoutMessage::contiguous(3, number(take(&mut bytes, superblock.address_size())?), 0))
}

fn place(
    superblock: &Superblock,
    dataset: &Dataset,
    most: &[Option<u64>],
    layout: DataLayoutMessage,
    messages: &[Message],
) -> Result<Layout> {
    let bytes = dataset.bytes_of(&dataset.extent);
    let shape = match &layout {
        &DataLayoutMessage::Contiguous { address, .. } => {
            let address = superblock.defined(address).filter(|_| bytes > 0);
            address.map(|address| superblock.check_holds(address, bytes)).transpose()?;
            return Ok(Layout::Contiguous(address));
        }
        DataLayoutMessage::Compact { data, .. } => {
            ensure!(data.len() as u64 == bytes, Damaged, "its values have the wrong size");
            return Ok(Layout::Compact(data[..].into()));
        }
        DataLayoutMessage::Virtual { .. } => {
            return Ok(Layout::Unreadable("it is a virtual dataset".into()));
        }
        DataLayoutMessage::ChunkedV3 { chunk_dims, .. }
        | DataLayoutMessage::ChunkedV4 { chunk_dims, .. } => chunk_dims,
    };
    // The last length is that of a value.
    let shape = shape.split_last().map(|(_, shape)| shape);
    let shape = shape.filter(|it| it.len() == most.len() && !it.is_empty() && !it.contains(&0));
    let shape = shape.ok_or_else(|| error!(Damaged, "its chunks do not match its dimensions"))?;
    if dataset.bytes_of(shape) > LARGEST_CHUNK {
        return Ok(Layout::Unreadable("its chunks have 4 GiB or more".into()));
    }
    let pipeline = find(messages, MSG_FILTER_PIPELINE).map(|it| FilterPipeline::decode(&it.data));
    let filters = pipeline.transpose()?.into_iter().flat_map(|pipeline| pipeline.0.filters);
    let filters = Vec::from_iter(filters.map(|filter| Filter::from_message(filter, dataset.size)));
    ensure!(filters.len() <= 32, Damaged, "it has over 32 filters");
    let index = Index::from_message(superblock, &layout, shape, most);
    Ok(Layout::Chunked(Chunks { shape: shape.into(), filters, index }))
}
