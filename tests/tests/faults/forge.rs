//! Headers as no careful writer makes them.

use std::fs;

use pinc_tests::{Scratch, scratch};

pub(crate) const BYTE: u32 = 1;
pub(crate) const CHAR: u32 = 2;
pub(crate) const SHORT: u32 = 3;
pub(crate) const INT: u32 = 4;
pub(crate) const DOUBLE: u32 = 6;

/// Its name, its type, its count and its bytes.
pub(crate) type Attribute<'a> = (&'a [u8], u32, u64, &'a [u8]);

#[derive(Clone, Copy)]
pub(crate) struct Var<'a> {
    pub(crate) name: &'a [u8],
    pub(crate) dims: &'a [u64],
    pub(crate) attributes: &'a [Attribute<'a>],
    pub(crate) code: u32,
    pub(crate) size: u64,
    pub(crate) begin: u64,
}

/// One with a size field of 0.
pub(crate) fn var<'a>(name: &'a str, code: u32, dims: &'a [u64], begin: u64) -> Var<'a> {
    Var { name: name.as_bytes(), dims, attributes: &[], code, size: 0, begin }
}

/// A file that is built piece by piece. Its padding is not NUL.
pub(crate) struct Forge(pub(crate) Vec<u8>);

impl Forge {
    pub(crate) fn new(version: u8, records: u64) -> Self {
        Self(vec![b'C', b'D', b'F', version]).count(records)
    }

    fn number(mut self, value: u64, is_wide: bool) -> Self {
        self.0.extend(&value.to_be_bytes()[if is_wide { 0 } else { 4 }..]);
        self
    }

    pub(crate) fn word(self, value: u32) -> Self {
        self.number(value.into(), false)
    }

    pub(crate) fn count(self, value: u64) -> Self {
        let is_wide = self.0[3] == 5;
        self.number(value, is_wide)
    }

    fn padded(mut self, bytes: &[u8]) -> Self {
        self.0.extend(bytes);
        self.0.resize(self.0.len().next_multiple_of(4), b'0');
        self
    }

    pub(crate) fn name(self, name: &[u8]) -> Self {
        self.count(name.len() as u64).padded(name)
    }

    fn list<T>(self, tag: u32, items: &[T], item: impl Fn(Self, &T) -> Self) -> Self {
        let tag = if items.is_empty() { 0 } else { tag };
        items.iter().fold(self.word(tag).count(items.len() as u64), item)
    }

    pub(crate) fn dims(self, dims: &[(&str, u64)]) -> Self {
        self.list(10, dims, |out, (name, len)| out.name(name.as_bytes()).count(*len))
    }

    pub(crate) fn attributes(self, attributes: &[Attribute<'_>]) -> Self {
        self.list(12, attributes, |out, &(name, code, count, bytes)| {
            out.name(name).word(code).count(count).padded(bytes)
        })
    }

    pub(crate) fn vars(self, vars: &[Var<'_>]) -> Self {
        self.list(11, vars, |out, var| {
            let out = out.name(var.name).count(var.dims.len() as u64);
            let out = var.dims.iter().fold(out, |out, &dim| out.count(dim));
            let out = out.attributes(var.attributes).word(var.code).count(var.size);
            let is_wide = out.0[3] > 1;
            out.number(var.begin, is_wide)
        })
    }

    /// Adds `bytes` at `offset`, after junk.
    pub(crate) fn at(mut self, offset: usize, bytes: &[u8]) -> Self {
        assert!(offset >= self.0.len());
        self.0.resize(offset, 0xee);
        self.0.extend(bytes);
        self
    }

    pub(crate) fn save(self) -> Scratch {
        let path = scratch();
        fs::write(&path, self.0).unwrap();
        path
    }
}
