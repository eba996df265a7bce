//! Why a wait does not end.
//!
//! A rank that has waited for a while asks its peers what they are doing. A peer that is
//! waiting too answers with its own wait, and with what it has learnt from asking in turn. The
//! resulting chain ends at a rank that is busy elsewhere, which is fine, or it shows ranks in
//! different calls or waiting in a circle, which is not.

mod pace;
mod quiet;
mod watch;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::ThreadId;

use serde::{Deserialize, Serialize};

pub(super) use self::pace::Pace;
pub(super) use self::watch::{Report, Watch};
use crate::Channel;

static THREADED: AtomicBool = AtomicBool::new(false);

/// Says that this process has started a thread which will communicate, but may not have yet.
pub fn expect_threads() {
    THREADED.store(true, Relaxed);
}

/// One rank's wait for a message.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Wait {
    rank: usize,
    /// Tells this wait from the rank's others.
    id: u64,
    /// The rank that comes next in its chain, and its [`Status::calls`] if it answers.
    peer: usize,
    peer_calls: Option<u64>,
    channel: Channel,
    /// The number of a collective call.
    number: Option<u64>,
    name: String,
    call: String,
    /// No other thread of the rank will end this wait.
    alone: bool,
}

/// What a rank says when it is asked.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Status {
    /// Its own wait first, then that of the rank it waits for, and so on. Empty if it is busy.
    chain: Vec<Wait>,
    /// It grows while the rank makes calls.
    calls: u64,
}

impl Status {
    /// That of a sound `rank` whose frames are stuck behind those of one that is `frozen`.
    pub(super) fn held_up(rank: usize, frozen: usize) -> Self {
        let (call, channel) = ("a queue of their host".into(), Channel::START_UP);
        let (id, peer_calls, number, name, alone) = Default::default();
        let wait = Wait { rank, id, peer: frozen, peer_calls, channel, number, name, call, alone };
        Self { chain: vec![wait], calls: 0 }
    }
}

/// What one rank knows of its own waits, to answer with.
#[derive(Debug, Default)]
pub(super) struct Waits {
    /// The chain that starts at each long wait.
    chains: BTreeMap<u64, Vec<Wait>>,
    count: u64,
    pub(super) pace: Pace,
    pub(super) calls: u64,
    pub(super) last_call: Option<&'static str>,
    first_thread: Option<ThreadId>,
    threaded: bool,
    /// Other ranks are threads of the same process.
    shares_process: bool,
    has_service: bool,
}

impl Waits {
    pub(super) fn new(shares_process: bool, has_service: bool) -> Self {
        Self { shares_process, has_service, ..Self::default() }
    }

    /// Whether this is the thread that has made the first call.
    pub(super) fn is_first_thread(&self) -> bool {
        self.first_thread == Some(std::thread::current().id())
    }

    pub(super) fn status(&self) -> Status {
        Status {
            chain: self.chains.values().next().cloned().unwrap_or_default(),
            calls: self.calls,
        }
    }
}
