//! Frames that have come, until a call takes them.

use std::collections::{BTreeMap, VecDeque};

use crate::Channel;
use crate::wire::{Frame, Head, Route};

#[derive(Debug, Default)]
pub(super) struct Inbox {
    /// A frame that came when there was no other, and its sender. It is mostly taken at once.
    oldest: Option<(usize, Frame)>,
    queues: BTreeMap<(usize, Route), VecDeque<Frame>>,
    pub(super) bytes: usize,
}

impl Inbox {
    pub(super) fn put(&mut self, from: usize, frame: Frame) {
        let (was_empty, route) = (self.bytes == 0, frame.head.route());
        self.bytes += Head::SIZE + frame.payload.len();
        match was_empty {
            true => self.oldest = Some((from, frame)),
            false => self.queues.entry((from, route)).or_default().push_back(frame),
        }
    }

    pub(super) fn take(&mut self, from: usize, route: Route) -> Option<Frame> {
        let oldest =
            self.oldest.take_if(|(sender, it)| (*sender, it.head.route()) == (from, route));
        let frame = oldest.map(|(_, frame)| frame).or_else(|| {
            let queue = self.queues.get_mut(&(from, route))?;
            let frame = queue.pop_front();
            if queue.is_empty() {
                self.queues.remove(&(from, route));
            }
            frame
        })?;
        self.bytes -= Head::SIZE + frame.payload.len();
        Some(frame)
    }

    pub(super) fn has(&self, from: usize, route: Route) -> bool {
        let is_oldest = |(sender, it): &(usize, Frame)| (*sender, it.head.route()) == (from, route);
        self.oldest.as_ref().is_some_and(is_oldest) || self.queues.contains_key(&(from, route))
    }

    pub(super) fn discard(&mut self, channel: Channel) {
        let oldest = self.oldest.iter().map(|(from, frame)| (*from, frame.head.route()));
        let stale =
            oldest.chain(self.queues.keys().copied()).filter(|(_, route)| route.0 == channel);
        for (from, route) in Vec::from_iter(stale) {
            while self.take(from, route).is_some() {}
        }
    }
}
