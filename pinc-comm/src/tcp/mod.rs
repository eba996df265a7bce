//! The TCP backend, and the bootstrap that finds its ranks.
//!
//! Two ranks share one link, opened when they first need it. A link carries the data of all
//! channels, and in order with it the notices that explain long waits, deaths and exits.
//!
//! Every other backend between processes stands on this one. UCX adds a [`Lane`] to it.

mod bootstrap;
mod door;
mod exchange;
mod fork;
mod frame;
mod handshake;
mod inbox;
mod kiosk;
mod leave;
mod link;
mod meeting;
mod reception;
mod service;
mod socket;
mod switchboard;

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub(crate) use bootstrap::join;
pub(crate) use fork::Descriptor;
pub(crate) use frame::{Frame, Head};

use self::door::Door;
use self::handshake::Key;
use self::service::Service;
use self::socket::Bell;
use self::switchboard::Switchboard;
use crate::launch::{self, Launch};
use crate::native::without_signals;
use crate::stall::Farewell;
use crate::ucx::Lane;
use crate::{Buffer, Call, Channel, Comm, Error, Expected, Message, Result};

/// Reads `bytes` as each kind of message that a rank takes from the network.
pub fn decode_any(bytes: &[u8]) {
    let _ = (handshake::Hello::decode(bytes), handshake::Verdict::decode(bytes));
    let _ = Head::parse(bytes).map(|head| (head.route(), head.name().len()));
    let _ = frame::Notice::decode(bytes).map(|notice| notice.frame());
}

#[derive(Debug)]
pub(crate) struct TcpComm {
    pub(crate) name: &'static str,
    rank: usize,
    size: usize,
    endpoint: Arc<Endpoint>,
    /// `None` in a [`guest`](Self::guest).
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
        let key = Key::new(launch, run);
        let service = Service::new(endpoint.clone(), door, key);
        let service = without_signals(|| {
            thread::Builder::new().name("pinc-tcp".into()).spawn(|| service.run())
        });
        let service = Some(service.map_err(failed)?);
        leave::leave_at_exit(&endpoint);
        Ok(Self { name: "tcp", rank: launch.rank, size: launch.size, endpoint, service })
    }

    /// A second handle, which does not keep this rank in the job.
    pub(crate) fn guest(&self) -> Self {
        Self { endpoint: self.endpoint.clone(), service: None, ..*self }
    }

    pub(crate) fn replace_lane(&self, lane: Option<Lane>) -> Option<Lane> {
        std::mem::replace(&mut self.endpoint.lock().lane, lane)
    }

    /// Whether all ranks are reached over loopback, and so are on this host.
    pub(crate) fn is_on_loopback(&self) -> bool {
        // Only rank 0's own address can be unspecified.
        let is_local = |ip: std::net::IpAddr| ip.is_loopback() || ip.is_unspecified();
        self.endpoint.lock().addresses.iter().flatten().all(|it| is_local(it.ip()))
    }

    /// Whether this is a forked child, or the process is exiting.
    pub(crate) fn is_defunct(&self) -> bool {
        self.endpoint.is_inherited() || self.endpoint.lock().farewell.is_some()
    }

    /// Tells all ranks that their library of collectives is of no more use.
    pub(crate) fn break_down(&self, cause: &Error) {
        let mut board = self.endpoint.lock();
        board.failure.get_or_insert(cause.kind());
        board.break_down(cause.clone());
    }

    /// Fails if that has been said, or a member of `call` is known to be gone.
    pub(crate) fn check_members(&self, call: &Call<'_>) -> Result<()> {
        let board = self.endpoint.lock();
        let dead = board.deaths.keys().map(|&rank| (rank, Farewell::sudden(Farewell::DIED)));
        let left = board.peers.iter().filter_map(|(&rank, it)| Some((rank, it.left.clone()?.0)));
        let mut dead = dead.filter(|(rank, _)| call.members.contains(rank));
        let mut left = left.filter(|(rank, _)| call.members.contains(rank));
        let blame = |(rank, how): (usize, Farewell)| how.error(rank, call);
        let failure = dead.next().map(blame).or(board.breakdown.clone());
        failure.or_else(|| left.next().map(blame)).map_or(Ok(()), Err)
    }

    /// Ends a start-up that has failed, and passes on the reason.
    pub(crate) fn give_up(&self, cause: &Error) {
        let mut board = self.endpoint.lock();
        board.failure.get_or_insert(cause.kind());
        board.abort(Channel::START_UP, cause);
    }
}

impl Comm for TcpComm {
    fn name(&self) -> &str {
        self.name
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
        let mut arrived = Vec::from_iter(receives.iter().map(|_| None));
        exchange::run(&self.endpoint, call, &mut sends.into_iter(), (receives, &mut arrived))?;
        Ok(arrived.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn exchange_one(
        &self,
        call: &Call<'_>,
        send: Option<Message>,
        receive: Option<Expected>,
    ) -> Result<Buffer> {
        let mut arrived = [None];
        exchange::run(
            &self.endpoint,
            call,
            &mut send.into_iter(),
            (receive.as_slice(), &mut arrived),
        )?;
        Ok(arrived[0].take().unwrap_or_default())
    }

    fn has_deaths(&self) -> bool {
        let board = self.endpoint.lock();
        let is_gone = |peer: &switchboard::Peer| {
            peer.left.as_ref().is_some_and(|(it, _)| it.how == Farewell::GONE)
        };
        !board.deaths.is_empty() || board.peers.values().any(is_gone)
    }

    fn abort(&self, channel: Channel, cause: &Error) {
        if !self.endpoint.is_inherited() {
            self.endpoint.lock().abort(channel, cause);
        }
    }
}

impl Drop for TcpComm {
    fn drop(&mut self) {
        let Some(service) = self.service.take() else { return };
        if self.endpoint.is_inherited() {
            // The lane is the parent's to close.
            return std::mem::forget((service, self.endpoint.clone()));
        }
        leave::leave(&self.endpoint);
        let _ = service.join();
    }
}
