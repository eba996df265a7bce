//! The attributes of an object: the user's, and the hidden ones that make HDF5 into netCDF.

use rust_hdf5::format::dense_attr::read_dense_attributes;
use rust_hdf5::format::messages::attr_info::AttributeInfoMessage;
use rust_hdf5::format::messages::attribute::{
    ATTR_FLAG_TYPE_SHARED, AttributeEntry, AttributeMessage,
};
use rust_hdf5::format::messages::{MSG_ATTR_INFO, MSG_ATTRIBUTE, MSG_FLAG_SHARED};
use rust_hdf5::format::object_header::ObjectHeaderMessage as Message;

use super::types::{self, Type};
use super::{NO_VARIABLE, Strings};
use crate::blocks::{Blocks, address, number, take};
use crate::error::{ensure, error};
use crate::{Attribute, Class, Result};

/// What the hidden attributes say.
#[derive(Default)]
pub(super) struct Hidden {
    /// Whether the dataset is a dimension.
    pub(super) is_scale: bool,
    /// Whether it is nothing else.
    pub(super) has_no_variable: bool,
    pub(super) dimension_id: Option<u64>,
    /// The ids of a variable's dimensions.
    pub(super) coordinates: Vec<u64>,
    /// Their addresses.
    pub(super) scales: Vec<Option<u64>>,
    pub(super) is_classic_model: bool,
    pub(super) provenance: Option<Vec<u8>>,
}

pub(super) fn read_all(
    blocks: &mut Blocks<'_>,
    strings: &mut Strings,
    messages: &[Message],
    obstacle: &mut Option<String>,
) -> Result<(Vec<Attribute>, Hidden)> {
    let (mut attributes, mut hidden) = (Vec::new(), Hidden::default());
    let mut foreign = None;
    for entry in entries(blocks, messages)? {
        let message = decode(blocks, &entry)?;
        let value = Type::of(blocks, &message.datatype);
        match &*message.name {
            "DIMENSION_LIST" if value.class == Class::Vlen => {
                for reference in message.data.chunks_exact(value.size) {
                    let list = strings.object(blocks, reference)?.1;
                    let last = list.chunks_exact(blocks.superblock.address_size()).next_back();
                    hidden.scales.push(last.and_then(address));
                }
            }
            "_Netcdf4Coordinates" => hidden.coordinates = types::integers(&value, &message.data),
            "_Netcdf4Dimid" => hidden.dimension_id = types::integers(&value, &message.data).pop(),
            "_nc3_strict" => hidden.is_classic_model = true,
            "REFERENCE_LIST" | "DIMENSION_LIST" => {}
            name => {
                let attribute = convert(blocks, strings, &message, &value)?;
                let own = attribute.strings.iter().flatten().next().unwrap_or(&attribute.bytes);
                let starts = |text: &str| own.starts_with(text.as_bytes());
                match name {
                    "CLASS" if starts("DIMENSION_SCALE") => hidden.is_scale = true,
                    "NAME" if starts(NO_VARIABLE) => hidden.has_no_variable = true,
                    "CLASS" | "NAME" => foreign = Some(name.to_owned()),
                    "_NCProperties" => hidden.provenance = Some(own.clone()),
                    _ => attributes.push(attribute),
                }
                if !value.is_atomic {
                    *obstacle = Some(format!("the attribute `{name}`, of a user-defined type"));
                }
            }
        }
    }
    if let Some(name) = foreign.filter(|_| !hidden.is_scale) {
        *obstacle = Some(format!("an attribute `{name}`, which netCDF hides"));
    }
    Ok((attributes, hidden))
}

/// In the order of their creation, where that is known.
fn entries(blocks: &mut Blocks<'_>, messages: &[Message]) -> Result<Vec<AttributeEntry>> {
    let (sizes, mut entries) = (blocks.superblock.sizes, Vec::new());
    for Message { msg_type, flags, creation_index, data } in messages {
        if *msg_type == MSG_ATTRIBUTE {
            let is_shared = flags & MSG_FLAG_SHARED != 0;
            ensure!(!is_shared, Unsupported, "pinc reads no table of shared messages");
            let entry = AttributeEntry::parse(data, &sizes)?;
            entries.push(entry.with_creation_index(Some(*creation_index)));
        } else if *msg_type == MSG_ATTR_INFO {
            let info = AttributeInfoMessage::decode(data, &sizes)?.0;
            if info.is_dense() {
                entries.extend(read_dense_attributes(&info, &sizes, blocks)?);
            }
        }
    }
    entries.sort_by_key(AttributeEntry::creation_index);
    Ok(entries)
}

/// An attribute of a named type holds a pointer to it, which is first replaced by the type.
fn decode(blocks: &mut Blocks<'_>, entry: &AttributeEntry) -> Result<AttributeMessage> {
    let why = match entry.decoded() {
        Ok(message) => return Ok(message.clone()),
        Err(why) => error!(Damaged, "its attribute `{}`: {why}", entry.name()),
    };
    let sizes = blocks.superblock.sizes;
    let stored = entry.encode(&sizes);
    let mut rest = &stored[..];
    let &[version @ 2..=3, ATTR_FLAG_TYPE_SHARED] = take(&mut rest, 2)? else { return Err(why) };
    let lengths = take(&mut rest, 6)?;
    let name = take(&mut rest, usize::from(version - 2) + number(&lengths[..2]) as usize)?;
    let datatype = types::follow(blocks, take(&mut rest, number(&lengths[2..4]) as usize)?)?;
    let len = (datatype.len() as u16).to_le_bytes();
    let spliced = [&[version, 0], &lengths[..2], &len, &lengths[4..], name, &datatype, rest];
    Ok(AttributeMessage::decode(&spliced.concat(), &sizes)?.0)
}

fn convert(
    blocks: &mut Blocks<'_>,
    strings: &mut Strings,
    message: &AttributeMessage,
    &Type { mut class, mut size, is_big_endian, .. }: &Type,
) -> Result<Attribute> {
    let (values, mut bytes) = (message.data.chunks_exact(size.max(1)), Vec::new());
    let mut texts = Vec::new();
    match class {
        Class::Char | Class::PaddedString if message.dataspace.dims.is_empty() => {
            (class, size, bytes) = (Class::Char, 1, message.data.clone());
        }
        Class::Char | Class::PaddedString | Class::String => {
            for value in values {
                let is_null = class == Class::String && value.iter().all(|&byte| byte == 0);
                texts.push(Some(strings.text(blocks, class, value)?).filter(|_| !is_null));
            }
            class = Class::String;
        }
        Class::Signed | Class::Unsigned | Class::Float => match is_big_endian {
            true => bytes.extend(values.flatten()),
            false => bytes.extend(values.flat_map(|value| value.iter().rev())),
        },
        Class::Compound | Class::Vlen | Class::Opaque => {}
    }
    Ok(Attribute { name: message.name.clone(), class, size, bytes, strings: texts })
}
