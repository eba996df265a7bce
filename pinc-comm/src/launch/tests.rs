use super::*;

/// The last setting of a variable counts.
fn launch(settings: &str) -> Result<Launch> {
    let find = |name: &str| {
        let mut pairs = settings.split_whitespace().filter_map(|setting| setting.split_once('='));
        pairs.rfind(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
    };
    Launch::read(&Variables(&find))
}

#[track_caller]
fn assert_finds(settings: &str, start: &str) {
    let found = format!("{:?}", launch(settings).unwrap());
    assert!(found.starts_with(start), "{found}");
}

const JOB: &str = "RANK=1 WORLD_SIZE=4 MASTER_ADDR=node0 MASTER_PORT=29500";

// What real launchers gave to rank 1, or to their one process, less paths and names: PyTorch 2.13,
// Open MPI 5.0, MPICH's Hydra and Slurm 22.05.
const TORCHRUN: &str = include_str!("seen/torchrun.env");
const OPEN_MPI: &str = include_str!("seen/open-mpi.env");
const HYDRA: &str = include_str!("seen/hydra.env");
const SRUN: &str = include_str!("seen/srun.env");
const SRUN_TWO_NODES: &str = include_str!("seen/srun-two-nodes.env");
const SRUN_PMI2: &str = include_str!("seen/srun-pmi2.env");
const SBATCH: &str = include_str!("seen/sbatch.env");
const SALLOC: &str = include_str!("seen/salloc.env");

#[test]
fn no_launcher_means_one_rank() {
    for settings in ["", "RANK= WORLD_SIZE=", "WORLD_SIZE=1", "MASTER_ADDR=node0", SBATCH, SALLOC] {
        assert_eq!(format!("{:?}", launch(settings).unwrap()), "no launcher: rank 0 of 1");
    }
}

#[test]
fn on_one_host_no_launcher_needs_a_setting() {
    for (settings, name) in [
        (TORCHRUN, "torchrun"),
        (OPEN_MPI, "Open MPI"),
        (HYDRA, "Hydra"),
        (SRUN, "srun"),
        (SRUN_PMI2, "srun"),
    ] {
        assert_finds(settings, &format!("{name}: rank 1 of 2 at @pinc-"));
        assert_eq!(launch(settings).unwrap().local_rank, Some(1));
    }
}

#[test]
fn neighbouring_jobs_meet_apart() {
    for (settings, change) in [
        (TORCHRUN, "MASTER_PORT=1"),
        (TORCHRUN, "TORCHELASTIC_RESTART_COUNT=1"),
        (OPEN_MPI, "PMIX_NAMESPACE=other"),
        (SRUN, "SLURM_STEP_ID=77"),
        (SRUN_TWO_NODES, "SLURM_JOB_ID=77"),
    ] {
        let point = |more: &str| launch(&format!("{settings} {more}")).unwrap().meeting_point;
        assert_ne!(point(""), point(change));
    }
}

#[test]
fn the_innermost_launcher_counts() {
    let inner = |settings: &[&str]| launch(&settings.join(" ")).unwrap().launcher;
    assert_eq!(inner(&[SRUN_PMI2, OPEN_MPI]), "Open MPI");
    assert_eq!(inner(&[SBATCH, HYDRA]), "Hydra");
    assert_eq!(inner(&[SRUN, OPEN_MPI, TORCHRUN]), "torchrun");
    assert_eq!(inner(&[SBATCH, JOB, "RANK= PMI_RANK=1 PMI_SIZE=4"]), "PMI");
    assert_eq!(inner(&[SRUN, JOB]), "RANK and WORLD_SIZE");
    assert_eq!(inner(&[SRUN, "WORLD_SIZE=2"]), "srun");
    assert_eq!(inner(&[TORCHRUN, "PINC_RANK=0 PINC_SIZE=1"]), "PINC_RANK and PINC_SIZE");
}

#[test]
fn slurms_variables_may_mislead() {
    let cray = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 PALS_APID=7.0 PALS_RANKID=1 PMI_SIZE=4";
    assert_finds(&format!("{SRUN_TWO_NODES} {cray}"), "srun: rank 1 of 4 at n08:");
    assert_finds(&format!("{SRUN} {SBATCH} ENVIRONMENT=BATCH"), "no launcher");
    assert_finds(&format!("{SBATCH} ENVIRONMENT=BATCH {SRUN}"), "srun: rank 1 of 2");
}

#[test]
fn several_hosts_meet_where_they_are_told_or_at_slurms_first_node() {
    assert_finds(JOB, "RANK and WORLD_SIZE: rank 1 of 4 at node0:29601");
    let point =
        |settings: &[&str]| launch(&settings.join(" ")).unwrap().meeting_point.unwrap().to_string();
    assert_eq!(point(&[JOB, "PINC_COMMUX_MASTER_PORT=7"]), "node0:7");
    assert_eq!(point(&[JOB, "PINC_MEETING_POINT=tcp://[fd00::1]:7"]), "[fd00::1]:7");
    assert_eq!(point(&[JOB, "PINC_MEETING_POINT=file:///a/b"]), "file:///a/b");
    assert_eq!(point(&[JOB, "MASTER_PORT=65500"]).matches(" or 2").count(), 3);
    assert!(point(&[TORCHRUN, JOB]).starts_with("node0:29601 or 2"));
    assert!(point(&[SRUN_TWO_NODES, "MASTER_PORT=1"]).starts_with("n08:102 or 2"));
    let anywhere = "SLURM_DISTRIBUTION=arbitrary SLURM_STEP_NODELIST=n[1-3] MASTER_PORT=1";
    assert!(point(&[SRUN_TWO_NODES, anywhere]).starts_with("one of n1 to n3:102"));
    let derived = point(&[SRUN_TWO_NODES]);
    assert!(derived.starts_with("n08:2") && derived.matches(" or 2").count() == 3, "{derived}");
}

#[test]
fn what_is_wrong_or_missing_is_named() {
    for (settings, change, message) in [
        (JOB, "RANK=", "WORLD_SIZE is set, but RANK is not"),
        (JOB, "WORLD_SIZE=", "RANK is set, but WORLD_SIZE is not"),
        (JOB, "RANK=4", "RANK is 4, but WORLD_SIZE is 4"),
        (JOB, "RANK=-1", "RANK is `-1`, but must be"),
        (JOB, "WORLD_SIZE=0", "WORLD_SIZE is `0`, but must be"),
        (JOB, "MASTER_ADDR=", "MASTER_ADDR is not set"),
        (JOB, "MASTER_PORT=", "MASTER_PORT is not set"),
        (JOB, "MASTER_PORT=70000", "must be a port"),
        (JOB, "PINC_TIMEOUT=nan", "PINC_TIMEOUT is `nan`"),
        (JOB, "PINC_BACKEND=pigeon", "no backend `pigeon`"),
        (JOB, "PINC_MEETING_POINT=file://here", "PINC_MEETING_POINT: `file://here` is not"),
        (JOB, "PINC_SIZE=2", "PINC_SIZE is set, but PINC_RANK is not"),
        (OPEN_MPI, "OMPI_COMM_WORLD_SIZE=8", "file:///PATH on a shared file system"),
        (HYDRA, "PMI_RANK= PMI_SIZE=", "MPI_LOCALNRANKS is set, but PMI_RANK is not"),
        ("", "PALS_RANKID=3", "PALS_RANKID is set, but PMI_SIZE is not"),
        (SRUN_TWO_NODES, "SLURM_STEP_NODELIST=n[1", "SLURM_STEP_NODELIST is malformed"),
    ] {
        let error = launch(&format!("{settings} {change}")).unwrap_err().to_string();
        assert!(error.contains(message), "{change}: {error}");
    }
}
