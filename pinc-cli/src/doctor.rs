//! `pinc doctor`: what pinc finds on this machine, and whether it works.

use std::fmt::Display;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use pinc_comm::conformance;
use pinc_comm::internal::{Backend, Escaped, Launch, random};
use pinc_core::internal::{self, Capabilities, Facts, Raw};
use pinc_core::{Options, Reduce, World};

use crate::output::{counted, say};
use crate::{FINDING, Result};

/// Each rank writes this many rows of this many values: 4 MiB, interleaved with the others'.
const ROWS: usize = 4096;
const WIDTH: usize = 256;

#[derive(Debug, clap::Args)]
pub(crate) struct Arguments {
    /// Where files will be written; all ranks must share it
    #[arg(default_value = ".")]
    folder: PathBuf,
}

/// Only rank 0 reports what goes well.
struct Report {
    rank: usize,
}

impl Report {
    fn line(&self, topic: impl Display, finding: impl Display) {
        if self.rank == 0 {
            let _ = writeln!(std::io::stdout(), "{topic:<12} {}", Escaped(finding));
        }
    }
}

/// Gives the exit status.
pub(crate) fn run(arguments: &Arguments) -> u8 {
    let examined: Result<()> = Launch::of_command().map_err(Into::into).and_then(|launch| {
        examine(&launch, &arguments.folder)
            .map_err(|it| format!("rank {}: {it}", launch.rank).into())
    });
    examined.map_err(say).map_or(FINDING, |()| 0)
}

fn examine(launch: &Launch, folder: &Path) -> Result<()> {
    let report = Report { rank: launch.rank };
    report.line("pinc", env!("CARGO_PKG_VERSION"));
    report.line("launcher", format_args!("{launch:?}"));
    // The chosen backend goes first, as another's libraries could stand in for its own.
    let started = Instant::now();
    let (world, joining) = (World::join(launch), started.elapsed());
    for backend in Backend::ALL.into_iter().filter(|it| *it != Backend::Auto && launch.rank == 0) {
        report.line(backend, backend.load().unwrap_or_else(|reason| format!("absent: {reason}")));
    }

    let world = world?;
    let (ranks, hosts, backend) = (world.size(), world.hosts().len(), world.backend());
    let job = format!("{} on {}", counted(ranks, "rank"), counted(hosts, "host"));
    report.line(
        "job",
        format_args!("{job} over {backend} ({}), joined in {joining:.0?}", launch.backend),
    );
    conformance::run(&world)?;
    report.line("messages", "all checks passed");

    let mut name = random()?;
    world.broadcast(0, &mut name)?;
    let path = folder.join(format!(".pinc-doctor-{:x}.nc", u128::from_ne_bytes(name)));
    let tried = try_file(&world, &path, &report);
    if world.rank() == 0 {
        let _ = std::fs::remove_file(&path);
    }
    tried?;

    let mut failures = 0;
    internal::conformance::run(&world, &Options::new(), folder, |check, result| match result {
        Ok(finding) => report.line(check, finding),
        Err(error) => {
            failures += 1;
            report.line(check, format_args!("FAILED: {error}"));
        }
    })?;
    match failures {
        0 => Ok(()),
        _ => Err(format!("{} of the folder failed", counted(failures, "check")).into()),
    }
}

fn describe(facts: &Facts) -> String {
    let medium = match facts.storage {
        Capabilities { shared: false, preallocate: true, .. } => {
            "a local disk, with blocks allocated ahead"
        }
        Capabilities { shared: false, .. } => "a local disk or memory",
        Capabilities { coherent: true, .. } => "a parallel file system",
        _ if facts.coherent => "a network file system, with one cache for all ranks",
        _ => "a network file system, with a cache on each host",
    };
    let Facts { stripe_size, round_size, aggregators, .. } = facts;
    format!("{medium}; stripe_size={stripe_size} round_size={round_size} aggregators={aggregators}")
}

/// Each rank reads back what its neighbour wrote, and all of it goes through the backend.
fn try_file(world: &World, path: &Path, report: &Report) -> Result<()> {
    let (rank, size) = (world.rank(), world.size());
    let share = |rank: usize| (.., rank * WIDTH..(rank + 1) * WIDTH);
    let values =
        |rank: usize| Vec::from_iter((0..ROWS * WIDTH).map(|at| (at * size + rank) as u32));
    let options = Options::new().hint("strategy", "two_phase");

    let mut schema = options.create(world, path)?;
    let dims = [schema.add_dimension("y", ROWS)?, schema.add_dimension("x", size * WIDTH)?];
    let var = schema.add_variable::<u32>("v", &dims)?;
    let mut file = schema.finish()?;
    file.put(var, share(rank), &values(rank))?;
    file.close()?;

    let (file, next) = (options.open(world, path)?, (rank + 1) % size);
    let mut wrong = [u64::from(file.get_vec::<u32>("v", share(next))? != values(next))];
    let file = Raw::from(file);
    report.line("file system", describe(&file.facts()));
    file.close()?;
    world.allreduce(&mut wrong, Reduce::Sum)?;
    if wrong != [0] {
        return Err(format!("{} of {size} ranks read back wrong values", wrong[0]).into());
    }
    report.line(
        "file",
        format_args!("{} MiB written and read back", (4 * ROWS * WIDTH * size) >> 20),
    );
    Ok(())
}
