//! Cuts an operation into steps that fit the stage.

use std::ops::Range;

use super::engine::Engine;
use super::step::{Action, Kind, Part, STAGE, Step};
use crate::{Buffer, Call, Expected, Message, Result};

pub(super) struct Operation<'a> {
    pub(super) engine: &'a mut Engine,
    pub(super) call: &'a Call<'a>,
    /// Of the whole job.
    pub(super) ranks: usize,
}

/// One of `steps` nearly equal pieces of `len` bytes.
fn piece(len: usize, step: usize, steps: usize) -> Range<usize> {
    len * step / steps..len * (step + 1) / steps
}

/// The parts of these `(peer, length)`, one after another on the stage, and their total.
fn lay_out(pieces: impl Iterator<Item = (usize, usize)>) -> (Vec<Part>, usize) {
    let mut total = 0;
    let part = |(peer, len)| {
        total += len;
        Part { peer, offset: total - len, len }
    };
    (pieces.filter(|(_, len)| *len > 0).map(part).collect(), total)
}

impl Operation<'_> {
    fn me(&self) -> usize {
        self.call.members[self.call.position]
    }

    fn run(&mut self, action: Action, out: Buffer, arriving: usize) -> Result<Buffer> {
        self.engine.run(self.call, Step { action, out, into: Buffer::new(arriving) })
    }

    pub(super) fn broadcast(mut self, root: usize, data: &mut [u8]) -> Result<()> {
        for piece in data.chunks_mut(STAGE) {
            let action = Action::Broadcast { root };
            if root == self.me() {
                self.run(action, (&*piece).into(), 0)?;
            } else {
                piece.copy_from_slice(&self.run(action, Buffer::default(), piece.len())?);
            }
        }
        Ok(())
    }

    pub(super) fn allgather(mut self, own: &[u8], all: &mut [u8]) -> Result<()> {
        let steps = all.len().div_ceil(STAGE).min(own.len());
        for at in (0..steps).map(|step| piece(own.len(), step, steps)) {
            let arrived =
                self.run(Action::Allgather, own[at.clone()].into(), at.len() * self.ranks)?;
            for (block, member) in all.chunks_mut(own.len()).zip(self.call.members) {
                block[at.clone()].copy_from_slice(&arrived[member * at.len()..][..at.len()]);
            }
        }
        Ok(())
    }

    /// No member sends or receives more than `load`, so all take the same steps.
    pub(super) fn exchange(
        mut self,
        kind: Kind,
        load: usize,
        sends: &[Message],
        receives: &[Expected],
    ) -> Result<Vec<Buffer>> {
        let (me, steps) = (self.me(), load.div_ceil(STAGE));
        let own = sends.iter().find(|send| send.peer == me);
        let buffer = |expected: &Expected| match own {
            Some(send) if expected.peer == me => send.data[..].into(),
            _ => Buffer::new(expected.len),
        };
        let mut arrived: Vec<_> = receives.iter().map(buffer).collect();

        for step in 0..steps {
            let at = |peer, len| if peer == me { 0..0 } else { piece(len, step, steps) };
            let pieces = sends.iter().map(|it| (it.peer, &it.data[at(it.peer, it.data.len())]));
            let (out_parts, total) = lay_out(pieces.clone().map(|(peer, it)| (peer, it.len())));
            let mut out = Buffer::new(total);
            for (part, (_, bytes)) in out_parts.iter().zip(pieces.filter(|it| !it.1.is_empty())) {
                out[part.offset..][..part.len].copy_from_slice(bytes);
            }
            let (in_parts, total) =
                lay_out(receives.iter().map(|it| (it.peer, at(it.peer, it.len).len())));

            let action = Action::Exchange { kind, sends: out_parts, receives: in_parts };
            let mut staged = &self.run(action, out, total)?[..];
            for (expected, buffer) in receives.iter().zip(&mut arrived) {
                let target = &mut buffer[at(expected.peer, expected.len)];
                let (bytes, rest) = staged.split_at(target.len());
                target.copy_from_slice(bytes);
                staged = rest;
            }
        }
        Ok(arrived)
    }
}
