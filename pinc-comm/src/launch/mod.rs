//! What the environment says about this process's place in a job.

mod launchers;
mod node_list;
#[cfg(test)]
mod tests;
mod variables;

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use sha2::{Digest, Sha256};

use self::launchers::Seat;
pub use self::node_list::nodes;
pub(crate) use self::variables::Variables;
use crate::backend::Backend;
use crate::log::{Level, log};
use crate::text::Escaped;
use crate::{Error, Result};

/// `MASTER_PORT` itself belongs to torch's store; pinc meets this far above it.
const PORT_OFFSET: u16 = 101;
/// Slurm promises no port, so ranks derive a few from the step's identity. They are below those
/// that Linux hands out.
const DERIVED_PORTS: std::ops::Range<u16> = 20000..29000;
const TIMEOUT: Duration = Duration::from_secs(1800);
const START_UP_TIMEOUT: Duration = Duration::from_secs(300);

/// Where rank 0 awaits the others.
#[derive(Clone, Debug, PartialEq)]
pub enum MeetingPoint {
    /// At the first of the `ports` that is free.
    Address {
        /// Names or addresses. If there are several, rank 0 is on one of them.
        hosts: Vec<String>,
        /// At least one.
        ports: Vec<u16>,
    },
    /// At any port, which it notes in this file.
    File(PathBuf),
}

impl FromStr for MeetingPoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let address = || {
            let (host, port) = text.strip_prefix("tcp://")?.rsplit_once(':')?;
            let port = port.parse().ok().filter(|&port| port > 0 && !host.is_empty())?;
            Some(Self::Address { hosts: vec![host.into()], ports: vec![port] })
        };
        let path = text.strip_prefix("file://").filter(|path| path.starts_with('/'));
        path.map(|path| Self::File(path.into())).or_else(address).ok_or_else(|| {
            Error::invalid(format!("`{}` is not tcp://HOST:PORT or file:///PATH", Escaped(text)))
        })
    }
}

impl fmt::Display for MeetingPoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "file://{}", Escaped(path.display())),
            Self::Address { hosts, ports } => {
                let ports = Vec::from_iter(ports.iter().map(u16::to_string)).join(" or ");
                match &hosts[..] {
                    [first, .., last] => {
                        write!(f, "one of {} to {}", Escaped(first), Escaped(last))?
                    }
                    host => write!(f, "{}", Escaped(host.concat()))?,
                }
                write!(f, ":{ports}")
            }
        }
    }
}

/// All that a rank needs to join its job.
#[derive(Clone, PartialEq)]
pub struct Launch {
    /// Whose variables gave the rank.
    pub launcher: &'static str,
    /// This rank.
    pub rank: usize,
    /// The number of ranks.
    pub size: usize,
    /// This rank's number on its host, if the launcher says.
    pub local_rank: Option<usize>,
    /// Whether the launcher put all ranks on one host.
    pub one_host: bool,
    /// `None` for a job of one rank.
    pub meeting_point: Option<MeetingPoint>,
    /// The network interface at which other ranks are to reach this one.
    pub interface: Option<String>,
    /// The transport that was asked for.
    pub backend: Backend,
    /// What a rank must know to be let in: the token and the launcher's name for the job.
    pub secret: String,
    /// How long to wait for the others to start.
    pub timeout: Duration,
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: rank {} of {}", self.launcher, self.rank, self.size)?;
        self.meeting_point.iter().try_for_each(|point| write!(f, " at {point}"))
    }
}

impl Launch {
    /// Reads the environment, as if it also had the `given` variables.
    pub fn from_env(given: &[(&str, String)]) -> Result<Self> {
        let find = |name: &str| {
            let own = given.iter().find(|(key, _)| *key == name);
            own.map(|(_, value)| value.clone()).or_else(|| Variables::PROCESS.text(name))
        };
        Self::read(&Variables(&find))
    }

    /// Whether anything gave this process a rank.
    pub fn has_launcher(&self) -> bool {
        self.launcher != launchers::NONE.name
    }

    fn read(variables: &Variables<'_>) -> Result<Self> {
        let seat = Seat::find(variables)?;
        if let Some(name) = seat.doubt(variables) {
            let advice = "PINC_RANK and PINC_SIZE settle that";
            log(
                Level::Warn,
                0,
                format_args!("this is a job of one rank, despite {name}; {advice}"),
            );
        }
        let token = variables.text("PINC_JOB_TOKEN").unwrap_or_default();
        Ok(Self {
            launcher: seat.launcher.name,
            rank: seat.rank,
            size: seat.size,
            local_rank: seat.local_rank,
            one_host: seat.one_host,
            meeting_point: (seat.size > 1).then(|| meeting_point(variables, &seat)).transpose()?,
            interface: variables.text("PINC_INTERFACE"),
            backend: variables.parsed("PINC_BACKEND")?.unwrap_or_default(),
            secret: format!("{token}\0{}", seat.identity),
            timeout: variables.timeout()?.unwrap_or(START_UP_TIMEOUT),
        })
    }
}

/// How long a live rank may keep the others waiting.
pub(crate) fn timeout() -> Result<Duration> {
    Ok(Variables::PROCESS.timeout()?.unwrap_or(TIMEOUT))
}

fn meeting_point(variables: &Variables<'_>, seat: &Seat) -> Result<MeetingPoint> {
    if let Some(point) = variables.parsed("PINC_MEETING_POINT")? {
        return Ok(point);
    }
    let exact =
        variables.number("PINC_COMMUX_MASTER_PORT", "a port from 1 to 65535", |port| *port > 0)?;
    // torchrun may pick any port for itself, and the one that lies above it need not be free.
    if seat.one_host && exact.is_none() && seat.launcher.knows_its_jobs() {
        return Ok(MeetingPoint::File(local_file(variables, seat)));
    }
    let port = exact.map_or_else(|| port_above_master(variables), |port| Ok(Some(port)))?;
    let master = variables.text("MASTER_ADDR");
    let mut hosts = master.map_or_else(|| seat.first_hosts(variables), |host| Ok(vec![host]))?;
    // Whatever its host is called, a job on one needs no port on the network.
    if seat.one_host && hosts.iter().any(|host| !is_loopback(host)) {
        hosts = vec!["127.0.0.1".into()];
    }
    let ports = port.map(|port| vec![port]).or_else(|| seat.is_slurm().then(|| derive_ports(seat)));
    match ports {
        Some(ports) if !hosts.is_empty() => Ok(MeetingPoint::Address { hosts, ports }),
        _ => Err(Error::invalid(format!(
            "{} is {}, but {} is not set. Set MASTER_ADDR and MASTER_PORT, or else \
             PINC_MEETING_POINT to tcp://HOST:PORT or to file:///PATH on a shared file system",
            seat.launcher.size,
            seat.size,
            if hosts.is_empty() { "MASTER_ADDR" } else { "MASTER_PORT" }
        ))),
    }
}

fn is_loopback(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn port_above_master(variables: &Variables<'_>) -> Result<Option<u16>> {
    let wanted = "a port up to 65434, as pinc adds 101 (or set PINC_COMMUX_MASTER_PORT)";
    let base = variables.number("MASTER_PORT", wanted, |p: &u16| *p <= u16::MAX - PORT_OFFSET)?;
    Ok(base.map(|base| base + PORT_OFFSET))
}

fn derive_ports(seat: &Seat) -> Vec<u16> {
    let digest = Sha256::digest(&seat.identity);
    let port = |bytes: &[u8; 2]| {
        DERIVED_PORTS.start + u16::from_le_bytes(*bytes) % DERIVED_PORTS.len() as u16
    };
    digest.as_chunks().0.iter().take(4).map(port).collect()
}

/// A path that all ranks of a job on this host derive, and no other job does.
fn local_file(variables: &Variables<'_>, seat: &Seat) -> PathBuf {
    let host = rustix::system::uname().nodename().to_owned();
    let job = (rustix::process::getuid(), host, &seat.identity, seat.local_identity(variables));
    let digest = Sha256::digest(format!("{job:?}"));
    let name: String = digest[..12].iter().map(|byte| format!("{byte:02x}")).collect();
    PathBuf::from(variables.text("TMPDIR").unwrap_or("/tmp".into())).join(format!("pinc-{name}"))
}
