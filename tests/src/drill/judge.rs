//! Whether a [`Drill`] has ended as the contracts say.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use super::log::Log;
use super::{Drill, Fault, Moment, TIMEOUT};
use crate::{Promise, STEPS, Story};

/// A survivor has its error within this long of a fault, or of the deadline.
const PROMPT: Duration = Duration::from_secs(5);

/// A broken contract.
#[derive(Debug)]
pub enum Finding {
    /// A rank did not end.
    Hang(String),
    /// The file is not as promised.
    Damage(String),
    /// A rank crashed, or its error was wrong, late or missing.
    Conduct(String),
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Hang(what) | Self::Damage(what) | Self::Conduct(what)) = self;
        f.write_str(what)
    }
}

/// How a job ended that kept all contracts.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    /// Whether the job lasted until its fault was due.
    pub struck: bool,
    /// From the fault to the last survivor's error, if there was one.
    pub delay: Option<Duration>,
}

impl Drill {
    /// Whether this is the error that the fault must give.
    fn is_explained_by(&self, error: &str) -> bool {
        let has = |words: &str| error.contains(words);
        let says = |words: &str| has(&format!("rank {} {words}", self.victim));
        match self.fault {
            Fault::Kill | Fault::Term => says("died") || says("is gone"),
            Fault::Exit => has("RankLost") && (says("exited") || says("is gone") || says("died")),
            Fault::Finalize => has("RankLost") && (says("has called MPI") || says("has left")),
            Fault::Return => has("RankLost") && says("dropped"),
            // The file is with another thread, which knows of no panic.
            Fault::Panic if self.story == Story::Background && says("dropped") => has("RankLost"),
            Fault::Panic => has("RankLost") && says("panicked"),
            Fault::Freeze if self.wire.is_backend() => has("Timeout") && says("is frozen"),
            Fault::Freeze => has("Timeout") && says("has not made the call"),
            Fault::Stray => has("`barrier`") && (says("is in") || says("waits for")),
            Fault::Full => {
                has("No space left") || self.story == Story::Independent && says("dropped")
            }
            Fault::Pause | Fault::Signals => false,
        }
    }

    /// `succeeded` is of each rank's process, or else of the one that has started them all.
    pub(super) fn judge(
        &self,
        log: &Log,
        succeeded: &[bool],
        path: &Path,
    ) -> Result<Outcome, Finding> {
        use Fault::{Exit, Finalize, Full, Kill, Pause, Signals, Stray, Term};
        let shown = |what: &dyn fmt::Display| format!("{what}:\n{}", log.0);
        let is_orderly = !matches!(self.fault, Kill | Term);
        let steps = (0..self.ranks).map(|rank| log.steps(rank)).max().unwrap();
        let promise = Promise { steps, power_cut: false, is_orderly };
        if (self.fault, self.story) == (Term, Story::Rewrite) && Story::is_interrupted(path) {
            return Err(Finding::Damage(shown(&"SIGTERM has torn the header")));
        }
        self.story.check(path, promise).map_err(|it| Finding::Damage(shown(&it)))?;

        let fault = log.event(self.victim, "fault").map(|(time, _)| time);
        if fault.is_some()
            && matches!(self.fault, Kill | Term | Exit)
            && !self.wire.survives_deaths()
        {
            return Ok(Outcome { struck: true, delay: None });
        }
        let is_harmless = matches!(self.fault, Pause | Signals) || fault.is_none();
        let limit = if self.fault == Fault::Freeze { TIMEOUT + PROMPT } else { PROMPT };
        let survives =
            |rank| rank != self.victim || is_harmless || matches!(self.fault, Full | Stray);
        let (mut delay, mut failed) = (None, Vec::new());
        for rank in (0..self.ranks).filter(|&rank| survives(rank)) {
            let error = log.event(rank, "error");
            let waited = error.zip(fault).map(|((time, _), fault)| time.saturating_sub(fault));
            let is_right = match error {
                Some((_, error)) => {
                    waited.is_some_and(|it| it < limit) && self.is_explained_by(error)
                }
                // A victim that falls in the middle of a call may have done all its part.
                None => {
                    log.steps(rank) == STEPS.len() && (is_harmless || self.moment != Moment::Start)
                }
            };
            let has_succeeded = match succeeded {
                [job] if survives(self.victim) || self.fault == Finalize => *job,
                [_] => log.has(rank, "end"),
                each => each[rank],
            };
            if !is_right || !has_succeeded {
                return Err(Finding::Conduct(shown(&format!("rank {rank}, after {waited:?}"))));
            }
            delay = delay.max(waited);
            failed.push(error.is_some());
        }
        if self.fault == Full && failed.contains(&true) && failed.contains(&false) {
            return Err(Finding::Conduct(shown(&"not all ranks have heard")));
        }
        Ok(Outcome { struck: fault.is_some(), delay })
    }
}
