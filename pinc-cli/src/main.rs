//! The `pinc` command.

mod doctor;
mod run;

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

use clap::Parser;
use pinc_comm::internal::Escaped;

/// Parallel NetCDF I/O with no MPI needed
#[derive(Debug, Parser)]
#[command(name = "pinc", version)]
enum Command {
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
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Run(arguments) => run::run(&arguments),
        Command::Doctor(arguments) => Ok(doctor::run(&arguments)),
    };
    ExitCode::from(result.unwrap_or_else(|error| {
        say(error);
        2
    }))
}

/// One line on standard error, in one write, as the ranks share it.
fn say(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("pinc: {}\n", Escaped(message)).as_bytes());
}
