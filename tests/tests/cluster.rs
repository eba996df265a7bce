//! What a cluster runs: several hosts, few aggregators, and striped servers.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pinc_core::comm::{Comm, ThreadComm};
use pinc_core::internal::{Facts, Raw};
use pinc_core::{File, Options, Result, World};
use pinc_tests::{Operation, Servers, Spy, Tapped, Traffic, ranks_on, scratch, series};

const MIB: u64 = 1 << 20;
const WIDTH: usize = 250;

/// Writes and reads back `rows` records, of which each rank has 1000 bytes.
fn interleave(world: &World, file: &mut File, rows: usize, between: impl Fn()) -> Result<()> {
    let own = (0..rows, WIDTH * world.rank()..WIDTH * (world.rank() + 1));
    let values = Vec::from_iter((0..rows * WIDTH).map(|at| (at * 16 + world.rank()) as i32));
    file.put("v", own.clone(), &values)?;
    between();
    assert!(file.get_vec::<i32>("v", own)? == values);
    Ok(())
}

/// What 3 hosts of 2 ranks ask of striped servers for 46 MiB, and the stripes that they find.
fn on_striped_servers(hints: &[(&str, &str)]) -> (Traffic, Facts) {
    let (path, servers, hosts) = (scratch(), Servers::new(Duration::ZERO), [0, 0, 1, 1, 2, 2]);
    let facts = ranks_on(&hosts, |world| {
        let options = servers.options(world.rank(), hosts[world.rank()]);
        let options = hints.iter().fold(options, |options, (key, value)| options.hint(key, value));
        let (mut file, _) = series(world, &options.hint("publish", "sync"), &path, 6 * WIDTH)?;
        world.barrier().map(|()| servers.take()).and_then(|_| world.barrier())?;
        interleave(world, &mut file, 8000, || ())?;
        let traffic = (world.rank() == 0).then(|| servers.take());
        let file = Raw::from(file);
        let facts = file.facts();
        file.close().map(|()| traffic.zip(Some(facts)))
    });
    facts.into_iter().flatten().next().unwrap()
}

#[test]
fn each_server_hears_from_one_aggregator_in_whole_stripes() {
    for (hints, stripe, count, aggregators) in [
        (&[][..], MIB, 4, 4),
        (&[("stripe_size", "3M"), ("stripe_count", "6")], 3 * MIB, 6, 6),
        (&[("stripe_count", "7"), ("round_size", "2M")], MIB, 7, 6),
        (&[("stripe_count", "5"), ("aggregators", "2"), ("round_size", "3M")], MIB, 5, 2),
    ] {
        let (Traffic { mut writes, revocations }, facts) = on_striped_servers(hints);
        assert_eq!(
            (facts.stripe_size, facts.stripe_count, facts.aggregators),
            (stripe, count, aggregators)
        );
        writes.sort_by_key(|(_, bytes)| bytes.start);
        let inner = &writes[1..writes.len() - 1];
        assert_eq!(writes.len() as u64, 46_u64.div_ceil(stripe / MIB));
        assert!(inner.iter().all(|(_, it)| it.start % stripe == 0 && it.end - it.start == stripe));
        let pairs =
            BTreeSet::from_iter(writes.iter().map(|(rank, it)| (it.start / stripe % count, rank)));
        assert_eq!((pairs.len() as u64, revocations), (count, 0), "{pairs:?}");
    }
}

/// Which shows that the double is harsh enough.
#[test]
fn two_aggregators_of_one_server_take_its_lock_from_each_other() {
    let (traffic, facts) =
        on_striped_servers(&[("stripe_count", "2"), ("aggregators", "5"), ("round_size", "1M")]);
    assert!(facts.aggregators == 4 && traffic.revocations >= 10, "{traffic:?}");
}

/// The rounds of a rank, and whom it talks to in them.
type Seen = Arc<(AtomicUsize, Mutex<BTreeSet<usize>>)>;

/// Runs 3 hosts of 4 ranks with rank 0 as the one aggregator, and notes what that does in `seen`.
fn one_aggregator(
    seen: &Seen,
    options: impl Fn(usize) -> Options + Sync,
    between: impl Fn(usize) + Sync,
) {
    let path = scratch();
    let run = |comm: ThreadComm| {
        let rank = comm.rank();
        let seen = if rank == 0 { seen.clone() } else { Seen::default() };
        let watched = Tapped::new(comm, move |call, sends, receives| {
            if call.is_lockstep() {
                seen.0.fetch_add(1, SeqCst);
                let peers = sends.iter().map(|it| it.peer).chain(receives.iter().map(|it| it.peer));
                seen.1.lock().unwrap().extend(peers);
            }
        });
        let world = World::on_host(watched, rank as u64 / 4)?;
        let options = options(rank).hint("aggregators", 1).hint("round_size", "256K");
        let (mut file, _) = series(&world, &options, &path, 12 * WIDTH)?;
        interleave(&world, &mut file, 100, || between(rank))?;
        file.close()
    };
    thread::scope(|scope| {
        for comm in ThreadComm::job(12) {
            scope.spawn(|| run(comm).unwrap());
        }
    });
}

#[test]
fn an_aggregator_talks_to_one_rank_of_each_other_host() {
    for (combine, peers) in [(None, vec![1, 2, 3, 4, 8]), (Some(false), Vec::from_iter(1..12))] {
        let seen = Seen::default();
        let options =
            |_| combine.iter().fold(Options::new(), |it, value| it.hint("combine", value));
        one_aggregator(&seen, options, |_| ());
        assert_eq!(Vec::from_iter(seen.1.lock().unwrap().clone()), peers);
    }
}

#[test]
fn one_window_is_exchanged_while_another_is_written_or_read() {
    let (seen, spy, overlaps) = (Seen::default(), Spy::default(), Arc::new(AtomicUsize::new(0)));
    let (rounds, count) = (seen.clone(), overlaps.clone());
    // The second window's call does not return before one more exchange has begun, which without
    // overlap would be never. Two exchanges carry the plan, and two each round.
    spy.set_rule(move |call| {
        if call.bytes.start == 256 << 10 {
            let goal = if call.operation == Operation::Write { 2 + 2 * 3 } else { 2 + 2 };
            let deadline = Instant::now() + Duration::from_secs(20);
            while rounds.0.load(SeqCst) < goal && Instant::now() < deadline {
                thread::sleep(Duration::from_millis(1));
            }
            count.fetch_add(usize::from(rounds.0.load(SeqCst) >= goal), SeqCst);
        }
        Ok(usize::MAX)
    });
    let restart = |rank| _ = (rank == 0).then(|| seen.0.store(0, SeqCst));
    one_aggregator(&seen, |rank| if rank == 0 { spy.options(0) } else { Options::new() }, restart);
    assert_eq!(overlaps.load(SeqCst), 2);
}
