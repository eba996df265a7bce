//! Where rank 0 listens for the others.

use std::io;
use std::net::{IpAddr, Ipv4Addr};

use super::interfaces::{listen_at, listen_everywhere, own_names, resolve};
use super::local::LocalServer;
use super::meeting_file::{MeetingFile, TITLE};
use super::torch_store;
use crate::launch::{Launch, MeetingPoint};
use crate::os::random;
use crate::wire::tcp::{Key, Listener};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// The meeting point, for messages.
pub(super) fn name(launch: &Launch) -> String {
    launch.meeting_point.as_ref().map_or("loopback".into(), MeetingPoint::to_string)
}

#[derive(Debug)]
pub(super) struct Meeting {
    pub(super) listener: Listener,
    pub(super) key: Key,
    pub(super) local: Option<LocalServer>,
    _file: Option<MeetingFile>,
}

impl Meeting {
    pub(super) fn open(launch: &Launch, chosen: Option<IpAddr>) -> io::Result<Self> {
        let key = Key::new(launch, b"");
        let listener = match &launch.meeting_point {
            None => Listener::open((LOOPBACK, 0).into())?,
            Some(MeetingPoint::File(path)) => {
                let (meeting, text) = Self::anywhere(launch, chosen)?;
                return Ok(Self { _file: Some(MeetingFile::post(path, &text)?), ..meeting });
            }
            Some(MeetingPoint::Local(name)) => {
                let (meeting, text) = Self::anywhere(launch, chosen)?;
                return Ok(Self { local: Some(LocalServer::open(name, text)?), ..meeting });
            }
            Some(MeetingPoint::Address { hosts, ports }) => {
                // Among several hosts, rank 0 does not know its own by name. A pod's name may not
                // resolve yet.
                let (host, ips) = match &hosts[..] {
                    [host] => (host.as_str(), resolve(host).unwrap_or_default()),
                    _ => ("", Vec::new()),
                };
                let mut listener = Err(io::ErrorKind::AddrNotAvailable.into());
                for &port in ports {
                    listener = Self::listen(launch, host, &ips, port);
                    if listener.is_ok() {
                        break;
                    }
                    // At two ports, two jobs that look alike would each take ranks of both.
                    if key.is_shown_at((*ips.first().unwrap_or(&LOOPBACK), port).into()) {
                        return Err(io::Error::other("a job just like this one is meeting there"));
                    }
                }
                // Rank 0 listens everywhere if it is not at the address that the others were given.
                if listener.as_ref().is_ok_and(|it| it.address.ip().is_unspecified()) {
                    let _ = torch_store::post(launch, &own_names().join("\n"));
                }
                listener?
            }
        };
        Ok(Self { listener, key, local: None, _file: None })
    }

    fn listen(launch: &Launch, host: &str, ips: &[IpAddr], port: u16) -> io::Result<Listener> {
        let mut tries = ips.iter().map(|&ip| listen_at(launch, host, ip, port));
        // Behind address translation, none of the name's addresses is this host's own.
        tries
            .find(|listener| {
                !listener.as_ref().is_err_and(|it| it.kind() != io::ErrorKind::AddrInUse)
            })
            .unwrap_or_else(|| match launch.secret {
                Some(_) => listen_everywhere(port),
                None => Listener::open((LOOPBACK, port).into()),
            })
    }

    /// At a free port with a new secret, and the text that tells the others of both.
    fn anywhere(launch: &Launch, chosen: Option<IpAddr>) -> io::Result<(Self, String)> {
        let (listener, hosts) = match chosen.or(launch.one_host.then_some(LOOPBACK)) {
            Some(ip) => (Listener::open((ip, 0).into())?, vec![ip.to_string()]),
            None => (listen_everywhere(0)?, own_names()),
        };
        let secret = format!("{:032x}", u128::from_ne_bytes(random()?));
        let text =
            format!("{TITLE}\n{secret}\n{}\n{}\n", listener.address.port(), hosts.join("\n"));
        let key = Key::new(launch, secret.as_bytes());
        Ok((Self { listener, key, local: None, _file: None }, text))
    }
}
