//! Sizes and thresholds, from the file system and the hints. All ranks arrive at the same.

use std::ops::Range;
use std::sync::Arc;

use super::domains::{Cycle, Grid};
use crate::hints::{Hints, Strategy};
use crate::storage::Capabilities;

/// What the ranks have found out about where the file is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    /// What storage can do for all of them.
    pub(crate) storage: Capabilities,
    /// Whether they all have the same mount, and so one cache.
    pub(crate) one_mount: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Tuning {
    pub(crate) strategy: Option<Strategy>,
    /// The ranks that do the file I/O of two-phase transfers, ascending.
    pub(crate) aggregators: Vec<usize>,
    /// The bytes that a rank handles at a time: a whole number of stripes.
    pub(crate) window: u64,
    pub(crate) stripe: u64,
    /// The bytes that could be moved in the time that one more system call takes.
    pub(crate) call_cost: u64,
    /// From this length on, runs are better moved by their own rank than sent to another.
    pub(crate) long_run: u64,
    pub(crate) one_host: bool,
    /// Whether all ranks can reach into each other's windows.
    pub(crate) shares_memory: bool,
    pub(crate) site: Site,
    /// Whether each rank sees what others have written with no flush.
    pub(crate) coherent: bool,
    /// Two ranks may not write within the same block of this many bytes without a flush between.
    pub(crate) write_unit: u64,
    /// The servers whose stripes are dealt to the aggregators in turn; 0 if none are.
    pub(crate) servers: u64,
    /// Whether an aggregator spends much of its time waiting, for the network or for servers.
    pub(crate) waits: bool,
    /// `None` unless ranks combine their data by host.
    neighbours: Option<Arc<Neighbours>>,
}

#[derive(Debug)]
struct Neighbours {
    /// The ranks of each host, and each rank's host.
    hosts: Vec<Vec<usize>>,
    homes: Vec<u32>,
}

impl Tuning {
    /// `hosts` lists the ranks of each host.
    pub(crate) fn new(site: Site, hints: &Hints, hosts: &[Vec<usize>]) -> Self {
        let Capabilities { shared: remote, page, exact_writes, striping, .. } = site.storage;
        let coherent = hints.coherent.unwrap_or(site.one_mount || site.storage.coherent);
        // A file keeps its own stripes, whatever is hinted.
        let own = Some(striping.size.clamp(page, 1 << 30)).filter(|_| striping.size > 0);
        let stripe =
            own.filter(|_| striping.count > 0).or(hints.stripe_size).or(own).unwrap_or(page);
        let stripe = if coherent { stripe } else { stripe.next_multiple_of(page) };
        // On a local disk, a round that stays in the cache wins. A server wants large requests.
        let window = hints.round_size.unwrap_or(if remote { 16 << 20 } else { 1 << 20 });
        // Servers lock by host, so the ranks of one never contend.
        let servers = if hosts.len() > 1 { striping.count } else { 0 };
        let per_host = if remote { 2 } else { 16 };
        let usual = hosts.iter().map(|ranks| ranks.len().min(per_host) as u64).sum();
        let wanted = hints.aggregators.unwrap_or(if servers > 0 { servers } else { usual });
        let count = wanted.min(hosts.iter().map(|ranks| ranks.len() as u64).sum());
        let count = if (1..count).contains(&servers) { count - count % servers } else { count };
        let combines = hosts.len() > 1 && hosts.iter().any(|ranks| ranks.len() > 1);
        Self {
            strategy: hints.strategy,
            aggregators: spread(hosts, count as usize),
            window: window.next_multiple_of(stripe),
            stripe,
            call_cost: if remote { 256 << 10 } else { 8 << 10 },
            long_run: if remote { 4 * stripe.max(1 << 20) } else { 64 << 10 },
            one_host: hosts.len() == 1,
            shares_memory: false,
            site,
            coherent,
            write_unit: if coherent || (exact_writes && !site.storage.coherent) { 1 } else { page },
            servers,
            waits: remote || hosts.len() > 1,
            neighbours: hints
                .combine
                .unwrap_or(combines)
                .then(|| Arc::new(Neighbours { hosts: hosts.into(), homes: homes(hosts) })),
        }
    }

    /// For ranks of one host that share memory, which has room for three windows of the usual size.
    pub(crate) fn sharing_memory(self) -> Self {
        Self {
            shares_memory: self.one_host && !self.has_relays() && self.window <= 16 << 20,
            ..self
        }
    }

    pub(crate) fn has_relays(&self) -> bool {
        self.neighbours.is_some()
    }

    /// The rank that carries what `client` has for `aggregator` across the network. The ranks of a
    /// host take the aggregators in turn. Where none is needed, it is the aggregator itself.
    pub(crate) fn relay(&self, client: usize, aggregator: usize) -> usize {
        match self.neighbours.as_deref() {
            Some(Neighbours { hosts, homes }) if homes[client] != homes[aggregator] => {
                let mates = &hosts[homes[client] as usize];
                mates[self.aggregators.partition_point(|&it| it < aggregator) % mates.len()]
            }
            _ => aggregator,
        }
    }

    /// How a collective call on these bytes is cut up. A short extent gets short windows, to keep
    /// all aggregators busy.
    pub(crate) fn grid(&self, extent: Range<u64>) -> Grid {
        let aggregators = self.aggregators.len() as u64;
        if self.servers > 0 && aggregators > 1 {
            let cycle = Cycle { period: self.servers.max(aggregators), aggregators };
            return Grid {
                cell: self.window * aggregators,
                window: self.stripe,
                cycle: Some(cycle),
            };
        }
        let mut share = (extent.end - extent.start) / aggregators;
        if self.shares_memory && share > 256 << 10 {
            // Rounds are cheap, and with two of them one rank packs while another writes.
            share = (1 << (share / 2).ilog2()).max(256 << 10);
        }
        Grid::plain(self.window.min(share.max(self.long_run).next_multiple_of(self.stripe)))
    }

    /// The most bytes that a rank sends and receives in one step.
    pub(crate) fn budget(&self) -> u64 {
        4 * self.window
    }
}

fn homes(hosts: &[Vec<usize>]) -> Vec<u32> {
    let mut homes = vec![0; hosts.iter().map(Vec::len).sum()];
    for (host, ranks) in hosts.iter().enumerate() {
        ranks.iter().for_each(|&rank| homes[rank] = host as u32);
    }
    homes
}

/// `count` ranks, taken from the hosts in turn and evenly spaced within each.
fn spread(hosts: &[Vec<usize>], count: usize) -> Vec<usize> {
    let depth = hosts.iter().map(Vec::len).max().unwrap_or(0);
    let turns =
        (0..depth).flat_map(|turn| (0..hosts.len()).filter(move |&h| turn < hosts[h].len()));
    let mut taken = vec![0; hosts.len()];
    turns.take(count).for_each(|host| taken[host] += 1);
    let spaced = |(ranks, taken): (&Vec<usize>, usize)| -> Vec<usize> {
        (0..taken).map(|index| ranks[index * ranks.len() / taken]).collect()
    };
    let mut chosen: Vec<_> = hosts.iter().zip(taken).flat_map(spaced).collect();
    chosen.sort_unstable();
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aggregators_are_spread_over_and_within_hosts() {
        let hosts = [vec![0, 1, 2, 3], vec![4], vec![5, 6, 7, 8]];
        assert_eq!(spread(&hosts, 2), [0, 4]);
        assert_eq!(spread(&hosts, 5), [0, 2, 4, 5, 7]);
        assert_eq!(spread(&hosts, 99), Vec::from_iter(0..9));
    }
}
