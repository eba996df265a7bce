//! The `pinc` command.

mod cat;
mod check;
mod copy;
mod diff;
mod doctor;
mod info;
mod input;
mod interrupt;
mod job;
mod number;
mod output;
mod profile;
mod rewrite;
mod run;
mod stream;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use self::output::say;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// The exit status for damage, a difference or a failed test.
const FINDING: u8 = 1;
/// The exit status for a command that could not do its work.
const ERROR: u8 = 2;

/// Parallel NetCDF I/O with no MPI needed
#[derive(Debug, Parser)]
#[command(name = "pinc", version)]
#[command(after_help = "The exit status is 0 if all is well, 1 for a finding, and 2 for an error.")]
enum Command {
    /// Show a file's header, its layout, its values or their statistics
    ///
    /// The header is CDL, as `ncdump -h` prints it. What the options add are comments in it.
    #[command(after_long_help = "Examples:
  pinc info out.nc
  pinc info --stats -v temp,wind out.nc
  pinc info --values -v time out.nc
  pinc info --json out.nc | jq .dimensions.time.length")]
    Info(info::Arguments),

    /// Look for damage in files, and mend a record count
    ///
    /// Gives the byte offset and the cause of each fault in a file's header or length. Harmless
    /// oddities are only notes. The format has no checksums, so values are not read.
    ///
    /// The exit status is 1 if a file is damaged, and 2 if one cannot be checked.
    #[command(after_long_help = "Examples:
  pinc check *.nc
  pinc check --repair cut-off.nc")]
    Check(check::Arguments),

    /// Compare the headers and values of two files
    ///
    /// Items are matched by name; their order, the format and the layout do not count. Two values
    /// agree if |a - b| <= atol + rtol * max(|a|, |b|), or both are NaN. Indices start at 0.
    ///
    /// It prints nothing if the files agree. The exit status is 1 if they differ.
    #[command(after_long_help = "Examples:
  pinc diff old.nc new.nc
  pinc diff --rtol 1e-6 --ignore-attribute history old.nc new.nc
  pinc run -n 8 -- pinc diff -v temp old.nc new.nc")]
    Diff(diff::Arguments),

    /// Copy a file or a part of it, perhaps to another format
    ///
    /// The copy gets its name only when it is complete. A file that exists is kept, unless
    /// --force is given.
    #[command(after_long_help = "Examples:
  pinc copy --format cdf2 in.nc out.nc
  pinc copy -v time,temp --records -1 in.nc last.nc
  pinc copy -v temp --coordinates --slice lat=10:20 --slice level=0 in.nc box.nc
  pinc copy --force --header-room 1M big.nc big.nc")]
    Copy(copy::Arguments),

    /// Join files along the record dimension
    ///
    /// Fixed variables and attributes are those of the first file. Files are refused whose definitions,
    /// units or packing differ. OUT gets its name only when it is complete. A file that exists is kept,
    /// unless --force is given.
    #[command(after_long_help = "Examples:
  pinc cat day-*.nc month.nc
  pinc cat -v time,temp --deflate 1 run1.nc run2.nc all.nc")]
    Cat(cat::Arguments),

    /// Say where a job's time went, and what would help
    ///
    /// It reads the report that a job leaves if PINC_PROFILE names a file.
    #[command(after_long_help = "Examples:
  PINC_PROFILE=run.profile srun ./model && pinc profile run.profile
  pinc profile --trace run.json run.profile")]
    Profile(profile::Arguments),

    /// Start the ranks of a job on this host
    ///
    /// Each rank gets RANK, WORLD_SIZE and a meeting point on loopback; rank 0 also gets standard
    /// input. When a rank fails, the job is ended, and the exit status is that rank's (128 + N if
    /// signal N killed it). Signals are passed on, and no process is left behind.
    Run(run::Arguments),

    /// Show what pinc finds on this machine, and test it
    ///
    /// Lists the launcher, each backend's library or why it is absent, and the settings for a
    /// folder's file system. It then joins the job, runs every backend's checks on the chosen one,
    /// and writes and reads a temporary file. Start it as you would start your program, such as
    /// `PINC_BACKEND=nccl torchrun --nproc-per-node 8 --no-python pinc doctor /scratch`.
    ///
    /// The exit status is 1 if a test fails.
    Doctor(doctor::Arguments),

    /// Print a script that has a shell complete pinc's commands and options
    #[command(after_long_help = "Examples:
  pinc completions bash > ~/.local/share/bash-completion/completions/pinc
  pinc completions fish > ~/.config/fish/completions/pinc.fish")]
    Completions {
        /// The shell
        shell: Shell,
    },
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Info(arguments) => info::run(&arguments),
        Command::Check(arguments) => check::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Copy(arguments) => copy::run(&arguments),
        Command::Cat(arguments) => cat::run(&arguments),
        Command::Profile(arguments) => profile::run(&arguments),
        Command::Run(arguments) => run::run(&arguments).map_err(Into::into),
        Command::Doctor(arguments) => Ok(doctor::run(&arguments)),
        Command::Completions { shell } => complete(shell),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        say(error);
        ERROR
    }))
}

fn complete(shell: Shell) -> Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "pinc", &mut script);
    output::print(&script).map(|()| 0)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use super::*;

    /// They are committed, since a build for another machine cannot run the command.
    #[test]
    fn the_manual_pages_are_those_of_the_help() {
        let (kept, new) =
            (Path::new(env!("CARGO_MANIFEST_DIR")).join("man"), tempfile::tempdir().unwrap());
        clap_mangen::generate_to(Command::command().disable_help_subcommand(true), &new).unwrap();
        for page in fs::read_dir(&new).unwrap().map(std::result::Result::unwrap) {
            let (path, text) = (kept.join(page.file_name()), fs::read(page.path()).unwrap());
            if std::env::var_os("PINC_WRITE_SURFACE").is_some() {
                fs::write(&path, &text).unwrap();
            }
            assert!(
                fs::read(&path).is_ok_and(|it| it == text),
                "{path:?} is stale; run `make api`"
            );
        }
    }
}
