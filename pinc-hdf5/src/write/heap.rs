//! Puts values of any length into collections of the global heap.

use rust_hdf5::format::global_heap::{
    GlobalHeapCollection, GlobalHeapObject, encode_vlen_reference,
};

use super::Image;
use crate::Result;
use crate::error::ensure;
use crate::superblock::WIDE;

/// The bytes that stand for a string in a variable.
pub const REFERENCE_SIZE: usize = 16;
/// The bytes of the longest string.
const LARGEST_STRING: usize = 1 << 30;
/// The least size of a collection that libhdf5 reads.
const COLLECTION: usize = 4096;
/// A collection's own header, and that of its free space.
const OVERHEAD: usize = 32;

/// The collection that is being filled.
#[derive(Default)]
pub(super) struct Heap {
    collection: GlobalHeapCollection,
    address: u64,
    size: usize,
    free: usize,
}

impl Heap {
    /// Gives the reference to `bytes`, which hold `items` items.
    pub(super) fn add(
        &mut self,
        image: &mut Image,
        bytes: Vec<u8>,
        items: usize,
    ) -> Result<Vec<u8>> {
        ensure!(bytes.len() <= LARGEST_STRING, TooLarge, "a string has at most 1 GiB");
        let needed = GlobalHeapCollection::object_disk_size(&WIDE, bytes.len());
        if needed > self.free {
            self.finish(image);
            self.size = COLLECTION.max(needed + OVERHEAD);
            (self.address, self.free) = (image.reserve(self.size as u64), self.size - OVERHEAD);
        }
        self.free -= needed;
        let index = self.collection.objects.len() as u16 + 1;
        self.collection.objects.push(GlobalHeapObject { index, ref_count: 0, data: bytes });
        Ok(encode_vlen_reference(items as u32, self.address, index.into(), &WIDE))
    }

    pub(super) fn finish(&mut self, image: &mut Image) {
        let collection = std::mem::take(&mut self.collection);
        if !collection.is_empty() {
            let bytes = collection.encode_at_size(&WIDE, self.size);
            image.set(self.address, &bytes.expect("each object was given room"));
        }
    }
}
