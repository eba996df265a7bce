//! `PINC_Wire`: a group over another library's messages.

use pinc_core::World;
use pinc_core::comm::internal::{Functions, end_library};

use super::comm::{GROUPS, or_give_up};
use crate::constants::PINC_TRANSPORT_CONCURRENT;
use crate::fault::{Result, ensure};
use crate::handle::Handle;
use crate::pointer::{In, Out, Text};

#[derive(Clone, Copy)]
#[repr(C)]
struct RawWire<'a> {
    name: Text<'a>,
    rank: i32,
    size: i32,
    flags: i32,
    functions: Functions,
}

fn text(given: Text<'_>) -> String {
    String::from_utf8_lossy(given.bytes().unwrap_or_default()).into()
}

pub(crate) fn wire_connect(wire: In<u8>, new: Out<Handle>) -> Result {
    // SAFETY: it is a `PINC_Wire`, with no function left out.
    let RawWire { name, rank, size, flags, functions } = unsafe { wire.cast().at(0, "wire") }?;
    ensure!((0..size).contains(&rank), NC_EINVAL, "the wire is rank {rank} of {size}");
    let (place, is_concurrent) =
        ((rank as usize, size as usize), flags & PINC_TRANSPORT_CONCURRENT != 0);
    // SAFETY: the caller vouches for the functions.
    let world = unsafe { World::over_wire(&text(name), place, is_concurrent, functions) }?;
    or_give_up(&world, new.required("comm"))?.give(GROUPS.insert(world))
}

pub(crate) fn wire_end(name: Text, how: Text) -> Result {
    end_library(&text(name), &text(how));
    Ok(())
}
