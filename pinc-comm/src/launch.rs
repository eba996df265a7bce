//! What the environment says about this process's place in a job.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::text::Escaped;
use crate::{Error, Result};

const MOST_RANKS: usize = 1 << 24;
/// `MASTER_PORT` itself belongs to torch's store; pinc meets this far above it.
const PORT_OFFSET: u16 = 101;
const TIMEOUT: Duration = Duration::from_secs(1800);
const START_UP_TIMEOUT: Duration = Duration::from_secs(300);

/// A value of `PINC_BACKEND`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The best one that every rank has.
    #[default]
    Auto,
    /// Plain sockets.
    Tcp,
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "tcp" => Ok(Self::Tcp),
            _ => Err(Error::invalid(format!(
                "this build of pinc has no backend `{}`; it has auto and tcp",
                Escaped(name)
            ))),
        }
    }
}

/// All that a rank needs to join a job of several processes.
#[derive(Clone, PartialEq)]
pub struct Launch {
    /// This rank.
    pub rank: usize,
    /// The number of ranks.
    pub size: usize,
    /// Rank 0's host.
    pub host: String,
    /// The port at which rank 0 awaits the others.
    pub port: u16,
    /// Whether the launcher put all ranks on one host.
    pub one_host: bool,
    /// What a rank must know to be let in: the token and the launcher's name for the job.
    pub secret: String,
    /// How long to wait for the others to start.
    pub timeout: Duration,
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {} at {}:{}", self.rank, self.size, self.host, self.port)
    }
}

impl Launch {
    /// `None` when this process is a job of its own.
    pub(crate) fn from_env() -> Result<Option<Self>> {
        Self::from_env_with(&[])
    }

    /// The same, as if the environment also had these variables.
    pub fn from_env_with(given: &[(&str, String)]) -> Result<Option<Self>> {
        let find =
            |name: &str| given.iter().find(|(key, _)| *key == name).map(|(_, it)| it.clone());
        Variables(&|name| find(name).or_else(|| process_variable(name))).launch()
    }
}

/// How long a live rank may keep the others waiting.
pub(crate) fn timeout() -> Result<Duration> {
    Ok(Variables(&process_variable).timeout()?.unwrap_or(TIMEOUT))
}

fn process_variable(name: &str) -> Option<String> {
    std::env::var_os(name).map(|value| value.to_string_lossy().into_owned())
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    /// An empty variable counts as unset.
    fn text(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    fn number<T: FromStr>(
        &self,
        name: &str,
        wanted: &str,
        valid: impl Fn(&T) -> bool,
    ) -> Result<Option<T>> {
        let parse = |text: String| {
            text.trim().parse().ok().filter(&valid).ok_or_else(|| {
                Error::invalid(format!("{name} is `{}`, but must be {wanted}", Escaped(&text)))
            })
        };
        self.text(name).map(parse).transpose()
    }

    fn timeout(&self) -> Result<Option<Duration>> {
        let seconds = self.number("PINC_TIMEOUT", "seconds above 0", |s: &f64| *s > 0.0)?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.min(1e9))))
    }

    fn port(&self) -> Result<Option<u16>> {
        let own = self.number("PINC_COMMUX_MASTER_PORT", "a port from 1 to 65535", |p| *p > 0)?;
        if own.is_some() {
            return Ok(own);
        }
        let wanted = "a port up to 65434, as pinc adds 101 (or set PINC_COMMUX_MASTER_PORT)";
        let base = self.number("MASTER_PORT", wanted, |p: &u16| *p <= u16::MAX - PORT_OFFSET)?;
        Ok(base.map(|base| base + PORT_OFFSET))
    }

    fn launch(&self) -> Result<Option<Launch>> {
        if let Some(name) = self.text("PINC_BACKEND") {
            name.parse::<Backend>().map_err(|e| Error::invalid(format!("PINC_BACKEND: {e}")))?;
        }
        let rank = self.number("RANK", "a number from 0", |_: &usize| true)?;
        let wanted = format!("a number from 1 to {MOST_RANKS}");
        let size = self.number("WORLD_SIZE", &wanted, |size| (1..=MOST_RANKS).contains(size))?;
        let (rank, size) = match (rank, size) {
            (None, None) | (None | Some(0), Some(1)) => return Ok(None),
            (Some(_), None) => return Err(Error::invalid("RANK is set, but WORLD_SIZE is not")),
            (None, Some(_)) => return Err(Error::invalid("WORLD_SIZE is set, but RANK is not")),
            (Some(rank), Some(size)) if rank < size => (rank, size),
            (Some(rank), Some(size)) => {
                return Err(Error::invalid(format!("RANK is {rank}, but WORLD_SIZE is {size}")));
            }
        };
        let missing = |name| Error::invalid(format!("WORLD_SIZE is {size}, but {name} is not set"));
        let secret = ["PINC_JOB_TOKEN", "TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"];
        Ok(Some(Launch {
            rank,
            size,
            host: self.text("MASTER_ADDR").ok_or_else(|| missing("MASTER_ADDR"))?,
            port: self.port()?.ok_or_else(|| missing("MASTER_PORT"))?,
            one_host: self.text("LOCAL_WORLD_SIZE") == Some(size.to_string()),
            secret: secret.map(|name| self.text(name).unwrap_or_default()).join("\0"),
            timeout: self.timeout()?.unwrap_or(START_UP_TIMEOUT),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The last setting of a variable counts.
    fn launch(settings: &str) -> Result<Option<Launch>> {
        let find = |name: &str| {
            let mut pairs = settings.split(' ').filter_map(|setting| setting.split_once('='));
            pairs.rfind(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
        };
        Variables(&find).launch()
    }

    const JOB: &str = "RANK=1 WORLD_SIZE=4 MASTER_ADDR=node0 MASTER_PORT=29500";

    #[test]
    fn no_launcher_means_one_rank() {
        for settings in ["", "RANK= WORLD_SIZE=", "RANK=0 WORLD_SIZE=1", "MASTER_ADDR=node0"] {
            assert_eq!(launch(settings), Ok(None), "{settings}");
        }
    }

    #[test]
    fn meets_above_the_master_port_unless_told_where() {
        let found = launch(JOB).unwrap().unwrap();
        assert_eq!(format!("{found:?}"), "rank 1 of 4 at node0:29601");
        assert_eq!(launch(&format!("{JOB} PINC_COMMUX_MASTER_PORT=7")).unwrap().unwrap().port, 7);
    }

    #[test]
    fn a_bad_variable_is_named() {
        for (change, message) in [
            ("RANK=", "WORLD_SIZE is set, but RANK is not"),
            ("WORLD_SIZE=", "RANK is set, but WORLD_SIZE is not"),
            ("RANK=4", "RANK is 4, but WORLD_SIZE is 4"),
            ("RANK=-1", "RANK is `-1`, but must be"),
            ("WORLD_SIZE=0", "WORLD_SIZE is `0`, but must be"),
            ("MASTER_ADDR=", "MASTER_ADDR is not set"),
            ("MASTER_PORT=", "MASTER_PORT is not set"),
            ("MASTER_PORT=65500", "pinc adds 101"),
            ("PINC_TIMEOUT=nan", "PINC_TIMEOUT is `nan`"),
            ("PINC_BACKEND=pigeon", "no backend `pigeon`"),
        ] {
            let error = launch(&format!("{JOB} {change}")).unwrap_err().to_string();
            assert!(error.contains(message), "{change}: {error}");
        }
    }
}
