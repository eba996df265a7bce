//! The meeting point: where rank 0 listens for the others, and how they learn of it.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;

use super::door::Door;
use super::handshake::Key;
use super::kiosk::{self, Kiosk};
use crate::launch::{Launch, MeetingPoint, random};
use crate::text::Escaped;
use crate::{Error, Result};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
/// The first line of a meeting file. A secret, the port and rank 0's names follow, one a line.
const TITLE: &str = "pinc meeting point";
const LONGEST_FILE: u64 = 1 << 16;

/// The address of the interface that `PINC_INTERFACE` names.
pub(super) fn chosen_ip(launch: &Launch) -> Result<Option<IpAddr>> {
    let Some(name) = &launch.interface else { return Ok(None) };
    let all = interfaces();
    let ips = all.iter().filter(|(own, _)| own == name).map(|(_, ip)| *ip);
    ips.min().map(Some).ok_or_else(|| {
        let known: Vec<_> = all.iter().map(|(name, ip)| format!("{name} ({ip})")).collect();
        let (name, known) = (Escaped(name), known.join(", "));
        Error::invalid(format!("PINC_INTERFACE is `{name}`, but this host has only {known}"))
    })
}

fn interfaces() -> Vec<(String, IpAddr)> {
    let all = if_addrs::get_if_addrs().unwrap_or_default().into_iter();
    // A link-local IPv6 address means nothing to another host without its scope.
    let usable = all.filter(|it| !(it.ip().is_ipv6() && it.is_link_local()));
    usable.map(|it| (it.name.clone(), it.ip())).collect()
}

fn resolve(host: &str) -> io::Result<Vec<IpAddr>> {
    let host = host.trim_start_matches('[').trim_end_matches(']');
    Ok((host, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
}

fn door_on_every_interface(port: u16) -> io::Result<Door> {
    match Door::open((Ipv6Addr::UNSPECIFIED, port).into()) {
        Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
            Door::open((Ipv4Addr::UNSPECIFIED, port).into())
        }
        both_families => both_families,
    }
}

/// A door for a rank that reaches rank 0 through `ip`, having looked up `host`. Many hosts resolve
/// their own name to loopback, which then says nothing about where the other ranks are. Nor does
/// `localhost`, which operators give to the first pod alone.
pub(super) fn door_at(launch: &Launch, host: &str, ip: IpAddr, port: u16) -> io::Result<Door> {
    let is_named = host.trim_matches(['[', ']']).parse::<IpAddr>().is_err();
    let may_stay = host == "localhost" && launch.secret.is_none();
    if ip.is_loopback() && is_named && !launch.one_host && !may_stay {
        return door_on_every_interface(port);
    }
    Door::open((ip, port).into())
}

/// Rank 0's side.
#[derive(Debug)]
pub(super) struct Venue {
    pub(super) door: Door,
    pub(super) key: Key,
    pub(super) kiosk: Option<Kiosk>,
    _notice: Option<Notice>,
}

impl Venue {
    pub(super) fn open(launch: &Launch, chosen: Option<IpAddr>) -> io::Result<Self> {
        let key = Key::new(launch, b"");
        let door = match &launch.meeting_point {
            None => Door::open((LOOPBACK, 0).into())?,
            Some(MeetingPoint::File(path)) => {
                let (venue, text) = Self::anywhere(launch, chosen)?;
                return Ok(Self { _notice: Some(Notice::post(path, &text)?), ..venue });
            }
            Some(MeetingPoint::Local(name)) => {
                let (venue, text) = Self::anywhere(launch, chosen)?;
                return Ok(Self { kiosk: Some(Kiosk::open(name, text)?), ..venue });
            }
            Some(MeetingPoint::Address { hosts, ports }) => {
                // Among several hosts, rank 0 does not know its own by name. A pod's name may not
                // resolve yet.
                let (host, ips) = match &hosts[..] {
                    [host] => (host.as_str(), resolve(host).unwrap_or_default()),
                    _ => ("", Vec::new()),
                };
                let mut door = Err(io::ErrorKind::AddrNotAvailable.into());
                for &port in ports {
                    door = Self::listen(launch, host, &ips, port);
                    if door.is_ok() {
                        break;
                    }
                    // At two ports, two jobs that look alike would each take ranks of both.
                    if key.is_shown_at((*ips.first().unwrap_or(&LOOPBACK), port).into()) {
                        return Err(io::Error::other("a job just like this one is meeting there"));
                    }
                }
                door?
            }
        };
        Ok(Self { door, key, kiosk: None, _notice: None })
    }

    fn listen(launch: &Launch, host: &str, ips: &[IpAddr], port: u16) -> io::Result<Door> {
        let mut tries = ips.iter().map(|&ip| door_at(launch, host, ip, port));
        // Behind address translation, none of the name's addresses is this host's own.
        tries
            .find(|door| !door.as_ref().is_err_and(|it| it.kind() != io::ErrorKind::AddrInUse))
            .unwrap_or_else(|| match launch.secret {
                Some(_) => door_on_every_interface(port),
                None => Door::open((LOOPBACK, port).into()),
            })
    }

    /// At a free port with a new secret, and the text that tells the others of both.
    fn anywhere(launch: &Launch, chosen: Option<IpAddr>) -> io::Result<(Self, String)> {
        let (door, hosts) = match chosen.or(launch.one_host.then_some(LOOPBACK)) {
            Some(ip) => (Door::open((ip, 0).into())?, vec![ip.to_string()]),
            None => {
                let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
                let ips = interfaces().into_iter().filter(|(_, ip)| !ip.is_loopback());
                let hosts = [name].into_iter().chain(ips.map(|(_, ip)| ip.to_string()));
                (door_on_every_interface(0)?, hosts.collect())
            }
        };
        let secret = format!("{:032x}", u128::from_ne_bytes(random()?));
        let text = format!("{TITLE}\n{secret}\n{}\n{}\n", door.address.port(), hosts.join("\n"));
        let key = Key::new(launch, secret.as_bytes());
        Ok((Self { door, key, kiosk: None, _notice: None }, text))
    }
}

/// A meeting file, which is locked while it is in use and removed afterwards.
#[derive(Debug)]
struct Notice {
    path: PathBuf,
    file: File,
}

impl Notice {
    /// Replaces what an earlier job has left, but nothing else.
    fn post(path: &Path, text: &str) -> io::Result<Self> {
        let lock = |file: &File| flock(file, FlockOperation::NonBlockingLockExclusive);
        match read(path) {
            Ok((_, old)) if !old.is_empty() && !old.starts_with(TITLE) => {
                return Err(io::Error::other("the file exists, and is not a meeting point"));
            }
            Ok((old, _)) if lock(&old) == Err(Errno::WOULDBLOCK) => {
                return Err(io::Error::other("another job is meeting there"));
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let draft = path.with_file_name(format!(".pinc-{:x}", u128::from_ne_bytes(random()?)));
        let file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let mut notice = Self { path: draft, file };
        // Not every file system has locks.
        let _ = lock(&notice.file);
        notice.file.write_all(text.as_bytes())?;
        // Closing a copy pushes the text to an NFS server, without the wait of an fsync.
        drop(notice.file.try_clone()?);
        fs::rename(&notice.path, path)?;
        notice.path = path.into();
        Ok(notice)
    }
}

impl Drop for Notice {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Only this user's own files say where to go.
fn read(path: &Path) -> io::Result<(File, String)> {
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let facts = file.metadata()?;
    if !facts.is_file() || facts.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("it is not a plain file of this user"));
    }
    let mut bytes = Vec::new();
    (&file).take(LONGEST_FILE).read_to_end(&mut bytes)?;
    Ok((file, String::from_utf8_lossy(&bytes).into()))
}

/// The other ranks' side: where rank 0 may be.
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
            MeetingPoint::Local(name) => kiosk::ask(name)?,
            MeetingPoint::Address { hosts, ports } => {
                let key = Key::new(launch, b"");
                let is_certain = hosts.len() == 1 && ports.len() == 1;
                return Ok(Self { hosts: hosts.clone(), ports: ports.clone(), key, is_certain });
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
