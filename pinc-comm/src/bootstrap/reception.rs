//! Rank 0 at the meeting point, until all ranks have come.

use std::time::{Duration, Instant};

use super::deadline::{Deadline, LOOK_INTERVAL};
use super::local::LocalServer;
use super::meeting::{self, Meeting};
use super::table::{self, Entry};
use crate::endpoint::Endpoint;
use crate::launch::Launch;
use crate::os::poll;
use crate::wire::tcp::{Admission, Caller, Hello, Reply};
use crate::{Error, ErrorKind, Result, text};

/// After a death, ranks that are still to come get this long to hear of it. Once rank 0 is gone,
/// they can only wait for it until their deadline.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct Reception<'a> {
    launch: &'a Launch,
    meeting: Meeting,
    deadline: &'a mut Deadline,
    present: Vec<bool>,
}

impl<'a> Reception<'a> {
    pub(super) fn new(launch: &'a Launch, meeting: Meeting, deadline: &'a mut Deadline) -> Self {
        Self {
            launch,
            meeting,
            deadline,
            present: Vec::from_iter((0..launch.size).map(|rank| rank == 0)),
        }
    }

    /// Adds all other ranks to `table`, and lets them into this `run`.
    pub(super) fn gather(
        mut self,
        (endpoint, run): (&Endpoint, [u8; 16]),
        table: &mut Vec<Entry>,
    ) -> Result<()> {
        while table.len() < self.launch.size {
            let patience = self.deadline.remaining();
            let callers = self.callers(patience);
            if let Some(error) = lost_rank(endpoint) {
                endpoint.give_up(&error);
                self.turn_away(callers, &error);
                return Err(error);
            }
            if patience.is_zero() {
                return Err(self.time_out());
            }
            self.deadline.check_interrupt()?;
            let present = &self.present;
            self.deadline.warn(|| format!("{} did not come yet", missing(present)));
            for (hello, caller) in callers {
                let Ok(from) = caller.socket().peer_address() else { continue };
                let parent = table[table::parent(table.len()).unwrap_or(0)];
                let (parent, parent_address) = (parent.rank(), parent.address());
                let admission = Admission { run, parent, parent_address, patience };
                if self.answer(&hello, caller, Reply::Admitted(admission)) {
                    let address = (hello.ip.unwrap_or(from.ip()), hello.port).into();
                    table.push(Entry::new(hello.from, address));
                }
            }
        }
        Ok(())
    }

    fn callers(&mut self, patience: Duration) -> Vec<(Hello, Caller)> {
        let Meeting { listener, local, .. } = &self.meeting;
        let interests = listener.interests().chain(local.iter().map(LocalServer::interest));
        let mut interests = Vec::from_iter(interests);
        self.deadline.timer.sleep(patience.min(LOOK_INTERVAL), |limit| poll(&mut interests, limit));
        local.iter().for_each(LocalServer::serve);
        self.meeting.listener.admit(&self.meeting.key)
    }

    /// Gives `reply` to a rank that is awaited, and tells whether it has got it.
    fn answer(&mut self, hello: &Hello, caller: Caller, reply: Reply) -> bool {
        let (Hello { from, size, .. }, ranks) = (*hello, self.launch.size);
        let refusal = match self.present.get(from) {
            _ if size != ranks => format!("its job has {ranks} ranks, not {size}"),
            Some(false) => {
                self.present[from] = caller.answer(&self.meeting.key, &reply).is_ok();
                return self.present[from];
            }
            _ => format!("its job already has a rank {from}"),
        };
        let _ = caller.answer(&self.meeting.key, &Reply::refusal(&refusal));
        false
    }

    fn turn_away(&mut self, mut callers: Vec<(Hello, Caller)>, cause: &Error) {
        let started = Instant::now();
        loop {
            for (hello, caller) in callers {
                self.answer(&hello, caller, Reply::refusal(&cause.to_string()));
            }
            if !self.present.contains(&false) || started.elapsed() >= LINGER {
                return;
            }
            callers = self.callers(LINGER);
        }
    }

    fn time_out(&self) -> Error {
        let (missing, at) = (missing(&self.present), meeting::name(self.launch));
        let mut message =
            format!("{missing} did not come to {at} within {:?}", self.launch.timeout);
        let failure = self.meeting.listener.failure.iter();
        message.extend(failure.map(|it| format!("; rank 0 cannot accept: {it}")));
        Error::new(ErrorKind::Timeout, message)
    }
}

fn missing(present: &[bool]) -> String {
    text::ranks(&Vec::from_iter((0..present.len()).filter(|&rank| !present[rank])))
}

fn lost_rank(endpoint: &Endpoint) -> Option<Error> {
    let (rank, has_died) = endpoint.lost_rank()?;
    let how = if has_died { "died" } else { "left" };
    Some(Error::new(ErrorKind::RankLost, format!("rank {rank} {how} in start-up")))
}
