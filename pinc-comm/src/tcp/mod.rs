//! The TCP backend, and the bootstrap that finds its ranks.
//!
//! Two ranks share one link, opened when they first need it. A link carries the data of all
//! channels, and in order with it the notices that explain long waits, deaths and exits.

mod bootstrap;
mod door;
mod exchange;
mod fork;
mod frame;
mod handshake;
mod leave;
mod link;
mod service;
mod socket;
mod switchboard;

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(crate) use bootstrap::join;
pub use handshake::random;

use self::door::Door;
use self::handshake::Key;
use self::service::Service;
use self::socket::Bell;
use self::switchboard::Switchboard;
use crate::launch::{self, Launch};
use crate::{Buffer, Call, Channel, Comm, Error, Expected, Message, Result};

#[derive(Debug)]
pub(crate) struct TcpComm {
    rank: usize,
    size: usize,
    endpoint: Arc<Endpoint>,
    service: Option<JoinHandle<()>>,
}

/// What the program's threads share with the service thread.
#[derive(Debug)]
struct Endpoint {
    board: Mutex<Switchboard>,
    /// Wakes the service thread.
    bell: Bell,
    /// How long to wait, at exit, for a peer to take what was sent to it.
    timeout: Duration,
    generation: u64,
}

impl Endpoint {
    fn lock(&self) -> Board<'_> {
        Board { state: self.board.lock().unwrap_or_else(PoisonError::into_inner), bell: &self.bell }
    }

    /// Whether this is a forked child's copy, with no sockets and no service thread.
    fn is_inherited(&self) -> bool {
        self.generation != fork::generation()
    }
}

/// The locked switchboard. Letting go wakes the threads that have something new to do.
struct Board<'a> {
    state: MutexGuard<'a, Switchboard>,
    bell: &'a Bell,
}

impl Drop for Board<'_> {
    fn drop(&mut self) {
        self.state.wake_sleepers();
        if std::mem::take(&mut self.state.chores) {
            self.bell.ring();
        }
    }
}

impl Deref for Board<'_> {
    type Target = Switchboard;

    fn deref(&self) -> &Switchboard {
        &self.state
    }
}

impl DerefMut for Board<'_> {
    fn deref_mut(&mut self) -> &mut Switchboard {
        &mut self.state
    }
}

impl TcpComm {
    /// Begins to serve links at `door`, for ranks that know the secret and this `run`.
    fn start(launch: &Launch, door: Door, run: &[u8]) -> Result<Self> {
        let failed = |error| Error::transport("starting the TCP backend", error);
        let endpoint = Arc::new(Endpoint {
            board: Mutex::new(Switchboard::new(launch.rank, launch.size)),
            bell: Bell::new().map_err(failed)?,
            timeout: launch::timeout()?,
            generation: fork::generation(),
        });
        let key = Key::new(&[run, launch.secret.as_bytes()]);
        let service = Service::new(endpoint.clone(), door, key);
        let service = thread::Builder::new().name("pinc-tcp".into()).spawn(|| service.run());
        let service = Some(service.map_err(failed)?);
        leave::leave_at_exit(&endpoint);
        Ok(Self { rank: launch.rank, size: launch.size, endpoint, service })
    }

    /// Ends a start-up that has failed, and passes on the reason.
    fn give_up(&self, cause: &Error) {
        let mut board = self.endpoint.lock();
        board.failure.get_or_insert(cause.kind());
        board.abort(Channel::START_UP, cause);
    }
}

impl Comm for TcpComm {
    fn name(&self) -> &str {
        "tcp"
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn exchange(
        &self,
        call: &Call<'_>,
        sends: Vec<Message>,
        receives: &[Expected],
    ) -> Result<Vec<Buffer>> {
        if self.endpoint.is_inherited() {
            return Err(Error::invalid(format!("a forked child cannot take part in {call}")));
        }
        exchange::run(&self.endpoint, call, sends, receives)
    }

    fn abort(&self, channel: Channel, cause: &Error) {
        if !self.endpoint.is_inherited() {
            self.endpoint.lock().abort(channel, cause);
        }
    }
}

impl Drop for TcpComm {
    fn drop(&mut self) {
        let service = self.service.take();
        if self.endpoint.is_inherited() {
            return std::mem::forget(service);
        }
        leave::leave(&self.endpoint);
        let _ = service.map(JoinHandle::join);
    }
}
