//! Zstandard, if the feature `zstd` is on.

use crate::Result;

#[derive(Default)]
pub(super) struct Contexts {
    #[cfg(feature = "zstd")]
    compressor: Option<zstd::bulk::Compressor<'static>>,
    #[cfg(feature = "zstd")]
    decompressor: Option<zstd::bulk::Decompressor<'static>>,
}

#[cfg(feature = "zstd")]
impl Contexts {
    pub(super) fn compress(
        &mut self,
        level: i32,
        input: &[u8],
        output: &mut Vec<u8>,
    ) -> Result<()> {
        let compressor = self.compressor.get_or_insert_default();
        compressor.set_compression_level(level)?;
        crate::error::resize(output, zstd::zstd_safe::compress_bound(input.len()))?;
        let len = compressor.compress_to_buffer(input, &mut output[..])?;
        output.truncate(len);
        Ok(())
    }

    /// `output` is as long as the result may be, and is cut to it.
    pub(super) fn decompress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let decompressor = self.decompressor.get_or_insert_default();
        let len = decompressor.decompress_to_buffer(input, &mut output[..]).map_err(|why| {
            crate::error::error!(Damaged, "it does not inflate to {} bytes: {why}", output.len())
        })?;
        output.truncate(len);
        Ok(())
    }
}

#[cfg(not(feature = "zstd"))]
impl Contexts {
    pub(super) fn compress(&mut self, level: i32, _: &[u8], _: &mut Vec<u8>) -> Result<()> {
        Err(super::Filter::Zstandard(level).lacking())
    }

    pub(super) fn decompress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        self.compress(0, input, output)
    }
}
