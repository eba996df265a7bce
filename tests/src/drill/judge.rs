//! Whether a [`Drill`] has ended as the contracts say.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use super::{Drill, Fault, Moment, TIMEOUT};
use crate::{Process, Promise, STEPS, Story};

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

/// The time and the detail of the last such line that a rank has printed.
fn event<'a>(rank: &'a Process, name: &str) -> Option<(Duration, &'a str)> {
    let line = rank.output.lines().rev().find_map(|line| line.strip_prefix(name))?;
    let (time, detail) = line.trim_start().split_once(' ')?;
    Some((Duration::from_micros(time.parse().ok()?), detail))
}

fn steps(rank: &Process) -> usize {
    event(rank, "step").map_or(0, |(_, step)| step.parse().unwrap())
}

impl Drill {
    /// Whether this is the error that the fault must give.
    fn is_explained_by(&self, error: &str) -> bool {
        let has = |words: &str| error.contains(words);
        let says = |words: &str| has(&format!("rank {} {words}", self.victim));
        match self.fault {
            Fault::Kill | Fault::Term => says("died") || says("is gone"),
            Fault::Exit => has("RankLost") && (says("exited") || says("is gone") || says("died")),
            Fault::Return => has("RankLost") && says("dropped"),
            // The file is with another thread, which knows of no panic.
            Fault::Panic if self.story == Story::Background && says("dropped") => has("RankLost"),
            Fault::Panic => has("RankLost") && says("panicked"),
            Fault::Freeze => has("Timeout") && says("is frozen"),
            Fault::Stray => has("`barrier`") && (says("is in") || says("waits for")),
            Fault::Full => {
                has("No space left") || self.story == Story::Independent && says("dropped")
            }
            Fault::Pause | Fault::Signals => false,
        }
    }

    pub(super) fn judge(&self, ranks: &[Process], path: &Path) -> Result<Outcome, Finding> {
        use Fault::{Full, Pause, Signals, Stray};
        let is_orderly = !matches!(self.fault, Fault::Kill | Fault::Term);
        let promise =
            Promise { steps: ranks.iter().map(steps).max().unwrap(), power_cut: false, is_orderly };
        if (self.fault, self.story) == (Fault::Term, Story::Rewrite) && Story::is_interrupted(path)
        {
            return Err(Finding::Damage(format!("SIGTERM has torn the header: {ranks:#?}")));
        }
        self.story
            .check(path, promise)
            .map_err(|it| Finding::Damage(format!("{it}: {ranks:#?}")))?;

        let fault = event(&ranks[self.victim], "fault").map(|(time, _)| time);
        let is_harmless = matches!(self.fault, Pause | Signals) || fault.is_none();
        let limit = if self.fault == Fault::Freeze { TIMEOUT + PROMPT } else { PROMPT };
        let survives =
            |rank| rank != self.victim || is_harmless || matches!(self.fault, Full | Stray);
        let (mut delay, mut failed) = (None, Vec::new());
        for (rank, process) in ranks.iter().enumerate().filter(|(rank, _)| survives(*rank)) {
            let error = event(process, "error");
            let waited = error.zip(fault).map(|((time, _), fault)| time.saturating_sub(fault));
            let is_right = match error {
                Some((_, error)) => {
                    waited.is_some_and(|it| it < limit) && self.is_explained_by(error)
                }
                // A victim that falls in the middle of a call may have done all its part.
                None => {
                    steps(process) == STEPS.len() && (is_harmless || self.moment != Moment::Start)
                }
            };
            if !is_right || !process.status.success() {
                return Err(Finding::Conduct(format!("rank {rank}, after {waited:?}: {ranks:#?}")));
            }
            delay = delay.max(waited);
            failed.push(error.is_some());
        }
        if self.fault == Full && failed.contains(&true) && failed.contains(&false) {
            return Err(Finding::Conduct(format!("not all ranks have heard: {ranks:#?}")));
        }
        Ok(Outcome { struck: fault.is_some(), delay })
    }
}
