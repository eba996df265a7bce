//! How a connection proves that it belongs to the job. The key itself never travels.
//!
//! ```text
//! caller → door   hello      magic, version, nonce, job size, from, to, port, address
//! door → caller   challenge  magic, version, nonce, the job's tag
//! caller → door   proof      HMAC(key, "caller", all that was said)
//! door → caller   verdict    verdict, HMAC(key, "door", all that was said)
//! ```
//!
//! The caller proves itself first, so a scan learns nothing to guess a weak key from. Each message
//! has a fixed size and neither side blocks, so a silent or babbling connection costs a few hundred
//! bytes until it is dropped.

use std::io::{self, IoSlice, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use rustix::event::{PollFd, PollFlags};
use sha2::{Digest, Sha256};

use super::socket::Socket;
use crate::launch::{KEY_FILE, Launch, MeetingPoint, random};
use crate::wire::{Reader, Writer};

/// The last byte is the version of the protocol. A door answers any version with its own.
const MAGIC: &[u8] = b"pinc\x02";
const NONCE: usize = 16;
const TAG: usize = 4;
const PROOF: usize = 32;
const HELLO: usize = 96;
const VERDICT: usize = 160;
/// For whatever else holds a port to say what it is.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(super) struct Key {
    mac: Hmac<Sha256>,
    /// Stands for the job, and is no secret. It tells a rank with the wrong key from a neighbour's.
    job: [u8; TAG],
}

impl Key {
    /// From the job's secret and `more`.
    pub(super) fn new(launch: &Launch, more: &[u8]) -> Self {
        let Launch { secret, identity, size, meeting_point, .. } = launch;
        let parts = [more, secret.as_deref().unwrap_or("").as_bytes(), b"\0", identity.as_bytes()];
        let mac = Hmac::new_from_slice(&parts.concat()).expect("HMAC takes a key of any length");
        let ports = match meeting_point {
            Some(MeetingPoint::Address { ports, .. }) => &ports[..],
            _ => &[],
        };
        let job = Sha256::digest(format!("{identity} {size} {ports:?} {more:?}")).as_chunks().0[0];
        Self { mac, job }
    }

    /// Whether a door at this address has the same job's tag.
    pub(super) fn is_shown_at(&self, address: SocketAddr) -> bool {
        let ask = || -> io::Result<bool> {
            let mut door = TcpStream::connect_timeout(&address, PATIENCE)?;
            let mut challenge = [0; Talk::CHALLENGED - HELLO];
            door.set_read_timeout(Some(PATIENCE))?;
            door.write_all(&[MAGIC, &[0; HELLO - MAGIC.len()]].concat())?;
            door.read_exact(&mut challenge)?;
            Ok(challenge.starts_with(MAGIC) && challenge.ends_with(&self.job))
        };
        ask().unwrap_or(false)
    }
}

/// Who is calling whom.
#[derive(Clone, Copy, Debug)]
pub(super) struct Hello {
    pub(super) size: usize,
    pub(super) from: usize,
    pub(super) to: usize,
    /// Where the caller listens for links: by default, at the address that it calls from.
    pub(super) port: u16,
    pub(super) ip: Option<IpAddr>,
}

impl Hello {
    fn encode(&self) -> io::Result<Vec<u8>> {
        let mut out = Writer([MAGIC, &random()?].concat());
        out.index(self.size).index(self.from).index(self.to).number(self.port.into());
        out.text(&self.ip.map(|ip| ip.to_string()).unwrap_or_default());
        out.0.resize(HELLO, 0);
        Ok(out.0)
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes.strip_prefix(MAGIC)?.get(NONCE..)?);
        let (size, from, to) = (input.index()?, input.index()?, input.index()?);
        let port = input.number()?.try_into().ok()?;
        Some(Self { size, from, to, port, ip: input.text()?.parse().ok() })
    }
}

/// A door's answer to a proven caller.
#[derive(Debug)]
pub(super) enum Verdict {
    Linked,
    /// Both ranks dialled at once, and the other connection is the one to keep.
    Crossed,
    Admitted(Admission),
    Refused(String),
}

/// What rank 0 tells a rank that has joined.
#[derive(Debug)]
pub(super) struct Admission {
    /// Part of the key of links, which sets this run apart from any earlier one.
    pub(super) run: Vec<u8>,
    /// The rank that will pass on everyone's address.
    pub(super) parent: usize,
    pub(super) parent_address: SocketAddr,
    /// How much longer rank 0 will wait for the rest.
    pub(super) patience: Duration,
}

impl Verdict {
    fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        match self {
            Self::Linked => out.number(0),
            Self::Crossed => out.number(1),
            Self::Admitted(it) => {
                out.number(2).bytes(&it.run).index(it.parent).text(&it.parent_address.to_string());
                out.number(it.patience.as_millis() as u64)
            }
            Self::Refused(reason) => out.number(3).text(reason),
        };
        out.0.resize(VERDICT, 0);
        out.0
    }

    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        let mut input = Reader(bytes);
        Some(match input.number()? {
            0 => Self::Linked,
            1 => Self::Crossed,
            2 => Self::Admitted(Admission {
                run: input.bytes()?.into(),
                parent: input.index()?,
                parent_address: input.text()?.parse().ok()?,
                patience: Duration::from_millis(input.number()?),
            }),
            3 => Self::Refused(input.text()?.into()),
            _ => return None,
        })
    }
}

fn stranger() -> io::Error {
    let why = "another job listens there, or PINC_JOB_TOKEN differs";
    io::Error::new(io::ErrorKind::PermissionDenied, why)
}

/// Checks as much as has come of the other end's first words.
fn check_magic(heard: &[u8]) -> io::Result<()> {
    let (own, alike) = (MAGIC[4], MAGIC.iter().zip(heard).take_while(|(a, b)| a == b).count());
    let (kind, why) = match heard.get(alike).filter(|_| alike < MAGIC.len()) {
        None => return Ok(()),
        Some(version) if alike == 4 => (
            io::ErrorKind::PermissionDenied,
            format!("the pinc there speaks version {version} of the protocol, this one {own}"),
        ),
        Some(_) => (io::ErrorKind::InvalidData, "what listens there is not pinc".into()),
    };
    Err(io::Error::new(kind, why))
}

/// A connection, and all that was said on it so far.
#[derive(Debug)]
struct Talk {
    socket: Socket,
    said: Vec<u8>,
    started: Instant,
}

impl Talk {
    const CHALLENGED: usize = HELLO + MAGIC.len() + NONCE + TAG;
    const PROVEN: usize = Self::CHALLENGED + PROOF;
    const JUDGED: usize = Self::PROVEN + VERDICT + PROOF;

    fn new(socket: Socket) -> Self {
        Self { socket, said: Vec::new(), started: Instant::now() }
    }

    /// Whether the connection was up to take `message`. A new socket takes it whole.
    fn say(&mut self, message: &[u8]) -> io::Result<bool> {
        match self.socket.send(&[IoSlice::new(message)])? {
            None => return Ok(false),
            Some(len) if len < message.len() => return Err(io::ErrorKind::WriteZero.into()),
            Some(_) => self.said.extend(message),
        }
        Ok(true)
    }

    /// Whether the talk has come to `len` bytes.
    fn hear(&mut self, len: usize) -> io::Result<bool> {
        let part = &mut [0; VERDICT + PROOF][..len - self.said.len()];
        let heard = self.socket.receive(part)?.unwrap_or(0);
        self.said.extend(&part[..heard]);
        Ok(self.said.len() == len)
    }

    /// Says `message`, and signs the whole talk.
    fn sign(&mut self, key: &Key, role: &[u8], message: &[u8]) -> io::Result<()> {
        let mac = key.mac.clone().chain_update(role).chain_update(&self.said).chain_update(message);
        self.say(&[message, &mac.finalize().into_bytes()].concat()).map(drop)
    }

    fn verify(&self, key: &Key, role: &[u8]) -> io::Result<()> {
        let (said, proof) = self.said.split_at(self.said.len() - PROOF);
        let mac = key.mac.clone().chain_update(role).chain_update(said);
        mac.verify_slice(proof).map_err(|_| stranger())
    }
}

/// The calling side of a handshake.
#[derive(Debug)]
pub(super) struct Dial {
    talk: Talk,
    hello: Hello,
}

impl Dial {
    pub(super) fn new(socket: Socket, hello: Hello) -> Self {
        Self { talk: Talk::new(socket), hello }
    }

    /// Whether the other end has answered as a door does.
    pub(super) fn is_answered(&self) -> bool {
        self.talk.said.len() >= Talk::PROVEN
    }

    pub(super) fn interest(&self) -> PollFd<'_> {
        self.talk.socket.interest(if self.talk.said.is_empty() {
            PollFlags::OUT
        } else {
            PollFlags::IN
        })
    }

    /// Goes as far as it can. `PermissionDenied` means that a stranger answered.
    pub(super) fn advance(&mut self, key: &Key) -> io::Result<Option<Verdict>> {
        let talk = &mut self.talk;
        if talk.said.is_empty() && !talk.say(&self.hello.encode()?)? {
            return Ok(None);
        }
        if talk.said.len() < Talk::CHALLENGED {
            let is_whole = talk.hear(Talk::CHALLENGED)?;
            check_magic(&talk.said[HELLO..])?;
            if !is_whole {
                return Ok(None);
            }
            talk.sign(key, b"caller", &[])?;
        }
        if !talk.hear(Talk::JUDGED)? {
            return Ok(None);
        }
        let is_own_job = talk.said[..Talk::CHALLENGED].ends_with(&key.job);
        if is_own_job && talk.verify(key, b"door").is_err() {
            return Ok(Some(Verdict::Refused(format!(
                "rank 0 has another secret. Give all ranks the same PINC_JOB_TOKEN, or the same \
                 file ~/{KEY_FILE}"
            ))));
        }
        talk.verify(key, b"door")?;
        Verdict::decode(&talk.said[Talk::PROVEN..]).map(Some).ok_or_else(stranger)
    }

    pub(super) fn into_socket(self) -> Socket {
        self.talk.socket
    }
}

/// The called side of a handshake.
#[derive(Debug)]
pub(super) struct Caller(Talk);

impl Caller {
    pub(super) fn new(socket: Socket) -> Self {
        Self(Talk::new(socket))
    }

    pub(super) fn age(&self) -> Duration {
        self.0.started.elapsed()
    }

    /// A member says all of its hello as soon as it is connected.
    pub(super) fn has_spoken(&self) -> bool {
        self.0.said.len() >= HELLO
    }

    pub(super) fn socket(&self) -> &Socket {
        &self.0.socket
    }

    /// Goes as far as it can, and gives the caller's hello once it is proven.
    pub(super) fn advance(&mut self, key: &Key) -> io::Result<Option<Hello>> {
        let talk = &mut self.0;
        if talk.said.len() < HELLO {
            let is_whole = talk.hear(HELLO)?;
            check_magic(&talk.said).inspect_err(|_| _ = talk.say(MAGIC))?;
            if !is_whole {
                return Ok(None);
            }
            talk.say(&[MAGIC, &random()?, &key.job].concat())?;
        }
        if !talk.hear(Talk::PROVEN)? {
            return Ok(None);
        }
        // A verdict with no good signature tells the caller that it has another key.
        talk.verify(key, b"caller").inspect_err(|_| _ = talk.say(&[0; VERDICT + PROOF]))?;
        Hello::decode(&talk.said).map(Some).ok_or_else(stranger)
    }

    pub(super) fn answer(mut self, key: &Key, verdict: &Verdict) -> io::Result<Socket> {
        self.0.sign(key, b"door", &verdict.encode())?;
        Ok(self.0.socket)
    }
}
