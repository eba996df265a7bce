//! The launchers, and what each tells a rank.

use super::node_list::nodes;
use super::{Variables, process};
use crate::text::Escaped;
use crate::{Error, Result};

const MOST_RANKS: usize = 1 << 24;
const MOST_NODES: usize = 1 << 16;
/// Slurm's batch script and interactive shell are steps too, with ids from here on.
const FIRST_SPECIAL_STEP: u32 = 0xffff_fff0;

/// The names of a launcher's variables.
#[derive(Debug, PartialEq)]
pub(super) struct Launcher {
    pub(super) name: &'static str,
    /// Without this variable, the others are someone else's.
    mark: &'static str,
    rank: &'static str,
    pub(super) size: &'static str,
    local_rank: &'static str,
    local_size: &'static str,
    /// What tells a job from its neighbours, alike on all its hosts.
    identity: &'static [&'static str],
}

pub(super) const NONE: Launcher = Launcher {
    name: "no launcher",
    mark: "",
    rank: "",
    size: "",
    local_rank: "",
    local_size: "",
    identity: &[],
};
const OWN: Launcher =
    Launcher { name: "PINC_RANK and PINC_SIZE", rank: "PINC_RANK", size: "PINC_SIZE", ..NONE };
const PLAIN: Launcher = Launcher {
    name: "RANK and WORLD_SIZE",
    rank: "RANK",
    size: "WORLD_SIZE",
    local_rank: "LOCAL_RANK",
    local_size: "LOCAL_WORLD_SIZE",
    ..NONE
};
// The count of restarts is no part of the identity: each host's agent keeps its own.
const TORCHRUN: Launcher = Launcher {
    name: "torchrun",
    mark: "TORCHELASTIC_RUN_ID",
    identity: &["TORCHELASTIC_RUN_ID"],
    ..PLAIN
};
const OPEN_MPI: Launcher = Launcher {
    name: "Open MPI",
    mark: "",
    rank: "OMPI_COMM_WORLD_RANK",
    size: "OMPI_COMM_WORLD_SIZE",
    local_rank: "OMPI_COMM_WORLD_LOCAL_RANK",
    local_size: "OMPI_COMM_WORLD_LOCAL_SIZE",
    identity: &["PMIX_NAMESPACE"],
};
const HYDRA: Launcher = Launcher {
    name: "Hydra",
    mark: "MPI_LOCALNRANKS",
    rank: "PMI_RANK",
    size: "PMI_SIZE",
    local_rank: "MPI_LOCALRANKID",
    local_size: "MPI_LOCALNRANKS",
    identity: &[],
};
const PALS: Launcher = Launcher {
    name: "PALS",
    mark: "PALS_RANKID",
    rank: "PALS_RANKID",
    size: "PMI_SIZE",
    local_rank: "PALS_LOCAL_RANKID",
    local_size: "PALS_LOCAL_SIZE",
    identity: &["PALS_APID"],
};
// A batch script has a SLURM_PROCID and a SLURM_NTASKS too, yet is one process.
const SLURM: Launcher = Launcher {
    name: "srun",
    mark: "SLURM_STEP_NUM_TASKS",
    rank: "SLURM_PROCID",
    size: "SLURM_STEP_NUM_TASKS",
    local_rank: "SLURM_LOCALID",
    local_size: "",
    identity: &["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"],
};

const PMI: Launcher = Launcher { name: "PMI", rank: "PMI_RANK", size: "PMI_SIZE", ..NONE };

/// Launchers nest, and the variables of the outer ones leak in. So the inner ones come first.
const LAUNCHERS: [&Launcher; 8] = [&OWN, &TORCHRUN, &PLAIN, &OPEN_MPI, &HYDRA, &PALS, &SLURM, &PMI];

impl Launcher {
    fn is_present(&self, variables: &Variables<'_>) -> bool {
        let is_set = |name| variables.text(name).is_some();
        // Slurm's plugin for Cray sets those of PALS too.
        let step = || values(variables, &["SLURM_JOB_ID", "SLURM_STEP_ID"]);
        let is_slurms =
            *self == SLURM || *self == PALS && variables.text("PALS_APID") == Some(step());
        if is_slurms && (*self == PALS || is_outside_step(variables)) {
            return false;
        }
        if self.mark.is_empty() {
            is_set(self.rank) || is_set(self.size)
        } else {
            is_set(self.mark)
        }
    }

    /// Whether two of its jobs on one host can be told apart.
    pub(super) fn knows_its_jobs(&self) -> bool {
        *self != OWN && *self != PLAIN
    }

    /// The rank and the size, or else what is missing.
    fn place(&self, variables: &Variables<'_>) -> Result<Result<(usize, usize), String>> {
        let Self { rank: rank_name, size: size_name, .. } = *self;
        let wanted = format!("a number from 1 to {MOST_RANKS}");
        let size = variables.number(size_name, &wanted, |size| (1..=MOST_RANKS).contains(size))?;
        Ok(match (variables.index(rank_name)?, size) {
            (Some(rank), Some(size)) if rank >= size => {
                let message = format!("{rank_name} is {rank}, but {size_name} is {size}");
                return Err(Error::invalid(message));
            }
            (Some(rank), Some(size)) => Ok((rank, size)),
            (Some(_), None) => Err(format!("{rank_name} is set, but {size_name} is not")),
            (None, Some(_)) => Err(format!("{size_name} is set, but {rank_name} is not")),
            (None, None) => Err(format!("{} is set, but {rank_name} is not", self.mark)),
        })
    }
}

/// A rank's place, as one launcher tells it.
#[derive(Debug)]
pub(super) struct Assignment {
    pub(super) launcher: &'static Launcher,
    pub(super) rank: usize,
    pub(super) size: usize,
    pub(super) local_rank: Option<usize>,
    pub(super) one_host: bool,
    pub(super) identity: String,
}

impl Assignment {
    pub(super) fn find(variables: &Variables<'_>) -> Result<Self> {
        let mut incomplete = None;
        for launcher in LAUNCHERS.into_iter().filter(|it| it.is_present(variables)) {
            match launcher.place(variables)? {
                Ok(place) => return Self::new(variables, launcher, place),
                // Job scripts often export WORLD_SIZE, and leave the rank to srun or mpirun.
                Err(_) if *launcher == PLAIN && variables.text(PLAIN.size) == Some("1".into()) => {}
                Err(lack) if *launcher == PLAIN => incomplete = Some(lack),
                Err(lack) => return Err(Error::invalid(lack)),
            }
        }
        incomplete.map_or_else(|| Self::new(variables, &NONE, (0, 1)), |it| Err(Error::invalid(it)))
    }

    fn new(
        variables: &Variables<'_>,
        launcher: &'static Launcher,
        (rank, size): (usize, usize),
    ) -> Result<Self> {
        let one_host = match *launcher {
            SLURM => variables.index("SLURM_STEP_NUM_NODES")? == Some(1),
            _ => variables.index(launcher.local_size)? == Some(size),
        };
        Ok(Self {
            launcher,
            rank,
            size,
            local_rank: variables.index(launcher.local_rank)?,
            one_host: one_host || size == 1,
            identity: values(variables, launcher.identity),
        })
    }

    /// For a job of one rank, a variable which says that this process is one of several.
    pub(super) fn doubt(&self, variables: &Variables<'_>) -> Option<&'static str> {
        let says = |name, least| variables.index(name).is_ok_and(|it| it >= Some(least));
        let mut sizes = [OPEN_MPI.size, PMI.size].into_iter();
        let company =
            sizes.find(|name| says(name, 2)).or(says("PMIX_RANK", 1).then_some("PMIX_RANK"));
        company.filter(|_| self.size == 1 && *self.launcher != OWN)
    }

    /// Whether the assignment is that of a process which has started this one.
    pub(super) fn is_inherited(&self) -> bool {
        let Launcher { rank, size, identity, .. } = *self.launcher;
        // `pinc run` gives each job a port of its own, also within another.
        let names = [&[rank, size, "MASTER_PORT"], identity].concat();
        self.size > 1 && process::has_inherited(&names)
    }

    /// Where torchrun's agent keeps a store for a job on several hosts.
    pub(super) fn store(&self, variables: &Variables<'_>) -> Option<(String, u16)> {
        let is_kept = variables.text("TORCHELASTIC_USE_AGENT_STORE")? == "True";
        let store = (variables.text("MASTER_ADDR")?, variables.text("MASTER_PORT")?.parse().ok()?);
        (*self.launcher == TORCHRUN && is_kept && !self.one_host).then_some(store)
    }

    pub(super) fn is_slurm(&self) -> bool {
        *self.launcher == SLURM
    }

    /// The hosts that rank 0 may be on, as far as the launcher says. Under Slurm's arbitrary
    /// distribution, no rank is told which of the step's nodes it is.
    pub(super) fn first_hosts(&self, variables: &Variables<'_>) -> Result<Vec<String>> {
        let Some(list) = variables.text("SLURM_STEP_NODELIST").filter(|_| self.is_slurm()) else {
            return Ok(Vec::new());
        };
        let in_order = variables.text("SLURM_DISTRIBUTION").is_none_or(|it| it != "arbitrary");
        nodes(&list, if in_order { 1 } else { MOST_NODES }).ok_or_else(|| {
            Error::invalid(format!("SLURM_STEP_NODELIST is malformed: `{}`", Escaped(&list)))
        })
    }

    /// What more tells the job from others on the same host.
    pub(super) fn local_identity(&self, variables: &Variables<'_>) -> String {
        match *self.launcher {
            // Its run id is `none` by default.
            TORCHRUN => values(variables, &["MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"]),
            _ if self.identity.is_empty() => process::starter(self.launcher.rank).to_string(),
            _ => String::new(),
        }
    }
}

fn values(variables: &Variables<'_>, names: &[&str]) -> String {
    names.iter().filter_map(|name| variables.text(name)).collect::<Vec<_>>().join(".")
}

const SHELLS: [&str; 8] = ["sh", "bash", "dash", "zsh", "ksh", "csh", "tcsh", "fish"];

/// Whether Slurm's variables describe a step that this process is no task of.
fn is_outside_step(variables: &Variables<'_>) -> bool {
    let step = variables.text("SLURM_STEP_ID").and_then(|it| it.parse::<i64>().ok());
    let task = variables.text("SLURM_TASK_PID").and_then(|it| it.parse().ok());
    let words = task.map(process::arguments).unwrap_or_default();
    let words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy()));

    // A batch script inherits the variables of the step that has submitted it.
    let on_first_node = variables.text("SLURM_STEP_TASKS_PER_NODE").unwrap_or_default();
    let is_alone_there = ["", "1"].contains(&on_first_node.split([',', '(']).next().unwrap_or(""));
    let is_script = words.iter().take(2).any(|word| word.ends_with("/slurm_script"))
        || variables.text("ENVIRONMENT").is_some_and(|it| it == "BATCH")
            && ["SLURM_GTIDS", "SLURM_NODEID"].map(|it| variables.text(it))
                == ["0"; 2].map(|it| Some(it.into()))
            && !is_alone_there;
    // The other tasks of `srun --pty bash` have no input, and are gone.
    let is_prompt = variables.text("SLURM_PTY_PORT").is_some()
        && words.split_first().is_some_and(|(program, options)| {
            let name = program.rsplit(['/', '-']).next().unwrap_or("");
            SHELLS.contains(&name) && options.iter().all(|it| it.starts_with('-'))
        });
    step.is_some_and(|step| step as u32 >= FIRST_SPECIAL_STEP) || is_script || is_prompt
}
