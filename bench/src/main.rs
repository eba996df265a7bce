//! `pinc run -n N -- pinc-bench FOLDER [WORKLOAD ... | background | particles]`
//!
//! Each repeat writes a file, from create to close, and reads it back, from open to close. The
//! values are checked outside the timed part, and one more repeat runs first, uncounted. Memory
//! is the peak resident size during the repeats less the size before them, on the worst rank.

mod background;
#[path = "../../tests/src/layer.rs"]
#[allow(dead_code, unreachable_pub, unfulfilled_lint_expectations)]
mod layer;
mod particles;
#[path = "../../tests/src/servers.rs"]
#[allow(dead_code, unreachable_pub)]
mod servers;
mod workloads;

use std::error::Error;
use std::fs;
use std::path::Path;
use std::time::Instant;

use pinc_core::{Reduce, World};

use crate::workloads::{WORKLOADS, Workload};

const REPEATS: usize = 9;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (folder, chosen) = arguments
        .split_first()
        .ok_or("usage: pinc-bench FOLDER [WORKLOAD ... | background | particles]")?;
    let (world, path) = (World::from_env()?, Path::new(folder).join("pinc-bench.nc"));
    if chosen == ["background"] {
        return background::report(&world, &path);
    }
    if chosen == ["particles"] {
        return particles::report(&world, &path);
    }
    if let Some(name) = chosen.iter().find(|name| WORKLOADS.iter().all(|(known, _)| known != name))
    {
        return Err(format!("there is no workload {name:?}").into());
    }
    if world.rank() == 0 {
        println!("{} ranks over {}, median of {REPEATS}", world.size(), world.backend());
        println!("{:8} {:>9} {:>9} {:>10}", "", "write ms", "read ms", "extra MiB");
    }
    for (name, prepare) in WORKLOADS {
        if chosen.is_empty() || chosen.iter().any(|it| it == name) {
            let [write, read, memory] = measure(&world, &path, &mut *prepare(&world)?)?;
            if world.rank() == 0 {
                println!("{name:8} {write:9.1} {read:9.1} {memory:10.1}");
            }
        }
    }
    Ok(())
}

fn measure(world: &World, path: &Path, workload: &mut dyn Workload) -> Result<[f64; 3]> {
    let timed = |work: &mut dyn FnMut() -> Result<()>| -> Result<f64> {
        world.barrier()?;
        let started = Instant::now();
        work()?;
        world.barrier()?;
        Ok(started.elapsed().as_secs_f64() * 1e3)
    };
    workload.buffers().1.fill(0xff);
    // Resets the peak to the present size.
    fs::write("/proc/self/clear_refs", "5")?;
    let before = mebibytes("VmRSS:")?;

    let (mut writes, mut reads) = (Vec::new(), Vec::new());
    for _ in 0..=REPEATS {
        writes.push(timed(&mut || workload.write(world, path))?);
        reads.push(timed(&mut || workload.read(world, path))?);
        let (source, readback) = workload.buffers();
        if source != readback {
            return Err("other values were read back".into());
        }
        readback.fill(0xff);
        if world.rank() == 0 {
            fs::remove_file(path)?;
        }
    }
    let mut memory = [mebibytes("VmHWM:")? - before];
    world.allreduce(&mut memory, Reduce::Max)?;
    Ok([median(&mut writes[1..]), median(&mut reads[1..]), memory[0]])
}

fn median(times: &mut [f64]) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

fn mebibytes(field: &str) -> Result<f64> {
    let status = fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).ok_or("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}
