//! The bytes of a file's structures, with a bound on what they may cost.

use rust_hdf5::format::checksum::checksum_metadata;
use rust_hdf5::format::{BlockReader, FormatError, FormatResult};

use crate::error::{ensure, error, guarded, resize};
use crate::{Error, Result, Source, Superblock};

/// Reads structures by their addresses, which count from the superblock.
pub(crate) struct Blocks<'a> {
    source: &'a dyn Source,
    pub(crate) superblock: &'a Superblock,
    /// Structures can point to each other many times, so a small file could cost without end.
    budget: u64,
    /// The original error, of which rust-hdf5's decoder got only the text.
    failure: Option<Error>,
}

impl<'a> Blocks<'a> {
    pub(crate) fn new(source: &'a dyn Source, superblock: &'a Superblock) -> Self {
        let budget = superblock.end.saturating_mul(32).saturating_add(8 << 20);
        Self { source, superblock, budget, failure: None }
    }

    pub(crate) fn spend(&mut self, bytes: u64) -> Result<()> {
        let spent = || error!(TooLarge, "the metadata repeats itself to 32 times the file's size");
        self.budget = self.budget.checked_sub(bytes).ok_or_else(spent)?;
        Ok(())
    }

    /// Up to `len` bytes.
    pub(crate) fn some(&mut self, address: u64, len: u64) -> Result<Vec<u8>> {
        let (offset, mut bytes) = (self.superblock.offset(address), Vec::new());
        let len = len.min(self.superblock.end.saturating_sub(offset));
        self.spend(len)?;
        resize(&mut bytes, len as usize)?;
        if len > 0 {
            let found = self.source.read(&mut bytes, offset)?;
            ensure!(found == bytes.len(), Truncated, "the file ends inside it");
        }
        Ok(bytes)
    }

    pub(crate) fn exactly(&mut self, address: u64, len: u64) -> Result<Vec<u8>> {
        self.superblock.check_holds(address, len)?;
        self.some(address, len)
    }

    /// A structure whose last four bytes are the checksum of the others, without them.
    pub(crate) fn checked(&mut self, address: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = self.exactly(address, len.max(4))?;
        let sum = bytes.split_off(bytes.len() - 4);
        ensure!(sum == checksum_metadata(&bytes).to_le_bytes(), Damaged, "its checksum is wrong");
        Ok(bytes)
    }

    /// Decodes the `structure` at `address`, and names it in an error.
    pub(crate) fn within<T>(
        &mut self,
        structure: &str,
        address: u64,
        decode: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let decoded = guarded(|| decode(self));
        let result = self.failure.take().map_or(decoded, Err);
        result.map_err(|error| error.within(structure, self.superblock.offset(address)))
    }
}

impl BlockReader for Blocks<'_> {
    fn read_block(&mut self, address: u64, len: u64) -> FormatResult<Vec<u8>> {
        self.some(address, len)
            .map_err(|error| FormatError::InvalidData(self.failure.insert(error).message.clone()))
    }
}

/// An unsigned number of up to 8 bytes.
pub(crate) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |sum, &byte| sum << 8 | u64::from(byte))
}

/// An address, unless it is the undefined one.
pub(crate) fn address(bytes: &[u8]) -> Option<u64> {
    bytes.iter().any(|&byte| byte != 0xff).then(|| number(bytes))
}

/// Takes the next `len` bytes of a structure.
pub(crate) fn take<'a>(bytes: &mut &'a [u8], len: usize) -> Result<&'a [u8]> {
    bytes.split_off(..len).ok_or_else(|| error!(Damaged, "it ends too early"))
}
