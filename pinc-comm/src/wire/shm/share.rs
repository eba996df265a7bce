//! How a host's first rank gives the others the segment, and an eventfd to wake each of them: over
//! an abstract Unix socket, to processes of its own user that know a secret.

use std::io::{self, IoSlice, IoSliceMut, Read};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::retry_on_intr;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, connect, socket_with};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::segment::Segment;
use crate::os::{Timer, Waker, is_own_user, random};

/// The most descriptors in one message. Linux allows 253.
const BATCH: usize = 128;
/// How long either side waits for the other, once all ranks have the invitation.
const PATIENCE: Duration = Duration::from_secs(20);
const LOOK_INTERVAL: Duration = Duration::from_millis(100);

/// The socket's name, which all users can see, and the secret.
pub(crate) type Invitation = [[u8; 16]; 2];

/// What each rank of the group ends up with.
#[derive(Debug)]
pub(crate) struct Resources {
    pub(super) segment: Segment,
    pub(super) wakers: Vec<Waker>,
}

fn name(invitation: &Invitation) -> String {
    format!("pinc-{:032x}", u128::from_ne_bytes(invitation[0]))
}

/// The first rank's side.
#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) invitation: Invitation,
    listener: UnixListener,
    shared: Resources,
}

impl Server {
    pub(crate) fn open(ranks: usize) -> io::Result<Self> {
        let invitation = [random()?, random()?];
        let listener =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name(&invitation))?)?;
        listener.set_nonblocking(true)?;
        let wakers = (0..ranks).map(|_| Waker::new()).collect::<io::Result<_>>()?;
        Ok(Self {
            invitation,
            listener,
            shared: Resources { segment: Segment::create(ranks)?, wakers },
        })
    }

    /// Serves the other ranks, unless the job `is_lost`, or none comes for a while.
    pub(crate) fn serve(self, is_lost: impl Fn() -> bool) -> io::Result<Resources> {
        let (mut left, mut timer) = (self.shared.wakers.len() - 1, Timer::start());
        while left > 0 && timer.elapsed() < PATIENCE && !is_lost() {
            let mut interest = [PollFd::new(&self.listener, PollFlags::IN)];
            let _ = timer
                .sleep(LOOK_INTERVAL, |limit| poll(&mut interest, limit.try_into().ok().as_ref()));
            if let Ok((caller, _)) = self.listener.accept() {
                // A rank that gets nothing says so itself.
                let _ = self.answer(caller);
                (left, timer) = (left - 1, Timer::start());
            }
        }
        if left == 0 { Ok(self.shared) } else { Err(io::Error::other("not all ranks have called")) }
    }

    /// Waits until the caller has hung up, as a user may have only so many descriptors on their way.
    fn answer(&self, mut caller: UnixStream) -> io::Result<()> {
        let (Resources { segment, wakers }, mut secret) = (&self.shared, [0; 16]);
        if !is_own_user(&caller) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        caller.set_read_timeout(Some(PATIENCE))?;
        caller.read_exact(&mut secret)?;
        if secret != self.invitation[1] {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        let all = Vec::from_iter(wakers.iter().map(AsFd::as_fd).chain([segment.as_fd()]));
        all.chunks(BATCH).try_for_each(|batch| send(&caller, batch))?;
        caller.read_exact(&mut [0])
    }
}

fn send(caller: &UnixStream, batch: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
    let mut rights = SendAncillaryBuffer::new(&mut room);
    rights.push(SendAncillaryMessage::ScmRights(batch));
    Ok(sendmsg(caller, &[IoSlice::new(&[0])], &mut rights, SendFlags::NOSIGNAL).map(drop)?)
}

/// Every other rank's side.
pub(crate) fn fetch(invitation: &Invitation, ranks: usize) -> io::Result<Resources> {
    let socket = socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
    set_socket_timeout(&socket, Timeout::Send, Some(PATIENCE))?;
    set_socket_timeout(&socket, Timeout::Recv, Some(PATIENCE))?;
    let address = SocketAddrUnix::new_abstract_name(name(invitation).as_bytes())?;
    retry_on_intr(|| connect(&socket, &address))?;
    let server = UnixStream::from(socket);
    if !is_own_user(&server) {
        return Err(io::Error::other("the host's first rank is another user's"));
    }
    rustix::net::send(&server, &invitation[1], SendFlags::NOSIGNAL)?;

    let mut all = Vec::<OwnedFd>::new();
    for _ in 0..(ranks + 1).div_ceil(BATCH) {
        let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
        let (mut rights, flags) = (RecvAncillaryBuffer::new(&mut room), RecvFlags::CMSG_CLOEXEC);
        retry_on_intr(|| recvmsg(&server, &mut [IoSliceMut::new(&mut [0])], &mut rights, flags))?;
        for message in rights.drain() {
            if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                all.extend(descriptors);
            }
        }
    }
    let segment = all.pop().filter(|_| all.len() == ranks);
    let segment = segment.ok_or_else(|| io::Error::other("too few descriptors have come"))?;
    let wakers = all.into_iter().map(Waker::from).collect();
    Ok(Resources { segment: Segment::map(segment, ranks)?, wakers })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_caller_with_the_secret_gets_the_segment() {
        let server = Server::open(3).unwrap();
        let [name, secret] = server.invitation;
        let served = std::thread::spawn(|| server.serve(|| false));
        assert!(fetch(&[name, [0; 16]], 3).is_err());
        assert_eq!(fetch(&[name, secret], 3).unwrap().wakers.len(), 3);
        served.join().unwrap().unwrap();
    }
}
