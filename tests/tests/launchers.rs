//! Jobs under real launchers, on several hosts, and at each kind of meeting point.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

use pinc_tests::{
    Process, built, file_of_one_rank, mpiexec, peer, repository, scratch, succeed, words,
};

fn write(path: &Path) -> String {
    format!("write={}", path.display())
}

#[track_caller]
fn assert_job(output: &str, size: usize, rest: &str, file: &Path) {
    let has = |rank| output.contains(&format!("rank {rank} of {size} on {rest}"));
    assert!((0..size).all(has), "{output}");
    assert!(fs::read(file).unwrap() == file_of_one_rank());
}

/// Two jobs at once, each behind a shell, and with nothing set.
fn starts_jobs(launcher: impl Fn() -> Command + Sync) {
    let job = || {
        let (path, mut command) = (scratch(), launcher());
        command.args(["sh", "-c", r#""$0" "$1" && "$0""#]).arg(built("rank")).arg(write(&path));
        let folder = path.parent().unwrap();
        let output = succeed(command.env("PINC_TIMEOUT", "60").current_dir(folder));
        assert_job(&output, 3, "1 over shm", &path);
    };
    thread::scope(|scope| [(); 2].map(|()| scope.spawn(job)).map(|job| job.join().unwrap()));
}

fn torchrun() -> Command {
    let mut command = Command::new(peer("torch/bin/torchrun"));
    command.args(words("--standalone --local-addr 127.0.0.1 --nproc-per-node 3"));
    command.env("GLOO_SOCKET_IFNAME", "lo");
    command
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_open_mpi_starts_jobs() {
    starts_jobs(|| mpiexec(3));
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_hydra_starts_jobs() {
    starts_jobs(|| {
        let mut command = Command::new(peer("mpich/bin/mpiexec"));
        command.args(words("-iface lo -n 3"));
        command
    });
}

#[test]
#[ignore = "needs PINC_PEERS"]
fn conda_torchrun_starts_jobs_beside_torchs_own_group() {
    starts_jobs(|| {
        let mut command = torchrun();
        command.arg("--no-python");
        command
    });
    let script = repository("tests/python/beside_torch.py");
    let output = succeed(torchrun().arg(script).arg(built("libpinc.so")));
    assert!((0..3).all(|rank| output.contains(&format!("rank {rank} has the sum 60"))), "{output}");
}

/// Writes a file from 4 hosts with 2 ranks each, and gives the MiB that crossed each network.
fn on_four_hosts(settings: &str, backend: &str) -> [u64; 2] {
    let path = scratch();
    let settings = settings.replace("FOLDER", path.parent().unwrap().to_str().unwrap());
    let ranks = r#"RANK=$((2 * HOST)) "$@" & RANK=$((2 * HOST + 1)) "$@" && wait $!"#;
    let mut command = Command::new(repository("tests/hosts"));
    command.args(words("4 env WORLD_SIZE=8 PINC_TIMEOUT=60")).args(words(&settings));
    command.args(["sh", "-c", ranks, "-"]).arg(built("rank")).args(["conform", &write(&path)]);
    let output = succeed(command.env("PINC_BACKEND", backend).env_remove("UCX_NET_DEVICES"));
    assert_job(&output, 8, &format!("4 over {}", backend.replace("auto", "ucx")), &path);
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1, "something is left");
    ["eth0 received ", "eth1 received "].map(|words| {
        let counts =
            output.lines().filter_map(|line| line.split_once(words)?.1.parse::<u64>().ok());
        counts.sum::<u64>() >> 20
    })
}

#[test]
fn four_hosts_write_one_file_over_tcp() {
    for (settings, network) in [
        ("MASTER_ADDR=host0 MASTER_PORT=29500", 0),
        ("PINC_MEETING_POINT=tcp://[fd00::1]:7000", 0),
        ("PINC_MEETING_POINT=file://FOLDER/meet", 0),
        ("MASTER_ADDR=host0 MASTER_PORT=29500 PINC_INTERFACE=eth1", 1),
        ("PINC_MEETING_POINT=file://FOLDER/meet PINC_INTERFACE=eth1", 1),
    ] {
        let crossed = on_four_hosts(settings, "tcp");
        assert!(crossed[network] > 50 && crossed[1 - network] == 0, "{settings}: {crossed:?}");
    }
}

#[test]
fn four_hosts_write_one_file_over_ucx() {
    let crossed = on_four_hosts("MASTER_ADDR=host0 MASTER_PORT=29500 UCX_NET_DEVICES=eth1", "ucx");
    assert!(crossed[1] > 50 && crossed[0] == 0, "{crossed:?}");
}

#[test]
fn four_hosts_share_memory_within_each() {
    let crossed = on_four_hosts("MASTER_ADDR=host0 MASTER_PORT=29500", "shm");
    assert!(crossed[0] > 50 && crossed[1] == 0, "{crossed:?}");
    let crossed = on_four_hosts("MASTER_ADDR=host0 MASTER_PORT=29500 UCX_NET_DEVICES=eth1", "auto");
    assert!(crossed[1] > 50 && crossed[0] == 0, "{crossed:?}");
}

#[test]
fn auto_falls_back_from_a_network_that_drops_packets() {
    // Each host takes the other for a machine that is not there.
    let script = r#"ip neighbour add 10.1.0.$((2 - HOST)) lladdr 02:00:00:00:00:99 dev eth1
        RANK=$HOST WORLD_SIZE=2 MASTER_ADDR=host0 MASTER_PORT=29500 PINC_TIMEOUT=8 "$0""#;
    let mut command = Command::new(repository("tests/hosts"));
    command.args(["2", "sh", "-c", script]).arg(built("rank")).env("UCX_NET_DEVICES", "eth1");
    assert_eq!(succeed(&mut command).matches("on 2 over tcp").count(), 2);
}

#[test]
fn many_processes_need_few_open_files() {
    let (path, mut command) = (scratch(), Command::new("sh"));
    command.args(["-c", r#"ulimit -n 1024 && exec "$@""#, "-"]).arg(built("pinc"));
    command.args(words("run -n 256 --backend tcp --")).arg(built("rank")).arg(write(&path));
    assert_job(&succeed(&mut command), 256, "1 over tcp", &path);
}

fn start(settings: &str) -> Child {
    let mut command = Command::new("env");
    command
        .args(words("PINC_TIMEOUT=60 PINC_BACKEND=tcp"))
        .args(words(settings))
        .arg(built("rank"));
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn end(rank: Child) -> Process {
    rank.wait_with_output().unwrap().into()
}

#[test]
fn a_meeting_file_outlives_no_job_and_replaces_only_its_own_kind() {
    let path = scratch();
    let job = format!("PINC_MEETING_POINT=file://{} PINC_INTERFACE=lo PINC_SIZE=2", path.display());
    let rank = |rank: usize| start(&format!("{job} PINC_RANK={rank}"));

    let mut killed = rank(0);
    while !path.exists() {
        thread::sleep(Duration::from_millis(10));
    }
    assert!(end(rank(0)).errors.contains("another job is meeting there"));
    killed.kill().and_then(|()| killed.wait()).unwrap();

    let early = rank(1);
    thread::sleep(Duration::from_millis(200));
    assert!([end(rank(0)), end(early)].iter().all(|it| it.status.success()));
    assert!(!path.exists());

    fs::write(&path, "results").unwrap();
    assert!(end(rank(0)).errors.contains("the file exists, and is not a meeting point"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "results");
    let lost = end(start(&format!("{job} PINC_RANK=1 PINC_INTERFACE=eth99")));
    assert!(lost.errors.contains("`eth99`, but this host has only lo"), "{lost:?}");
}

#[test]
fn srun_on_several_nodes_passes_over_a_port_that_is_taken() {
    let step = "SLURM_STEP_NUM_TASKS=2 SLURM_STEP_NUM_NODES=2 SLURM_STEP_NODELIST=127.77.0.[5-6]";
    let step = format!("{step} SLURM_JOB_ID={}", std::process::id());
    let alone = end(start(&format!("{step} SLURM_PROCID=0 PINC_TIMEOUT=0.1"))).errors;
    let first = alone.split("did not come to ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(first.starts_with("127.77.0.5:"), "{alone}");

    let stranger = TcpListener::bind(first).unwrap();
    thread::spawn(move || stranger.incoming().for_each(drop));
    let ranks = [1, 0].map(|rank| start(&format!("{step} SLURM_PROCID={rank}"))).map(end);
    assert!(ranks.iter().all(|it| it.status.success()), "{ranks:?}");
}

#[test]
fn the_doctor_reports_and_tests() {
    let (path, pinc) = (scratch(), built("pinc"));
    let folder = path.parent().unwrap();
    let doctor = |launcher: &str, folder: &Path| {
        let mut command = Command::new(&pinc);
        command
            .args(words(&launcher.replace("PINC", pinc.to_str().unwrap())))
            .arg("doctor")
            .arg(folder);
        Process::from(command.env("PINC_HCCL_LIBRARY", "/no/such.so").output().unwrap())
    };
    for (launcher, findings) in [
        ("", ["no launcher", "1 rank on 1 host", "4 MiB written"]),
        (
            "run -n 3 -- PINC",
            ["rank 0 of 3", "3 ranks on 1 host over shm (auto)", "12 MiB written"],
        ),
    ] {
        let report = doctor(launcher, folder);
        let always = ["UCX 1.", "absent: /no/such.so", "all checks passed", "round_size="];
        let has = |words: &&str| report.output.matches(words).count() == 1;
        assert!(report.status.success() && findings.iter().chain(&always).all(has), "{report:?}");
        assert_eq!(fs::read_dir(folder).unwrap().count(), 0);
    }
    let report = doctor("run -n 2 --backend hccl -- PINC", folder);
    assert!(report.status.code() == Some(1) && report.errors.contains("hccl backend cannot start"));
    let report = doctor("", &folder.join("nowhere"));
    assert!(report.status.code() == Some(1) && report.errors.contains("nowhere"), "{report:?}");
}

/// Only root may have more descriptors on their way than it may have open.
#[test]
fn many_ranks_of_a_plain_user_share_memory() {
    let (path, mut command) = (scratch(), Command::new("unshare"));
    command.args(["--user", "sh", "-c", r#"ulimit -n 1024 && exec "$@""#, "-"]).arg(built("pinc"));
    command.args(words("run -n 140 --backend shm --")).arg(built("rank")).arg(write(&path));
    assert_job(&succeed(&mut command), 140, "1 over shm", &path);
}
