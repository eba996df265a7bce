//! Who gets into a job, and what those who do not can do to it.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use pinc_tests::drill::signal;
use pinc_tests::{BareJob, Process, built, file_of_one_rank, repository, scratch, succeed, words};

use crate::ranks::await_admission;

const TOKEN: &str = "correct horse battery staple";

fn rank(tasks: &[&str]) -> Command {
    let mut command = Command::new(built("rank"));
    command.args(tasks).env("PINC_JOB_TOKEN", TOKEN).env("PINC_BACKEND", "tcp");
    command
}

#[track_caller]
fn assert_refused(child: Child, words: &str) {
    let rank = Process::from(child);
    assert!(rank.errors.contains("refused") && rank.errors.contains(words), "{rank:?}");
}

#[track_caller]
fn assert_succeed(ranks: impl IntoIterator<Item = Child>) {
    ranks
        .into_iter()
        .map(Process::from)
        .for_each(|rank| assert!(rank.status.success(), "{rank:?}"));
}

/// Where a rank of ours listens.
fn doors(child: &Child) -> Vec<SocketAddr> {
    let sockets = succeed(Command::new("ss").args(words("-Hltnp")));
    let own = sockets.lines().filter(|line| line.contains(&format!("pid={},", child.id())));
    own.map(|line| line.split_whitespace().nth(3).unwrap().parse().unwrap()).collect()
}

/// Scans, junk, half a hello, a hello with no proof or a wrong one, and more silent connections
/// than a door holds. Those that stay open are given back.
fn pester(door: SocketAddr) -> Vec<TcpStream> {
    let mut rng = Rng::with_seed(1);
    let mut junk = |len| Vec::from_iter((0..len).map(|_| rng.u8(..)));
    let hello = [&b"pinc\x03"[..], &[1; 91]].concat();
    let forged = [hello.clone(), junk(32)].concat();
    let mut words =
        vec![b"GET / HTTP/1.0\r\n\r\n".into(), junk(50_000), b"pin".into(), hello, forged];
    words.resize(200, Vec::new());
    (0..20).for_each(|_| drop(TcpStream::connect(door).unwrap()));
    let say = |words: Vec<u8>| {
        let mut stream = TcpStream::connect(door).unwrap();
        let _ = stream.write_all(&words);
        stream
    };
    words.into_iter().map(say).collect()
}

#[test]
fn noise_at_every_door_neither_joins_nor_stalls_the_job() {
    let (path, job) = (scratch(), BareJob::new(3));
    let start =
        |it| job.start(it, rank(&[&format!("write={}", path.display())]).env("PINC_TIMEOUT", "20"));
    let early = [0, 1].map(start);
    await_admission(&early[1]);
    let doors = Vec::from_iter(early.iter().flat_map(doors));
    assert_eq!(doors.len(), 3, "the meeting point, and one for each rank");
    let _open = Vec::from_iter(doors.into_iter().map(pester));
    assert_succeed([start(2)].into_iter().chain(early));
    assert!(fs::read(&path).unwrap() == file_of_one_rank());
}

#[test]
fn ranks_of_other_jobs_and_attempts_and_duplicates_are_refused() {
    let slurm = |number: usize, id: &str, attempt: &str| {
        let mut command = rank(&["barrier"]);
        // Without a token, and with these in place of RANK and WORLD_SIZE.
        command.env_remove("PINC_JOB_TOKEN").env("SLURM_PROCID", number.to_string());
        command.envs([("SLURM_STEP_NUM_TASKS", "3"), ("SLURM_STEP_ID", "0"), ("SLURM_JOB_ID", id)]);
        command.env("SLURM_RESTART_COUNT", attempt);
        command
    };
    let job = BareJob::new(3);
    let start = |mut command: Command| job.meet(&mut command);
    let early = [0, 1].map(|number| start(slurm(number, "7", "1")));
    await_admission(&early[1]);
    assert_refused(start(slurm(2, "8", "1")), "another job");
    assert_refused(start(slurm(2, "7", "0")), "another job");
    assert_refused(job.meet(slurm(2, "7", "1").env("PINC_JOB_TOKEN", "guess")), "PINC_JOB_TOKEN");
    assert_refused(start(slurm(1, "7", "1")), "already has a rank 1");
    assert!(Process::from(start(slurm(0, "7", "1"))).errors.contains("rank 0 cannot listen"));
    assert_succeed([start(slurm(2, "7", "1"))].into_iter().chain(early));
}

/// Stands between rank 1 and the meeting point for one call, and gives what each side said.
fn overhear(listener: &TcpListener, door: SocketAddr) -> [Vec<u8>; 2] {
    let (caller, door) = (listener.accept().unwrap().0, TcpStream::connect(door).unwrap());
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        let (mut said, mut part) = (Vec::new(), [0; 512]);
        while let Ok(len @ 1..) = from.read(&mut part) {
            to.write_all(&part[..len]).unwrap();
            said.extend(&part[..len]);
        }
        said
    };
    thread::scope(|scope| {
        let asked = scope.spawn(|| pass(&caller, &door));
        let answered = pass(&door, &caller);
        [asked.join().unwrap(), answered]
    })
}

#[test]
fn the_token_is_neither_sent_nor_logged_and_a_replay_fails() {
    let (job, tap) = (BareJob::new(3), BareJob::new(3));
    let listener = TcpListener::bind(tap.meeting_point).unwrap();
    let start = |job: &BareJob, it| job.start(it, rank(&["barrier"]).env("PINC_LOG", "debug"));
    let first = start(&job, 0);
    await_admission(&first);
    let second = start(&tap, 1);
    let [asked, answered] = overhear(&listener, job.meeting_point);

    let mut replay = TcpStream::connect(job.meeting_point).unwrap();
    let mut answer = Vec::new();
    replay.write_all(&asked).and_then(|()| replay.read_to_end(&mut answer)).unwrap();
    assert!(answer.len() == answered.len() && answer[25..].iter().all(|&byte| byte == 0));

    let mut doctor = Command::new(built("pinc"));
    let mut seen =
        succeed(doctor.arg("doctor").env("PINC_JOB_TOKEN", TOKEN).env("PINC_LOG", "debug"));
    seen += &String::from_utf8_lossy(&[asked, answered].concat());
    for rank in [start(&job, 2), first, second].map(Process::from) {
        assert!(rank.status.success(), "{rank:?}");
        seen += &(rank.output + &rank.errors);
    }
    assert!(TOKEN.split(' ').all(|word| !seen.contains(word)), "{seen}");
}

#[test]
fn other_versions_of_the_protocol_are_told_apart_on_both_sides() {
    let job = BareJob::new(2);
    let first = job.start(0, &mut rank(&["barrier"]));
    await_admission(&first);
    let (mut stream, mut answer) = (TcpStream::connect(job.meeting_point).unwrap(), Vec::new());
    stream.write_all(b"pinc\x04").and_then(|()| stream.read_to_end(&mut answer)).unwrap();
    assert_eq!(answer, b"pinc\x03");
    assert_succeed([job.start(1, &mut rank(&["barrier"])), first]);

    let later = BareJob::new(2);
    let listener = TcpListener::bind(later.meeting_point).unwrap();
    let caller = later.start(1, &mut rank(&[]));
    let mut stream = listener.accept().unwrap().0;
    stream.write_all(b"pinc\x04").unwrap();
    assert_refused(caller, "speaks version 4 of the protocol, this one 3");
}

#[test]
fn a_rank_that_is_slow_in_start_up_keeps_its_place() {
    let job = BareJob::new(3);
    let early = [0, 1].map(|it| job.start(it, &mut rank(&["barrier"])));
    await_admission(&early[1]);
    signal(&early[1], libc::SIGSTOP);
    let last = job.start(2, &mut rank(&["barrier"]));
    thread::sleep(Duration::from_secs(3));
    signal(&early[1], libc::SIGCONT);
    assert_succeed([last].into_iter().chain(early));
}

/// On a host with two networks, and with UCX free to choose.
#[test]
fn a_job_on_one_host_listens_on_loopback_only() {
    const BARE: &str = r#"RANK=0 "$0" sockets barrier & RANK=1 "$0" sockets barrier && wait $!"#;
    for (settings, script) in [
        ("", r#""$1" run -n 2 -- "$0" sockets barrier"#),
        ("WORLD_SIZE=2 MASTER_PORT=29500 MASTER_ADDR=127.0.0.1", BARE),
        ("WORLD_SIZE=2 MASTER_PORT=29500 MASTER_ADDR=localhost HOME=/proc", BARE),
        ("WORLD_SIZE=2 MASTER_PORT=29500 MASTER_ADDR=host0 LOCAL_WORLD_SIZE=2", BARE),
    ] {
        let mut command = Command::new(repository("tests/hosts"));
        command.args(words("1 env -u UCX_NET_DEVICES PINC_BACKEND=ucx PINC_TIMEOUT=60"));
        command
            .args(words(settings))
            .args(["sh", "-c", script])
            .args([built("rank"), built("pinc")]);
        let output = succeed(&mut command);
        let doors = output.lines().filter(|line| line.contains("LISTEN"));
        let doors = Vec::from_iter(doors.map(|line| line.split_whitespace().nth(4).unwrap()));
        let is_loopback =
            |door: &&str| door.parse::<SocketAddr>().is_ok_and(|it| it.ip().is_loopback());
        assert!(doors.len() >= 4 && doors.iter().all(is_loopback), "{settings}: {output}");
    }
}
