//! The backend whose ranks are threads of one process. Buffers change hands without a copy.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use crate::comm::EAGER_BYTES;
use crate::stall::{Answer, Farewell, Ledger, Watch, check_arrival};
use crate::{Buffer, Call, Channel, Comm, Error, Expected, Message, Result};

/// One rank of a job of threads. [`World::threads`](crate::World::threads) is the short way;
/// this type serves threads that you start yourself, and backends that wrap another.
#[derive(Debug)]
pub struct ThreadComm {
    rank: usize,
    hub: Arc<Hub>,
}

#[derive(Debug)]
struct Hub {
    ranks: Mutex<Vec<Rank>>,
    /// Wakes the threads of one rank.
    bells: Vec<Condvar>,
}

#[derive(Debug, Default)]
struct Rank {
    inbox: VecDeque<Letter>,
    ledger: Ledger,
    left: Option<Farewell>,
}

#[derive(Debug)]
struct Letter {
    from: usize,
    /// The sender's wait, which a large letter prolongs until it is taken.
    wait: u64,
    channel: Channel,
    tag: Option<u32>,
    name: &'static str,
    data: Buffer,
}

impl ThreadComm {
    /// The `size` ranks of a new job, in order.
    pub fn job(size: usize) -> Vec<Self> {
        let hub = Arc::new(Hub {
            ranks: Mutex::new(
                (0..size)
                    .map(|_| Rank { ledger: Ledger::of_thread(), ..Rank::default() })
                    .collect(),
            ),
            bells: (0..size).map(|_| Condvar::new()).collect(),
        });
        (0..size).map(|rank| Self { rank, hub: hub.clone() }).collect()
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Rank>> {
        self.hub.ranks.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take(
        &self,
        ranks: &mut [Rank],
        call: &Call<'_>,
        expected: &Expected,
    ) -> Result<Option<Buffer>> {
        let inbox = &mut ranks[self.rank].inbox;
        let wanted = (expected.peer, call.channel, call.tag);
        let found = inbox.iter().position(|it| (it.from, it.channel, it.tag) == wanted);
        let Some(letter) = found.and_then(|index| inbox.remove(index)) else { return Ok(None) };
        if letter.data.len() > EAGER_BYTES {
            self.hub.bells[letter.from].notify_all();
        }
        check_arrival(call, expected, letter.name, letter.data.len())?;
        Ok(Some(letter.data))
    }

    /// Fails if one of the `needed` peers is gone, or the wait is hopeless.
    fn check_peers(
        &self,
        ranks: &mut [Rank],
        call: &Call<'_>,
        watch: &mut Watch<'_>,
        needed: &[usize],
    ) -> Result<()> {
        for &peer in needed {
            if let Some(cause) = ranks[peer].ledger.abort_cause(call.channel) {
                return Err(cause.clone());
            }
            if let Some(farewell) = &ranks[peer].left {
                return Err(farewell.error(peer, call));
            }
        }
        if !watch.patience().is_zero() {
            return Ok(());
        }
        let ask = |&peer: &usize| match ranks[peer].ledger.answer(call.channel) {
            Answer::Chain(chain) => (peer, Some(chain)),
            Answer::Aborted(_) => (peer, None),
        };
        let answers: Vec<_> = needed.iter().map(ask).collect();
        watch.review(&mut ranks[self.rank].ledger, &answers)
    }

    fn ring_all(&self) {
        self.hub.bells.iter().for_each(Condvar::notify_all);
    }
}

impl Comm for ThreadComm {
    fn name(&self) -> &str {
        "threads"
    }

    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.hub.bells.len()
    }

    fn exchange(
        &self,
        call: &Call<'_>,
        sends: Vec<Message>,
        receives: &[Expected],
    ) -> Result<Vec<Buffer>> {
        let mut ranks = self.lock();
        let mut watch = Watch::start(&mut ranks[self.rank].ledger, call);
        let (from, wait, Call { channel, tag, name, .. }) = (self.rank, watch.id, *call);
        let mut untaken = Vec::new();
        for Message { peer, data } in sends {
            if data.len() > EAGER_BYTES && peer != self.rank {
                untaken.push(peer);
            }
            ranks[peer].inbox.push_back(Letter { from, wait, channel, tag, name, data });
            self.hub.bells[peer].notify_all();
        }

        let mut arrived: Vec<_> = receives.iter().map(|_| None).collect();
        let result = 'wait: loop {
            let mut needed = Vec::new();
            for (expected, slot) in receives.iter().zip(&mut arrived) {
                if slot.is_none() {
                    match self.take(&mut ranks, call, expected) {
                        Ok(None) => needed.push(expected.peer),
                        Ok(data) => *slot = data,
                        Err(error) => break 'wait Err(error),
                    }
                }
            }
            let ours = |letter: &Letter| (letter.from, letter.wait) == (from, wait);
            untaken.retain(|&peer| ranks[peer].inbox.iter().any(ours));
            needed.extend(&untaken);
            if needed.is_empty() {
                break Ok(arrived.into_iter().flatten().collect());
            }
            if let Err(error) = self.check_peers(&mut ranks, call, &mut watch, &needed) {
                break Err(error);
            }
            let woken = self.hub.bells[self.rank].wait_timeout(ranks, watch.patience());
            ranks = woken.unwrap_or_else(PoisonError::into_inner).0;
        };
        watch.stop(&mut ranks[self.rank].ledger);
        result
    }

    fn abort(&self, channel: Channel, cause: &Error) {
        self.lock()[self.rank].ledger.abort(channel, cause);
        self.ring_all();
    }
}

impl Drop for ThreadComm {
    fn drop(&mut self) {
        let own = &mut self.lock()[self.rank];
        own.left = Some(own.ledger.farewell());
        self.ring_all();
    }
}
