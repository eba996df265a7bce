//! How ranks find each other.
//!
//! Each rank calls at rank 0's meeting point, proves that it belongs, leaves its address and
//! hangs up. In return it gets a parent among those that came before it, and links to that.
//! When all have come, the addresses flow down this tree. So no rank holds more than a few
//! sockets, and a failure at any moment travels along links as it would later.

use std::io::{self, ErrorKind::PermissionDenied};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::thread;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable, cast_slice, pod_read_unaligned};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::TcpComm;
use super::door::Door;
use super::handshake::{Admission, Dial, Hello, Key, Verdict};
use super::meeting::{Directions, Venue, chosen_ip, door_at};
use super::reception::Reception;
use super::socket::{Socket, poll};
use crate::launch::{Launch, MeetingPoint, random};
use crate::stall::START_UP;
use crate::{Call, Channel, Comm, Error, ErrorKind, Expected, Message, Result, interrupt};

pub(super) const CHILDREN: usize = 8;
pub(super) const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// If rank 0 has not shown itself by then, the next address gets its turn.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// Ranks outwait rank 0 by this much, to hear from it who never came.
const MARGIN: Duration = Duration::from_secs(5);

/// A line of the table of addresses, which is in order of arrival.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    rank: [u8; 4],
    ip: [u8; 16],
    port: [u8; 2],
}

impl Entry {
    pub(super) fn new(rank: usize, address: SocketAddr) -> Self {
        let ip = match address.ip() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped(),
            IpAddr::V6(ip) => ip,
        };
        Self {
            rank: (rank as u32).to_le_bytes(),
            ip: ip.octets(),
            port: address.port().to_le_bytes(),
        }
    }

    pub(super) fn rank(&self) -> usize {
        u32::from_le_bytes(self.rank) as usize
    }

    pub(super) fn address(&self) -> SocketAddr {
        (Ipv6Addr::from(self.ip).to_canonical(), u16::from_le_bytes(self.port)).into()
    }
}

/// Joins the job, and returns once every rank has.
pub(crate) fn join(launch: &Launch) -> Result<TcpComm> {
    let deadline = Instant::now() + launch.timeout;
    allow_links_to(launch.size);
    let chosen = chosen_ip(launch)?;
    match &launch.meeting_point {
        Some(point) if launch.rank > 0 => attend(launch, point, chosen, deadline),
        _ => host(launch, chosen, deadline),
    }
}

/// An aggregator may need a link to every rank, which a large job's usual limit does not allow.
fn allow_links_to(ranks: usize) {
    const OTHER_FILES: u64 = 512;
    let (mut limit, wanted) = (getrlimit(Resource::Nofile), ranks as u64 + OTHER_FILES);
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(limit.maximum.map_or(wanted, |most| most.min(wanted)));
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

pub(super) fn meeting_point(launch: &Launch) -> String {
    launch.meeting_point.as_ref().map_or("loopback".into(), MeetingPoint::to_string)
}

pub(super) fn check_interrupt(launch: &Launch, deadline: Instant) -> Result<()> {
    let waited = launch.timeout.saturating_sub(deadline.saturating_duration_since(Instant::now()));
    interrupt::check(waited, launch.rank, START_UP)
}

/// Rank 0's part.
fn host(launch: &Launch, chosen: Option<IpAddr>, deadline: Instant) -> Result<TcpComm> {
    let failed =
        |e| Error::transport(format!("rank 0 cannot listen at {}", meeting_point(launch)), e);
    let venue = Venue::open(launch, chosen).map_err(failed)?;
    let door = Door::open((chosen.unwrap_or(venue.door.address.ip()), 0).into()).map_err(failed)?;
    let run = random().map_err(failed)?;
    let mut table = vec![Entry::new(0, door.address)];
    let comm = TcpComm::start(launch, door, &run)?;
    Reception::new(launch, venue)
        .gather((&comm, &run), &mut table, deadline)
        .and_then(|()| pass_on(launch, &comm, &table, |address| address))
        .inspect_err(|error| comm.give_up(error))?;
    Ok(comm)
}

/// Every other rank's part.
fn attend(
    launch: &Launch,
    point: &MeetingPoint,
    chosen: Option<IpAddr>,
    deadline: Instant,
) -> Result<TcpComm> {
    let (host, door, admission) = call_until_admitted(launch, point, chosen, deadline)?;
    // A rank beside rank 0 may be listed under an address that only holds there.
    let reachable = |address: SocketAddr| match address.ip().to_canonical() {
        ip if ip.is_loopback() && host.is_loopback() => address,
        ip if ip.is_loopback() || ip.is_unspecified() => (host, address.port()).into(),
        _ => address,
    };
    let comm = TcpComm::start(launch, door, &admission.run)?;
    let mut board = comm.endpoint.lock();
    let parent = admission.parent.min(launch.size - 1);
    board.addresses[parent] = Some(reachable(admission.parent_address));
    board.want(parent);
    drop(board);

    let expected = Expected { peer: parent, len: launch.size * size_of::<Entry>() };
    exchange(launch, &comm, Vec::new(), &[expected], admission.patience + MARGIN)
        .and_then(|table| pass_on(launch, &comm, &table, reachable))
        .inspect_err(|error| comm.give_up(error))?;
    Ok(comm)
}

/// Rank 0 may start last, and a meeting file may be stale, so most failures only mean "not yet".
fn call_until_admitted(
    launch: &Launch,
    point: &MeetingPoint,
    chosen: Option<IpAddr>,
    deadline: Instant,
) -> Result<(IpAddr, Door, Admission)> {
    let (started, rank) = (Instant::now(), launch.rank);
    let refused = |reason| Error::transport(format!("rank {rank} was refused at {point}"), reason);
    loop {
        let mut last = io::ErrorKind::NotFound.into();
        if let Ok(way) = Directions::look_up(launch, point).map_err(|error| last = error) {
            for at in way.addresses() {
                match at.and_then(|at| Ok((at.1, call(launch, &way.key, at, chosen, deadline)?))) {
                    Ok((at, (door, Verdict::Admitted(it)))) => return Ok((at.ip(), door, it)),
                    Ok((_, (_, Verdict::Refused(reason)))) => return Err(refused(reason)),
                    Ok(_) => return Err(refused("that is not a meeting point".into())),
                    Err(error) if way.is_certain && error.kind() == PermissionDenied => {
                        return Err(refused(error.to_string()));
                    }
                    Err(error) => last = error.downcast::<Error>().map_or_else(Ok, Err)?,
                }
            }
        }
        if Instant::now() >= deadline {
            let limit = launch.timeout;
            let message =
                format!("rank {rank} found no rank 0 at {point} within {limit:?}: {last}");
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        let pause = (started.elapsed() / 8).clamp(Duration::from_micros(200), 5 * LOOK_INTERVAL);
        thread::sleep(pause);
        check_interrupt(launch, deadline)?;
    }
}

fn call(
    launch: &Launch,
    key: &Key,
    (host, address): (&str, SocketAddr),
    chosen: Option<IpAddr>,
    deadline: Instant,
) -> io::Result<(Door, Verdict)> {
    let (started, socket) = (Instant::now(), Socket::connect(address)?);
    let door = match chosen {
        Some(ip) => Door::open((ip, 0).into())?,
        None => door_at(launch, host, socket.local_address()?.ip(), 0)?,
    };
    let (size, from, port) = (launch.size, launch.rank, door.address.port());
    let mut dial = Dial::new(socket, Hello { size, from, to: 0, port, ip: chosen });
    loop {
        if let Some(verdict) = dial.advance(key)? {
            return Ok((door, verdict));
        }
        if Instant::now() >= deadline || (!dial.is_answered() && started.elapsed() > CONNECT_LIMIT)
        {
            return Err(io::ErrorKind::TimedOut.into());
        }
        check_interrupt(launch, deadline).map_err(io::Error::other)?;
        poll(&mut [dial.interest()], LOOK_INTERVAL);
    }
}

/// Takes in the table, and sends it to this rank's children.
fn pass_on(
    launch: &Launch,
    comm: &TcpComm,
    table: &[Entry],
    reachable: impl Fn(SocketAddr) -> SocketAddr,
) -> Result<()> {
    let place = table.iter().position(|entry| entry.rank() == launch.rank);
    let place = place
        .filter(|_| table.iter().all(|entry| entry.rank() < launch.size))
        .ok_or_else(|| Error::transport("start-up", "the table of addresses is damaged"))?;

    let mut board = comm.endpoint.lock();
    for entry in table {
        board.addresses[entry.rank()] = Some(reachable(entry.address()));
    }
    drop(board);

    let children = table.iter().skip(place * CHILDREN + 1).take(CHILDREN);
    let message = |child: &Entry| Message { peer: child.rank(), data: cast_slice(table).into() };
    exchange(launch, comm, children.map(message).collect(), &[], launch.timeout).map(drop)
}

/// Gives the table, if it is received.
fn exchange(
    launch: &Launch,
    comm: &TcpComm,
    sends: Vec<Message>,
    receives: &[Expected],
    timeout: Duration,
) -> Result<Vec<Entry>> {
    let call = Call {
        channel: Channel::START_UP,
        tag: None,
        members: &Vec::from_iter(0..launch.size),
        position: launch.rank,
        name: START_UP,
        subject: "",
        number: 0,
        lockstep: false,
        crowded: false,
        timeout,
    };
    let table = comm.exchange(&call, sends, receives)?.pop().unwrap_or_default();
    Ok(table.chunks_exact(size_of::<Entry>()).map(pod_read_unaligned).collect())
}
