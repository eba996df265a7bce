//! Encodes a classic header. The grammar stands beside the decoder.

use std::cell::Cell;

use super::name::Name;
use super::{Attribute, AttributeValue, Format, Header, NC_ATTRIBUTE, NC_DIMENSION, NC_VARIABLE};

/// Where the record count lies in every format.
pub(super) const NUMRECS_OFFSET: u64 = 4;

struct Encoder<F, N> {
    format: Format,
    emit: F,
    /// Called before each name.
    at_name: N,
}

impl<F: FnMut(&[u8]), N: FnMut()> Encoder<F, N> {
    /// A value too large for its field, which only `vsize` can be, becomes all ones.
    #[inline(always)]
    fn number(&mut self, value: u64, size: usize) {
        if size == 4 {
            (self.emit)(&u32::try_from(value).unwrap_or(u32::MAX).to_be_bytes());
        } else {
            (self.emit)(&value.to_be_bytes());
        }
    }

    #[inline(always)]
    fn count(&mut self, count: u64) {
        self.number(count, self.format.count_size());
    }

    fn padded(&mut self, bytes: &[u8]) {
        (self.emit)(bytes);
        (0..bytes.len().wrapping_neg() % 4).for_each(|_| (self.emit)(&[0]));
    }

    fn name(&mut self, name: &Name) {
        (self.at_name)();
        self.count(name.as_bytes().len() as u64);
        self.padded(name.as_bytes());
    }

    fn list<T>(&mut self, tag: u32, items: &[T], item: impl Fn(&mut Self, &T)) {
        self.number(if items.is_empty() { 0 } else { tag.into() }, 4);
        self.count(items.len() as u64);
        items.iter().for_each(|it| item(self, it));
    }

    #[inline(always)]
    fn value(&mut self, value: &AttributeValue) {
        self.number(value.data_type as u64, 4);
        self.count(value.len() as u64);
        self.padded(&value.bytes);
    }

    fn attributes(&mut self, attributes: &[Attribute]) {
        self.list(NC_ATTRIBUTE, attributes, |out, Attribute { name, value }| {
            out.name(name);
            out.value(value);
        });
    }

    fn header(&mut self, header: &Header, records: u64) {
        (self.emit)(&[b'C', b'D', b'F', self.format as u8]);
        self.count(records);
        self.list(NC_DIMENSION, &header.dims, |out, dim| {
            out.name(&dim.name);
            out.count(dim.len);
        });
        self.attributes(&header.attributes);
        self.list(NC_VARIABLE, &header.vars, |out, var| {
            out.name(&var.name);
            out.count(var.dims.len() as u64);
            var.dims.iter().for_each(|&dim| out.count(dim as u64));
            out.attributes(&var.attributes);
            out.number(var.data_type as u64, 4);
            out.count(var.padded_size());
            out.number(var.begin, out.format.offset_size());
        });
    }
}

impl Header {
    /// The header's bytes, with this count of records.
    pub(crate) fn encode(&self, records: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.sections.header_len as usize);
        self.emit(records, |part| bytes.extend_from_slice(part));
        bytes
    }

    /// Passes the same bytes to `emit`, in small pieces.
    pub(super) fn emit(&self, records: u64, emit: impl FnMut(&[u8])) {
        Encoder { format: self.format, emit, at_name: || () }.header(self, records);
    }

    /// Where each name starts, in the order of the file, and where the header ends.
    pub(super) fn name_offsets(&self) -> (Vec<u64>, u64) {
        let (len, mut offsets) = (Cell::new(0), Vec::new());
        let emit = |part: &[u8]| len.set(len.get() + part.len() as u64);
        Encoder { format: self.format, emit, at_name: || offsets.push(len.get()) }.header(self, 0);
        (offsets, len.get())
    }

    /// The bytes of one name, and of the value that follows it if it is an attribute's.
    pub(super) fn encode_item(&self, name: &Name, value: Option<&AttributeValue>) -> Vec<u8> {
        let mut bytes = Vec::new();
        let emit = |part: &[u8]| bytes.extend_from_slice(part);
        let mut out = Encoder { format: self.format, emit, at_name: || () };
        out.name(name);
        value.into_iter().for_each(|value| out.value(value));
        bytes
    }

    pub(crate) fn encoded_len(&self) -> u64 {
        let mut len = 0;
        self.emit(0, |part| len += part.len());
        len as u64
    }

    /// The offset and the bytes of the record count alone.
    pub(crate) fn encode_records(&self, records: u64) -> (u64, Vec<u8>) {
        (NUMRECS_OFFSET, records.to_be_bytes()[8 - self.format.count_size()..].into())
    }
}
