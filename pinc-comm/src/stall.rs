//! Why a wait does not end.
//!
//! A rank that has waited for a while asks its peers what they are doing. A peer that is
//! waiting too answers with its own wait, and with what it has learnt from asking in turn. The
//! resulting chain ends at a rank that is busy elsewhere, which is fine, or it shows ranks in
//! different calls or waiting in a circle, which is not.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::log::{Level, log};
use crate::wire::{Reader, Writer};
use crate::{Call, Channel, Error, ErrorKind, Expected, Result, text};

/// The name of the calls that join a job.
pub(crate) const START_UP: &str = "start-up";
/// The longest circle that is found before the deadline.
const LONGEST_CHAIN: usize = 32;
/// How many aborted channels a rank can answer for. For older ones there is the deadline.
const REMEMBERED_ABORTS: usize = 4096;
const FIRST_QUESTION: Duration = Duration::from_millis(20);
const QUESTION_INTERVAL: Duration = Duration::from_millis(500);
/// A circle must last this long, in case a second thread is just about to break it.
const CIRCLE_GRACE: Duration = Duration::from_secs(1);
/// A review that comes this late means that the rank itself was stopped, as when a whole job is
/// suspended. That time is no peer's fault.
const OVERSLEPT: Duration = Duration::from_secs(1);
/// A wait is logged at half its deadline, but within these limits.
const WARN_AFTER: Range<Duration> = Duration::from_millis(500)..Duration::from_secs(60);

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
    /// Only one thread of the rank has ever communicated, so no other will end this wait.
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
    last_call: Option<&'static str>,
}

impl Ledger {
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
        let message = format!("rank {peer} {}, while rank {me} needed it in {call}", self.how);
        Error::new(ErrorKind::RankLost, message)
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

/// The clock of one exchange.
#[derive(Debug)]
pub(crate) struct Watch<'a> {
    call: &'a Call<'a>,
    pub(crate) id: u64,
    started: Instant,
    next_question: Duration,
    warned: bool,
}

impl<'a> Watch<'a> {
    pub(crate) fn start(ledger: &mut Ledger, call: &'a Call<'a>) -> Self {
        // Programs often join on one thread, and hand the group to another.
        if call.name != START_UP {
            thread_local!(static THREAD: ThreadId = thread::current().id());
            let thread = THREAD.with(|id| *id);
            ledger.threaded |= *ledger.first_thread.get_or_insert(thread) != thread;
        }
        ledger.waits += 1;
        let next_question = FIRST_QUESTION.min(call.timeout);
        Self { call, id: ledger.waits, started: Instant::now(), next_question, warned: false }
    }

    pub(crate) fn stop(self, ledger: &mut Ledger) {
        ledger.chains.remove(&self.id);
        ledger.last_call = Some(self.call.name);
    }

    pub(crate) fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// How long the rank may sleep before its next [`review`](Self::review).
    pub(crate) fn patience(&self) -> Duration {
        self.next_question.saturating_sub(self.elapsed())
    }

    /// Weighs the latest answers of the `peers` that are still needed, and sets the time of the
    /// next review. A peer that is only being sent to has no answer.
    pub(crate) fn review(
        &mut self,
        ledger: &mut Ledger,
        peers: &[(usize, Option<Vec<Wait>>)],
    ) -> Result<()> {
        let late = self.elapsed().saturating_sub(self.next_question);
        if late > OVERSLEPT {
            self.started += late;
        }
        let (call, elapsed) = (self.call, self.elapsed());
        self.next_question = (elapsed + elapsed.min(QUESTION_INTERVAL)).min(call.timeout);
        let farthest = peers.iter().max_by_key(|(_, chain)| chain.as_ref().map(Vec::len));
        let Some((peer, behind)) = farthest else { return Ok(()) };
        let own = Wait {
            rank: call.rank(),
            id: self.id,
            peer: *peer,
            channel: call.channel,
            number: call.tag.is_none().then_some(call.number),
            name: call.name.into(),
            call: call.to_string(),
            alone: !ledger.threaded && !THREADED.load(Relaxed),
            unanswered: behind.is_none(),
        };
        let mut chains = peers.iter().filter_map(|(_, chain)| chain.as_deref());
        if let Some((fault, other)) = chains.find_map(|chain| fault(&own, chain, elapsed)) {
            let error = Error::new(ErrorKind::Mismatch, fault);
            // The rank that waits for this one on another channel gets the same explanation.
            ledger.abort(other.channel, &error);
            return Err(error);
        }
        if elapsed >= call.timeout {
            return Err(Error::new(ErrorKind::Timeout, self.describe(&own, peers)));
        }
        if !self.warned && elapsed >= (call.timeout / 2).clamp(WARN_AFTER.start, WARN_AFTER.end) {
            self.warned = true;
            log(Level::Warn, own.rank, format_args!("{}", self.describe(&own, peers)));
        }
        let chain = [own].into_iter().chain(behind.iter().flatten().cloned());
        ledger.chains.insert(self.id, chain.take(LONGEST_CHAIN).collect());
        Ok(())
    }

    fn describe(&self, own: &Wait, peers: &[(usize, Option<Vec<Wait>>)]) -> String {
        let mut ranks: Vec<_> = peers.iter().map(|(peer, _)| *peer).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (seconds, ranks) = (self.elapsed().as_secs_f64(), text::ranks(&ranks));
        let waited = format!("rank {} waited {seconds:.1} s in {} for {ranks}", own.rank, own.call);
        // A peer that is silent is the likeliest cause, and next one that waits for such a one.
        let is_stuck = |chain: &[Wait]| chain.last().is_some_and(|wait| wait.unanswered);
        let cause = peers.iter().min_by_key(|(_, chain)| chain.as_deref().map(|it| !is_stuck(it)));
        let Some((peer, chain)) = cause else { return waited };
        let others = chain.iter().flatten().take_while(|wait| wait.rank != own.rank);
        let (last, unanswered) =
            others.clone().last().map_or((*peer, chain.is_none()), |it| (it.peer, it.unanswered));
        let state = match unanswered {
            true => format!("rank {last} is frozen, cut off or not receiving"),
            false if last == own.rank => String::new(),
            false => format!("rank {last} is alive, but has not made the call"),
        };
        let parts = [waited, recite(others), state];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("; ")
    }
}

/// What is certainly wrong, given that `own` waits for the first rank of `chain`, and the other
/// wait that is stuck on it.
fn fault<'a>(own: &'a Wait, chain: &'a [Wait], elapsed: Duration) -> Option<(String, &'a Wait)> {
    let turn = |wait: &Wait| wait.number.map(|number| (wait.channel, number));
    let clashes =
        |wait: &&Wait| own.number.is_some() && turn(wait) == turn(own) && wait.name != own.name;
    if let Some(other) = chain.iter().find(clashes) {
        let (me, peer) = (own.rank, other.rank);
        let fault = format!("rank {me} is in {}, but rank {peer} is in {}", own.call, other.call);
        return Some((fault, other));
    }
    let back = chain.iter().position(|wait| (wait.rank, wait.id) == (own.rank, own.id))?;
    let circle = || [own].into_iter().chain(&chain[..back]);
    let last =
        circle().last().filter(|_| elapsed >= CIRCLE_GRACE && circle().all(|it| it.alone))?;
    let first = Wait { peer: chain[0].rank, ..own.clone() };
    let waits = recite([&first].into_iter().chain(&chain[..back]));
    Some((format!("ranks wait for each other: {waits}"), last))
}

fn recite<'a>(waits: impl Iterator<Item = &'a Wait>) -> String {
    let words =
        |Wait { rank, peer, call, .. }: &Wait| format!("rank {rank} waits for {peer} in {call}");
    waits.map(words).collect::<Vec<_>>().join(", ")
}
