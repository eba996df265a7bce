//! What the environment says about this process's place in a job.

mod backend;
mod key;
mod launchers;
mod node_list;
mod process;
#[cfg(test)]
mod tests;
mod variables;

use std::fmt;
use std::net::IpAddr;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use sha2::{Digest, Sha256};

pub use self::backend::Backend;
pub(crate) use self::key::KEY_FILE;
use self::launchers::Assignment;
pub use self::node_list::nodes;
pub(crate) use self::variables::Variables;
use crate::log::{Level, log};
use crate::text::Escaped;
use crate::{Error, Result};

/// `MASTER_PORT` itself belongs to torch's store; pinc meets this far above it.
const PORT_OFFSET: u16 = 101;
/// No launcher promises pinc a port, so ranks derive a few from the job's identity. They are below
/// those that Linux hands out.
const DERIVED_PORTS: std::ops::Range<u16> = 20000..29000;
const TIMEOUT: Duration = Duration::from_secs(1800);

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
    /// At any port of loopback, which it tells at the abstract Unix socket of this name.
    Local(String),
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
            Self::Local(name) => write!(f, "@{name}"),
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
    /// The host and port of torchrun's store, which need not be on rank 0's host.
    pub store: Option<(String, u16)>,
    /// The network interface at which other ranks are to reach this one.
    pub interface: Option<String>,
    /// The transport that was asked for.
    pub backend: Backend,
    /// What a rank must know to be let in: the token, or else the key in the user's home.
    pub secret: Option<String>,
    /// What tells the job from its neighbours. It is no secret.
    pub identity: String,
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

    /// The same for a command. If a rank has started it, and not the launcher, it is a job of one.
    pub fn of_command() -> Result<Self> {
        let is_child =
            Assignment::find(&Variables::PROCESS).is_ok_and(|assignment| assignment.is_inherited());
        let alone = [("PINC_RANK", "0".into()), ("PINC_SIZE", "1".into())];
        Self::from_env(if is_child { &alone } else { &[] })
    }

    /// With the key in the user's home, if nothing else guards the meeting point. Only a job that
    /// stays on loopback may go without.
    pub(crate) fn guarded(&self) -> Result<Self> {
        let (Some(MeetingPoint::Address { hosts, .. }), None) = (&self.meeting_point, &self.secret)
        else {
            return Ok(self.clone());
        };
        let is_local = hosts.iter().all(|host| host == "localhost" || is_loopback(host));
        match key::home_key() {
            Ok(key) => Ok(Self { secret: Some(key), ..self.clone() }),
            Err(_) if is_local && self.interface.is_none() => Ok(self.clone()),
            Err(why) => Err(Error::invalid(format!(
                "a job on the network needs a secret, and ~/{KEY_FILE} cannot serve: {why}. \
                 Set PINC_JOB_TOKEN to the same secret on all ranks"
            ))),
        }
    }

    /// Whether anything gave this process a rank.
    pub fn has_launcher(&self) -> bool {
        self.launcher != launchers::NONE.name
    }

    fn read(variables: &Variables<'_>) -> Result<Self> {
        let assignment = Assignment::find(variables)?;
        if let Some(name) = assignment.doubt(variables) {
            let advice = "PINC_RANK and PINC_SIZE settle that";
            log(
                Level::Warn,
                0,
                format_args!("this is a job of one rank, despite {name}; {advice}"),
            );
        }
        Ok(Self {
            launcher: assignment.launcher.name,
            rank: assignment.rank,
            size: assignment.size,
            local_rank: assignment.local_rank,
            one_host: assignment.one_host,
            meeting_point: (assignment.size > 1)
                .then(|| meeting_point(variables, &assignment))
                .transpose()?,
            store: assignment.store(variables),
            interface: variables.text("PINC_INTERFACE"),
            backend: variables.parsed("PINC_BACKEND")?.unwrap_or_default(),
            secret: variables.text("PINC_JOB_TOKEN"),
            identity: assignment.identity.clone(),
            timeout: variables.timeout()?.unwrap_or(TIMEOUT),
        })
    }
}

/// How long a live rank may keep the others waiting.
pub(crate) fn timeout() -> Result<Duration> {
    Ok(Variables::PROCESS.timeout()?.unwrap_or(TIMEOUT))
}

fn meeting_point(variables: &Variables<'_>, assignment: &Assignment) -> Result<MeetingPoint> {
    if let Some(point) = variables.parsed("PINC_MEETING_POINT")? {
        return Ok(point);
    }
    let exact =
        variables.number("PINC_COMMUX_MASTER_PORT", "a port from 1 to 65535", |port| *port > 0)?;
    // torchrun may pick any port for itself, and the one that lies above it need not be free.
    if assignment.one_host && exact.is_none() && assignment.launcher.knows_its_jobs() {
        return Ok(MeetingPoint::Local(local_name(variables, assignment)));
    }
    let base = variables.number("MASTER_PORT", "a port", |_: &u16| true)?;
    let master = variables.text("MASTER_ADDR");
    let mut hosts =
        master.map_or_else(|| assignment.first_hosts(variables), |host| Ok(vec![host]))?;
    // Whatever its host is called, a job on one needs no port on the network.
    if assignment.one_host && hosts.iter().any(|host| !is_loopback(host)) {
        hosts = vec!["127.0.0.1".into()];
    }
    let derived =
        || (base.is_some() || assignment.is_slurm()).then(|| derive_ports(assignment, base));
    let ports = exact.map(|port| vec![port]).or_else(derived);
    match ports {
        Some(ports) if !hosts.is_empty() => Ok(MeetingPoint::Address { hosts, ports }),
        _ => Err(Error::invalid(format!(
            "{} is {}, but {} is not set. Set MASTER_ADDR and MASTER_PORT, or else \
             PINC_MEETING_POINT to tcp://HOST:PORT or to file:///PATH on a shared file system",
            assignment.launcher.size,
            assignment.size,
            if hosts.is_empty() { "MASTER_ADDR" } else { "MASTER_PORT" }
        ))),
    }
}

fn is_loopback(host: &str) -> bool {
    host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

/// The one above `base` comes first, if there is one.
fn derive_ports(assignment: &Assignment, base: Option<u16>) -> Vec<u16> {
    let digest = Sha256::digest(format!("{}:{base:?}", assignment.identity));
    let port = |bytes: &[u8; 2]| {
        DERIVED_PORTS.start + u16::from_le_bytes(*bytes) % DERIVED_PORTS.len() as u16
    };
    let above = base.and_then(|base| base.checked_add(PORT_OFFSET));
    above.into_iter().chain(digest.as_chunks().0.iter().map(port)).take(4).collect()
}

/// A name that all ranks of a job on this host derive, and no other job does.
fn local_name(variables: &Variables<'_>, assignment: &Assignment) -> String {
    let job = (&assignment.identity, assignment.local_identity(variables));
    let digest = Sha256::digest(format!("{job:?}"));
    let name: String = digest[..12].iter().map(|byte| format!("{byte:02x}")).collect();
    format!("pinc-{}-{name}", rustix::process::geteuid().as_raw())
}
