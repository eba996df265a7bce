//! Rank 0 at the meeting point, until all ranks have come.

use std::time::{Duration, Instant};

use super::TcpComm;
use super::bootstrap::{CHILDREN, Entry, LOOK_INTERVAL, check_interrupt, meeting_point};
use super::handshake::{Admission, Caller, Hello, Verdict};
use super::kiosk::Kiosk;
use super::meeting::Venue;
use super::socket::poll;
use crate::launch::Launch;
use crate::{Error, ErrorKind, Result, text};

/// After a death, ranks that are still to come get this long to hear of it. Once rank 0 is gone,
/// they can only wait for it until their deadline.
const LINGER: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct Reception<'a> {
    launch: &'a Launch,
    venue: Venue,
    present: Vec<bool>,
}

impl<'a> Reception<'a> {
    pub(super) fn new(launch: &'a Launch, venue: Venue) -> Self {
        Self { launch, venue, present: Vec::from_iter((0..launch.size).map(|rank| rank == 0)) }
    }

    /// Adds all other ranks to `table`, and lets them into this `run`.
    pub(super) fn gather(
        mut self,
        (comm, run): (&TcpComm, &[u8]),
        table: &mut Vec<Entry>,
        deadline: Instant,
    ) -> Result<()> {
        while table.len() < self.launch.size {
            let patience = deadline.saturating_duration_since(Instant::now());
            let callers = self.callers(patience);
            if let Some(error) = lost_rank(comm) {
                comm.give_up(&error);
                self.turn_away(callers, &error);
                return Err(error);
            }
            if patience.is_zero() {
                return Err(self.time_out());
            }
            check_interrupt(self.launch, deadline)?;
            for (hello, caller) in callers {
                let Ok(from) = caller.socket().peer_address() else { continue };
                let parent = table[(table.len() - 1) / CHILDREN];
                let (parent, parent_address) = (parent.rank(), parent.address());
                let admission = Admission { run: run.into(), parent, parent_address, patience };
                if self.answer(&hello, caller, Verdict::Admitted(admission)) {
                    let address = (hello.ip.unwrap_or(from.ip()), hello.port).into();
                    table.push(Entry::new(hello.from, address));
                }
            }
        }
        Ok(())
    }

    fn callers(&mut self, patience: Duration) -> Vec<(Hello, Caller)> {
        let Venue { door, kiosk, .. } = &self.venue;
        let interests = door.interests().chain(kiosk.iter().map(Kiosk::interest));
        poll(&mut Vec::from_iter(interests), patience.min(LOOK_INTERVAL));
        kiosk.iter().for_each(Kiosk::serve);
        self.venue.door.admit(&self.venue.key)
    }

    /// Gives `verdict` to a rank that is awaited, and tells whether it has got it.
    fn answer(&mut self, hello: &Hello, caller: Caller, verdict: Verdict) -> bool {
        let (Hello { from, size, .. }, ranks) = (*hello, self.launch.size);
        let refusal = match self.present.get(from) {
            _ if size != ranks => format!("its job has {ranks} ranks, not {size}"),
            Some(false) => {
                self.present[from] = caller.answer(&self.venue.key, &verdict).is_ok();
                return self.present[from];
            }
            _ => format!("its job already has a rank {from}"),
        };
        let _ = caller.answer(&self.venue.key, &Verdict::Refused(refusal));
        false
    }

    fn turn_away(&mut self, mut callers: Vec<(Hello, Caller)>, cause: &Error) {
        let started = Instant::now();
        loop {
            for (hello, caller) in callers {
                self.answer(&hello, caller, Verdict::Refused(cause.to_string()));
            }
            if !self.present.contains(&false) || started.elapsed() >= LINGER {
                return;
            }
            callers = self.callers(LINGER);
        }
    }

    fn time_out(&self) -> Error {
        let missing: Vec<_> = (0..self.launch.size).filter(|&rank| !self.present[rank]).collect();
        let (missing, at) = (text::ranks(&missing), meeting_point(self.launch));
        let mut message =
            format!("{missing} did not come to {at} within {:?}", self.launch.timeout);
        message.extend(
            self.venue.door.failure.iter().map(|it| format!("; rank 0 cannot accept: {it}")),
        );
        Error::new(ErrorKind::Timeout, message)
    }
}

fn lost_rank(comm: &TcpComm) -> Option<Error> {
    let board = comm.endpoint.lock();
    let dead = board.deaths.keys().next().map(|rank| format!("rank {rank} died in start-up"));
    let left = || board.peers.iter().find(|(_, peer)| peer.left.is_some());
    let lost = dead.or_else(|| Some(format!("rank {} left in start-up", left()?.0)))?;
    Some(Error::new(ErrorKind::RankLost, lost))
}
