//! What a profile holds, and its file.
//!
//! Ranks add their parts one by one, with no call between them, since some may be ending by a signal.
//! The file is `MAGIC`, the time of the last addition, and then the parts. Each is a [`Process`] in
//! postcard, framed by COBS, so one that is torn spoils no other.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};

const MAGIC: &[u8; 16] = b"pinc profile 1\n\0";
const HEAD: usize = MAGIC.len() + 8;
/// How long a rank waits for its turn at the file. It then goes on without.
const PATIENCE: Duration = Duration::from_secs(20);

/// Where time goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// For other ranks to come to a call, or to finish a step of it.
    Waiting,
    /// Sending and receiving data.
    Exchange,
    /// Converting and rearranging values.
    Conversion,
    /// Compressing and inflating chunks.
    Compression,
    /// In the file system.
    Storage,
    /// For output in the background.
    Blocked,
    /// Checks, plans and headers.
    Other,
}

impl Phase {
    /// In the order of [`Times`].
    pub const ALL: [Self; 7] = {
        use Phase::*;
        [Waiting, Exchange, Conversion, Compression, Storage, Blocked, Other]
    };
}

/// Nanoseconds, by [`Phase`].
pub type Times = [u64; Phase::ALL.len()];

/// Some calls, added up.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Totals {
    /// Their number.
    pub count: u64,
    /// The bytes of the values that they were to write, and to read.
    pub bytes: [u64; 2],
    /// Their time.
    pub times: Times,
}

impl Totals {
    /// Adds more calls.
    #[inline]
    pub fn add(&mut self, more: &Self) {
        self.count = self.count.saturating_add(more.count);
        let pairs =
            self.bytes.iter_mut().zip(more.bytes).chain(self.times.iter_mut().zip(more.times));
        pairs.for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }
}

/// What tells one kind of call from another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Call {
    /// Such as `write`, `batch` or `sync`.
    pub name: String,
    /// The variable, if the call has just one.
    pub variable: Option<String>,
    /// Whether it moves values without the other ranks.
    pub is_independent: bool,
    /// Whether the background's thread makes it.
    pub in_background: bool,
}

/// Calls that follow each other closely. Times are nanoseconds from the start of the process's job.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Span {
    /// When the first call began.
    pub start: u64,
    /// When the last call ended.
    pub end: u64,
    /// The place in [`FileUse::calls`] of the longest, and its time.
    pub longest: (usize, u64),
    /// The sums over all its calls.
    pub totals: Totals,
}

/// What one rank has done with the files of one name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FileUse {
    /// The path, as the program gave it.
    pub path: String,
    /// The rank in its job, and the size of that.
    pub rank: (usize, usize),
    /// The records that were added while it was open.
    pub records: u64,
    /// The bytes that were written to storage, and read from it.
    pub stored: [u64; 2],
    /// Each kind of call, with its sums.
    pub calls: Vec<(Call, Totals)>,
    /// The program's own calls, and those in the background.
    pub timelines: [Vec<Span>; 2],
    /// The nanoseconds of a call that had not returned, if there was one.
    pub unfinished: Option<u64>,
}

/// One part of a profile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Process {
    /// The host's name, and the process's id.
    pub id: (String, u32),
    /// When its job began, in nanoseconds since 1970.
    pub start: u64,
    /// The nanoseconds since then.
    pub elapsed: u64,
    /// Whether it has had a SIGTERM.
    pub is_terminated: bool,
    /// For each rank of this process: the rank and the size of its job, and its nanoseconds in
    /// calls of groups.
    pub groups: Vec<((usize, usize), u64)>,
    /// Its files.
    pub files: Vec<FileUse>,
}

pub(super) fn since_1970(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

fn not_a_profile() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is not a profile of this version of pinc")
}

/// Opens a profile or an empty file, and no other.
pub(super) fn open(path: &Path) -> io::Result<File> {
    let file = OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
    let (mut start, name) = ([0; 12], &MAGIC[..12]);
    let len = file.read_at(&mut start, 0)?;
    let is_free = file.metadata()?.is_file() && name.starts_with(&start[..len]);
    let taken = || io::Error::new(io::ErrorKind::AlreadyExists, "that is another kind of file");
    if is_free { Ok(file) } else { Err(taken()) }
}

/// Adds a part. What the file has is dropped if it was all written before this process's job began.
pub(super) fn add(path: &Path, part: &Process) -> io::Result<()> {
    let frame = postcard::to_stdvec_cobs(part).map_err(io::Error::other)?;
    let (mut file, started) = (open(path)?, Instant::now());
    while matches!(file.try_lock(), Err(TryLockError::WouldBlock)) && started.elapsed() < PATIENCE {
        std::thread::sleep((started.elapsed() / 8).max(Duration::from_micros(200)));
    }
    let (mut magic, mut last) = ([0; MAGIC.len()], [0; 8]);
    file.read_at(&mut magic, 0).and(file.read_at(&mut last, MAGIC.len() as u64))?;
    let last = u64::from_le_bytes(last);
    if magic != *MAGIC || last < part.start {
        file.set_len(0)?;
    }
    file.write_all_at(&[&MAGIC[..], &since_1970(SystemTime::now()).to_le_bytes()].concat(), 0)?;
    file.seek(SeekFrom::End(0))?;
    // Where there are no locks, this still keeps the parts of one host apart.
    rustix::fs::fcntl_setfl(&file, rustix::fs::OFlags::APPEND)?;
    file.write_all(&[&[0], &frame[..]].concat())
}

/// The last whole part of each process.
pub fn read(path: &Path) -> io::Result<Vec<Process>> {
    let mut magic = [0; MAGIC.len()];
    match File::open(path)?.read_at(&mut magic, 0)? {
        0 => return Ok(Vec::new()),
        _ if magic != *MAGIC => return Err(not_a_profile()),
        _ => {}
    }
    let mut bytes = std::fs::read(path)?;
    let frames = bytes.get_mut(HEAD..).unwrap_or_default().split_mut(|&byte| byte == 0);
    let parts = frames.filter_map(|frame| postcard::from_bytes_cobs::<Process>(frame).ok());
    let by_process = parts.map(|part| ((part.id.clone(), part.start), part));
    Ok(by_process
        .fold(std::collections::BTreeMap::new(), |mut all, (key, part)| {
            all.insert(key, part);
            all
        })
        .into_values()
        .collect())
}
