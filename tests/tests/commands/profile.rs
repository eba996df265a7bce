use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use pinc_tests::{built, succeed};
use serde_json::Value as Json;

use crate::Desk;

fn job(desk: &Desk, ranks: usize, fault: &str) -> Command {
    let mut command = Command::new(built("pinc"));
    command.args(["run", "-n", &ranks.to_string(), "--", env!("CARGO_BIN_EXE_planted"), fault]);
    command.current_dir(&desk.0).env("PINC_PROFILE", "run.profile");
    command
}

fn report(desk: &Desk) -> Json {
    serde_json::from_str(&desk.pinc("profile --json run.profile", 0)).unwrap()
}

/// The report, and its words.
fn profile(fault: &str) -> (Json, String) {
    let desk = Desk::new();
    succeed(&mut job(&desk, 3, fault));
    (report(&desk), desk.pinc("profile run.profile", 0))
}

fn largest(times: &Json) -> &str {
    let seconds = |(_, time): &(_, &Json)| time.as_f64().unwrap().to_bits();
    times.as_object().unwrap().iter().max_by_key(seconds).unwrap().0
}

#[test]
fn it_finds_a_slow_rank() {
    let (report, text) = profile("slow-rank");
    assert_eq!(
        (&report["slowest_rank"], largest(&report["foreground"])),
        (&1.into(), "waiting"),
        "{text}"
    );
    assert!(text.contains("for rank 1 on") && text.contains("comes late"), "{text}");
    assert_eq!(report["files"][0]["bytes_written"], 3 * 8 * (4 << 16));
}

#[test]
fn it_finds_a_slow_disk() {
    let (report, text) = profile("slow-disk");
    assert_eq!(largest(&report["foreground"]), "storage", "{text}");
    assert!(text.contains("out.nc: storage takes"), "{text}");
}

#[test]
fn it_finds_an_unbatched_loop() {
    let (_, text) = profile("unbatched");
    assert!(text.contains("412 one-variable calls a step: batch them"), "{text}");
}

#[test]
fn it_tells_the_background_from_the_wait_for_it() {
    let (report, text) = profile("background");
    assert_eq!(
        [largest(&report["foreground"]), largest(&report["background"])],
        ["blocked", "storage"],
        "{text}"
    );
}

#[test]
fn a_job_that_sigterm_ends_leaves_its_report() {
    let desk = Desk::new();
    let mut child =
        job(&desk, 3, "stuck").stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    succeed(Command::new("kill").arg(child.id().to_string()));
    let status = child.wait().unwrap();
    assert!(
        status.code() == Some(128 + libc::SIGTERM) || status.signal() == Some(libc::SIGTERM),
        "{status}"
    );
    let report = report(&desk);
    assert_eq!(
        (&report["terminated"], report["ranks"].as_array().unwrap().len()),
        (&true.into(), 3)
    );
    assert_eq!(report["ranks"][1]["bytes_written"], 3 * (4 << 16));
}

#[test]
fn a_report_is_of_the_last_job_and_has_a_timeline() {
    let desk = Desk::new();
    succeed(&mut job(&desk, 3, "none"));
    succeed(&mut job(&desk, 2, "unbatched"));
    assert_eq!(report(&desk)["size"], 2);
    desk.pinc("profile --trace run.json run.profile", 0);
    let trace: Json = serde_json::from_slice(&desk.read("run.json")).unwrap();
    let spans = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X");
    let total = |key| spans.clone().map(|span| span["args"][key].as_u64().unwrap()).sum::<u64>();
    assert_eq!(total("bytes_written"), 2 * 8 * 412 * 16);
}

#[test]
fn no_other_file_is_taken_for_a_profile() {
    let desk = Desk::new();
    desk.write("run.profile", "precious");
    let done = job(&desk, 2, "none").output().unwrap();
    assert!(
        done.status.success()
            && String::from_utf8_lossy(&done.stderr).contains("another kind of file")
    );
    assert_eq!(desk.read("run.profile"), b"precious");
    desk.refuses("profile run.profile", "not a profile");
}
