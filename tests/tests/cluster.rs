//! What a cluster runs: several hosts, few aggregators, and striped servers.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use pinc_core::comm::{Comm, ThreadComm};
use pinc_core::internal::Raw;
use pinc_core::{File, Options, Result, World};
use pinc_tests::{Operation, Servers, Spy, Tapped, ranks_on, scratch, series};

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

#[test]
fn on_striped_servers_requests_are_large_and_aligned_and_no_lock_changes_hands() {
    for (hints, stripe, count) in
        [(&[][..], MIB, 4), (&[("stripe_size", "3M"), ("stripe_count", "6")], 3 * MIB, 6)]
    {
        let (path, servers) = (scratch(), Servers::new(Duration::from_millis(1)));
        ranks_on(&[0, 0, 0, 1, 1, 1], |world| {
            let options = servers.options(world.rank());
            let options =
                hints.iter().fold(options, |options, (key, value)| options.hint(key, value));
            let (mut file, _) = series(world, &options, &path, 6 * WIDTH)?;
            world.barrier().map(|()| servers.take()).and_then(|_| world.barrier())?;
            interleave(world, &mut file, 16_000, || ())?;
            let file = Raw::from(file);
            assert_eq!((file.facts().stripe_size, file.facts().stripe_count), (stripe, count));
            file.close()
        });
        let (mut writes, conflicts) = servers.take();
        writes.sort_by_key(|bytes| bytes.start);
        let [count, first, inner @ .., last] = &writes[..] else { panic!("{writes:?}") };
        assert_eq!((count.start, conflicts), (4, 0));
        assert!(first.end % stripe == 0 && last.start % stripe == 0 && inner.len() >= 4);
        assert!(inner.iter().all(|it| it.start % stripe == 0 && it.end - it.start >= 16 * MIB));
    }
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
