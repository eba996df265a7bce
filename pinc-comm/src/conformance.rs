//! What every backend must do, as checks that a [`Comm`](crate::Comm) of your own can run too.
//!
//! ```
//! use pinc_comm::{World, conformance};
//!
//! // With a transport of your own, each rank would begin with `World::new(transport)`.
//! World::threads(3, conformance::run)?;
//! # Ok::<_, pinc_comm::Error>(())
//! ```

use std::thread;
use std::time::Duration;

use crate::{Error, ErrorKind, Expected, Message, Reduce, Result, World};

/// Around the limits of the backends: a page, an eager send, a piece, and a device's stage.
const LENGTHS: [usize; 9] = [0, 1, 4056, 4057, 8200, 65_536, 65_537, 4 << 20, (17 << 20) + 3];
/// What a check moves on one rank, at most, however large the job.
const LOAD: usize = 18 << 20;

type Check = fn(&World) -> Result<()>;

const CHECKS: [(&str, Check); 10] = [
    ("broadcast", broadcast),
    ("allreduce", allreduce),
    ("allgather", allgather),
    ("a ring of messages", ring),
    ("tagged messages", tagged),
    ("exchange", exchange),
    ("skewed arrival", skewed_arrival),
    ("sub-groups", sub_groups),
    ("threads", threads),
    ("abort", abort),
];

/// Checks empty, tiny and large messages, tags, collectives, skewed arrival, sub-groups, threads
/// and aborts. Collective; the group can be used afterwards.
///
/// # Errors
/// The first failure, with the name of its check.
pub fn run(world: &World) -> Result<()> {
    CHECKS.iter().try_for_each(|(name, check)| {
        let copy = world.duplicate()?;
        check(&copy).and_then(|()| copy.barrier()).map_err(|error| {
            let error = Error::new(error.kind(), format!("checking {name}: {error}"));
            // The others may be in this check still, or on their way to the next.
            [&copy, world].iter().for_each(|group| group.abort(&error));
            error
        })
    })
}

/// Checks that the other ranks learn of the loss of `victim`, which calls `die`. That may kill the
/// process, or just drop the group. Collective, and the end of the job.
///
/// # Errors
/// If a call that needs the victim succeeds, or fails without naming it.
pub fn lose_rank(world: World, victim: usize, die: impl FnOnce(World)) -> Result<()> {
    let name = format!("rank {} ", world.members[victim]);
    let before = world.barrier();
    if world.rank() == victim {
        die(world);
        return before;
    }
    let failure = before.and_then(|()| all_pairs(&world, 100_000)).and_then(|()| world.barrier());
    match failure {
        Err(error) if error.kind() == ErrorKind::RankLost && error.to_string().contains(&name) => {
            Ok(())
        }
        other => expect(false, || format!("{name}was lost, and the result was {other:?}")),
    }
}

fn expect(holds: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::new(ErrorKind::Transport, otherwise())) }
}

/// Bytes that differ for each `seed`, and do not repeat at any power of two.
fn pattern(seed: usize, len: usize) -> Vec<u8> {
    let period: Vec<_> =
        (0..4099.min(len)).map(|at| (at * 31 + at / 251 + seed * 7 + seed / 256) as u8).collect();
    let mut bytes = period.repeat(len.div_ceil(4099));
    bytes.truncate(len);
    bytes
}

fn expect_pattern(bytes: &[u8], seed: usize, len: usize) -> Result<()> {
    expect(bytes == pattern(seed, len), || format!("a message of {len} bytes came out wrong"))
}

fn broadcast(world: &World) -> Result<()> {
    for (turn, len) in LENGTHS.into_iter().enumerate() {
        let root = turn % world.size();
        let mut bytes = if world.rank() == root { pattern(turn, len) } else { vec![0; len] };
        world.broadcast(root, &mut bytes)?;
        expect_pattern(&bytes, turn, len)?;
    }
    Ok(())
}

fn allreduce(world: &World) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    for len in [0, 1, 1000, 100_000] {
        for op in [Reduce::Sum, Reduce::Min, Reduce::Max] {
            let mut values = Vec::from_iter(rank..rank + len);
            world.allreduce(&mut values, op)?;
            let right = (0..len).map(|at| match op {
                Reduce::Min => at,
                Reduce::Max => at + size - 1,
                _ => at * size + size * (size - 1) / 2,
            });
            expect(right.eq(values), || format!("{op:?} of {len} values came out wrong"))?;
        }
    }
    // A sum of floats depends on its order, which must not depend on the way that it takes.
    let own = 0.1 * (rank as f64 + 0.3).powi(3);
    let (mut one, mut many) = ([own], [own; 2000]);
    world.allreduce(&mut one, Reduce::Sum)?;
    world.allreduce(&mut many, Reduce::Sum)?;
    let all = world.allgather(&one)?;
    expect(many.iter().chain(&all).all(|sum| *sum == one[0]), || "sums of floats differ".into())
}

fn allgather(world: &World) -> Result<()> {
    for len in [0, 1, 5000.min(LOAD / world.size()), LOAD / world.size()] {
        let all = world.allgather(&pattern(world.rank(), len))?;
        (0..world.size()).try_for_each(|at| expect_pattern(&all[at * len..][..len], at, len))?;
    }
    Ok(())
}

fn neighbours(world: &World) -> [usize; 2] {
    [1, world.size() - 1].map(|distance| (world.rank() + distance) % world.size())
}

fn ring(world: &World) -> Result<()> {
    let [next, previous] = neighbours(world);
    LENGTHS.into_iter().try_for_each(|len| {
        let mut bytes = vec![0; len];
        world.send_receive(1, (next, &pattern(next, len)), (previous, &mut bytes))?;
        expect_pattern(&bytes, world.rank(), len)
    })
}

/// All ranks send before any receives, and tags are taken in another order than they were sent.
fn tagged(world: &World) -> Result<()> {
    let [next, previous] = neighbours(world);
    let (tags, len) =
        ([0, 7, u32::MAX], |turn: usize| if turn % 100 == 99 { 65_536 } else { turn });
    (0..300).try_for_each(|turn| world.send(next, tags[turn % 3], &pattern(turn, len(turn))))?;
    (0..3).rev().flat_map(|tag| (tag..300).step_by(3)).try_for_each(|turn| {
        let mut bytes = vec![0; len(turn)];
        world.receive(previous, tags[turn % 3], &mut bytes)?;
        expect_pattern(&bytes, turn, len(turn))
    })
}

/// One exchange in lockstep, in which `from` sends `len(from, to)` bytes to `to`, if any.
fn swap(world: &World, len: impl Fn(usize, usize) -> Option<usize>) -> Result<()> {
    let (me, size) = (world.rank(), world.size());
    let send =
        |peer| Some(Message { peer, data: pattern(me * size + peer, len(me, peer)?).into() });
    let receive = |peer| Some(Expected { peer, len: len(peer, me)? });
    let expected: Vec<_> = (0..size).rev().filter_map(receive).collect();
    let sends = (0..size).filter_map(send).collect();
    let arrived = world.begin("exchange").exchange(sends, expected.clone(), true)?;
    expect(arrived.len() == expected.len(), || "a message is missing".into())?;
    let mut both = expected.iter().zip(&arrived);
    both.try_for_each(|(it, bytes)| expect_pattern(bytes, it.peer * size + me, it.len))
}

/// Between each rank and its nearest 16, itself included.
fn all_pairs(world: &World, len: usize) -> Result<()> {
    let size = world.size();
    swap(world, |from, to| ((to + size - from) % size < 16).then_some(len * ((from + 2 * to) % 3)))
}

fn exchange(world: &World) -> Result<()> {
    swap(world, |_, _| None)?;
    [0, 1, 5000, 300_000].into_iter().try_for_each(|len| all_pairs(world, len))?;
    let (last, many) = (world.size() - 1, world.size().min(16));
    swap(world, |from, to| (from < many && to == last).then_some(LOAD / many + from))?;
    swap(world, |from, to| (from == last && to == 0).then_some(LOAD))
}

fn skewed_arrival(world: &World) -> Result<()> {
    for late in [0, world.size() - 1] {
        if world.rank() == late {
            thread::sleep(Duration::from_millis(150));
        }
        all_pairs(world, 100_000)?;
        world.barrier()?;
    }
    Ok(())
}

fn sub_groups(world: &World) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    for colors in [1, 2] {
        let part = world.split(rank % colors, size - rank)?;
        let members = (0..size).rev().filter(|other| other % colors == rank % colors);
        let gathered = part.allgather(&[rank; 600])?;
        expect(members.eq(gathered.into_iter().step_by(600)), || "the order is wrong".into())?;
        let mut bytes = pattern(part.rank(), 10_000);
        part.broadcast(0, &mut bytes)?;
        expect_pattern(&bytes, 0, 10_000)?;
        // The groups do not keep pace with each other.
        (0..=rank % colors).try_for_each(|_| all_pairs(&part, 70_000))?;
    }
    Ok(())
}

fn threads(world: &World) -> Result<()> {
    if !world.job.comm.is_concurrent() {
        return Ok(());
    }
    let work = |copy: World| (0..8).try_for_each(|turn| all_pairs(&copy, turn * 12_000));
    let (first, second) = (world.duplicate()?, world.duplicate()?);
    thread::scope(|scope| {
        let other = scope.spawn(|| work(first));
        work(second).and(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// The others get the cause, and other channels go on.
fn abort(world: &World) -> Result<()> {
    let (copy, cause) = (world.duplicate()?, Error::new(ErrorKind::Mismatch, "a trial of abort"));
    if world.rank() == 0 {
        copy.abort(&cause);
    }
    let result = copy.barrier();
    expect(result == Err(cause), || format!("after an abort, a barrier gave {result:?}"))
}
