//! One rank's clock in a wait: when it asks, what it makes of the answers, and when it gives up.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::quiet::{enlist, is_last_caller, is_quiet};
use super::{Status, THREADED, Wait, Waits};
use crate::comm::START_UP;
use crate::log::{Level, log};
use crate::os::Timer;
use crate::{Call, Channel, Error, ErrorKind, text};

/// The longest circle that is found before the deadline.
const LONGEST_CHAIN: usize = 32;
/// A circle must last this long, in case a second thread is just about to break it.
const CIRCLE_GRACE: Duration = Duration::from_secs(1);
/// A wait is logged at half its deadline, but within these limits.
const WARN_AFTER: Range<Duration> = Duration::from_millis(500)..Duration::from_secs(60);

/// What is known of a peer that is still needed.
#[derive(Debug)]
pub(in crate::endpoint) struct Report {
    pub(in crate::endpoint) peer: usize,
    /// `None` if it gives no answer. A peer that is only being sent to is not asked.
    pub(in crate::endpoint) status: Option<Status>,
}

impl Report {
    fn chain(&self) -> Option<&[Wait]> {
        self.status.as_ref().map(|status| &status.chain[..])
    }
}

/// The clock of one exchange.
#[derive(Debug)]
pub(in crate::endpoint) struct Watch<'a> {
    call: &'a Call<'a>,
    pub(in crate::endpoint) id: u64,
    timer: Timer,
    /// When a rank that this one waits for was last seen to make a call. The deadline counts from then.
    last_sign: Duration,
    /// The counts of calls that those ranks have shown.
    calls: BTreeMap<usize, u64>,
    next_question: Duration,
    warned: bool,
    /// Whether the other threads were dormant at the last review.
    was_quiet: bool,
    /// Whether peers answer while they compute.
    has_service: bool,
    /// Whether this rank hears no other host, so that a silent peer is not to blame.
    pub(in crate::endpoint) is_cut_off: bool,
}

impl<'a> Watch<'a> {
    pub(in crate::endpoint) fn start(waits: &mut Waits, call: &'a Call<'a>) -> Self {
        // Programs often join on one thread, and hand the group to another.
        if call.name != START_UP {
            let thread = enlist();
            waits.threaded |= *waits.first_thread.get_or_insert(thread) != thread;
        }
        waits.count += 1;
        let next_question = waits.pace.first_question().min(call.timeout);
        let (last_sign, calls, warned, was_quiet, is_cut_off) = Default::default();
        let (id, timer, has_service) = (waits.count, Timer::start(), waits.has_service);
        Self {
            call,
            id,
            timer,
            last_sign,
            calls,
            next_question,
            warned,
            was_quiet,
            has_service,
            is_cut_off,
        }
    }

    pub(in crate::endpoint) fn stop(self, waits: &mut Waits) {
        waits.chains.remove(&self.id);
        waits.last_call = Some(self.call.name);
    }

    pub(in crate::endpoint) fn elapsed(&self) -> Duration {
        self.timer.elapsed()
    }

    /// How long the rank may sleep before its next [`review`](Self::review).
    pub(in crate::endpoint) fn patience(&self) -> Duration {
        self.next_question.saturating_sub(self.elapsed())
    }

    /// Whether a review is due, after this much time.
    pub(in crate::endpoint) fn is_due(&self, elapsed: Duration) -> bool {
        elapsed >= self.next_question
    }

    fn warn_after(&self) -> Duration {
        (self.call.timeout / 2).clamp(WARN_AFTER.start, WARN_AFTER.end)
    }

    /// Whether the wait is long enough to look into, before it is logged.
    pub(in crate::endpoint) fn is_long(&self) -> bool {
        self.elapsed() >= self.warn_after() / 8
    }

    /// Weighs the latest answers, and sets the time of the next review. A failure comes with the
    /// channel of a rank that waits for this one, and is to get the same explanation.
    pub(in crate::endpoint) fn review(
        &mut self,
        waits: &mut Waits,
        peers: &[Report],
    ) -> Result<(), (Error, Option<Channel>)> {
        self.timer.wake(self.next_question);
        let (call, elapsed) = (self.call, self.elapsed());
        if self.sees_calls(peers) {
            self.last_sign = elapsed;
        }
        let deadline = self.last_sign.saturating_add(call.timeout);
        self.next_question = (elapsed + elapsed.min(waits.pace.longest_interval())).min(deadline);
        let Some(farthest) = peers.iter().max_by_key(|it| it.chain().map(<[_]>::len)) else {
            return Ok(());
        };
        let own = Wait {
            rank: call.rank(),
            id: self.id,
            peer: farthest.peer,
            peer_calls: farthest.status.as_ref().map(|status| status.calls),
            channel: call.channel,
            number: call.tag.is_none().then_some(call.number),
            name: call.name.into(),
            call: call.to_string(),
            alone: self.is_alone(waits),
        };
        let mut chains = peers.iter().filter_map(Report::chain);
        if let Some((fault, other)) = chains.find_map(|chain| fault(&own, chain, elapsed)) {
            return Err((Error::new(ErrorKind::Mismatch, fault), Some(other.channel)));
        }
        if elapsed >= deadline {
            return Err((self.time_out(peers), None));
        }
        if !self.warned && elapsed - self.last_sign >= self.warn_after() {
            self.warned = true;
            log(Level::Warn, own.rank, format_args!("{}", self.describe(peers)));
        }
        let chain = [own].into_iter().chain(farthest.chain().unwrap_or_default().iter().cloned());
        waits.chains.insert(self.id, chain.take(LONGEST_CHAIN).collect());
        Ok(())
    }

    /// Whether a rank that this one waits for, directly or not, has made a call since the last look.
    fn sees_calls(&mut self, peers: &[Report]) -> bool {
        let direct = peers.iter().filter_map(|it| Some((it.peer, it.status.as_ref()?.calls)));
        let behind = peers.iter().filter_map(Report::chain).flatten();
        let all = direct.chain(behind.filter_map(|wait| Some((wait.peer, wait.peer_calls?))));
        all.filter(|(rank, _)| *rank != self.call.rank()).fold(false, |seen, (rank, calls)| {
            let known = self.calls.entry(rank).or_insert(calls);
            std::mem::replace(known, calls.max(*known)) < calls || seen
        })
    }

    /// Where the threads cannot be looked at, any that has ever communicated may do so again.
    fn is_alone(&mut self, waits: &Waits) -> bool {
        if self.elapsed() < CIRCLE_GRACE / 8 {
            return false;
        }
        let is_declared = THREADED.load(Relaxed);
        let may_call = waits.threaded && !is_last_caller();
        let is_quiet = (!waits.shares_process).then(|| is_quiet(may_call)).flatten();
        let is_quiet = is_quiet.unwrap_or(!is_declared && !waits.threaded);
        // One look could miss a thread that wakes another and then sleeps.
        std::mem::replace(&mut self.was_quiet, is_quiet) && is_quiet
    }

    pub(in crate::endpoint) fn time_out(&self, peers: &[Report]) -> Error {
        Error::new(ErrorKind::Timeout, self.describe(peers))
    }

    fn describe(&self, peers: &[Report]) -> String {
        const SILENT: &str = "is frozen, cut off or not receiving";
        let me = self.call.rank();
        let mut ranks: Vec<_> = peers.iter().map(|it| it.peer).collect();
        ranks.sort_unstable();
        ranks.dedup();
        let (seconds, ranks) = (self.elapsed().as_secs_f64(), text::ranks(&ranks));
        let waited = format!("rank {me} waited {seconds:.1} s in {} for {ranks}", self.call);
        if self.is_cut_off {
            return format!("{waited}; it hears no other host, so rank {me} {SILENT}");
        }
        // A peer that is silent is the likeliest cause, and next one that waits for such a one.
        let is_stuck = |chain: &[Wait]| chain.last().is_some_and(|wait| wait.peer_calls.is_none());
        let cause = peers.iter().min_by_key(|it| it.chain().map(|chain| !is_stuck(chain)));
        let Some(cause) = cause else { return waited };
        let chain = cause.chain().unwrap_or_default();
        // It may end in a circle of other ranks.
        let is_new = |&at: &usize| chain[..at].iter().all(|wait| wait.rank != chain[at].rank);
        let others = (0..chain.len())
            .take_while(is_new)
            .map(|at| &chain[at])
            .take_while(|wait| wait.rank != me);
        let (last, unanswered) = others
            .clone()
            .last()
            .map_or((cause.peer, cause.status.is_none()), |it| (it.peer, it.peer_calls.is_none()));
        let state = match unanswered {
            true if self.has_service => format!("rank {last} {SILENT}"),
            true => format!("rank {last} has not made the call"),
            false if last == me || chain.iter().any(|wait| wait.rank == last) => String::new(),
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
    let all = recite([&first].into_iter().chain(&chain[..back]));
    Some((format!("ranks wait for each other: {all}"), last))
}

fn recite<'a>(waits: impl Iterator<Item = &'a Wait>) -> String {
    let words =
        |Wait { rank, peer, call, .. }: &Wait| format!("rank {rank} waits for {peer} in {call}");
    waits.map(words).collect::<Vec<_>>().join(", ")
}
