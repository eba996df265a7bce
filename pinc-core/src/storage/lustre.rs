//! Lustre's stripe layout, which is the extended attribute `lustre.lov`. It is little endian.
//!
//! ```text
//! plain     = magic(4) pattern(4) object(16) stripe_size(4) stripe_count(2) first_server(2) ...
//! composite = magic(4) size(4) generation(4) flags(2) entries(2) padding(16) entry ...
//! entry     = id(4) flags(4) extent(16) offset(4) size(4) padding(16)
//! ```
//!
//! An entry's offset leads to the plain layout of its extent.

use std::fs::File;
use std::io;

use byteorder::{ByteOrder, LittleEndian};
use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};

use super::Striping;

pub(super) const MAGIC: u32 = 0x0bd0_0bd0;
/// `O_LOV_DELAY_CREATE`, which is `O_NOCTTY | O_ASYNC`: a new file gets no layout yet.
pub(super) const DELAY_LAYOUT: i32 = 0o400 | 0o20000;
const ATTRIBUTE: &str = "lustre.lov";
const PLAIN: [u32; 2] = [0x0bd1_0bd0, 0x0bd3_0bd0];
const COMPOSITE: u32 = 0x0bd6_0bd0;
const RAID0: u32 = 1;

/// Of a composite layout, the last part counts: it holds the bulk of a large file.
fn decode(mut layout: &[u8]) -> Option<Striping> {
    let word = |bytes: &[u8], at: usize| bytes.get(at..at + 4).map(LittleEndian::read_u32);
    if word(layout, 0)? == COMPOSITE {
        let last = (word(layout, 12)? as usize >> 16).checked_sub(1)?;
        layout = layout.get(word(layout, 32 + 48 * last + 24)? as usize..)?;
    }
    let (size, count) = (word(layout, 24)?.into(), (word(layout, 28)? & 0xffff).into());
    // A count of all ones asks for every server, in a part that is not yet in use.
    let count = if count == 0xffff { 0 } else { count };
    PLAIN.contains(&word(layout, 0)?).then_some(Striping { size, count })
}

/// A 0 leaves that choice to Lustre, whose stripes are multiples of 64 KiB.
fn encode(Striping { size, count }: Striping) -> [u8; 32] {
    let mut layout = [0; 32];
    LittleEndian::write_u32_into(&[PLAIN[0], RAID0], &mut layout[..8]);
    LittleEndian::write_u32(&mut layout[24..], size.next_multiple_of(64 << 10) as u32);
    LittleEndian::write_u16_into(&[count as u16, u16::MAX], &mut layout[28..]);
    layout
}

pub(super) fn striping(file: &File) -> Option<Striping> {
    let mut layout = vec![0; 64 << 10];
    let len = fgetxattr(file, ATTRIBUTE, &mut layout).ok()?;
    decode(&layout[..len])
}

/// It works only once, on a file that was created with [`DELAY_LAYOUT`].
pub(super) fn set_striping(file: &File, striping: Striping) -> io::Result<()> {
    Ok(fsetxattr(file, ATTRIBUTE, &encode(striping), XattrFlags::CREATE)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_plain_and_composite_layouts() {
        let wide = Striping { size: 4 << 20, count: 8 };
        assert_eq!(decode(&encode(wide)), Some(wide));

        let mut composite = vec![0; 32 + 2 * 48];
        LittleEndian::write_u32(&mut composite, COMPOSITE);
        (composite[14], composite[32 + 24], composite[80 + 24]) = (2, 128, 160);
        composite.extend([Striping { size: 1 << 20, count: 1 }, wide].map(encode).concat());
        assert_eq!(decode(&composite), Some(wide));
        assert!((0..composite.len()).all(|len| decode(&composite[..len]).is_none()));
    }
}
