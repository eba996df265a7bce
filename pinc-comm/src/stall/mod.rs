//! Why a wait does not end.
//!
//! A rank that has waited for a while asks its peers what they are doing. A peer that is
//! waiting too answers with its own wait, and with what it has learnt from asking in turn. The
//! resulting chain ends at a rank that is busy elsewhere, which is fine, or it shows ranks in
//! different calls or waiting in a circle, which is not.

mod quiet;
mod watch;

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};

pub(crate) use self::watch::Watch;
use crate::wire::{Reader, Writer};
use crate::{Call, Channel, Error, ErrorKind, Expected, Result};

/// The name of the calls that join a job.
pub(crate) const START_UP: &str = "start-up";
/// How many aborted channels a rank can answer for. For older ones there is the deadline.
const REMEMBERED_ABORTS: usize = 4096;

static THREADED: AtomicBool = AtomicBool::new(false);

/// Says that this process has started a thread which will communicate, but may not have yet.
pub fn expect_threads() {
    THREADED.store(true, Relaxed);
}

/// One rank's wait for a message.
#[derive(Clone, Debug)]
pub(crate) struct Wait {
    rank: usize,
    /// Tells this wait from the rank's others.
    id: u64,
    /// The rank that comes next in its chain.
    peer: usize,
    channel: Channel,
    /// The number of a collective call.
    number: Option<u64>,
    name: String,
    call: String,
    /// No other thread of the rank will end this wait.
    alone: bool,
    /// Whether `peer` gives no answer.
    unanswered: bool,
}

impl Wait {
    pub(crate) fn encode(&self, out: &mut Writer) {
        let number = self.number.map_or(0, |number| number + 1);
        out.index(self.rank).number(self.id).index(self.peer).number(self.channel.0).number(number);
        out.text(&self.name).text(&self.call).number(self.alone.into());
        out.number(self.unanswered.into());
    }

    pub(crate) fn decode(input: &mut Reader<'_>) -> Option<Self> {
        Some(Self {
            rank: input.index()?,
            id: input.number()?,
            peer: input.index()?,
            channel: Channel(input.number()?),
            number: input.number()?.checked_sub(1),
            name: input.text()?.into(),
            call: input.text()?.into(),
            alone: input.number()? != 0,
            unanswered: input.number()? != 0,
        })
    }
}

/// What a rank says when asked about a channel.
#[derive(Clone, Debug)]
pub(crate) enum Answer {
    /// Its own wait first, then that of the rank it waits for, and so on. Empty if it is busy.
    Chain(Vec<Wait>),
    Aborted(Error),
}

/// What one rank knows about itself, to answer with.
#[derive(Debug, Default)]
pub(crate) struct Ledger {
    /// The chain that starts at each of this rank's long waits.
    chains: BTreeMap<u64, Vec<Wait>>,
    aborts: VecDeque<(Channel, Error)>,
    waits: u64,
    first_thread: Option<ThreadId>,
    threaded: bool,
    /// Other ranks are threads of the same process.
    shares_process: bool,
    last_call: Option<&'static str>,
}

impl Ledger {
    pub(crate) fn of_thread() -> Self {
        Self { shares_process: true, ..Self::default() }
    }

    pub(crate) fn answer(&self, channel: Channel) -> Answer {
        match self.abort_cause(channel) {
            Some(cause) => Answer::Aborted(cause.clone()),
            None => Answer::Chain(self.chains.values().next().cloned().unwrap_or_default()),
        }
    }

    pub(crate) fn abort(&mut self, channel: Channel, cause: &Error) {
        if self.abort_cause(channel).is_none() {
            self.aborts.truncate(REMEMBERED_ABORTS - 1);
            self.aborts.push_front((channel, cause.clone()));
        }
    }

    pub(crate) fn abort_cause(&self, channel: Channel) -> Option<&Error> {
        self.aborts.iter().find(|(aborted, _)| *aborted == channel).map(|(_, cause)| cause)
    }

    /// The parting words of a rank that exits.
    pub(crate) fn farewell(&self) -> Farewell {
        let how = match self.last_call {
            _ if thread::panicking() => "panicked".into(),
            Some(name) => format!("exited after `{name}`"),
            None => "exited".into(),
        };
        Farewell { how, aborts: self.aborts.iter().take(16).cloned().collect() }
    }
}

/// How a rank left the job.
#[derive(Clone, Debug)]
pub(crate) struct Farewell {
    /// Completes "rank 3 ...".
    pub(crate) how: String,
    /// Its latest aborts: a rank that left because of a failure passes on the first cause.
    pub(crate) aborts: Vec<(Channel, Error)>,
}

impl Farewell {
    pub(crate) const DIED: &str = "died";
    /// All that is known of a rank which does not answer a dial.
    pub(crate) const GONE: &str = "is gone";

    /// Why it gave up `channel`, if it has said.
    pub(crate) fn cause(&self, channel: Channel) -> Option<&Error> {
        self.aborts.iter().find(|(aborted, _)| *aborted == channel).map(|(_, cause)| cause)
    }

    pub(crate) fn sudden(how: impl Into<String>) -> Self {
        Self { how: how.into(), aborts: Vec::new() }
    }

    /// The error for `call`, which still needs the rank `peer` that left.
    pub(crate) fn error(&self, peer: usize, call: &Call<'_>) -> Error {
        if let Some(cause) = self.cause(call.channel) {
            return cause.clone();
        }
        let me = call.rank();
        // A loss on another channel is likely why it left.
        let loss = self.aborts.iter().rfind(|(_, cause)| cause.kind() == ErrorKind::RankLost);
        let why = loss.map_or(String::new(), |(_, cause)| format!("; before that, {cause}"));
        let message = format!("rank {peer} {}, while rank {me} needed it in {call}{why}", self.how);
        let is_dead = [Self::DIED, Self::GONE].contains(&&*self.how);
        Error::new(ErrorKind::RankLost, message)
            .after_death(is_dead || loss.is_some_and(|(_, cause)| cause.follows_death))
    }
}

/// Checks a message of `len` bytes, sent in the call `name`, against what `call` expects.
pub(crate) fn check_arrival(
    call: &Call<'_>,
    expected: &Expected,
    name: &str,
    len: usize,
) -> Result<()> {
    let (me, peer) = (call.rank(), expected.peer);
    let message = if call.tag.is_none() && name != call.name {
        format!("rank {me} is in {call}, but rank {peer} is in `{name}`")
    } else if len != expected.len {
        format!("rank {me} expected {} bytes in {call}, but rank {peer} sent {len}", expected.len)
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Mismatch, message))
}
