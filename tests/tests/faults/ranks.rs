//! Ranks that die, freeze, stray or are cut off, as real processes with no launcher.

use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{fs, thread};

use pinc_tests::drill::{Drill, Fault, Moment, Outcome, Wire, signal};
use pinc_tests::{BareJob, Process, STEPS, Story, built, repository, scratch, succeed, words};

const BACKENDS: [&str; 3] = ["tcp", "shm", "ucx"];

fn side_by_side<T: Send, R: Send>(
    cases: impl IntoIterator<Item = T>,
    run: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let runs = Vec::from_iter(cases.into_iter().map(|case| scope.spawn(|| run(case))));
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    })
}

/// On each backend, with rank 0 as the victim and with another.
fn drill(fault: Fault, story: Story, step: &str, moment: Moment) -> Vec<Outcome> {
    let step = STEPS.iter().position(|&name| name == step).unwrap();
    side_by_side(Wire::BACKENDS.into_iter().flat_map(|it| [(it, 0), (it, 2)]), |(wire, victim)| {
        let drill =
            Drill { wire, ranks: 4, story, strategy: "two_phase", victim, fault, step, moment };
        let outcome = drill.run().unwrap_or_else(|finding| panic!("{drill:?}: {finding}"));
        assert!(outcome.struck, "{drill:?}");
        outcome
    })
}

#[test]
fn a_rank_is_killed_before_each_kind_of_call() {
    for step in ["open", "define", "a", "sync", "close"] {
        drill(Fault::Kill, Story::Extend, step, Moment::Start);
    }
}

#[test]
fn a_rank_that_leaves_after_a_death_in_another_group_names_it() {
    let (ended, _) = pinc_tests::own_processes(3, |world, _| {
        let first = world.split(usize::from(world.rank() > 0), 0)?;
        let second = world.split(usize::from(world.rank() > 1), 0)?;
        match world.rank() {
            0 => Ok(second.barrier()?),
            1 => Ok(first.barrier()?),
            // SAFETY: `raise` takes no pointers.
            _ => std::process::exit(unsafe { libc::raise(libc::SIGKILL) }),
        }
    });
    assert!(ended[0].errors.contains("rank 2 died"), "{ended:?}");
}

/// An aggregator's first write is in the middle of the exchange.
#[test]
fn a_rank_is_killed_within_each_kind_of_call() {
    for step in ["open", "define", "a", "sync", "close"] {
        let outcomes = drill(Fault::Kill, Story::Extend, step, Moment::Storage(0));
        assert!(outcomes.iter().all(|outcome| outcome.delay.is_some()));
    }
    drill(Fault::Kill, Story::Checkpoint, "close", Moment::Storage(1));
}

#[test]
fn a_frozen_rank_is_named_at_the_deadline() {
    let outcomes = drill(Fault::Freeze, Story::Append, "a", Moment::Storage(0));
    assert!(outcomes.iter().all(|outcome| outcome.delay > Some(Duration::from_secs(3))));
}

#[test]
fn a_slow_rank_is_not_taken_for_dead() {
    drill(Fault::Pause, Story::Append, "a", Moment::Storage(0));
}

#[test]
fn a_rank_that_exits_returns_or_panics_releases_the_others() {
    for fault in [Fault::Exit, Fault::Return, Fault::Panic] {
        drill(fault, Story::Publish, "b", Moment::Start);
    }
}

#[test]
fn a_rank_in_another_call_is_named() {
    drill(Fault::Stray, Story::Append, "open", Moment::Start);
    drill(Fault::Stray, Story::Append, "b", Moment::Start);
}

#[test]
fn signals_change_nothing() {
    drill(Fault::Signals, Story::Extend, "open", Moment::Start);
}

fn soak(wires: &str, jobs: &str) {
    let output = succeed(Command::new(built("drill")).args(["soak", wires, jobs]));
    assert!(output.contains(&format!("{jobs} jobs: 0 hangs")));
}

#[test]
fn a_short_soak() {
    soak("tcp,shm,ucx,threads", "80");
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_a_short_soak_over_mpi() {
    soak("openmpi,mpich", "24");
}

fn rank(backend: &str, tasks: &[&str]) -> Command {
    let mut command = Command::new(built("rank"));
    command.args(tasks).env("PINC_BACKEND", backend);
    command
}

/// A rank has a second thread once it has been let in, and links to its parent at once.
pub(crate) fn await_admission(child: &Child) {
    let started = Instant::now();
    while fs::read_dir(format!("/proc/{}/task", child.id())).unwrap().count() < 2 {
        assert!(started.elapsed() < Duration::from_secs(60));
        thread::sleep(Duration::from_millis(5));
    }
    thread::sleep(Duration::from_millis(300));
}

/// Twelve ranks have come, so the tree has two levels. One more comes after the death.
#[test]
fn a_rank_is_killed_in_start_up() {
    for (backend, victim) in [("tcp", 0), ("ucx", 0), ("tcp", 1), ("shm", 5), ("ucx", 11)] {
        let job = BareJob::new(13);
        let start = |number| job.start(number, &mut rank(backend, &[]));
        let mut ranks = Vec::from_iter((0..12).map(start));
        side_by_side(&ranks, await_admission);
        signal(&ranks[victim], libc::SIGKILL);
        let killed = Instant::now();
        ranks.remove(victim).wait().unwrap();
        ranks.extend((victim > 0).then(|| start(12)));
        for rank in ranks.into_iter().map(Process::from) {
            assert!(rank.errors.contains(&format!("rank {victim} died")), "{rank:?}");
        }
        assert!(killed.elapsed() < Duration::from_secs(5));
    }
}

/// As a batch system does, to let another job run.
#[test]
fn a_job_that_is_suspended_for_longer_than_its_deadline_goes_on() {
    side_by_side(BACKENDS, |backend| {
        let job = BareJob::new(2);
        let tasks = [&["barrier", "mark", "barrier"][..], &["barrier", "stop", "barrier"]];
        let mut ranks =
            [0, 1].map(|it| job.start(it, rank(backend, tasks[it]).env("PINC_TIMEOUT", "4")));
        let output = std::io::BufReader::new(ranks[0].stdout.as_mut().unwrap());
        assert!(std::io::BufRead::lines(output).any(|line| line.unwrap() == "mark"));
        thread::sleep(Duration::from_millis(300));
        signal(&ranks[0], libc::SIGSTOP);
        thread::sleep(Duration::from_secs(5));
        for rank in &ranks {
            signal(rank, libc::SIGCONT);
            thread::sleep(Duration::from_millis(300));
        }
        ranks.map(Process::from).iter().for_each(|rank| assert!(rank.status.success(), "{rank:?}"));
    });
}

/// Once all are at work, the last of the `hosts` drops every packet that comes. Gives a check that
/// a host has printed a line with some words.
fn cut_link(hosts: usize, backend: &str) -> impl Fn(&str, &[&str]) {
    const HOST: &str = r#"if [ $((HOST + 1)) = $WORLD_SIZE ]; then
            until [ -s "$1" ]; do sleep 0.1; done; sleep 0.3
            nft 'table inet cut { chain every { type filter hook input priority 0; policy drop; }; }'
        fi &
        RANK=$HOST "$0" churn="$1" 2>&1 | sed "s/^/host$HOST: /""#;
    let (path, mut command) = (scratch(), Command::new(repository("tests/hosts")));
    command.arg(hosts.to_string()).env("WORLD_SIZE", hosts.to_string());
    command.args(words("env MASTER_ADDR=host0 MASTER_PORT=29500 PINC_TIMEOUT=4"));
    command.args(["UCX_NET_DEVICES=eth0", "timeout", "60", "sh", "-c", HOST]);
    let output = succeed(command.arg(built("rank")).arg(&*path).env("PINC_BACKEND", backend));
    move |host, words| {
        let mut lines = output.lines().filter(|line| line.starts_with(host));
        assert!(lines.any(|line| words.iter().all(|it| line.contains(it))), "{output}");
    }
}

#[test]
fn a_cut_link_is_logged_and_then_ends_at_the_deadline() {
    side_by_side(["tcp", "ucx"], |backend| {
        let said = cut_link(3, backend);
        said("host", &["pinc[", "waited 2.", "`write`", "is frozen, cut off"]);
        for host in ["host0", "host1", "host2"] {
            said(host, &["waited 4.", "`write`", "rank 2 is frozen, cut off", "(Timeout)"]);
        }
    });
}

/// Neither of two hosts can tell which is cut off, but the one that still hears the other's last
/// words must not blame itself.
#[test]
fn a_rank_keeps_its_own_view_of_a_peer_that_does_not_hear_it() {
    side_by_side(["tcp", "ucx"], |backend| {
        let said = cut_link(2, backend);
        said("host0", &["rank 0 waited 4.", "rank 1 is frozen, cut off", "(Timeout)"]);
        said("host1", &["rank 1 waited 4.", "(Timeout)"]);
    });
}

/// `PINC_RANKS=1024` prints the figures of docs/reliability.md.
#[test]
fn word_of_a_death_costs_a_few_messages_for_each_rank() {
    let size = std::env::var("PINC_RANKS").map_or(48, |it| it.parse().unwrap());
    for backend in ["tcp", "shm"] {
        let (path, lose) = (scratch(), format!("lose={}", size / 3));
        let tasks = [&format!("write={}", path.display()), &*lose];
        let mut ended = pinc_tests::bare_job(size, |_| {
            let mut command = rank(backend, &tasks);
            command.env("PINC_LOG", "debug").env("PINC_TIMEOUT", "500");
            command
        });
        ended.remove(size / 3);
        assert!(ended.iter().all(|rank| rank.status.success()), "{ended:#?}");
        assert!(fs::read(&*path).unwrap() == pinc_tests::file_of_one_rank());
        let count = |rank: &Process, kind: &str| -> usize {
            let before = rank.errors.rsplit_once(kind).unwrap().0;
            before.rsplit(' ').next().unwrap().parse().unwrap()
        };
        let [waits, failures, leaving] = [" about waits", " about failures", " to leave"]
            .map(|kind| ended.iter().map(|rank| count(rank, kind)).sum::<usize>());
        println!(
            "{backend}, {size} ranks: {waits} about waits, {failures} about the failure, {leaving} to leave"
        );
        // Each rank tells 2 neighbours in the tree, on average, and those of its 15 partners that ask.
        assert!((size / 2..=17 * size).contains(&failures), "{failures}");
    }
}

/// On UCX, a rank that is stopped within a send holds up all that others send to the same rank.
#[test]
fn a_rank_that_is_frozen_at_any_moment_is_the_one_that_is_named() {
    side_by_side(["shm", "ucx", "ucx", "ucx"].repeat(4), |backend| {
        let job = BareJob::new(4);
        let tasks = ["barrier", "mark", "chat"];
        let start = |it| job.start(it, rank(backend, &tasks).env("PINC_TIMEOUT", "8"));
        let mut ranks = Vec::from_iter((0..4).map(start));
        let mut victim = ranks.remove(2);
        let output = std::io::BufReader::new(victim.stdout.as_mut().unwrap());
        let has_joined = std::io::BufRead::lines(output).any(|line| line.unwrap() == "mark");
        assert!(has_joined, "{:?}", Process::from(victim));
        thread::sleep(Duration::from_millis(100));
        signal(&victim, libc::SIGSTOP);
        let ended = Vec::from_iter(ranks.into_iter().map(Process::from));
        victim.kill().and_then(|()| victim.wait()).unwrap();
        for rank in &ended {
            let error = rank.errors.lines().last().unwrap();
            assert!(error.contains("rank 2 is frozen"), "{ended:#?}");
        }
    });
}

/// Shared memory reaches only some of the ranks that die or leave.
#[test]
fn a_death_on_another_host_is_named_by_ranks_that_share_memory() {
    side_by_side([("shm", 0), ("shm", 3), ("shm", 5), ("auto", 5)], |(backend, victim)| {
        let ranks = r#"exec 2>&1; for it in 0 1; do
            (RANK=$((2 * HOST + it)) "$@"; echo "status $?") &
        done; wait"#;
        let mut command = Command::new(repository("tests/hosts"));
        command
            .args(words("3 env WORLD_SIZE=6 MASTER_ADDR=host0 MASTER_PORT=29500 PINC_TIMEOUT=60"));
        command.args(["UCX_NET_DEVICES=eth0", "sh", "-c", ranks, "-"]).arg(built("rank"));
        let output = succeed(command.arg(format!("lose={victim}")).env("PINC_BACKEND", backend));
        assert_eq!(output.matches("status 0").count(), 5, "{output}");
        assert!(!output.contains("panicked"), "{output}");
    });
}
