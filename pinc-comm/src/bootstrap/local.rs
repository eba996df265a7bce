//! Where the ranks of one host ask for rank 0's port and secret: an abstract Unix socket, which needs
//! no file and goes with its process. Both sides deal only with their own user.

use std::io::{self, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::net::{SendFlags, send};

use crate::os::fork::Descriptor;
use crate::os::{Interest, is_own_user};

const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST: u64 = 4096;

#[derive(Debug)]
pub(super) struct LocalServer {
    listener: UnixListener,
    /// The same socket, to sleep on.
    events: Arc<Descriptor>,
    text: String,
}

impl LocalServer {
    pub(super) fn open(name: &str, text: String) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self { events: Descriptor::new(listener.try_clone()?.into()).into(), listener, text })
    }

    pub(super) fn interest(&self) -> Interest {
        Interest::new(&self.events, PollFlags::IN)
    }

    /// A new socket takes the text whole, so this never waits.
    pub(super) fn serve(&self) {
        let callers = self.listener.incoming().take(1024).map_while(Result::ok);
        callers
            .filter(is_own_user)
            .for_each(|it| _ = send(it, self.text.as_bytes(), SendFlags::NOSIGNAL));
    }
}

pub(super) fn ask(name: &str) -> io::Result<String> {
    let server = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    if !is_own_user(&server) {
        return Err(io::Error::other("another user listens there"));
    }
    server.set_read_timeout(Some(PATIENCE))?;
    let mut text = String::new();
    server.take(LONGEST).read_to_string(&mut text).map(|_| text)
}
