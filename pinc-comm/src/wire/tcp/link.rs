//! Frames into and out of one socket, a little at a time.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::ops::Range;

use crate::Buffer;
use crate::os::Socket;
use crate::wire::{Admit, Frame, Head, SendCounts};

/// A head and a small payload arrive in one system call; the rest of a large payload goes
/// straight to its buffer.
const READ_AHEAD: usize = 4096;

/// An open connection to a peer.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) socket: Socket,
    ahead: Box<[u8; READ_AHEAD]>,
    buffered: Range<usize>,
    /// The frame being read, and how much of its payload is there.
    partial: Option<(Frame, usize)>,
}

impl Link {
    pub(super) fn new(socket: Socket) -> Self {
        socket.unpace_if_local();
        Self { socket, ahead: Box::new([0; READ_AHEAD]), buffered: 0..0, partial: None }
    }

    /// Whether a frame can be begun without word from the socket.
    pub(super) fn has_buffered_head(&self) -> bool {
        self.buffered.len() >= Head::SIZE
    }

    /// The next whole frame. `None` if it is not all here, or `admit` has no room for it yet.
    pub(super) fn read(&mut self, admit: Admit<'_>) -> io::Result<Option<Frame>> {
        let (mut frame, mut filled) = match self.partial.take() {
            Some(partial) => partial,
            None => match self.peek_head()? {
                Some(head) if admit(&head) => self.begin(head),
                _ => return Ok(None),
            },
        };
        while filled < frame.payload.len() {
            let Some(len) = self.socket.receive(&mut frame.payload[filled..])? else {
                self.partial = Some((frame, filled));
                return Ok(None);
            };
            filled += len;
        }
        Ok(Some(frame))
    }

    fn peek_head(&mut self) -> io::Result<Option<Head>> {
        while !self.has_buffered_head() {
            self.ahead.copy_within(self.buffered.clone(), 0);
            self.buffered = 0..self.buffered.len();
            match self.socket.receive(&mut self.ahead[self.buffered.end..])? {
                Some(len) => self.buffered.end += len,
                None => return Ok(None),
            }
        }
        Head::parse(&self.ahead[self.buffered.clone()])
            .map(Some)
            .ok_or(io::ErrorKind::InvalidData.into())
    }

    fn begin(&mut self, head: Head) -> (Frame, usize) {
        let mut payload = Buffer::new(head.len());
        let start = self.buffered.start + Head::SIZE;
        let filled = head.len().min(self.buffered.end - start);
        payload[..filled].copy_from_slice(&self.ahead[start..][..filled]);
        self.buffered.start = start + filled;
        (Frame { head, payload }, filled)
    }
}

/// Frames on their way to a peer. They queue here while its link opens, or is full.
#[derive(Debug, Default)]
pub(super) struct Outbox {
    frames: VecDeque<Frame>,
    pub(super) counts: SendCounts,
    /// The bytes sent of the first frame.
    begun: usize,
}

impl Outbox {
    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub(super) fn push(&mut self, frame: Frame) {
        self.counts.queued += frame.size();
        self.frames.push_back(frame);
    }

    pub(super) fn discard(&mut self) {
        self.frames.clear();
    }

    /// Sends until all is gone or the socket is full.
    pub(super) fn flush(&mut self, socket: &Socket) -> io::Result<()> {
        while let Some(Frame { head, payload }) = self.frames.front() {
            let mut parts = [IoSlice::new(bytemuck::bytes_of(head)), IoSlice::new(payload)];
            let mut rest = &mut parts[..];
            IoSlice::advance_slices(&mut rest, self.begun);
            let Some(len) = socket.send(rest)? else { break };
            self.counts.sent += len as u64;
            self.begun += len;
            if self.begun == Head::SIZE + payload.len() {
                self.frames.pop_front();
                self.begun = 0;
            }
        }
        Ok(())
    }
}
