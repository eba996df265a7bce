//! One rank's clock in a wait: when it asks, what it makes of the answers, and when it gives up.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::quiet::{enlist, is_last_caller, is_quiet};
use super::{Ledger, START_UP, THREADED, Wait};
use crate::log::{Level, log};
use crate::{Call, Error, ErrorKind, Result, text};

/// The longest circle that is found before the deadline.
const LONGEST_CHAIN: usize = 32;
const FIRST_QUESTION: Duration = Duration::from_millis(20);
const QUESTION_INTERVAL: Duration = Duration::from_millis(500);
/// A circle must last this long, in case a second thread is just about to break it.
const CIRCLE_GRACE: Duration = Duration::from_secs(1);
/// A review that comes this late means that the rank itself was stopped, as when a whole job is
/// suspended. That time is no peer's fault.
const OVERSLEPT: Duration = Duration::from_secs(1);
/// A wait is logged at half its deadline, but within these limits.
const WARN_AFTER: Range<Duration> = Duration::from_millis(500)..Duration::from_secs(60);

/// The clock of one exchange.
#[derive(Debug)]
pub(crate) struct Watch<'a> {
    call: &'a Call<'a>,
    pub(crate) id: u64,
    started: Instant,
    next_question: Duration,
    warned: bool,
    /// Whether the other threads were dormant at the last review.
    was_quiet: bool,
    /// Whether this rank hears no other host, so that a silent peer is not to blame.
    pub(crate) is_cut_off: bool,
}

impl<'a> Watch<'a> {
    pub(crate) fn start(ledger: &mut Ledger, call: &'a Call<'a>) -> Self {
        // Programs often join on one thread, and hand the group to another.
        if call.name != START_UP {
            let thread = enlist();
            ledger.threaded |= *ledger.first_thread.get_or_insert(thread) != thread;
        }
        ledger.waits += 1;
        let next_question = FIRST_QUESTION.min(call.timeout);
        let (id, started) = (ledger.waits, Instant::now());
        Self {
            call,
            id,
            started,
            next_question,
            warned: false,
            was_quiet: false,
            is_cut_off: false,
        }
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

    fn warn_after(&self) -> Duration {
        (self.call.timeout / 2).clamp(WARN_AFTER.start, WARN_AFTER.end)
    }

    /// Whether the wait is long enough to look into, before it is logged.
    pub(crate) fn is_long(&self) -> bool {
        self.elapsed() >= self.warn_after() / 8
    }

    /// Weighs the latest answers of the `peers` that are still needed, and sets the time of the
    /// next review. A peer that is only being sent to is not asked, and has no answer.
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
            alone: self.is_alone(ledger),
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
            return Err(self.time_out(peers));
        }
        if !self.warned && elapsed >= self.warn_after() {
            self.warned = true;
            log(Level::Warn, own.rank, format_args!("{}", self.describe(peers)));
        }
        let chain = [own].into_iter().chain(behind.iter().flatten().cloned());
        ledger.chains.insert(self.id, chain.take(LONGEST_CHAIN).collect());
        Ok(())
    }

    /// Where the threads cannot be looked at, any that has ever communicated may do so again.
    fn is_alone(&mut self, ledger: &Ledger) -> bool {
        if self.elapsed() < CIRCLE_GRACE / 8 {
            return false;
        }
        let is_declared = THREADED.load(Relaxed);
        let may_call = is_declared || ledger.threaded && !is_last_caller();
        let is_quiet = (!ledger.shares_process).then(|| is_quiet(may_call)).flatten();
        let is_quiet = is_quiet.unwrap_or(!is_declared && !ledger.threaded);
        // One look could miss a thread that wakes another and then sleeps.
        std::mem::replace(&mut self.was_quiet, is_quiet) && is_quiet
    }

    pub(crate) fn time_out(&self, peers: &[(usize, Option<Vec<Wait>>)]) -> Error {
        Error::new(ErrorKind::Timeout, self.describe(peers))
    }

    fn describe(&self, peers: &[(usize, Option<Vec<Wait>>)]) -> String {
        const SILENT: &str = "is frozen, cut off or not receiving";
        let me = self.call.rank();
        let mut ranks: Vec<_> = peers.iter().map(|(peer, _)| *peer).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (seconds, ranks) = (self.elapsed().as_secs_f64(), text::ranks(&ranks));
        let waited = format!("rank {me} waited {seconds:.1} s in {} for {ranks}", self.call);
        if self.is_cut_off {
            return format!("{waited}; it hears no other host, so rank {me} {SILENT}");
        }
        // A peer that is silent is the likeliest cause, and next one that waits for such a one.
        let is_stuck = |chain: &[Wait]| chain.last().is_some_and(|wait| wait.unanswered);
        let cause = peers.iter().min_by_key(|(_, chain)| chain.as_deref().map(|it| !is_stuck(it)));
        let Some((peer, chain)) = cause else { return waited };
        let others = chain.iter().flatten().take_while(|wait| wait.rank != me);
        let (last, unanswered) =
            others.clone().last().map_or((*peer, chain.is_none()), |it| (it.peer, it.unanswered));
        let state = match unanswered {
            true => format!("rank {last} {SILENT}"),
            false if last == me => String::new(),
            false if last == 0 && self.call.name == START_UP => {
                "rank 0 is alive, and may be waiting for other ranks to start".into()
            }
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
