//! Sizes and thresholds, from the file system and the hints. All ranks arrive at the same.

use std::ops::Range;
use std::sync::Arc;

use super::Strategy;
use crate::hints::Hints;
use crate::storage::{Medium, Striping};

const PAGE: u64 = 4096;

/// What rank 0 finds out about where the file is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Site {
    pub(crate) medium: Medium,
    /// The size of a block or a stripe, and the number of stripes; 0 if that is not known.
    pub(crate) striping: Striping,
    /// Whether all hosts are containers on one machine.
    pub(crate) one_kernel: bool,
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
    /// Whether each rank sees what others have written without a sync. If not, a host may write
    /// back whole pages, so no page may have two writers in a call.
    pub(crate) coherent: bool,
    pub(crate) medium: Medium,
    pub(crate) stripe_count: u64,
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
        let remote = matches!(site.medium, Medium::Network | Medium::Parallel);
        // What is a local disk to rank 0 may be NFS to the other machines.
        let one_cache = hosts.len() == 1 || (site.one_kernel && !remote);
        let coherent = hints.coherent.unwrap_or(one_cache || site.medium == Medium::Parallel);
        let stripe = hints.stripe_size.unwrap_or(match site.medium {
            Medium::Parallel if site.striping.count > 0 => site.striping.size.clamp(PAGE, 1 << 30),
            Medium::Parallel => site.striping.size.clamp(1 << 20, 64 << 20),
            _ => PAGE,
        });
        let stripe = if coherent { stripe } else { stripe.next_multiple_of(PAGE) };
        // On a local disk, a round that stays in the cache wins. A server wants large requests.
        let window = hints.round_size.unwrap_or(if remote { 16 << 20 } else { 1 << 20 });
        let per_host = if remote { 2 } else { 16 };
        let usual = hosts.iter().map(|ranks| ranks.len().min(per_host)).sum();
        let combines = hosts.len() > 1 && hosts.iter().any(|ranks| ranks.len() > 1);
        Self {
            strategy: hints.strategy,
            aggregators: spread(hosts, hints.aggregators.map_or(usual, |count| count as usize)),
            window: window.next_multiple_of(stripe),
            stripe,
            call_cost: if remote { 256 << 10 } else { 8 << 10 },
            long_run: if remote { 4 * stripe.max(1 << 20) } else { 64 << 10 },
            one_host: hosts.len() == 1,
            coherent,
            medium: site.medium,
            stripe_count: site.striping.count,
            waits: remote || hosts.len() > 1,
            neighbours: hints
                .combine
                .unwrap_or(combines)
                .then(|| Arc::new(Neighbours { hosts: hosts.into(), homes: homes(hosts) })),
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

    /// The window for a collective call. A short extent gets short ones, to keep all busy.
    pub(crate) fn window_for(&self, extent: Range<u64>) -> u64 {
        let share = (extent.end - extent.start) / self.aggregators.len() as u64;
        self.window.min(share.max(self.long_run).next_multiple_of(self.stripe))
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
