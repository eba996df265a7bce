//! Sockets that never block and never raise SIGPIPE.

use std::ffi::c_int;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketFlags, SocketType, sockopt};

use super::fork::Descriptor;
use super::poll::Interest;

const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);

/// `None` where a call would have blocked.
fn ready<T>(call: impl FnMut() -> rustix::io::Result<T>) -> io::Result<Option<T>> {
    match retry_on_intr(call) {
        Err(Errno::AGAIN) => Ok(None),
        result => Ok(Some(result?)),
    }
}

#[derive(Debug)]
pub(crate) struct Socket(Arc<Descriptor>);

impl Socket {
    fn new(address: SocketAddr) -> io::Result<Self> {
        let family = if address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let fd = net::socket_with(family, SocketType::STREAM, FLAGS, None)?;
        // Accepted sockets inherit this from their listener.
        sockopt::set_tcp_nodelay(&fd, true)?;
        Ok(Self(Descriptor::new(fd).into()))
    }

    pub(crate) fn listen(address: SocketAddr) -> io::Result<Self> {
        let socket = Self::new(address)?;
        // A fixed port may be held for us by the launcher, or linger from the job before.
        sockopt::set_socket_reuseaddr(&socket.0, address.port() != 0)?;
        if address.is_ipv6() {
            sockopt::set_ipv6_v6only(&socket.0, false)?;
        }
        net::bind(&socket.0, &address)?;
        net::listen(&socket.0, i32::MAX)?;
        Ok(socket)
    }

    pub(crate) fn accept(&self) -> io::Result<Option<Self>> {
        Ok(ready(|| net::accept_with(&self.0, FLAGS))?.map(|fd| Self(Descriptor::new(fd).into())))
    }

    /// Starts to connect. The first send tells how it went.
    pub(crate) fn connect(address: SocketAddr) -> io::Result<Self> {
        let socket = Self::new(address)?;
        match net::connect(&socket.0, &address) {
            Ok(()) | Err(Errno::INPROGRESS | Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        // Dialling a free local port can pick that very port, and so connect to itself.
        if socket.local_address()? == address {
            sockopt::set_socket_linger(&socket.0, Some(Duration::ZERO))?;
            return Err(io::ErrorKind::ConnectionRefused.into());
        }
        Ok(socket)
    }

    pub(crate) fn local_address(&self) -> io::Result<SocketAddr> {
        Ok(net::getsockname(&self.0)?.try_into()?)
    }

    pub(crate) fn peer_address(&self) -> io::Result<SocketAddr> {
        Ok(net::getpeername(&self.0)?.ok_or(io::ErrorKind::NotConnected)?.try_into()?)
    }

    /// Within a host there is no network to be careful with, and a pacing algorithm such as BBR
    /// only adds pauses. Reno does not pace, and every user may choose it.
    pub(crate) fn unpace_if_local(&self) {
        if let (Ok(own), Ok(peer)) = (self.local_address(), self.peer_address())
            && (peer.ip() == own.ip() || peer.ip().to_canonical().is_loopback())
        {
            let _ = sockopt::set_tcp_congestion(&self.0, "reno");
        }
    }

    /// The bytes taken, or `None` if there is no room.
    pub(crate) fn send(&self, parts: &[IoSlice<'_>]) -> io::Result<Option<usize>> {
        ready(|| net::sendmsg(&self.0, parts, &mut Default::default(), SendFlags::NOSIGNAL))
    }

    /// The bytes read, or `None` if there are none yet. The end of the stream is an error.
    pub(crate) fn receive(&self, into: &mut [u8]) -> io::Result<Option<usize>> {
        match ready(|| net::recv(&self.0, &mut *into, RecvFlags::empty()))? {
            Some((0, _)) => Err(io::ErrorKind::UnexpectedEof.into()),
            read => Ok(read.map(|(len, _)| len)),
        }
    }

    pub(crate) fn stop_sending(&self) {
        let _ = net::shutdown(&self.0, net::Shutdown::Write);
    }

    /// Whether the peer's kernel has all that was sent.
    pub(crate) fn is_delivered(&self) -> bool {
        let mut unacknowledged: c_int = 0;
        // SAFETY: TIOCOUTQ stores one int at the pointer, which is valid for the call.
        unsafe { libc::ioctl(self.0.as_fd().as_raw_fd(), libc::TIOCOUTQ, &raw mut unacknowledged) };
        unacknowledged == 0
    }

    pub(crate) fn interest(&self, events: PollFlags) -> Interest {
        Interest::new(&self.0, events)
    }
}

/// Whether the process at the other end has this one's user.
pub(crate) fn is_own_user(peer: &UnixStream) -> bool {
    sockopt::socket_peercred(peer).is_ok_and(|it| it.uid == rustix::process::geteuid())
}
