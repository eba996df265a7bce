//! How ranks find each other.
//!
//! Each rank calls at rank 0's meeting point, proves that it belongs, leaves its address and
//! hangs up. In return it gets a parent among those that came before it, and links to that.
//! When all have come, the addresses flow down this tree. So no rank holds more than a few
//! sockets, and a failure at any moment travels along links as it would later.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::thread;
use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable, cast_slice, pod_read_unaligned};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::TcpComm;
use super::door::Door;
use super::handshake::{Admission, Dial, Hello, Key, Verdict, random};
use super::socket::{Socket, poll};
use crate::launch::Launch;
use crate::text::{self, Escaped};
use crate::{Call, Channel, Comm, Error, ErrorKind, Expected, Message, Result};

const CHILDREN: usize = 8;
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
/// After this, another address of rank 0's host gets its turn.
const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// Ranks outwait rank 0 by this much, to hear from it who never came.
const MARGIN: Duration = Duration::from_secs(5);

/// A line of the table of addresses, which is in order of arrival.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Entry {
    rank: [u8; 4],
    ip: [u8; 16],
    port: [u8; 2],
}

impl Entry {
    fn new(rank: usize, address: SocketAddr) -> Self {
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

    fn rank(&self) -> usize {
        u32::from_le_bytes(self.rank) as usize
    }

    fn address(&self) -> SocketAddr {
        (Ipv6Addr::from(self.ip).to_canonical(), u16::from_le_bytes(self.port)).into()
    }
}

/// Joins the job, and returns once every rank has.
pub(crate) fn join(launch: &Launch) -> Result<TcpComm> {
    let deadline = Instant::now() + launch.timeout;
    allow_links_to(launch.size);
    if launch.rank == 0 { host(launch, deadline) } else { attend(launch, deadline) }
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

fn meeting_point(launch: &Launch) -> String {
    format!("{}:{}", Escaped(&launch.host), launch.port)
}

fn resolve(launch: &Launch) -> io::Result<Vec<SocketAddr>> {
    let host = launch.host.trim_start_matches('[').trim_end_matches(']');
    Ok((host, launch.port).to_socket_addrs()?.collect())
}

fn any_interface(ip: IpAddr) -> IpAddr {
    if ip.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() }
}

/// Where to listen, for a rank that reaches rank 0 through `ip`. Many hosts resolve their own
/// name to loopback, which then says nothing about where the other ranks are.
fn listening_ip(launch: &Launch, ip: IpAddr) -> IpAddr {
    let named = launch.host != "localhost" && launch.host.parse::<IpAddr>().is_err();
    if ip.is_loopback() && named && !launch.one_host { any_interface(ip) } else { ip }
}

fn open_meeting_point(launch: &Launch) -> io::Result<Door> {
    let addresses = resolve(launch)?;
    let own = addresses.iter().map(|address| listening_ip(launch, address.ip()));
    // Behind address translation, none of the name's addresses is this host's own.
    let any = addresses.iter().map(|address| any_interface(address.ip()));
    let mut last = io::ErrorKind::AddrNotAvailable.into();
    for ip in own.chain(any) {
        match Door::open((ip, launch.port).into()) {
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => last = error,
            result => return result,
        }
    }
    Err(last)
}

/// Rank 0's part.
fn host(launch: &Launch, deadline: Instant) -> Result<TcpComm> {
    let failed =
        |e| Error::transport(format!("rank 0 cannot listen at {}", meeting_point(launch)), e);
    let meeting = open_meeting_point(launch).map_err(failed)?;
    let door = Door::open((meeting.address.ip(), 0).into()).map_err(failed)?;
    let run = random().map_err(failed)?;
    let mut table = vec![Entry::new(0, door.address)];
    let comm = TcpComm::start(launch, door, &run)?;
    gather(launch, deadline, &comm, meeting, &run, &mut table)
        .and_then(|()| pass_on(launch, &comm, &table, |address| address))
        .inspect_err(|error| comm.give_up(error))?;
    Ok(comm)
}

fn gather(
    launch: &Launch,
    deadline: Instant,
    comm: &TcpComm,
    mut meeting: Door,
    run: &[u8],
    table: &mut Vec<Entry>,
) -> Result<()> {
    let key = Key::new(&[launch.secret.as_bytes()]);
    let mut present = vec![false; launch.size];
    present[0] = true;
    while table.len() < launch.size {
        let patience = deadline.saturating_duration_since(Instant::now());
        if let Some(dead) = comm.endpoint.lock().deaths.keys().next() {
            return Err(Error::new(ErrorKind::RankLost, format!("rank {dead} died in start-up")));
        }
        if patience.is_zero() {
            let missing: Vec<_> = (0..launch.size).filter(|&rank| !present[rank]).collect();
            let (missing, at) = (text::ranks(&missing), meeting_point(launch));
            let message = format!("{missing} did not come to {at} within {:?}", launch.timeout);
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        poll(&mut Vec::from_iter(meeting.interests()), patience.min(LOOK_INTERVAL));
        for (hello, caller) in meeting.admit(&key) {
            let Ok(from) = caller.socket().peer_address() else { continue };
            let verdict = if hello.size != launch.size {
                Verdict::Refused(format!("its job has {} ranks, not {}", launch.size, hello.size))
            } else if present.get(hello.from) != Some(&false) {
                Verdict::Refused(format!("its job already has a rank {}", hello.from))
            } else {
                let parent = table[(table.len() - 1) / CHILDREN];
                let (parent, parent_address) = (parent.rank(), parent.address());
                Verdict::Admitted(Admission { run: run.into(), parent, parent_address, patience })
            };
            if caller.answer(&verdict).is_ok() && matches!(verdict, Verdict::Admitted(_)) {
                present[hello.from] = true;
                table.push(Entry::new(hello.from, (from.ip(), hello.port).into()));
            }
        }
    }
    Ok(())
}

/// Every other rank's part.
fn attend(launch: &Launch, deadline: Instant) -> Result<TcpComm> {
    let (host, door, admission) = call_until_admitted(launch, deadline)?;
    // A rank beside rank 0 may be listed under an address that only holds there.
    let reachable = |address: SocketAddr| match address.ip() {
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

/// Rank 0 may start last, so most failures only mean "not yet".
fn call_until_admitted(launch: &Launch, deadline: Instant) -> Result<(IpAddr, Door, Admission)> {
    let (started, rank, at) = (Instant::now(), launch.rank, meeting_point(launch));
    let refused = |reason| Error::transport(format!("rank {rank} was refused at {at}"), reason);
    loop {
        let mut last = io::ErrorKind::NotFound.into();
        for address in resolve(launch).map_err(|error| last = error).unwrap_or_default() {
            match call(launch, address, deadline) {
                Ok((door, Verdict::Admitted(it))) => return Ok((address.ip(), door, it)),
                Ok((_, Verdict::Refused(reason))) => return Err(refused(reason)),
                Ok(_) => return Err(refused("that is not a meeting point".into())),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    let reason = "another job listens there, or PINC_JOB_TOKEN differs";
                    return Err(refused(reason.into()));
                }
                Err(error) => last = error,
            }
        }
        if Instant::now() >= deadline {
            let timeout = launch.timeout;
            let message = format!("rank {rank} found no rank 0 at {at} within {timeout:?}: {last}");
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        thread::sleep((started.elapsed() / 8).clamp(Duration::from_micros(200), 5 * LOOK_INTERVAL));
    }
}

fn call(launch: &Launch, address: SocketAddr, deadline: Instant) -> io::Result<(Door, Verdict)> {
    let (started, key) = (Instant::now(), Key::new(&[launch.secret.as_bytes()]));
    let socket = Socket::connect(address)?;
    let door = Door::open((listening_ip(launch, socket.local_address()?.ip()), 0).into())?;
    let hello = Hello { size: launch.size, from: launch.rank, to: 0, port: door.address.port() };
    let mut dial = Dial::new(socket, hello);
    loop {
        if let Some(verdict) = dial.advance(&key)? {
            return Ok((door, verdict));
        }
        if Instant::now() >= deadline || (!dial.is_connected() && started.elapsed() > CONNECT_LIMIT)
        {
            return Err(io::ErrorKind::TimedOut.into());
        }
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
        name: crate::stall::START_UP,
        subject: "",
        number: 0,
        lockstep: false,
        timeout,
    };
    let table = comm.exchange(&call, sends, receives)?.pop().unwrap_or_default();
    Ok(table.chunks_exact(size_of::<Entry>()).map(pod_read_unaligned).collect())
}
