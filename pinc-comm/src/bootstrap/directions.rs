//! Where the other ranks look for rank 0.

use std::fs::File;
use std::io;
use std::net::SocketAddr;

use super::interfaces::resolve;
use super::meeting_file::{TITLE, read};
use super::{local, torch_store};
use crate::launch::{Launch, MeetingPoint};
use crate::wire::tcp::Key;

#[derive(Debug)]
pub(super) struct Directions {
    hosts: Vec<String>,
    ports: Vec<u16>,
    pub(super) key: Key,
    /// Whether rank 0 can be nowhere else, so that a stranger there is the end of it.
    pub(super) is_certain: bool,
}

impl Directions {
    pub(super) fn look_up(launch: &Launch, point: &MeetingPoint) -> io::Result<Self> {
        let text = match point {
            MeetingPoint::File(path) => {
                // Opening the folder makes an NFS client forget that the file was missing.
                let _ = path.parent().map(File::open);
                read(path)?.1
            }
            MeetingPoint::Local(name) => local::ask(name)?,
            MeetingPoint::Address { hosts, ports } => {
                let key = Key::new(launch, b"");
                let is_certain = hosts.len() == 1 && ports.len() == 1 && launch.store.is_none();
                let posted = torch_store::read(launch).unwrap_or_default();
                let hosts = hosts.iter().cloned().chain(posted.lines().map(Into::into)).collect();
                return Ok(Self { hosts, ports: ports.clone(), key, is_certain });
            }
        };
        let parse = || {
            let mut lines = text.strip_prefix(TITLE)?.lines().skip(1);
            let key = Key::new(launch, lines.next()?.as_bytes());
            let ports = vec![lines.next()?.parse().ok()?];
            Some(Self { hosts: lines.map(Into::into).collect(), ports, key, is_certain: false })
        };
        parse().ok_or_else(|| io::Error::other("the file is not a meeting point"))
    }

    /// Each address to try, with the name that gave it.
    pub(super) fn addresses(&self) -> impl Iterator<Item = io::Result<(&str, SocketAddr)>> {
        self.hosts.iter().flat_map(|host| match resolve(host) {
            Err(error) => vec![Err(error)],
            Ok(ips) => {
                let at = |&port| ips.iter().map(move |&ip| Ok((host.as_str(), (ip, port).into())));
                self.ports.iter().flat_map(at).collect()
            }
        })
    }
}
