//! Values of any length, which lie in the collections of the global heap.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use rust_hdf5::format::global_heap::{GlobalHeapCollection, decode_vlen_reference};

use crate::blocks::Blocks;
use crate::error::error;
use crate::{Class, Result, Source, Superblock};

/// The collections that have been read.
#[derive(Debug, Default)]
pub struct Strings {
    collections: HashMap<u64, HashMap<u32, Vec<u8>>>,
}

impl Strings {
    /// The texts that these stored `values` of a string variable stand for.
    pub fn resolve<'a>(
        (file, superblock): (&dyn Source, &Superblock),
        class: Class,
        values: impl Iterator<Item = &'a [u8]>,
    ) -> Result<Vec<Vec<u8>>> {
        let mut this = Self::default();
        let mut text = |value| this.text(&mut Blocks::new(file, superblock), class, value);
        values.map(&mut text).collect()
    }

    /// Up to the first NUL.
    pub(super) fn text(
        &mut self,
        blocks: &mut Blocks<'_>,
        class: Class,
        value: &[u8],
    ) -> Result<Vec<u8>> {
        let (len, text) =
            if class == Class::String { self.object(blocks, value)? } else { (value.len(), value) };
        Ok(text.iter().take(len).take_while(|&&byte| byte != 0).copied().collect())
    }

    /// The number of items that a reference names, and their bytes.
    pub(super) fn object(
        &mut self,
        blocks: &mut Blocks<'_>,
        reference: &[u8],
    ) -> Result<(usize, &[u8])> {
        let (len, address, index) = decode_vlen_reference(reference, &blocks.superblock.sizes)?;
        if len == 0 || address == 0 {
            return Ok((0, &[]));
        }
        let objects = match self.collections.entry(address) {
            Entry::Occupied(objects) => objects.into_mut(),
            Entry::Vacant(place) => place.insert(blocks.within("the heap", address, |blocks| {
                let Range { start, end } = Self::extent(blocks, address)?;
                let bytes = blocks.exactly(start, end - start)?;
                let objects = GlobalHeapCollection::decode(&bytes, &blocks.superblock.sizes)?.0;
                Ok(objects.objects.into_iter().map(|it| (it.index.into(), it.data)).collect())
            })?),
        };
        let offset = blocks.superblock.offset(address);
        let lacks = || error!(Damaged, "the heap at byte {offset} has no object {index}");
        let object = objects.get(&index).ok_or_else(lacks)?;
        blocks.spend(object.len() as u64)?;
        Ok((len as usize, object))
    }

    /// The addresses that the collection at `address` takes.
    pub(crate) fn extent(blocks: &mut Blocks<'_>, address: u64) -> Result<Range<u64>> {
        let start = blocks.exactly(address, 16)?;
        let len = GlobalHeapCollection::decode_size(&start, &blocks.superblock.sizes)? as u64;
        blocks.superblock.check_holds(address, len)?;
        Ok(address..address + len)
    }
}
