//! `PINC_Comm`.

use std::collections::BTreeSet;
use std::ffi::{CStr, CString, c_char};
use std::sync::Arc;

use pinc_core::comm::{self, Number};
use pinc_core::internal::Global;
use pinc_core::{DataType, Reduce, World};

use super::datatype::{byte_len, require_basic};
use super::transport::Transport;
use crate::constants::PINC_UNDEFINED;
use crate::fault::{Result, ensure, fault};
use crate::handle::{Handle, Table};
use crate::pointer::{In, Out, size};
use crate::runtime;

const WORLD: Handle = Handle(0);
const SELF: Handle = Handle(1);
const NONE: Handle = Handle(2);

pub(super) static GROUPS: Table<World> = Table::new("group");

/// The world is joined at its first use.
pub(crate) fn group(comm: Handle) -> Result<Arc<World>> {
    match comm {
        WORLD => runtime::join_with(|| Ok(World::from_env()?)),
        SELF => Ok(Arc::new(World::alone(runtime::joined().ok().as_deref())?)),
        NONE => Err(fault!(NC_EINVAL, "the group is PINC_COMM_NONE")),
        _ => GROUPS.get(comm),
    }
}

/// The others cannot complete a collective call without this rank's data, so a bad argument closes
/// the group and releases them.
pub(crate) fn or_give_up<T>(world: &World, arguments: Result<T>) -> Result<T> {
    arguments.inspect_err(|fault| {
        if world.size() > 1 {
            world.abort(&comm::Error::new(comm::ErrorKind::InvalidArgument, &fault.message));
        }
    })
}

pub(crate) fn reduction(op: i32) -> Result<Reduce> {
    let known = [Reduce::Sum, Reduce::Min, Reduce::Max].get(op as usize).copied();
    known.ok_or_else(|| fault!(NC_EINVAL, "there is no reduction {op}"))
}

pub(crate) fn comm_rank(comm: Handle, rank: Out<i32>) -> Result {
    rank.required("rank")?.give(group(comm)?.rank() as i32)
}

pub(crate) fn comm_size(comm: Handle, size: Out<i32>) -> Result {
    size.required("size")?.give(group(comm)?.size() as i32)
}

pub(crate) fn comm_backend(comm: Handle, name: Out<*const c_char>) -> Result {
    static NAMES: Global<BTreeSet<Box<CStr>>> = Global::new(BTreeSet::new());
    let own = CString::new(group(comm)?.backend()).unwrap_or_default();
    let kept = NAMES.with(|names| {
        names.insert(own.clone().into());
        names.get(&*own).map_or(c"", |kept| kept).as_ptr()
    });
    name.required("name")?.give(kept)
}

pub(crate) fn comm_barrier(comm: Handle) -> Result {
    Ok(group(comm)?.barrier()?)
}

fn values(buf: Out<'_, u8>, count: i64, datatype: Handle) -> Result<(DataType, &mut [u8])> {
    let data_type = require_basic(datatype)?;
    let len = byte_len(count, data_type)?;
    // SAFETY: the buffer has `count` values of this type, and is the call's alone.
    Ok((data_type, unsafe { buf.bytes(len, "the buffer") }?))
}

pub(crate) fn comm_bcast(
    buf: Out<u8>,
    count: i64,
    datatype: Handle,
    root: i32,
    comm: Handle,
) -> Result {
    let world = group(comm)?;
    let arguments = values(buf, count, datatype).and_then(|(_, bytes)| {
        ensure!((root as usize) < world.size(), NC_EINVAL, "there is no rank {root}");
        Ok(bytes)
    });
    Ok(world.broadcast(root as usize, or_give_up(&world, arguments)?)?)
}

pub(crate) fn comm_allreduce(
    from: In<u8>,
    to: Out<u8>,
    count: i64,
    datatype: Handle,
    op: i32,
    comm: Handle,
) -> Result {
    combine(false, (from, to), count, datatype, op, comm)
}

pub(crate) fn comm_exscan(
    from: In<u8>,
    to: Out<u8>,
    count: i64,
    datatype: Handle,
    op: i32,
    comm: Handle,
) -> Result {
    combine(true, (from, to), count, datatype, op, comm)
}

pub(crate) fn comm_allgather(
    from: In<u8>,
    to: Out<u8>,
    count: i64,
    datatype: Handle,
    comm: Handle,
) -> Result {
    let world = group(comm)?;
    let all = count.saturating_mul(world.size() as i64);
    let len = values(to, all, datatype).map(|(_, bytes)| bytes.len() / world.size());
    // SAFETY: it has `count` values. They may lie within `to`, which is not borrowed until they are read.
    let own = len.and_then(|len| unsafe { from.bytes(len, "sendbuf") });
    let gathered = world.allgather(or_give_up(&world, own)?)?;
    values(to, all, datatype).map(|(_, bytes)| bytes.copy_from_slice(&gathered))
}

/// An allreduce, or an exclusive scan if `scans`.
fn combine(
    scans: bool,
    (from, to): (In<u8>, Out<u8>),
    count: i64,
    datatype: Handle,
    op: i32,
    comm: Handle,
) -> Result {
    fn reduce<T: Number>(world: &World, bytes: &mut [u8], op: Reduce, scans: bool) -> Result {
        let call = if scans {
            World::exclusive_scan_unaligned::<T>
        } else {
            World::allreduce_unaligned::<T>
        };
        Ok(call(world, bytes, op)?)
    }
    let world = group(comm)?;
    let arguments = reduction(op).and_then(|op| Ok((op, values(to, count, datatype)?)));
    let (op, (data_type, bytes)) = or_give_up(&world, arguments)?;
    if !from.is_null() && from.address() != to.address() {
        // SAFETY: it is another buffer, of the same size.
        bytes.copy_from_slice(unsafe { from.bytes(bytes.len(), "sendbuf") }?);
    }
    let reduce = match data_type {
        DataType::I8 => reduce::<i8>,
        DataType::U8 | DataType::Char => reduce::<u8>,
        DataType::I16 => reduce::<i16>,
        DataType::U16 => reduce::<u16>,
        DataType::I32 => reduce::<i32>,
        DataType::U32 => reduce::<u32>,
        DataType::I64 => reduce::<i64>,
        DataType::U64 => reduce::<u64>,
        DataType::F32 => reduce::<f32>,
        DataType::F64 => reduce::<f64>,
        other => unreachable!("no datatype holds {other}"),
    };
    reduce(&world, bytes, op, scans)
}

pub(crate) fn comm_split(comm: Handle, color: i32, key: i32, new: Out<Handle>) -> Result {
    // A rank with a bad argument takes part as one that wants no group.
    let own = new.required("newcomm").and(match color {
        PINC_UNDEFINED => Ok(None),
        _ => size(color, "color").map(Some),
    });
    let (color, key) = (own.clone().unwrap_or(None), key.abs_diff(i32::MIN) as usize);
    let part = group(comm)?.split(color.unwrap_or(usize::MAX), key)?;
    new.give(own?.map_or(NONE, |_| GROUPS.insert(part)))
}

pub(crate) fn comm_dup(comm: Handle, new: Out<Handle>) -> Result {
    let copy = group(comm)?.duplicate()?;
    or_give_up(&copy, new.required("newcomm"))?.give(GROUPS.insert(copy))
}

pub(crate) fn comm_create(transport: In<u8>, new: Out<Handle>) -> Result {
    let world = World::new(Transport::copy(transport)?)?;
    or_give_up(&world, new.required("comm"))?.give(GROUPS.insert(world))
}

pub(crate) fn comm_check(comm: Handle) -> Result {
    Ok(comm::conformance::run(&*group(comm)?)?)
}

pub(crate) fn comm_free(comm: Out<Handle>) -> Result {
    GROUPS.free(comm, NONE)
}

pub(crate) fn set_wait_hook(hook: Option<comm::internal::WaitHook>) -> Result {
    comm::internal::set_wait_hook(hook);
    Ok(())
}
