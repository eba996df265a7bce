//! A listening socket that lets through only callers with the key.

use std::io;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use super::handshake::{Caller, Hello, Key};
use crate::os::{Interest, Socket};

/// Unproven callers held at once; more wait in the kernel's queue.
const MOST_CALLERS: usize = 128;
/// How long a caller may take; and when others are queueing, one that has said hello and one that
/// has not. A member that is dropped for being slow calls again.
const PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE_WHEN_FULL: Duration = Duration::from_secs(1);
const PATIENCE_WITH_SILENCE: Duration = Duration::from_millis(50);
const REST_AFTER_ERROR: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(crate) struct Listener {
    socket: Socket,
    pub(crate) address: SocketAddr,
    callers: Vec<Caller>,
    /// Accepting failed, mostly for want of descriptors; trying again at once would spin.
    resting_until: Instant,
    /// Why, until it next succeeds.
    pub(crate) failure: Option<io::Error>,
}

impl Listener {
    pub(crate) fn open(address: SocketAddr) -> io::Result<Self> {
        let socket = Socket::listen(address)?;
        let address = socket.local_address()?;
        Ok(Self {
            socket,
            address,
            callers: Vec::new(),
            resting_until: Instant::now(),
            failure: None,
        })
    }

    fn is_accepting(&self) -> bool {
        self.callers.len() < MOST_CALLERS && Instant::now() >= self.resting_until
    }

    pub(crate) fn interests(&self) -> impl Iterator<Item = Interest> {
        let socket = self.is_accepting().then_some(&self.socket);
        let sockets = socket.into_iter().chain(self.callers.iter().map(Caller::socket));
        sockets.map(|socket| socket.interest(PollFlags::IN))
    }

    /// Advances every handshake, and gives the callers that have now proven themselves.
    pub(crate) fn admit(&mut self, key: &Key) -> Vec<(Hello, Caller)> {
        while self.is_accepting() {
            match self.socket.accept() {
                Ok(Some(socket)) => {
                    self.callers.push(Caller::new(socket));
                    self.failure = None;
                }
                Ok(None) => break,
                Err(error) => {
                    (self.resting_until, self.failure) =
                        (Instant::now() + REST_AFTER_ERROR, Some(error));
                }
            }
        }
        let full = self.callers.len() == MOST_CALLERS;
        let patience = |caller: &Caller| match (full, caller.has_spoken()) {
            (false, _) => PATIENCE,
            (true, true) => PATIENCE_WHEN_FULL,
            (true, false) => PATIENCE_WITH_SILENCE,
        };
        let mut proven = Vec::new();
        for mut caller in std::mem::take(&mut self.callers) {
            match caller.advance(key) {
                Ok(Some(hello)) => proven.push((hello, caller)),
                Ok(None) if caller.age() < patience(&caller) => self.callers.push(caller),
                _ => {}
            }
        }
        proven
    }
}
