//! Lustre's stripe layout, which is the extended attribute `lustre.lov`. It is little endian.
//!
//! ```text
//! plain     = magic(4) pattern(4) object(16) stripe_size(4) stripe_count(2) first_server(2) [pool(16)] ...
//! composite = magic(4) size(4) generation(4) flags(2) entries(2) padding(16) entry ...
//! entry     = id(4) flags(4) start(8) end(8) offset(4) size(4) padding(16)
//! ```
//!
//! An entry's offset leads to the plain layout of its extent. On a folder, the attribute is the
//! layout that new files inherit. A file that is given any layout inherits nothing.

use std::fs::File;
use std::io;
use std::path::Path;

use byteorder::{ByteOrder, LittleEndian};
use rustix::fs::{XattrFlags, fgetxattr, fsetxattr, statfs};

use super::Striping;

pub(super) const MAGIC: u32 = 0x0bd0_0bd0;
/// `O_LOV_DELAY_CREATE`, which is `O_NOCTTY | O_ASYNC`: a new file gets no layout yet.
pub(super) const DELAY_LAYOUT: i32 = 0o400 | 0o20000;
const ATTRIBUTE: &str = "lustre.lov";
const PLAIN: u32 = 0x0bd1_0bd0;
const PLAIN_WITH_POOL: u32 = 0x0bd3_0bd0;
const COMPOSITE: u32 = 0x0bd6_0bd0;
const RAID0: u32 = 1;
/// Data on the metadata server, whose stripe size is its extent.
const ON_MDT: u32 = 0x100;
/// An entry with this flag is room to grow. Its stripe size is a step of growth, in KiB.
const EXTENSION: u32 = 0x40;
/// As a count, every server; as the first server, any.
const ALL_ONES: u16 = u16::MAX;

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..at + 4).map(LittleEndian::read_u32)
}

/// Where the plain layouts are that stripe data over servers.
fn parts(layout: &[u8]) -> Option<Vec<usize>> {
    let mut parts = vec![0];
    if word(layout, 0)? == COMPOSITE {
        parts.clear();
        for entry in (0..word(layout, 12)? as usize >> 16).map(|index| 32 + 48 * index) {
            let offset = word(layout, entry + 24)? as usize;
            parts.extend((word(layout, entry + 4)? & EXTENSION == 0).then_some(offset));
        }
    }
    let is_plain = |&at: &usize| match word(layout, at) {
        Some(PLAIN) => layout.len() >= at + 32,
        Some(PLAIN_WITH_POOL) => layout.len() >= at + 48,
        _ => false,
    };
    parts.iter().all(is_plain).then_some(())?;
    parts.retain(|at| word(layout, at + 4).is_some_and(|pattern| pattern & ON_MDT == 0));
    Some(parts)
}

/// The last part holds the bulk of a large file.
fn bulk(layout: &[u8]) -> Option<&[u8]> {
    let part = &layout[*parts(layout)?.last()?..];
    Some(&part[..if word(part, 0)? == PLAIN { 32 } else { 48 }])
}

fn decode(layout: &[u8]) -> Option<Striping> {
    let part = bulk(layout)?;
    let count = Some(LittleEndian::read_u16(&part[28..])).filter(|&count| count != ALL_ONES);
    Some(Striping { size: word(part, 24)?.into(), count: count.unwrap_or(0).into() })
}

/// Returns `template` with the `wanted` stripe size and count. A progressive layout is kept, unless
/// a count is wanted or its extents are no multiples of the size.
fn adapt(template: &[u8], wanted: Striping) -> Vec<u8> {
    let size = wanted.size.next_multiple_of(64 << 10);
    let suits = |entry: usize| {
        let end = template.get(32 + 48 * entry + 16..).and_then(<[u8]>::first_chunk);
        end.map(|end| u64::from_le_bytes(*end))
            .is_some_and(|end| end == u64::MAX || end % size == 0)
    };
    let entries = word(template, 12).filter(|_| word(template, 0) == Some(COMPOSITE));
    let stays = |entries: u32| wanted.count == 0 && (0..entries as usize >> 16).all(suits);
    if wanted == Striping::default() {
        return template.into();
    }
    let mut layout = match bulk(template) {
        Some(_) if entries.is_some_and(stays) => template.to_vec(),
        Some(part) => part.to_vec(),
        None => [&PLAIN.to_le_bytes()[..], &RAID0.to_le_bytes(), &[0; 24]].concat(),
    };
    for at in parts(&layout).unwrap_or_default() {
        let part = &mut layout[at..];
        part[8..24].fill(0);
        LittleEndian::write_u16(&mut part[30..], ALL_ONES);
        if size > 0 {
            LittleEndian::write_u32(&mut part[24..], size as u32);
        }
        if wanted.count > 0 {
            LittleEndian::write_u16(&mut part[28..], wanted.count as u16);
        }
    }
    layout
}

fn layout(file: &File) -> Option<Vec<u8>> {
    let mut layout = vec![0; 64 << 10];
    let len = fgetxattr(file, ATTRIBUTE, &mut layout).ok()?;
    Some(layout[..len].into())
}

pub(super) fn striping(file: &File) -> Option<Striping> {
    decode(&layout(file)?)
}

/// The layout for a new file at `path`, which may replace an `old` one. `None` leaves it to the
/// folder.
pub(super) fn layout_for(path: &Path, old: Option<&File>, wanted: Striping) -> Option<Vec<u8>> {
    let folder = path.with_file_name(".");
    let is_left = old.is_none() && wanted == Striping::default();
    if is_left || statfs(&folder).ok()?.f_type as u32 != MAGIC {
        return None;
    }
    let template = old.and_then(layout).or_else(|| layout(&File::open(&folder).ok()?));
    Some(adapt(&template.unwrap_or_default(), wanted)).filter(|layout| !layout.is_empty())
}

/// It works only once, on a file that was created with [`DELAY_LAYOUT`].
pub(super) fn set_layout(file: &File, layout: &[u8]) -> io::Result<()> {
    Ok(fsetxattr(file, ATTRIBUTE, layout, XattrFlags::CREATE)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn plain(size: u64, count: u64) -> Vec<u8> {
        adapt(&[], Striping { size, count })
    }

    fn in_pool(mut layout: Vec<u8>) -> Vec<u8> {
        LittleEndian::write_u32(&mut layout, PLAIN_WITH_POOL);
        [&layout[..], b"flash\0\0\0\0\0\0\0\0\0\0\0"].concat()
    }

    /// From the flags, the end and the layout of each entry.
    fn composite(entries: &[(u32, u64, Vec<u8>)]) -> Vec<u8> {
        let mut layout = vec![0; 32 + 48 * entries.len()];
        LittleEndian::write_u32(&mut layout, COMPOSITE);
        layout[14] = entries.len() as u8;
        for (index, (flags, end, part)) in entries.iter().enumerate() {
            let (offset, entry) = (layout.len() as u32, &mut layout[32 + 48 * index..]);
            LittleEndian::write_u32(&mut entry[4..], *flags);
            LittleEndian::write_u64(&mut entry[16..], *end);
            LittleEndian::write_u32(&mut entry[24..], offset);
            layout.extend(part);
        }
        layout
    }

    /// One server, then eight of a pool, and then room to grow in steps of 64 MiB.
    fn progressive(size: u64) -> Vec<u8> {
        let (first, second) = (plain(size, 1), in_pool(plain(size, 8)));
        composite(&[
            (0, 64 * MIB, first),
            (0, 1024 * MIB, second),
            (EXTENSION, !0, plain(64 << 10, 2)),
        ])
    }

    #[test]
    fn the_last_part_with_stripes_describes_a_file() {
        let wide = Some(Striping { size: 4 * MIB, count: 8 });
        assert_eq!(decode(&plain(4 * MIB, 8)), wide);
        let layout = progressive(4 * MIB);
        assert_eq!(decode(&layout), wide);
        assert!((0..layout.len() - 32).all(|len| decode(&layout[..len]).is_none()));
    }

    #[test]
    fn what_no_hint_replaces_is_inherited() {
        let folder = in_pool(plain(MIB, 16));
        let with = |size, count| adapt(&folder, Striping { size, count });
        assert_eq!(with(4 * MIB, 0), in_pool(plain(4 * MIB, 16)));
        assert_eq!(with(0, 3), in_pool(plain(MIB, 3)));
        assert_eq!(
            decode(&adapt(&plain(MIB, 16), Striping { size: 1, count: 0 })).unwrap().size,
            65536
        );
    }

    #[test]
    fn a_progressive_layout_is_kept_where_the_hints_allow() {
        let old = progressive(MIB);
        let with = |size, count| adapt(&old, Striping { size, count });
        assert_eq!(with(0, 0), old);
        assert_eq!(with(4 * MIB, 0), progressive(4 * MIB));
        assert_eq!(with(3 * MIB, 0), in_pool(plain(3 * MIB, 8)));
        assert_eq!(with(0, 5), in_pool(plain(MIB, 5)));
    }
}
