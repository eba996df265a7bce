//! Tries each kind of step once, at start-up. Some chips refuse what their library offers, and
//! links that are made at first use have a short deadline of their own.

use super::engine::Engine;
use super::step::{Action, Kind, Part, Step};
use crate::start_up::StartUp;
use crate::{Buffer, Error, ErrorKind, Result};

/// The kinds that work on all ranks, of those `offered` here. Collective.
pub(super) fn run(engine: &mut Engine, start_up: &StartUp, offered: &[Kind]) -> Result<Vec<Kind>> {
    let everywhere =
        |here: bool| Ok::<_, Error>(start_up.begin().allreduce(u8::from(here), u8::min)? == 1);
    let mut working = Vec::new();
    for kind in [Kind::Broadcast, Kind::Allgather].into_iter().chain(Kind::EXCHANGES) {
        if everywhere(offered.contains(&kind))? && everywhere(works(engine, start_up, kind)?)? {
            working.push(kind);
            if kind.is_pairwise() {
                break;
            }
        }
    }
    if !working.iter().any(|kind| Kind::EXCHANGES.contains(kind)) {
        return Err(Error::new(ErrorKind::Transport, "it has no way to exchange data"));
    }
    Ok(working)
}

fn works(engine: &mut Engine, start_up: &StartUp, kind: Kind) -> Result<bool> {
    let call = start_up.call();
    let (me, size) = (call.position, call.members.len());
    let word = |rank: usize| (!rank).to_le_bytes().to_vec();
    let (action, out, expected) = match kind {
        Kind::Broadcast if me == 0 => (Action::Broadcast { root: 0 }, word(0), Vec::new()),
        Kind::Broadcast => (Action::Broadcast { root: 0 }, Vec::new(), word(0)),
        Kind::Allgather => (Action::Allgather, word(me), (0..size).flat_map(word).collect()),
        _ if size == 1 => return Ok(true),
        _ => {
            let [next, previous] = [me + 1, me + size - 1].map(|rank| rank % size);
            let part = |peer| vec![Part { peer, offset: 0, len: size_of::<usize>() }];
            let action = Action::Exchange { kind, sends: part(next), receives: part(previous) };
            (action, word(me), word(previous))
        }
    };
    let step = Step { action, out: out.into(), into: Buffer::new(expected.len()) };
    match engine.attempt(&call, step)? {
        Some(arrived) if *arrived != *expected => {
            let message = format!("rank {me} got wrong bytes from a trial of {kind:?}");
            Err(engine.fail(Error::new(ErrorKind::Transport, message)))
        }
        arrived => Ok(arrived.is_some()),
    }
}
