//! `pinc_commux_*`: the interface of pinc 0.2.0.

mod file;

use pinc_core::comm::internal::{Launch, MeetingPoint};
use pinc_core::{Reduce, World};

pub(crate) use self::file::*;
use crate::fault::{Result, ensure, fault};
use crate::guard::clear_last_error;
pub(crate) use crate::guard::last_error;
use crate::pinc::reduction;
use crate::pointer::{self, In, Out, Text};
use crate::runtime::{self, joined};

/// The arguments of `init`, as the environment variables that would say the same.
fn variables(
    backend: Text,
    method: Text,
    rank: i32,
    size: i32,
) -> Result<Vec<(&'static str, String)>> {
    let [backend, method] =
        [backend, method].map(|it| String::from_utf8_lossy(it.bytes().unwrap_or_default()));
    let mut variables = Vec::new();
    if !matches!(&*backend, "" | "commux") {
        variables.push(("PINC_BACKEND", backend.into_owned()));
    }
    if !matches!(&*method, "" | "env://") {
        let _: MeetingPoint =
            method.parse().map_err(|it| fault!(NC_EINVAL, "init_method: {it}"))?;
        variables.push(("PINC_MEETING_POINT", method.into_owned()));
    }
    for (name, own, given) in [("RANK", "PINC_RANK", rank), ("WORLD_SIZE", "PINC_SIZE", size)] {
        if given >= 0 {
            variables.extend([(name, given.to_string()), (own, String::new())]);
        }
    }
    Ok(variables)
}

pub(crate) fn init(backend: Text, method: Text, rank: i32, size: i32) -> Result {
    let launch = Launch::from_env(&variables(backend, method, rank, size)?)?;
    ensure!(launch.has_launcher(), NC_EINVAL, "RANK is not set, and no launcher is found");
    let wanted = (launch.rank, launch.size);
    let world = runtime::join_with(|| Ok(World::join(&launch)?))?;
    let (rank, size) = (world.rank(), world.size());
    ensure!(wanted == (rank, size), NC_EMPI, "already initialised, as rank {rank} of {size}");
    clear_last_error();
    Ok(())
}

pub(crate) fn init_env(backend: Text) -> Result {
    init(backend, Text::default(), -1, -1)
}

pub(crate) fn finalize() -> Result {
    let flushed = crate::ncmpix::flush_all();
    runtime::leave().map_or(Ok(()), |world| world.begin("finalize").barrier())?;
    flushed?;
    clear_last_error();
    Ok(())
}

pub(crate) fn rank(rank: Out<i32>) -> Result {
    rank.required("rank")?.give(joined()?.rank() as i32)
}

pub(crate) fn size(size: Out<i32>) -> Result {
    size.required("size")?.give(joined()?.size() as i32)
}

pub(crate) fn barrier() -> Result {
    Ok(joined()?.barrier()?)
}

/// A rank with a bad argument still takes part, so that the ranks' calls stay matched.
pub(crate) fn allreduce_int64(value: i64, op: i32, result: Out<i64>) -> Result {
    let own = result.required("result").and(reduction(op));
    let world = joined().map_err(|fault| own.clone().err().unwrap_or(fault))?;
    let combine = |[a, op]: [i64; 2], [b, other]: [i64; 2]| match reduction(op as i32) {
        _ if op != other => [0, -1],
        Ok(Reduce::Min) => [a.min(b), op],
        Ok(Reduce::Max) => [a.max(b), op],
        _ => [a.wrapping_add(b), op],
    };
    let all = world.begin("allreduce_int64").allreduce([value, op.into()], combine);
    let [value, agreed] = own.and(all.map_err(Into::into))?;
    ensure!(agreed == op.into(), NC_EMULTIDEFINE_FNC_ARGS, "ranks ask for different reductions");
    result.give(value)
}

fn send(bytes: &[u8], to: i32, tag: i32) -> Result {
    Ok(joined()?.send(pointer::size(to, "dst")?, tag as u32, bytes)?)
}

pub(crate) fn send_int64(value: i64, to: i32, tag: i32) -> Result {
    send(&value.to_ne_bytes(), to, tag)
}

pub(crate) fn send_bytes(data: In<u8>, len: i64, to: i32, tag: i32) -> Result {
    // SAFETY: `data` has `nbytes` bytes.
    send(unsafe { data.bytes(pointer::size(len, "nbytes")?, "data") }?, to, tag)
}

pub(crate) fn recv_int64(from: i32, tag: i32, value: Out<i64>) -> Result {
    recv_bytes(value.required("value")?.cast(), 8, from, tag)
}

pub(crate) fn recv_bytes(data: Out<u8>, len: i64, from: i32, tag: i32) -> Result {
    // SAFETY: `data` has room for `nbytes` bytes.
    let bytes = unsafe { data.bytes(pointer::size(len, "nbytes")?, "data") }?;
    Ok(joined()?.receive(pointer::size(from, "src")?, tag as u32, bytes)?)
}
