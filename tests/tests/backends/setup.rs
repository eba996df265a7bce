//! The backends as a test sets them up: with real libraries, or with the doubles.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use pinc_tests::{Process, bare_job, built, peer, repository, scratch, succeed, words};

/// The variables that give a rank its backend.
#[derive(Clone, Debug)]
pub(crate) struct Setup {
    pub(crate) name: &'static str,
    variables: Vec<(&'static str, String)>,
}

impl Setup {
    pub(crate) fn named(name: &'static str) -> Self {
        Self { name, variables: vec![("PINC_BACKEND", name.into())] }
    }

    pub(crate) fn with(&self, name: &'static str, value: impl AsRef<Path>) -> Self {
        let mut longer = self.clone();
        longer.variables.push((name, value.as_ref().to_str().unwrap().into()));
        longer
    }

    pub(crate) fn newer_ucx() -> Self {
        Self::named("ucx").with("PINC_UCX_LIBRARY", peer("ucc/lib/libucp.so.0"))
    }

    pub(crate) fn ucc() -> Self {
        Self::named("ucc").with("PINC_UCC_LIBRARY", peer("ucc/lib/libucc.so.1"))
    }

    pub(crate) fn nccl(hidden: &str) -> Self {
        let folder = folder("cuda", hidden);
        link(&folder, "libcuda.so.1", "device cuda", hidden, "");
        link(&folder, "libnccl.so.2", "nccl", hidden, "-l:libcuda.so.1");
        Self::named("nccl").with("LD_LIBRARY_PATH", folder)
    }

    /// CANN's old layout, found through `ASCEND_HOME_PATH`.
    pub(crate) fn hccl(hidden: &str) -> Self {
        let home = folder("cann", hidden);
        link(&home.join("lib64"), "libascendcl.so", "device acl", hidden, "");
        link(&home.join("lib64"), "libhccl.so", "hccl", hidden, "-lascendcl");
        Self::named("hccl").with("ASCEND_HOME_PATH", home)
    }

    pub(crate) fn split_hccl() -> Self {
        let folder = folder("split-cann", "");
        link(&folder, "libacl_rt.so", "device acl", "", "");
        link(&folder, "libhccl.so", "hccl", "HcclComm* HcclGet*", "-lacl_rt");
        link(&folder, "libhcomm.so", "hccl", "Hccl[ABRS]*", "-lacl_rt -DHCOMM");
        Self::named("hccl").with("PINC_HCCL_LIBRARY", folder.join("libhccl.so"))
    }

    /// Runs `tasks` of the program `rank`.
    pub(crate) fn run(&self, size: usize, tasks: &str) -> Vec<Process> {
        run(&vec![self.clone(); size], tasks)
    }

    /// The same, with more set on one rank.
    pub(crate) fn run_with(
        &self,
        (odd, other): (usize, Self),
        size: usize,
        tasks: &str,
    ) -> Vec<Process> {
        let mut setups = vec![self.clone(); size];
        setups[odd] = other;
        run(&setups, tasks)
    }
}

fn run(setups: &[Setup], tasks: &str) -> Vec<Process> {
    let messages = scratch();
    let ended = bare_job(setups.len(), |rank| {
        let mut command = Command::new("sh");
        command.args(["-c", r#"ulimit -f "${FILE_SIZE_LIMIT:-unlimited}" && exec "$@""#, "-"]);
        command.arg(built("rank"));
        command.args(words(tasks)).envs(setups[rank].variables.iter().cloned());
        command.env("DOUBLE_FOLDER", messages.parent().unwrap());
        command
    });
    for rank in &ended {
        assert!(
            !rank.errors.contains("VIOLATION") && !rank.errors.contains("panicked"),
            "{ended:#?}"
        );
    }
    ended
}

/// Each test builds doubles of its own.
fn folder(vendor: &str, hidden: &str) -> PathBuf {
    static ROOT: LazyLock<PathBuf> = LazyLock::new(|| {
        let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("doubles");
        let _ = fs::remove_dir_all(&root);
        root
    });
    ROOT.join(std::thread::current().name().unwrap().replace(':', "_"))
        .join(format!("{vendor}{}", hidden.len()))
}

/// Builds a library that lacks the `hidden` functions.
fn link(folder: &Path, name: &str, sources: &str, hidden: &str, flags: &str) {
    fs::create_dir_all(folder).unwrap();
    let hidden: String = words(hidden).iter().map(|name| format!("{name}; ")).collect();
    fs::write(folder.join("names"), format!("{{ local: _none; {hidden}}};")).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.current_dir(folder)
        .args(words("-shared -fPIC -O1 -L. -Wl,--version-script=names,-rpath,$ORIGIN"));
    gcc.args(words(sources).iter().map(|it| repository(&format!("tests/doubles/{it}.c"))));
    succeed(gcc.args(words(flags)).args(["-o", name, &format!("-Wl,-soname,{name}")]));
}
