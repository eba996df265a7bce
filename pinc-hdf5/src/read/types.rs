//! HDF5's datatypes, as netCDF sees them.

use rust_hdf5::format::messages::MSG_DATATYPE;
use rust_hdf5::format::messages::datatype::{ByteOrder, DatatypeMessage, IeeeFormat};
use rust_hdf5::format::sohm::{SharedLocation, SharedMessagePointer};

use crate::blocks::{Blocks, number};
use crate::error::{ensure, error};
use crate::messages::{find, messages};
use crate::{Class, Result};

pub(super) struct Type {
    pub(super) class: Class,
    pub(super) size: usize,
    pub(super) is_big_endian: bool,
    /// Whether netCDF has it without a definition by the user.
    pub(super) is_atomic: bool,
}

impl Type {
    pub(super) fn of(blocks: &Blocks<'_>, message: &DatatypeMessage) -> Self {
        use DatatypeMessage::*;
        let size = message.element_size_ctx(&blocks.superblock.sizes) as usize;
        let is_ieee = |format| matches!(format, IeeeFormat::Binary32 | IeeeFormat::Binary64);
        let class = match message {
            Enum { base, .. } => return Self { is_atomic: false, ..Self::of(blocks, base) },
            &FixedPoint { signed, bit_offset: 0, bit_precision, .. }
                if [1, 2, 4, 8].contains(&size) && usize::from(bit_precision) == 8 * size =>
            {
                if signed {
                    Class::Signed
                } else {
                    Class::Unsigned
                }
            }
            FloatingPoint { size: 4 | 8, .. } if message.ieee_format().is_some_and(is_ieee) => {
                Class::Float
            }
            FixedString { size: 1, .. } => Class::Char,
            FixedString { size: 2.., .. } => Class::PaddedString,
            VarLenString { .. } => Class::String,
            VarLenSequence { .. } => Class::Vlen,
            Compound { .. } => Class::Compound,
            _ => Class::Opaque,
        };
        let is_big_endian = message.scalar_byte_order() == Some(ByteOrder::BigEndian);
        let is_atomic = !matches!(class, Class::Vlen | Class::Compound | Class::Opaque);
        Self { class, size, is_big_endian, is_atomic }
    }
}

/// The datatype message of the named type that `pointer` points to.
pub(super) fn follow(blocks: &mut Blocks<'_>, pointer: &[u8]) -> Result<Vec<u8>> {
    let pointer = SharedMessagePointer::decode(pointer, &blocks.superblock.sizes)?;
    let is_named = pointer.location == SharedLocation::Committed;
    ensure!(is_named, Unsupported, "pinc reads no table of shared messages");
    let messages = messages(blocks, pointer.oh_addr)?;
    let found = find(&messages, MSG_DATATYPE).map(|message| message.data.clone());
    found.ok_or_else(|| error!(Damaged, "its type is an object that is no type"))
}

/// The 32-bit integers that a hidden attribute holds.
pub(super) fn integers(value: &Type, bytes: &[u8]) -> Vec<u64> {
    let decode = |bytes: &[u8]| match value.is_big_endian {
        true => number(&Vec::from_iter(bytes.iter().rev().copied())),
        false => number(bytes),
    };
    match value.class {
        Class::Signed | Class::Unsigned => bytes.chunks_exact(value.size).map(decode).collect(),
        _ => Vec::new(),
    }
}
