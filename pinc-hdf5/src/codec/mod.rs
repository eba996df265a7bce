//! The filters between a chunk's values and its bytes in the file.

mod deflate;
mod fletcher;
mod quantize;
mod shuffle;
mod zstandard;

use std::fmt;
use std::mem::swap;

use rust_hdf5::format::messages::filter::{self as message, *};

pub use self::quantize::{Quantizer, Rounding};
use crate::error::{ensure, error, guarded, resize};
use crate::{Error, LARGEST_CHUNK, Result};

/// One step from values to stored bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Filter {
    /// Appends a checksum.
    Fletcher32,
    /// Sorts the bytes of values of this size into planes.
    Shuffle(usize),
    /// zlib's format, at a level from 0 to 9.
    Deflate(u32),
    /// Zstandard, at this level.
    Zstandard(i32),
    /// One that pinc lacks, by its number and name.
    Other(u16, String),
}

impl Filter {
    pub(crate) fn from_message(filter: message::Filter, value_size: usize) -> Self {
        let parameter = filter.cd_values.first().copied();
        let other = |name: &str| Self::Other(filter.id, name.into());
        match filter.id {
            FILTER_FLETCHER32 => Self::Fletcher32,
            FILTER_SHUFFLE => Self::Shuffle(parameter.map_or(value_size, |size| size as usize)),
            FILTER_DEFLATE => Self::Deflate(parameter.unwrap_or(1).min(9)),
            FILTER_ZSTD => Self::Zstandard(parameter.unwrap_or(3) as i32),
            FILTER_SZIP => other("szip"),
            FILTER_NBIT => other("nbit"),
            FILTER_SCALEOFFSET => other("scaleoffset"),
            FILTER_BZIP2 => other("bzip2"),
            FILTER_BLOSC => other("blosc"),
            _ => other(filter.name.as_deref().unwrap_or("with no name")),
        }
    }

    pub(crate) fn to_message(&self) -> message::Filter {
        let (id, flags, parameter, name) = match self {
            Self::Fletcher32 => (FILTER_FLETCHER32, FLAG_MANDATORY, None, None),
            Self::Shuffle(size) => (FILTER_SHUFFLE, FLAG_OPTIONAL, Some(*size as u32), None),
            Self::Deflate(level) => (FILTER_DEFLATE, FLAG_OPTIONAL, Some(*level), None),
            Self::Zstandard(level) => {
                (FILTER_ZSTD, FLAG_OPTIONAL, Some(*level as u32), Some("zstd"))
            }
            Self::Other(id, name) => (*id, FLAG_OPTIONAL, None, Some(&**name)),
        };
        let (cd_values, name) = (Vec::from_iter(parameter), name.map(String::from));
        message::Filter { id, flags, cd_values, name }
    }

    /// Fails if pinc, as it was built, lacks this filter.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Other(..) => Err(self.lacking()),
            Self::Zstandard(_) if !cfg!(feature = "zstd") => Err(self.lacking()),
            _ => Ok(()),
        }
    }

    fn lacking(&self) -> Error {
        match self {
            Self::Other(id, name) => error!(Filter, "pinc lacks HDF5's filter {id}, {name}"),
            _ => error!(Filter, "this build lacks Zstandard: enable pinc-core's feature `zstd`"),
        }
    }
}

/// One thread's compressors and spare memory. What it gives depends on its input alone.
#[derive(Default)]
pub struct Codec {
    spare: Vec<u8>,
    deflate: deflate::Streams,
    zstandard: zstandard::Contexts,
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Codec")
    }
}

impl Codec {
    /// Turns a chunk's values into its stored bytes.
    pub fn encode(&mut self, filters: &[Filter], chunk: &mut Vec<u8>) -> Result<()> {
        let mut planes = 1;
        for filter in filters {
            match *filter {
                Filter::Fletcher32 => {
                    fletcher::append(chunk)?;
                    continue;
                }
                Filter::Shuffle(size) => {
                    resize(&mut self.spare, chunk.len())?;
                    shuffle::apply(size, chunk, &mut self.spare);
                    planes = size.clamp(1, 8);
                }
                Filter::Deflate(level) => {
                    self.deflate.compress(level, planes, chunk, &mut self.spare)?;
                }
                Filter::Zstandard(level) => {
                    self.zstandard.compress(level, chunk, &mut self.spare)?
                }
                Filter::Other(..) => return Err(filter.lacking()),
            }
            swap(chunk, &mut self.spare);
        }
        ensure!(chunk.len() as u64 <= LARGEST_CHUNK, TooLarge, "a chunk has grown to 4 GiB");
        Ok(())
    }

    /// Turns stored bytes into the chunk's `len` bytes of values. `skipped` has a bit for each
    /// filter that the writer left out.
    pub fn decode(
        &mut self,
        (filters, skipped): (&[Filter], u32),
        len: usize,
        chunk: &mut Vec<u8>,
    ) -> Result<()> {
        let applied = || filters.iter().enumerate().filter(|(index, _)| skipped >> index & 1 == 0);
        for (index, filter) in applied().rev() {
            let before = applied().take_while(|(earlier, _)| *earlier < index);
            let most = before.fold(len, |len, (_, filter)| match filter {
                Filter::Shuffle(_) => len,
                Filter::Fletcher32 => len + 4,
                _ => len + len / 64 + 1024,
            });
            // The densest stream of each kind bounds what a few bytes can make pinc allocate.
            let mut room = |ratio: usize| resize(&mut self.spare, most.min(chunk.len() * ratio));
            match *filter {
                Filter::Fletcher32 => {
                    guarded(|| fletcher::check_and_remove(chunk))?;
                    continue;
                }
                Filter::Shuffle(size) => {
                    resize(&mut self.spare, chunk.len())?;
                    shuffle::undo(size, chunk, &mut self.spare);
                }
                Filter::Deflate(_) => {
                    room(1032)?;
                    self.deflate.decompress(chunk, &mut self.spare)?;
                }
                Filter::Zstandard(_) => {
                    room(1 << 15)?;
                    self.zstandard.decompress(chunk, &mut self.spare)?;
                }
                Filter::Other(..) => return Err(filter.lacking()),
            }
            swap(chunk, &mut self.spare);
        }
        let found = chunk.len();
        ensure!(found == len, Damaged, "it has {found} bytes of values, not {len}");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pipeline_gives_back_what_it_was_given() {
        let noise = |i: u32| (i.wrapping_mul(2_654_435_761) >> 20).wrapping_mul(i) & 0xff;
        let values = (0..20_003).flat_map(|i| (i << 8 | noise(i)).to_le_bytes());
        let (values, mut codec) = (Vec::from_iter(values), Codec::default());
        for size in [1, 2, 3, 4, 8, 16] {
            for len in [1, 17, 4096, values.len()] {
                use Filter::*;
                let filters = [Fletcher32, Shuffle(size), Deflate(size as u32 % 10), Fletcher32];
                let mut chunk = values[..len].to_vec();
                codec.encode(&filters, &mut chunk).unwrap();
                codec.decode((&filters, 0), len, &mut chunk).unwrap();
                assert_eq!(chunk, values[..len], "{size} {len}");
            }
        }
    }

    #[test]
    fn a_chunk_that_inflates_to_another_size_is_refused() {
        for (len, complaint) in [(999, "beyond"), (1001, "not 1001")] {
            let (filters, mut chunk, mut codec) =
                ([Filter::Deflate(1)], vec![7; 1000], Codec::default());
            codec.encode(&filters, &mut chunk).unwrap();
            let error = codec.decode((&filters, 0), len, &mut chunk).unwrap_err();
            assert!(error.message.contains(complaint), "{error}");
        }
    }
}
