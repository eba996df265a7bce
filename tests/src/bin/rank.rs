//! One rank of a job that a test starts, by any launcher and on any backend. Its arguments are
//! things to do, in order.

use std::process::Command;
use std::time::Duration;
use std::{env, fs, process, thread};

use pinc_core::comm::conformance;
use pinc_core::{Options, Result, World};

const ROWS: usize = 96;
const WIDTH: usize = 3000;

/// A file that is the same for any number of ranks, which have a part of each row. With `steps`
/// at its most, this goes on until a rank is lost.
fn write(world: &World, path: &str, steps: usize) -> Result<()> {
    let share = |rank: usize| WIDTH * rank / world.size()..WIDTH * (rank + 1) / world.size();
    let values = |rank| {
        let row = |y| share(rank).map(move |x| (y * WIDTH + x) as f64);
        Vec::from_iter((0..ROWS).flat_map(row))
    };
    let options = Options::new().hint("strategy", "two_phase");
    let mut schema = options.create(world, path)?;
    let dims = [schema.add_dimension("y", ROWS)?, schema.add_dimension("x", WIDTH)?];
    let var = schema.add_variable::<f64>("v", &dims)?;
    let (mut file, own) = (schema.finish()?, values(world.rank()));
    (0..steps).try_for_each(|_| file.put(var, (.., share(world.rank())), &own))?;
    file.close()?;

    let (file, next) = (options.open(world, path)?, (world.rank() + 1) % world.size());
    assert!(file.get_vec::<f64>("v", (.., share(next)))? == values(next));
    file.close()
}

fn raise(signal: libc::c_int) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(process::id() as i32, signal) };
}

/// The signals that have handlers, but for the C library's own, and the environment.
fn manners() -> (u32, Vec<(String, String)>) {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    let caught = u64::from_str_radix(caught.trim(), 16).unwrap() as u32 & !(1 << 31);
    (caught, env::vars().filter(|(name, _)| name.starts_with("UC")).collect())
}

fn main() -> Result<()> {
    let before = manners();
    let world = World::from_env()?;
    assert_eq!(manners(), before, "joining has changed the process");
    let (rank, size, hosts) = (world.rank(), world.size(), world.hosts().len());
    println!("rank {rank} of {size} on {hosts} over {}", world.backend());

    for task in env::args().skip(1) {
        match task.split_once('=').unwrap_or((&task, "")) {
            ("conform", _) => conformance::run(&world)?,
            ("write", path) => write(&world, path, 1)?,
            ("churn", path) => write(&world, path, usize::MAX)?,
            ("doom", victim) if victim == rank.to_string() => {
                thread::spawn(|| {
                    thread::sleep(Duration::from_millis(300));
                    raise(libc::SIGKILL);
                });
            }
            ("doom", _) => {}
            ("lose", victim) => {
                let die = |world| {
                    raise(libc::SIGKILL);
                    drop(world);
                };
                return Ok(conformance::lose_rank(world, victim.parse().unwrap(), die)?);
            }
            ("vanish", _) => {
                thread::sleep(Duration::from_millis(200 * rank as u64));
                world.broadcast(0, &mut [0_u8; 60_000])?;
                // SAFETY: `_exit` takes no pointers.
                unsafe { libc::_exit(0) };
            }
            ("chat", _) => loop {
                world.allgather(&[0_u8; 8000])?;
            },
            ("barrier", _) => world.barrier()?,
            ("sleep", seconds) => thread::sleep(Duration::from_secs(seconds.parse().unwrap())),
            ("sockets", _) => assert!(Command::new("ss").arg("-Hltun").status()?.success()),
            ("mark", _) => println!("mark"),
            ("stop", _) => raise(libc::SIGSTOP),
            ("exit", _) => process::exit(0),
            _ => panic!("there is no task `{task}`"),
        }
    }
    Ok(())
}
