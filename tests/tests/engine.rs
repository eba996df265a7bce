//! What the engine asks of storage and of the transport, counted through their seams.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ndarray::{Array2, s};
use pinc_core::comm::{Comm, ThreadComm};
use pinc_core::{Decomposition, File, Options, Result, Selection, World};
use pinc_tests::Operation::{self, Read, SetLength, Sync, Write};
use pinc_tests::{Call, Spy, Tapped, ranks, scratch, series};

/// Where the data of a small header starts.
const DATA: u64 = 4096;

/// What one rank sent, and the most that it sent and received in one exchange.
#[derive(Debug, Default)]
struct Traffic {
    exchanges: AtomicUsize,
    lockstep: AtomicUsize,
    bytes: AtomicUsize,
    largest: AtomicUsize,
}

fn counted(comm: ThreadComm, traffic: Arc<Traffic>) -> impl Comm {
    Tapped::new(comm, move |call, sends, receives| {
        let sent: usize = sends.iter().map(|send| send.data.len()).sum();
        traffic.exchanges.fetch_add(1, Relaxed);
        traffic.lockstep.fetch_add(call.is_lockstep().into(), Relaxed);
        traffic.bytes.fetch_add(sent, Relaxed);
        traffic.largest.fetch_max(sent + receives.iter().map(|it| it.len).sum::<usize>(), Relaxed);
    })
}

#[derive(Debug)]
struct Observed {
    calls: Vec<Call>,
    /// For each rank: exchanges, those in lockstep, bytes sent, and the largest exchange.
    traffic: Vec<[usize; 4]>,
}

impl Observed {
    /// The ranks and the bytes of the reads or writes of data, in file order.
    fn data(&self, operation: Operation) -> Vec<(usize, Range<u64>)> {
        let calls =
            self.calls.iter().filter(|it| it.operation == operation && it.bytes.start >= DATA);
        let mut found: Vec<_> =
            calls.map(|it| (it.rank, it.bytes.start - DATA..it.bytes.end - DATA)).collect();
        found.sort_by_key(|(rank, bytes)| (bytes.start, *rank));
        found
    }

    fn sent(&self) -> usize {
        self.traffic.iter().map(|[_, _, bytes, _]| bytes).sum()
    }
}

/// Watches `body` on a file with `int v(time, x)` that has `records` of `width` values.
fn observe(
    size: usize,
    hints: &[(&str, &str)],
    (records, width): (usize, usize),
    body: impl Fn(&mut File, usize) -> Result<()> + std::marker::Sync,
) -> Observed {
    let (path, spy, calls) = (scratch(), Spy::default(), Mutex::new(Vec::new()));
    let run = |comm| -> Result<[usize; 4]> {
        let traffic = Arc::new(Traffic::default());
        let world = World::new(counted(comm, traffic.clone()))?;
        let options = spy.options(world.rank()).hint("aggregators", size);
        let options = hints.iter().fold(options, |options, (key, value)| options.hint(key, value));
        let (mut file, var) = series(&world, &options, &path, width)?;
        file.put(var, .., &vec![0; records * width])?;
        spy.take();
        world.barrier()?;
        let take = || {
            [&traffic.exchanges, &traffic.lockstep, &traffic.bytes, &traffic.largest]
                .map(|it| it.swap(0, Relaxed))
        };
        take();
        body(&mut file, world.rank())?;
        let traffic = take();
        world.barrier()?;
        calls.lock().unwrap().extend(spy.take());
        world.barrier()?;
        file.close().map(|()| traffic)
    };
    let traffic = std::thread::scope(|scope| {
        let ranks =
            Vec::from_iter(ThreadComm::job(size).into_iter().map(|comm| scope.spawn(|| run(comm))));
        ranks.into_iter().map(|rank| rank.join().unwrap().unwrap()).collect()
    });
    Observed { calls: calls.into_inner().unwrap(), traffic }
}

const K: usize = 1024;
const MIB: u64 = 1 << 20;

#[test]
fn long_disjoint_runs_are_written_by_their_own_ranks() {
    let own = |rank: usize| 32 * K * rank..32 * K * (rank + 1);
    let seen = observe(2, &[], (0, 64 * K), |file, rank| {
        file.put("v", (0..2, own(1 - rank)), &vec![1; 64 * K])
    });
    let run = |index: u64| index * MIB / 8..(index + 1) * MIB / 8;
    assert_eq!(seen.data(Write), [(1, run(0)), (0, run(1)), (1, run(2)), (0, run(3))]);
    assert!(seen.sent() < 3 * K, "only descriptions travel: {seen:?}");
}

#[test]
fn long_runs_that_overlap_go_through_aggregators_whatever_the_hint() {
    let seen = observe(2, &[("strategy", "direct")], (0, 64 * K), |file, rank| {
        let own = [0..32 * K + 1, 32 * K..64 * K][rank].clone();
        file.put("v", (0, own.clone()), &vec![rank as u8; own.len()])?;
        assert_eq!(file.get_vec::<i32>("v", (0, 32 * K - 1..32 * K + 1))?, [0, 1]);
        Ok(())
    });
    let writes = seen.data(Write);
    assert!(writes.is_sorted_by(|(_, a), (_, b)| a.end <= b.start), "{writes:?}");
}

#[test]
fn short_interleaved_runs_become_whole_aligned_windows() {
    let seen = observe(4, &[], (0, 256), |file, rank| {
        file.put("v", (0..8 * K, 64 * rank..64 * (rank + 1)), &vec![1; 512 * K])
    });
    let writes = seen.data(Write);
    assert_eq!(writes.len(), 9);
    assert!(
        writes[1..].iter().all(|(_, bytes)| (bytes.start + DATA).is_multiple_of(MIB)),
        "{writes:?}"
    );
    assert!(seen.data(Read).is_empty());
    assert!(
        seen.traffic.iter().all(|it| it[1] == seen.traffic[0][1] && it[1] > 1),
        "{:?}",
        seen.traffic
    );
}

#[test]
fn tiny_calls_take_the_fewest_steps() {
    let seen = observe(2, &[], (0, 2), |file, rank| file.put("v", (0, rank), &1));
    assert_eq!((seen.data(Write), seen.traffic[1][0]), (vec![(0, 0..8)], 2));
    let seen = observe(2, &[], (0, 2 * K), |file, rank| {
        file.put("v", (0, rank * K..(rank + 1) * K), &[1; K])
    });
    assert_eq!((seen.data(Write), seen.traffic[1][0]), (vec![(0, 0..8192)], 3));
    let seen = observe(2, &[], (1, 2), |file, rank| file.get("v", (0, rank), &mut 0));
    assert_eq!((seen.data(Read), seen.traffic[1][0]), (vec![(0, 0..4), (1, 4..8)], 1));
}

#[test]
fn dense_reads_on_one_host_are_sieved_and_sparse_ones_shared() {
    let read = |ranks: usize| {
        observe(ranks, &[], (1, 128 * K), |file, rank| {
            file.get_vec::<i32>("v", (0, (rank..128 * K).step_by(ranks))).map(drop)
        })
    };
    let seen = read(2);
    assert!(seen.data(Read).len() == 2 && seen.sent() < 2 * K, "{seen:?}");
    let bytes: u64 = read(8).data(Read).iter().map(|(_, bytes)| bytes.end - bytes.start).sum();
    assert_eq!(bytes, MIB / 2, "each byte is read once");
}

#[test]
fn independent_writes_touch_only_their_own_bytes_and_merge() {
    let seen = observe(1, &[], (1, 16), |file, _| {
        file.batch_independent(|batch| {
            [6, 2, 4, 0]
                .into_iter()
                .try_for_each(|start| batch.put("v", (0, start..start + 2), &[1, 2]))?;
            batch.put("v", (0, (10..14).step_by(2)), &[1, 2])
        })
    });
    assert_eq!(seen.data(Write), [(0, 0..32), (0, 40..44), (0, 48..52)]);
    assert!(seen.data(Read).is_empty());
}

#[test]
fn a_strided_collective_write_is_not_one_call_per_value() {
    let seen =
        observe(1, &[], (1, 2000), |file, _| file.put("v", (0, (0..2000).step_by(2)), &[1; 1000]));
    assert_eq!((seen.data(Read).len(), seen.data(Write).len()), (1, 1));
}

#[test]
fn memory_is_bounded_when_all_ranks_overlap_or_one_has_everything() {
    let hints = [("strategy", "two_phase"), ("round_size", "16K")];
    for lengths in [[64 * K; 9], [64 * K, 0, 0, 0, 0, 0, 0, 0, 0]] {
        let seen = observe(9, &hints, (0, 64 * K), |file, rank| {
            file.put("v", (0, 0..lengths[rank]), &vec![1; lengths[rank]])?;
            file.get_vec::<i32>("v", (0, 0..lengths[rank])).map(drop)
        });
        assert!(
            seen.traffic.iter().all(|[.., largest]| *largest <= 4 * 16 * K),
            "{:?}",
            seen.traffic
        );
    }
}

#[test]
fn a_decomposition_is_described_once_for_a_whole_batch() {
    let cells = |rank| Decomposition::from_indices(&[20 * K], (rank..20 * K).step_by(2)).unwrap();
    let sent = |shared: bool| {
        let seen = observe(2, &[], (0, 20 * K), |file, rank| {
            let (own, data) = (cells(rank), vec![1; 10 * K]);
            let selection =
                |step| -> Selection { if shared { own.at(step) } else { cells(rank).at(step) } };
            file.batch(|batch| (0..16).try_for_each(|step| batch.put("v", selection(step), &data)))
        });
        seen.sent() - 16 * 10 * K * 4
    };
    let (shared, apart) = (sent(true), sent(false));
    assert!(shared < 50 * K && apart > 300 * K, "{shared} and {apart} bytes besides the data");
}

#[test]
fn data_comes_before_the_length_and_the_length_before_the_count() {
    let order = |seen: Observed| {
        let changes =
            seen.calls.iter().filter(|it| !matches!(it.operation, Operation::Length | Read));
        Vec::from_iter(changes.map(|it| (it.operation, it.bytes.start)))
    };
    let (data, length, count) = ((Write, DATA), (SetLength, DATA + 8), (Write, 4));
    let seen = observe(1, &[], (0, 2), |file, _| file.put("v", (1, 0), &1));
    assert_eq!(order(seen), [(Write, DATA + 8), (SetLength, DATA + 16), count]);
    let seen = observe(1, &[("publish", "sync")], (0, 2), |file, _| {
        file.put("v", (0, 0), &1)?;
        file.sync()
    });
    assert_eq!(
        order(seen),
        [data, length, (Sync, 0), count, (Sync, 0), (pinc_tests::Operation::SyncName, 0)]
    );
}

#[test]
fn fill_is_spread_and_spares_what_is_written() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(4, |world| {
        let options = spy.options(world.rank()).fill(true).hint("aggregators", 4);
        let (mut file, var) = series(world, &options, &path, 256 * K)?;
        file.put(var, (4 + world.rank(), ..), &vec![1; 256 * K])?;
        file.close()
    });
    let writes = Observed { calls: spy.take(), traffic: Vec::new() }.data(Write);
    assert_eq!(writes.iter().map(|(_, bytes)| bytes.end - bytes.start).sum::<u64>(), 8 * MIB);
    assert!(writes.iter().any(|(rank, bytes)| *rank > 0 && bytes.end <= 4 * MIB), "{writes:?}");
}

#[test]
fn spare_threads_give_the_same_values() {
    let (path, data) = (scratch(), Vec::from_iter((0..3 << 20).map(f64::from)));
    for strategy in ["direct", "two_phase"] {
        ranks(2, |world| {
            let options = Options::new().hint("threads", 3).hint("strategy", strategy);
            let options =
                options.hint("round_size", if strategy == "direct" { "64K" } else { "8M" });
            let (mut file, var) = series(world, &options, &path, data.len())?;
            file.put(var, (1 - world.rank(), ..), &data)?;
            assert!(file.get_vec::<f64>(var, (world.rank(), ..))? == data);
            file.close()
        });
    }
}

#[test]
fn a_reader_follows_a_writer_by_sync() {
    let path = scratch();
    ranks(2, |world| {
        let (mut writer, var) = series(world, &Options::new().hint("publish", "sync"), &path, 1)?;
        let mut reader = pinc_core::open(world, &path)?;
        writer.put(var, (world.rank(), 0), &7)?;
        reader.sync()?;
        assert_eq!(reader.record_count(), 0);
        writer.sync()?;
        reader.sync()?;
        assert_eq!(reader.get_vec::<i32>("v", ..)?, [7, 7]);
        writer.close()
    });
}

#[test]
fn ndarray_views_of_any_strides() {
    let path = scratch();
    ranks(1, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 3)?;
        let array = Array2::from_shape_fn((5, 4), |(y, x)| (10 * y + x) as f32);
        let view = array.slice(s![1..4;-1, ..;2]).reversed_axes();
        file.put(var, .., view)?;
        assert_eq!(file.get_array::<f32>(var, ..)?, view.into_dyn());
        assert_eq!(file.get_array::<i32>(var, (1, ..))?, ndarray::arr1(&[32, 22, 12]).into_dyn());
        let mut back = Array2::<f32>::zeros((5, 4));
        file.get(var, .., back.slice_mut(s![1..4;-1, ..;2]).reversed_axes())?;
        assert_eq!((back.row(2).to_vec(), back.sum()), (vec![20.0, 0.0, 22.0, 0.0], view.sum()));
        file.put(var, (0..0, ..), &Array2::<f32>::zeros((0, 3)))?;
        file.close()
    });
}

#[test]
fn reads_see_the_writes_that_came_before_them() {
    let path = scratch();
    ranks(2, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 2)?;
        file.put(var, (0, ..), &[0, 0])?;
        if world.rank() == 0 {
            std::thread::sleep(std::time::Duration::from_millis(20));
            file.put_independent(var, (0, ..), &[1, 2])?;
        }
        assert_eq!(file.get_vec::<i32>(var, (0, ..))?, [1, 2]);

        // When this read is queued, its value lies past the end of the file.
        file.put_independent(var, (1, 0), &3)?;
        let mut value = 0;
        file.batch(|batch| batch.put(var, (1, 1), &4).and(batch.get(var, (1, 1), &mut value)))?;
        assert_eq!(value, 4);
        file.close()
    });
}

#[test]
fn a_streaming_count_is_settled_before_anything_is_appended() {
    let path = scratch();
    ranks(1, |world| {
        series(world, &Options::new(), &path, 1)?.0.close()?;
        let mut bytes = std::fs::read(&path)?;
        bytes[4..12].fill(0xff);
        std::fs::write(&path, [&bytes[..], &[0; 8]].concat())?;
        let mut file = Options::new().hint("publish", "sync").append(world, &path)?;
        file.put("v", (2, 0), &1)?;
        assert_eq!(pinc_core::open(world, &path)?.record_count(), 2);
        file.close()
    });
}

/// Large enough to be transposed band by band, with bands and tiles that are cut short.
#[test]
fn memory_with_its_axes_in_any_order() {
    fn check<T: pinc_core::Value + PartialEq + Default>(
        value: impl Fn(usize) -> T + std::marker::Sync,
    ) {
        let (path, shape) = (scratch(), [37, 19, 2 * 271]);
        let whole =
            ndarray::Array3::from_shape_fn(shape, |(z, y, x)| value((z * 19 + y) * 542 + x));
        ranks(2, |world| {
            let mut schema = Options::new().hint("round_size", "40K").create(world, &path)?;
            let dims = ["z", "y", "x"].into_iter().zip(shape);
            let dims = dims
                .map(|(name, len)| schema.add_dimension(name, len))
                .collect::<Result<Vec<_>, _>>()?;
            let var = schema.add_variable::<T>("v", &dims)?;
            let (mut file, own) = (schema.finish()?, 271 * world.rank()..271 * (world.rank() + 1));
            let part = whole.slice(s![.., .., own.clone()]);
            for (order, step) in [([2, 1, 0], 1), ([0, 2, 1], -1), ([1, 2, 0], 2), ([2, 0, 1], 1)] {
                let mut lens = order.map(|axis| part.shape()[axis]);
                lens[2] *= isize::unsigned_abs(step);
                let mut memory = ndarray::Array3::<T>::default(lens);
                let back = [0, 1, 2].map(|axis| order.iter().position(|&it| it == axis).unwrap());
                let mut view = memory.slice_mut(s![.., .., ..;step]).permuted_axes(back);
                view.assign(&part);
                file.put(var, (.., .., own.clone()), view.view())?;
                assert!(file.get_array::<T>(var, ..)? == whole.view().into_dyn());
                view.fill(T::default());
                file.get(var, (.., .., own.clone()), view.view_mut())?;
                assert!(view == part);
            }
            file.close()
        });
    }
    check(|at| (at % 251) as u8);
    check(|at| (at % 32_749) as i16);
    check(|at| at as f32);
    check(|at| at as f64);
}
