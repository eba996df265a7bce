//! The real file system, on which zeros take no room.

use std::io;
use std::ops::Range;
use std::path::Path;

use pinc_core::Options;
use pinc_core::internal::{Capabilities, Storage, Striping};

use crate::layer::{Layer, forward};

/// It drops the writes that hold only zeros, so it suits files in which no byte is written twice.
#[derive(Debug)]
pub struct Sparse;

impl Sparse {
    /// Options for any rank.
    pub fn options() -> Options {
        Self.into_options()
    }
}

impl Layer for Sparse {
    fn wrap(&self, file: Box<dyn Storage>, _: &Path, _: Striping) -> Box<dyn Storage> {
        Box::new(WithHoles(file))
    }
}

#[derive(Debug)]
struct WithHoles(Box<dyn Storage>);

impl Storage for WithHoles {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<usize> {
        self.0.read_at(bytes, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<usize> {
        static ZEROS: [u8; 4096] = [0; 4096];
        let is_hole = bytes.len() > ZEROS.len()
            && bytes.chunks(ZEROS.len()).all(|page| ZEROS.starts_with(page));
        if is_hole { Ok(bytes.len()) } else { self.0.write_at(bytes, offset) }
    }

    fn allocate(&self, _: u64, _: u64) -> io::Result<()> {
        Ok(())
    }

    forward!(0: identity, is_at, length, set_length, next_data, sync, flush, invalidate, lock, is_locked);

    fn close(&mut self) -> io::Result<()> {
        self.0.close()
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }
}
