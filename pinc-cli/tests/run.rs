//! `pinc run`, with shell scripts for ranks.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

fn start(arguments: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_pinc"));
    command.arg("run").args(arguments).stdin(Stdio::piped());
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn script(ranks: &str, script: &str) -> Child {
    start(&["-n", ranks, "--", "sh", "-c", script])
}

/// The status, the sorted lines of output, and the errors. It returns only when every process
/// that inherited the output has ended.
fn outcome(job: Child) -> (Option<i32>, Vec<String>, String) {
    let Output { status, stdout, stderr } = job.wait_with_output().unwrap();
    let mut lines: Vec<_> = String::from_utf8(stdout).unwrap().lines().map(String::from).collect();
    lines.sort();
    (status.code(), lines, String::from_utf8(stderr).unwrap())
}

/// Waits for a line from each of `ranks`, and sends `signal` to the launcher.
fn signal_when_ready(job: &mut Child, ranks: usize, signal: Signal) -> Vec<String> {
    let output = BufReader::with_capacity(1, job.stdout.as_mut().unwrap());
    let lines = output.lines().take(ranks).map(Result::unwrap).collect();
    kill(Pid::from_raw(job.id() as i32), signal).unwrap();
    lines
}

#[test]
fn ranks_get_their_place_and_rank_0_the_input() {
    let mut job =
        script("2", "echo $RANK $LOCAL_RANK $WORLD_SIZE $MASTER_ADDR ${#PINC_JOB_TOKEN} $(cat)");
    job.stdin.take().unwrap().write_all(b"input").unwrap();
    let (status, lines, _) = outcome(job);
    assert_eq!(lines, ["0 0 2 127.0.0.1 32 input", "1 1 2 127.0.0.1 32"]);
    assert_eq!(status, Some(0));
}

#[test]
fn arguments_arrive_as_they_are() {
    let (_, lines, _) = outcome(start(&["-n", "1", "printf", "%s\n", "$HOME; *", "-n"]));
    assert_eq!(lines, ["$HOME; *", "-n"]);
}

#[test]
fn jobs_side_by_side_get_different_ports_and_tokens() {
    let mut jobs =
        [(); 2].map(|()| script("1", "echo $PINC_COMMUX_MASTER_PORT; echo $PINC_JOB_TOKEN; cat"));
    let [a, b] = jobs.each_mut().map(|job| {
        Vec::from_iter(
            BufReader::new(job.stdout.take().unwrap()).lines().take(2).map(Result::unwrap),
        )
    });
    assert!(a[0] != b[0] && a[1] != b[1], "{a:?} {b:?}");
    assert_eq!(jobs.map(|job| outcome(job).0), [Some(0); 2]);
}

#[test]
fn the_first_failure_ends_the_job_and_gives_the_status() {
    let (status, _, errors) =
        outcome(script("3", "[ $RANK = 1 ] && exit 7; trap '' TERM; sleep 600"));
    assert_eq!((status, errors.as_str()), (Some(7), "pinc: rank 1 exited with status 7\n"));
    let (status, _, errors) = outcome(script("2", "[ $RANK = 1 ] && kill -9 $$; exec sleep 600"));
    assert_eq!((status, errors.as_str()), (Some(137), "pinc: rank 1 was killed by SIGKILL\n"));
}

#[test]
fn not_even_a_daemon_is_left_behind() {
    let (status, lines, _) = outcome(script("2", "setsid sleep 600 >/dev/null 2>&1 & echo $!"));
    assert_eq!((status, lines.len()), (Some(0), 2));
    assert!(lines.iter().all(|pid| !std::path::Path::new("/proc").join(pid).exists()));
}

#[test]
fn a_filter_of_the_shells_is_not_part_of_the_job() {
    let line = r#"exec "$0" run -n 2 -- seq 3 > >(sort -u)"#;
    let output = Command::new("bash").args(["-c", line, env!("CARGO_BIN_EXE_pinc")]).output();
    assert_eq!(output.unwrap().stdout, b"1\n2\n3\n");
}

#[test]
fn signals_are_passed_on() {
    let mut job =
        script("2", "trap 'echo got $RANK; exit' USR1; echo; sleep 600 & wait $!; exit 1");
    signal_when_ready(&mut job, 2, Signal::SIGUSR1);
    assert_eq!(outcome(job).1, ["got 0", "got 1"]);

    let mut job = script("2", "echo; exec sleep 600");
    signal_when_ready(&mut job, 2, Signal::SIGTERM);
    assert_eq!(outcome(job).0, Some(128 + 15));
}

#[test]
fn ranks_die_with_the_launcher() {
    let mut job = script("2", "echo; exec sleep 600");
    signal_when_ready(&mut job, 2, Signal::SIGKILL);
    // The output ends when its last holder does.
    assert_eq!(job.stdout.take().unwrap().read(&mut [0]).unwrap(), 0);
    assert_eq!(outcome(job).0, None);
}

#[test]
fn mistakes_are_named() {
    for (arguments, code, words) in [
        (&["-n", "2", "no-such\x1bprogram"][..], 127, r"cannot start no-such\u{1b}program"),
        (&["-n", "0", "true"], 2, "--ranks"),
        (&["-n", "1", "--backend", "pigeon", "true"], 2, "no backend `pigeon`"),
    ] {
        let (status, _, errors) = outcome(start(arguments));
        assert!(status == Some(code) && errors.contains(words), "{status:?} {errors}");
    }
}

#[test]
fn a_signal_to_the_whole_group_arrives_once() {
    // Each signal ends one `wait`, so the shell would count a second.
    let rank = "n=0; trap 'n=$((n + 1))' USR1; echo ready; (trap '' USR1; sleep 1) & \
                until wait; do :; done; echo $n";
    let mut command = Command::new(env!("CARGO_BIN_EXE_pinc"));
    command.args(["run", "-n", "2", "--", "sh", "-c", rank]).process_group(0);
    let mut job = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    signal_when_ready(&mut job, 2, Signal::SIGUSR1);
    kill(Pid::from_raw(-(job.id() as i32)), Signal::SIGUSR1).unwrap();
    assert_eq!(outcome(job).1, ["1", "1"]);
}

#[test]
fn a_command_that_a_rank_starts_works_alone() {
    let doctor = format!("{} doctor {}", env!("CARGO_BIN_EXE_pinc"), env!("CARGO_TARGET_TMPDIR"));
    let (status, lines, _) = outcome(script("2", &format!("[ $RANK = 1 ] || {doctor}; exit")));
    assert!(status == Some(0) && lines.concat().contains("rank 0 of 1"), "{lines:?}");
    let (status, lines, _) = outcome(script("2", &format!("exec timeout 60 {doctor}")));
    assert!(status == Some(0) && lines.concat().contains("rank 0 of 2"), "{lines:?}");
}
