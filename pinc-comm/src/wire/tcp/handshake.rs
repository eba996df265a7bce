//! How a connection proves that it belongs to the job. The key itself never travels.
//!
//! ```text
//! caller → listener   hello      magic, version, nonce, job size, from, to, port, address
//! listener → caller   challenge  magic, version, nonce, the job's tag
//! caller → listener   proof      HMAC(key, "caller", all that was said)
//! listener → caller   reply      reply, HMAC(key, "listener", all that was said)
//! ```
//!
//! The caller proves itself first, so a scan learns nothing to guess a weak key from. Each message
//! has a fixed size and neither side blocks, so a silent or babbling connection costs a few hundred
//! bytes until it is dropped.

use std::io::{self, IoSlice, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use rustix::event::PollFlags;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::launch::{KEY_FILE, Launch, MeetingPoint};
use crate::os::{Interest, Socket, random};

/// The last byte is the version of the protocol. A listener answers any version with its own.
const MAGIC: &[u8] = b"pinc\x03";
const NONCE: usize = 16;
const TAG: usize = 4;
const PROOF: usize = 32;
const HELLO: usize = 96;
const REPLY: usize = 320;
/// For whatever else holds a port to say what it is.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub(crate) struct Key {
    mac: Hmac<Sha256>,
    /// Stands for the job, and is no secret. It tells a rank with the wrong key from a neighbour's.
    job: [u8; TAG],
}

impl Key {
    /// From the job's secret and `more`.
    pub(crate) fn new(launch: &Launch, more: &[u8]) -> Self {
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

    /// Whether a listener at this address has the same job's tag.
    pub(crate) fn is_shown_at(&self, address: SocketAddr) -> bool {
        let ask = || -> io::Result<bool> {
            let mut listener = TcpStream::connect_timeout(&address, PATIENCE)?;
            let mut challenge = [0; Transcript::CHALLENGED - HELLO];
            listener.set_read_timeout(Some(PATIENCE))?;
            listener.write_all(&[MAGIC, &[0; HELLO - MAGIC.len()]].concat())?;
            listener.read_exact(&mut challenge)?;
            Ok(challenge.starts_with(MAGIC) && challenge.ends_with(&self.job))
        };
        ask().unwrap_or(false)
    }
}

/// Who is calling whom.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) size: usize,
    pub(crate) from: usize,
    pub(crate) to: usize,
    /// Where the caller listens for links: by default, at the address that it calls from.
    pub(crate) port: u16,
    pub(crate) ip: Option<IpAddr>,
}

impl Hello {
    fn encode(&self) -> io::Result<Vec<u8>> {
        let mut bytes = [0; HELLO - MAGIC.len() - NONCE];
        postcard::to_slice(self, &mut bytes).map_err(io::Error::other)?;
        Ok([MAGIC, &random()?, &bytes].concat())
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes.strip_prefix(MAGIC)?.get(NONCE..)?).ok()
    }
}

/// A listener's answer to a proven caller.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Linked,
    /// Both ranks dialled at once, and the other connection is the one to keep.
    Crossed,
    Admitted(Admission),
    Refused(String),
}

/// What rank 0 tells a rank that has joined.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Admission {
    /// Part of the key of links, which sets this run apart from any earlier one.
    pub(crate) run: [u8; 16],
    /// The rank that will pass on everyone's address.
    pub(crate) parent: usize,
    pub(crate) parent_address: SocketAddr,
    /// How much longer rank 0 will wait for the rest.
    pub(crate) patience: Duration,
}

impl Reply {
    /// With as much of the `reason` as fits.
    pub(crate) fn refusal(reason: &str) -> Self {
        let fitting = reason.char_indices().take_while(|(at, _)| *at < REPLY - 8);
        Self::Refused(fitting.map(|(_, letter)| letter).collect())
    }

    fn encode(&self) -> io::Result<[u8; REPLY]> {
        let mut bytes = [0; REPLY];
        postcard::to_slice(self, &mut bytes).map_err(io::Error::other)?;
        Ok(bytes)
    }

    pub(crate) fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes).ok()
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
struct Transcript {
    socket: Socket,
    said: Vec<u8>,
    started: Instant,
}

impl Transcript {
    const CHALLENGED: usize = HELLO + MAGIC.len() + NONCE + TAG;
    const PROVEN: usize = Self::CHALLENGED + PROOF;
    const JUDGED: usize = Self::PROVEN + REPLY + PROOF;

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

    /// Whether the transcript has come to `len` bytes.
    fn hear(&mut self, len: usize) -> io::Result<bool> {
        let part = &mut [0; REPLY + PROOF][..len - self.said.len()];
        let heard = self.socket.receive(part)?.unwrap_or(0);
        self.said.extend(&part[..heard]);
        Ok(self.said.len() == len)
    }

    /// Says `message`, and signs the whole transcript.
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
pub(crate) struct Dial {
    transcript: Transcript,
    hello: Hello,
}

impl Dial {
    pub(crate) fn new(socket: Socket, hello: Hello) -> Self {
        Self { transcript: Transcript::new(socket), hello }
    }

    /// Whether the other end has answered as a listener does.
    pub(crate) fn is_answered(&self) -> bool {
        self.transcript.said.len() >= Transcript::PROVEN
    }

    pub(crate) fn interest(&self) -> Interest {
        self.transcript.socket.interest(if self.transcript.said.is_empty() {
            PollFlags::OUT
        } else {
            PollFlags::IN
        })
    }

    /// Goes as far as it can. `PermissionDenied` means that a stranger answered.
    pub(crate) fn advance(&mut self, key: &Key) -> io::Result<Option<Reply>> {
        let transcript = &mut self.transcript;
        if transcript.said.is_empty() && !transcript.say(&self.hello.encode()?)? {
            return Ok(None);
        }
        if transcript.said.len() < Transcript::CHALLENGED {
            let is_whole = transcript.hear(Transcript::CHALLENGED)?;
            check_magic(&transcript.said[HELLO..])?;
            if !is_whole {
                return Ok(None);
            }
            transcript.sign(key, b"caller", &[])?;
        }
        if !transcript.hear(Transcript::JUDGED)? {
            return Ok(None);
        }
        let is_own_job = transcript.said[..Transcript::CHALLENGED].ends_with(&key.job);
        if is_own_job && transcript.verify(key, b"listener").is_err() {
            return Ok(Some(Reply::Refused(format!(
                "rank 0 has another secret. Give all ranks the same PINC_JOB_TOKEN, or the same \
                 file ~/{KEY_FILE}"
            ))));
        }
        transcript.verify(key, b"listener")?;
        Reply::decode(&transcript.said[Transcript::PROVEN..]).map(Some).ok_or_else(stranger)
    }

    pub(crate) fn into_socket(self) -> Socket {
        self.transcript.socket
    }
}

/// The called side of a handshake.
#[derive(Debug)]
pub(crate) struct Caller(Transcript);

impl Caller {
    pub(crate) fn new(socket: Socket) -> Self {
        Self(Transcript::new(socket))
    }

    pub(crate) fn age(&self) -> Duration {
        self.0.started.elapsed()
    }

    /// A member says all of its hello as soon as it is connected.
    pub(crate) fn has_spoken(&self) -> bool {
        self.0.said.len() >= HELLO
    }

    pub(crate) fn socket(&self) -> &Socket {
        &self.0.socket
    }

    /// Goes as far as it can, and gives the caller's hello once it is proven.
    pub(crate) fn advance(&mut self, key: &Key) -> io::Result<Option<Hello>> {
        let transcript = &mut self.0;
        if transcript.said.len() < HELLO {
            let is_whole = transcript.hear(HELLO)?;
            check_magic(&transcript.said).inspect_err(|_| _ = transcript.say(MAGIC))?;
            if !is_whole {
                return Ok(None);
            }
            transcript.say(&[MAGIC, &random()?, &key.job].concat())?;
        }
        if !transcript.hear(Transcript::PROVEN)? {
            return Ok(None);
        }
        // A reply with no good signature tells the caller that it has another key.
        transcript
            .verify(key, b"caller")
            .inspect_err(|_| _ = transcript.say(&[0; REPLY + PROOF]))?;
        Hello::decode(&transcript.said).map(Some).ok_or_else(stranger)
    }

    pub(crate) fn answer(mut self, key: &Key, reply: &Reply) -> io::Result<Socket> {
        self.0.sign(key, b"listener", &reply.encode()?)?;
        Ok(self.0.socket)
    }
}
