//! How a host's first rank gives the others the segment, and an eventfd to wake each of them: over
//! an abstract Unix socket, to processes of its own user that know a secret.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::segment::Segment;
use crate::os::{Waker, is_own_user, random};

/// The most descriptors in one message. Linux allows 253.
const BATCH: usize = 128;
/// Each step follows a barrier, so what it reads is there already.
const PATIENCE: Duration = Duration::from_secs(5);

/// The socket's name, which all users can see, and the secret.
pub(crate) type Invitation = [[u8; 16]; 2];

/// What each rank of the group ends up with.
#[derive(Debug)]
pub(crate) struct Shared {
    pub(super) segment: Segment,
    pub(super) wakers: Vec<Waker>,
}

fn address(invitation: &Invitation) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("pinc-{:032x}", u128::from_ne_bytes(invitation[0])))
}

/// The first rank's side.
#[derive(Debug)]
pub(crate) struct Server {
    pub(crate) invitation: Invitation,
    listener: UnixListener,
    shared: Shared,
}

impl Server {
    pub(crate) fn open(ranks: usize) -> io::Result<Self> {
        let invitation = [random()?, random()?];
        let listener = UnixListener::bind_addr(&address(&invitation)?)?;
        listener.set_nonblocking(true)?;
        let wakers = (0..ranks).map(|_| Waker::new()).collect::<io::Result<_>>()?;
        Ok(Self {
            invitation,
            listener,
            shared: Shared { segment: Segment::create(ranks)?, wakers },
        })
    }

    /// Answers those that have called.
    pub(crate) fn serve(&self) {
        let Shared { segment, wakers } = &self.shared;
        let all = Vec::from_iter(wakers.iter().map(AsFd::as_fd).chain([segment.as_fd()]));
        for mut caller in self.listener.incoming().take(4096).map_while(Result::ok) {
            let mut secret = [0; 16];
            let has_spoken =
                caller.set_nonblocking(true).and_then(|()| caller.read_exact(&mut secret));
            if is_own_user(&caller) && has_spoken.is_ok() && secret == self.invitation[1] {
                let _ = all.chunks(BATCH).try_for_each(|batch| send(&caller, batch));
            }
        }
    }

    pub(crate) fn finish(self) -> Shared {
        self.shared
    }
}

fn send(caller: &UnixStream, batch: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
    let mut rights = SendAncillaryBuffer::new(&mut room);
    rights.push(SendAncillaryMessage::ScmRights(batch));
    Ok(sendmsg(caller, &[IoSlice::new(&[0])], &mut rights, SendFlags::NOSIGNAL).map(drop)?)
}

/// Every other rank's side.
#[derive(Debug)]
pub(crate) struct Client(UnixStream);

impl Client {
    pub(crate) fn call(invitation: &Invitation) -> io::Result<Self> {
        let mut server = UnixStream::connect_addr(&address(invitation)?)?;
        if !is_own_user(&server) {
            return Err(io::Error::other("the host's first rank is another user's"));
        }
        server.set_read_timeout(Some(PATIENCE))?;
        server.write_all(&invitation[1]).map(|()| Self(server))
    }

    pub(crate) fn finish(self, ranks: usize) -> io::Result<Shared> {
        let mut all = Vec::<OwnedFd>::new();
        for _ in 0..(ranks + 1).div_ceil(BATCH) {
            let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
            let (mut rights, flags) =
                (RecvAncillaryBuffer::new(&mut room), RecvFlags::CMSG_CLOEXEC);
            retry_on_intr(|| {
                recvmsg(&self.0, &mut [IoSliceMut::new(&mut [0])], &mut rights, flags)
            })?;
            for message in rights.drain() {
                if let RecvAncillaryMessage::ScmRights(descriptors) = message {
                    all.extend(descriptors);
                }
            }
        }
        let segment = all.pop().filter(|_| all.len() == ranks);
        let segment = segment.ok_or_else(|| io::Error::other("too few descriptors have come"))?;
        Ok(Shared {
            segment: Segment::map(segment, ranks)?,
            wakers: all.into_iter().map(Waker::from).collect(),
        })
    }
}
