//! What planning costs one rank in a very large job. `cargo test -p pinc-core scale -- --nocapture`
//! prints the figures, and `PINC_RANKS=131072` adds that size.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::BTreeSet;

use super::*;
use crate::format::{Header, Spacing};
use crate::hints::Hints;
use crate::selection::{Axis, Space};
use crate::storage::{Capabilities, Striping};
use crate::{DataType, Selection};

const PER_HOST: usize = 64;
const LEVELS: usize = 64;
/// Each rank has this many columns, as a square or in scattered runs of 4.
const EDGE: usize = 64;

thread_local! {
    /// The bytes that this thread holds, and the most that it has.
    static HEAP: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(bytes: isize) {
    HEAP.with(|heap| heap.update(|(held, most)| (held + bytes, most.max(held + bytes))));
}

// SAFETY: all is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// One rank's share of the first `levels` of a variable.
fn footprint(ranks: usize, rank: usize, scattered: bool, levels: usize) -> Footprint {
    let (side, mut header) = (1 << (ranks.ilog2() / 2), Header::default());
    let lens = [LEVELS, ranks / side * EDGE, side * EDGE].map(|len| len as u64);
    let dims = lens
        .iter()
        .zip(["z", "y", "x"])
        .map(|(&len, name)| header.add_dim(name, Some(len)).unwrap());
    let dims = dims.collect();
    header.add_var("v", DataType::F32, dims).unwrap();
    header.lay_out(&Header::default(), &Spacing::default()).unwrap();

    let span = |tile: usize| tile * EDGE..(tile + 1) * EDGE;
    let selection: Selection = if scattered {
        let cell = |run: usize| 4 * (run * ranks + (rank + run * run) % ranks);
        let runs = (0..levels * EDGE * EDGE / 4).map(|run| cell(run)..cell(run) + 4);
        (&crate::Decomposition::from_runs(&lens.map(|len| len as usize), runs).unwrap()).into()
    } else {
        (0..levels, span(rank / side), span(rank % side)).into()
    };
    let axes = lens.iter().map(|&len| Axis { name: None, len }).collect();
    let selected = selection.resolve(&Space { axes, has_records: false, growth: None }, None);
    Footprint::new(&header.vars[0], &header.sections, selected.unwrap().pattern)
}

/// The KiB that rank 0, which is client, relay and aggregator, needs for its plan, the most
/// messages that it sends and receives in a round, and the runs that it places.
fn cost(ranks: usize, scattered: bool) -> (usize, usize, usize) {
    let hosts = Vec::from_iter(Vec::from_iter(0..ranks).chunks(PER_HOST).map(Vec::from));
    let striping = Striping { size: 1 << 20, count: 0 };
    let storage = Capabilities { shared: true, striping, ..Capabilities::DISK };
    let site = Site { storage, one_mount: false };
    let tuning = Tuning::new(site, &Hints::default(), &hosts);
    let extent = 4096..4096 + (4 * LEVELS * EDGE * EDGE * ranks) as u64;
    let domains = Domains::dense(extent.clone(), tuning.grid(extent), tuning.aggregators.len());
    let reach = domains.domain(0).bytes.end.div_ceil((4 * EDGE * EDGE * ranks) as u64) as usize;
    let descriptions_of = |rank| {
        // Of other hosts' ranks, only what reaches rank 0 matters.
        let own = footprint(ranks, rank, scattered, if rank < PER_HOST { LEVELS } else { reach });
        Distribution::new((&tuning, rank), Direction::Write, domains.clone(), vec![&own])
            .descriptions()
    };
    let is_for_0 =
        |it: &Description| it.aggregator == 0 || tuning.relay(it.client, it.aggregator) == 0;
    let descriptions: Vec<_> = (1..ranks).flat_map(descriptions_of).filter(is_for_0).collect();
    let own = footprint(ranks, 0, scattered, LEVELS);

    HEAP.set((0, 0));
    let (tuning, arrived) = (Tuning::new(site, &Hints::default(), &hosts), descriptions.iter());
    let texts = arrived.map(|it| (size_of::<Description>() + it.text.len()) as isize).sum();
    count(texts);
    let mut plan = Distribution::new((&tuning, 0), Direction::Write, domains, vec![&own]);
    let _sent = plan.descriptions();
    descriptions.iter().for_each(|description| plan.note(description).unwrap());
    count(-texts);
    let mut runs = 0;
    let messages = plan.rounds().map(|round| {
        assert!(round.load(0) <= tuning.budget());
        round
            .here
            .iter()
            .for_each(|it| it.footprint.walk(it.values.clone(), 0, |it| runs += it.count));
        // Copying expands short runs.
        round.here.iter().for_each(|it| it.footprint.locations(it.values.clone(), 0, |_| ()));
        let legs =
            plan.legs(&round, true).into_iter().flat_map(|Leg { client, aggregator, .. }| {
                let relay = tuning.relay(client, aggregator);
                [(0, client, relay), (1, relay, aggregator)]
            });
        BTreeSet::from_iter(legs.filter(|(_, from, to)| (*from == 0) != (*to == 0))).len()
    });
    let messages = messages.max().unwrap();
    (HEAP.get().1 as usize >> 10, messages, runs as usize)
}

#[test]
fn memory_and_messages_grow_no_faster_than_the_ranks() {
    for (scattered, name) in [(false, "tiles"), (true, "scattered")] {
        let more = std::env::var("PINC_RANKS").map(|it| it.parse().unwrap());
        let costs = [1024, 4096, 16_384].into_iter().chain(more).map(|ranks| {
            let (memory, messages, runs) = cost(ranks, scattered);
            println!(
                "{name} on {ranks} ranks: {memory} KiB for {runs} runs, {messages} messages a round"
            );
            assert!(!scattered || ranks > 16_384 || memory << 10 <= 16 * runs);
            assert!(messages <= 2 * PER_HOST + 2 * ranks / PER_HOST);
            (memory, ranks)
        });
        let costs = Vec::from_iter(costs);
        assert!(
            costs.is_sorted_by(|less, more| more.0 <= less.0 * more.1 / less.1 + less.0 / 4),
            "{costs:?}"
        );
    }
}
