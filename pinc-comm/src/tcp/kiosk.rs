//! Where the ranks of one host ask for rank 0's port and secret: an abstract Unix socket, which needs
//! no file and goes with its process. Both sides deal only with their own user.

use std::io::{self, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags};
use rustix::net::sockopt::socket_peercred;

const PATIENCE: Duration = Duration::from_secs(1);
const LONGEST: u64 = 4096;

fn is_own_user(peer: &UnixStream) -> bool {
    socket_peercred(peer).is_ok_and(|it| it.uid == rustix::process::geteuid())
}

#[derive(Debug)]
pub(super) struct Kiosk {
    listener: UnixListener,
    text: String,
}

impl Kiosk {
    pub(super) fn open(name: &str, text: String) -> io::Result<Self> {
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, text })
    }

    pub(super) fn interest(&self) -> PollFd<'_> {
        PollFd::new(&self.listener, PollFlags::IN)
    }

    /// A new socket takes the text whole, so this never waits.
    pub(super) fn serve(&self) {
        let callers = self.listener.incoming().take(1024).map_while(Result::ok);
        callers.filter(is_own_user).for_each(|mut it| _ = it.write_all(self.text.as_bytes()));
    }
}

pub(super) fn ask(name: &str) -> io::Result<String> {
    let kiosk = UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?;
    if !is_own_user(&kiosk) {
        return Err(io::Error::other("another user listens there"));
    }
    kiosk.set_read_timeout(Some(PATIENCE))?;
    let mut text = String::new();
    kiosk.take(LONGEST).read_to_string(&mut text).map(|_| text)
}
