//! What a `World` promises, on threads, on TCP over loopback, on shared memory and on UCX.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::fd::OwnedFd;
use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use pinc_comm::internal::{Backend, Launch, MeetingPoint};
use pinc_comm::{Error, ErrorKind, Message, Reduce, Result, World};
use rustix::net::{self, AddressFamily, SocketType};

/// Holds a port for rank 0, as `pinc run` does.
struct Port(u16, #[expect(dead_code)] OwnedFd);

impl Port {
    fn reserve() -> Self {
        let socket = net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
        net::sockopt::set_socket_reuseaddr(&socket, true).unwrap();
        net::bind(&socket, &SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
        Self(SocketAddr::try_from(net::getsockname(&socket).unwrap()).unwrap().port(), socket)
    }

    fn launch(&self, rank: usize, size: usize) -> Launch {
        Launch {
            launcher: "test",
            rank,
            size,
            local_rank: None,
            one_host: true,
            meeting_point: Some(MeetingPoint::Address {
                hosts: vec!["127.0.0.1".into()],
                ports: vec![self.0],
            }),
            store: None,
            interface: None,
            backend: Backend::Tcp,
            secret: Some("key".into()),
            identity: String::new(),
            timeout: Duration::from_secs(60),
        }
    }
}

fn in_parallel<T: Send>(count: usize, body: impl Fn(usize) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let body = &body;
        let threads: Vec<_> = (0..count).map(|index| scope.spawn(move || body(index))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Runs `body` on each backend, and gives the ranks' results from each.
fn on_each<T: Send>(size: usize, body: impl Fn(World) -> T + Sync) -> Vec<Vec<T>> {
    let comms = pinc_comm::ThreadComm::job(size).into_iter().map(Some).collect::<Vec<_>>();
    let comms = std::sync::Mutex::new(comms);
    let comm = |rank: usize| comms.lock().unwrap()[rank].take().unwrap();
    let over = |backend| {
        let port = Port::reserve();
        let launch = |rank| Launch { backend, ..port.launch(rank, size) };
        in_parallel(size, |rank| body(World::join(&launch(rank)).unwrap()))
    };
    let threads = in_parallel(size, |rank| body(World::new(comm(rank)).unwrap()));
    // `make test-quick` sets it, and says so.
    let ucx = std::env::var_os("PINC_WITHOUT_UCX").is_none().then_some(Backend::Ucx);
    [threads]
        .into_iter()
        .chain([Backend::Tcp, Backend::Shm].into_iter().chain(ucx).map(over))
        .collect()
}

fn succeeds(size: usize, body: impl Fn(&World) -> Result<()> + Sync) {
    on_each(size, |world| body(&world).unwrap());
}

fn pattern(seed: usize, len: usize) -> Vec<u8> {
    (0..len).map(|index| (index * 31 + index / 251 + seed * 7) as u8).collect()
}

#[track_caller]
fn assert_fails(result: &Result<()>, kind: ErrorKind, words: &[&str]) {
    let error = result.as_ref().unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn collectives_at_every_size() {
    for size in (1..=9).chain([20]) {
        succeeds(size, |world| {
            let rank = world.rank();
            for root in 0..size {
                let mut data = if rank == root { pattern(root, 100) } else { vec![0; 100] };
                world.broadcast(root, &mut data)?;
                assert_eq!(data, pattern(root, 100));
            }
            for (op, expected) in [
                (Reduce::Sum, [size * (size - 1) / 2, size]),
                (Reduce::Min, [0, 1]),
                (Reduce::Max, [size - 1, 1]),
            ] {
                let mut values = [rank, 1];
                world.allreduce(&mut values, op)?;
                assert_eq!(values, expected);
            }
            let all = world.allgather(&[2 * rank, 2 * rank + 1])?;
            assert_eq!(all, Vec::from_iter(0..2 * size));
            assert!(world.allgather::<u8>(&[])?.is_empty());

            let session = world.begin("test");
            for sparseness in [1, 3, 100] {
                let talk = |from: usize, to: usize| (from * from + to).is_multiple_of(sparseness);
                let bytes = |from: usize, to: usize| pattern(from, from + 2 * to);
                let message = |peer| Message { peer, data: bytes(rank, peer).into() };
                let came = session
                    .deliver((0..size).filter(|&to| talk(rank, to)).map(message).collect())?;
                let due = (0..size)
                    .filter(|&from| talk(from, rank))
                    .map(|from| (from, bytes(from, rank)));
                assert!(due.eq(came.iter().map(|it| (it.peer, it.data.to_vec()))));
            }
            let join = |[first, last]: [usize; 2], [next, end]: [usize; 2]| {
                assert_eq!(last + 1, next, "operands come in rank order");
                [first, end]
            };
            assert_eq!(session.allreduce([rank, rank], join)?, [0, size - 1]);
            for len in [0, 40, 41, 5000] {
                let mut bytes = if rank == 0 { pattern(1, len) } else { vec![9; 300] };
                session.broadcast_vec(0, &mut bytes)?;
                assert_eq!(bytes, pattern(1, len));
            }
            world.barrier()
        });
    }
}

#[test]
fn a_ring_of_any_message_size() {
    for size in [1, 2, 3] {
        succeeds(size, |world| {
            let (next, previous) = ((world.rank() + 1) % size, (world.rank() + size - 1) % size);
            for len in [0, 1, 4056, 4057, 65_537, 4 << 20, (9 << 20) + 3] {
                let mut incoming = vec![0; len];
                world.send_receive(1, (next, &pattern(next, len)), (previous, &mut incoming))?;
                assert!(incoming == pattern(world.rank(), len), "{len} bytes");
            }
            Ok(())
        });
    }
}

#[test]
fn small_sends_do_not_wait_and_keep_their_order_per_tag() {
    succeeds(2, |world| {
        let peer = 1 - world.rank();
        (0..3000_u32).try_for_each(|index| world.send(peer, index % 3, &[index]))?;
        for index in (0..3).rev().flat_map(|tag| (tag..3000).step_by(3)) {
            let mut value = [0];
            world.receive(peer, index % 3, &mut value)?;
            assert_eq!(value, [index]);
        }
        Ok(())
    });
}

#[test]
fn what_a_rank_sent_outlives_it() {
    succeeds(3, |world| {
        if world.rank() == 0 {
            return (0..100).try_for_each(|seed| world.send(2, 0, &pattern(seed, 60_000)));
        }
        thread::sleep(Duration::from_millis(50));
        for seed in (0..100).filter(|_| world.rank() == 2) {
            let mut data = vec![0; 60_000];
            world.receive(0, 0, &mut data)?;
            assert!(data == pattern(seed, 60_000));
        }
        Ok(())
    });
}

#[test]
fn a_sender_cannot_run_far_ahead_of_its_receiver() {
    // Besides pinc's own queues, the kernel's buffers may grow to their limits.
    let limit = |name| {
        let sizes = std::fs::read_to_string(format!("/proc/sys/net/ipv4/{name}")).unwrap();
        sizes.split_whitespace().last().unwrap().parse::<usize>().unwrap()
    };
    let most = ((16 << 20) + limit("tcp_rmem") + limit("tcp_wmem")) / 60_000;
    let sent = AtomicUsize::new(0);
    succeeds(2, |world| {
        let mut data = vec![0_u8; 60_000];
        if world.rank() == 0 {
            sent.store(0, SeqCst);
            world.barrier()?;
            return (0..2 * most)
                .try_for_each(|_| world.send(1, 0, &data).map(|()| _ = sent.fetch_add(1, SeqCst)));
        }
        world.barrier()?;
        thread::sleep(Duration::from_millis(if world.backend() == "threads" { 0 } else { 2500 }));
        assert!(world.backend() == "threads" || sent.load(SeqCst) < most, "{}", world.backend());
        (0..2 * most).try_for_each(|_| world.receive(0, 0, &mut data))
    });
}

#[test]
fn split_orders_by_key_and_keeps_groups_apart() {
    succeeds(7, |world| {
        let part = world.split(world.rank() % 2, 10 - world.rank())?;
        let expected: &[usize] = if world.rank() % 2 == 0 { &[6, 4, 2, 0] } else { &[5, 3, 1] };
        assert_eq!(part.allgather(&[world.rank()])?, expected);
        assert_eq!(expected[part.rank()], world.rank());
        let pair = part.split(part.rank() / 2, 0)?;
        assert_eq!(
            pair.allgather(&[world.rank()])?,
            expected.chunks(2).nth(part.rank() / 2).unwrap()
        );
        world.barrier()
    });
}

#[test]
fn threads_work_side_by_side_on_duplicates() {
    succeeds(3, |world| {
        let copies = [world.duplicate()?, world.duplicate()?, world.duplicate()?];
        let work = |index: usize| {
            (0..100).try_for_each(|step| {
                let mut values = vec![index + step; 1 + index * 10_000];
                copies[index].allreduce(&mut values, Reduce::Sum)?;
                assert!(values.iter().all(|&sum| sum == 3 * (index + step)));
                Ok::<_, Error>(())
            })
        };
        in_parallel(3, work).into_iter().collect()
    });
}

#[test]
fn a_rank_that_leaves_early_is_named_by_all() {
    for leaver in [0, 3] {
        let job = |world: World| (world.rank() != leaver).then(|| world.barrier());
        for result in on_each(5, job).iter().flatten().flatten() {
            assert_fails(result, ErrorKind::RankLost, &[&format!("rank {leaver} ")]);
        }
    }
}

#[test]
fn an_abort_releases_the_others_and_spares_other_channels() {
    succeeds(4, |world| {
        let copy = world.duplicate()?;
        let result = copy.broadcast(if world.rank() == 0 { 9 } else { 0 }, &mut [0]);
        let kind = if world.rank() == 0 { ErrorKind::InvalidArgument } else { ErrorKind::RankLost };
        assert_fails(&result, kind, &["no rank 9"]);
        assert_eq!(copy.barrier(), result, "the group stays closed");
        world.barrier()
    });
}

#[test]
fn different_calls_are_named() {
    let job = |world: World| match world.rank() {
        1 => world.allreduce(&mut [0.0], Reduce::Sum),
        _ => world.barrier(),
    };
    for result in on_each(4, job).iter().flatten() {
        assert_fails(result, ErrorKind::Mismatch, &["`barrier`", "`allreduce sum`", "rank 1"]);
    }
    let job = |world: World| match world.rank() {
        0 => world.send(1, 0, &[1, 2, 3_u8]),
        _ => world.receive(0, 0, &mut [0_u8; 2]),
    };
    for results in on_each(2, job) {
        assert_fails(&results[1], ErrorKind::Mismatch, &["expected 2 bytes", "sent 3"]);
    }
}

#[test]
fn a_circle_of_waits_is_found_long_before_the_deadline() {
    let job = |world: World| world.receive((world.rank() + 1) % 3, 7, &mut [0]);
    let comms = pinc_comm::ThreadComm::job(3).into_iter();
    let ranks = comms.map(|comm| thread::spawn(move || job(World::new(comm).unwrap())));
    for rank in Vec::from_iter(ranks) {
        let words = ["wait for each other", "rank 2", "tag 7"];
        assert_fails(&rank.join().unwrap(), ErrorKind::Mismatch, &words);
    }
}

#[test]
fn a_slow_rank_is_waited_for_until_the_deadline() {
    let done = Barrier::new(2);
    let job = |mut world: World| {
        if world.rank() == 1 {
            thread::sleep(Duration::from_millis(1500));
        }
        world.barrier().unwrap();
        world.set_timeout(Duration::from_millis(300));
        let result = if world.rank() == 0 { world.barrier() } else { Ok(()) };
        done.wait();
        result
    };
    for results in on_each(2, job) {
        assert_fails(&results[0], ErrorKind::Timeout, &["in `barrier` for rank 1"]);
    }
}

#[test]
fn threads_report_the_first_failure() {
    let result = World::threads(3, |world| match world.rank() {
        2 => Err(Error::new(ErrorKind::Transport, "the cause")),
        _ => world.barrier(),
    });
    assert_eq!(result.unwrap_err().to_string(), "the cause");
}

#[test]
fn start_up_lists_the_ranks_that_never_came() {
    let port = Port::reserve();
    let results = in_parallel(3, |index| {
        let launch = port.launch([0, 1, 5][index], 6);
        let timeout = if index == 0 { Duration::from_secs(2) } else { launch.timeout };
        World::join(&Launch { timeout, ..launch }).map(drop)
    });
    for result in &results {
        assert_fails(result, ErrorKind::Timeout, &["ranks 2-4 did not come"]);
    }
}

#[test]
fn strangers_are_refused_and_the_job_goes_on() {
    let port = Port::reserve();
    let sizes = in_parallel(2, |rank| {
        if rank == 1 {
            let refused = |launch| World::join(&launch).map(drop);
            let thief = refused(Launch { secret: Some("guess".into()), ..port.launch(1, 2) });
            assert_fails(&thief, ErrorKind::Transport, &["PINC_JOB_TOKEN"]);
            assert_fails(&refused(port.launch(1, 3)), ErrorKind::Transport, &["2 ranks, not 3"]);
            let connect = || TcpStream::connect((Ipv4Addr::LOCALHOST, port.0)).unwrap();
            connect().write_all(&pattern(0, 500)).unwrap();
            let _silent = connect();
            return World::join(&port.launch(1, 2)).unwrap().size();
        }
        World::join(&port.launch(0, 2)).unwrap().size()
    });
    assert_eq!(sizes, [2, 2]);
}

#[test]
fn a_rank_that_is_making_calls_is_not_late() {
    let job = |mut world: World| {
        world.set_timeout(Duration::from_secs(2));
        // Rank 2 hears of it only through rank 1.
        match world.rank() {
            0 => (0..70).for_each(|_| {
                thread::sleep(Duration::from_millis(50));
                world.keep_alive();
            }),
            rank => world.receive::<u8>(rank - 1, 0, &mut [])?,
        }
        if world.rank() < 2 { world.send::<u8>(world.rank() + 1, 0, &[]) } else { Ok(()) }
    };
    on_each(3, job).into_iter().flatten().for_each(Result::unwrap);
}

#[test]
fn a_message_may_be_larger_than_shared_memory() {
    succeeds(2, |world| {
        let (rank, len) = (world.rank(), (65 << 20) + 5);
        let mut data = Vec::from_iter(0..=250_u8).repeat(len / 251 + 1);
        data.truncate(len);
        let sends = (rank == 0).then(|| Message { peer: 1, data: data[..].into() });
        let came = world.begin("test").deliver(Vec::from_iter(sends))?;
        assert!(came.len() == rank && came.iter().all(|it| *it.data == *data));
        Ok(())
    });
}
