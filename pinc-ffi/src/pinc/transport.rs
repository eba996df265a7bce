//! `PINC_Transport`: a [`Comm`] made of the caller's functions.

use std::ffi::{CString, c_char, c_void};

use pinc_core::comm::internal::Escaped;
use pinc_core::comm::{self, Buffer, Call, Channel, Comm, Error, ErrorKind, Expected, Message};

use crate::constants::*;
use crate::fault::{Result, ensure, fault};
use crate::pointer::{In, Text};

const KINDS: [(i32, ErrorKind); 3] = [
    (PINC_RANK_LOST, ErrorKind::RankLost),
    (PINC_RANKS_MISMATCH, ErrorKind::Mismatch),
    (PINC_TIMED_OUT, ErrorKind::Timeout),
];

#[repr(C)]
struct RawMessage {
    data: *mut u8,
    len: usize,
    peer: i32,
}

impl RawMessage {
    fn new(peer: usize, data: &mut Buffer) -> Self {
        Self { data: data.as_mut_ptr(), len: data.len(), peer: peer as i32 }
    }
}

#[repr(C)]
struct RawExchange {
    sends: *const RawMessage,
    nsends: usize,
    receives: *mut RawMessage,
    nreceives: usize,
    channel: u64,
    tag: i64,
    timeout: f64,
    error: *mut u8,
    error_size: usize,
}

type Exchange = unsafe extern "C" fn(*mut c_void, *mut RawExchange) -> i32;
type Abort = unsafe extern "C" fn(*mut c_void, u64, i32, *const c_char);
type Release = unsafe extern "C" fn(*mut c_void);

#[derive(Clone, Copy)]
#[repr(C)]
struct RawTransport<'a> {
    struct_size: usize,
    name: Text<'a>,
    rank: i32,
    size: i32,
    flags: i32,
    context: *mut c_void,
    exchange: Option<Exchange>,
    abort: Option<Abort>,
    release: Option<Release>,
}

pub(super) struct Transport {
    name: String,
    rank: usize,
    size: usize,
    flags: i32,
    context: *mut c_void,
    exchange: Exchange,
    abort: Abort,
    release: Option<Release>,
}

// SAFETY: the functions are called from whichever threads the caller calls libpinc from. Only if
// its flags allow it are they called at once, or from the thread that writes in the background.
unsafe impl Send for Transport {}
// SAFETY: as above.
unsafe impl Sync for Transport {}

impl Transport {
    pub(super) fn copy(given: In<u8>) -> Result<Self> {
        // SAFETY: the struct begins with its size.
        let len = unsafe { given.cast::<usize>().at(0, "transport") }?;
        let known = size_of::<RawTransport>();
        ensure!((known..=4096).contains(&len), NC_EINVAL, "struct_size is {len}, not {known}");
        // SAFETY: it has that many bytes, which start with the fields that are known.
        let (bytes, raw): (_, RawTransport) =
            unsafe { (given.bytes(len, "transport")?, given.cast().at(0, "transport")?) };
        // A program built with a later header runs, unless it uses what that has added.
        let is_plain = bytes[known..].iter().all(|&byte| byte == 0);
        let is_known = is_plain && raw.flags & !PINC_TRANSPORT_CONCURRENT == 0;
        ensure!(is_known, NC_EINVAL, "the transport has fields or flags of a later libpinc");
        let RawTransport { rank, size, .. } = raw;
        ensure!((0..size).contains(&rank), NC_EINVAL, "the transport is rank {rank} of {size}");
        let functions = raw.exchange.zip(raw.abort);
        let (exchange, abort) = functions.ok_or(fault!(NC_EINVAL, "exchange or abort is null"))?;
        let name = String::from_utf8_lossy(raw.name.bytes().unwrap_or(b"callbacks"));
        let RawTransport { flags, context, release, .. } = raw;
        let (name, rank, size) = (Escaped(name).to_string(), rank as usize, size as usize);
        Ok(Self { name, rank, size, flags, context, exchange, abort, release })
    }

    /// Runs one exchange. `owners` hold the messages' data, and are leaked if the transport fails.
    #[inline(always)]
    fn carry<T>(
        &self,
        call: &Call<'_>,
        sends: &[RawMessage],
        (receives, expected): (&mut [RawMessage], &[Expected]),
        owners: T,
    ) -> comm::Result<T> {
        let mut error_text = [0; 512];
        let mut exchange = RawExchange {
            sends: sends.as_ptr(),
            nsends: sends.len(),
            receives: receives.as_mut_ptr(),
            nreceives: receives.len(),
            channel: call.channel().number(),
            tag: call.tag().map_or(PINC_NO_TAG.into(), i64::from),
            timeout: call.timeout().as_secs_f64(),
            error: error_text.as_mut_ptr(),
            error_size: error_text.len(),
        };
        // SAFETY: all that it points to lives through the call, and the data beyond a failure.
        let code = unsafe { (self.exchange)(self.context, &mut exchange) };
        if code != 0 {
            std::mem::forget(owners);
            return Err(self.failure(call, code, &error_text));
        }
        let Some((Expected { peer, len }, received)) =
            expected.iter().zip(&*receives).find(|(a, b)| a.len != b.len)
        else {
            return Ok(owners);
        };
        let (me, sent) = (self.rank(), received.len);
        let message =
            format!("rank {me} expected {len} bytes in {call}, but rank {peer} sent {sent}");
        Err(Error::new(ErrorKind::Mismatch, message))
    }

    fn failure(&self, call: &Call<'_>, code: i32, error_text: &[u8]) -> Error {
        let kind = KINDS.iter().find(|it| it.0 == code).map_or(ErrorKind::Transport, |it| it.1);
        match error_text.split(|&byte| byte == 0).next().unwrap_or_default() {
            [] => Error::new(kind, format!("{} failed with code {code} in {call}", self.name)),
            error_text => {
                Error::new(kind, Escaped(String::from_utf8_lossy(error_text)).to_string())
            }
        }
    }
}

impl Comm for Transport {
    fn name(&self) -> &str {
        &self.name
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn is_concurrent(&self) -> bool {
        self.flags & PINC_TRANSPORT_CONCURRENT != 0
    }

    fn exchange(
        &self,
        call: &Call<'_>,
        mut sends: Vec<Message>,
        receives: &[Expected],
    ) -> comm::Result<Vec<Buffer>> {
        let mut buffers: Vec<_> = receives.iter().map(|it| Buffer::new(it.len)).collect();
        let out = Vec::from_iter(sends.iter_mut().map(|it| RawMessage::new(it.peer, &mut it.data)));
        let into =
            receives.iter().zip(&mut buffers).map(|(it, data)| RawMessage::new(it.peer, data));
        let mut into = Vec::from_iter(into);
        Ok(self.carry(call, &out, (&mut into, receives), (sends, buffers))?.1)
    }

    fn exchange_one(
        &self,
        call: &Call<'_>,
        mut send: Option<Message>,
        receive: Option<Expected>,
    ) -> comm::Result<Buffer> {
        let mut buffer = receive.map_or_else(Buffer::default, |it| Buffer::new(it.len));
        let out = send.as_mut().map(|it| RawMessage::new(it.peer, &mut it.data));
        let mut into = receive.map(|it| RawMessage::new(it.peer, &mut buffer));
        let receives = (into.as_mut_slice(), receive.as_slice());
        Ok(self.carry(call, out.as_slice(), receives, (send, buffer))?.1)
    }

    fn abort(&self, channel: Channel, cause: &Error) {
        let code =
            KINDS.iter().find(|it| it.1 == cause.kind()).map_or(PINC_TRANSPORT_FAILED, |it| it.0);
        let message = CString::new(cause.to_string()).unwrap_or_default();
        // SAFETY: the message lives through the call.
        unsafe { (self.abort)(self.context, channel.number(), code, message.as_ptr()) };
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            // SAFETY: this is the context's last use.
            unsafe { release(self.context) };
        }
    }
}
