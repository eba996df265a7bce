//! Start-up in containers, and with no token.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use pinc_tests::{Process, built, repository, scratch, words};

/// Runs a rank on each of two hosts, after the shell's `prelude`, with a home below `folder`.
fn pods(folder: &Path, prelude: &str) -> Process {
    let mut command = Command::new(repository("tests/hosts"));
    command.args(words("2 env -u PINC_JOB_TOKEN WORLD_SIZE=2 MASTER_ADDR=host0 MASTER_PORT=29500"));
    command.args(["sh", "-c", &format!("export RANK=$HOST; {prelude}\nexec \"$0\"")]);
    command.arg(built("rank")).env("HOME", folder).current_dir(folder);
    command.env("PINC_BACKEND", "tcp").env("PINC_TIMEOUT", "60").output().unwrap().into()
}

#[track_caller]
fn assert_meet(prelude: &str) {
    let job = pods(scratch().parent().unwrap(), prelude);
    assert!(job.status.success() && job.output.matches(" of 2 on ").count() == 2, "{job:?}");
}

#[test]
fn the_leader_may_be_localhost_or_have_no_name_yet() {
    assert_meet("[ $HOST = 1 ] || MASTER_ADDR=localhost");
    assert_meet("MASTER_ADDR=late; (sleep 1; echo 10.0.0.1 late >> /etc/hosts) &");
}

#[test]
fn the_port_may_be_too_high() {
    assert_meet("MASTER_PORT=65535");
}

#[test]
fn a_port_is_passed_over_unless_a_job_just_like_this_one_has_it() {
    let first = |setting| {
        format!(
            "[ $HOST = 1 ] || {setting} PINC_TIMEOUT=3 \"$0\" &
            [ $HOST = 1 ] || until ss -Hltn | grep -q :29601; do sleep 0.1; done"
        )
    };
    assert_meet(&first("TORCHELASTIC_RUN_ID=other"));
    let twins = pods(scratch().parent().unwrap(), &format!("{}; [ $HOST = 0 ] || exit", first("")));
    assert!(twins.errors.contains("a job just like this one is meeting there"), "{twins:?}");
}

#[test]
fn ranks_of_one_host_need_no_file_to_meet() {
    let step = "SLURM_JOB_ID=4 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=1";
    assert_meet(&format!(
        "[ $HOST = 0 ] || exit 0; unset RANK WORLD_SIZE; export {step} TMPDIR=/none HOME=/none
        SLURM_PROCID=1 unshare --uts sh -c 'hostname other && exec \"$0\"' \"$0\" &
        SLURM_PROCID=0 \"$0\" && wait $!; exit"
    ));
}

#[test]
fn a_job_with_no_token_is_guarded_by_a_key_in_the_home() {
    let path = scratch();
    let home = path.parent().unwrap();
    assert!(pods(home, "").status.success());
    let key = home.join(".pinc/job-key");
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(home.join(".pinc")).unwrap().count(), 1);

    let apart = pods(home, "[ $HOST = 0 ] && PINC_TIMEOUT=2 || { mkdir other; HOME=$PWD/other; }");
    assert!(apart.errors.contains("rank 0 has another secret"), "{apart:?}");
    assert!(apart.errors.contains("rank 1 did not come"), "{apart:?}");
    assert!(!apart.errors.contains(fs::read_to_string(&key).unwrap().trim()));

    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();
    assert_eq!(pods(home, "").errors.matches("chmod 600").count(), 2);
    assert_eq!(pods(home, "HOME=/proc").errors.matches("needs a secret").count(), 2);
    assert!(pods(home, "export HOME=/proc PINC_JOB_TOKEN=shared").status.success());
}

/// As with torch 2.5's c10d rendezvous, `MASTER_ADDR` names the store's host, which is rank 1's.
#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_rank_0_is_found_through_torchs_store() {
    let store = "import os, time, torch.distributed as d
store = d.TCPStore('host1', 29500, is_master=True); open('ready', 'w'); time.sleep(60)";
    assert_meet(&format!(
        "export MASTER_ADDR=host1 TORCHELASTIC_RUN_ID=none TORCHELASTIC_USE_AGENT_STORE=True
        [ $HOST = 0 ] || {} -c \"{store}\" > /dev/null 2>&1 &
        until [ -e ready ]; do sleep 0.1; done",
        pinc_tests::peer("torch/bin/python").display()
    ));
}
