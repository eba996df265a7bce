//! How ranks find each other.
//!
//! Each rank calls at rank 0's meeting point, proves that it belongs, leaves its address and
//! hangs up. In return it gets a parent among those that came before it, and links to that.
//! When all have come, the addresses flow down this tree. So no rank holds more than a few
//! sockets, and a failure at any moment travels along links as it would later.

mod deadline;
mod directions;
mod interfaces;
mod local;
mod meeting;
mod meeting_file;
mod reception;
mod table;
mod torch_store;

use std::io::{self, ErrorKind::PermissionDenied};
use std::net::{IpAddr, SocketAddr};
use std::thread;
use std::time::Duration;

use bytemuck::{cast_slice, pod_read_unaligned};
use rustix::process::{Resource, getrlimit, setrlimit};

use self::deadline::{Deadline, LOOK_INTERVAL};
use self::directions::Directions;
use self::interfaces::{chosen_ip, listen_at};
use self::meeting::Meeting;
use self::reception::Reception;
use self::table::Entry;
use crate::comm::START_UP;
use crate::endpoint::Endpoint;
use crate::launch::{Launch, MeetingPoint};
use crate::os::{Socket, poll, random};
use crate::wire::tcp::{Addresses, Admission, Dial, Hello, Key, Listener, Reply, Tcp};
use crate::{Call, Channel, Comm, Error, ErrorKind, Expected, Message, Result};

/// If rank 0 has not shown itself by then, the next address gets its turn.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// Ranks outwait rank 0 by this much, to hear from it who never came.
const MARGIN: Duration = Duration::from_secs(5);

/// Joins the job over TCP, and returns once every rank has. Tells too whether all ranks are reached
/// over loopback, and so are on this host.
pub(crate) fn join(launch: &Launch) -> Result<(Endpoint, bool)> {
    allow_links_to(launch.size);
    let mut rank = Joining {
        launch,
        chosen: chosen_ip(launch)?,
        deadline: Deadline::start(launch),
        addresses: (0..launch.size).map(|_| Default::default()).collect(),
    };
    let endpoint = match &launch.meeting_point {
        Some(point) if launch.rank > 0 => rank.attend(point)?,
        _ => rank.host()?,
    };
    // Only rank 0's own address can be unspecified.
    let is_local = |it: &SocketAddr| it.ip().is_loopback() || it.ip().is_unspecified();
    Ok((endpoint, rank.addresses.iter().filter_map(|it| it.get()).all(is_local)))
}

/// An aggregator may need a link to every rank, which a large job's usual limit does not allow.
fn allow_links_to(ranks: usize) {
    const OTHER_FILES: u64 = 768;
    let (mut limit, wanted) = (getrlimit(Resource::Nofile), ranks as u64 + OTHER_FILES);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(limit.maximum.map_or(wanted, |most| most.min(wanted)));
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// A rank on its way into the job.
struct Joining<'a> {
    launch: &'a Launch,
    /// The address of `PINC_INTERFACE`.
    chosen: Option<IpAddr>,
    deadline: Deadline,
    addresses: Addresses,
}

impl Joining<'_> {
    /// Begins to serve links, for ranks that know the secret and this `run`.
    fn start(&self, listener: Listener, run: &[u8]) -> Result<Endpoint> {
        let Launch { rank, size, .. } = *self.launch;
        let tcp = Tcp::new(rank, self.addresses.clone(), listener, Key::new(self.launch, run));
        let endpoint = Endpoint::with_service("tcp", (rank, size), tcp);
        endpoint.map_err(|error| Error::transport("starting the TCP backend", error))
    }

    /// Rank 0's part.
    fn host(&mut self) -> Result<Endpoint> {
        let (launch, at) = (self.launch, meeting::name(self.launch));
        let failed = |error| Error::transport(format!("rank 0 cannot listen at {at}"), error);
        let meeting = Meeting::open(launch, self.chosen).map_err(failed)?;
        let ip = self.chosen.unwrap_or(meeting.listener.address.ip());
        let (listener, run) =
            (Listener::open((ip, 0).into()).map_err(failed)?, random().map_err(failed)?);
        let mut table = vec![Entry::new(0, listener.address)];
        let endpoint = self.start(listener, &run)?;
        Reception::new(launch, meeting, &mut self.deadline)
            .gather((&endpoint, run), &mut table)
            .and_then(|()| self.pass_on(&endpoint, &table, |address| address))
            .inspect_err(|error| endpoint.give_up(error))?;
        Ok(endpoint)
    }

    /// Every other rank's part.
    fn attend(&mut self, point: &MeetingPoint) -> Result<Endpoint> {
        let (host, listener, admission) = self.call_until_admitted(point)?;
        // A rank beside rank 0 may be listed under an address that only holds there.
        let reachable = |address: SocketAddr| match address.ip().to_canonical() {
            ip if ip.is_loopback() && host.is_loopback() => address,
            ip if ip.is_loopback() || ip.is_unspecified() => (host, address.port()).into(),
            _ => address,
        };
        let endpoint = self.start(listener, &admission.run)?;
        let parent = admission.parent.min(self.launch.size - 1);
        let _ = self.addresses[parent].set(reachable(admission.parent_address));
        endpoint.watch(parent);

        let expected = Expected { peer: parent, len: self.launch.size * size_of::<Entry>() };
        self.exchange(&endpoint, Vec::new(), &[expected], admission.patience + MARGIN)
            .and_then(|table| self.pass_on(&endpoint, &table, reachable))
            .inspect_err(|error| endpoint.give_up(error))?;
        Ok(endpoint)
    }

    /// Rank 0 may start last, and a meeting file may be stale, so most failures only mean "not yet".
    fn call_until_admitted(
        &mut self,
        point: &MeetingPoint,
    ) -> Result<(IpAddr, Listener, Admission)> {
        let (launch, rank) = (self.launch, self.launch.rank);
        let refused =
            |reason| Error::transport(format!("rank {rank} was refused at {point}"), reason);
        loop {
            let mut last = io::ErrorKind::NotFound.into();
            if let Ok(way) = Directions::look_up(launch, point).map_err(|error| last = error) {
                for at in way.addresses() {
                    match at.and_then(|at| Ok((at.1, self.call(&way.key, at)?))) {
                        Ok((at, (listener, Reply::Admitted(it)))) => {
                            return Ok((at.ip(), listener, it));
                        }
                        Ok((_, (_, Reply::Refused(reason)))) => return Err(refused(reason)),
                        Ok(_) => return Err(refused("that is not a meeting point".into())),
                        Err(error) if way.is_certain && error.kind() == PermissionDenied => {
                            return Err(refused(error.to_string()));
                        }
                        Err(error) => last = error.downcast::<Error>().map_or_else(Ok, Err)?,
                    }
                }
            }
            if self.deadline.remaining().is_zero() {
                let limit = launch.timeout;
                let message =
                    format!("rank {rank} found no rank 0 at {point} within {limit:?}: {last}");
                return Err(Error::new(ErrorKind::Timeout, message));
            }
            self.deadline.warn(|| format!("there is no rank 0 at {point}: {last}"));
            let pause = (self.deadline.timer.elapsed() / 8)
                .clamp(Duration::from_micros(200), 5 * LOOK_INTERVAL);
            self.deadline.timer.sleep(pause, thread::sleep);
            self.deadline.check_interrupt()?;
        }
    }

    fn call(
        &mut self,
        key: &Key,
        (host, address): (&str, SocketAddr),
    ) -> io::Result<(Listener, Reply)> {
        let (started, socket) = (self.deadline.timer.elapsed(), Socket::connect(address)?);
        let listener = match self.chosen {
            Some(ip) => Listener::open((ip, 0).into())?,
            None => listen_at(self.launch, host, socket.local_address()?.ip(), 0)?,
        };
        let (size, from, port) = (self.launch.size, self.launch.rank, listener.address.port());
        let mut dial = Dial::new(socket, Hello { size, from, to: 0, port, ip: self.chosen });
        loop {
            if let Some(reply) = dial.advance(key)? {
                return Ok((listener, reply));
            }
            let is_silent =
                !dial.is_answered() && self.deadline.timer.elapsed() > started + CONNECT_LIMIT;
            if is_silent || self.deadline.remaining().is_zero() {
                return Err(io::ErrorKind::TimedOut.into());
            }
            self.deadline.check_interrupt().map_err(io::Error::other)?;
            self.deadline.timer.sleep(LOOK_INTERVAL, |limit| poll(&mut [dial.interest()], limit));
        }
    }

    /// Takes in the table, and sends it to this rank's children.
    fn pass_on(
        &self,
        endpoint: &Endpoint,
        table: &[Entry],
        reachable: impl Fn(SocketAddr) -> SocketAddr,
    ) -> Result<()> {
        let place = table.iter().position(|entry| entry.rank() == self.launch.rank);
        let place = place
            .filter(|_| table.iter().all(|entry| entry.rank() < self.launch.size))
            .ok_or_else(|| Error::transport(START_UP, "the table of addresses is damaged"))?;
        table
            .iter()
            .for_each(|entry| _ = self.addresses[entry.rank()].set(reachable(entry.address())));

        let parent = table::parent(place).map(|parent| table[parent].rank());
        endpoint.set_tree(table::children(table, place).chain(parent).collect());
        let sends = table::children(table, place)
            .map(|peer| Message { peer, data: cast_slice(table).into() });
        self.exchange(endpoint, sends.collect(), &[], self.launch.timeout).map(drop)
    }

    /// Gives the table, if it is received.
    fn exchange(
        &self,
        endpoint: &Endpoint,
        sends: Vec<Message>,
        receives: &[Expected],
        timeout: Duration,
    ) -> Result<Vec<Entry>> {
        let call = Call {
            channel: Channel::START_UP,
            tag: None,
            members: &Vec::from_iter(0..self.launch.size),
            position: self.launch.rank,
            name: START_UP,
            subject: "",
            number: 0,
            lockstep: false,
            is_granted: false,
            crowded: false,
            timeout,
        };
        let table = endpoint.exchange(&call, sends, receives)?.pop().unwrap_or_default();
        Ok(table.chunks_exact(size_of::<Entry>()).map(pod_read_unaligned).collect())
    }
}
