//! Sleeping until a descriptor is ready.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{self, EventfdFlags, PollFd, PollFlags};

use super::fork::Descriptor;

/// Events on a descriptor, which stays open for as long as a thread sleeps on it.
#[derive(Debug)]
pub(crate) struct Interest {
    descriptor: Arc<Descriptor>,
    /// Those that are awaited, and after a [`poll`] those that have come.
    pub(crate) events: PollFlags,
    /// The rank at the other end, if this is a link.
    pub(crate) peer: Option<usize>,
}

impl Interest {
    pub(crate) fn new(descriptor: &Arc<Descriptor>, events: PollFlags) -> Self {
        Self { descriptor: descriptor.clone(), events, peer: None }
    }
}

/// Sleeps until an event, a signal or `limit`. Every caller looks again and has a deadline, so
/// a failure is only an early return.
pub(crate) fn poll(interests: &mut [Interest], limit: Duration) {
    let mut list =
        Vec::from_iter(interests.iter().map(|it| PollFd::new(&it.descriptor, it.events)));
    let _ = event::poll(&mut list, limit.try_into().ok().as_ref());
    let events = Vec::from_iter(list.iter().map(PollFd::revents));
    interests.iter_mut().zip(events).for_each(|(interest, events)| interest.events = events);
}

/// An eventfd, which wakes a thread out of [`poll`].
#[derive(Clone, Debug)]
pub(crate) struct Waker(Arc<Descriptor>);

impl Waker {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(event::eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?.into())
    }

    pub(crate) fn wake(&self) {
        let _ = rustix::io::write(&self.0, &1_u64.to_ne_bytes());
    }

    pub(crate) fn reset(&self) {
        let _ = rustix::io::read(&self.0, &mut [0; 8]);
    }

    pub(crate) fn interest(&self) -> Interest {
        Interest::new(&self.0, PollFlags::IN)
    }
}

impl From<OwnedFd> for Waker {
    fn from(eventfd: OwnedFd) -> Self {
        Self(Arc::new(Descriptor::new(eventfd)))
    }
}

impl AsFd for Waker {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl PartialEq for Waker {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
