//! zlib's format.
//!
//! After a shuffle, the planes of the low bytes of measured values are noise. Searching them for
//! matches takes most of zlib's time and gains nothing, so they go into the stream as they are.

use zlib_rs::{Deflate, DeflateFlush, Inflate, InflateFlush, Status, adler32, compress_bound};

use crate::Result;
use crate::error::{ensure, error, resize};

/// The bytes of one sample of a plane.
const SAMPLE: usize = 4096;
/// The most bytes of a stored block.
const BLOCK: usize = 0xffff;

#[derive(Default)]
pub(super) struct Streams {
    /// With its level.
    deflate: Option<(u32, Deflate)>,
    inflate: Option<Inflate>,
}

/// Whether no code would make `plane` smaller by much. The whole of it is sampled, since a field
/// may start with land and go on with sea.
fn is_noise(stream: &mut Deflate, plane: &[u8], scratch: &mut [u8]) -> Result<bool> {
    if plane.len() < 4 * SAMPLE {
        return Ok(false);
    }
    // Any large patch of equal values shows in bytes that repeat.
    let pairs = plane.chunks_exact(61).map(|pair| usize::from(pair[0] == pair[1]));
    if pairs.sum::<usize>() > plane.len() / 61 / 32 {
        return Ok(false);
    }
    let sample = &plane[plane.len() / 2..][..SAMPLE];
    Ok(squeeze(stream, sample, scratch)? > SAMPLE / 20 * 19)
}

/// Compresses into whole blocks that are not the last of their stream, and gives their length.
fn squeeze(stream: &mut Deflate, input: &[u8], output: &mut [u8]) -> Result<usize> {
    stream.reset();
    let status = stream.compress(input, output, DeflateFlush::SyncFlush);
    let (taken, given) = (stream.total_in() as usize, stream.total_out() as usize);
    let is_whole = status.is_ok() && taken == input.len() && given < output.len();
    ensure!(is_whole, TooLarge, "a chunk is too large to deflate");
    Ok(given)
}

impl Streams {
    pub(super) fn compress(
        &mut self,
        level: u32,
        planes: usize,
        input: &[u8],
        output: &mut Vec<u8>,
    ) -> Result<()> {
        // zlib-rs's level 1 makes a third more bytes than zlib's, and its level 2 matches that.
        let level = if level == 1 { 2 } else { level };
        self.deflate.take_if(|(has, _)| *has != level);
        let new = || (level, Deflate::new(level as i32, false, 15));
        let stream = &mut self.deflate.get_or_insert_with(new).1;
        let planes = if input.len() / planes < SAMPLE { 1 } else { planes };
        resize(output, compress_bound(input.len()) + 64 * planes)?;
        output[..2].copy_from_slice(&[0x78, 1]);
        let mut end = 2;
        for plane in input.chunks(input.len().div_ceil(planes).max(1)) {
            // A user who asks for a high level wants the last percent.
            if level > 6 || !is_noise(stream, plane, &mut output[end..])? {
                end += squeeze(stream, plane, &mut output[end..])?;
                continue;
            }
            for block in plane.chunks(BLOCK) {
                let [low, high] = (block.len() as u16).to_le_bytes();
                output[end..][..5].copy_from_slice(&[0, low, high, !low, !high]);
                output[end + 5..][..block.len()].copy_from_slice(block);
                end += 5 + block.len();
            }
        }
        output.truncate(end);
        // An empty last block, and the checksum.
        output.extend([3, 0].into_iter().chain(adler32::adler32(1, input).to_be_bytes()));
        Ok(())
    }

    /// `output` is as long as the result may be, and is cut to it.
    pub(super) fn decompress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let stream = self.inflate.get_or_insert_with(|| Inflate::new(true, 15));
        stream.reset(true);
        match stream.decompress(input, output, InflateFlush::Finish) {
            Ok(Status::StreamEnd) => output.truncate(stream.total_out() as usize),
            Ok(_) if stream.total_in() < input.len() as u64 => {
                return Err(error!(Damaged, "it inflates beyond its {} bytes", output.len()));
            }
            Ok(_) => return Err(error!(Damaged, "its deflate stream ends too early")),
            Err(why) => {
                let why = stream.error_message().unwrap_or(why.as_str());
                return Err(error!(Damaged, "it does not inflate: {why}"));
            }
        }
        Ok(())
    }
}
